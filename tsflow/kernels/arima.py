"""ARIMA by exact maximum likelihood: estimating one form, and predicting.

`data` holds the series in row 0, scaled to at most 1, and a regression term in each further row. Either
it is already differenced, has no gap and comes with an empty `differences`, or that is the polynomial
still to be applied. `partials` are the partial autocorrelations, then the regression coefficients.
"""

import math
from typing import Any

from tsflow.kernels.arma import expand, from_partials
from tsflow.kernels.chandrasekhar import LOGS, chandrasekhar, start_lane
from tsflow.kernels.compiling import kernel
from tsflow.kernels.kalman import kalman, start_kalman, whiten_across_gaps
from tsflow.kernels.linear import LANES, Floats, Ints, copy_into, dot, matrix, vector
from tsflow.kernels.marquardt import LOWER, NUDGE, UPPER, linearise, minimise

LARGEST_PARTIAL = 0.9999
STRIDE = 0.8  # of the way to the unit circle in one step: the likelihood is flat there, and would trap it
ROUNDING = 1e-27  # a smaller mean squared error is a perfect fit


@kernel(cold=True)
def _polynomials(partials: Floats, column: int, form: Ints, period: int) -> tuple[Floats, Floats]:
    """For one of `_evaluate`'s columns: a derivative's own partial is nudged."""
    coefficients = vector(partials.size)
    copy_into(coefficients, partials)
    if 0 < column <= partials.size - form[4]:
        coefficients[column - 1] += NUDGE
    from_partials(coefficients, form, coefficients)
    return expand(coefficients, form, period)


@kernel()
def _whiten(rows: Floats, period: int, form: Ints, partials: Floats, first: int, columns: Floats) -> None:
    """Like `whiten_across_gaps`, for as many of `_evaluate`'s columns from `first` on as there are lanes."""
    n, p, q = rows.shape[1], form[0] + form[2] * period, form[1] + form[3] * period
    arma, room = partials.size - form[4], (p if p > q else q) + 2
    used = columns.shape[0] - first if columns.shape[0] - first < LANES else LANES
    y, weights, gains = matrix(n, LANES), matrix(p + 1, LANES), matrix(room, LANES)
    change, pending, work = matrix(n + room, LANES), matrix(n + room, LANES), matrix(4, LANES)
    for lane in range(LANES):
        gains[0, lane] = 1.0
    for lane in range(used):
        ar, ma = _polynomials(partials, first + lane, form, period)
        start_lane(ar, ma, lane, weights, gains, change)
        row = first + lane - arma if first + lane > arma else 0
        for t in range(n):
            y[t, lane] = rows[row, t]
    chandrasekhar(y, weights, q, gains, change, pending, work)
    for lane in range(used):
        scale = math.exp(0.5 * work[LOGS, lane] / n)
        for t in range(n):
            columns[first + lane, t] = scale * y[t, lane]


@kernel()
def _evaluate(problem: Any, trial: Floats, best: float, system: Floats) -> float:
    """The first of `columns` gets the errors, and the others their derivatives by each of `trial`."""
    data, period, differences, form, rows, columns, box, counted = problem
    arma, count, errors = trial.size - form[4], data.shape[1], columns[0]
    copy_into(rows[0], data[0])
    for term in range(1, form[4] + 1):
        slope = trial[arma + term - 1]
        for t in range(count):
            rows[term, t] = -data[term, t]
            rows[0, t] -= slope * data[term, t]
    if differences.size:
        for column in range(arma + 1):  # the terms share the errors' filter, and land in their own columns
            ar, ma = _polynomials(trial, column, form, period)
            height, first = (1, column) if column else (form[4] + 1, arma)
            count = whiten_across_gaps(rows[:height], ar, ma, differences, columns[first:])
            copy_into(columns[column], columns[first])
    else:
        for first in range(0, trial.size + 1, LANES):
            _whiten(rows, period, form, trial, first, columns)
    counted[0], variance = count, dot(errors, errors, count) / count
    deviance = count * math.log(ROUNDING if variance < ROUNDING else variance)
    if deviance < best:
        for i in range(trial.size):
            box[LOWER, i] = trial[i] - STRIDE * (LARGEST_PARTIAL + trial[i]) if i < arma else -math.inf
            box[UPPER, i] = trial[i] + STRIDE * (LARGEST_PARTIAL - trial[i]) if i < arma else math.inf
            for t in range(count if i < arma else 0):
                columns[i + 1, t] = (columns[i + 1, t] - errors[t]) * (1.0 / NUDGE)
        linearise(columns[1:], errors, count, 0.0 if variance < ROUNDING else 1.0 / variance, system)
    return deviance


@kernel("UniTuple(f8, 3)(f8[:, ::1], i8, f8[::1], i8[::1], f8[::1], f8[::1], f8[:, ::1], f8, i8, f8)")
def estimate(
    data: Floats,
    period: int,
    differences: Floats,
    form: Ints,
    partials: Floats,
    coefficients: Floats,
    columns: Floats,
    tolerance: float,
    iterations: int,
    to_beat: float,
) -> tuple[float, float, float]:
    """Improve `partials` in place, and fill in their `coefficients`. `columns` is room for `_evaluate`.

    Returns the deviance, the number of errors in it, and the gain that a further step promises.
    """
    n, size = data.shape[1], partials.size
    box, counted = matrix(2, size), vector(1)
    problem = data, period, differences, form, matrix(form[4] + 1, n), columns, box, counted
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
