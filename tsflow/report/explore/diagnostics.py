"""The explore report's charts of one series."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from tsflow.core.arrays import Floats, Times, fill_linear
from tsflow.core.calendar import weekday_of
from tsflow.core.frequency import Frequency
from tsflow.exploration.correlation import varies
from tsflow.exploration.decomposition import Method, decompose, settings
from tsflow.exploration.spectrum import Periodogram
from tsflow.exploration.trends import trend_lines
from tsflow.exploration.wording import duration
from tsflow.report import text
from tsflow.report.blocks import ALERT, INK, MUTED, PALETTE, Block, Chart, Mark, Span, TableBlock, Values
from tsflow.report.common import correlation_chart, line, thinning_note
from tsflow.report.reading import Columns
from tsflow.report.thinning import evenly
from tsflow.stats.means import centred_mean, trailing_mean

METHODS: dict[Method, str] = {"stl": "STL", "additive": "Additive", "multiplicative": "Multiplicative"}
MOST_CYCLES = 30  # lines of a seasonal plot
MOST_REGRESSORS = 8  # with a chart of their cross-correlation
MOST_DECOMPOSED = 200_000  # the last points of a longer series
MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
MAIN = PALETTE[0]


class ExploredSeries(NamedTuple):
    """One series, before or after the transforms."""

    label: str
    y_name: str
    times: Times
    y: Floats
    record: dict[str, Any]
    anomalies: Columns
    when: dict[str, int]
    points: int  # the most to draw on one line
    step: Frequency

    @property
    def time_axis(self) -> str:
        return text.time_axis(self.step.unit)

    def duration(self, points: float) -> str:
        return duration(points, self.step)


def time_chart(subject: ExploredSeries, window: int) -> Chart:
    times, y, most = subject.times, subject.y, subject.points
    marks = [line(times, y, most, "Value")]
    if window < y.size:
        centred, trailing = centred_mean(y, window), trailing_mean(y, window, partial=False)
        marks.append(line(times, centred, most, f"Centred average of {window}", MAIN, width=2.2))
        name = f"Trailing average of {window}"
        marks.append(line(times, trailing, most, name, PALETTE[4], hidden=True, width=2.2))
    rows, trends = evenly(y.size, 80), trend_lines(y) if y.size > 3 else {}
    for (kind, values), colour in zip(trends.items(), PALETTE[1:], strict=False):
        name = f"{kind.capitalize()} trend"
        marks.append(Mark("line", times[rows], values[rows], name, colour, hidden=kind != "linear"))
    if found := subject.anomalies:
        rows = np.sort(np.argsort(-np.abs(found["score"]))[: most // 5])
        labels = [f"score {score:+.1f}" for score in found["score"][rows]]
        x, values = found["time"][rows], found["value"][rows]
        marks.append(Mark("points", x, values, "Anomaly", ALERT, labels=labels, width=2))
    return Chart(
        title=subject.label,
        x_name=subject.time_axis,
        y_name=subject.y_name,
        marks=marks,
        size="tall",
        slider=True,
        note=thinning_note(y.size, most),
        when=subject.when,
    )


def season_blocks(subject: ExploredSeries) -> Iterator[Block]:
    record = subject.record
    yield _periodogram(subject)
    for period in record["seasons"][:2]:
        yield _seasonal_plot(subject, period)
    if peaks := record["periods"]:
        yield TableBlock(
            title="Strongest periods",
            columns=["Period", "Kind", "Points", "Share of variance"],
            rows=[
                [peak["name"], peak["kind"], f"{peak['period']:,.4g}", text.percent(100 * peak["share"])]
                for peak in peaks
            ],
            text_columns=(0, 1),
            note="A season keeps a fixed beat, and its harmonics give it its shape. A cycle recurs loosely.",
            wide=False,
            when=subject.when,
        )


def _periodogram(subject: ExploredSeries) -> Chart:
    shares = Periodogram(fill_linear(subject.y)).shares
    # Even steps on a log axis, and the highest bin of each, so that no peak is lost.
    edges = np.unique(np.geomspace(1, shares.size, min(subject.points // 2, 600)).round().astype(np.int64))
    repeats = np.array([start + shares[start:stop].argmax() for start, stop in pairwise(edges)])
    named = [
        peak for rank, peak in enumerate(subject.record["periods"]) if rank == 0 or peak["kind"] != "harmonic"
    ]
    return Chart(
        title="Periodogram",
        x_name=f"Period, in {subject.step.unit if subject.step.size == 1 else 'point'}s",
        y_name="Power (% of the total)",
        marks=[Mark("line", subject.y.size / repeats, 100 * shares[repeats], "", MAIN, width=1.4)],
        spans=[Span(peak["period"], peak["period"], peak["name"]) for peak in named],
        log_x=True,
        note="Around a straight trend line." + ("" if named else " No season or cycle stands out."),
        wide=False,
        when=subject.when,
    )


def _phases(subject: ExploredSeries, period: float) -> tuple[int, Any, str]:
    """The place in the cycle of the first point, each place's name, and the axis' name."""
    first, whole = subject.times[0], np.arange(1, round(period) + 1)
    if first.dtype.kind != "M":
        return 0, whole, "Place in the cycle"
    month, weekday = (
        int(first.astype("datetime64[M]").astype(np.int64)),
        int(weekday_of(first.astype(np.int64))),
    )
    if (str(subject.step), period) in (("month", 12), ("quarter", 4)):
        names = MONTHS if period == 12 else ("Q1", "Q2", "Q3", "Q4")
        return month % 12 * len(names) // 12, np.array(names), subject.step.unit.capitalize()
    if (str(subject.step), period) == ("day", 7):
        return weekday, np.array(WEEKDAYS), "Day"
    step = np.timedelta64(subject.step.length, "us")
    midnight, hour, one_day = first.astype("datetime64[D]"), np.timedelta64(1, "h"), np.timedelta64(1, "D")
    for days, start, unit, name in (
        (1, midnight, hour, "Hour of the day"),
        (7, midnight - weekday, one_day, "Days since Monday began"),
        (365.25, first.astype("datetime64[Y]"), one_day, "Days since the year began"),
    ):
        if abs(period * (step / one_day) / days - 1) < 0.005:
            return int((first - start) / step), (whole - 1) * (step / unit), name
    return 0, whole, "Place in the cycle"


def _seasonal_plot(subject: ExploredSeries, period: float) -> Chart:
    y, (offset, places, x_name) = subject.y, _phases(subject, period)
    starts = np.round(np.arange(np.ceil((y.size + offset) / period)) * period).astype(np.int64) - offset
    columns = evenly(places.size, subject.points // 4)
    shown = starts[-int(np.clip(2 * subject.points // columns.size, 3, MOST_CYCLES)) :]
    marks = []
    for index, start in enumerate(shown):
        rows = start + columns
        values = np.where((rows >= 0) & (rows < y.size), y[np.clip(rows, 0, y.size - 1)], np.nan)
        is_last = index == shown.size - 1
        marks.append(
            Mark(
                "line",
                places[columns],
                values,
                "Latest" if is_last else "Earlier (paler is older)",
                INK if is_last else MAIN,
                caption=f"From {text.time_labels(subject.times[[max(start, 0)]], subject.step.unit)[0]}",
                opacity=1.0 if is_last else round(0.2 + 0.7 * index / shown.size, 2),
                width=(2.2 if is_last else 1.4) if columns.size < 100 else 1.0,
            )
        )
    return Chart(
        title=f"Seasonal plot: a line for every {subject.duration(period)}",
        x_name=x_name,
        y_name=subject.y_name,
        marks=marks,
        note=f"The last {shown.size} of {starts.size:,} cycles." if shown.size < starts.size else "",
        wide=False,
        when=subject.when,
    )


def decomposition_charts(subject: ExploredSeries, method: Method, when: dict[str, int]) -> Iterator[Chart]:
    times, y, most = subject.times[-MOST_DECOMPOSED:], subject.y[-MOST_DECOMPOSED:], subject.points // 2
    if np.sum(~np.isnan(y)) < 3 or not varies(y):
        return
    parts = decompose(y, tuple(subject.record["seasons"]), method)
    is_ratio, x_name = method == "multiplicative", subject.time_axis
    marks = [line(times, y, most, "Value", MUTED, opacity=0.55, width=1.0)]
    if parts.seasons:
        marks.append(line(times, parts.adjusted, most, "Seasonally adjusted"))
    yield Chart(
        title=f"Trend, of strength {parts.strength(parts.trend):.2f}",
        x_name=x_name,
        y_name=subject.y_name,
        marks=[*marks, line(times, parts.trend, most // 2, "Trend", MAIN, width=2.2)],
        note=text.sentences(
            settings(y.size, tuple(parts.seasons), method),
            f"Of the last {y.size:,} points." * (y.size < subject.y.size),
        ),
        when=when,
    )
    panels = {
        f"Season of {subject.duration(period)}, of strength {parts.strength(season):.2f}": (season, period)
        for period, season in parts.seasons.items()
    }
    for title, (values, period) in (panels | {"Remainder": (parts.remainder, 0)}).items():
        # A season of thirty cycles or more opens on its last ten.
        recent: Values = times[-min(round(10 * period), most // 2) :][:1] if 0 < 30 * period < y.size else ()
        yield Chart(
            title=title,
            x_name=x_name,
            y_name="Factor" if is_ratio else "Effect",
            marks=[line(times, values, most, "", PALETTE[2] if period else MUTED, width=1.2)],
            levels=[int(is_ratio)],
            recent=recent,
            size="short",
            wide=False,
            when=when,
        )


def correlation_blocks(subject: ExploredSeries) -> Iterator[Block]:
    record, when, suggested = subject.record, subject.when, subject.record["suggested"]
    note = "A bar outside the grey 95% band is unlikely to be chance."
    yield from _correlograms(record, "", note, when)
    steps = [suggested["transform"]] + ["a seasonal difference"] * suggested["seasonal_order"][1]
    steps.append((None, "a difference", "two differences")[suggested["order"][1]])
    steps += ["seasonal adjustment"] * (len(record["seasons"]) > (suggested["period"] > 1))
    if record["differenced"] and any(steps):
        note = f"After {', '.join(filter(None, steps))}. The suggested orders are read from these two."
        yield from _correlograms(record["differenced"], " once stationary", note, when)
    for lag in dict.fromkeys([1, *(round(period) for period in record["seasons"][:1] or [2])]):
        yield _lag_scatter(subject, lag)
    if squares := record["squares"]:
        note = "Of the squared surprises. A few early bars suggest ARCH, and a long tail GARCH(1,1)."
        yield correlation_chart(
            "PACF of the squares", "PACF", squares["pacf"], squares["band"], MAIN, note=note, when=when
        )
    rest = text.cut_note(MOST_REGRESSORS, len(record["cross_correlation"]), "regressors", "diagnostics.json")
    for name, found in list(record["cross_correlation"].items())[:MOST_REGRESSORS]:
        lags, band = np.array(found["lags"]), np.full(2, found["band"])
        yield Chart(
            title=f"Cross-correlation with {name}",
            x_name=f"Periods by which {text.shortened(name, 24)} leads",
            y_name="Correlation",
            marks=[
                Mark("band", lags[[0, -1]] + [-0.5, 0.5], -band, "", MUTED, upper=band, opacity=0.16),
                Mark("stems", lags, np.round(found["values"], 3), "", PALETTE[2]),
            ],
            levels=[0],
            size="short",
            note=f"Strongest at {found['strongest_lag']}. Both get the suggested differences. {rest}",
            wide=False,
            when=when,
        )


def _correlograms(plots: dict[str, Any], suffix: str, note: str, when: dict[str, int]) -> Iterator[Chart]:
    yield correlation_chart(
        f"Autocorrelation{suffix}", "ACF", plots["acf"], plots["acf_band"], MAIN, note=note, when=when
    )
    yield correlation_chart(
        f"Partial autocorrelation{suffix}", "PACF", plots["pacf"], plots["band"], MAIN, when=when
    )


def _lag_scatter(subject: ExploredSeries, lag: int) -> Chart:
    earlier, later = subject.y[:-lag], subject.y[lag:]
    rows = evenly(later.size, subject.points // 4)
    return Chart(
        title=f"Lag scatter, at lag {lag}",
        x_name=f"{text.count(lag, 'period')} earlier",
        y_name=subject.y_name,
        marks=[Mark("points", earlier[rows], later[rows], "", MAIN, width=1.3, opacity=0.5)],
        note=f"{rows.size:,} of {later.size:,} pairs." if rows.size < later.size else "",
        wide=False,
        when=subject.when,
    )
