"""The KPSS test, whose null hypothesis is that a series is stationary around a level."""

from tsflow.kernels.compiling import kernel
from tsflow.kernels.linear import Floats, vector

ROUNDING = 1e-27  # a smaller variance, relative to the mean square, is that of a constant


@kernel("f8(f8[::1], i8)")
def kpss(y: Floats, lags: int) -> float:
    """The statistic of a series without gaps, with Bartlett weights over `lags`. Zero for a constant."""
    n = y.size
    offset = 0.0
    for t in range(n):
        offset += y[t] - y[0]
    mean = y[0] + offset / n
    sums = vector(n + 1)
    drift = 0.0
    for t in range(n):
        sums[t + 1] = sums[t] + (y[t] - mean)
        drift += sums[t + 1] * sums[t + 1]
    # Bartlett's long-run variance is the mean square of the sums over every window of lags + 1 points.
    long_run = 0.0
    for stop in range(1, n + lags + 1):
        window = sums[stop if stop < n else n] - sums[stop - lags - 1 if stop > lags else 0]
        long_run += window * window / (lags + 1)
    return drift / (n * long_run) if long_run > n * ROUNDING * mean * mean else 0.0
