"""Frequencies: their names, their lengths and their usual seasonal periods."""

import re
from collections.abc import Sequence
from typing import NamedTuple

SECOND = 1_000_000  # times are counted in microseconds
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY
YEAR = int(365.25 * DAY)
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")

_MONTHS = {"month": 1, "quarter": 3, "year": 12}
# Periods of varying length that a rule of the calendar places, and how many a year has.
UNEVEN = {"half month": 24, "fiscal period": 13, "fiscal month": 12, "fiscal quarter": 4}
_LENGTHS = {
    "second": SECOND,
    "minute": MINUTE,
    "hour": HOUR,
    "day": DAY,
    "business day": DAY,
    "week": WEEK,
    **{unit: YEAR * months // 12 for unit, months in _MONTHS.items()},
    **{unit: YEAR // count for unit, count in UNEVEN.items()},
    "step": 1,
}
_SPELLINGS = {
    "second": "s sec secs",
    "minute": "t min mins",
    "hour": "h hr hrs hourly",
    "day": "d daily",
    "business day": "b businessday businessdays businessdaily weekday weekdays tradingday tradingdays",
    "week": "w weekly",
    "month": "m me ms bm bme bms mo monthly",
    "quarter": "q qe qs bq bqe bqs quarterly",
    "year": "a y as ye ys ba by bye bys yearly annual annually",
    **{unit: unit.replace(" ", "") for unit in UNEVEN},
    "half month": "halfmonth semimonthly twiceamonth sm sme sms",
    "step": "",
}
_UNITS = {name: unit for unit, names in _SPELLINGS.items() for name in (unit, f"{unit}s", *names.split())}
_PHRASES = {"halfhour": "30min", "halfhourly": "30min", "fortnight": "2w", "fortnightly": "2w"}


class Frequency(NamedTuple):
    """The step between two positions, such as 15 minutes."""

    unit: str
    size: int = 1  # units from one position to the next

    @classmethod
    def parse(cls, text: str) -> "Frequency | None":
        """From words ("15 minutes", "monthly") or a pandas alias, old or new. None if it is neither."""
        folded = re.sub(r"[\s_]|(?<=half)-|(?<=semi)-", "", text.lower())
        pattern = r"([1-9][0-9]{0,5})?([a-z]+)(?:-(mon|tue|wed|thu|fri|sat|sun|dec|jan))?"
        match = re.fullmatch(pattern, _PHRASES.get(folded, folded))
        if not match or match[2] not in _UNITS or text.strip().lstrip("0123456789 ") == "ms":  # milliseconds
            return None
        unit, size = _UNITS[match[2]], int(match[1] or 1)
        if unit in UNEVEN:
            return cls(unit) if size == 1 else None
        if unit in _MONTHS:
            return cls.of_months(size * _MONTHS[unit])
        return cls(unit, size) if unit in ("step", "business day") else cls.of_length(size * _LENGTHS[unit])

    @classmethod
    def of_months(cls, months: int) -> "Frequency":
        unit = next(unit for unit in reversed(_MONTHS) if months % _MONTHS[unit] == 0)
        return cls(unit, months // _MONTHS[unit])

    @classmethod
    def of_length(cls, length: int) -> "Frequency":
        """For a whole number of seconds, given in microseconds."""
        units = ("week", "day", "hour", "minute", "second")
        unit = next(unit for unit in units if length % _LENGTHS[unit] == 0)
        return cls(unit, length // _LENGTHS[unit])

    def __str__(self) -> str:
        return self.unit if self.size == 1 else f"{self.size} {self.unit}s"

    @property
    def months(self) -> int:
        """Its length in months; 0 unless it is counted in months."""
        return _MONTHS.get(self.unit, 0) * self.size

    @property
    def length(self) -> int:
        """Its length in microseconds, on average where that varies."""
        return _LENGTHS[self.unit] * self.size

    @property
    def within_day(self) -> bool:
        return self.unit in ("second", "minute", "hour")

    def usual_periods(self, open_days: int = 5) -> tuple[float, ...]:
        """The two shortest of the hour, day, week and year that span at least two positions."""
        if self.unit == "step":
            return ()
        if self.unit == "business day":
            return (float(open_days),) if self.size == 1 and open_days > 1 else ()
        cycles = (HOUR, DAY) if self.length < 5 * MINUTE else (DAY, WEEK)
        whole = [cycle // self.length for cycle in cycles if cycle % self.length == 0]
        periods = [*whole, round(YEAR / self.length, 2)] if self.length >= DAY else whole
        return tuple(float(period) for period in periods if period >= 2)


def season_length(periods: Sequence[float]) -> int:
    """The shortest of ascending seasonal periods, in whole positions; 1 without a season."""
    return max(round(periods[0]), 1) if periods else 1
