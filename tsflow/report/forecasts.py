"""The run report's forecasts and backtests. Each block serves every series of the page."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow.compute as pc

from tsflow.core.arrays import Bools, Ints
from tsflow.report import text
from tsflow.report.blocks import MUTED, Block, Bullets, Chart, Mark, Numbers, PerSeries, TableBlock
from tsflow.report.common import thinning_note
from tsflow.report.holding import COMMAND, MOST_POINTS
from tsflow.report.reading import Columns, SeriesRows
from tsflow.report.selection import Selection
from tsflow.report.thinning import evenly, extremes, recent_in_full

MOST_TABLE_ROWS = 60  # two months of days; nobody reads more on a page
MOST_SEPARATE_FOLDS = 30  # more cutoff lines would hide the data
MOST_FAN_LEVELS = 4  # more shades cannot be told apart


def levels(rows: SeriesRows) -> list[str]:
    """Interval levels as their columns spell them, narrowest first."""
    return sorted((name.removeprefix("lo_") for name in rows.columns if name.startswith("lo_")), key=float)


def quantiles(rows: SeriesRows) -> dict[str, str]:
    """Each quantile's column, with its name."""
    return {name: f"{100 * float(name[2:]):g}% quantile" for name in rows.columns if name.startswith("q_")}


def forecast_columns(rows: SeriesRows, like: PerSeries) -> dict[str, PerSeries | Numbers]:
    """The forecast, with every interval and quantile that the rows have."""
    of = rows.per_series
    return {
        "Forecast": Numbers(of("forecast"), like),
        **{f"{one}% interval": Numbers(of(f"lo_{one}"), like, of(f"hi_{one}")) for one in levels(rows)},
        **{name: Numbers(of(column), like) for column, name in quantiles(rows).items()},
    }


def fan(rows: SeriesRows, name: str, colour: str, coarse: bool = False) -> list[Mark]:
    """Intervals, quantiles and the point forecast."""
    if not len(rows):
        return []
    times, widest_first = rows.per_series("time"), levels(rows)[::-1]
    of = {column: rows.per_series(column, coarse) for column in rows.columns}
    shown = [widest_first[index] for index in evenly(len(widest_first), MOST_FAN_LEVELS)]
    return [
        *(
            Mark(
                "band",
                times,
                of[f"lo_{one}"],
                f"{one}% interval",
                colour,
                of[f"hi_{one}"],
                opacity=0.15 + 0.07 * index,
            )
            for index, one in enumerate(shown)
        ),
        *(
            Mark("line", times, of[column], label, colour, dashed=True, width=1.2)
            for column, label in list(quantiles(rows).items())[:MOST_FAN_LEVELS]
        ),
        Mark("line", times, of["forecast"], name, colour, width=2.2, dotted=bool(rows.lengths.max() < 4)),
    ]


class ForecastBlocks:
    """Shares each series' room in the page among its forecast, backtests and history, in that order."""

    def __init__(self, selection: Selection) -> None:
        self.selection, self.data = selection, selection.data
        self.coarse = selection.holding.is_coarse
        ahead, tested = selection.forecasts[selection.model], selection.backtests[selection.model]
        width = 1 + 2 * max(len(levels(ahead)), len(levels(tested))) + len(quantiles(ahead))
        room = selection.holding.values_each(selection.share)
        self.most_ahead = int(np.clip(room / 2 / width, 30, MOST_POINTS / 3))
        room -= width * min(self.most_ahead, ahead.lengths.max())
        self.most_tested = int(np.clip(room / 2 / width, 30, MOST_POINTS / 2))
        room -= width * min(self.most_tested, tested.lengths.max())
        self.most_actuals = int(np.clip(room, 100, MOST_POINTS))

    def thinned(self, rows: SeriesRows, column: str = "forecast") -> SeriesRows:
        return rows.thinned(lambda own: extremes(own[column], self.most_ahead), self.most_ahead)

    @cached_property
    def _ahead(self) -> dict[str, SeriesRows]:
        return {model: self.thinned(rows) for model, rows in self.selection.forecasts.items()}

    @cached_property
    def _tested(self) -> dict[str, SeriesRows]:
        """For each time, the row of the last fold to forecast it."""
        tested = {}
        for model, rows in self.selection.backtests.items():
            rows = rows.sorted_by(rows["lead"])
            latest = rows.grouped(rows["time"])[0]
            tested[model] = latest.thinned(
                lambda own: extremes(own["actual"], self.most_tested), self.most_tested
            )
        return tested

    @cached_property
    def actual(self) -> Mark:
        """Where it is thinned, it keeps each time that the backtests have, or their lines would part."""
        data, tested = self.data, self._tested[self.selection.model]
        kept = data.lengths[data.series] <= self.most_actuals
        for series in np.flatnonzero(data.lengths > self.most_actuals).tolist():
            own = data.of(series)
            beside = own["time"][:-1].searchsorted(tested.of(series).get("time", own["time"][:0]))
            kept[
                data.offsets[series] + np.append(recent_in_full(own["value"], self.most_actuals), beside)
            ] = True
        rows = data.take(kept)
        return Mark(
            "line", rows.per_series("time"), rows.per_series("value", self.coarse), "Actual", width=1.6
        )

    @cached_property
    def _masked(self) -> list[Mark]:
        if "masked" not in self.data.columns or not len(rows := self.data.take(self.data["masked"])):
            return []
        rows = rows.take(rows.lengths[rows.series] - rows.places <= self.most_actuals // 4)  # the latest
        return [Mark("points", rows.per_series("time"), rows.per_series("value"), "Masked", MUTED, width=1.3)]

    def over_actuals(self, marks: list[Mark], points: Ints | int, note: str = "", **chart: Any) -> Chart:
        """It opens on about the last `points` of each series, if that leaves out much."""
        selection, data = self.selection, self.data
        start = data["time"][np.maximum(data.offsets[1:] - points, data.offsets[:-1])]
        return Chart(
            x_name=text.time_axis(selection.unit),
            y_name=selection.target,
            marks=sorted([self.actual, *self._masked, *marks], key=lambda mark: mark.kind != "band"),
            spans=selection.event_spans,
            recent=PerSeries.where(data.lengths > 1.5 * points, start),
            note=text.sentences(note, thinning_note(data.lengths.max(), self.most_actuals)),
            names_series=True,
            **chart,
        )

    def forecast_chart(self, model: str, **block: Any) -> Chart:
        selection, ahead = self.selection, self._ahead[model]
        colour, horizon = selection.colour(model), int(selection.forecasts[selection.model].lengths.max())
        marks = fan(ahead, model, colour)
        if len(ahead):
            last, first = self.data.offsets[1:] - 1, np.minimum(ahead.offsets[:-1], len(ahead) - 1)
            x = PerSeries.where(ahead.lengths > 0, self.data["time"][last], ahead["time"][first])
            y = PerSeries.where(ahead.lengths > 0, self.data["value"][last], ahead["forecast"][first])
            marks.append(Mark("link", x, y, colour=colour, width=1.2, dashed=True))
        marks += [
            Mark(
                "line",
                rows.per_series("time"),
                rows.per_series("forecast"),
                other,
                selection.colour(other),
                hidden=True,
            )
            for other, rows in self._ahead.items()
            if other != model and len(rows)
        ]
        points = max(min(6 * horizon, self.most_actuals // 2), 60, 2 * horizon)
        is_thinned = horizon > self.most_ahead
        note = "The forecast is drawn by its highs and lows." if is_thinned else ""
        return self.over_actuals(marks, points, note, title=f"Forecast of {model}", size="tall", **block)

    def forecasts(self) -> Iterator[Block]:
        selection = self.selection
        if not any(map(len, selection.forecasts.values())):
            return
        failed = selection.rows(
            "fits.parquet", pc.field("status") == "failed", columns=["series", "model", "cutoff"]
        )
        if len(failed):
            failed = failed.take(
                failed["cutoff"] >= self.data["time"][self.data.offsets[1:] - 1][failed.series]
            )
        for index, (model, rows) in enumerate(selection.forecasts.items()):
            when = {"model": index}
            stand_in = failed.where("model", model).lengths > 0
            yield _remark(stand_in, "This fit failed, so a naive forecast stands in.", when)
            yield from self._why_absent(model, selection.forecasts, "This model has no forecast of it.", when)
            yield self.forecast_chart(model, when=when)
            if len(rows):
                yield self._table(rows, when)

    def _why_absent(
        self, model: str, rows: dict[str, SeriesRows], why: str, when: dict[str, int]
    ) -> Iterator[Block]:
        selection = self.selection
        # Where no model has rows, the series' state says why.
        expected = rows[selection.model].lengths > 0 if rows is selection.forecasts else True
        is_held = np.isin(np.arange(self.data.count), selection.compared) | (model == selection.model)
        yield _remark(is_held & (rows[model].lengths == 0) & expected, why, when)
        yield _remark(
            ~is_held, f"Of this series the page has only {selection.model}. “{COMMAND}” has all.", when
        )

    def _table(self, every: SeriesRows, when: dict[str, int]) -> TableBlock:
        selection, rows = self.selection, every.take(every.places < min(MOST_TABLE_ROWS, self.most_ahead))
        columns = {
            text.time_axis(selection.unit): rows.per_series(text.time_labels(rows["time"], selection.unit))
        }
        numbers = forecast_columns(rows, rows.typical("forecast"))
        if "p_above" in rows.columns:
            heading = f"Chance above {selection.run.config['forecast']['threshold']:,g}"
            numbers[heading] = Numbers(rows.per_series(100 * rows["p_above"]), 100.0, unit="%")
        note = text.cut_note(rows.lengths.max(), every.lengths.max(), "periods", "forecast.parquet")
        return TableBlock.by_series(columns | numbers, selection.opening, first_rows=4, note=note, when=when)

    def backtest_chart(self, model: str, **block: Any) -> Chart:
        selection, data = self.selection, self.data
        main, rows = self._tested[selection.model], self._tested[model]
        first = main["time"][np.minimum(main.offsets[:-1], len(main) - 1)]
        tested = np.bincount(data.series, data["time"] >= first[data.series]).astype(np.int64)
        folds = main.grouped(main["cutoff"])[0]
        separate = folds.lengths.max() <= MOST_SEPARATE_FOLDS and len(folds) < len(main)
        validation = selection.run.config["validation"]
        note = text.sentences(
            "Each forecast was made with nothing after its cutoff"
            + (", the dotted line before it." if separate else "."),
            "Where folds overlap, the latest is drawn." * (validation["step"] < validation["horizon"]),
        )
        return self.over_actuals(
            fan(_with_breaks(rows) if separate else rows, model, selection.colour(model), self.coarse),
            np.maximum(tested * 3 // 2, 48),
            note,
            title=f"Backtests of {model}",
            cutoffs=folds.per_series("cutoff") if separate else (),
            **block,
        )

    def backtests(self) -> Iterator[Block]:
        for index, model in enumerate(self._tested if len(self._tested[self.selection.model]) else ()):
            yield from self._why_absent(
                model, self._tested, "It is too short for any fold.", {"model": index}
            )
            yield self.backtest_chart(model, when={"model": index})


def _remark(applies: Bools, sentence: str, when: dict[str, int]) -> Bullets:
    return Bullets(items=PerSeries.where(applies, np.array(sentence, object)), warning=True, when=when)


def _with_breaks(rows: SeriesRows) -> SeriesRows:
    """With an empty row between two folds, so that no line joins them."""
    at = np.flatnonzero((rows["cutoff"][1:] != rows["cutoff"][:-1]) & (np.diff(rows.series) == 0)) + 1
    columns: Columns = {
        name: np.insert(values, at, np.nan if values.dtype.kind == "f" else values[at])
        for name, values in rows.columns.items()
    }
    return SeriesRows(np.insert(rows.series, at, rows.series[at]), columns, rows.count)
