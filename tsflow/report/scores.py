"""The columns of a table of scores."""

from collections.abc import Sequence

import numpy as np

from tsflow.report import text
from tsflow.report.blocks import Cell
from tsflow.rundir.run import Row
from tsflow.scoring.metrics import OPTIONAL, STANDARD

MOST_ROWS = 1000  # of one table; a grid may have 20,000 candidates


def score_cells(rows: Sequence[Row], metric: str, colours: Sequence[str]) -> list[Cell]:
    """The ranking metric, with bars. One wild score does not shrink the others to nothing."""
    values = [row[metric] for row in rows]
    known = [value for value in values if not text.is_missing(value)]
    best = values[0] if rows and rows[0]["rank"] else None
    full = min(max(known), 5 * float(np.median(known))) if known and min(known) >= 0 else 0
    return [
        Cell(label, colour, min(value / full, 1), strong=value == best)
        if full and value is not None
        else Cell(label, strong=value is not None and value == best)
        for label, value, colour in zip(text.column(values, 3), values, colours, strict=True)
    ]


def other_scores(rows: Sequence[Row], metric: str) -> dict[str, list[str]]:
    """By heading: the metrics besides the ranking one, and the coverage of each interval."""
    shared = [name for name in rows[0] if all(name in row for row in rows)]
    names = [f"test_{metric}", *(name for name in (*STANDARD, *OPTIONAL) if name != metric)]
    columns = {
        text.metric_axis(name): text.column([row[name] for row in rows], 3)
        for name in names
        if name in shared and not all(text.is_missing(row[name]) for row in rows)
    }
    return columns | {
        text.metric_name(name): [text.percent(row[name], digits=0) for row in rows]
        for name in shared
        if name.startswith("coverage_")
    }
