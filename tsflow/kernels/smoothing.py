"""What ETS, Theta and CES share: a table of candidate forms, and estimating one row of it.

A model supplies `predict(y, form, lanes, predictions)`. Each column of `lanes` is one set of parameters and
initial states, so the perturbed sets of a Jacobian run side by side in the innermost loop, which vectorises.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tsflow.kernels.compiling import kernel
from tsflow.kernels.linear import LANES, Floats, copy_into, dot, matrix, vector
from tsflow.kernels.marquardt import NUDGE, linearise, minimise

Predict = Callable[[Floats, Floats, Floats, Floats], None]

# A form is a row: these results and settings, the model's own up to VALUES, then parameters and states.
WEIGHT, LOGLIK, VARIANCE, N_PARAMS, N_OBS, CONVERGED, N_FREE, RELATIVE, PERIOD, SEASON, SETTINGS = range(11)
VALUES = 14
NONE, ADDITIVE, MULTIPLICATIVE = range(3)
FILTER, CHOOSE, AVERAGE = range(3)  # what a model's entry point is asked to do with its forms

# The rows of its output, with a column for each point and then each step ahead: the prediction, its error's
# variance, and the part of that variance which arises at the step itself. It starts as zeros.
MEAN, SPREAD, SHOCK = range(3)

# A form's `free` table has a column for each value to estimate. Below its bounds come the value's position
# after VALUES, the centre and precision of its normal prior, and its finite difference.
POSITION, CENTRE, PRECISION, STEP = range(2, 6)

MOST_STEPS = 200
NEGLIGIBLE = 0.01  # of the best form's weight
ROUNDING = 1e-13  # errors below this share of the values count as an exact fit


@kernel(cold=True)
def measure(y: Floats) -> tuple[int, float, float, float]:
    """The number of observed points, the lowest, the largest magnitude, and the mean absolute change."""
    count, lowest, largest, changes, last = 0, y[0], 0.0, 0.0, y[0]
    for value in y:
        if not math.isnan(value):
            count += 1
            lowest = value if value < lowest else lowest
            largest = abs(value) if abs(value) > largest else largest
            changes += abs(value - last)
            last = value
    return count, lowest, largest, changes / (count - 1) if count > 1 else 0.0


@kernel(cold=True)
def one_lane(form: Floats) -> Floats:
    lanes = matrix(form.size - VALUES, 1)
    for i in range(lanes.shape[0]):
        lanes[i, 0] = form[VALUES + i]
    return lanes


@kernel()
def corrected_aic(form: Floats) -> float:
    k, spare = form[N_PARAMS], form[N_OBS] - form[N_PARAMS] - 1.0
    return -2.0 * form[LOGLIK] + 2.0 * k + 2.0 * k * (k + 1.0) / (spare if spare > 0.5 else 0.5)


@kernel(cold=True)
def weigh(forms: Floats, temperature: float) -> int:
    """Turn the criteria in the WEIGHT column into Akaike weights, and return the best row.

    At temperature 0 the best takes all.
    """
    best, total = 0, 0.0
    for row in range(forms.shape[0]):
        best = row if forms[row, WEIGHT] < forms[best, WEIGHT] else best
    lowest = forms[best, WEIGHT]
    for row in range(forms.shape[0]):
        behind = forms[row, WEIGHT] - lowest
        weight = 1.0 if row == best and behind == 0.0 else math.exp(-0.5 * behind / temperature)
        forms[row, WEIGHT] = weight if weight > NEGLIGIBLE else 0.0
        total += forms[row, WEIGHT]
    for row in range(forms.shape[0]):
        forms[row, WEIGHT] /= total if total else 1.0
    return best


@kernel()
def _fill_lanes(form: Floats, free: Floats, trial: Floats, lanes: Floats) -> None:
    """The first lane holds `trial`, and each later one moves one of its values by a small step."""
    for i in range(lanes.shape[0]):
        for lane in range(lanes.shape[1]):
            lanes[i, lane] = form[VALUES + i]
    for k in range(trial.size):
        i = int(free[POSITION, k])
        for lane in range(lanes.shape[1]):
            lanes[i, lane] = trial[k]
        lanes[i, k + 1] += free[STEP, k]


@kernel()
def _errors(y: Floats, predictions: Floats, relative: bool, errors: Floats) -> float:
    """Writes the first lane's errors, with 0 at gaps, and returns their unit.

    Relative errors are multiplied by that unit, the geometric mean of the predictions. The Gaussian
    likelihood of either kind then depends on the sum of squares alone.
    """
    count, product, logs = 0, 1.0, 0.0
    for t in range(y.size):
        errors[t] = 0.0
        if math.isnan(y[t]):
            continue
        count += 1
        predicted = predictions[t, 0]
        errors[t] = y[t] - predicted
        if relative:
            errors[t] /= predicted
            product *= predicted if predicted > 0.0 else math.nan
            if not 1e-100 < product < 1e100:
                logs, product = logs + math.log(product), 1.0
    unit = math.exp((logs + math.log(product)) / count)
    for t in range(y.size):
        errors[t] *= unit
    return unit


@kernel()
def _derivatives(
    y: Floats, form: Floats, free: Floats, predictions: Floats, unit: float, out: Floats
) -> None:
    """Of the errors, which are the last row of `out`, by each free value."""
    size, relative = out.shape[0] - 1, form[RELATIVE] > 0.0
    by_prediction, to_unit = vector(y.size), vector(y.size)  # from a row of `out` to the unit's logarithm
    for t in range(y.size):
        if not math.isnan(y[t]):
            ratio = unit * y[t] / predictions[t, 0] if relative else 1.0
            by_prediction[t] = -ratio / predictions[t, 0] if relative else -1.0
            to_unit[t] = -1.0 / (ratio * form[N_OBS]) if relative else 0.0
    for k in range(size):
        _scaled_change(predictions, k + 1, 1.0 / free[STEP, k], by_prediction, out[k])
        if relative:
            drift = dot(out[k], to_unit, y.size)
            for t in range(y.size):
                out[k, t] += out[size, t] * drift


@kernel(cold=True)  # vectors would only gather
def _scaled_change(predictions: Floats, lane: int, factor: float, factors: Floats, out: Floats) -> None:
    for t in range(out.size):
        out[t] = (predictions[t, np.uint64(lane)] - predictions[t, 0]) * factor * factors[t]


@kernel(cold=True)
def _assess(arrays: Any, trial: Floats, best: float, system: Floats) -> float:
    """The deviance with the priors added. The form records the best fit so far."""
    y, form, free, _, predictions, columns, exact = arrays
    size, count = trial.size, form[N_OBS]
    errors = columns[size]
    unit = _errors(y, predictions, form[RELATIVE] > 0.0, errors)
    squares = dot(errors, errors, y.size)
    squares = exact if squares < exact else squares
    deviance = count * math.log(squares)
    for k in range(size):
        deviance += free[PRECISION, k] * (trial[k] - free[CENTRE, k]) * (trial[k] - free[CENTRE, k])
    if deviance < best:
        spare = count - form[N_PARAMS] + 1.0
        form[LOGLIK] = -0.5 * count * (math.log(2.0 * math.pi * squares / count) + 1.0)
        form[VARIANCE] = squares / (unit * unit) / (spare if spare > 1.0 else 1.0)
        _derivatives(y, form, free, predictions, unit, columns)
        linearise(columns, errors, y.size, 0.0 if squares == exact else count / squares, system)
        for k in range(size):
            form[VALUES + int(free[POSITION, k])] = trial[k]
            if squares > exact:
                system[k, k] += free[PRECISION, k]
                system[size, k] += free[PRECISION, k] * (trial[k] - free[CENTRE, k])
    return deviance


@kernel()
def _evaluate(problem: Any, trial: Floats, best: float, system: Floats) -> float:
    predict, arrays = problem
    y, form, free, lanes, predictions, _, _ = arrays
    _fill_lanes(form, free, trial, lanes)
    predict(y, form, lanes, predictions)
    return _assess(arrays, trial, best, system)


@kernel(cold=True)
def _prepare(y: Floats, form: Floats, free: Floats, point: Floats) -> Any:
    """The starting point, and room to work. A STEP of 0 stands for one in the units of `y`."""
    count, _, largest, change = measure(y)
    form[N_OBS], form[LOGLIK] = count, -math.inf
    for k in range(point.size):
        point[k] = form[VALUES + int(free[POSITION, k])]
        if not free[STEP, k]:
            free[STEP, k] = 10.0 * NUDGE * (math.sqrt(largest * change) if change > 0.0 else 1.0)
    width = (point.size // LANES + 1) * LANES  # so that no scalar loop mops up after the vector one
    exact = y.size * (ROUNDING * largest) * (ROUNDING * largest) + 1e-300
    lanes, predictions = matrix(form.size - VALUES, width), matrix(y.size, width)
    return y, form, free, lanes, predictions, matrix(point.size + 1, y.size), exact


@kernel(cold=True)
def estimate(predict: Predict, y: Floats, form: Floats, free: Floats, tolerance: float) -> None:
    """Move the form's values to the posterior's peak. LOGLIK stays -inf if their start has no likelihood."""
    point = vector(int(form[N_FREE]))
    problem = predict, _prepare(y, form, free, point)
    promise = minimise(_evaluate, problem, point, free, tolerance, MOST_STEPS, math.inf)[1]
    form[CONVERGED] = promise < tolerance + 0.01


@kernel(cold=True)
def forecast_linear(predict: Predict, y: Floats, form: Floats, out: Floats) -> None:
    """Fill `out` for a model that is linear in its errors. The response to one shock gives the variances."""
    n, length = y.size, out.shape[1]
    extended, predictions, shocked = vector(length), matrix(length, 1), matrix(length, 1)
    for t in range(n, length):
        extended[t] = math.nan
    copy_into(extended, y)
    predict(extended, form, one_lane(form), predictions)
    variance = form[VARIANCE]
    if length > n:
        extended[n] = predictions[n, 0] + math.sqrt(variance)
        predict(extended, form, one_lane(form), shocked)
    for t in range(length):
        out[MEAN, t] = predictions[t, 0]
        if t >= n:
            response = shocked[t, 0] - predictions[t, 0]
            variance += response * response
            out[SPREAD, t], out[SHOCK, t] = variance, form[VARIANCE]
