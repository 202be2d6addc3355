"""The run report's charts over time: forecasts, backtests, fitted values, volatility and events."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tsflow.core.arrays import Floats, Ints, Times
from tsflow.report import text
from tsflow.report.blocks import MUTED, Block, Bullets, Chart, Mark, Span, TableBlock
from tsflow.report.common import line, thinning_note
from tsflow.report.reading import Columns
from tsflow.report.sample import Sample, View
from tsflow.report.thinning import evenly, extremes, recent_in_full

MOST_TABLE_ROWS = 36
MOST_SEPARATE_FOLDS = 30
MOST_FAN_LEVELS = 4


def _levels(columns: Columns) -> list[str]:
    """Interval levels as their columns spell them, widest first."""
    levels = sorted((name.removeprefix("lo_") for name in columns if name.startswith("lo_")), key=float)[::-1]
    return [levels[index] for index in evenly(len(levels), MOST_FAN_LEVELS)]


def _fan(columns: Columns, rows: Ints, view: View, name: str, breaks: Ints | None = None) -> list[Mark]:
    """Intervals, quantiles and the point forecast at these rows, with a gap before each of `breaks`."""
    at = np.empty(0, np.int64) if breaks is None else breaks
    times = np.insert(columns["time"][rows], at, columns["time"][rows][at])

    def values(column: str) -> Floats:
        return np.insert(columns[column][rows], at, np.nan)

    marks = [
        Mark(
            "band",
            times,
            values(f"lo_{level}"),
            f"{level}% interval",
            view.colour,
            upper=values(f"hi_{level}"),
            opacity=0.15 + 0.07 * index,
        )
        for index, level in enumerate(_levels(columns))
    ]
    marks += [
        Mark(
            "line",
            times,
            values(column),
            f"{100 * float(column[2:]):g}% quantile",
            view.colour,
            dashed=True,
            width=1.2,
        )
        for column in [column for column in columns if column.startswith("q_")][:MOST_FAN_LEVELS]
    ]
    width = 2.2 if rows.size < 400 else 1.2
    return [
        *marks,
        Mark("line", times, values("forecast"), name, view.colour, width=width, dotted=rows.size < 4),
    ]


def _recent(times: Times, points: int) -> Any:
    """Where a chart opens so as to show about the last `points`, if that leaves out much."""
    return times[-points] if times.size > 1.5 * points else None


def over_actuals(
    sample: Sample, view: View, marks: list[Mark], note: str, beside: Times, **chart: Any
) -> Chart:
    times, values = view.data["time"], view.data["value"]
    chart.setdefault("spans", list(sample.event_spans(view.data)))
    # Where lines are thinned, the actuals keep every time that the model's line has, or the two would part.
    rows = np.union1d(recent_in_full(values, sample.points), times[:-1].searchsorted(beside))
    actual = line(times[rows], values[rows], rows.size, "Actual")
    bands, lines = ([mark for mark in marks if (mark.kind == "band") == is_band] for is_band in (True, False))
    return Chart(
        x_name=text.time_axis(times),
        y_name=sample.target,
        marks=[*bands, actual, *lines],
        note=f"{note} {thinning_note(times.size, sample.points)}".strip(),
        when=view.when,
        **chart,
    )


def forecast_blocks(sample: Sample, view: View) -> Iterator[Block]:
    if not (forecast := view.forecast):
        return
    horizon = forecast["time"].size
    rows = extremes(forecast["forecast"], sample.points // 3)
    marks = _fan(forecast, rows, view, view.model)
    last = {name: view.data[name][-1] for name in ("time", "value")}
    link = [last["time"], forecast["time"][0]], [last["value"], forecast["forecast"][0]]
    marks.append(Mark("link", *link, colour=view.colour, width=1.2, dashed=True))
    for other in sample.views:
        if other.series == view.series and other.model != view.model and other.forecast:
            own = extremes(other.forecast["forecast"], sample.points // 3)
            times, values = other.forecast["time"][own], other.forecast["forecast"][own]
            marks.append(Mark("line", times, values, other.model, other.colour, hidden=True))
    stand_in = view.fits and view.fits["status"][-1] == "failed"
    yield over_actuals(
        sample,
        view,
        marks,
        "This fit failed, so a naive forecast stands in." if stand_in else "",
        forecast["time"],
        title=f"{view.subject}, {text.count(horizon, sample.period)} ahead",
        size="tall",
        recent=_recent(view.data["time"], max(min(6 * horizon, sample.points // 2), 60, 2 * horizon)),
    )
    yield _forecast_table(view)


def _forecast_table(view: View) -> TableBlock:
    forecast = {name: values[:MOST_TABLE_ROWS] for name, values in view.forecast.items()}
    values = [values for name, values in forecast.items() if name == "forecast" or name[:3] in ("lo_", "hi_")]
    like = float(np.median(np.abs(values).max(axis=0)))

    def numbers(name: str) -> list[str]:
        return [text.number(value, like=like) for value in forecast[name].tolist()]

    columns = {
        text.time_axis(forecast["time"]): text.time_labels(forecast["time"]),
        "Forecast": numbers("forecast"),
    }
    for level in _levels(forecast)[::-1]:
        ends = zip(numbers(f"lo_{level}"), numbers(f"hi_{level}"), strict=True)
        columns[f"{level}% interval"] = [f"{low} to {high}" for low, high in ends]
    if "p_above" in forecast:
        columns["Chance above"] = [text.percent(100 * p) for p in forecast["p_above"].tolist()]
    return TableBlock.of(
        columns,
        first_rows=4,
        note="Later periods are in forecast.parquet." if view.forecast["time"].size > MOST_TABLE_ROWS else "",
        when=view.when,
    )


def _latest_forecasts(backtest: Columns) -> Ints:
    """For each time, the row of the last fold to forecast it, in order of time."""
    order = np.lexsort((backtest["lead"], backtest["time"]))
    return order[np.unique(backtest["time"][order], return_index=True)[1]]


def backtest_block(sample: Sample, view: View) -> Block:
    if not (backtest := view.backtest):
        return Bullets(items=[f"{view.series} is too short for any fold."], when=view.when)
    latest = _latest_forecasts(backtest)
    rows = latest[extremes(backtest["actual"][latest], sample.points // 2)]
    cutoffs, times = backtest["cutoff"][rows], view.data["time"]
    distinct = np.unique(cutoffs)
    separate = distinct.size <= MOST_SEPARATE_FOLDS and distinct.size < rows.size
    breaks = np.flatnonzero(cutoffs[1:] != cutoffs[:-1]) + 1 if separate else None
    notes = [
        "Each forecast was made with nothing after its cutoff"
        + (", the dotted line before it." if separate else ".")
    ]
    if latest.size < backtest["time"].size:
        notes.append("Where folds overlap, the latest is drawn.")
    tested = int(np.sum(times >= backtest["time"][rows[0]]))
    return over_actuals(
        sample,
        view,
        _fan(backtest, rows, view, view.model, breaks),
        " ".join(notes),
        backtest["time"][rows],
        title=f"Backtests of {view.subject}",
        spans=[*sample.event_spans(view.data), *(Span(cutoff, cutoff) for cutoff in distinct if separate)],
        recent=_recent(times, max(tested * 3 // 2, 48)),
        size="normal" if view.forecast else "tall",
    )


def fitted_chart(sample: Sample, view: View) -> Chart:
    times, fitted = view.fitted["time"], view.fitted["fitted"]
    rows = recent_in_full(view.data["value"][-times.size :], sample.points)
    mark = line(times[rows], fitted[rows], rows.size, f"{view.model}, fitted", view.colour)
    return over_actuals(
        sample,
        view,
        [mark],
        "One-step predictions of the fit on all the data. They flatter the model, so judge it by backtests.",
        times[rows],
        title=f"Fitted values of {view.subject}",
        recent=_recent(view.data["time"], min(400, sample.points // 2)),
    )


def volatility_charts(sample: Sample, view: View) -> Iterator[Chart]:
    if "sigma" not in (backtest := view.backtest):
        return
    rows = _latest_forecasts(backtest)
    times, errors = backtest["time"][rows], np.abs(backtest["actual"] - backtest["forecast"])[rows]
    shown = extremes(errors, sample.points // 2)
    marks = [
        Mark("points", times[shown], errors[shown], "Size of the error", MUTED, width=1, opacity=0.7),
        line(
            times,
            backtest["sigma"][rows],
            sample.points // 2,
            "Predicted standard deviation",
            view.colour,
            width=2,
        ),
    ]
    if ahead := view.forecast:
        marks.append(
            line(
                ahead["time"], ahead["sigma"], sample.points // 3, "Ahead", view.colour, dashed=True, width=2
            )
        )
    yield Chart(
        title=f"Volatility of {view.subject}",
        x_name=text.time_axis(times),
        y_name="Standard deviation",
        marks=marks,
        from_zero=True,
        note="From the backtests. About two errors in three should lie under the line.",
        when=view.when,
    )
