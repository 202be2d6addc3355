"""Intervals for series that are too short to measure their own spread."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tsflow.backtest.life import LEAST_TRAINING
from tsflow.backtest.marginals import Marginals, normal_score
from tsflow.backtest.origins import Layout
from tsflow.core.arrays import Bools, Floats, window_sums
from tsflow.core.panel import Panel

SHORT = 30  # observed points from which a new series' own spread stands
MOST_LENDERS, MOST_LEADS = 200, 12  # enough for a steady median
LONE_SPREAD = 0.5  # of its level: all that one value says of the next, where no other series says more


class Loan(NamedTuple):
    """How much the other series change over each of some leads, as a share of their level."""

    leads: Floats  # empty where there is no other series
    spreads: Floats
    level: float  # a low level among theirs, for a series that has only been zero


def lend(panel: Panel, lenders: Bools, horizon: int) -> Loan:
    chosen = np.flatnonzero(lenders)
    leads, spreads, levels = np.unique(np.geomspace(1, horizon, MOST_LEADS).round().astype(np.int64)), [], []
    for series in chosen[:: -(-chosen.size // MOST_LENDERS) or 1].tolist():
        y = panel[series][-max(4 * horizon, SHORT) :]
        if not np.nansum(abs(y)):
            continue
        levels.append(np.nanmean(abs(y)))
        changes = [np.ma.masked_invalid(y[lead:] - y[:-lead]) / levels[-1] for lead in leads]
        spreads.append([np.sqrt((change**2).mean()) if change.count() else 0.0 for change in changes])
    if not np.any(spreads):
        return Loan(np.empty(0), np.empty(0), 1.0)
    rising = np.maximum.accumulate(spreads, axis=1)
    typical = np.median(rising[rising[:, -1] > 0], axis=0)
    level = float(np.quantile(levels, 0.25))
    return Loan(leads.astype(np.float64), np.maximum(typical, typical[-1] / horizon), level)


def with_borrowed_spread(marginals: Marginals, layout: Layout, is_short: Bools, loan: Loan) -> Marginals:
    """The fewer points a series has, the more it takes the others' variance. Alone, it gets wider."""
    panel, series = layout.panel, layout.row_series
    counts = panel.observed_counts
    rows = np.flatnonzero((is_short & (counts < SHORT))[series])
    levels = window_sums(np.nan_to_num(abs(panel.values)), panel.offsets[:-1], panel.offsets[1:]) / counts
    level, n = np.where(levels > 0, levels, loan.level)[series[rows]], counts[series[rows]]
    own = marginals.deviation[rows]
    sd, has_grid = marginals.sd.copy(), marginals.has_grid.copy()
    if loan.leads.size:
        share = np.minimum(1, LEAST_TRAINING / n)
        borrowed = level * np.interp(layout.row_lead[rows], loan.leads, loan.spreads)
        # A closed day stays closed, once there is a week or two to show it.
        is_open = (own > 0) | (marginals.point[rows] != 0) | (share == 1)
        sd[rows] = np.sqrt(share * borrowed**2 + (1 - share) * own**2) * is_open
    else:
        from scipy.special import stdtrit

        student = own * stdtrit(np.maximum(n - 1, 2), 0.975) / normal_score(0.975)
        sd[rows] = np.maximum(student, LONE_SPREAD * level / n)
    has_grid[rows] = False
    return replace(marginals, sd=sd, has_grid=has_grid, grid=marginals.grid[has_grid[marginals.has_grid]])
