"""The dynamic optimised Theta model (Fiorucci, Pellegrini, Louzada, Petropoulos and Koehler, 2016)."""

import math

from tsflow.kernels.compiling import kernel
from tsflow.kernels.linear import Floats, vector
from tsflow.kernels.smoothing import FILTER, WEIGHT, estimate, forecast_linear

ALPHA, DRIFT_SHARE, LEVEL = range(3)  # the share of the fitted line's slope is 1 - 1 / theta
TOLERANCE = 2.5e-4  # of the deviance: two parameters are cheap to pin down


@kernel(fastmath={"contract"})
def predict(y: Floats, form: Floats, lanes: Floats, predictions: Floats) -> None:
    """One-step predictions: simple smoothing, plus a share of the line through the points so far."""
    width = lanes.shape[1]
    decay = vector(width)  # (1 - alpha) ** t
    for j in range(width):
        decay[j] = 1.0
    origin = y[0]  # the level is measured from here, so that a shift of the series changes nothing else
    mean = intercept = slope = 0.0
    for t in range(y.size):
        seen = not math.isnan(y[t])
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


@kernel("i8(f8[::1], f8[:, ::1], f8[:, :, ::1], f8[:, ::1], i8)")
def run(y: Floats, forms: Floats, frees: Floats, out: Floats, task: int) -> int:
    """Estimate the one form if the task asks, then filter `y` and forecast into `out`."""
    if task != FILTER:
        estimate(predict, y, forms[0], frees[0], TOLERANCE)
        forms[0, WEIGHT] = 1.0
    forecast_linear(predict, y, forms[0], out)
    return 0
