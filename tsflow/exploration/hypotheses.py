"""Tests of stationarity and of changing variance. Series here have no gaps."""

import math
import warnings
from collections.abc import Callable

import numpy as np

from tsflow.core.arrays import Floats
from tsflow.exploration.correlation import Significance, varies
from tsflow.kernels.loading import load_kernel

LEAST_POINTS = 8  # with fewer, ADF's regression has no degrees of freedom left
MOST_POINTS = 10_000  # a longer series is tested on its end: more would only cost time
KPSS_TABLE = {0.347: 0.1, 0.463: 0.05, 0.574: 0.025, 0.739: 0.01}  # Kwiatkowski et al., 1992


def _attempt(test: Callable[[Floats], tuple[float, ...]], y: Floats) -> Significance | None:
    """None where a series is too short or too regular for the test."""
    y = y[-MOST_POINTS:]
    if y.size < LEAST_POINTS or not varies(y):
        return None
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")  # a degenerate regression warns, and then gives no finite statistic
        try:
            statistic, p_value, lags = test((y - y.mean()) / np.ptp(y))[:3]
        except (ValueError, OverflowError, np.linalg.LinAlgError):
            return None
    return Significance(float(statistic), float(p_value), int(lags)) if np.isfinite(statistic) else None


def adf(y: Floats, trend: bool = False) -> Significance | None:
    """Augmented Dickey-Fuller with a constant and lags by AIC. A small p-value rules out a unit root."""
    from statsmodels.tsa.stattools import adfuller

    if not varies(np.diff(y)):  # on an exact line the statistic would be rounding error
        return None
    regression = "ct" if trend else "c"
    return _attempt(lambda values: tuple(adfuller(values, _adf_lags(values, trend), regression, None)), y)


def _adf_lags(y: Floats, trend: bool) -> int:
    """The lags that `adfuller` would pick. It fits a regression for each, where one QR gives them all."""
    fixed = 1 + trend
    most = min(math.ceil(12 * (y.size / 100) ** 0.25), y.size // 2 - fixed - 1)  # Schwert's rule
    steps = np.lib.stride_tricks.sliding_window_view(np.diff(y), most + 1)[:, ::-1]
    count = len(steps)
    design = np.column_stack(
        (np.vander(np.arange(count) / count, fixed), y[most:-1], steps[:, 1:], steps[:, 0])
    )
    # The last column of R holds what each regressor, in turn, adds to the fit of the steps.
    triangle = np.asarray(np.linalg.qr(design, "r"))
    added = np.append(triangle[:, -1] ** 2, np.zeros(design.shape[1]))[: design.shape[1]]
    left = np.cumsum(added[::-1])[::-1][fixed + 1 :]
    return int(np.argmin(count * np.log(left) + 2 * np.arange(most + 1)))


def kpss(y: Floats) -> Significance | None:
    """A small p-value rules out a steady level. Its table runs from 0.01 to 0.1, and p-values stop there."""

    def test(values: Floats) -> tuple[float, ...]:
        lags = int(3 * np.sqrt(values.size) / 13)  # as automatic ARIMA has it
        statistic = load_kernel("kpss").kpss(values, lags)
        return statistic, np.interp(statistic, list(KPSS_TABLE), list(KPSS_TABLE.values())), lags

    return _attempt(test, y)


def arch_lm(y: Floats) -> Significance | None:
    """Engle's test. A small p-value means that large and small moves come in spells."""
    from statsmodels.stats.diagnostic import het_arch

    lags = max(min(10, y.size // 5), 1)
    if not varies((y - y.mean()) ** 2):
        return None
    return _attempt(lambda values: (*tuple(het_arch(values, nlags=lags))[:2], lags), y)
