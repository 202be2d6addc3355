"""Complex exponential smoothing (Svetunkov, Kourentzes and Ord, 2022).

A cell holds a level and its potential, and is smoothed by a complex rate. The plain form has one cell and
the simple form one for each season. The full form has both, as does the partial, whose seasons' rate is real.
"""

import numpy as np

from tsflow.kernels.compiling import kernel
from tsflow.kernels.linear import Floats
from tsflow.kernels.seasons import seasonal_figure
from tsflow.kernels.smoothing import (
    CENTRE,
    FILTER,
    LOGLIK,
    N_PARAMS,
    NONE,
    PERIOD,
    PRECISION,
    SEASON,
    VALUES,
    WEIGHT,
    corrected_aic,
    estimator,
    free_rate,
    free_state,
    linear_forecaster,
    measure,
    mix,
    new_search,
    weigh,
    weightiest,
)

SIMPLE, PARTIAL, FULL = range(1, 4)
A_REAL, A_IMAGINARY, B_REAL, B_IMAGINARY, LEVEL, SEEDS = range(6)

SEED_CYCLES = 6  # the first cycles, from which the seasons start
LARGEST_RATE = 1.9
GROWTH_PRECISION = 1000.0  # of a prior that keeps imaginary parts near 1: away from it, growth is exponential


@kernel(fastmath={"contract"})
def predict(y: Floats, form: Floats, lanes: Floats, predictions: Floats) -> None:
    period, width = int(form[PERIOD]), lanes.shape[1]
    potentials = np.empty((SEEDS + period, width))
    for j in range(width):  # each starts where it would settle under a constant level
        potentials[LEVEL, j] = lanes[LEVEL, j] / lanes[A_REAL, j]
        for slot in range(SEEDS, SEEDS + period):
            potentials[slot, j] = lanes[slot, j] / lanes[B_REAL, j]
    slot = SEEDS
    for t in range(y.size):
        seen = 0.0 if np.isnan(y[t]) else 1.0
        value = y[t] if seen else 0.0
        for j in range(width):
            predictions[t, j] = lanes[LEVEL, j] + lanes[slot, j]
        for cell, rate in ((LEVEL, A_REAL), (slot, B_REAL)):
            for j in range(width):
                real, imaginary, error = (
                    lanes[rate, j],
                    lanes[rate + 1, j],
                    seen * (value - predictions[t, j]),
                )
                level, potential = lanes[cell, j], potentials[cell, j]
                lanes[cell, j] = level - (1.0 - imaginary) * potential + (real - imaginary) * error
                potentials[cell, j] = level + (1.0 - real) * potential + (real + imaginary) * error
        slot = slot + 1 if slot + 1 < SEEDS + period else SEEDS


estimate = estimator(predict)
forecast = linear_forecaster(predict)


@kernel(inline="always")
def _fit_form(y: Floats, form: Floats, figure: Floats) -> None:
    """A cell that a form lacks stays at 0, under the rate 1 + i."""
    kind, period, search = form[SEASON], int(form[PERIOD]), new_search(form, y)
    for i in range(LEVEL):
        form[VALUES + i] = search[CENTRE, i] = 1.0
    count = level = 0.0
    for t in range(y.size):
        if not np.isnan(y[t]) and count < period + 2.0:
            count += 1.0
            level += (y[t] - (figure[t % period] if kind != NONE else 0.0) - level) / count
    for slot in range(period if kind != NONE else 0):
        form[VALUES + SEEDS + slot] = figure[slot] + (level if kind == SIMPLE else 0.0)
    if kind != SIMPLE:
        form[VALUES + LEVEL], form[VALUES + A_REAL] = level, 1.3
        free_state(search, LEVEL)
        free_rate(search, A_REAL, 0.01, LARGEST_RATE)
        free_rate(search, A_IMAGINARY, 0.01, LARGEST_RATE)
    if kind != NONE:
        form[VALUES + B_REAL] = 1.3 if kind == SIMPLE else 1.1
        free_rate(search, B_REAL, 1.0, LARGEST_RATE)
    if kind in (SIMPLE, FULL):
        free_rate(search, B_IMAGINARY, 0.01, LARGEST_RATE)
    search[CENTRE, A_REAL], search[PRECISION, A_REAL] = 1.5, 10.0
    search[PRECISION, A_IMAGINARY] = GROWTH_PRECISION * figure.size
    search[PRECISION, B_IMAGINARY] = 3.0 * GROWTH_PRECISION
    estimate(y, form, search, 0.01)
    form[N_PARAMS] += period - 1.0


@kernel("i8(f8[::1], f8[:, ::1], f8[:, ::1], i8)")
def run(y: Floats, forms: Floats, out: Floats, task: int) -> int:
    """Estimate the forms and choose one if the task asks, then filter `y` and forecast into `out`."""
    if task != FILTER:
        period, best = forms.shape[1] - VALUES - SEEDS, np.inf
        figure = seasonal_figure(y[: SEED_CYCLES * period], period, False) if period > 1 else np.empty(1)
        for row in range(forms.shape[0]):
            form = forms[row]
            form[WEIGHT] = np.inf  # until the end, its criterion
            if row == 0 or measure(y)[3] > 0.0:
                _fit_form(y, form, figure)
                form[WEIGHT] = corrected_aic(form) if form[LOGLIK] > -np.inf else np.inf
                best = form[WEIGHT] if form[WEIGHT] < best else best
        weigh(forms, best, 0.0)
    row, moments = weightiest(forms), np.empty((3, out.shape[1] - y.size))
    mix(out, forecast(y, forms[row], moments), moments, 1.0)
    return row
