"""A grid at another frequency: aggregated downward, or laid out upward for each fold to interpolate."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import get_args

import numpy as np

from tsflow.core.arrays import Floats, Ints, ranges
from tsflow.core.calendar import DATE, MONTH, TIME, Calendar, days_of, later, ticks_of, weekday_of
from tsflow.core.errors import InputError, suggest
from tsflow.core.frequency import DAY, UNEVEN, WEEKDAYS, Frequency
from tsflow.data import limits
from tsflow.data.calendars.arranging import Arranged
from tsflow.data.calendars.completeness import complete_periods, last_reported
from tsflow.data.calendars.grid import Grid, with_zeros
from tsflow.data.calendars.placing import period_starts, place
from tsflow.data.calendars.spacing import open_days
from tsflow.data.cells.words import name_key
from tsflow.data.grouping import aggregate, cell_keys, run_starts
from tsflow.data.options import Interpolation, ResampleOptions
from tsflow.data.reading_log import ReadingLog

INTERPOLATIONS = get_args(Interpolation)


def resolve(
    options: ResampleOptions, arranged: Arranged, regressors: Sequence[str], texts: Collection[str]
) -> ResampleOptions:
    """With every default filled in. `texts` are the regressors that hold categories."""
    own, every = arranged.grid.calendar, options.step
    is_upward = every.length < own.step.length
    if every.unit in UNEVEN and every != own.step:
        repair = "Choose a period such as week or month."
        raise InputError(f"nothing says on which days a {every} starts.", repair, key="resample.every")
    how = options.how or ("linear" if is_upward else "sum")
    if is_upward and how not in INTERPOLATIONS:
        repair = f"Choose a longer period, or interpolate with one of: {', '.join(INTERPOLATIONS)}."
        raise InputError(f"data by {own.frequency} has no {how} by {every}.", repair, key="resample.how")
    if how in INTERPOLATIONS and every.length > own.step.length and not arranged.transactions:
        repair = f"Choose an aggregate, such as sum or mean, to go from {own.frequency} to {every}."
        raise InputError(f"{how} interpolates towards shorter periods.", repair, key="resample.how")
    by_key = {name_key(name): name for name in regressors}
    columns = {name: "mode" if name in texts else "mean" for name in regressors}
    for name, aggregation in options.columns.items():
        if name_key(name) not in by_key:
            repair = suggest(name, regressors) if regressors else "The target's aggregate is resample.how."
            raise InputError(f"{name!r} is not a regressor.", repair, key="resample.columns")
        if by_key[name_key(name)] in texts and aggregation not in ("mode", "first", "last"):
            problem = f"{name!r} holds text, which has no {aggregation}."
            raise InputError(problem, "Choose mode, first or last.", key="resample.columns")
        columns[by_key[name_key(name)]] = aggregation
    week_start = options.week_start or _first_weekday(options.every, own) if every.unit == "week" else None
    update = {"every": str(every), "how": how, "columns": columns, "week_start": week_start}
    return options.model_copy(update=update)


def _first_weekday(every: str, own: Calendar) -> str:
    if last := [day for day in WEEKDAYS if every.lower().endswith(f"-{day[:3]}")]:  # pandas names the last
        return WEEKDAYS[(WEEKDAYS.index(last[0]) + 1) % 7]
    return WEEKDAYS[weekday_of(int(own.ticks[0])) if own.unit == "week" else 0]


def resample_grid(
    arranged: Arranged, options: ResampleOptions, cuts: Sequence[int | None], log: ReadingLog
) -> Grid:
    """`options` are resolved. `cuts` are the times at which `start` and `end` cut the data."""
    own = arranged.grid.calendar
    origin = "transactions" if arranged.transactions else f"data by {own.frequency}"
    log.notes.insert(0, f"Resampled from {origin}: {options.how} by {options.every}.")
    if options.how == "sum" and options.step.months and _straddles_months(own):
        arranged = arranged._replace(grid=_by_day(arranged.grid, [options.how, *options.columns.values()]))
        template = "A {period} that straddles two {longer}s is shared by its days; its date is its {day} day."
        day = "last" if own.dated_by_end else "first"
        log.warn("shared_weeks", template, period=own.unit, longer=options.step.unit, day=day)
    grid = arranged.grid
    calendar, period_of = _periods(grid.calendar, options, arranged.absent)
    interpolates = options.how in INTERPOLATIONS
    aggregates = ["mean" if interpolates else str(options.how), *options.columns.values()]
    aggregates += ["max"] * (len(grid.columns) - len(aggregates))  # a period with a masked part is masked
    periods = _aggregated(arranged, calendar, period_of, aggregates, options.coverage, log)
    if interpolates:
        return _held(periods, np.unique(period_of))
    first, last = complete_periods(arranged, calendar, period_of, options.coverage, cuts, log)
    until = np.full_like(last, last.max())
    if arranged.transactions and arranged.absent == "zero" and cuts[1] is None:
        until = last = np.minimum(last, last_reported(grid, calendar, period_of, log))
    is_whole = (periods.positions >= first[periods.series]) & (periods.positions <= last[periods.series])
    periods.target[~is_whole] = np.nan
    if options.how == "sum" and (nulls := int(np.isnan(periods.target[is_whole]).sum())):
        template = "Gaps leave {count:,} of the periods without a sum; resample.coverage can allow some."
        log.warn("unsummed_periods", template, count=nulls)
    if arranged.absent == "zero":
        summed = [index for index, how in enumerate(aggregates) if how in ("sum", "count")]
        return with_zeros(periods, until, [0, *summed])
    if arranged.absent == "skip" and arranged.transactions:
        used, positions = np.unique(periods.positions, return_inverse=True)
        calendar = replace(calendar, times=calendar.times[used], skips=True)
        return replace(periods, calendar=calendar, positions=positions)
    return periods


def _straddles_months(calendar: Calendar) -> bool:
    if calendar.unit != "week" and calendar.unit not in UNEVEN:
        return False
    begins, ends = calendar.bounds()
    return bool((begins.astype(MONTH) != later(ends, -1).astype(MONTH)).any())


def _by_day(grid: Grid, hows: list[str]) -> Grid:
    """Each row on every day of its period; what is to be summed, in equal shares."""
    begins, ends = (edge.astype(DATE).view(np.int64) for edge in grid.calendar.bounds())
    lengths = (ends - begins)[grid.positions]
    limits.check_panel(int(lengths.sum()), lengths.size)
    shares = [column / lengths if how == "sum" else column for column, how in zip_longest(grid.columns, hows)]
    return Grid(
        Calendar((np.arange(begins[0], ends[-1]) * DAY).view(TIME), "day", 1, ()),
        grid.names,
        np.repeat(grid.series, lengths),
        ranges(begins[grid.positions] - begins[0], lengths),
        [np.repeat(column, lengths) for column in shares],
    )


def _periods(own: Calendar, options: ResampleOptions, absent: str) -> tuple[Calendar, Ints]:
    """The new calendar, and the new position of each old one, with one more at each end."""
    every, padded = options.step, own.padded()
    if every == own.step and every.unit != "week":  # keeps the data's anchor
        return padded, np.arange(padded.times.size)
    ticks, zone, is_upward = padded.instants(), own.timezone, every.length < own.step.length
    if is_upward and every.unit == "business day":  # a weekend's value must not show before its month does
        ticks = ticks_of(np.busday_offset(days_of(padded.ticks), 0, "modifiedfollowing"))
    origin, weekday = int(own.ticks[0]), WEEKDAYS.index(options.week_start or "monday")
    starts, zone = period_starts(ticks, every, zone, origin, weekday)
    # Days and hours that the data's own calendar skips have no place on the new one either.
    has_closures = (own.skips or own.unit == "business day") and not is_upward and absent != "zero"
    if has_closures and every == Frequency("day") and open_days(starts):
        every = Frequency("business day")
    skip = has_closures and own.skips and every.length <= DAY
    calendar, positions, _ = place(starts, every, zone, skip)
    return calendar, positions.astype(np.int64)


def _aggregated(
    arranged: Arranged, calendar: Calendar, period_of: Ints, hows: list[str], coverage: float, log: ReadingLog
) -> Grid:
    """One row for each series and period that has any."""
    grid = arranged.grid
    keys = cell_keys(grid.series, grid.positions)
    order = np.argsort(keys, kind="stable")
    keys, series, positions = keys[order], grid.series[order], period_of[1:][grid.positions[order]]
    starts, own_starts = run_starts(cell_keys(series, positions)), run_starts(keys)
    expected = np.bincount(period_of)[positions[starts]]
    columns = []
    for index, (column, how) in enumerate(zip(grid.columns, hows, strict=True)):
        values = column[order]
        if own_starts.size < keys.size and how in ("sum", "mean"):
            values = values[np.lexsort((values, keys))]  # rounding must not depend on the file's order
        result = aggregate(values, starts, how)
        if how == "sum" and not arranged.transactions:
            gaps = _gaps(values, starts, own_starts, None if arranged.absent == "zero" else expected)
            result[gaps > (1 - coverage) * expected + 1e-9] = np.nan
        elif index == 0 and arranged.transactions:
            blanks = np.add.reduceat(np.isnan(values), starts, dtype=np.int64)[~np.isnan(result)].sum()
            if blanks:
                log.warn("blank_rows", "Left out the rows without a value: {count:,}.", count=int(blanks))
        columns.append(result)
    return Grid(calendar, grid.names, series[starts], positions[starts], columns)


def _gaps(values: Floats, starts: Ints, own_starts: Ints, expected: Ints | None) -> Ints:
    """In each new period, the old ones without a value; those without a row count if some are `expected`."""
    is_known = np.logical_or.reduceat(~np.isnan(values), own_starts)
    groups = np.searchsorted(own_starts, starts)
    known = np.add.reduceat(is_known, groups, dtype=np.int64)
    return (np.diff(groups, append=own_starts.size) if expected is None else expected) - known


def _held(periods: Grid, starts: Ints) -> Grid:
    """Each row's regressors held until the next old period, which looks ahead at nothing."""
    if len(periods.columns) == 1:
        return periods
    spans = np.diff(starts, append=starts[-1] + 1)[np.searchsorted(starts, periods.positions)]
    limits.check_panel(int(spans.sum()), spans.size)
    target = np.full(spans.sum(), np.nan)
    target[np.cumsum(spans) - spans] = periods.target
    return replace(
        periods,
        series=np.repeat(periods.series, spans),
        positions=ranges(periods.positions.astype(np.int64), spans),
        columns=[target, *(np.repeat(column, spans) for column in periods.columns[1:])],
    )
