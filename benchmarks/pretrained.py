"""Chronos alone and as an ensemble member, on a seeded sample of each M3 set.

    python -m benchmarks.pretrained [--model amazon/chronos-2] [--sample 100]

Public benchmarks may be in a pretrained model's training data.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import tsflow
from benchmarks.competitions import Collection, load
from tsflow.core.context import Context
from tsflow.models.libraries.chronos import Chronos

COLLECTIONS = ("m3_monthly", "m3_quarterly", "m3_yearly", "m3_other")
STATISTICAL = ["ets", "arima", "theta"]


def leaderboard(collection: Collection, model: str) -> pd.DataFrame:
    models = {
        "chronos": {"model": model},
        "default ensemble": {"type": "ensemble"},
        "mean of three": {"type": "ensemble", "members": STATISTICAL, "combine": "mean"},
        "mean of three and chronos": {
            "type": "ensemble",
            "members": [*STATISTICAL, "chronos"],
            "combine": "mean",
        },
    }
    config = collection.config(models=models, forecast={"enabled": False, "intervals": "model"})
    with tempfile.TemporaryDirectory() as folder:
        out, cache = Path(folder) / "run", Path(folder) / "cache"
        board = tsflow.run(config, collection.frame(), out=out, cache=cache, jobs=1, report=False).leaderboard
    return board.assign(collection=collection.name, ms=1000 * board["seconds"] / len(collection))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="amazon/chronos-2", help="a model hub name or a folder")
    parser.add_argument("--sample", type=int, default=100, help="series from each set")
    arguments = parser.parse_args()
    Chronos(model=arguments.model).fit_batch([(np.arange(9.0), Context.plain(9, 1))])  # loading is not timed
    boards = pd.concat(
        leaderboard(load(name).sample(arguments.sample), arguments.model) for name in COLLECTIONS
    )
    columns = ["smape", "mase", "coverage_80", "coverage_95", "ms"]
    print(boards.set_index(["collection", "model"])[columns].round(3).to_string())
    print("\nAll sets:", boards.groupby("model")[columns].mean().round(3).to_string(), sep="\n")


if __name__ == "__main__":
    main()
