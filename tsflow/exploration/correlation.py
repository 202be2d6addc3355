"""Autocorrelation, partial autocorrelation and cross-correlation."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tsflow.core.arrays import Floats

Z95 = 1.959964  # 95% of a standard normal lies within this of zero


@dataclass
class Correlogram:
    """A series' plain and partial autocorrelations."""

    acf: Floats  # from lag 0
    points: int  # observed values behind them

    @cached_property
    def pacf(self) -> Floats:
        return durbin_levinson(self.acf)[0]

    @property
    def band(self) -> float:
        """95% of white noise's correlations, plain or partial, lie within this distance of zero."""
        return Z95 / np.sqrt(self.points)

    @property
    def acf_band(self) -> Floats:
        """Bartlett's band: at each lag, the 95% range if the autocorrelation had ended at the lag before."""
        earlier = np.concatenate(([0.0, 0.0], np.cumsum(self.acf[1:-1] ** 2)))
        return self.band * np.sqrt(1 + 2 * earlier)


class Significance(NamedTuple):
    """The result of a hypothesis test."""

    statistic: float
    p_value: float
    lags: int


def default_lags(periods: tuple[float, ...], points: int) -> int:
    """Three cycles of the shortest period, and one of each longer period that a plot has room for."""
    cycles = [3 * period for period in periods[:1]] + [1.1 * period for period in periods if period <= 360]
    return max(1, min(round(max([24, *cycles])), 400, points // 2))


def varies(y: Floats) -> bool:
    """Whether the observed values differ by more than rounding."""
    low, high = np.fmin.reduce(y, initial=np.nan), np.fmax.reduce(y, initial=np.nan)
    return bool(high - low > 1e-12 * max(-low, high))


def _unit_deviations(y: Floats) -> Floats:
    """Deviations from the mean with a sum of squares of 1. A gap is 0, so it adds to no product."""
    is_gap = np.isnan(y)
    deviations = np.where(is_gap, 0.0, y - y[~is_gap].mean())
    deviations /= np.abs(deviations).max()  # squares of extreme units would overflow
    return deviations / np.linalg.norm(deviations)


def acf(y: Floats, lags: int) -> Floats:
    """Lags 0 to `lags` of a series that varies."""
    size = 1 << (y.size + lags).bit_length()
    spectrum = np.fft.rfft(_unit_deviations(y), size)
    return np.fft.irfft(spectrum * spectrum.conj(), size)[: lags + 1]


def durbin_levinson(autocorrelations: Floats) -> tuple[Floats, Floats]:
    """The partial autocorrelations, and the weights of the autoregression on all these lags."""
    partial, weights, unexplained = np.ones(autocorrelations.size), np.zeros(autocorrelations.size - 1), 1.0
    for lag in range(1, autocorrelations.size):
        so_far = weights[: lag - 1]
        new = (autocorrelations[lag] - so_far @ autocorrelations[lag - 1 : 0 : -1]) / unexplained
        so_far -= new * so_far[::-1]
        partial[lag] = weights[lag - 1] = new
        unexplained *= 1 - new**2
    return partial, weights


def correlogram(y: Floats, lags: int) -> Correlogram:
    return Correlogram(acf(y, min(lags, y.size - 1)), int(np.sum(~np.isnan(y))))


def squared_deviations(y: Floats) -> Floats:
    """In arbitrary units. Their correlations show whether calm and wild spells cluster."""
    return np.where(np.isnan(y), np.nan, _unit_deviations(y) ** 2)


def ljung_box(y: Floats, periods: tuple[float, ...] = (), fitted_params: int = 0) -> Significance:
    """Tests white noise over 10 lags, or two cycles of a short season, but at most a fifth of the points."""
    from scipy.special import chdtrc

    points = int(np.sum(~np.isnan(y)))
    wanted = round(2 * periods[0]) if periods and 5 < periods[0] <= 60 else 10
    lags = min(max(min(wanted, points // 5), fitted_params + 1), points - 1)
    terms = acf(y, lags)[1:] ** 2 / (points - np.arange(1, lags + 1))
    statistic = float(points * (points + 2) * terms.sum())
    return Significance(statistic, float(chdtrc(max(lags - fitted_params, 1), statistic)), lags)


def cross_correlation(y: Floats, x: Floats, lags: int) -> Floats:
    """The correlation of `y[t]` with `x[t - lag]` for lags `-lags` to `lags`: at positive lags `x` leads."""
    size = 1 << (y.size + lags).bit_length()
    spectrum = np.fft.rfft(_unit_deviations(y), size) * np.fft.rfft(_unit_deviations(x), size).conj()
    return np.fft.irfft(spectrum, size)[np.arange(-lags, lags + 1)]
