"""What ETS, Theta and CES share: a table of candidate forms, and the search that fits one row of it.

A model supplies `predict(y, form, lanes, predictions)`. Each column of `lanes` is one set of parameters and
seed states, so the perturbed sets of a Jacobian run side by side in the innermost loop, which vectorises.
Callers of the search are inlined, as each compiled layer above it would optimise all of it again.
"""

import math
from collections.abc import Callable

import numpy as np

from tsflow.kernels.compiling import Function, kernel
from tsflow.kernels.linear import Floats, bounded_step, dot, normal_equations

Predict = Callable[[Floats, Floats, Floats, Floats], None]

# A form is a row: these results, the model's own settings up to VALUES, then parameters and seed states.
WEIGHT, LOGLIK, VARIANCE, N_PARAMS, N_OBS, CONVERGED, RELATIVE, PERIOD, SEASON, SETTINGS = range(10)
VALUES = 12
NONE, ADDITIVE, MULTIPLICATIVE = range(3)
FILTER, CHOOSE, AVERAGE = range(3)  # what a model's entry point is asked to do with its forms

# The rows of its output, with a column for each point and then each step ahead: the prediction, its error's
# variance, and the part of that variance which arises at the step itself. It starts as zeros.
MEAN, SPREAD, SHOCK = range(3)

# The rows of a search, with a column for each value. Equal bounds hold a value still.
LOWER, UPPER, NUDGE, CENTRE, PRECISION = range(5)

VECTOR = 8  # lanes come in multiples of this, so that no scalar loop mops up after the vector one
MOST_STEPS = 200
NEGLIGIBLE = 0.01  # of the best form's weight
ROUNDING = 1e-13  # errors below this share of the values count as an exact fit


@kernel()
def measure(y: Floats) -> tuple[int, float, float, float]:
    """The number of observed points, the lowest, the largest magnitude, and the typical change."""
    count, lowest, largest, changes, last = 0, y[0], 0.0, 0.0, y[0]
    for value in y:
        if not np.isnan(value):
            count += 1
            lowest = value if value < lowest else lowest
            largest = abs(value) if abs(value) > largest else largest
            changes += abs(value - last)
            last = value
    return count, lowest, largest, changes / (count - 1) if count > 1 else 0.0


@kernel()
def new_search(form: Floats, y: Floats) -> Floats:
    """A search that holds every value still, with nudges sized for states in the units of `y`."""
    _, _, largest, change = measure(y)
    nudge = 1e-6 * math.sqrt(largest * change) if change > 0.0 else 1e-6
    search = np.empty((5, form.size - VALUES))
    for i in range(search.shape[1]):
        search[LOWER, i] = search[UPPER, i] = search[CENTRE, i] = search[PRECISION, i] = 0.0
        search[NUDGE, i] = nudge
    return search


@kernel()
def free_rate(search: Floats, i: int, lower: float, upper: float) -> None:
    """Let the search move a value that has no unit."""
    search[LOWER, i], search[UPPER, i], search[NUDGE, i] = lower, upper, 1e-7


@kernel()
def free_state(search: Floats, i: int) -> None:
    search[LOWER, i], search[UPPER, i] = -np.inf, np.inf


@kernel()
def one_lane(form: Floats) -> Floats:
    lanes = np.empty((form.size - VALUES, 1))
    for i in range(lanes.shape[0]):
        lanes[i, 0] = form[VALUES + i]
    return lanes


@kernel()
def corrected_aic(form: Floats) -> float:
    k, spare = form[N_PARAMS], form[N_OBS] - form[N_PARAMS] - 1.0
    return -2.0 * form[LOGLIK] + 2.0 * k + 2.0 * k * (k + 1.0) / (spare if spare > 0.5 else 0.5)


@kernel()
def weigh(forms: Floats, best: float, temperature: float) -> None:
    """Turn the criteria in the WEIGHT column into Akaike weights. At temperature 0 the best takes all."""
    total = 0.0
    for row in range(forms.shape[0]):
        behind = forms[row, WEIGHT] - best
        weight = (
            math.exp(-0.5 * behind / temperature) if temperature else 1.0 * (behind == 0.0 and total == 0.0)
        )
        forms[row, WEIGHT] = weight if weight > NEGLIGIBLE else 0.0
        total += forms[row, WEIGHT]
    for row in range(forms.shape[0]):
        forms[row, WEIGHT] /= total if total else 1.0


@kernel()
def weightiest(forms: Floats) -> int:
    best = 0
    for row in range(forms.shape[0]):
        best = row if forms[row, WEIGHT] > forms[best, WEIGHT] else best
    return best


@kernel()
def mix(out: Floats, predictions: Floats, moments: Floats, share: float) -> None:
    """Give one more form this share of the output. A mixture's variance includes the spread of its means."""
    n = out.shape[1] - moments.shape[1]
    for t in range(n):
        out[MEAN, t] += share * (predictions[t, 0] - out[MEAN, t])
    for t in range(n, out.shape[1]):
        apart = moments[MEAN, t - n] - out[MEAN, t]
        out[MEAN, t] += share * apart
        out[SPREAD, t] += share * (moments[SPREAD, t - n] + (1.0 - share) * apart * apart - out[SPREAD, t])
        out[SHOCK, t] += share * (moments[SHOCK, t - n] - out[SHOCK, t])


@kernel()
def residuals(y: Floats, predictions: Floats, relative: bool, errors: Floats) -> tuple[int, float, float]:
    """The first lane's errors, 0 at gaps. Returns their count, sum of squares and unit.

    Relative errors are multiplied by their unit, the geometric mean of the predictions. The Gaussian
    likelihood of either kind then depends on the sum of squares alone.
    """
    count, product, logs = 0, 1.0, 0.0
    for t in range(y.size):
        errors[t] = 0.0
        if np.isnan(y[t]):
            continue
        count += 1
        predicted = predictions[t, 0]
        errors[t] = y[t] - predicted
        if relative:
            errors[t] /= predicted
            product *= predicted if predicted > 0.0 else np.nan
            if not 1e-100 < product < 1e100:
                logs, product = logs + math.log(product), 1.0
    unit = math.exp((logs + math.log(product)) / count)
    for t in range(y.size):
        errors[t] *= unit
    return count, dot(errors, errors, y.size), unit


@kernel()
def record(form: Floats, count: int, squares: float, unit: float) -> None:
    form[N_OBS] = count
    form[LOGLIK] = -0.5 * count * (math.log(2.0 * math.pi * squares / count) + 1.0)
    spare = count - form[N_PARAMS] + 1.0
    form[VARIANCE] = squares / unit**2 / (spare if spare > 1.0 else 1.0)


@kernel(fastmath={"reassoc", "contract"})
def _differences(
    y: Floats, predictions: Floats, errors: Floats, relative: bool, count: int, unit: float, columns: Floats
) -> None:
    """How far each lane after the first moves the errors, to first order."""
    for k in range(columns.shape[0]):
        drift = 0.0  # of the unit's logarithm
        for t in range(y.size):
            change = predictions[t, k + 1] - predictions[t, 0]
            if relative:
                inverse = 1.0 / predictions[t, 0]
                drift += 0.0 if np.isnan(y[t]) else change * inverse
                change *= unit * y[t] * inverse * inverse
            columns[k, t] = 0.0 if np.isnan(y[t]) else -change
        for t in range(y.size):
            columns[k, t] += errors[t] * (drift / count)


def _built_around(predict: Predict) -> Callable[[Function], Function]:
    """Compile a closure over one model's `predict`, since numba cannot cache a function as an argument.

    It needs a name of its own: loaded from disk, two models' closures would otherwise link as one.
    """

    def decorate(function: Function) -> Function:
        function.__qualname__ = f"{predict.__module__}.{function.__name__}"
        return kernel()(function)

    return decorate


def estimator(predict: Predict) -> Callable[..., float]:
    """The search for one model."""

    @_built_around(predict)
    def estimate(y: Floats, form: Floats, search: Floats, tolerance: float) -> float:
        """Move the form's values to the likelihood's peak by Levenberg-Marquardt, and record the fit.

        Normal priors in the search make that the posterior's peak. Returns -2 log of its height, up to a
        constant, or infinity where the starting values give no likelihood.
        """
        free, size = np.empty(search.shape[1], np.int64), 0
        for i in range(free.size):
            if search[LOWER, i] < search[UPPER, i]:
                free[size] = i
                size += 1
        width = (size // VECTOR + 1) * VECTOR
        lanes, predictions = np.empty((free.size, width)), np.empty((y.size, width))
        columns, errors = np.empty((size, y.size)), np.empty(y.size)
        gram, scratch, gradient = np.empty((size, size)), np.empty((size, size)), np.empty(size)
        point, trial, lower, upper = np.empty(size), np.empty(size), np.empty(size), np.empty(size)
        for k in range(size):
            trial[k] = form[VALUES + free[k]]
            lower[k], upper[k] = search[LOWER, free[k]], search[UPPER, free[k]]

        relative = form[RELATIVE] > 0.0
        exact = y.size * (ROUNDING * measure(y)[2]) ** 2 + 1e-300
        best, best_squares, damping, gain = np.inf, np.inf, 1e-3, np.inf
        form[N_PARAMS], form[LOGLIK] = size + 1.0, -np.inf
        for _ in range(MOST_STEPS):
            for i in range(free.size):
                for lane in range(width):
                    lanes[i, lane] = form[VALUES + i]
            for k in range(size):
                for lane in range(width):
                    lanes[free[k], lane] = trial[k]
                lanes[free[k], k + 1] += search[NUDGE, free[k]]
            predict(y, form, lanes, predictions)
            count, squares, unit = residuals(y, predictions, relative, errors)
            squares = exact if squares < exact else squares
            height = count * math.log(squares)
            for k in range(size):
                height += search[PRECISION, free[k]] * (trial[k] - search[CENTRE, free[k]]) ** 2

            if height < best:
                gain, best, best_squares, damping = best - height, height, squares, damping * 0.25
                for k in range(size):
                    point[k] = form[VALUES + free[k]] = trial[k]
                record(form, count, squares, unit)
                if gain < tolerance or squares == exact:
                    gain = 0.0
                    break
                _differences(y, predictions, errors, relative, count, unit, columns)
                normal_equations(columns, errors, size, y.size, gram, gradient)
                for k in range(size):
                    gradient[k] /= search[NUDGE, free[k]]
                    for i in range(k + 1):
                        gram[k, i] /= search[NUDGE, free[k]] * search[NUDGE, free[i]]
                    pull = search[PRECISION, free[k]] * squares / count
                    gram[k, k] += pull
                    gradient[k] += pull * (point[k] - search[CENTRE, free[k]])
            elif best == np.inf:
                break
            else:
                damping = damping * 8.0 + 0.01

            fall = 0.0
            while damping < 1e8:  # a step cut short by a bound can point uphill
                fall = bounded_step(gram, gradient, point, lower, upper, damping, size, scratch, trial)
                if fall >= 0.0:
                    break
                damping = damping * 8.0 + 0.01
            if not count * fall > 0.25 * tolerance * best_squares:
                gain = 0.0
                break
        form[CONVERGED] = gain < 0.01
        return best

    return estimate


def linear_forecaster(predict: Predict) -> Callable[..., Floats]:
    """The forecast of a model that is linear in its errors, and takes a gap for an error of zero."""

    @_built_around(predict)
    def forecast(y: Floats, form: Floats, moments: Floats) -> Floats:
        """Fills `moments` and returns the predictions. The response to one shock gives the variances."""
        n, length = y.size, y.size + moments.shape[1]
        extended, predictions, shocked = np.empty(length), np.empty((length, 1)), np.empty((length, 1))
        for t in range(length):
            extended[t] = y[t] if t < n else np.nan
        predict(extended, form, one_lane(form), predictions)
        variance = form[VARIANCE]
        if length > n:
            extended[n] = predictions[n, 0] + math.sqrt(variance)
            predict(extended, form, one_lane(form), shocked)
        for t in range(n, length):
            variance += (shocked[t, 0] - predictions[t, 0]) ** 2
            moments[MEAN, t - n], moments[SPREAD, t - n] = predictions[t, 0], variance
            moments[SHOCK, t - n] = form[VARIANCE]
        return predictions

    return forecast
