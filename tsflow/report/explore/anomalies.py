"""The explore report's anomalies, which cover every series."""

from collections.abc import Sequence

import numpy as np

from tsflow.report import text
from tsflow.report.blocks import (
    ALERT,
    Block,
    Bullets,
    Cell,
    Chart,
    Mark,
    SeriesColumns,
    TableBlock,
    TextColumns,
)
from tsflow.report.common import thinning_note
from tsflow.report.holding import MOST_POINTS, Holding
from tsflow.report.reading import SeriesRows, read_rows
from tsflow.report.thinning import recent_in_full
from tsflow.rundir.run import Run

MOST_LISTED = 50  # in one table


class AnomalyBlocks:
    """Blocks from anomalies.csv. `rows` is numbered as `names`, with each series' strongest first."""

    def __init__(self, run: Run, names: Sequence[str], threshold: float) -> None:
        self.run, self.names, self.unit = run, names, run.info["unit"]
        rows = read_rows(run, "anomalies.csv", names)
        self.rows = rows.sorted_by(-np.abs(rows["score"]))
        self.rule = f"more than {threshold:g} robust standard deviations from what trend and season predict"
        self._strongest = self.rows.take(np.argsort(-np.abs(self.rows["score"]), kind="stable")[:MOST_LISTED])

    def oddest_series(self) -> list[int]:
        return list(dict.fromkeys(self._strongest.series.tolist()))

    def strongest(self) -> list[Block]:
        rows = self._strongest
        columns: TextColumns = {
            "Series": [Cell(self.names[series], is_series=True) for series in rows.series],
            text.time_axis(self.unit): list(text.time_labels(rows["time"], self.unit)),
            **{
                key.title(): [text.number(one) for one in rows[key].tolist()] for key in ("value", "expected")
            },
            "Score": [f"{score:+,.1f}" for score in rows["score"]],
        }
        rest = text.cut_note(len(rows), len(self.rows), "by score", "anomalies.csv")
        note = text.sentences(f"Points of any series that lie {self.rule}.", rest)
        return [TableBlock.of(columns, text_columns=(0, 1), first_rows=8, note=note)] if len(rows) else []

    def columns(self, holding: Holding) -> dict[str, list[str]]:
        """For the table of series."""
        strongest = self.rows.first(1)
        scores = strongest.sums(np.abs(strongest["score"]))[holding.held]
        return {
            "Anomalies": [f"{count:,}" for count in self.rows.lengths[holding.held].tolist()],
            "Strongest score": [text.number(score, like=100) for score in scores.tolist()],
        }

    def _held(self, holding: Holding) -> SeriesRows:
        """The rows to list, numbered as the page's series."""
        rows = self.rows.take(np.isin(self.rows.series, holding.held)).first(MOST_LISTED)
        return SeriesRows(holding.held.searchsorted(rows.series), rows.columns, holding.held.size)

    def of_series(self, holding: Holding) -> list[Block]:
        rows, counts = self._held(holding), self.rows.lengths[holding.held]
        like = rows.typical("expected")
        columns: SeriesColumns = {
            text.time_axis(self.unit): rows.labels("time", self.unit),
            **{key.title(): rows.numbers(key, like) for key in ("value", "expected")},
            "Score": rows.numbers("score", 100.0, signed=True),
        }
        summaries = [
            text.sentences(
                f"{text.count(count, 'point')} {self.rule}.",
                text.cut_note(MOST_LISTED, count, "by score are listed", "anomalies.csv"),
            )
            for count in counts.tolist()
        ]
        return [
            Bullets.where(counts >= 0, summaries),
            TableBlock.by_series(columns, holding.opening, first_rows=8),
        ]

    def brief_chart(self, holding: Holding, share: float) -> Chart:
        """The values as read of any series that is not in full."""
        data, odd = read_rows(self.run, "data.parquet", holding.names), self._held(holding)
        most = np.clip(holding.room(share) // 2, 100, MOST_POINTS)
        data = data.take(holding.is_brief[data.series])
        shown = holding.coarse(data.take(data.chosen(recent_in_full, "value", most)))
        return Chart(
            title="Values as read",
            names_series=True,
            x_name=text.time_axis(self.unit),
            y_name=text.shortened(self.run.info["target"], 32),
            marks=[
                Mark("line", shown.per_series("time"), shown.per_series("value"), "Value"),
                Mark("points", odd.per_series("time"), odd.per_series("value"), "Anomaly", ALERT, width=2),
            ],
            size="tall",
            note=thinning_note(data.lengths, most),
            needs=shown.per_series("time"),
        )
