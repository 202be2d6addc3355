"""Runs among the peers: FILE HORIZON PERIOD LEVEL... Prints the interval ends of statsforecast's AutoETS."""

import json
import sys
import warnings

import numpy as np
from statsforecast.models import AutoETS


def main() -> None:
    path, (horizon, period, *levels) = sys.argv[1], map(int, sys.argv[2:])
    warnings.simplefilter("ignore")
    with np.load(path) as arrays:
        forecasts = [AutoETS(period).forecast(y=arrays[key], h=horizon, level=levels) for key in arrays.files]
    ends = [(side, level) for side in ("lo", "hi") for level in levels]
    print(
        json.dumps({f"{s}_{level}": [one[f"{s}-{level}"].tolist() for one in forecasts] for s, level in ends})
    )


if __name__ == "__main__":
    main()
