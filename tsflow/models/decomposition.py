"""Splitting a series into seasons, a trend and a remainder."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tsflow.core.arrays import Floats
from tsflow.kernels.loading import load_kernel
from tsflow.stats.means import fill_seasonal

_ROBUST_ROUNDS = 5  # of reweighting; each costs one more decomposition


class Decomposition(NamedTuple):
    """The additive parts of a series."""

    seasons: Floats  # (periods, n)
    trend: Floats
    remainder: Floats  # NaN at the series' gaps


def decompose(
    y: Floats, periods: Sequence[float], windows: Sequence[int] = (), robust: bool = False
) -> Decomposition:
    """STL, repeated over several periods as MSTL (Bandara, Hyndman and Bergmeir, 2021).

    `periods` ascend, and `y` covers each twice. `windows` are odd numbers of cycles: 11, 15... by default.
    """
    adjusted = fill_seasonal(y, periods)
    seasons = np.zeros((len(periods), y.size))
    for _ in range(min(len(periods), 2)):
        for index, period in enumerate(periods):
            window = windows[index] if windows else 11 + 4 * index
            adjusted = adjusted + seasons[index]
            seasons[index], trend = _split(adjusted, period, window, robust)
            adjusted -= seasons[index]
    return Decomposition(seasons, trend, y - trend - seasons.sum(axis=0))


def _split(y: Floats, period: float, window: int, robust: bool) -> Floats:
    """The season and the trend. A fractional period is made whole by repeating a point now and then."""
    stl, whole = load_kernel("stl").stl, math.ceil(period)
    if whole != period:
        back = np.arange(math.ceil((y.size - 0.5) * whole / period))  # counted from the last point
        source = np.minimum(np.rint(back * period / whole).astype(np.int64), y.size - 1)
        parts = _split(y[::-1][source[::-1]], whole, window, robust)[:, ::-1]
        return np.array([(np.bincount(source, part) / np.bincount(source))[::-1] for part in parts])
    parts = stl(y, whole, window, np.ones(y.size), np.zeros(y.size))
    for _ in range(_ROBUST_ROUNDS if robust else 0):
        parts = stl(y, whole, window, _trust(y - parts.sum(axis=0)), parts[1])
    return parts


def _trust(remainder: Floats) -> Floats:
    """Bisquare weights, which reach zero at six times the median error."""
    size = np.abs(remainder)
    limit = 6 * np.median(size)
    return np.maximum(1 - (size / limit) ** 2, 0) ** 2 if limit else np.ones(size.size)


def seasonal_strength(y: Floats, period: int) -> float:
    """The share of the variance around the trend that the season explains. `y` has no gap."""
    season, trend = _split(y, period, 11, robust=False)
    detrended = y - trend
    remainder = detrended - season
    total = detrended @ detrended
    return 1 - (remainder @ remainder) / total if total > 1e-24 * (y @ y) else 0.0
