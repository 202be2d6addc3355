"""What a series may borrow from the others: their holidays and their closures. It never looks ahead."""

import numpy as np

from tsflow.core.arrays import Bools, Floats, Ints, ranges
from tsflow.core.frequency import YEAR
from tsflow.core.panel import Panel
from tsflow.stats.boxcox import LEAST_SHARE
from tsflow.stats.means import trailing_mean

_FEWEST_SERIES = 3  # with fewer, the average is little more than the series itself
_LARGEST_RATIO = 10.0  # keeps one wild value from moving the average
_SETTLING = 12  # a series counts once it is this part of a year old, and has a level
_CLOSED_SHARE = 0.99  # of zeros at a regressor's value that means closed: a few typing errors may pass
_FEWEST_ZEROS = 10  # fewer may be one series' bad week
_BLOCK_SERIES = 500  # counted at a time, which bounds memory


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
    found: dict[tuple[str, float], Bools] = {}
    if len(panel) < 2:
        return found
    for name, column in zip(panel.regressor_names, panel.regressors.T, strict=True):
        values = np.arange(len(panel.categories.get(name, (0, 1))))
        if np.isin(column[panel.values == 0], values).sum() < _FEWEST_ZEROS:
            continue
        zeros, counts = _running_counts(panel, column, values.size)
        others_sell = 2 * (zeros.sum(axis=0) - zeros) < counts.sum(axis=0) - counts
        closed = (zeros >= np.maximum(_CLOSED_SHARE * counts, _FEWEST_ZEROS)) & others_sell
        found |= {(name, float(value)): closed[value] for value in values if closed[value].any()}
    return found


def _running_counts(panel: Panel, column: Floats, count: int) -> Ints:
    """(2, count + 1, positions): the zeros and the observations so far at each value, then at any other."""
    size = panel.calendar.times.size
    tallies = np.zeros((2, (count + 1) * size), np.int64)
    for first in range(0, len(panel), _BLOCK_SERIES):
        block, offsets = np.s_[first : first + _BLOCK_SERIES], panel.offsets[first:][: _BLOCK_SERIES + 1]
        y, x = panel.values[offsets[0] : offsets[-1]], column[offsets[0] : offsets[-1]]
        codes = np.where((x >= 0) & (x < count) & (np.floor(x) == x), x, count).astype(np.int64)
        cells = codes * size + ranges(panel.starts[block], np.diff(offsets))
        tallies += [np.bincount(cells[rows], minlength=tallies.shape[1]) for rows in (y == 0, ~np.isnan(y))]
    return tallies.reshape(2, -1, size).cumsum(axis=2)
