"""The dynamic optimised Theta model (Fiorucci, Pellegrini, Louzada, Petropoulos and Koehler, 2016)."""

import numpy as np

from tsflow.kernels.compiling import kernel
from tsflow.kernels.linear import Floats
from tsflow.kernels.smoothing import (
    FILTER,
    N_PARAMS,
    VALUES,
    WEIGHT,
    estimator,
    free_rate,
    linear_forecaster,
    mix,
    new_search,
)

ALPHA, DRIFT_SHARE, LEVEL = range(3)  # the share of the fitted line's slope is 1 - 1 / theta
ALPHA_BOUNDS, SHARE_BOUNDS = (0.1, 0.99), (0.0, 0.999)


@kernel(fastmath={"contract"})
def predict(y: Floats, form: Floats, lanes: Floats, predictions: Floats) -> None:
    """One-step predictions: simple smoothing, plus a share of the line through the points so far."""
    width = lanes.shape[1]
    decay = np.empty(width)  # (1 - alpha) ** t
    for j in range(width):
        decay[j] = 1.0
    origin = y[0]  # the level is measured from here, so that a shift of the series changes nothing else
    mean = intercept = slope = 0.0
    for t in range(y.size):
        seen = not np.isnan(y[t])
        for j in range(width):
            alpha, level = lanes[ALPHA, j], lanes[LEVEL, j]
            line = intercept * decay[j] + slope * (1.0 - decay[j] * (1.0 - alpha)) / alpha
            predicted = level + lanes[DRIFT_SHARE, j] * line
            lanes[LEVEL, j] = level + alpha * ((y[t] - origin if seen else predicted) - level)
            decay[j] = decay[j] * (1.0 - alpha) if decay[j] > 1e-30 else 0.0  # subnormal numbers are slow
            predictions[t, j] = origin + predicted
        value = (y[t] if seen else predictions[t, 0]) - origin
        if t > 0:
            slope = ((t - 1.0) * slope + 6.0 * (value - mean) / (t + 1.0)) / (t + 2.0)
        mean += (value - mean) / (t + 1.0)
        intercept = mean - 0.5 * (t + 2.0) * slope


estimate = estimator(predict)
forecast = linear_forecaster(predict)


@kernel(inline="always")
def _fit(y: Floats, form: Floats) -> None:
    """Estimates the parameters that the form leaves as NaN. The level starts at the first point."""
    search = new_search(form, y)
    if np.isnan(form[VALUES + ALPHA]):
        form[VALUES + ALPHA] = 0.5
        free_rate(search, ALPHA, *ALPHA_BOUNDS)
    if np.isnan(form[VALUES + DRIFT_SHARE]):
        form[VALUES + DRIFT_SHARE] = 0.5
        free_rate(search, DRIFT_SHARE, *SHARE_BOUNDS)
    estimate(y, form, search, 1e-3)
    form[WEIGHT], form[N_PARAMS] = 1.0, form[N_PARAMS] + 1.0


@kernel("i8(f8[::1], f8[:, ::1], f8[:, ::1], i8)")
def run(y: Floats, forms: Floats, out: Floats, task: int) -> int:
    """Estimate the one form if the task asks, then filter `y` and forecast into `out`."""
    if task != FILTER:
        _fit(y, forms[0])
    moments = np.empty((3, out.shape[1] - y.size))
    mix(out, forecast(y, forms[0], moments), moments, 1.0)
    return 0
