"""Finds a collapse that the data as a whole has recovered from, such as that of 2020.

It says nothing of the years to come, so default folds avoid it and the look ahead's intervals do not learn
from it. No fold's forecast depends on this.
"""

import numpy as np

from tsflow.core.arrays import Bools
from tsflow.core.context import Context
from tsflow.core.panel import Panel
from tsflow.transforms.shocks import find_shocks

MOST_SERIES = 200  # enough for a steady mean
DEPTH = 0.75  # of the level a cycle before; a shallower dip is among the errors that intervals must cover
LEAST_PERIODS = 3  # a shorter dip is an outlier or a holiday
LEAST_SHARE = 1 / 12  # of the longest cycle: a month of a year


def find_collapses(panel: Panel) -> Bools | None:
    """By calendar position, up to the data's end. None if there is none."""
    periods, unit = panel.calendar.periods, panel.calendar.unit
    sample = panel.take(np.arange(0, len(panel), -(-len(panel) // MOST_SERIES)))
    is_known = ~np.isnan(sample.values)
    if not periods or panel.calendar.step.within_day or not is_known.any() or (sample.values < 0).any():
        return None
    levels = np.add.reduceat(np.nan_to_num(sample.values), sample.offsets[:-1]) / sample.lengths
    expected = np.bincount(sample.positions, np.repeat(levels, sample.lengths) * is_known, panel.end)
    totals = np.bincount(sample.positions, np.nan_to_num(sample.values), panel.end)
    index = np.divide(totals, expected, out=np.full(panel.end, np.nan), where=expected > 0)
    cycle = round(periods[-1] // periods[0] * periods[0])
    least, first = max(LEAST_PERIODS, round(cycle * LEAST_SHARE)), int(np.isnan(index).argmin())
    # Most data has no such dip, and then needs no kernel loaded.
    if not (cycle < index.size and _runs(index[cycle:] <= DEPTH * index[:-cycle], least).any()):
        return None
    marked = np.zeros(panel.end, bool)
    shocks = find_shocks(index[first:], Context.plain(index.size - first, 0, periods)._replace(unit=unit))
    marked[first:] = False if shocks is None else shocks
    marked = _runs(marked, least)
    return marked if marked.any() and np.nanmean(index[marked]) < np.nanmedian(index) else None


def _runs(flags: Bools, least: int) -> Bools:
    """The flags that stand in runs of at least so many."""
    number = np.cumsum(np.diff(flags, prepend=False))
    return flags & (np.bincount(number)[number] >= least)
