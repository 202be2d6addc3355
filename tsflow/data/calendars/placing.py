"""Laying out a calendar of a known frequency, and finding each time's position on it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tsflow.core.arrays import Bools, Ints
from tsflow.core.calendar import (
    DATE,
    MONTH,
    MONTH_END,
    TIME,
    WORKING_WEEK,
    Calendar,
    day_of_month,
    days_of,
    later,
    months_of,
    nearest_counts,
    ticks_of,
    weekday_of,
)
from tsflow.core.clock import to_local
from tsflow.core.errors import InputError
from tsflow.core.frequency import DAY, HOUR, UNEVEN, Frequency
from tsflow.data import limits
from tsflow.data.calendars.spacing import REGULAR, commonest, open_days, tolerance
from tsflow.data.calendars.uneven import MOVED_BY, ends_weeks, fit_rule
from tsflow.data.grouping import Integers, blocks


class Placement(NamedTuple):
    """A calendar, and the position of each time on it."""

    calendar: Calendar  # from the first time to the last, without periods yet
    positions: Integers
    misfits: Bools  # the times that are too far from their position's to belong there


class _Axis(NamedTuple):
    """Times in the units that a calendar counts in: ticks, days, business days, months or uneven periods."""

    rules: Calendar  # with what the times show of it, such as its day of the month
    counts: Ints
    size: int  # units from one position to the next
    slack: int  # units by which a time may miss its position
    closed: Bools  # the times on days that the calendar lacks


def place(
    ticks: Ints, step: Frequency, zone: str | None = None, skip: bool = False, dated_by_end: bool = False
) -> Placement:
    """`ticks` ascend, and are instants if there is a `zone`. With `skip`, only used positions exist."""
    if zone and not step.within_day:
        ticks, zone = to_local(ticks, zone), None
    rules = Calendar(ticks[:0], *step, (), timezone=zone, dated_by_end=dated_by_end and step.unit == "week")
    rules, axis, size, slack, closed = _axis(ticks, rules, dated_by_end)
    phase = _phase(axis, size, slack)
    rounding = size // 2 if slack else 0
    if step == Frequency("week"):
        # A week that is dated by its first or last trading day keeps any of its other trading days.
        rounding, slack = {0: (2, 4), 3: (4, 4), 4: (4, 4)}.get(weekday_of(phase * DAY), (rounding, slack))
    origin = (int(axis[0]) - phase + rounding) // size * size + phase
    count = (int(axis[-1]) - origin + rounding) // size + 1
    if not skip:
        limits.check_calendar(count, ticks.size, step)
    positions: Integers = np.empty(axis.size, np.int32 if count < 2**31 else np.int64)
    misfits = np.empty(axis.size, bool)
    for block in blocks(axis.size):
        away = axis[block] - origin
        positions[block] = nearest = (away + rounding) // size
        misfits[block] = np.abs(away - nearest * size) > slack
    if skip:
        used, positions = np.unique(positions, return_inverse=True)
        used = origin + used.astype(np.int64) * size
    else:
        used = np.arange(origin, origin + count * size, size)
    times = _times(used, ticks, rules)
    return Placement(replace(rules, times=times, skips=skip), positions, misfits | closed)


def _axis(ticks: Ints, rules: Calendar, dated_by_end: bool) -> _Axis:
    step, never = rules.step, np.array(False)
    if step.unit == "step":
        return _Axis(rules, ticks, step.size, 0, never)
    if step.within_day:
        return _Axis(rules, ticks, step.length, tolerance(step.length), never)
    if step.unit in UNEVEN:
        by_end = "fiscal" in step.unit and (dated_by_end or ends_weeks(int(ticks[0])))
        if (rule := fit_rule(ticks, step.unit, by_end)) is None:
            problem = f"the times keep no calendar by {step.unit}."
            raise InputError(problem, "Check them, or remove it.", key="dataset.frequency")
        counts = nearest_counts(rule, ticks, step.length)
        is_off = np.abs(rule.times(counts) - ticks // DAY * DAY) > MOVED_BY
        return _Axis(replace(rules, rule=rule, dated_by_end=by_end), counts, 1, 0, is_off)
    if step.months:
        return _Axis(_anchored(rules, days_of(ticks).astype(TIME)), months_of(ticks), step.months, 0, never)
    if step.unit == "business day":
        days = days_of(ticks)
        week = open_days(ticks) or _working_week_with(days)
        counts = np.busday_count(days[0], days, week)
        return _Axis(replace(rules, weekmask=week), counts, step.size, 0, ~np.is_busday(days, week))
    return _Axis(rules, ticks // DAY, step.length // DAY, tolerance(step.length) // DAY, never)


def _working_week_with(days: np.ndarray) -> str:
    """For data too short to show its week: Monday to Friday, and Saturday or Sunday if just one occurs."""
    saturday, sunday = (np.is_busday(days, weekmask=day).any() for day in ("Sat", "Sun"))
    return WORKING_WEEK if saturday == sunday else "1111110" if saturday else "1111001"


def _phase(axis: Ints, size: int, slack: int) -> int:
    """Where in each step the times fall; for times that scatter, on the round time if they lie near it."""
    phases = axis[:: axis.size // 100_000 + 1] % size
    usual = commonest(phases)
    near_round = np.mean(np.minimum(phases, size - phases) <= slack) > 0.9
    return 0 if near_round and np.mean(phases == usual) < 0.9 else usual


def _anchored(rules: Calendar, days: np.ndarray) -> Calendar:
    """The day of the month that most times keep; if they keep none, its end or its start."""
    months, of_month = days.astype(MONTH), day_of_month(days)
    anchors = ((MONTH_END, False), (commonest(of_month), False), (MONTH_END, True), (1, True))
    candidates = [replace(rules, day=day, on_business_days=moves) for day, moves in anchors]
    shares = [float(np.mean(candidate.in_months(months) == days)) for candidate in candidates]
    if max(shares) >= REGULAR:
        return candidates[int(np.argmax(shares))]
    return replace(rules, day=MONTH_END if of_month.min() >= 22 else 1)


def _times(axis: Ints, ticks: Ints, rules: Calendar) -> np.ndarray:
    step = rules.step
    if step.unit == "step":
        return axis
    if rules.rule:
        return rules.rule.times(axis).view(TIME)
    if step.within_day:
        return (to_local(axis, rules.timezone) if rules.timezone else axis).view(TIME)
    if step.months:
        days = rules.in_months(axis.view(MONTH))
    elif step.unit == "business day":
        days = np.busday_offset(np.datetime64(int(ticks[0] // DAY), "D"), axis, "forward", rules.weekmask)
    else:
        days = axis.view(DATE)
    clock = commonest(ticks % DAY)
    return later(days.astype(TIME), clock if np.mean(ticks % DAY == clock) > 0.9 else 0)


def period_starts(
    ticks: Ints, step: Frequency, zone: str | None, origin: int, weekday: int = 0
) -> tuple[Ints, str | None]:
    """The start of the period that holds each time, and the zone if those are still instants.

    Periods of several days, weeks or years count from the one that holds the local time `origin`.
    """
    if step.unit == "step":
        return ticks - (ticks - origin) % step.size, None
    local = to_local(ticks, zone) if zone else ticks
    if step.within_day:
        into = (local - origin // DAY * DAY) % step.length
        return (ticks - into, zone) if HOUR % step.length == 0 else (local - into, None)
    if step.months:
        months, january = months_of(local), months_of(np.array([origin])) // 12 * 12
        return ticks_of((months - (months - january) % step.months).astype(MONTH)), None
    days, first = local // DAY, origin // DAY
    if step.unit == "business day":
        start = np.busday_offset(np.datetime64(first, "D"), 0, "backward")
        count = np.busday_count(start, np.busday_offset(days.view(DATE), 0, "backward"))
        return np.busday_offset(start, count - count % step.size).view(np.int64) * DAY, None
    if step.unit == "week":
        first -= (weekday_of(origin) - weekday) % 7
    return (days - (days - first) % (step.length // DAY)) * DAY, None
