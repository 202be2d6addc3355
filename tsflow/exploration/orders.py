"""ARMA orders as Box and Jenkins read them: from the lag where the ACF or the PACF cuts off."""

import numpy as np

from tsflow.core.arrays import Bools, Floats
from tsflow.exploration.correlation import Z95, Correlogram, correlogram, durbin_levinson, varies

STRICTER = 2.576 / Z95  # of several lags one often leaves the 95% band by chance, so read at 99%
MOST_LAGS, MOST_SEASONAL_LAGS = 5, 2  # the largest orders that Hyndman and Khandakar search
LONG_AR = 10  # the order of the autoregression that stands in for a moving average: twice the largest read


def _cutoff(outside: Bools) -> int:
    """The last lag outside the band. Two quiet lags in a row end the search, so a stray spike is ignored."""
    last = 0
    for lag in np.flatnonzero(outside) + 1:
        if lag - last > 2:
            break
        last = int(lag)
    return last


def _prefers_ar(plots: Correlogram, ar: int, ma: int) -> bool:
    """Compares the readings by BIC. Durbin's method gets the moving average from a long autoregression."""
    inverse = np.append(1.0, -durbin_levinson(plots.acf[: LONG_AR + 1])[1])
    products = np.correlate(inverse, inverse, "full")[inverse.size - 1 :]
    size = 8 * plots.acf.size
    long_spectrum = np.prod(1 - plots.pacf[1 : LONG_AR + 1] ** 2) / np.abs(np.fft.fft(inverse, size)) ** 2
    weights = np.append(1.0, -durbin_levinson(products[: ma + 1] / products[0])[1])
    left_by_ma = np.mean(long_spectrum / np.abs(np.fft.fft(weights, size)) ** 2)
    left_by_ar = np.prod(1 - plots.pacf[1 : ar + 1] ** 2)
    return bool(plots.points * np.log(left_by_ma / left_by_ar) > (ar - ma) * np.log(plots.points))


def _read(plots: Correlogram, spacing: int, most: int, longest_pure: int) -> tuple[int, int]:
    lags = np.arange(spacing, min(spacing * most + 1, plots.acf.size), spacing)
    ar = _cutoff(np.abs(plots.pacf[lags]) > STRICTER * plots.band)
    ma = _cutoff(np.abs(plots.acf[lags]) > STRICTER * plots.acf_band[lags])
    if min(ar, ma) > longest_pure:
        return 1, 1  # both tail off
    if not (ar and ma):
        return (ar, ma) if spacing == 1 else (0, ma)
    if spacing == 1 and max(ar, ma) <= longest_pure:
        return (ar, 0) if _prefers_ar(plots, ar, ma) else (0, ma)
    if ar == ma:  # a negative spike is the mark of a moving average, most of all after differencing
        return (0, ma) if plots.acf[spacing] < 0 else (ar, 0)
    return (ar, 0) if ar < ma else (0, ma)


def arma_orders(stationary: Floats, period: int) -> tuple[tuple[int, int], tuple[int, int]]:
    """(p, q) and (P, Q). A `period` of 1 means no season."""
    if not varies(stationary):
        return (0, 0), (0, 0)
    plots = correlogram(stationary, max(LONG_AR, MOST_SEASONAL_LAGS * period))
    if period == 1:
        return _read(plots, 1, MOST_LAGS, 3), (0, 0)
    return _read(plots, 1, min(MOST_LAGS, period - 1), 3), _read(plots, period, MOST_SEASONAL_LAGS, 1)


def garch_orders(squares: Correlogram) -> tuple[int, int]:
    """ARCH(p) where the PACF of the squares cuts off early; a long tail calls for GARCH(1,1)."""
    arch = _cutoff(squares.pacf[1:11] > STRICTER * squares.band)
    return (arch, 0) if arch in (1, 2) else (1, 1)
