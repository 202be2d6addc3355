"""Calendars whose periods differ in length: twice a month, and fiscal periods such as 4-4-5."""

from itertools import combinations

import numpy as np

from tsflow.core.arrays import Ints
from tsflow.core.calendar import (
    MONTH_END,
    TIME,
    FiscalPeriods,
    HalfMonths,
    day_of_month,
    later,
    nearest_counts,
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


def fit_rule(ticks: Ints, unit: str) -> HalfMonths | FiscalPeriods | None:
    """None where the times keep no such rule."""
    days = np.unique(ticks // DAY) * DAY
    if unit == "half month":
        common = np.argsort(-np.bincount(day_of_month(days.view(TIME)), minlength=32), kind="stable")[:4]
        pairs = combinations(sorted({*common.tolist(), MONTH_END} - {0}, reverse=True), 2)
        rules: list[HalfMonths | FiscalPeriods] = [HalfMonths((a, b)) for b, a in pairs if 12 <= b - a <= 18]
    else:
        rules = [*_fiscal_rules(days, UNEVEN[unit])]
    length = Frequency(unit).length
    shares = [np.mean(rule.times(nearest_counts(rule, days, length)) == days) for rule in rules]
    is_kept = max(shares, default=0) >= (_ON_THE_DAY if unit == "half month" else 0.95)
    return rules[int(np.argmax(shares))] if is_kept else None


def _fiscal_rules(days: Ints, count: int) -> list[FiscalPeriods]:
    """One for each pattern of weeks and each period that the 53rd week could fall in, likeliest first."""
    counts = np.round((days - days[0]) / (YEAR / count)).astype(np.int64)
    patterns = [[4, 4, 5], [4, 5, 4], [5, 4, 4]] if count == 12 else [[52 // count]]
    rules = []
    for shift in range(1, count + 1):  # data usually starts with a year, whose last period takes the week
        years, periods = np.divmod(counts + shift, count)
        for pattern in patterns:
            weeks = np.cumsum([0, *np.resize(pattern, count - 1)])
            firsts = days - weeks[periods] * WEEK
            # The lead is at least each of these, and less than a week more.
            leads = firsts - firsts[0] - (years - years[0]) * YEAR
            lead = (leads.max() + leads.min() + WEEK) // 2
            rules.append(FiscalPeriods(int(firsts[0]), int(lead), tuple(weeks.tolist())))
    return rules
