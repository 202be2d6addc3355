"""The dynamic optimised Theta model (Fiorucci, Pellegrini, Louzada, Petropoulos and Koehler, 2016)."""

import math

from tsflow.kernels.compiling import kernel
from tsflow.kernels.linear import Floats, vector
from tsflow.kernels.smoothing import FILTER, WEIGHT, estimate, forecast_linear

ALPHA, DRIFT_SHARE, LEVEL = range(3)  # the share of the fitted line's slope is 1 - 1 / theta
TOLERANCE = 2.5e-4  # of the deviance: two parameters are cheap to pin down


@kernel(fastmath={"contract"}, inline=True)
def _filter(y: Floats, lanes: Floats, forgotten: Floats, memory: Floats, predictions: Floats) -> None:
    """`forgotten` is 1 - (1 - alpha) ** t, and `memory` the sum of the powers up to t. Both start at 0."""
    origin = y[0]  # the level is measured from here, so that a shift of the series changes nothing else
    mean = intercept = slope = 0.0
    for t in range(y.size):
        seen = not math.isnan(y[t])
        for j in range(lanes.shape[1]):
            alpha, level, decay = lanes[ALPHA, j], lanes[LEVEL, j], 1.0 - forgotten[j]
            memory[j] += decay
            forgotten[j] += alpha * decay
            predicted = level + lanes[DRIFT_SHARE, j] * (intercept * decay + slope * memory[j])
            lanes[LEVEL, j] = level + alpha * ((y[t] - origin if seen else predicted) - level)
            predictions[t, j] = origin + predicted
        surprise = ((y[t] if seen else predictions[t, 0]) - origin - mean) * (1.0 / (t + 1.0))
        if t > 0:
            slope = ((t - 1.0) * slope + 6.0 * surprise) * (1.0 / (t + 2.0))
        mean += surprise
        intercept = mean - 0.5 * (t + 2.0) * slope


@kernel()
def predict(y: Floats, form: Floats, lanes: Floats, predictions: Floats) -> None:
    """One-step predictions: simple smoothing, plus a share of the line through the points so far."""
    _filter(y, lanes, vector(lanes.shape[1]), vector(lanes.shape[1]), predictions)


@kernel("i8(f8[::1], f8[:, ::1], f8[:, :, ::1], f8[:, ::1], i8)")
def run(y: Floats, forms: Floats, frees: Floats, out: Floats, task: int) -> int:
    """Estimate the one form if the task asks, then filter `y` and forecast into `out`."""
    if task != FILTER:
        estimate(predict, y, forms[0], frees[0], TOLERANCE)
        forms[0, WEIGHT] = 1.0
    forecast_linear(predict, y, forms[0], out)
    return 0
