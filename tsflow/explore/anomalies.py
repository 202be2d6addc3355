"""Points far from what trend and season lead one to expect."""

from typing import NamedTuple

import numpy as np

from tsflow.core.arrays import Bools, Floats, Ints
from tsflow.core.context import Context
from tsflow.core.frequency import season_length
from tsflow.explore.correlation import varies
from tsflow.explore.hypotheses import LEAST_POINTS
from tsflow.explore.neighbours import local_lines, other_cycles
from tsflow.explore.spread import steadied, steadying_transform, unsteadied
from tsflow.stats.intermittency import is_intermittent
from tsflow.transforms.outliers import Outliers

REACHES = np.array([1, 3, 8, 20, 50])  # of the trend: a random walk picks the first, and white noise the last
FAR_REACH = 40  # the least for a second, slow trend: two days of hours pass, two years of months do not
CHOOSING_POINTS = 20_000  # the last points, on which the reach is chosen: trying five on all would be slow
MOST_ROUNDS = 10  # of setting odd points aside; a bound for the rare series whose set never settles
ROUNDING = 1e-7  # of the series' range


class Anomalies(NamedTuple):
    """The odd points of one series."""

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


def _adjusted(y: Floats, trusted: Bools, periods: tuple[float, ...]) -> tuple[Floats, float]:
    """`y` without whichever seasons and memories predict it best, and the longest period taken out."""

    def roughness(option: tuple[Floats, float]) -> float:
        # Steps do not see the trend. Their sum counts a rare but regular peak, which a median would not.
        return np.abs(np.diff(option[0][trusted])).sum()

    best = y, 0.0
    for period in periods:
        # A week holds its days' pattern too, and may do better without that taken out first.
        starts = [y] if best[0] is y else [y, best[0]]
        options = [
            (start - effect, period) for start in starts for effect in other_cycles(start, trusted, period)
        ]
        best = min([best, *options], key=roughness)
    return best


def _against_trend(adjusted: Floats, trend: Floats, width: Floats) -> Floats:
    errors = (adjusted - trend) / width
    return errors / _spread(errors[~np.isnan(errors)])


def _scores(y: Floats, trusted: Bools, periods: tuple[float, ...]) -> tuple[Floats, Floats]:
    """Expected values and scores, with the reach of trend that predicts best."""
    adjusted, period = _adjusted(y, trusted, periods)
    recent = np.s_[np.flatnonzero(trusted)[-CHOOSING_POINTS:][0] :]
    trends, widths = local_lines(adjusted[recent], trusted[recent], REACHES)
    best = _spread((adjusted[recent] - trends)[:, trusted[recent]]).argmin()
    reach, trend, width = REACHES[best], trends[best], widths[best]
    if trend.size < y.size:
        (trend,), (width,) = local_lines(adjusted, trusted, np.array([reach]))
    score = _against_trend(adjusted, trend, width)
    # Within a whole odd day of hourly data every hour agrees with its neighbours, so look from further off.
    if (far := int(min(2 * period, y.size / 8))) >= FAR_REACH and far > 2 * reach:
        (slow,), (width,) = local_lines(adjusted, trusted, np.array([far]))
        slow_score = _against_trend(adjusted, slow, width)
        is_odder = np.abs(slow_score) > np.abs(score)
        trend, score = np.where(is_odder, slow, trend), np.where(is_odder, slow_score, score)
    return y - adjusted + trend, score


def find_anomalies(raw: Floats, periods: tuple[float, ...], threshold: float) -> Anomalies:
    """In intermittent demand only the sizes of sales are judged."""
    sparse = is_intermittent(raw, season_length(periods))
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
        # Odd points in a row predict each other well, so start from those that running medians find.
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
