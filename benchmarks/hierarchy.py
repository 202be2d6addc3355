"""Reconciliation at scale, and beside hierarchicalforecast: python -m benchmarks.hierarchy [TOURISM.csv]

The file is tsibble's Australian tourism, with the columns date, state, region, purpose and trips.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import tsflow
from benchmarks.peers import run_script
from benchmarks.processes import latest_steps, measure, report, run_command
from benchmarks.scale import monthly

IDS = ["state", "region", "purpose"]
LEVELS = [["state"], ["purpose"], ["state", "region"], ["state", "purpose"]]
HORIZON = 8


def large(folder: Path) -> None:
    path = folder / monthly(folder, 30_000)["dataset"]["path"]
    table = pd.read_parquet(path)
    number = table["id"].str.removeprefix("item").astype(int)
    table.assign(store=number % 10, group=number // 1500, product=number // 10).to_parquet(path)
    dataset = {"path": path.name, "id": ["store", "group", "product"], "target": "y"}
    hierarchy = {"levels": [["store"], ["group"], ["store", "group"], ["group", "product"]]}
    whole = measure(
        run_command(folder, {"dataset": dataset, "hierarchy": hierarchy, "models": ["theta"]}), folder
    )
    seconds = sum(step["seconds"] for step in latest_steps(folder) if step["kind"] == "reconcile")
    report(
        "30,000 series and 3,231 aggregates, theta, MinT",
        f"{whole}; reconciling {seconds:.1f} s",
        "seconds; 2 GB",
    )


def _wide(table: pd.DataFrame, column: str, names: list[str]) -> np.ndarray:
    return table.pivot(index="series", columns="time", values=column).loc[names].to_numpy()


def tourism(path: Path, folder: Path) -> None:
    def run(name: str, data: pd.DataFrame | None = None, **config: object) -> tsflow.Run:
        shared = {"models": ["ets"], "validation": {"horizon": HORIZON}, "rank_by": "rmsse"}
        return tsflow.run(shared | config, data, folder / name, folder / "cache", report=False)

    runs = {
        method: run(method, dataset={"path": path, "id": IDS}, hierarchy={"levels": LEVELS, "method": method})
        for method in ("bottom_up", "ols", "wls", "mint")
    }
    base = run("base", runs["mint"].data, dataset={"id": "series"})
    scores = {
        name: one.leaderboard.loc[0, ["rmsse", "mase"]].round(4).to_dict()
        for name, one in {"base": base, **runs}.items()
    }
    report("tourism, ets, 3 folds of 8", scores, "mint under base")

    keys = pd.read_csv(path)[IDS].drop_duplicates()
    groups = [
        keys[level].agg("/".join, axis=1) if level else pd.Series("Total", keys.index)
        for level in ([], *LEVELS, IDS)
    ]
    summing = pd.concat([pd.get_dummies(group).T.loc[group.unique()] for group in groups]).astype(float)
    names = summing.index.tolist()
    arrays = {"base": _wide(base.forecast, "forecast", names), "fitted": _wide(base.fitted, "fitted", names)}
    np.savez(
        folder / "arrays.npz", summing=summing.to_numpy(), actual=_wide(base.data, "value", names), **arrays
    )
    for method, theirs in run_script(
        Path(__file__).with_name("peer_reconcile.py"), folder / "arrays.npz"
    ).items():
        gap = np.abs(_wide(runs[method].forecast, "forecast", names) - theirs).max(axis=1) / arrays[
            "base"
        ].mean(axis=1)
        report(f"{method}: largest gap to hierarchicalforecast", f"{gap.max():.2g} of a series' level")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        large(Path(scratch))
        if len(sys.argv) > 1:
            tourism(Path(sys.argv[1]).resolve(), Path(scratch))
