"""Complex exponential smoothing (Svetunkov, Kourentzes and Ord, 2022).

A cell holds a level and its potential, and is smoothed by a complex rate. The plain form has one cell and
the simple form one for each season. The full form has both, as does the partial, whose seasons' rate is real.
"""

import math

from tsflow.kernels.compiling import kernel
from tsflow.kernels.linear import Floats, matrix, vector
from tsflow.kernels.seasons import seasonal_figure
from tsflow.kernels.smoothing import (
    FILTER,
    LOGLIK,
    NONE,
    PERIOD,
    SEASON,
    VALUES,
    WEIGHT,
    corrected_aic,
    estimate,
    forecast_linear,
    measure,
    weigh,
)

SIMPLE, PARTIAL, FULL = range(1, 4)
A_REAL, A_IMAGINARY, B_REAL, B_IMAGINARY, LEVEL, SEEDS = range(6)

SEED_CYCLES = 6  # the first cycles, from which the seasons start
TOLERANCE = 0.0025  # of the deviance


@kernel(fastmath={"contract"})
def predict(y: Floats, form: Floats, lanes: Floats, predictions: Floats) -> None:
    period, width = int(form[PERIOD]), lanes.shape[1]
    potentials = matrix(SEEDS + period, width)
    for j in range(width):  # each starts where it would settle under a constant level
        potentials[LEVEL, j] = lanes[LEVEL, j] / lanes[A_REAL, j]
        for slot in range(SEEDS, SEEDS + period):
            potentials[slot, j] = lanes[slot, j] / lanes[B_REAL, j]
    slot = SEEDS
    for t in range(y.size):
        seen = 0.0 if math.isnan(y[t]) else 1.0
        value = y[t] if seen else 0.0
        for j in range(width):
            predictions[t, j] = lanes[LEVEL, j] + lanes[slot, j]
        for cell, rate in ((LEVEL, A_REAL), (slot, B_REAL)):
            for j in range(width):
                real, imaginary = lanes[rate, j], lanes[rate + 1, j]
                error = seen * (value - predictions[t, j])
                level, potential = lanes[cell, j], potentials[cell, j]
                lanes[cell, j] = level - (1.0 - imaginary) * potential + (real - imaginary) * error
                potentials[cell, j] = level + (1.0 - real) * potential + (real + imaginary) * error
        slot = slot + 1 if slot + 1 < SEEDS + period else SEEDS


@kernel(cold=True)
def _seed(y: Floats, form: Floats, figure: Floats) -> None:
    """Initial states from the first cycle. A cell that a form lacks stays at 0, under the rate 1 + i."""
    kind, period = form[SEASON], int(form[PERIOD])
    count = level = 0.0
    for t in range(y.size):
        if not math.isnan(y[t]) and count < period + 2.0:
            count += 1.0
            level += (y[t] - (figure[t % period] if kind != NONE else 0.0) - level) / count
    for slot in range(period if kind != NONE else 0):
        form[VALUES + SEEDS + slot] = figure[slot] + (level if kind == SIMPLE else 0.0)
    form[VALUES + LEVEL] = 0.0 if kind == SIMPLE else level


@kernel("i8(f8[::1], f8[:, ::1], f8[:, :, ::1], f8[:, ::1], i8)")
def run(y: Floats, forms: Floats, frees: Floats, out: Floats, task: int) -> int:
    """Estimate the forms and choose one if the task asks, then filter `y` and forecast into `out`."""
    if task != FILTER:
        period = forms.shape[1] - VALUES - SEEDS
        figure = seasonal_figure(y[: SEED_CYCLES * period], period, False) if period > 1 else vector(1)
        for row in range(forms.shape[0]):
            form = forms[row]
            form[WEIGHT] = math.inf  # its criterion, until the forms are weighed
            if row == 0 or measure(y)[3] > 0.0:
                _seed(y, form, figure)
                estimate(predict, y, form, frees[row], TOLERANCE)
                form[WEIGHT] = corrected_aic(form) if form[LOGLIK] > -math.inf else math.inf
        weigh(forms, 0.0)
    best = 0
    for row in range(forms.shape[0]):
        best = row if forms[row, WEIGHT] else best
    forecast_linear(predict, y, forms[best], out)
    return best
