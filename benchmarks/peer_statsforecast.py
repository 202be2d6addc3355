"""Runs among the peers: FILE MODEL HORIZON PERIOD... It times the model alone, without data frames."""

import json
import sys
import time
import warnings
from typing import Any

import numpy as np
from statsforecast import models


def build(name: str, periods: list[int]) -> Any:
    return getattr(models, name)(season_length=periods[0] if len(periods) == 1 else periods)


def main() -> None:
    path, name, horizon, *periods = sys.argv[1:]
    warnings.simplefilter("ignore")
    with np.load(path) as arrays:
        training = [arrays[key] for key in arrays.files]
    build(name, [4]).forecast(y=10 + np.random.default_rng(0).random(24), h=1)
    model, started = build(name, [int(period) for period in periods]), time.process_time()
    forecasts = [model.forecast(y=y, h=int(horizon))["mean"].tolist() for y in training]
    print(json.dumps({"forecasts": forecasts, "cpu_seconds": time.process_time() - started}))


if __name__ == "__main__":
    main()
