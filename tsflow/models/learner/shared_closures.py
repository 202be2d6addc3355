"""A series too new to show its own closures, such as Sundays, takes those of the panel."""

from collections.abc import Sequence

import numpy as np

from tsflow.core.arrays import Bools, Ints, Times
from tsflow.core.frequency import DAY, WEEK
from tsflow.models.base import Case

WEEKS = 4  # that show a closure; a series with fewer is new
LEAST_SHARE = 0.75  # of the older series, for a closure to be the panel's
SAMPLE = 50  # series are enough to tell that share


def shut_times(cases: Sequence[Case]) -> Ints:
    """The times of the week at which most series have no value, since their closures were set aside."""
    step = cases[0][1].step_length
    if not 0 < step <= DAY:
        return np.empty(0, np.int64)
    count, shut = WEEKS * WEEK // step, []
    older = [case for case in cases if case[0].size >= count]
    for y, context in older[:: 1 + len(older) // SAMPLE]:
        times = _time_of_week(context.times[y.size - count : y.size])
        shut.append(np.setdiff1d(times, times[~np.isnan(y[-count:])]))
    times, series = np.unique(np.concatenate([np.empty(0, np.int64), *shut]), return_counts=True)
    return times[series > LEAST_SHARE * len(shut)]


def shut_ahead(case: Case, shut: Ints) -> Bools:
    """Over the horizon: where a new series is closed, which is never at a time when it has sold."""
    y, context = case
    if not shut.size or y.size * context.step_length >= WEEKS * WEEK or np.nanmin(y) < 0:
        return np.zeros(context.horizon, bool)
    times = _time_of_week(context.times)
    return np.isin(times[y.size :], np.setdiff1d(shut, times[: y.size][y > 0]))


def _time_of_week(times: Times) -> Ints:
    return times.astype("datetime64[us]").view(np.int64) % WEEK
