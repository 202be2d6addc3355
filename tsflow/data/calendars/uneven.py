"""Calendars whose periods differ in length: twice a month, and fiscal periods such as 4-4-5."""

from collections.abc import Iterator
from itertools import combinations, product

import numpy as np

from tsflow.core.arrays import Ints
from tsflow.core.calendar import (
    MONTH,
    MONTH_END,
    TIME,
    FiscalPeriods,
    HalfMonths,
    day_of_month,
    later,
    nearest_counts,
    ticks_of,
    weekday_of,
)
from tsflow.core.frequency import DAY, UNEVEN, WEEK, YEAR, Frequency

MOVED_BY = 4 * DAY  # the most that a weekend and a holiday move a pay day
_ON_THE_DAY = 0.6  # of pay days; two in seven fall on a weekend and move


def uneven_frequency(ticks: Ints) -> Frequency | None:
    """For ascending times that no even step and no day of the month explains as well."""
    days = np.unique(ticks[:2000] // DAY) * DAY
    gaps = np.diff(days)
    if gaps.size < 5 or days.size < ticks[:2000].size or np.mean(gaps % np.median(gaps) == 0) == 1:
        return None
    if (gaps % WEEK).any():
        is_half = 13 * DAY <= np.median(gaps) <= 18 * DAY and np.mean(gaps == 2 * WEEK) < 0.8
        return Frequency("half month") if is_half and fit_rule(days, "half month") else None
    from_start, to_end = day_of_month(days.view(TIME)), day_of_month(later(days.view(TIME), WEEK))
    if np.ptp(from_start) < 7 or to_end.max() <= 7:  # such as each month's first Monday, or last Friday
        return None
    fiscal = (
        unit for unit in UNEVEN if "fiscal" in unit and abs(np.median(gaps) / (YEAR / UNEVEN[unit]) - 1) < 0.2
    )
    return next((Frequency(unit) for unit in fiscal if fit_rule(days, unit)), None)


def fit_rule(ticks: Ints, unit: str, by_end: bool = False) -> HalfMonths | FiscalPeriods | None:
    """None where the times keep no such rule."""
    days = np.unique(ticks // DAY) * DAY
    if unit == "half month":
        common = np.argsort(-np.bincount(day_of_month(days.view(TIME)), minlength=32), kind="stable")[:4]
        pairs = combinations(sorted({*common.tolist(), MONTH_END} - {0}, reverse=True), 2)
        rules: list[HalfMonths | FiscalPeriods] = [HalfMonths((a, b)) for b, a in pairs if 12 <= b - a <= 18]
    else:
        rules = [*_fiscal_rules(days, UNEVEN[unit], by_end)]
    length = Frequency(unit).length
    shares = [np.mean(rule.times(nearest_counts(rule, days, length)) == days) for rule in rules]
    is_kept = max(shares, default=0) >= (_ON_THE_DAY if unit == "half month" else 0.95)
    return rules[int(np.argmax(shares))] if is_kept else None


def ends_weeks(tick: int) -> bool:
    """Whether fiscal periods that are dated on this weekday end there: weeks start on Sunday or Monday."""
    return weekday_of(tick) not in (0, 6)


def _fiscal_rules(days: Ints, count: int, by_end: bool) -> Iterator[FiscalPeriods]:
    """One for each pattern of weeks and each period that the 53rd week could fall in, likeliest first."""
    patterns = [[4, 4, 5], [4, 5, 4], [5, 4, 4]] if count == 12 else [[52 // count]]
    for year, shift, pattern in product((YEAR, 52 * WEEK), range(count), patterns):
        # Data usually starts with a year, whose last period takes the week.
        counts = np.round((days - days[0]) / (year / count)).astype(np.int64) + shift + by_end
        years, periods = np.divmod(counts, count)
        weeks = np.cumsum([0, *np.resize(pattern, count - 1)])
        firsts = days - weeks[periods] * WEEK
        leads = firsts - firsts[0] - (years - years[0]) * year
        lead = _likeliest_lead(int(firsts[0]), int(leads.max()), int(leads.min()) + WEEK, by_end)
        yield FiscalPeriods(int(firsts[0]), lead, tuple(weeks.tolist()), year)


def _likeliest_lead(first: int, least: int, limit: int, by_end: bool) -> int:
    """Years end on the weekday nearest to a month's end, or on its last. Else the 53rd week comes late."""
    years = np.arange(4)  # one of them has a leap day
    months = later(np.full(4, first + 2 * WEEK).view(TIME).astype(MONTH), 12 * years)
    edge = int((ticks_of(months) - years * YEAR).max()) - first - DAY * by_end
    return next((lead for lead in (edge + 3 * DAY, edge) if least <= lead < limit), least)
