"""Where dates lie in the month and in the year. Series share their dates, so each span is worked out once."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from tsflow.core.arrays import Ints, Times, nearest
from tsflow.core.frequency import DAY

DATE_PHASES = 12 * 31 + 7  # of `phases_by_date`
MONTH_ANCHORS = 4  # of `month_distances`
_BLOCK = 512  # days: spans are rounded out to these, so that most cutoffs and horizons share one


def _tabulated(function: Callable[[Times], Ints]) -> Callable[[Times], Ints]:
    """A function of days, as a look-up for ascending times."""

    @lru_cache(maxsize=64)
    def table(first: int, stop: int) -> Ints:
        return function(np.arange(first * _BLOCK, stop * _BLOCK).astype("datetime64[D]"))

    def look_up(times: Times) -> Ints:
        days = times.view(np.int64) // DAY
        first, last = int(days[0]) // _BLOCK, int(days[-1]) // _BLOCK
        return table(first, last + 1).take(days - first * _BLOCK, axis=-1, mode="clip")

    return look_up


@_tabulated
def phases_by_date(days: Times) -> Ints:
    """Each day's place in the year, which leap years do not shift. Black Friday's week goes by weekday."""
    months = days.astype("datetime64[M]")
    month, day = months.astype(np.int64) % 12, (days - months).astype(np.int64)
    novembers = (months - month + 10).astype("datetime64[D]")
    since = (days - np.busday_offset(novembers, 3, "forward", "Thu")).astype(np.int64) + 1  # from Wednesday
    return np.where((since >= 0) & (since < 7), DATE_PHASES - 7 + since, month * 31 + day)


@_tabulated
def month_distances(days: Times) -> Ints:
    """(MONTH_ANCHORS, days): from the nearest 1st, 12th, 23rd and last weekday of a month."""
    first, last = days[[0, -1]].astype("datetime64[M]")
    starts, numbers = np.arange(first - 1, last + 3).astype("datetime64[D]"), days.astype(np.int64)
    anchors = np.array([starts, starts + 11, starts + 22, np.busday_offset(starts, -1, "forward")])
    return np.array([numbers - nearest(dates, numbers) for dates in anchors.astype(np.int64)])
