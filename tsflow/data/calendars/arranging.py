"""From rows with times to rows on their own calendar: frequency, repeats, and what an absent period means."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tsflow.core.arrays import Ints
from tsflow.core.calendar import TIME, Calendar, months_of
from tsflow.core.errors import InputError
from tsflow.core.frequency import DAY, HOUR, MINUTE, SECOND, WEEK, Frequency
from tsflow.data.calendars import absence, opening_hours, spacing
from tsflow.data.calendars.grid import Grid
from tsflow.data.calendars.overlaps import without_doubles, without_overlaps, without_superseded
from tsflow.data.calendars.placing import Placement, period_starts, place
from tsflow.data.calendars.repeats import Repeats, merge_repeats, without_subtotals
from tsflow.data.calendars.strays import refuse_stray_times
from tsflow.data.calendars.zones import TimedRows
from tsflow.data.options import DatasetOptions, ResampleOptions
from tsflow.data.reading_log import ReadingLog, counted

_MOST_REPEATS = 0.05  # of the times; where more have several rows, the rows are transactions


class IrregularTimesError(InputError):
    """Times that keep no frequency."""


class Arranged(NamedTuple):
    """Rows on a calendar, and what a period without one means."""

    grid: Grid
    absent: str
    transactions: bool = False  # rows are events: any number a period, none if nothing happened
    cut_short: tuple[bool, bool] = (False, False)  # events stop well inside the first and last position


def arrange(
    rows: TimedRows, options: DatasetOptions, resample: ResampleOptions | None, target: str, log: ReadingLog
) -> Arranged:
    """`target` is the name of the target's column, which may show that it counts events."""
    counts_events = options.absent is None and absence.counts_events(rows, target)
    refuse_stray_times(rows, options, fills=counts_events or options.absent == "zero" or bool(resample))
    step, is_regular, pairs = _frequency(rows, options, resample, counts_events)
    counts_rows = resample is not None and resample.how == "count"
    is_series = step is not None and is_regular and not counts_rows
    repeats = Repeats(rows, rows.codes)
    for thinned, applies in (
        (without_subtotals, resample),
        (without_superseded, is_series),
        (without_overlaps, resample),
        (without_doubles, resample),
    ):
        if repeats and applies and (kept := thinned(rows, repeats, log)) is not None:
            rows = rows.take(kept)
            repeats = Repeats(rows, rows.codes)
    if repeats and (resample is None or (is_series and repeats.are_copies())):
        rows = merge_repeats(rows, repeats, log)
    elif resample and repeats and (repeats.share > _MOST_REPEATS or counts_rows):
        return _as_transactions(rows, step if is_regular else None, options, resample)
    if resample and (step is None or (not is_regular and options.absent != "skip")):
        return _as_transactions(rows, None, options, resample)
    if step is None and options.absent == "skip" and pairs[0].size:
        return Arranged(_consecutive(rows, log), "skip")
    if step is None:
        raise _irregular(rows, *pairs)
    absent = options.absent or absence.closure(rows, step, target, keeps_weeks=resample is None) or "missing"
    if counts_events and absent != "skip":
        absent = "zero"
    placement = place(rows.ticks, step, rows.zone, absent == "skip", rows.dated_by_end)
    if has_hours := absent == "closed" and step.within_day:
        placement = opening_hours.without_closed_times(placement)
    if placement.misfits.any() and resample is None:
        _refuse_misfits(rows, placement, pairs)
    _note_moves(rows, placement, log)
    positions = placement.positions
    may_collide = resample is None and (positions[1:] == positions[:-1]).any()
    if may_collide and (repeats := Repeats(rows, positions[rows.codes])):
        rows = merge_repeats(rows, repeats, log)
    log.settled["frequency"] = str(step)
    grid = rows.on(placement.calendar, positions)
    if has_hours and opening_hours.is_zero_when_shut(rows, target):
        grid = opening_hours.with_own_closed_hours(grid, log)
    return Arranged(grid, absent)


def _frequency(
    rows: TimedRows, options: DatasetOptions, resample: ResampleOptions | None, counts_events: bool
) -> tuple[Frequency | None, bool, tuple[Ints, Ints]]:
    """The rows' frequency, whether most of their gaps are one step long, and the times that were compared."""
    is_sparse = options.absent == "zero" and resample is None
    pairs = spacing.neighbours(rows, pooled=is_sparse)
    step, share = (options.step, 1.0) if options.step else spacing.infer_spacing(rows, *pairs, is_sparse)
    if counts_events and share < spacing.REGULAR and resample is None:
        pairs = spacing.neighbours(rows, pooled=True)
        step, share = spacing.infer_spacing(rows, *pairs, sparse=True)
    for given, key in ((step, "dataset.frequency"), (resample and resample.step, "resample.every")):
        if given and (given.unit == "step") != rows.steps:
            has = "steps, not dates" if rows.steps else "dates, not steps"
            raise InputError(f"the data has {has}.", "Remove it, or set dataset.date_format.", key=key)
    return step, share >= spacing.REGULAR, pairs


def _irregular(rows: TimedRows, earlier: Ints, later: Ints) -> InputError:
    if not earlier.size:
        problem = f"the data has one time only, {rows.label(0)}."
        return InputError(problem, "Check dataset.time, or set dataset.frequency.", key="dataset.frequency")
    times = ", ".join(rows.label(code) for code in (earlier[0], *later[:4].tolist()))
    return IrregularTimesError(
        f"the times keep no frequency: {times}...",
        "If the rows are transactions or odd readings, add `resample: {every: day, how: sum}` or the like. "
        "If they are consecutive periods, set dataset.absent: skip. "
        "If most periods just have no row, set dataset.frequency.",
        key="dataset.frequency",
    )


def _consecutive(rows: TimedRows, log: ReadingLog) -> Grid:
    """Irregular times as they are, continued at their typical gap."""
    local = rows.local()
    gap = float(np.median(np.diff(local)))
    unit = next((unit for unit in (DAY, HOUR, MINUTE) if gap >= unit), SECOND)
    step = Frequency.of_length(max(round(gap / unit), 1) * unit)
    calendar = Calendar(local.view(TIME), *step, (), skips=True)
    log.settled["periods"] = ()
    return rows.on(calendar, np.arange(local.size))


def _refuse_misfits(rows: TimedRows, placement: Placement, pairs: tuple[Ints, Ints]) -> None:
    """Series may each keep a weekday or month of their own. One time out of line is refused."""
    calendar, (earlier, later) = placement.calendar, pairs
    valued = placement.misfits[rows.codes] & rows.valued()
    gaps = rows.ticks[later] - rows.ticks[earlier]
    if calendar.step.months:
        months = months_of(rows.ticks)
        each_regular = not ((months[later] - months[earlier]) % calendar.step.months).any()
    else:
        each_regular = calendar.unit != "business day" and not (gaps % calendar.step.length).any()
    if not valued.any() or (each_regular and len(rows.names) > 1):
        return
    code = int(rows.codes[valued.argmax()])
    raise IrregularTimesError(
        f"{rows.label(code)} does not fit a calendar by {calendar.frequency}, "
        f"which has {calendar.label(int(placement.positions[code]))}.",
        "Correct it, set dataset.frequency, or gather such rows into periods with `resample`.",
        key="dataset.frequency",
        where=rows.locate(int(valued.argmax())),
    )


def _note_moves(rows: TimedRows, placement: Placement, log: ReadingLog) -> None:
    calendar = placement.calendar
    times, local = calendar.ticks, rows.local()
    moved = np.flatnonzero(times[placement.positions] != local)
    if moved.size:
        example = f"{rows.label(moved[0])} to {calendar.label(int(placement.positions[moved[0]]))}"
        log.notes.append(f"Moved {counted(moved.size, 'time')} onto the calendar, such as {example}.")


def _as_transactions(
    rows: TimedRows, step: Frequency | None, options: DatasetOptions, resample: ResampleOptions
) -> Arranged:
    """Events on a calendar of days, or of the new periods where those are shorter."""
    every, local = resample.step, rows.local()
    is_timed = not rows.steps and bool((local % DAY).any())
    if rows.steps:
        step = Frequency("step")
    elif is_timed and every.within_day:
        step = every
    elif step is None or is_timed or step.length <= DAY:
        step = Frequency("day")
    ticks, zone, cut_short = rows.ticks, rows.zone, (False, False)
    if is_timed:
        ticks, zone = period_starts(ticks, step, zone, int(local[0]))
        cut_short = _cut_short((rows.ticks if zone else local) - ticks, ticks, step.length)
    sums_days = step.unit == "day" and every.length >= WEEK
    if sums_days and ticks[-1] - ticks[0] > 3 * WEEK and spacing.open_days(ticks):
        step = Frequency("business day")  # a month that ends on a closed day is complete without it
    placement = place(ticks, step, zone, dated_by_end=rows.dated_by_end)
    absent = options.absent or ("zero" if resample.how in (None, "sum", "count") else "missing")
    return Arranged(rows.on(placement.calendar, placement.positions), absent, True, cut_short)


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
        daily = np.unique(np.unique(calendar.ticks % WEEK) // DAY, return_counts=True)[1]
        cycles = {daily.sum(), *([daily[0]] if np.ptp(daily) == 0 else [])}
        return tuple(float(cycle) for cycle in sorted(cycles) if cycle > 1)
    unbroken = replace(calendar, times=calendar.times[:1], skips=False, upcoming=None)
    if unbroken.extended(calendar.times.size).times[-1] == calendar.times[-1]:  # nothing was skipped
        return usual
    slots = opening_hours.opening_slots(calendar.ticks, step) if step.within_day else None
    return (float(slots),) if slots else ()
