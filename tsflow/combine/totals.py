"""Sums a look ahead over weeks, months, quarters, years or its whole horizon."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tsflow.backtest.marginals import normal_score
from tsflow.backtest.options import ForecastOptions
from tsflow.backtest.origins import Layout
from tsflow.combine.distributions import Distributions
from tsflow.combine.hierarchy import Hierarchy
from tsflow.combine.sums import Persistence, Sums, Windows
from tsflow.core.arrays import Bools, Floats, Ints, ranges
from tsflow.core.calendar import TIME, Calendar
from tsflow.core.errors import InputError
from tsflow.core.frequency import DAY, WEEK, Frequency
from tsflow.core.panel import Panel

MONDAY = 4 * DAY  # the first one of 1970


class Periods(NamedTuple):
    """Stretches of time of some series, each from `start` up to `stop`, in microseconds or steps."""

    series: Ints
    start: Ints
    stop: Ints


def total_mistakes(options: ForecastOptions, calendar: Calendar) -> Iterator[InputError]:
    for period in options.totals:
        if period != "all" and (
            calendar.unit == "step" or calendar.step.length > 1.1 * Frequency(period).length
        ):
            problem = f"data by {calendar.frequency} cannot be summed by {period}."
            yield InputError(problem, "Use a longer period, or all.", key="forecast.totals")


def totals_table(
    distributions: Distributions,
    layout: Layout,
    observed: Panel,
    hierarchy: Hierarchy | None,
    options: ForecastOptions,
    persistence: Persistence,
) -> pa.Table:
    """`observed` has the layout's series without masks.

    A hierarchy's must be all there, so that they add up.
    """
    calendar = observed.calendar.extended(observed.calendar.times.size + 1)
    begins, ends = _spans(calendar)
    tables = []
    for name in dict.fromkeys(options.totals):
        periods = _periods(name, layout, calendar, begins, ends, hierarchy is not None)
        actual, has_gaps, windows, is_forecast = _split(periods, layout, observed, begins, ends)
        sums = Sums(distributions, layout, windows, persistence)

        def with_actual(values: Floats, actual: Floats = actual, is_forecast: Bools = is_forecast) -> Floats:
            total = actual.copy()
            total[is_forecast] += values
            return total

        own = with_actual(sums.point)
        actual, forecast = (_added_up(values, hierarchy) for values in (actual, own))
        columns = {"actual": actual, "forecast": forecast}
        for level in options.levels:
            z = normal_score(0.5 + level / 200)
            columns[f"lo_{level:g}"] = np.minimum(with_actual(sums.quantile(-z)) + (forecast - own), forecast)
            columns[f"hi_{level:g}"] = np.maximum(with_actual(sums.quantile(z)) + (forecast - own), forecast)
        for q in options.quantiles:
            columns[f"q_{q:g}"] = with_actual(sums.quantile(normal_score(q))) + (forecast - own)
        last = 1 if calendar.unit == "step" else min(calendar.step.length, DAY)
        keys = {
            "series": periods.series,
            "period": pa.repeat(name, periods.series.size),
            "start": periods.start.view(calendar.times.dtype),
            "end": (periods.stop - last).view(calendar.times.dtype),
        }
        tables.append(
            pa.table(
                keys | columns | {"has_gaps": _added_up(has_gaps.astype(np.float64), hierarchy) > 0}
            ).filter(is_forecast | (actual != 0))
        )
    table = pa.concat_tables(tables)
    return table.take(np.argsort(table["series"].to_numpy(), kind="stable"))


def _spans(calendar: Calendar) -> tuple[Ints, Ints]:
    begins, ends = (np.maximum.accumulate(edge.view(np.int64)) for edge in calendar.bounds())
    return begins, ends


def _periods(
    name: str, layout: Layout, calendar: Calendar, begins: Ints, ends: Ints, with_ended: bool
) -> Periods:
    """Those that a series' forecast reaches into and finishes. An ended series still counts in its totals."""
    origins, stops = layout.origins, layout.cutoffs + 1 + layout.origins.steps
    series, firsts = origins.series, stops - layout.schedule.horizon
    if with_ended and series.size:
        series = np.arange(len(layout.panel))
        firsts, stops = np.full(series.size, firsts[0]), np.full(series.size, stops[0])
    if name == "all":
        return Periods(series, begins[firsts], ends[stops - 1])
    if name == "week":
        phase = begins[0] % WEEK if calendar.unit == "week" else MONDAY  # weekly data has its own weeks
        edges = np.arange((begins[0] - phase) // WEEK, (ends[-1] - phase) // WEEK + 2) * WEEK + phase
    else:
        size, (first, last) = (
            Frequency(name).months,
            np.array([begins[0], ends[-1]], TIME).astype("datetime64[M]").view(np.int64),
        )
        edges = (
            (np.arange(first // size, last // size + 2) * size)
            .view("datetime64[M]")
            .astype(TIME)
            .view(np.int64)
        )
    first = np.searchsorted(edges, begins[firsts], "right") - 1
    counts = np.maximum(np.searchsorted(edges, begins[stops], "right") - 1 - first, 0)
    index = ranges(first, counts)
    return Periods(np.repeat(series, counts), edges[index], edges[index + 1])


def _split(
    periods: Periods, layout: Layout, observed: Panel, begins: Ints, ends: Ints
) -> tuple[Floats, Bools, Windows, Bools]:
    """Each period's observed part, whether that has gaps, the rows of the rest, and whether it has a
    forecast.
    """
    first, stop = np.searchsorted(ends, periods.start, "right"), np.searchsorted(begins, periods.stop, "left")

    def shares(period: Ints, positions: Ints) -> Floats:
        """A week that straddles two months is shared by its days."""
        inside = np.minimum(ends[positions], periods.stop[period]) - np.maximum(
            begins[positions], periods.start[period]
        )
        return inside / (ends[positions] - begins[positions])

    starts, own_ends, every = (
        observed.starts[periods.series],
        observed.ends[periods.series],
        np.arange(first.size),
    )
    counts = np.maximum(np.minimum(stop, own_ends) - np.maximum(first, starts), 0)
    period, positions = np.repeat(every, counts), ranges(np.maximum(first, starts), counts)
    values = observed.values[(observed.offsets[periods.series] - starts)[period] + positions]
    actual = np.bincount(period, np.nan_to_num(values) * shares(period, positions), every.size).astype(
        np.float64
    )

    is_forecast = np.isin(periods.series, layout.origins.series)
    ahead = np.maximum(first, own_ends)[is_forecast]
    counts = stop[is_forecast] - ahead
    origin = np.searchsorted(layout.origins.series, periods.series[is_forecast])
    weights = shares(np.repeat(every[is_forecast], counts), ranges(ahead, counts))
    windows = Windows(origin, ahead - own_ends[is_forecast], counts, weights)
    return actual, np.bincount(period, np.isnan(values), every.size) > 0, windows, is_forecast


def _added_up(values: Floats, hierarchy: Hierarchy | None) -> Floats:
    """An aggregate's from its members', which also know the periods in which it has a gap."""
    if hierarchy is None or not values.size:
        return values
    by_series = values.reshape(hierarchy.level.size, -1)
    sums = np.where(hierarchy.is_bottom[:, None], by_series, 0.0)
    for parents in hierarchy.parents[hierarchy.is_bottom].T:
        np.add.at(sums, parents, by_series[hierarchy.is_bottom])
    return sums.ravel()
