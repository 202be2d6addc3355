"""The movement that series share, from which each can borrow the effects of holidays."""

import numpy as np

from tsflow.core.arrays import Floats, Ints
from tsflow.core.frequency import YEAR
from tsflow.core.panel import Panel
from tsflow.stats.boxcox import LEAST_SHARE
from tsflow.stats.means import trailing_mean

_FEWEST_SERIES = 3  # with fewer, the average is little more than the series itself
_LARGEST_RATIO = 10.0  # keeps one wild value from moving the average
_SETTLING = 12  # a series counts once it is this part of a year old, and has a level


def log_averages(panel: Panel, groups: Ints) -> Floats:
    """(groups, positions): the log of the mean of each value over its series' mean in the year before.

    Nothing after a position shapes it.
    """
    year = max(round(YEAR / panel.calendar.step.length), 1)
    totals, counts = np.zeros((2, groups.max() + 1, panel.calendar.times.size))
    for series, (group, start) in enumerate(zip(groups.tolist(), panel.starts.tolist(), strict=True)):
        y = panel[series]
        levels, later = trailing_mean(y, year)[:-1], y[1:]
        at = np.flatnonzero((levels > 0) & (later >= 0))
        at = at[at >= year // _SETTLING]
        totals[group, start + 1 + at] += np.minimum(later[at] / levels[at], _LARGEST_RATIO)
        counts[group, start + 1 + at] += 1
    return np.log(np.maximum(totals / np.where(counts >= _FEWEST_SERIES, counts, np.nan), LEAST_SHARE))
