"""Splitting a series into seasons, a trend and a remainder, and filling gaps in keeping with them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tsflow.core.arrays import Bools, Floats, fill_linear
from tsflow.kernels.loading import load_kernel

_ROBUST_ROUNDS = 5


class Decomposition(NamedTuple):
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


def fill_seasonal(y: Floats, periods: Sequence[float]) -> Floats:
    """`y` with each gap bridged by a straight line plus its seasons. Returns `y` itself if it has none."""
    missing = np.isnan(y)
    if not missing.any():
        return y
    observed, pattern = ~missing, np.zeros(y.size)
    for period in periods:
        if 2 * period > y.size:
            break
        phase = (np.arange(y.size) % period).astype(np.int64)
        counts = np.bincount(phase, observed)
        for _ in range(2):  # the second round sees a level that the first has rid of the season
            rest = y - pattern
            around_level = np.where(observed, rest - _cycle_means(rest, observed, round(period)), 0.0)
            pattern += (np.bincount(phase, around_level) / np.maximum(counts, 1))[phase]
    return np.where(missing, fill_linear(y - pattern) + pattern, y)


def _cycle_means(y: Floats, observed: Bools, length: int) -> Floats:
    """The mean of the observed values in the whole cycle around each point."""
    start = np.clip(np.arange(y.size) - length // 2, 0, y.size - length)
    sums, counts = (np.concatenate(([0], np.cumsum(part))) for part in (np.where(observed, y, 0.0), observed))
    return (sums[start + length] - sums[start]) / np.maximum(counts[start + length] - counts[start], 1)
