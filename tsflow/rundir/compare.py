"""What differs between runs, and their scores side by side."""

import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from tsflow.core.errors import InputError
from tsflow.rundir.run import Run
from tsflow.scoring.metrics import DENOMINATORS, badness

if TYPE_CHECKING:
    from pandas import DataFrame

ABSENT = "(absent)"
IDENTICAL = "The runs are identical: the same config, data, versions and scores."
DATA_KEYS = ("data_digest", "series", "values", "first", "last")
Row = dict[str, Any]


@dataclass(frozen=True)
class Comparison:
    """The differences between runs, and their leaderboards as one table."""

    runs: list[Run]
    names: list[str]
    config: dict[str, list[Any]]  # dotted keys whose values differ, with a value for each run
    data: dict[str, list[Any]]  # likewise
    versions: dict[str, list[Any]]
    swept: dict[str, list[Any]]  # for the runs of a sweep
    metric: str
    groups: list[int]  # runs with one number scored the same points
    rows: list[Row]  # `run`, its leaderboard's columns, `overall_rank`, and `change` from the first run
    identical: bool
    verdict: str

    @property
    def same_points(self) -> bool:
        return len(set(self.groups)) == 1

    @property
    def scores(self) -> "DataFrame":
        import pandas as pd

        return pd.DataFrame(self.rows)

    def to_dict(self) -> dict[str, Any]:
        return {
            "runs": [
                {"name": name, "path": str(run.path), "group": group}
                for name, run, group in zip(self.names, self.runs, self.groups, strict=True)
            ],
            "identical": self.identical,
            "same_points": self.same_points,
            "verdict": self.verdict,
            "differences": {"config": self.config, "data": self.data, "versions": self.versions},
            "metric": self.metric,
            "scores": self.rows,
        }

    def __repr__(self) -> str:
        return f"<Comparison of {len(self.runs)} runs: {self.verdict}>"


def compare_runs(given: Sequence[Run]) -> Comparison:
    """A sweep stands for its runs."""
    runs = [run for one in given for run in one.runs]
    boards = [run.table("leaderboard.csv").to_pylist() for run in runs]
    if not runs:
        raise InputError("there is no run to compare.", "Name two runs, or a sweep.")
    names = [run.path.name for run in runs]
    if len(set(names)) < len(names):
        names = [f"{run.path.parent.name}/{run.path.name} ({number})" for number, run in enumerate(runs, 1)]
    # Every run has RMSE, but not every run has an optional metric.
    wanted = (*(run.info["rank_by"] for run in runs), "rmse")
    metric = next(name for name in wanted if all(name in board[0] for board in boards))
    scored = [_what_was_scored(run, metric) for run in runs]
    groups = [list(dict.fromkeys(scored)).index(one) + 1 for one in scored]
    rows = _rows(names, boards, groups, metric)
    config = _differences([dict(_flattened(_settings(run))) for run in runs])
    data = _differences([{key: run.info[key] for key in DATA_KEYS} for run in runs])
    versions = _differences([run.info["versions"] | run.info["code"] for run in runs])
    untimed = [[row | {"seconds": None} for row in board] for board in boards]
    identical = (
        not (config.keys() - {"name"} or data or versions) and untimed.count(untimed[0]) == len(runs) > 1
    )
    swept = {key: [run.info["swept"].get(key) for run in runs] for one in runs for key in one.info["swept"]}
    verdict = IDENTICAL if identical else _verdict(rows, names, groups, metric)
    return Comparison(runs, names, config, data, versions, swept, metric, groups, rows, identical, verdict)


def _what_was_scored(run: Run, metric: str) -> str:
    """The points, and whatever else the metric measures against."""
    settings = {"brier": ["threshold"], "pinball": ["levels", "quantiles"], "msis": ["levels"]}.get(
        metric, []
    )
    scales = run.info["scales_digest"] if DENOMINATORS.get(metric) == "abs_scale" else None
    return str([run.info["points_digest"], scales, *(run.config["forecast"][key] for key in settings)])


def _rows(names: list[str], boards: list[list[Row]], groups: list[int], metric: str) -> list[Row]:
    rows: list[Row] = []
    firsts: dict[str, Row] = {}  # by model
    for name, board, group in zip(names, boards, groups, strict=True):
        for row in board:
            first = firsts.setdefault(row["model"], row)
            has_change = first is not row and None not in (first[metric], row[metric])
            change = _change(first[metric], row[metric]) if has_change else None
            rows.append({"run": name, "group": group, "overall_rank": None, **row, "change": change})
    for group in {group for group in groups if groups.count(group) > 1 or len(groups) == 1}:
        ranked = [row for row in rows if row["group"] == group and row["rank"] and row[metric] is not None]
        for place, row in enumerate(sorted(ranked, key=lambda row: badness(metric, row[metric])), 1):
            row["overall_rank"] = place
    return rows


def _change(before: float, after: float) -> float:
    return 0.0 if math.isclose(before, after, rel_tol=1e-12) else after - before  # rounding is no change


def _verdict(rows: list[Row], names: list[str], groups: list[int], metric: str) -> str:
    bests = [
        f"{row['model']} in run #{names.index(row['run']) + 1}, with {metric.upper()} {row[metric]:.4g}"
        for row in rows
        if row["overall_rank"] == 1
    ]
    if max(groups) == 1:
        return (
            f"The runs scored the same points. Best of all: {bests[0]}." if bests else "No model has a rank."
        )
    apart = "The runs did not score the same points, so they are not ranked against each other"
    return (
        f"{apart}, except in groups that did. Each group's best: {'; '.join(bests[:5])}."
        if bests
        else f"{apart}."
    )


def _settings(run: Run) -> dict[str, Any]:
    """Its config, with paths that mean the same from any run directory."""
    dataset = {
        key: os.path.normpath(run.path.resolve() / value)
        if key in ("path", "future") and str(value).startswith("..")
        else value
        for key, value in run.config["dataset"].items()
    }
    return run.config | {"dataset": dataset}


def _flattened(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict) and value:
        for name, item in value.items():
            yield from _flattened(item, f"{key}.{name}" if key else name)
    else:
        yield key, value


def _differences(settings: list[dict[str, Any]]) -> dict[str, list[Any]]:
    """A model that some run lacks is one line, its type, and not one for each option."""
    rows = {key: [one.get(key, ABSENT) for one in settings] for one in settings for key in one}
    differing = {}
    for key, values in rows.items():
        section, _, name = key.rpartition(".")
        is_option = name != "type" and ABSENT in rows.get(f"{section}.type", ())
        compared = [value for value in values if value != ABSENT] if is_option else values
        if compared.count(compared[0]) < len(compared):
            differing[key] = values
    return differing
