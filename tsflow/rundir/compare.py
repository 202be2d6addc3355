"""What differs between runs, and their scores side by side."""

import html
import math
import os
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from tsflow.core.errors import InputError, listing
from tsflow.core.options import compact
from tsflow.rundir.changes import describe_changes, forecast_changes
from tsflow.rundir.run import Row, Run, data_files, html_block, html_table
from tsflow.rundir.summary import summarise
from tsflow.scoring.metrics import DENOMINATORS, badness

if TYPE_CHECKING:
    from pandas import DataFrame

ABSENT = "(absent)"
IDENTICAL = "The runs are identical: the same config, data, versions and scores."
METRIC_SETTINGS = {"brier": ["threshold"], "pinball": ["levels", "quantiles"], "msis": ["levels"]}
DATA_KEYS = ("data_digest", "series", "values", "first", "last")


@dataclass(frozen=True)
class Comparison:
    """The differences between runs, and their leaderboards as one table."""

    runs: list[Run]
    names: list[str]
    config: dict[str, list[Any]]  # dotted keys whose values differ, with a value for each run
    data: dict[str, list[Any]]  # likewise
    versions: dict[str, list[Any]]
    swept: dict[str, list[Any]]  # for the runs of a sweep
    metric: str  # ranks every run here, whatever its own `rank_by`
    groups: list[int]  # runs with one number scored the same points
    rows: list[Row]  # `run`, its leaderboard's columns, `overall_rank`, and `change` from the first run
    identical: bool
    verdict: str

    @property
    def same_points(self) -> bool:
        return len(set(self.groups)) == 1

    @property
    def differences(self) -> dict[str, dict[str, list[Any]]]:
        return {"config": self.config, "data": self.data, "versions": self.versions}

    @cached_property
    def numbers(self) -> dict[str, str]:
        """By name, what tables call each run."""
        return {name: f"#{number}" for number, name in enumerate(self.names, 1)}

    @cached_property
    def swept_values(self) -> dict[str, dict[str, str]]:
        """By name, each run's value of each swept key, as text."""
        return {
            name: {key: compact(values[index]) for key, values in self.swept.items()}
            for index, name in enumerate(self.names)
        }

    @property
    def scores(self) -> "DataFrame":
        import pandas as pd

        return pd.DataFrame(self.rows)

    @cached_property
    def summary(self) -> list[Row]:
        """The rows of summary.csv, for a sweep whose runs scored different points."""
        return summarise(self.runs) if self.swept else []

    @cached_property
    def forecasts(self) -> list[Row]:
        """How each run's forecast.csv differs from the first run's, on the points that both have."""
        first, rows = self.runs[0], []
        for name, run in zip(self.names[1:], self.runs[1:], strict=True):
            is_alike = all(run.info[key] == first.info[key] for key in ("target", "frequency"))
            if self.swept or not (is_alike and run.info["forecast_model"] and first.info["forecast_model"]):
                continue
            if not (changes := forecast_changes(first, run)).empty:
                rows.append({"run": name, "model": run.info["forecast_model"], **describe_changes(changes)})
        return rows

    def to_dict(self) -> dict[str, Any]:
        return {
            "runs": [
                {"name": name, "path": str(run.path), "group": group}
                for name, run, group in zip(self.names, self.runs, self.groups, strict=True)
            ],
            "identical": self.identical,
            "same_points": self.same_points,
            "verdict": self.verdict,
            "differences": self.differences,
            "metric": self.metric,
            "scores": self.rows,
            "forecasts": self.forecasts,
            "summary": self.summary,
        }

    def __repr__(self) -> str:
        return f"<Comparison of {len(self.runs)} runs: {self.verdict}>"

    def _repr_html_(self) -> str:
        import pandas as pd

        differences = self.swept or self.config | self.data | self.versions
        shown = ["run", "overall_rank", "rank", "model", self.metric, "change"]
        tables = {
            "Runs": pd.DataFrame(
                {"": self.numbers.values(), "run": self.names}
                | {key: list(map(compact, values)) for key, values in differences.items()}
            ),
            "Over all data sets": pd.DataFrame(self.summary),
            "Scores": self.scores.reindex(columns=shown),
            "Forecasts against #1": pd.DataFrame(self.forecasts).drop(columns="largest", errors="ignore"),
        }
        parts = (f"<h4>{title}</h4>{html_table(table)}" for title, table in tables.items() if not table.empty)
        return html_block([f"<p>{html.escape(self.verdict)}</p>", *parts])


def compare_runs(given: Sequence[Run]) -> Comparison:
    """A sweep stands for its runs."""
    runs = [run for one in given for run in one.runs]
    if others := [run.path.name for run in runs if "forecast_model" not in run.info]:
        raise InputError(f"{listing(others)} has no results to compare.", "Name runs that have finished.")
    if not runs:
        raise InputError("there is no run to compare.", "Name two runs, or a sweep.")
    # An updated run has no backtest, but its forecasts still compare.
    boards = [run.rows("leaderboard.csv") if run.info["folds"] else [] for run in runs]
    names = [run.path.name for run in runs]
    if len(set(names)) < len(names):
        names = [f"{run.path.parent.name}/{run.path.name} ({number})" for number, run in enumerate(runs, 1)]
    metric = _common_metric(runs, boards)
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
    swept = {
        key: [run.info.get("swept", {}).get(key) for run in runs]
        for one in runs
        for key in one.info.get("swept", ())
    }
    verdict = IDENTICAL if identical else _verdict(rows, names, groups, metric)
    if len({run.info["rank_by"] for run in runs} | {metric}) > 1:
        verdict += f" The runs have different `rank_by`; here {metric.upper()} ranks them all."
    return Comparison(runs, names, config, data, versions, swept, metric, groups, rows, identical, verdict)


def _common_metric(runs: Sequence[Run], boards: list[list[Row]]) -> str:
    """The commonest `rank_by` that every run has scores of, in whatever order the runs are given.

    MAPE comes last, as a run avoids it where actuals are near zero. Every run has RMSE.
    """
    own = [run.info["rank_by"] for run in runs]
    for name in sorted(set(own), key=lambda name: (name == "mape", -own.count(name), name)):
        if all(any(row.get(name) is not None for row in board) for board in boards if board):
            return name
    return "rmse"


def _what_was_scored(run: Run, metric: str) -> str:
    """The points, and whatever else the metric measures against."""
    if not run.info["folds"]:
        return str(run.path)
    settings = METRIC_SETTINGS.get(metric, ())
    scales = run.info["scales_digest"] if DENOMINATORS.get(metric) == "abs_scale" else None
    return str([run.info["points_digest"], scales, *(run.config["forecast"][key] for key in settings)])


def _rows(names: list[str], boards: list[list[Row]], groups: list[int], metric: str) -> list[Row]:
    rows: list[Row] = []
    firsts: dict[str, Row] = {}  # by model
    for name, board, group in zip(names, boards, groups, strict=True):
        ranked = [row for row in board if row["rank"] and row[metric] is not None]
        ranked.sort(key=lambda row: badness(metric, row[metric]))
        places = {row["model"]: place for place, row in enumerate(ranked, 1)}
        for row in sorted(board, key=lambda row: places.get(row["model"], math.inf)):
            row = row | {"rank": places.get(row["model"])}
            first = firsts.setdefault(row["model"], row)
            has_change = first is not row and None not in (first[metric], row[metric])
            change = _change(first[metric], row[metric]) if has_change else None
            rows.append({"run": name, "group": group, "overall_rank": None, **row, "change": change})
    for group in {group for group in groups if groups.count(group) > 1 or len(groups) == 1}:
        ranked = [row for row in rows if row["group"] == group and row["rank"]]
        ranked.sort(key=lambda row: badness(metric, row[metric]))
        for place, row in enumerate(ranked):
            is_tied = place and not _change(ranked[place - 1][metric], row[metric])
            row["overall_rank"] = ranked[place - 1]["overall_rank"] if is_tied else place + 1
    return rows


def _change(before: float, after: float) -> float:
    return 0.0 if math.isclose(before, after, rel_tol=1e-12) else after - before  # rounding is no change


def _verdict(rows: list[Row], names: list[str], groups: list[int], metric: str) -> str:
    if not rows:
        return "No run has a backtest, so there are no scores to compare."
    firsts: dict[int, list[Row]] = {}
    for row in rows:
        if row["overall_rank"] == 1:
            firsts.setdefault(row["group"], []).append(row)
    bests = [
        ("a tie of " if len(tied) > 1 else "")
        + listing([f"{row['model']} in run #{names.index(row['run']) + 1}" for row in tied], 3)
        + f", with {metric.upper()} {tied[0][metric]:.4g}"
        for tied in firsts.values()
    ]
    if max(groups) == 1:
        return (
            f"The runs scored the same points. Best of all: {bests[0]}." if bests else "No model has a rank."
        )
    more = f"; and {len(bests) - 5:,} more" if len(bests) > 5 else ""
    apart = "The runs did not score the same points, so they are not ranked against each other"
    return (
        f"{apart}, except in groups that did. Each group's best: {'; '.join(bests[:5])}{more}."
        if bests
        else f"{apart}."
    )


def _settings(run: Run) -> dict[str, Any]:
    """Its config, with paths that mean the same from any run directory."""
    config = deepcopy(run.config)
    for section, key in data_files(config):
        if section[key].startswith(".."):
            section[key] = os.path.normpath(run.path.resolve() / section[key])
    return config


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
