"""Which of the resampled periods the data covers from end to end."""

from collections.abc import Sequence

import numpy as np

from tsflow.core.arrays import Ints
from tsflow.core.calendar import MONTH, Calendar, day_of_month
from tsflow.core.errors import listing
from tsflow.core.frequency import WEEK
from tsflow.data.calendars.arranging import Arranged
from tsflow.data.calendars.grid import Grid
from tsflow.data.grouping import Integers, extents
from tsflow.data.reading_log import ReadingLog

_LATE_PERIODS = 2  # a report is seldom later; a longer silence in transactions is a series that has stopped
_STEADY = 30  # periods with rows; after so many, chance rarely brings a silence twice the longest before


def complete_periods(
    arranged: Arranged,
    calendar: Calendar,
    period_of: Ints,
    coverage: float,
    cuts: Sequence[int | None],
    log: ReadingLog,
) -> tuple[Ints, Ints]:
    """Each series' first and last period that the data covers from end to end."""
    first, last = arranged.grid.observed_extents()
    observed = last >= 0
    if arranged.transactions or arranged.absent == "zero":  # no row means that nothing happened
        first[:], last[:] = first[observed].min(), last.max()
    first[~observed], last[~observed] = first[observed].min(), last.max()
    opening, closing = period_of[first + 1], period_of[last + 1]
    is_cut = [period_of[first] == opening, period_of[last + 2] == closing]
    own = arranged.grid.calendar
    if own.skips and own.unit == "business day" and _is_new_year(own.padded().times[0]):
        is_cut[0][first == 0] = False  # no market is open then
    if arranged.transactions:
        (begins, ends), (opens, closes) = calendar.edges(), own.edges()
        # `start` and `end` vouch for the time up to them, where rows lay beyond.
        lacking = (
            (opens[first[0]] if cuts[0] is None else cuts[0]) - begins[opening[0]],
            ends[closing[0]] - (closes[last[0]] if cuts[1] is None else cuts[1]),
        )
        allowed = (1 - coverage) * calendar.step.length
        for edge in range(2):
            is_excused = (coverage < 1 or cuts[edge] is not None) and lacking[edge] <= allowed
            is_cut[edge] = (is_cut[edge] | arranged.cut_short[edge]) & (not is_excused)
    dropped = np.unique(np.concatenate((opening[is_cut[0] & observed], closing[is_cut[1] & observed])))
    if dropped.size:
        names = listing([calendar.label(position) for position in dropped.tolist()])
        log.notes.append(f"Dropped as incomplete: {names}.")
    return opening + is_cut[0], closing - is_cut[1]


def _is_new_year(time: np.ndarray) -> bool:
    return bool(day_of_month(time) == 1 and time.astype(MONTH).astype(np.int64) % 12 == 0)


def last_reported(grid: Grid, calendar: Calendar, period_of: Ints, log: ReadingLog) -> Ints:
    """Each series' last new period. A steady series that has only just fallen silent is late, not at zero."""
    valued = ~np.isnan(grid.target)
    last, usual = _silences(grid.series[valued], grid.positions[valued], len(grid.names))
    reported = period_of[(last + usual + 2).clip(0, period_of.size - 1)] - 1
    end = period_of[last.max() + 2] - 1
    is_recent = (end - reported <= _LATE_PERIODS) | ((last.max() - last) * grid.calendar.step.length <= WEEK)
    is_late = (usual >= 0) & is_recent & (reported < end)
    if is_late.any():
        log.warn(
            "late_reporters",
            "These series always had rows until lately, so they are taken as late, not as zero: {series}.",
            series=[grid.names[series] for series in np.flatnonzero(is_late)],
        )
    return np.where(is_late, reported, calendar.times.size)


def _silences(series: Integers, positions: Integers, count: int) -> tuple[Ints, Ints]:
    """For rows of transactions: each series' last position, and the longest silence that it came back from.

    That silence is -1 for a series whose present one is nothing unusual, or that has too few rows to tell.
    """
    last = extents(series, positions, count)[1]
    width, silent = int(positions.max()) + 1, last[series] < last.max() - 1
    owners, active = np.divmod(np.unique(series[silent].astype(np.int64) * width + positions[silent]), width)
    longest = np.zeros(count, np.int64)
    np.maximum.at(longest, owners[1:], np.where(np.diff(owners) == 0, np.diff(active) - 1, 0))
    is_unusual = (np.bincount(owners, minlength=count) >= _STEADY) & (last.max() - last > 2 * longest + 1)
    return last, np.where(is_unusual, longest, -1)
