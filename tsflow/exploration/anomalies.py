"""Points far from what trend and season lead one to expect."""

from typing import NamedTuple

import numpy as np

from tsflow.core.arrays import Bools, Floats, Ints
from tsflow.core.context import Context
from tsflow.core.frequency import season_length
from tsflow.exploration.correlation import varies
from tsflow.exploration.hypotheses import LEAST_POINTS
from tsflow.exploration.spread import steadied, steadying_transform, unsteadied
from tsflow.kernels.loading import load_kernel
from tsflow.stats.intermittency import is_intermittent
from tsflow.stats.means import trailing_mean
from tsflow.transforms.outliers import Outliers

MOST_ROUNDS = 10  # of setting odd points aside; a bound for the rare series whose set never settles
ZERO_CYCLES = 15  # that decide if a zero is usual: few enough to follow the dawn, and more than an outage


class Anomalies(NamedTuple):
    """The odd points of one series."""

    rows: Ints
    expected: Floats
    score: Floats  # signed, in robust standard deviations


def _usual_zeros(y: Floats, periods: tuple[float, ...]) -> Bools:
    """Zeros at a time of the cycle that is mostly zero: the nights of solar output, a shop's Sundays."""
    usual, is_zero = np.zeros(y.size, bool), np.where(np.isnan(y), np.nan, y == 0)
    for lag in (int(period) for period in periods if period % 1 == 0):
        shift = lag * (ZERO_CYCLES // 2)
        usual |= trailing_mean(np.append(is_zero, np.full(shift, np.nan)), ZERO_CYCLES, lag)[shift:] > 0.5
    return usual & (y == 0)


def find_anomalies(raw: Floats, periods: tuple[float, ...], threshold: float) -> Anomalies:
    """In intermittent demand only the sizes of sales are judged."""
    periods, has_zeros = tuple(one for one in periods if 2 <= one <= raw.size / 2), bool((raw == 0).any())
    sparse = has_zeros and is_intermittent(raw, season_length(periods))
    judged = np.where(raw == 0, np.nan, raw) if sparse else raw
    observed = ~np.isnan(judged)
    # Usual zeros have no error. Counting them would shrink the scale until every other point looked odd.
    counted = observed & ~_usual_zeros(judged, periods) if has_zeros else observed
    if np.count_nonzero(counted) < LEAST_POINTS or not varies(judged):
        return Anomalies(np.empty(0, np.int64), np.empty(0), np.empty(0))
    steadier = "sqrt" if sparse and np.nanmin(raw) == 0 else steadying_transform(judged, periods)
    y = steadied(judged, steadier)
    lowest = np.fmin.reduce(y)
    scale = np.fmax.reduce(y) - lowest
    y = (y - lowest) / scale

    def scored(trusted: Bools) -> tuple[Floats, Floats]:
        expected, score = load_kernel("neighbours").scores(y, trusted, counted, np.array(periods, np.float64))
        return expected, np.where(counted, score, 0.0)

    expected, score = scored(observed)
    if (np.abs(score) > threshold).any():
        # Odd points in a row predict each other well, so start from those that running medians find.
        context = Context.plain(y.size, 0, periods)
        suspect = counted & np.isnan(Outliers().fit(y, context).apply(y, context))
        for _ in range(MOST_ROUNDS):
            if np.sum(counted & ~suspect) < LEAST_POINTS / 2:
                break
            expected, score = scored(observed & ~suspect)
            size = np.abs(score)
            # A spike puts its neighbours out by up to half as much, so set the worst aside first.
            worst = size > 0.6 * size[~suspect].max()
            suspect, before = (size > threshold) & (suspect | worst), suspect
            if (suspect == before).all():
                break
    rows = np.flatnonzero(np.abs(score) > threshold)
    return Anomalies(rows, unsteadied(expected[rows] * scale + lowest, steadier), score[rows])
