"""The Kalman filter of an ARIMA model, for series with gaps and for forecasts. The shock's variance is 1."""

import math

import numpy as np

from tsflow.kernels.arma import SETTLED, state_covariances
from tsflow.kernels.compiling import kernel
from tsflow.kernels.linear import LANES, Floats, matrix, vector

DIFFUSE = 1e-7  # a smaller diffuse variance is rounding


@kernel(cold=True)
def start_kalman(ar: Floats, ma: Floats, differences: Floats) -> tuple[Floats, Floats]:
    """The weights (AR with the differences multiplied in, and MA) and the first covariance's upper triangles.

    The upper square is for the ARMA part, which starts stationary. The lower one is for the values that
    differencing consumes, which start wholly unknown.
    """
    consumed = differences.size - 1
    size = (ar.size - 1 + consumed if ar.size + consumed > ma.size else ma.size) + LANES - 1
    size += 1 - size % LANES  # elements that stay zero fill the last vector, and one more is shifted in
    weights, spread = matrix(2, size), matrix(2 * size, size)
    feedback, shock, known = weights[0], weights[1], spread[:size]
    for i in range(ma.size):
        shock[i] = ma[i]
    for i in range(1, ar.size):
        feedback[i - 1] = -ar[i]
    first = known[0]
    state_covariances(ar, ma, first)
    for i in range(size - 2, 0, -1):
        for j in range(i, size - 1):
            carried = feedback[i] * (first[j + 1] + feedback[j] * first[0]) + feedback[j] * first[i + 1]
            known[i, j] = known[i + 1, j + 1] + carried + shock[i] * shock[j]
    for lag in range(consumed):
        for i in range(ar.size):
            feedback[lag + i] -= ar[i] * differences[lag + 1]
            if ar[i] != 0.0:
                for j in range(i, ar.size):
                    spread[size + lag + i, lag + j] += ar[i] * ar[j]
    return weights, spread


@kernel(fastmath={"contract"}, inline=True)
def _advance_row(
    spread: Floats, i: int, below: Floats, gains: Floats, shock: Floats, shocked: float, first: Floats
) -> None:
    """`below` is `spread` again, and `first` a copy of its first row."""
    by_gain, by_first, by_shock = gains[i] * first[0] - first[i + 1], gains[i], shock[i] * shocked
    for j in range(np.uint64(i - i % LANES), np.uint64(gains.size)):
        later = j + np.uint64(1)
        spread[i, j] = (
            below[i + 1, later] + by_gain * gains[j] - by_first * first[later] + by_shock * shock[j]
        )


@kernel(inline=True)
def _advance(spread: Floats, gains: Floats, shock: Floats, shocked: float, first: Floats) -> float:
    """Move a covariance one step on, for a next state of shift(state) - gains * state[0] + shock.

    Returns the sum of the variances, less the new shock's.
    """
    for j in range(first.size):
        first[j] = spread[0, j]
    doubt = 0.0
    for i in range(gains.size):
        _advance_row(spread, i, spread, gains, shock, shocked, first)
        doubt += spread[i, i] - shocked * shock[i] * shock[i]
    return doubt


@kernel(fastmath={"contract"})
def kalman(rows: Floats, weights: Floats, spread: Floats, predictions: Floats, variances: Floats) -> None:
    """One-step predictions of each row, skipping the times at which row 0 is NaN. A step costs O(state^2).

    The start is exactly diffuse: a value that only pins it down has an infinite variance.
    """
    feedback, shock, size = weights[0], weights[1], weights.shape[1] - 1
    known, unknown = spread[: size + 1], spread[size + 1 :]
    gains, first, states = vector(size), vector(size + 1), matrix(rows.shape[0], size + 1)
    diffuse, settled = True, False
    for t in range(rows.shape[1]):
        observed = not math.isnan(rows[0, t])
        pinning = diffuse and unknown[0, 0] > DIFFUSE
        variances[t] = math.inf if pinning else known[0, 0]
        source = size + 1 if pinning else 0
        precision = 1.0 / spread[source, 0]
        for i in range(size):
            gains[i] = spread[source, i + 1] * precision if observed else -feedback[i]
        for row in range(rows.shape[0]):
            predictions[row, t] = predicted = states[row, 0]
            value = rows[row, t] if observed else predicted
            for i in range(size):
                states[row, i] = states[row, i + 1] + feedback[i] * value + gains[i] * (value - predicted)
        if not (settled and observed):
            doubt = _advance(known, gains, shock, 1.0, first)
            diffuse = diffuse and _advance(unknown, gains, shock, 0.0, first) > DIFFUSE
            settled = doubt < SETTLED and not diffuse


@kernel(cold=True)
def whiten_across_gaps(rows: Floats, ar: Floats, ma: Floats, differences: Floats, errors: Floats) -> int:
    """Writes one-step errors on which least squares is maximum likelihood, and returns their count."""
    weights, spread = start_kalman(ar, ma, differences)
    variances, count, logs = vector(rows.shape[1]), 0, 0.0
    kalman(rows, weights, spread, errors, variances)
    for t in range(variances.size):
        if variances[t] < math.inf and not math.isnan(rows[0, t]):
            logs += math.log(variances[t])
            for row in range(rows.shape[0]):
                errors[row, count] = (rows[row, t] - errors[row, t]) / math.sqrt(variances[t])
            count += 1
    scale = math.exp(0.5 * logs / count)
    for row in range(rows.shape[0]):
        for t in range(count):
            errors[row, t] *= scale
    return count
