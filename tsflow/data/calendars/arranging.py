"""From rows with times to rows on their own calendar: frequency, repeats, and what an absent period means."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tsflow.core.arrays import Ints
from tsflow.core.calendar import TIME, Calendar
from tsflow.core.errors import InputError
from tsflow.core.frequency import DAY, HOUR, MINUTE, SECOND, WEEK, Frequency
from tsflow.data.calendars import absence, spacing
from tsflow.data.calendars.grid import Grid
from tsflow.data.calendars.overlaps import without_doubles, without_overlaps, without_superseded
from tsflow.data.calendars.placing import Placement, period_starts, place, without_closed_times
from tsflow.data.calendars.repeats import Repeats, merge_repeats, without_subtotals
from tsflow.data.calendars.strays import refuse_stray_times
from tsflow.data.calendars.zones import RowTimes
from tsflow.data.options import DatasetOptions, ResampleOptions
from tsflow.data.reading_log import ReadingLog, counted
from tsflow.data.tables.rows import Rows


class IrregularTimesError(InputError):
    """Times that keep no frequency."""


class Arranged(NamedTuple):
    """Rows on a calendar, and what a period without one means."""

    grid: Grid
    absent: str
    transactions: bool = False  # rows are events: any number a period, none if nothing happened
    cut_short: tuple[bool, bool] = (False, False)  # events stop well inside the first and last position


def arrange(
    rows: Rows,
    moments: RowTimes,
    options: DatasetOptions,
    resample: ResampleOptions | None,
    target: str,
    log: ReadingLog,
) -> Arranged:
    counts = options.absent is None and absence.counts_events(rows, moments, target)
    refuse_stray_times(rows, moments, options, fills=counts or options.absent == "zero" or bool(resample))
    is_sparse = options.absent == "zero" and resample is None
    pairs = spacing.neighbours(rows, moments, pooled=is_sparse)
    step, share = Frequency.parse(options.frequency or ""), 1.0
    if step is None:
        step, share = spacing.infer_spacing(moments, *pairs, sparse=is_sparse)
    if counts and share < spacing.REGULAR and resample is None:
        pairs = spacing.neighbours(rows, moments, pooled=True)
        step, share = spacing.infer_spacing(moments, *pairs, sparse=True)
    for given, key in (
        (step, "dataset.frequency"),
        (resample and Frequency.parse(resample.every), "resample.every"),
    ):
        if given and (given.unit == "step") != moments.steps:
            has = "steps, not dates" if moments.steps else "dates, not steps"
            raise InputError(f"the data has {has}.", "Remove it, or set dataset.date_format.", key=key)
    is_series = (
        step is not None and share >= spacing.REGULAR and (resample is None or resample.how != "count")
    )
    repeats = Repeats(rows, moments.codes)
    for thinned, applies in (
        (without_subtotals, resample),
        (without_superseded, is_series),
        (without_overlaps, resample),
        (without_doubles, resample),
    ):
        if repeats and applies and (lines := thinned(rows, moments, repeats, log)) is not None:
            rows, moments = rows.take(lines), moments._replace(codes=moments.codes[lines])
            repeats = Repeats(rows, moments.codes)
    if repeats and (resample is None or (is_series and repeats.are_copies())):
        rows, moments = merge_repeats(rows, moments, repeats, log)
    elif resample and repeats and (repeats.share > 0.05 or resample.how == "count"):
        return _as_transactions(rows, moments, step if share >= spacing.REGULAR else None, options, resample)
    if resample and (step is None or (share < spacing.REGULAR and options.absent != "skip")):
        return _as_transactions(rows, moments, None, options, resample)
    if step is None and options.absent == "skip" and pairs[0].size:
        return Arranged(_consecutive(rows, moments, log), "skip")
    if step is None:
        raise _irregular(moments, *pairs)
    absent = options.absent or absence.closure(rows, moments, step, keeps_weeks=resample is None) or "missing"
    if counts and absent != "skip":
        absent = "zero"
    placement = place(moments.ticks, step, moments.zone, absent == "skip", moments.dated_by_end)
    if absent == "closed" and step.within_day:
        placement = without_closed_times(placement)
    if placement.strays.any() and resample is None:
        _refuse_strays(rows, moments, placement, pairs)
    _note_moves(moments, placement, log)
    positions = placement.positions
    may_collide = resample is None and (positions[1:] == positions[:-1]).any()
    if may_collide and (repeats := Repeats(rows, positions[moments.codes])):
        rows, moments = merge_repeats(rows, moments, repeats, log)
    log.settled["frequency"] = str(step)
    return Arranged(
        Grid(placement.calendar, rows.names, rows.series, positions[moments.codes], rows.columns), absent
    )


def _irregular(moments: RowTimes, earlier: Ints, later: Ints) -> InputError:
    if not earlier.size:
        problem = f"the data has one time only, {moments.label(0)}."
        return InputError(problem, "Check dataset.time, or set dataset.frequency.", key="dataset.frequency")
    times = ", ".join(moments.label(code) for code in (earlier[0], *later[:4].tolist()))
    return IrregularTimesError(
        f"the times keep no frequency: {times}...",
        "If the rows are transactions or odd readings, add `resample: {every: day, how: sum}` or the like. "
        "If they are consecutive periods, set dataset.absent: skip. "
        "If most periods just have no row, set dataset.frequency.",
        key="dataset.frequency",
    )


def _consecutive(rows: Rows, moments: RowTimes, log: ReadingLog) -> Grid:
    """Irregular times as they are, continued at their typical gap."""
    local = moments.local()
    gap = float(np.median(np.diff(local)))
    unit = next((unit for unit in (DAY, HOUR, MINUTE) if gap >= unit), SECOND)
    step = Frequency.of_length(max(round(gap / unit), 1) * unit)
    calendar = Calendar(local.view(TIME), *step, (), skips=True)
    log.settled["periods"] = ()
    return Grid(calendar, rows.names, rows.series, moments.codes, rows.columns)


def _refuse_strays(rows: Rows, moments: RowTimes, placement: Placement, pairs: tuple[Ints, Ints]) -> None:
    """Series may each keep a weekday or month of their own. One time out of line is refused."""
    calendar, (earlier, later) = placement.calendar, pairs
    valued = placement.strays[moments.codes] & ~np.isnan(rows.columns[0])
    gaps = moments.ticks[later] - moments.ticks[earlier]
    if calendar.step.months:
        months = moments.ticks.view(TIME).astype("datetime64[M]").view(np.int64)
        each_regular = not ((months[later] - months[earlier]) % calendar.step.months).any()
    else:
        each_regular = calendar.unit != "business day" and not (gaps % calendar.step.length).any()
    if not valued.any() or (each_regular and len(rows.names) > 1):
        return
    code = int(moments.codes[valued.argmax()])
    raise IrregularTimesError(
        f"{moments.label(code)} does not fit a calendar by {calendar.frequency}, "
        f"which has {calendar.label(int(placement.positions[code]))}.",
        "Correct it, set dataset.frequency, or gather such rows into periods with `resample`.",
        key="dataset.frequency",
        where=rows.origin.locate(int(valued.argmax())),
    )


def _note_moves(moments: RowTimes, placement: Placement, log: ReadingLog) -> None:
    calendar = placement.calendar
    times, local = calendar.times.view(np.int64), moments.local()
    if np.array_equal(times, local):
        return
    moved = np.flatnonzero(times[placement.positions] != local)
    if moved.size:
        example = f"{moments.label(moved[0])} to {calendar.label(int(placement.positions[moved[0]]))}"
        log.notes.append(f"Moved {counted(moved.size, 'time')} onto the calendar, such as {example}.")


def _as_transactions(
    rows: Rows, moments: RowTimes, step: Frequency | None, options: DatasetOptions, resample: ResampleOptions
) -> Arranged:
    """Events on a calendar of days, or of the new periods where those are shorter."""
    every, local = Frequency.parse(resample.every), moments.local()
    assert every
    is_timed = not moments.steps and bool((local % DAY).any())
    if moments.steps:
        step = Frequency("step")
    elif is_timed and every.within_day:
        step = every
    elif step is None or is_timed or step.length <= DAY:
        step = Frequency("day")
    ticks, zone, cut_short = moments.ticks, moments.zone, (False, False)
    if is_timed:
        ticks, zone = period_starts(ticks, step, zone, int(local[0]))
        cut_short = _cut_short((moments.ticks if zone else local) - ticks, ticks, step.length)
    if (
        step.unit == "day"
        and every.length >= WEEK
        and spacing.open_days(ticks)
        and ticks[-1] - ticks[0] > 3 * WEEK
    ):
        step = Frequency("business day")  # a month that ends on a closed day is complete without it
    placement = place(ticks, step, zone, dated_by_end=moments.dated_by_end)
    grid = Grid(placement.calendar, rows.names, rows.series, placement.positions[moments.codes], rows.columns)
    absent = options.absent or ("zero" if resample.how in (None, "sum", "count") else "missing")
    return Arranged(grid, absent, True, cut_short)


def _cut_short(elapsed: Ints, starts: Ints, length: int) -> tuple[bool, bool]:
    """Whether the first period opens later, and the last closes earlier, than the others all do."""
    changes = np.flatnonzero(np.diff(starts))
    if changes.size < 2:
        return False, False
    opens, closes, slack = elapsed[changes + 1], elapsed[changes], length // 50
    spread = [int(np.ptp(edge)) // 4 + slack for edge in (opens, closes)]
    return bool(elapsed[0] > opens.max() + spread[0]), bool(elapsed[-1] < closes.min() - spread[1])


def default_periods(calendar: Calendar, absent: str | None) -> tuple[float, ...]:
    """The frequency's usual periods, as far as skipped times leave them in phase."""
    step, open_count = calendar.step, calendar.weekmask.count("1")
    usual = step.usual_periods(open_count)
    if not calendar.skips or calendar.times.size < 2:
        return usual
    if absent == "closed" and step.within_day:
        daily = np.unique(np.unique(calendar.times.view(np.int64) % WEEK) // DAY, return_counts=True)[1]
        cycles = {daily.sum(), *([daily[0]] if np.ptp(daily) == 0 else [])}
        return tuple(float(cycle) for cycle in sorted(cycles) if cycle > 1)
    unbroken = replace(calendar, times=calendar.times[:1], skips=False, upcoming=None).extended(
        calendar.times.size
    )
    if unbroken.times[-1] == calendar.times[-1]:
        return usual
    slots = absence.opening_slots(calendar.times.view(np.int64), step) if step.within_day else None
    return (float(slots),) if slots else ()
