"""ARIMA by exact maximum likelihood: estimating one form, searching over forms, and predicting.

`data` holds the series in row 0, scaled to at most 1, and a regression term in each further row. Either
it is already differenced, has no gap and comes with an empty `differences`, or that is the polynomial
still to be applied. `partials` are the partial autocorrelations, then the regression coefficients.
"""

import math

import numpy as np

from tsflow.kernels.arima_filters import chandrasekhar, kalman, start_kalman
from tsflow.kernels.arma import block_start, expand, from_partials, roots_beyond
from tsflow.kernels.compiling import kernel
from tsflow.kernels.linear import Floats, Ints, dot, normal_equations
from tsflow.kernels.marquardt import adapt_damping, downhill_step

LARGEST_PARTIAL = 0.9999
STRIDE = 0.8  # of the way to the unit circle in one step: the likelihood is flat there, and would trap it
NUDGE = 1e-7  # for finite differences
ROUNDING = 1e-27  # a smaller mean squared error is a perfect fit
ROOT_MARGIN = 1.01
REJECTED = 1e9  # added to a criterion, so that the least bad form wins if all are rejected
SEARCH_TOLERANCE, SEARCH_ITERATIONS = 0.02, 25
PATIENCE, SLACK = 20.0, 0.5  # a form is dropped if this many times its promised gain, and this, fall short


@kernel()
def _whiten(
    rows: Floats, period: int, differences: Floats, form: Ints, partials: Floats, errors: Floats
) -> int:
    """Writes one-step errors on which least squares is maximum likelihood, and returns their count."""
    coefficients = np.empty(partials.size)
    from_partials(partials, form, coefficients)
    ar, ma = expand(coefficients, form, period)
    height, n = rows.shape
    count, log_variances = n, 0.0
    if differences.size:
        weights, spread = start_kalman(ar, ma, differences)
        variances = np.empty(n)
        kalman(rows, weights, spread, np.zeros((height, weights.shape[1])), errors, variances)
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


@kernel("Tuple((f8[::1], f8, i8, f8))(f8[:, ::1], i8, f8[::1], i8[::1], f8[::1], f8, i8, f8)")
def estimate(
    data: Floats,
    period: int,
    differences: Floats,
    form: Ints,
    partials: Floats,
    tolerance: float,
    iterations: int,
    to_beat: float,
) -> tuple[Floats, float, int, float]:
    """Levenberg-Marquardt from `partials`, in place. Gives the coefficients, the deviance, the number of
    errors in it, and the gain that a further step promises. It gives up once `to_beat` is out of reach.
    """
    n, terms, size = data.shape[1], form[4], partials.size
    arma = size - terms
    # Row `arma` of `columns` is the errors; the rows before and after it become their derivatives.
    columns, rows = np.zeros((size + 2, n)), np.zeros((terms + 1, n))
    errors, jacobian = columns[size + 1], columns[1:]
    square, box = np.zeros((2 * size, size)), np.zeros((4, size))
    gram, scratch = square[:size], square[size:]
    lower, upper, gradient, trial = box[0], box[1], box[2], box[3]
    for i in range(size):
        trial[i] = partials[i]
    for term in range(terms):
        for t in range(n):
            rows[term + 1, t] = -data[term + 1, t]

    squares, predicted, damping, count, promise = math.inf, 1.0, 1e-3 if arma else 0.0, n, 0.0
    for iteration in range(iterations):
        for t in range(n):
            rows[0, t] = data[0, t]
        for term in range(terms):
            for t in range(n):
                rows[0, t] += trial[arma + term] * rows[term + 1, t]
        count = _whiten(rows, period, differences, form, trial, columns[arma:])
        reached = dot(columns[arma], columns[arma], count)
        if iteration:
            damping = adapt_damping(damping, (squares - reached) / predicted)
        if reached < squares:
            squares = reached
            for t in range(count):
                errors[t] = columns[arma, t]
            for i in range(size):
                partials[i] = trial[i]
                lower[i], upper[i] = -math.inf, math.inf
            for i in range(arma):
                lower[i] = partials[i] - STRIDE * (LARGEST_PARTIAL + partials[i])
                upper[i] = partials[i] + STRIDE * (LARGEST_PARTIAL - partials[i])
                trial[i] += NUDGE
                _whiten(rows[:1], period, differences, form, trial, jacobian[i:])
                trial[i] = partials[i]
                for t in range(count):
                    jacobian[i, t] = (jacobian[i, t] - errors[t]) * (1.0 / NUDGE)
            normal_equations(jacobian, errors, size, count, gram, gradient)
        predicted, damping = downhill_step(gram, gradient, partials, box, damping, scratch, trial)
        promise = count * predicted / squares if squares > count * ROUNDING else 0.0
        hopeless = count * math.log(squares / count) - PATIENCE * promise > to_beat + SLACK
        if promise < tolerance or (hopeless and iteration > 0):
            break

    coefficients = np.empty(size)
    from_partials(partials, form, coefficients)
    deviance = count * math.log(ROUNDING if squares < count * ROUNDING else squares / count)
    return coefficients, deviance, count, promise


@kernel()
def _near_unit_root(coefficients: Floats, form: Ints) -> bool:
    """The seasonal MA part is exempt: its unit root only says that a differenced season is fixed."""
    near = False
    for block in range(3):
        near |= not roots_beyond(coefficients, block_start(form, block), form[block], ROOT_MARGIN)
    return near


@kernel()
def _carry_over(partials: Floats, form: Ints, new_form: Ints) -> Floats:
    """A start for `new_form`: the parameters that it shares with `form`, and zero for the others.

    Plain AR and MA parts together start afresh: from a neighbour's peak they stall where roots cancel.
    """
    carried = np.zeros(block_start(new_form, 5))
    for block in range(2 if new_form[0] and new_form[1] else 0, 5):
        for i in range(form[block] if form[block] < new_form[block] else new_form[block]):
            carried[block_start(new_form, block) + i] = partials[block_start(form, block) + i]
    return carried


@kernel()
def _cost(k: int, count: int, penalty: float, corrected: bool) -> float:
    if count <= k + 1:
        return REJECTED * k
    return penalty * k + (2.0 * k * (k + 1) / (count - k - 1) if corrected else 0.0)


@kernel("Tuple((i8[::1], f8[::1], f8))(f8[:, ::1], i8, f8[::1], i8[:, ::1], i8[:, ::1], i8[:, ::1], f8, b1)")
def search(
    data: Floats,
    period: int,
    differences: Floats,
    limits: Ints,
    openings: Ints,
    moves: Ints,
    penalty: float,
    corrected: bool,
) -> tuple[Ints, Floats, float]:
    """The best form within `limits` (lowest and highest), its partials and its criterion.

    Hyndman and Khandakar's search: try the `openings`, which are counted from the lowest form, then take
    `moves` from the best form for as long as one helps. A parameter costs `penalty`; `corrected` makes AICc.
    """
    forms = np.zeros((2, 5), np.int64)
    best, form = forms[0], forms[1]
    best_partials, best_score = np.zeros(0), math.inf
    distinct = 1
    for block in range(5):
        distinct *= limits[1, block] - limits[0, block] + 1
    tried = np.zeros(distinct)
    position, opening_count, count = 0, openings.shape[0], data.shape[1]
    while position < opening_count + moves.shape[0]:
        code = 0
        for block in range(5):
            lowest, span = limits[0, block], limits[1, block] - limits[0, block]
            if position < opening_count:
                step = openings[position, block]
            else:
                step = best[block] + moves[position - opening_count, block] - lowest
            step = 0 if step < 0 else span if step > span else step
            form[block], code = lowest + step, code * (span + 1) + step
        position += 1
        if tried[code]:
            continue
        tried[code] = 1.0

        partials = _carry_over(best_partials, best, form)
        k = partials.size + 1
        to_beat = best_score - _cost(k, count, penalty, corrected)
        coefficients, deviance, count, _ = estimate(
            data, period, differences, form, partials, SEARCH_TOLERANCE, SEARCH_ITERATIONS, to_beat
        )
        score = deviance + _cost(k, count, penalty, corrected)
        if score < best_score and _near_unit_root(coefficients, form):
            score += REJECTED
        if score < best_score:
            best_partials, best_score = partials, score
            for block in range(5):
                best[block] = form[block]
            if position > opening_count:
                position = opening_count
    return best, best_partials, best_score


@kernel(
    "Tuple((f8[:, ::1], f8[::1], f8[:, ::1], f8[:, :, ::1], f8[:, ::1]))"
    "(f8[:, ::1], i8, f8[::1], i8[::1], f8[::1], f8[:, :, ::1], f8[:, ::1])"
)
def predict(
    rows: Floats,
    period: int,
    differences: Floats,
    form: Ints,
    coefficients: Floats,
    spread: Floats,
    states: Floats,
) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    """One-step predictions of undifferenced rows and their variances; NaN in row 0 makes them forecasts.

    Also gives the filter's weights, `spread` and `states`. Pass the last two back to carry on, or empty.
    """
    ar, ma = expand(coefficients, form, period)
    weights, first_spread = start_kalman(ar, ma, differences)
    if states.size == 0:
        spread, states = first_spread, np.zeros((rows.shape[0], weights.shape[1]))
    predictions, variances = np.zeros(rows.shape), np.empty(rows.shape[1])
    kalman(rows, weights, spread, states, predictions, variances)
    return predictions, variances, weights, spread, states
