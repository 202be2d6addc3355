"""The calendar that all series of a panel share: whole positions on one side, times on the other."""

import re
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import Any, NamedTuple

import numpy as np

from tsflow.core.arrays import Bools, Ints, Times
from tsflow.core.clock import to_instants, to_local
from tsflow.core.errors import InputError
from tsflow.core.frequency import DAY, MINUTE, WEEK, YEAR, Frequency

TIME, DATE, MONTH = "datetime64[us]", "datetime64[D]", "datetime64[M]"
MONTH_END = 31
WORKING_WEEK = "1111100"


class HalfMonths(NamedTuple):
    """Two days of each month, such as the 15th and the last."""

    days: tuple[int, int]

    def times(self, counts: Ints) -> Ints:
        months = (counts // 2).astype(MONTH)
        return ticks_of(_on_day(months, np.array(self.days)[counts % 2]))


class FiscalPeriods(NamedTuple):
    """Periods of whole weeks, such as 4, 4 and 5, in years that take a 53rd week to keep up with the sun."""

    first: int  # the time of one year's first period
    lead: int  # how far the solar year is ahead of that time: under a week
    weeks: tuple[int, ...]  # from a year's first time to each of its times
    year: int = YEAR  # or 52 weeks, where no year takes a 53rd

    def times(self, counts: Ints) -> Ints:
        years, periods = np.divmod(counts, len(self.weeks))
        return self.first + ((years * self.year + self.lead) // WEEK + np.array(self.weeks)[periods]) * WEEK


def nearest_counts(rule: HalfMonths | FiscalPeriods, ticks: Ints, length: int) -> Ints:
    """The count whose time under the rule is nearest to each of these. `length` is that of a mean period."""
    rough = (ticks - rule.times(np.zeros(1, np.int64))) // length
    counts = np.arange(rough.min() - 2, rough.max() + 4)
    times = rule.times(counts)
    return counts[np.searchsorted((times[1:] + times[:-1]) // 2, ticks, "right")]


@dataclass(frozen=True)
class Calendar:
    """The time of each position, and the rule that continues them."""

    times: Times  # the time at each position, ascending; local clock, so a clock change may repeat one
    unit: str  # second, minute, hour, day, business day, week, month, quarter, year, step, or one of UNEVEN
    count: int  # units from one position to the next
    periods: tuple[float, ...]  # seasonal periods in positions, ascending; empty without a season
    day: int = 1  # the day of the month of a calendar counted in months; 31 is its last day
    weekmask: str = WORKING_WEEK  # the business days, from Monday
    on_business_days: bool = False  # monthly times move off a weekend, staying inside their month
    timezone: str | None = None  # whose clock changes a calendar finer than days follows
    skips: bool = False  # times without data, such as nights and holidays, have no position
    upcoming: Times | None = None  # the next times, where future rows state them and no rule does
    rule: HalfMonths | FiscalPeriods | None = None  # places periods of uneven length
    dated_by_end: bool = False  # a week or a fiscal period ends on its date, instead of starting there

    @classmethod
    def regular(cls, start: str, unit: str, length: int, count: int = 1) -> "Calendar":
        """`length` positions from an ISO time (or a step number), with the frequency's usual periods."""
        periods = Frequency(unit, count).usual_periods()
        if unit == "step":
            return cls(np.array([int(start)]), unit, count, periods).extended(length)
        first = np.array([start], TIME)
        return cls(first, unit, count, periods, day=int(day_of_month(first)[0])).extended(length)

    @property
    def step(self) -> Frequency:
        return Frequency(self.unit, self.count)

    @property
    def ticks(self) -> Ints:
        """The times as microseconds, or as steps."""
        return self.times.view(np.int64)

    @property
    def frequency(self) -> str:
        """The frequency in words that `dataset.frequency` accepts: "month", "30 minutes"."""
        return str(self.step)

    def extended(self, length: int) -> "Calendar":
        """This calendar, continued into the future until it has at least `length` positions."""
        if length <= self.times.size:
            return self
        if self.upcoming is not None:
            times = np.concatenate((self.times, self.upcoming))
            return replace(self, times=times, upcoming=None).extended(length)
        following = self._away(-1, np.arange(1, length - self.times.size + 1))
        return replace(self, times=np.concatenate((self.times, following)))

    def padded(self) -> "Calendar":
        """With one more position at each end."""
        times = (self._away(0, np.array([-1])), self.times, self._away(-1, np.array([1])))
        return replace(self, times=np.concatenate(times))

    def _away(self, position: int, steps: Ints) -> Times:
        """The times these many steps from a position's."""
        origin, step = self.times[position], self.step
        if self.rule:
            here = nearest_counts(self.rule, self.ticks[[position]], step.length)
            return self.rule.times(here + steps).view(TIME)
        if step.months:
            months = later(origin.astype(MONTH), steps * step.months)
            return self.in_months(months) + time_of_day(origin)
        if self.unit == "business day":
            days = np.busday_offset(origin.astype(DATE), steps * self.count, "backward", self.weekmask)
            return days + time_of_day(origin)
        if self.skips and step.within_day and self._closes_at_times():
            return self._away_in_open_hours(position, steps)
        if self.timezone:
            return to_local(self.instants()[position] + steps * step.length, self.timezone).view(TIME)
        return later(origin, steps * step.length)

    def _closes_at_times(self) -> bool:
        """Whether skipped times are a pattern to continue, such as nights, rather than a few holes."""
        span = int(self.ticks[-1] - self.ticks[0])
        return span > DAY and self.times.size * self.step.length < 0.9 * span

    def _away_in_open_hours(self, position: int, steps: Ints) -> Times:
        """Repeat the hours of the nearest four weeks. With less than a week, all days have the same."""
        ticks, origin = self.ticks, self.ticks[position]
        slots = np.unique(ticks[np.abs(ticks - origin) < 4 * WEEK] % WEEK)
        if ticks[-1] - ticks[0] < WEEK - DAY:
            days = np.arange(7).astype(DATE)
            if np.is_busday(self.times.astype(days.dtype)).all():
                days = days[np.is_busday(days)]
            slots = np.unique(days.view(np.int64)[:, None] * DAY + slots % DAY)
        laps, slot = np.divmod(np.searchsorted(slots, origin % WEEK) + steps, slots.size)
        return ((origin // WEEK + laps) * WEEK + slots[slot]).view(TIME)

    def in_months(self, months: Times) -> Times:
        """This calendar's day in each of these months."""
        days = _on_day(months, self.day)
        if self.on_business_days:
            return np.busday_offset(days, 0, "modifiedfollowing", self.weekmask).astype(TIME)
        return days.astype(TIME)

    def instants(self) -> Ints:
        """The times as microseconds on a clock that never changes."""
        if not self.timezone:
            return self.ticks
        return to_instants(self.ticks, self.timezone, self.second_passes(), shift=True)

    def second_passes(self) -> Bools:
        """The positions whose local time comes again, after the clocks went back."""
        return np.append(False, self.ticks[1:] <= np.maximum.accumulate(self.ticks)[:-1])

    def bounds(self) -> tuple[Times, Times]:
        """When each position's period starts and stops. A month end stands for the months up to it."""
        step = self.step
        if step.months:
            first = later(self.times.astype(MONTH), 1 - step.months if self.day == MONTH_END else 0)
            return first.astype(TIME), later(first, step.months).astype(TIME)
        if isinstance(self.rule, HalfMonths):  # each lies within its month, whichever days date them
            months, (early, late) = self.times.astype(MONTH), self.rule.days
            middles = _on_day(months, min(max(16, early + 1), late)).astype(TIME)
            is_early = self.times < middles
            return np.where(is_early, months, middles), np.where(is_early, middles, later(months, 1))
        whole_days = self.unit != "step" and not step.within_day
        starts = self.times - time_of_day(self.times) if whole_days else self.times
        if self.rule:
            edges = self.padded().times
            return (later(edges[:-2], DAY), later(starts, DAY)) if self.dated_by_end else (starts, edges[2:])
        if self.dated_by_end:
            starts = later(starts, DAY - step.length)
        return starts, later(starts, step.length)

    def edges(self) -> tuple[Ints, Ints]:
        """The bounds as ticks that can be searched: they do not turn back with the clocks."""
        starts, stops = (np.maximum.accumulate(edge.view(np.int64)) for edge in self.bounds())
        return starts, stops

    def span(self, moment: object) -> tuple[int, int]:
        """The positions `[first, stop)` whose periods overlap what a user wrote: 2020, 2020-03, 2020-03-15.

        `stop - 1` is the last position to begin before that moment ends. Both lie in `[0, len(times)]`.
        Raises InputError for text that is no time.
        """
        begins, ends = moment_bounds(moment, self.unit == "step")
        starts, stops = self.edges()
        return int(np.searchsorted(stops, begins, "right")), int(np.searchsorted(starts, ends, "left"))

    def label(self, position: int) -> str:
        """The time at a position, in ISO form and no longer than the frequency needs."""
        time = self.times[position]
        if self.unit == "step" or not self.step.months or day_of_month(time) != 1:
            return time_label(time, clock=self.step.within_day)
        month = str(time.astype(MONTH))
        return month.removesuffix("-01") if self.unit == "year" else month


def later(times: Any, count: Ints | int) -> Any:
    """Times, or steps, moved by a count of their own unit. NumPy is ending the addition of bare integers."""
    return (times.astype(np.int64) + count).astype(times.dtype)


def ticks_of(times: Any) -> Any:
    """Times of any unit as microseconds."""
    return times.astype(TIME).view(np.int64)


def months_of(ticks: Ints) -> Ints:
    """The month of each time, counted from 1970."""
    return ticks.view(TIME).astype(MONTH).view(np.int64)


def days_of(ticks: Ints) -> Times:
    return (ticks // DAY).view(DATE)


def _on_day(months: Times, day: Ints | int) -> Times:
    """That day of each month, or the last of a shorter one."""
    first, following = months.astype(DATE), later(months, 1).astype(DATE)
    return later(np.minimum(later(first, day), following), -1)


def time_of_day(times: Times) -> Times:
    return times - times.astype(DATE)


def weekday_of(ticks: Any) -> Any:
    """From 0 for Monday, for times in microseconds."""
    return (ticks // DAY + 3) % 7


def day_of_month(times: Times) -> Ints:
    return (times.astype(DATE) - times.astype(MONTH)).astype(np.int64) + 1


def time_label(time: Times, clock: bool = False) -> str:
    """One time or step in ISO form, without seconds or a time of day that are zero."""
    if time.dtype.kind != "M":
        return str(time)
    ticks = int(time.astype(np.int64))
    unit = "s" if ticks % MINUTE else "m" if clock or ticks % DAY else "D"
    return str(time.astype(f"datetime64[{unit}]")).replace("T", " ")


def moment_bounds(moment: object, steps: bool = False) -> tuple[int, int]:
    """When the year, quarter, month, ISO week, day or time that a user wrote begins and ends."""
    text = str(moment).strip()
    try:
        if steps:
            return int(text), int(text) + 1
        begins, length = _moment(text.upper())
    except (ValueError, OverflowError):
        forms = "a step number, as in the data" if steps else "2020, 2020-Q1, 2020-03 or 2020-03-15 12:00"
        raise InputError(f"{text!r} is not a time.", f"Write it like {forms}.") from None
    return int(ticks_of(begins)), int(ticks_of(later(begins, length)))


def _moment(text: str) -> tuple[np.datetime64, int]:
    """The start, and the length in the start's own unit."""
    if match := re.fullmatch(r"(\d{4})[- ]?Q([1-4])", text):
        return np.datetime64(f"{match[1]}-{3 * int(match[2]) - 2:02}"), 3
    if match := re.fullmatch(r"(\d{4})-?W(\d\d)", text):
        return np.datetime64(date.fromisocalendar(int(match[1]), int(match[2]), 1)), 7
    if re.fullmatch(r"\d{4}(-\d\d){0,2}", text):
        return np.datetime64(text), 1
    if len(text) <= len("2020-03-15"):
        return np.datetime64(date.fromisoformat(text)), 1
    return np.datetime64(datetime.fromisoformat(text).replace(tzinfo=None)), 1
