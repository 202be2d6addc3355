"""Every series of a run at a glance: which need attention, and the table that lists them."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from tsflow.core.arrays import Floats, Ints
from tsflow.report import text
from tsflow.report.blocks import Bullets, Cell, PerSeries, TableBlock
from tsflow.report.reading import largest_first, read_rows
from tsflow.rundir.run import Run

MOST_FLAGGED = 20  # series on one list; the table of all series sorts by the same columns
STATES = {
    "new": "A new series is too short for a backtest, so its forecast is untested.",
    "ended": "An ended series has been silent for so long that it gets no forecast.",
    "late": "A late series stops before the rest of the data, and is forecast through the periods it lacks.",
}
TextColumns = dict[str, Sequence[str | Cell]]


class Flagged(NamedTuple):
    """Series that need attention for one reason, the most urgent first."""

    title: str
    series: Ints
    columns: TextColumns
    note: str


class Overview:
    """The facts of every series, as arrays in the order of `names`: largest first."""

    def __init__(self, run: Run, model: str) -> None:
        self.run, self.model, self.names = run, model, largest_first(run)
        self.metric: str = run.info["rank_by"]
        self.scores = read_rows(run, "scores.parquet", self.names, pc.field("model") == model)
        self.described = read_rows(run, "series.parquet", self.names)
        self._ids = [name for name in self.described.columns if name not in ("first", "last", "state")]

    def score(self, metric: str) -> Floats:
        return self.scores.sums(self.scores[metric])

    def links(self, series: Ints) -> list[Cell]:
        return [Cell(self.names[index], is_series=True) for index in series.tolist()]

    def score_columns(self, series: Ints, metrics: Sequence[str]) -> TextColumns:
        scores = {metric: self.score(metric)[series] for metric in metrics}
        return {
            text.metric_axis(metric): [text.number(value, 3) for value in values.tolist()]
            for metric, values in scores.items()
            if not np.isnan(values).all()
        }

    def dates(self, column: str, series: Ints) -> NDArray[Any]:
        return text.time_labels(self.described[column][series], self.run.info["unit"])

    @cached_property
    def flagged(self) -> list[Flagged]:
        lists = (
            [*self._changes(), *self._misses(), *self._errors(), *self._states()]
            if len(self.names) > 1
            else []
        )
        return [one for one in lists if one.series.size]

    def _errors(self) -> Iterator[Flagged]:
        # MASE compares series of any size, and a ranking metric in the target's units would only repeat MAE.
        relative = self.metric if self.metric in ("mape", "smape", "rmsse", "wape") else "mase"
        for title, metric, note in (
            ("Largest errors", "mae", f"Of {self.model} in the backtests, in the target's units."),
            ("Largest errors for their size", relative, f"By {text.metric_name(relative)}."),
        ):
            series = self._highest(self.score(metric))
            yield Flagged(title, series, self.score_columns(series, ["mae", relative]), note)

    def _changes(self) -> Iterator[Flagged]:
        changes = read_rows(self.run, "changes.csv", self.names)
        before, now = changes.sums(changes["before"]), changes.sums(changes["forecast"])
        series = self._highest(np.abs(now - before))
        change = (now - before)[series]
        share = 100 * change / np.where(before[series], np.abs(before[series]), np.nan)
        columns: TextColumns = {
            "Before": text.column(before[series].tolist()),
            "Now": text.column(now[series].tolist()),
            "Change": text.column(change.tolist(), 3),
            "In %": [text.percent(one, signed=True) for one in share.tolist()],
        }
        yield Flagged("Biggest changes", series, columns, "Summed over the periods that both runs forecast.")

    def _misses(self) -> Iterator[Flagged]:
        """Of the forecast before an update, on the actuals that have arrived."""
        last = read_rows(self.run, "last_forecast.parquet", self.names)
        errors = np.abs(last["forecast"] - last["actual"])
        arrived = last.take(~np.isnan(errors))
        means = {
            "Forecast": arrived.means(arrived["forecast"]),
            "Actual": last.means(last["actual"]),
            "MAE": last.means(errors),
        }
        drifted = ((self.run.info.get("update") or {}).get("last_forecast") or {}).get("drifted", [])
        for title, series, note in (
            (
                "Drifted",
                np.flatnonzero(np.isin(self.names, drifted)),
                "Their errors are far beyond the backtest's.",
            ),
            (
                "Largest errors of the last forecast",
                self._highest(means["MAE"]),
                "Means of what has arrived.",
            ),
        ):
            columns: TextColumns = {name: text.column(one[series].tolist(), 3) for name, one in means.items()}
            yield Flagged(title, series, columns, note)

    def _highest(self, values: Floats) -> Ints:
        """The series with the highest values above zero; aggregates would only repeat their parts."""
        for name in self._ids:
            values = np.where(np.equal(self.described[name], None), np.nan, values)
        series = np.argsort(-values, kind="stable")[: min(max(values.size // 5, 3), MOST_FLAGGED)]
        return series[values[series] > 0]

    def _states(self) -> Iterator[Flagged]:
        for state, meaning in STATES.items() if len(self.described) else ():
            found = self.described.series[self.described["state"] == state]
            series = found[:MOST_FLAGGED]
            columns: TextColumns = {
                f"{end.title()} value": list(self.dates(end, series)) for end in ("first", "last")
            }
            rest = text.cut_note(series.size, found.size, "by size", "series.parquet")
            yield Flagged(
                text.count(found.size, f"{state} series"), series, columns, text.sentences(meaning, rest)
            )

    def state_remarks(self, series: Ints) -> Bullets:
        """For each of these series that is not active."""
        states = self.described["state"][series] if len(self.described) else ["active"] * series.size
        remarks = np.array([STATES.get(state, "") for state in states])
        return Bullets(items=PerSeries.where(remarks != "", remarks), warning=True)

    def attention_tables(self) -> list[TableBlock]:
        return [
            TableBlock.of(
                {"Series": self.links(one.series)} | one.columns,
                title=one.title,
                note=one.note,
                first_rows=5,
                wide=False,
            )
            for one in self.flagged
        ]

    def table(self, series: Ints, numbers: TextColumns, note: str) -> TableBlock:
        """Of these series, with more columns of `numbers`."""
        texts: list[tuple[str, Sequence[str | Cell]]] = [("Series", self.links(series))]
        if len(self.described):
            for name in self._ids if len(self._ids) > 1 else ():  # a lone id is the series' name
                texts.append((name, [value or text.BLANK for value in self.described[name][series]]))
            texts += [("State", list(self.described["state"][series]))]
            texts += [("Last value", list(self.dates("last", series)))]
        metrics = [
            self.metric,
            "mase",
            "mae",
            *(name for name in self.scores.columns if name == "coverage_80"),
        ]
        columns = [*texts, *numbers.items(), *self.score_columns(series, metrics).items()]
        return TableBlock(
            columns=[heading for heading, _ in columns],
            rows=list(zip(*(cells for _, cells in columns), strict=True)),
            text_columns=range(len(texts)),
            first_rows=8,
            is_index=True,
            note=text.sentences(f"Scores are those of {self.model}." if len(self.scores) else "", note),
        )
