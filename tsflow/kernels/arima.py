"""ARIMA by exact maximum likelihood: estimating one form, and predicting.

`data` holds the series in row 0, scaled to at most 1, and a regression term in each further row. Either
it is already differenced, has no gap and comes with an empty `differences`, or that is the polynomial
still to be applied. `partials` are the partial autocorrelations, then the regression coefficients.
"""

import math
from typing import Any

from tsflow.kernels.arima_filters import chandrasekhar, kalman, start_kalman
from tsflow.kernels.arma import expand, from_partials
from tsflow.kernels.compiling import kernel
from tsflow.kernels.linear import Floats, Ints, copy_into, dot, matrix, vector
from tsflow.kernels.marquardt import LOWER, NUDGE, UPPER, linearise, minimise

LARGEST_PARTIAL = 0.9999
STRIDE = 0.8  # of the way to the unit circle in one step: the likelihood is flat there, and would trap it
ROUNDING = 1e-27  # a smaller mean squared error is a perfect fit


@kernel()
def _whiten(
    rows: Floats, period: int, differences: Floats, form: Ints, partials: Floats, errors: Floats
) -> int:
    """Writes one-step errors on which least squares is maximum likelihood, and returns their count."""
    coefficients = vector(partials.size)
    from_partials(partials, form, coefficients)
    ar, ma = expand(coefficients, form, period)
    height, n = rows.shape
    count, log_variances = n, 0.0
    if differences.size:
        weights, spread = start_kalman(ar, ma, differences)
        variances = vector(n)
        kalman(rows, weights, spread, errors, variances)
        count = 0
        for t in range(n):
            if variances[t] < math.inf and not math.isnan(rows[0, t]):
                log_variances += math.log(variances[t])
                for row in range(height):
                    errors[row, count] = (rows[row, t] - errors[row, t]) / math.sqrt(variances[t])
                count += 1
    else:
        for row in range(height):
            log_variances = chandrasekhar(rows[row], ar, ma, errors[row])
    scale = math.exp(0.5 * log_variances / count)
    for row in range(height):
        for t in range(count):
            errors[row, t] *= scale
    return count


@kernel()
def _evaluate(problem: Any, trial: Floats, best: float, system: Floats) -> float:
    data, period, differences, form, rows, columns, box, counted = problem
    size, arma = trial.size, trial.size - form[4]
    # Row `arma` of `columns` gets the errors, and the rows after it their derivatives by each slope.
    errors, jacobian = columns[size + 1], columns[1:]
    copy_into(rows[0], data[0])
    for term in range(1, form[4] + 1):
        slope = trial[arma + term - 1]
        for t in range(data.shape[1]):
            rows[term, t] = -data[term, t]
            rows[0, t] -= slope * data[term, t]
    count = _whiten(rows, period, differences, form, trial, columns[arma:])
    counted[0], variance = count, dot(columns[arma], columns[arma], count) / count
    deviance = count * math.log(ROUNDING if variance < ROUNDING else variance)
    if deviance < best:
        copy_into(errors, columns[arma])
        for i in range(size):
            partial = trial[i]
            box[LOWER, i] = partial - STRIDE * (LARGEST_PARTIAL + partial) if i < arma else -math.inf
            box[UPPER, i] = partial + STRIDE * (LARGEST_PARTIAL - partial) if i < arma else math.inf
            if i < arma:
                trial[i] += NUDGE
                _whiten(rows[:1], period, differences, form, trial, jacobian[i:])
                trial[i] = partial
                for t in range(count):
                    jacobian[i, t] = (jacobian[i, t] - errors[t]) * (1.0 / NUDGE)
        linearise(jacobian, errors, count, 0.0 if variance < ROUNDING else 1.0 / variance, system)
    return deviance


@kernel("UniTuple(f8, 3)(f8[:, ::1], i8, f8[::1], i8[::1], f8[::1], f8[::1], f8, i8, f8)")
def estimate(
    data: Floats,
    period: int,
    differences: Floats,
    form: Ints,
    partials: Floats,
    coefficients: Floats,
    tolerance: float,
    iterations: int,
    to_beat: float,
) -> tuple[float, float, float]:
    """Improve `partials` in place, and fill in their `coefficients`.

    Returns the deviance, the number of errors in it, and the gain that a further step promises.
    """
    n, size = data.shape[1], partials.size
    box, counted = matrix(2, size), vector(1)
    problem = data, period, differences, form, matrix(form[4] + 1, n), matrix(size + 2, n), box, counted
    deviance, promise = minimise(_evaluate, problem, partials, box, tolerance, iterations, to_beat)
    from_partials(partials, form, coefficients)
    return deviance, counted[0], promise


@kernel("f8[:, ::1](f8[:, ::1], i8, f8[::1], i8[::1], f8[::1], f8[:, ::1], f8[::1])")
def predict(
    rows: Floats,
    period: int,
    differences: Floats,
    form: Ints,
    coefficients: Floats,
    predictions: Floats,
    variances: Floats,
) -> Floats:
    """Writes one-step predictions of undifferenced rows and their variances. Returns the filter's weights.

    NaN in row 0 makes them forecasts.
    """
    ar, ma = expand(coefficients, form, period)
    weights, spread = start_kalman(ar, ma, differences)
    kalman(rows, weights, spread, predictions, variances)
    return weights
