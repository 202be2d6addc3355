"""Each series' history, forecasts and backtests as lines, with as many points as the page has room for."""

from functools import cached_property
from typing import Any

import numpy as np

from tsflow.core.arrays import Ints
from tsflow.report import text
from tsflow.report.blocks import MUTED, Chart, Mark, PerSeries
from tsflow.report.common import thinning_note
from tsflow.report.holding import MOST_POINTS
from tsflow.report.reading import SeriesRows
from tsflow.report.run.selection import Selection
from tsflow.report.thinning import evenly, extremes, recent_in_full

MOST_FAN_LEVELS = 4  # more shades cannot be told apart
LEAST_POINTS = 30  # of a line, however little room there is
# About how many numbers each of these files adds to the page for each period ahead.
PLAN_COLUMNS = {"drivers.parquet": 6, "scenarios.parquet": 6, "changes.csv": 8, "totals.csv": 2}


def levels(rows: SeriesRows) -> list[str]:
    """Interval levels as their columns spell them, narrowest first."""
    return sorted((name.removeprefix("lo_") for name in rows.columns if name.startswith("lo_")), key=float)


def quantiles(rows: SeriesRows) -> dict[str, str]:
    """Each quantile's column, with its name."""
    return {name: f"{100 * float(name[2:]):g}% quantile" for name in rows.columns if name.startswith("q_")}


def fan(rows: SeriesRows, name: str, colour: str, most_levels: int = MOST_FAN_LEVELS) -> list[Mark]:
    """Intervals, quantiles and the point forecast."""
    if not len(rows):
        return []
    of, times, marks, every = rows.per_series, rows.per_series("time"), [], levels(rows)
    for shade, index in enumerate(evenly(len(every), most_levels)[::-1]):
        low, high, label = of(f"lo_{every[index]}"), of(f"hi_{every[index]}"), f"{every[index]}% interval"
        marks.append(Mark("band", times, low, label, colour, high, opacity=0.15 + 0.07 * shade))
    for column, label in list(quantiles(rows).items())[:most_levels]:
        marks.append(Mark("line", times, of(column), label, colour, dashed=True, width=1.2))
    return [*marks, line_of(rows, "forecast", name, colour, width=2.2)]


def line_of(rows: SeriesRows, column: str, name: str, colour: str, **style: Any) -> Mark:
    x, y = rows.per_series("time"), rows.per_series(column)
    return Mark("line", x, y, name, colour, dotted=bool(rows.lengths.max() < 4), **style)


class SeriesLines:
    """Shares each series' room in the page among its forecast, backtests and history, in that order."""

    def __init__(self, selection: Selection) -> None:
        self.selection, self.data = selection, selection.data
        ahead, tested = selection.forecasts[selection.model], selection.backtests[selection.model]
        width = 1 + 2 * min(len(levels(ahead if len(ahead) else tested)), MOST_FAN_LEVELS)
        room = selection.holding.room(selection.share)
        ahead_width = width + sum(count for file, count in PLAN_COLUMNS.items() if selection.run.has(file))
        self.most_ahead = np.clip(2 * room // (3 * ahead_width), LEAST_POINTS, MOST_POINTS // 3)
        room = room - ahead_width * np.minimum(self.most_ahead, ahead.lengths)
        # Where room is short, the backtests do with their narrowest interval.
        is_short = (2 * width * tested.lengths > room)[selection.holding.is_brief].any()
        self.backtest_levels, width = (1, 3) if is_short else (MOST_FAN_LEVELS, width)
        self.most_tested = np.clip(room // (2 * width), LEAST_POINTS, MOST_POINTS // 2)
        room = room - width * np.minimum(self.most_tested, tested.lengths)
        self.most_actuals = np.clip(room, 3 * LEAST_POINTS, MOST_POINTS)

    def thinned(self, rows: SeriesRows) -> SeriesRows:
        """Rows of the look ahead."""
        return rows.take(rows.chosen(extremes, "forecast", self.most_ahead))

    @cached_property
    def ahead(self) -> dict[str, SeriesRows]:
        return {model: self.thinned(rows) for model, rows in self.selection.forecasts.items()}

    @cached_property
    def tested(self) -> dict[str, SeriesRows]:
        """For each time, the row of the last fold to forecast it."""
        tested = {}
        for model, rows in self.selection.backtests.items():
            rows = rows.sorted_by(rows["lead"])
            rows = rows.grouped(rows["time"])[0]
            tested[model] = self.selection.holding.coarse(
                rows.take(rows.chosen(extremes, "actual", self.most_tested))
            )
        return tested

    @cached_property
    def _history(self) -> list[Mark]:
        data, tested = self.data, self.tested[self.selection.model]
        kept = data.chosen(recent_in_full, "value", self.most_actuals)
        # It keeps each time that the backtests have, or their lines would part.
        for series in np.flatnonzero((data.lengths > self.most_actuals) & (tested.lengths > 0)).tolist():
            times = data.of(series)["time"][:-1]
            kept[data.offsets[series] + times.searchsorted(tested.of(series)["time"])] = True
        rows = self.selection.holding.coarse(data.take(kept))
        marks = [Mark("line", rows.per_series("time"), rows.per_series("value"), "Actual", width=1.6)]
        if "masked" in rows.columns and len(masked := rows.take(rows["masked"])):
            x, y = masked.per_series("time"), masked.per_series("value")
            marks.append(Mark("points", x, y, "Masked", MUTED, width=1.3))
        return marks

    def over_actuals(self, marks: list[Mark], points: Ints | int, note: str = "", **chart: Any) -> Chart:
        """It opens on about the last `points` of each series, if that leaves out much."""
        selection, data = self.selection, self.data
        start = data["time"][np.maximum(data.offsets[1:] - points, data.offsets[:-1])]
        return Chart(
            x_name=text.time_axis(selection.unit),
            y_name=selection.target,
            marks=sorted([*self._history, *marks], key=lambda mark: mark.kind != "band"),
            spans=selection.event_spans,
            recent=PerSeries.where(data.lengths > 1.5 * points, start),
            note=text.sentences(note, thinning_note(data.lengths, self.most_actuals)),
            names_series=True,
            **chart,
        )

    def alone(self, title: str, rows: SeriesRows, marks: list[Mark], **chart: Any) -> Chart:
        """Without the history, for the series that have `rows`."""
        chart.setdefault("y_name", self.selection.target)
        x_name, needs = text.time_axis(self.selection.unit), rows.per_series("time")
        return Chart(title=title, names_series=True, x_name=x_name, marks=marks, needs=needs, **chart)
