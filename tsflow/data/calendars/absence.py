"""What a period without a row means, where the config does not say."""

import numpy as np

from tsflow.core.arrays import Floats, Ints, Times
from tsflow.core.calendar import DATE, days_of, later
from tsflow.core.frequency import DAY, Frequency
from tsflow.data.calendars.opening_hours import (
    is_zero_when_shut,
    keeps_weekly_hours,
    opening_slots,
    series_differ,
)
from tsflow.data.calendars.zones import TimedRows
from tsflow.data.cells.words import names_count, names_unit
from tsflow.data.grouping import aggregate, cell_keys, run_starts

_ONES = 0.02  # of the counts: where 1 is this common, 0 would occur too if it were written
_SILENCES = 5  # fewer runs of absent periods may be outages
_CHANCE = 20.0  # a Kruskal-Wallis statistic that chance exceeds under 3 times in 1,000, for up to 7 days
_EXPLAINED = 0.03  # the share of the ranks' variance below which a cycle is not worth gaps


def counts_events(rows: TimedRows, name: str) -> bool:
    """Whether the target is a count that goes down to 1, is never 0, and is often absent instead."""
    values = rows.target
    if np.fmin.reduce(values) != 1 or names_unit(name):
        return False
    sampled = np.flatnonzero((rows.series % (values.size // 200_000 + 1) == 0) & ~np.isnan(values))
    sampled = sampled[np.argsort(cell_keys(rows.series[sampled], rows.codes[sampled]))]
    counts = values[sampled]
    gaps = np.diff(rows.ticks[rows.codes[sampled]]) * (np.diff(rows.series[sampled]) == 0)
    if not gaps.any() or (counts % 1).any() or np.mean(counts == 1) < _ONES:
        return False
    silences = np.flatnonzero(gaps > 1.5 * gaps[gaps > 0].min())
    if silences.size < _SILENCES:  # a few are chance if they are short, and else outages
        return names_count(name) and bool(silences.size and gaps.max() <= 3 * gaps[gaps > 0].min())
    # Whatever its name, a count falls silent where it is low. An outage comes at any level.
    drop = counts.mean() - np.mean([counts[silences], counts[silences + 1]])
    return names_count(name) or bool(drop > min(counts.mean() / 2, 4 * counts.std() / np.sqrt(silences.size)))


def closure(rows: TimedRows, step: Frequency, target: str, keeps_weeks: bool) -> str | None:
    """`skip` or `closed`, for data with opening times. Skipping a holiday would shift a weekly cycle."""
    local = rows.local()
    if step == Frequency("business day"):
        if not _trades_on_weekdays(days_of(local)):
            return None
        return None if keeps_weeks and _has_weekly_cycle(rows) else "skip"
    if not step.within_day:
        return None
    is_weekly = keeps_weekly_hours(local, step)
    if opening_slots(local, step) is None:
        return "closed" if is_weekly else None
    if is_weekly and is_zero_when_shut(rows, target) and series_differ(rows):
        return "closed"
    return "closed" if is_weekly and keeps_weeks and _has_weekly_cycle(rows) else "skip"


def _has_weekly_cycle(rows: TimedRows) -> bool:
    """By the changes from day to day: the earlier ones only, so that no fold's actuals decide."""
    days = rows.local()[rows.codes] // DAY
    days -= days.min()
    early = np.flatnonzero((days <= max(days.max() // 2, 42)) & rows.valued())
    early = early[np.argsort(keys := cell_keys(rows.series[early], days[early]), kind="stable")]
    starts = run_starts(np.sort(keys))
    means, leaders = aggregate(rows.target[early], starts, "mean"), early[starts]
    follows = np.diff(rows.series[leaders]) == 0
    changes = (np.diff(means) / np.maximum(np.abs(means[1:]) + np.abs(means[:-1]), 1e-300))[follows]
    found, day_of = np.unique(days[leaders][1:][follows], return_inverse=True)
    if found.size < 10:
        return False
    statistic = _kruskal_wallis(np.bincount(day_of, changes) / np.bincount(day_of), found % 7)
    return statistic > max(min(_CHANCE, 0.5 * found.size), _EXPLAINED * found.size)


def _kruskal_wallis(values: Floats, groups: Ints) -> float:
    """As scipy.stats.kruskal, which would take longer to import than most files to read."""
    _, tied, sizes = np.unique(values, return_inverse=True, return_counts=True)
    ranks = (np.cumsum(sizes) - (sizes + values.size) / 2)[tied]
    between = np.sum(np.bincount(groups, ranks) ** 2 / np.maximum(np.bincount(groups), 1))
    return float((values.size - 1) * between / max(float(ranks @ ranks), 1))


def _trades_on_weekdays(days: Times) -> bool:
    """Whether a few weekdays are absent, among them every New Year's Day or Christmas Day."""
    weekdays = np.arange(days[0], later(days[-1], 1))
    weekdays = weekdays[np.is_busday(weekdays)]
    first, last = days[[0, -1]].astype("datetime64[Y]")
    new_years = np.arange(first, later(last, 2)).astype(DATE)
    closed = any(not np.isin(later(new_years, -before), days).any() for before in (0, 7))
    return closed and bool(np.is_busday(days).all()) and 0.9 * weekdays.size <= days.size < weekdays.size
