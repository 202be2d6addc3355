"""The facts of every series of a run, and the table that lists them."""

from collections.abc import Sequence

import numpy as np

from tsflow.core.arrays import Floats, Ints
from tsflow.report import text
from tsflow.report.blocks import Cell, TableBlock, TextColumns
from tsflow.report.reading import largest_first, read_rows
from tsflow.rundir.run import Run


class Overview:
    """Arrays in the order of `names`: largest first. A fact that the run lacks is NaN throughout."""

    def __init__(self, run: Run, model: str) -> None:
        self.run, self.model, self.names = run, model, largest_first(run)
        self.metric: str = run.info["rank_by"]
        self.scores = read_rows(run, "scores.parquet", self.names, {model: np.arange(len(self.names))})
        self.described = read_rows(run, "series.parquet", self.names)
        self.ids = [name for name in self.described.columns if name not in ("first", "last", "state")]
        self.states = self.described["state"] if len(self.described) else np.full(len(self.names), "")
        # Of an update: sums over the periods that both runs forecast, and the earlier forecast's errors.
        changes, last = (
            read_rows(run, file, self.names) for file in ("changes.csv", "last_forecast.parquet")
        )
        self.before, self.now = changes.sums(changes["before"]), changes.sums(changes["forecast"])
        self.change = 100 * (self.now - self.before) / np.where(self.before, np.abs(self.before), np.nan)
        self.last_error = last.means(np.abs(last["forecast"] - last["actual"]))

    def score(self, metric: str) -> Floats:
        return self.scores.sums(self.scores[metric]) if metric in self.scores.columns else np.nan * self.now

    def scored(self, *metrics: str) -> dict[str, Floats]:
        return {text.metric_axis(metric): self.score(metric) for metric in metrics}

    def links(self, series: Ints) -> list[Cell]:
        return [Cell(self.names[index], is_series=True) for index in series.tolist()]

    def dates(self, column: str, series: Ints) -> list[str]:
        return list(text.time_labels(self.described[column][series], self.run.info["unit"]))

    def table(self, series: Ints, means: dict[str, Floats], note: str) -> TableBlock:
        """Of these series. `means` are more columns, of them alone."""
        texts: list[tuple[str, Sequence[str | Cell]]] = [("Series", self.links(series))]
        for name in self.ids if len(self.ids) > 1 else ():  # a lone id is the series' name
            texts.append((name, [value or text.BLANK for value in self.described[name][series]]))
        if len(self.described):
            texts += [("State", list(self.states[series])), ("Last value", self.dates("last", series))]
        facts = {"Change (%)": self.change, "Last forecast's MAE": self.last_error}
        facts |= self.scored(self.metric, "mase", "mae", "coverage_80")
        columns = [*texts, *spelled(means, np.arange(series.size)).items(), *spelled(facts, series).items()]
        return TableBlock(
            columns=[heading for heading, _ in columns],
            rows=list(zip(*(cells for _, cells in columns), strict=True)),
            text_columns=range(len(texts)),
            first_rows=8,
            is_index=True,
            note=text.sentences(f"Scores are those of {self.model}." * bool(len(self.scores)), note),
        )


def spelled(facts: dict[str, Floats], series: Ints) -> TextColumns:
    """Without the columns that would be empty."""
    return {
        heading: [text.number(value, 3) for value in values[series].tolist()]
        for heading, values in facts.items()
        if not np.isnan(values[series]).all()
    }
