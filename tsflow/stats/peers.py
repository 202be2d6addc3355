"""What a series may borrow from the others: their holidays and their closures. It never looks ahead."""

import numpy as np

from tsflow.core.arrays import Bools, Floats, Ints
from tsflow.core.frequency import YEAR
from tsflow.core.panel import Panel
from tsflow.stats.boxcox import LEAST_SHARE
from tsflow.stats.means import trailing_mean

_FEWEST_SERIES = 3  # with fewer, the average is little more than the series itself
_LARGEST_RATIO = 10.0  # keeps one wild value from moving the average
_SETTLING = 12  # a series counts once it is this part of a year old, and has a level
_CLOSED_SHARE, _FEWEST_ZEROS = (
    0.99,
    10,
)  # of a regressor's value that means closed: a few typing errors may pass


def log_averages(panel: Panel, groups: Ints) -> Floats:
    """(groups, positions): the log of the mean of each value over its series' mean in the year before."""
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


def closed_values(panel: Panel) -> dict[tuple[str, float], Bools]:
    """By regressor and value, at each position: whether that value has so far meant zero in all series.

    Values are each category's code, and else 0 and 1. Those that never mean zero are left out.
    """
    zero, size = panel.values == 0, panel.calendar.times.size
    if len(panel) < 2 or not panel.regressor_names or not zero.any():
        return {}
    found: dict[tuple[str, float], Bools] = {}
    positions, observed = panel.positions, ~np.isnan(panel.values)
    for name, column in zip(panel.regressor_names, panel.regressors.T, strict=True):
        count = len(panel.categories.get(name, (0, 1)))
        cells = (
            np.where((column >= 0) & (column < count) & (column % 1 == 0), column, count).astype(np.int64)
            * size
            + positions
        )
        zeros, counts = (
            np.bincount(cells[rows], minlength=(count + 1) * size).reshape(-1, size).cumsum(axis=1)
            for rows in (zero, observed)
        )
        others_sell = 2 * (zeros.sum(axis=0) - zeros) < counts.sum(axis=0) - counts
        closed = (zeros >= np.maximum(_CLOSED_SHARE * counts, _FEWEST_ZEROS)) & others_sell
        found |= {(name, float(value)): closed[value] for value in range(count) if closed[value].any()}
    return found
