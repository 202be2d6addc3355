"""The series that a reader should look at first."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tsflow.core.arrays import Floats, Ints
from tsflow.report import text
from tsflow.report.blocks import Bullets, TableBlock, TextColumns
from tsflow.report.run.overview import Overview, spelled

MOST_FLAGGED = 20  # series on one list; the table of all series sorts by the same columns
STATES = {
    "new": "A new series is too short for a backtest, so its forecast is untested.",
    "ended": "An ended series has been silent for so long that it gets no forecast.",
    "late": "A late series stops before the rest of the data, and is forecast through the periods it lacks.",
}


class Flagged(NamedTuple):
    """Series that need attention for one reason, the most urgent first."""

    series: Ints
    table: TableBlock


def flagged(overview: Overview) -> list[Flagged]:
    lists = [*_updates(overview), *_errors(overview), *_states(overview)] if len(overview.names) > 1 else []
    return [one for one in lists if one.series.size]


def state_remarks(overview: Overview, series: Ints) -> Bullets:
    """For each of these series that is not active."""
    states = overview.states[series]
    return Bullets.where(np.isin(states, list(STATES)), [STATES.get(one, "") for one in states], warning=True)


def _listed(overview: Overview, title: str, series: Ints, columns: TextColumns, note: str) -> Flagged:
    columns = {"Series": overview.links(series), **columns}
    return Flagged(series, TableBlock.of(columns, title=title, note=note, first_rows=5, wide=False))


def _highest(overview: Overview, title: str, values: Floats, facts: dict[str, Floats], note: str) -> Flagged:
    """The top fifth by values above zero. Aggregates would only repeat their parts."""
    for name in overview.ids:
        values = np.where([value is None for value in overview.described[name]], np.nan, values)
    series = np.argsort(-values, kind="stable")[: min(max(values.size // 5, 3), MOST_FLAGGED)]
    series = series[values[series] > 0]
    return _listed(overview, title, series, spelled(facts, series), note)


def _updates(overview: Overview) -> Iterator[Flagged]:
    moved, errors = overview.now - overview.before, {"MAE": overview.last_error}
    facts = {"Before": overview.before, "Now": overview.now, "Change": moved, "Change (%)": overview.change}
    yield _highest(
        overview, "Biggest changes", np.abs(moved), facts, "Summed over the periods that both runs forecast."
    )
    last = overview.run.info.get("update", {}).get("last_forecast") or {"drifted": []}
    drifted = np.flatnonzero(np.isin(overview.names, last["drifted"]))
    note = "The last forecast's errors are far beyond those of the backtest."
    yield _listed(overview, "Drifted", drifted, spelled(errors, drifted), note)
    note = "On the actuals that have arrived."
    yield _highest(overview, "Largest errors of the last forecast", overview.last_error, errors, note)


def _errors(overview: Overview) -> Iterator[Flagged]:
    # MASE compares series of any size, and a ranking metric in the target's units would only repeat MAE.
    relative = overview.metric if overview.metric in ("mape", "smape", "rmsse", "wape") else "mase"
    for title, metric, note in (
        ("Largest errors", "mae", f"Of {overview.model} in the backtests, in the target's units."),
        ("Largest errors for their size", relative, f"By {text.metric_name(relative)}."),
    ):
        yield _highest(overview, title, overview.score(metric), overview.scored("mae", relative), note)


def _states(overview: Overview) -> Iterator[Flagged]:
    for state, meaning in STATES.items():
        found = np.flatnonzero(overview.states == state)
        series = found[:MOST_FLAGGED]
        dates: TextColumns = {
            f"{end.title()} value": overview.dates(end, series) for end in ("first", "last")
        }
        note = text.sentences(meaning, text.cut_note(series.size, found.size, "by size", "series.parquet"))
        yield _listed(overview, text.count(found.size, f"{state} series"), series, dates, note)
