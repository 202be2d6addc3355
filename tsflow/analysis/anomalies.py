"""Points far from what trend and season lead one to expect."""

from typing import NamedTuple

import numpy as np

from tsflow.analysis.correlation import varies
from tsflow.analysis.hypotheses import LEAST_POINTS
from tsflow.analysis.neighbours import local_lines, other_cycles
from tsflow.analysis.spread import is_intermittent, steadied, steadying_transform, unsteadied
from tsflow.core.arrays import Bools, Floats, Ints
from tsflow.core.context import Context
from tsflow.transforms.outliers import Outliers

REACHES = np.array([1, 3, 8, 20, 50])  # of the trend: a random walk picks the first, and white noise the last
CHOOSING_POINTS = 20_000
MOST_ROUNDS = 10
ROUNDING = 1e-7  # of the series' range


class Anomalies(NamedTuple):
    rows: Ints
    expected: Floats
    score: Floats  # signed, in robust standard deviations


def _spread(errors: Floats) -> Floats:
    """The standard deviation along the last axis, without errors far beyond the bulk of them."""
    sizes = np.abs(errors)
    rank = int(0.8 * sizes.shape[-1])  # not the median, which is zero on coarse or sticky data
    bulk = np.partition(sizes, rank)[..., rank, None] / 1.2816
    usual = (sizes <= 3.5 * bulk) | (bulk < ROUNDING)
    return np.maximum(np.sqrt((sizes**2 * usual).sum(axis=-1) / usual.sum(axis=-1)), ROUNDING)


def _scores(y: Floats, trusted: Bools, periods: tuple[float, ...]) -> tuple[Floats, Floats]:
    """Expected values and scores. The season's memory and the trend's reach are those that predict best."""
    adjusted = y
    for period in periods:
        options = adjusted - np.array([np.zeros(y.size), *other_cycles(adjusted, trusted, period)])
        # Steps do not see the trend. Their sum counts a rare but regular peak, which a median would not.
        adjusted = options[np.abs(np.diff(options[:, trusted])).sum(axis=1).argmin()]
    recent = np.s_[np.flatnonzero(trusted)[-CHOOSING_POINTS:][0] :]
    trends, widths = local_lines(adjusted[recent], trusted[recent], REACHES)
    best = _spread((adjusted[recent] - trends)[:, trusted[recent]]).argmin()
    if trends.shape[1] < y.size:
        (trends, widths), best = local_lines(adjusted, trusted, REACHES[[best]]), np.intp(0)
    errors = (adjusted - trends[best]) / widths[best]
    return y - adjusted + trends[best], errors / _spread(errors[~np.isnan(errors)])


def find_anomalies(raw: Floats, periods: tuple[float, ...], threshold: float) -> Anomalies:
    """In intermittent demand only the sizes of sales are judged."""
    sparse = is_intermittent(raw)
    judged = np.where(raw == 0, np.nan, raw) if sparse else raw
    observed = ~np.isnan(judged)
    if observed.sum() < LEAST_POINTS or not varies(judged):
        return Anomalies(np.empty(0, np.int64), np.empty(0), np.empty(0))
    periods = tuple(period for period in periods if 2 <= period <= raw.size / 2)
    steadier = "sqrt" if sparse else steadying_transform(judged, periods)
    y = steadied(judged, steadier)
    centre, scale = np.median(y[observed]), np.ptp(y[observed])
    y = (y - centre) / scale

    expected, score = _scores(y, observed, periods)
    if (np.abs(score) > threshold).any():
        # A run of odd points vouches for itself, and running medians see through that.
        context = Context.plain(y.size, 0, periods)
        suspect = observed & np.isnan(Outliers().fit(y, context).apply(y, context))
        for _ in range(MOST_ROUNDS):
            if np.sum(observed & ~suspect) < LEAST_POINTS / 2:
                break
            expected, score = _scores(y, observed & ~suspect, periods)
            size = np.nan_to_num(np.abs(score))
            # A spike puts its neighbours out by up to half as much, so set the worst aside first.
            worst = size > 0.6 * size[~suspect].max()
            suspect, before = (size > threshold) & (suspect | worst), suspect
            if (suspect == before).all():
                break
    rows = np.flatnonzero(np.abs(score) > threshold)
    return Anomalies(rows, unsteadied(expected[rows] * scale + centre, steadier), score[rows])
