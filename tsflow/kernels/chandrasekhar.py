"""The exact likelihood of ARMA models without gaps, several side by side. The shock's variance is 1.

A step costs O(state): from a stationary start the covariance changes by a matrix of rank one, and only that
change is carried. The last axis of every array runs over the lanes, which fill one vector register.
"""

import math

import numpy as np

from tsflow.kernels.arma import SETTLED, state_covariances
from tsflow.kernels.compiling import kernel
from tsflow.kernels.linear import LANES, Floats, vector

SURPRISE, REFLECTION, PRODUCT, LOGS = range(4)  # the rows of `work`


@kernel(cold=True)
def start_lane(ar: Floats, ma: Floats, lane: int, weights: Floats, gains: Floats, change: Floats) -> None:
    """Writes a model's AR `weights`, its first variance followed by its `gains`, and their `change`."""
    moments = vector(gains.shape[0])
    state_covariances(ar, ma, moments)
    for i in range(moments.size):
        gains[i, lane] = change[i, lane] = moments[i]
    for lag in range(ar.size):
        weights[lag, lane] = ar[lag]
        change[lag, lane] -= ar[lag] * moments[0]


@kernel(inline=True)
def _sum(values: Floats, row: int) -> float:
    return values[row, 0] + values[row, 1] + values[row, 2] + values[row, 3]


@kernel(inline=True)
def _take_logs(work: Floats) -> None:
    for j in range(LANES):
        work[PRODUCT, j], work[LOGS, j] = 1.0, work[LOGS, j] + math.log(work[PRODUCT, j])


@kernel(fastmath={"contract"}, inline=True)
def chandrasekhar(
    y: Floats, ar: Floats, q: int, gains: Floats, change: Floats, pending: Floats, work: Floats
) -> None:
    """Turns `y` into standardised one-step errors. `work[LOGS]` gets the sum of their log variances.

    `change` and `pending` slide along with time instead of being shifted.
    """
    n, p = np.uint64(y.shape[0]), ar.shape[0] - 1  # unsigned, so that numba checks for no negative index
    for lag in range(np.uint64(p + 1)):
        if ar[lag, 0] or ar[lag, 1] or ar[lag, 2] or ar[lag, 3]:
            for t in range(n):
                for j in range(LANES):
                    pending[lag + t, j] += ar[lag, j] * y[t, j]
    for j in range(LANES):
        work[PRODUCT, j] = 1.0
    for t in range(n):
        ahead, lags_left = t + np.uint64(1), p - np.int64(t)
        reach = np.uint64(lags_left if lags_left > q else q + 1)
        for j in range(LANES):
            precision = 1.0 / gains[0, j]
            y[t, j] = pending[t, j] * math.sqrt(precision)
            work[SURPRISE, j], work[REFLECTION, j] = pending[t, j] * precision, change[ahead, j] * precision
            work[PRODUCT, j] *= gains[0, j]
        if _sum(gains, 0) - LANES < SETTLED and lags_left <= 0:
            for i in range(np.uint64(1), reach):
                for j in range(LANES):
                    pending[t + i, j] -= gains[i, j] * work[SURPRISE, j]
            continue
        for j in range(LANES):
            gains[0, j] -= work[REFLECTION, j] * change[ahead, j]
        for i in range(np.uint64(1), reach):
            for j in range(LANES):
                gain, moved = gains[i, j], change[ahead + i, j]
                pending[t + i, j] -= gain * work[SURPRISE, j]
                gains[i, j] = gain - work[REFLECTION, j] * moved
                change[ahead + i, j] = moved - work[REFLECTION, j] * gain
        if _sum(work, PRODUCT) > 1e100:
            _take_logs(work)
    _take_logs(work)
