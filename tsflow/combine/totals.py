"""Sums a look ahead over weeks, months, quarters, years or its whole horizon."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tsflow.backtest.actuals import naive_scales
from tsflow.backtest.options import ForecastOptions
from tsflow.backtest.origins import Layout
from tsflow.combine.distributions import Distributions, forecast_columns
from tsflow.combine.hierarchy import Hierarchy
from tsflow.combine.sums import Persistence, Sums, Windows
from tsflow.core.arrays import Bools, Floats, Ints, ranges
from tsflow.core.calendar import MONTH, Calendar, months_of, ticks_of
from tsflow.core.errors import InputError
from tsflow.core.frequency import DAY, WEEK, Frequency, season_length
from tsflow.core.panel import Panel
from tsflow.transforms.gaps import latest_observed

MONDAY = 4 * DAY  # the first one of 1970
RECENT_CYCLES, RECENT_POINTS = 8, 50  # the longer of these says how far off the estimate of a gap may be


class Periods(NamedTuple):
    """Stretches of time of some series, each from `start` up to `stop`, in microseconds or steps."""

    series: Ints
    start: Ints
    stop: Ints
    begins: Ints  # the same two, of each position of the calendar
    ends: Ints

    def steps(self, first: Ints, stop: Ints) -> tuple[Ints, Ints, Floats]:
        """Each period's calendar positions from its `first` up to its `stop`: period, position and share.

        A week that straddles two months is shared by its days.
        """
        first = np.maximum(first, np.searchsorted(self.ends, self.start, "right"))
        counts = np.maximum(np.minimum(stop, np.searchsorted(self.begins, self.stop)) - first, 0)
        period, positions = np.repeat(np.arange(counts.size), counts), ranges(first, counts)
        begins, ends = self.begins[positions], self.ends[positions]
        inside = np.minimum(ends, self.stop[period]) - np.maximum(begins, self.start[period])
        return period, positions, inside / (ends - begins)


class SoFar(NamedTuple):
    """The part of each period that lies inside its series."""

    actual: Floats
    estimated: Floats  # for its gaps
    variance: Floats  # of that estimate
    gaps: Floats  # their count


def total_mistakes(options: ForecastOptions, calendar: Calendar) -> Iterator[InputError]:
    for period in options.totals:
        if period == "all":
            continue
        if calendar.unit == "step" or calendar.step.length > 1.1 * Frequency(period).length:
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
    """`observed` has the layout's series without masks: in a hierarchy all of them, so that they add up."""
    calendar = observed.calendar.extended(observed.calendar.times.size + 1)
    begins, ends = calendar.edges()
    last = 1 if calendar.unit == "step" else min(calendar.step.length, DAY)
    tables = []
    for name in dict.fromkeys(options.totals):
        periods = _periods(name, layout, calendar, begins, ends, hierarchy is not None)
        is_forecast = np.isin(periods.series, layout.origins.series)
        sums = Sums(distributions, layout, _rest(periods, is_forecast, layout), persistence)
        columns = {
            "series": periods.series,
            "period": pa.repeat(name, periods.series.size),
            "start": periods.start.view(calendar.times.dtype),
            "end": (periods.stop - last).view(calendar.times.dtype),
        } | _columns(_so_far(periods, observed), sums, is_forecast, hierarchy, options)
        tables.append(pa.table(columns).filter(is_forecast | (columns["actual"] != 0)))
    return pa.concat_tables(tables).sort_by("series")


def _columns(
    own: SoFar, sums: Sums, is_forecast: Bools, hierarchy: Hierarchy | None, options: ForecastOptions
) -> dict[str, np.ndarray]:
    def with_rest(so_far: Floats, rest: Floats) -> Floats:
        total = so_far.copy()
        total[is_forecast] += rest
        return total

    known = SoFar(*(_added_up(values, hierarchy) for values in own))
    own_forecast = with_rest(own.actual + own.estimated, sums.point)
    forecast = _added_up(own_forecast, hierarchy)

    def quantile(z: float) -> Floats:
        values = with_rest(own.actual + own.estimated, sums.quantile(z)) + (forecast - own_forecast)
        # The gaps' errors are independent of the forecast's, and a gap is never below the floor.
        reach = abs(values - forecast)
        wider = values + np.sign(z) * (np.hypot(reach, z * np.sqrt(known.variance)) - reach)
        return np.maximum(wider, np.minimum(values, with_rest(known.actual, sums.least)))

    return {
        "actual": known.actual,
        **forecast_columns(forecast, quantile, options),
        "has_gaps": known.gaps > 0,
    }


def _periods(
    name: str, layout: Layout, calendar: Calendar, begins: Ints, ends: Ints, with_ended: bool
) -> Periods:
    """Those that a series' forecast reaches into and finishes. An ended series still counts in its totals."""
    series, stops = layout.origins.series, layout.cutoffs + 1 + layout.origins.steps
    if with_ended and series.size:
        series, stops = np.arange(len(layout.panel)), np.full(len(layout.panel), stops[0])
    firsts = stops - layout.schedule.horizon
    if name == "all":
        return Periods(series, begins[firsts], ends[stops - 1], begins, ends)
    if name == "week":
        phase = begins[0] % WEEK if calendar.unit == "week" else MONDAY  # weekly data has its own weeks
        edges = np.arange((begins[0] - phase) // WEEK, (ends[-1] - phase) // WEEK + 2) * WEEK + phase
    else:
        size = Frequency(name).months
        first, last = months_of(np.array([begins[0], ends[-1]]))
        edges = ticks_of((np.arange(first // size, last // size + 2) * size).view(MONTH))
    first = np.searchsorted(edges, begins[firsts], "right") - 1
    counts = np.maximum(np.searchsorted(edges, begins[stops], "right") - 1 - first, 0)
    index = ranges(first, counts)
    return Periods(np.repeat(series, counts), edges[index], edges[index + 1], begins, ends)


def _so_far(periods: Periods, observed: Panel) -> SoFar:
    series = periods.series
    period, positions, shares = periods.steps(observed.starts[series], observed.ends[series])
    rows = (observed.offsets[series] - observed.starts[series])[period] + positions
    is_gap = np.isnan(observed.values[rows])
    estimates, variances = np.zeros((2, rows.size))
    if is_gap.any():
        first = observed.offsets[series[period[is_gap]]]
        estimates[is_gap], variances[is_gap] = _naive_estimates(observed, rows[is_gap], first)
    terms = np.nan_to_num(observed.values[rows]) * shares, estimates * shares, variances * shares**2, is_gap
    return SoFar(*(np.bincount(period, one, series.size).astype(np.float64) for one in terms))


def _naive_estimates(panel: Panel, gaps: Ints, first: Ints) -> tuple[Floats, Floats]:
    """The seasonal naive forecast of these rows, and its variance. `first` is each one's series' first row.

    A point of the season that has never had a value, such as a day without trade, counts for nothing.
    """
    estimates, variances = np.zeros((2, gaps.size))
    season = season_length(panel.calendar.periods)
    for lag, is_own in ((season, gaps - first >= season), (1, gaps - first < season)):
        source = latest_observed(panel.values, lag)[gaps]
        recent = np.maximum(first, gaps - max(RECENT_CYCLES * season, RECENT_POINTS))
        is_estimated = is_own & (source >= first)
        estimates[is_estimated] = panel.values[source[is_estimated]]
        variances[is_estimated] = naive_scales(panel.values, recent, gaps, lag)["square_scale"][is_estimated]
    return estimates, variances


def _rest(periods: Periods, is_forecast: Bools, layout: Layout) -> Windows:
    """The forecast's rows in each period that has a forecast."""
    own_ends = layout.panel.ends[periods.series]
    period, _, shares = periods.steps(own_ends, np.where(is_forecast, periods.ends.size, 0))
    first = np.maximum(np.searchsorted(periods.ends, periods.start, "right") - own_ends, 0)
    origin = np.searchsorted(layout.origins.series, periods.series)
    lengths = np.bincount(period, minlength=origin.size)
    return Windows(origin[is_forecast], first[is_forecast], lengths[is_forecast], shares)


def _added_up(values: Floats, hierarchy: Hierarchy | None) -> Floats:
    """An aggregate's from its members', which also know the periods in which it has a gap."""
    if hierarchy is None or not values.size:
        return values
    by_series = values.reshape(hierarchy.level.size, -1)
    sums = np.where(hierarchy.is_bottom[:, None], by_series, 0.0)
    for parents in hierarchy.parents[hierarchy.is_bottom].T:
        np.add.at(sums, parents, by_series[hierarchy.is_bottom])
    return sums.ravel()
