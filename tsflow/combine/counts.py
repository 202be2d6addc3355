"""Distributions for intermittent demand, which is often zero and comes in whole units."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from tsflow.backtest.marginals import KNOTS, Marginals
from tsflow.backtest.origins import Layout
from tsflow.core.arrays import Bools, Floats, Ints, window_sums
from tsflow.core.forecast import probabilities
from tsflow.core.frequency import season_length
from tsflow.stats.intermittency import are_intermittent

RECENT_POINTS = 400  # that tell how large a sale is and how much that varies
PRIOR_SALES, PRIOR_VARIATION = 3.0, 0.3  # with few sales, their squared coefficient of variation is near this
_MEDIAN = KNOTS.size // 2


def intermittent_origins(layout: Layout) -> Bools:
    """Those whose training part is intermittent, and never negative."""
    values, (first, stop) = layout.panel.values, layout.training_parts
    if not (values == 0).any():
        return np.zeros(first.size, bool)
    season = season_length(layout.panel.calendar.periods)
    return are_intermittent(values, first, stop, season) & (window_sums(values < 0, first, stop) == 0)


def count_origins(layout: Layout) -> Bools:
    """Those whose training part is whole numbers, zero among them."""
    values, (first, stop) = layout.panel.values, layout.training_parts
    if not (values == 0).any():
        return np.zeros(first.size, bool)
    return (window_sums(values % 1 > 0, first, stop) == 0) & (window_sums(values == 0, first, stop) > 0)


class Demand(NamedTuple):
    """For some rows: the chance of a sale, and its lognormal size."""

    chance: Floats
    size: Floats  # its mean
    spread: Floats  # the deviation of its log

    @classmethod
    def of(cls, means: Floats, layout: Layout, origins: Ints) -> "Demand":
        """Sales arrive at random, at the rate that gives the means with the sizes that the series has had."""
        values, (first, stop) = layout.panel.values, layout.training_parts
        first, known = np.maximum(first, stop - RECENT_POINTS), np.nan_to_num(values)
        seen, sales, total, squares = (
            window_sums(column, first, stop)[origins]
            for column in (~np.isnan(values), known > 0, known, known**2)
        )
        mean, total = np.maximum(means, 0.0), np.where(total > 0, total, 1.0)
        arrivals = -np.log1p(-np.maximum(sales, 1) / (np.maximum(seen, 1) + 1)) * (seen + 1)
        chance = np.maximum(-np.expm1(-mean * arrivals / total), 1e-12)
        variation = np.maximum(squares * sales / total**2 - 1, 0.0)
        variation = (sales * variation + PRIOR_SALES * PRIOR_VARIATION) / (sales + PRIOR_SALES)
        return cls(chance, mean / chance, np.sqrt(np.log1p(variation)))


def as_demand(marginals: Marginals, layout: Layout, origins: Bools) -> Marginals:
    """At these origins, the same means as a `Demand`."""
    is_changed = origins[layout.row_origin]
    if layout.schedule.with_sums:
        is_changed[layout.row_offsets[1:] - 1] = False
    if not is_changed.any():
        return marginals
    demand = Demand.of(marginals.point[is_changed], layout, layout.row_origin[is_changed])
    chance, size, spread = (column[:, None] for column in demand)
    within = 1 - probabilities(-KNOTS) / chance  # each knot's probability among the sales
    sizes = size * np.exp(spread * (np.interp(within, *_normal_table()) - spread / 2))
    has_grid, grid = marginals.has_grid | is_changed, marginals.at_knots().copy()
    grid[is_changed] = np.where(within > 0, sizes, 0.0)
    return Marginals(marginals.point, np.where(is_changed, np.nan, marginals.sd), has_grid, grid[has_grid])


def demand_above(threshold: float, means: Floats, layout: Layout, origins: Ints) -> Floats:
    """The chance that demand with these means exceeds a threshold; NaN where an origin is not intermittent.

    A Gaussian would spread the many zeros over both sides of the threshold, and 21 quantiles are too coarse.
    """
    from scipy.special import ndtr

    above, rows = np.full(means.size, np.nan), np.flatnonzero(intermittent_origins(layout)[origins])
    if rows.size and threshold >= 0:
        chance, size, spread = Demand.of(means[rows], layout, origins[rows])
        rounded = (np.floor(threshold) + 0.5) * (threshold >= 1)  # the least size that rounds to above it
        least = np.where(count_origins(layout)[origins[rows]], rounded, threshold)
        with np.errstate(divide="ignore", invalid="ignore"):
            above[rows] = np.where(size > 0, chance * ndtr(np.log(size / least) / spread - spread / 2), 0.0)
    return above


def with_whole_medians(marginals: Marginals, layout: Layout) -> Marginals:
    """The median of a series of counts that has had zeros is a count. Its point forecast stays as it is."""
    if not (is_count := count_origins(layout)).any():
        return marginals
    rows, grid = is_count[layout.row_origin[marginals.has_grid]], marginals.grid.copy()
    median = grid[rows, _MEDIAN, None].round()
    grid[rows, _MEDIAN:] = np.maximum(grid[rows, _MEDIAN:], median)
    grid[rows, : _MEDIAN + 1] = np.minimum(grid[rows, : _MEDIAN + 1], median)
    return replace(marginals, grid=grid)


@cache
def _normal_table() -> tuple[Floats, Floats]:
    scores = np.linspace(-4.5, 4.5, 181)
    return probabilities(scores), scores
