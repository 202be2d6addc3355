"""Gathers the runs of a sweep into its own tables."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from tsflow.core.options import compact
from tsflow.rundir.folder import RunFolder
from tsflow.rundir.run import Run
from tsflow.rundir.summary import summarise
from tsflow.rundir.tables import write_table


def finish_sweep(
    root: RunFolder, folders: Sequence[RunFolder], report: Callable[[Path], None] | None
) -> None:
    keys = list(folders[0].facts.swept)
    rows = [
        {"run": folder.path.name} | {key: compact(value) for key, value in folder.facts.swept.items()} | row
        for folder in folders
        for row in Run(folder.path).table("leaderboard.csv").to_pylist()
    ]
    columns: dict[str, list[Any]] = {
        name: [row.get(name) for row in rows] for name in dict.fromkeys(name for row in rows for name in row)
    }
    for key in keys:  # numbers stay numbers, so that a negative one is not escaped as a formula
        if all(type(folder.facts.swept[key]) in (int, float) for folder in folders):
            columns[key] = [float(value) for value in columns[key]]
    write_table(root.path / "sweep.csv", pa.table(columns))
    if summary := summarise([Run(folder.path) for folder in folders]):
        write_table(root.path / "summary.csv", pa.Table.from_pylist(summary))
    warnings = list(dict.fromkeys(notice for folder in folders for notice in folder.notices))
    steps = [step for folder in folders for step in folder.facts.steps]
    runs = [folder.path.name for folder in folders]
    root.save(runs=runs, swept_keys=keys, rank_by=folders[0].facts.rank_by, warnings=warnings, steps=steps)
    if report:
        report(root.path)
    root.save(status="done" if all(folder.facts.status == "done" for folder in folders) else "failed")
