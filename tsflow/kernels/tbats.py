"""TBATS (De Livera, Hyndman and Snyder, 2011): its filter, and estimating one form by least squares.

A step costs O(state), since the transition is a rotation for each harmonic plus a rank-one update.
Seeds are the level, the slope, each harmonic's value, then each harmonic's conjugate.
"""

import math

import numpy as np

from tsflow.kernels.arma import from_partials
from tsflow.kernels.compiling import kernel
from tsflow.kernels.linear import Floats, Ints, dot, normal_equations
from tsflow.kernels.marquardt import adapt_damping, downhill_step

# A system lists these, then the harmonics' gains in the order of the seeds. There are 3 AR and 2 MA lags.
POWER, ALPHA, BETA, PHI, AR, MA, GAINS = 0, 1, 2, 3, 4, 7, 9
# Parameters start alike, but with BETA as a share of ALPHA and with partial autocorrelations.
# At GAINS they have one gamma for each period, and they end with the seeds.
NUDGE = 1e-7
ROUNDING = 1e-20  # a smaller mean squared error is a perfect fit


@kernel("void(f8[::1], f8[::1], f8[::1], f8[::1], f8[::1])", fastmath={"reassoc", "contract"})
def predict(y: Floats, angles: Floats, system: Floats, seeds: Floats, predictions: Floats) -> None:
    """One-step predictions. NaN in `y` makes them forecasts."""
    count = angles.size
    work = np.empty((4, count))
    cosines, sines, values, conjugates = work[0], work[1], work[2], work[3]
    gains, conjugate_gains = system[GAINS:], system[GAINS + count :]
    level, slope, season = seeds[0], seeds[1], 0.0
    for j in range(count):
        cosines[j], sines[j] = math.cos(angles[j]), math.sin(angles[j])
        values[j], conjugates[j] = seeds[2 + j], seeds[2 + count + j]
        season += values[j]
    alpha, beta, phi = system[ALPHA], system[BETA], system[PHI]
    ar1, ar2, ar3, ma1, ma2 = system[AR], system[AR + 1], system[AR + 2], system[MA], system[MA + 1]
    deviation1 = deviation2 = deviation3 = error1 = error2 = 0.0
    for t in range(y.size):
        carried = ar1 * deviation1 + ar2 * deviation2 + ar3 * deviation3 + ma1 * error1 + ma2 * error2
        predictions[t] = predicted = level + phi * slope + season + carried
        error1, error2 = 0.0 if math.isnan(y[t]) else y[t] - predicted, error1
        deviation1, deviation2, deviation3 = carried + error1, deviation1, deviation2
        level += phi * slope + alpha * deviation1
        slope = phi * slope + beta * deviation1
        season = 0.0
        for j in range(count):
            value, conjugate = values[j], conjugates[j]
            values[j] = turned = cosines[j] * value + sines[j] * conjugate + gains[j] * deviation1
            conjugates[j] = cosines[j] * conjugate - sines[j] * value + conjugate_gains[j] * deviation1
            season += turned


@kernel("f8[::1](f8[::1], f8[::1], i8[::1])")
def build_system(parameters: Floats, angles: Floats, owners: Ints) -> Floats:
    """`owners` give each harmonic's period.

    The paper gives all harmonics of a period the same two gains, which is unstable for some of them unless
    both are near zero. Here they share the gain's size. Its direction is the one in which the harmonic's
    root moves straight into the unit circle, given what level and slope do at that frequency.
    """
    system, lags = np.zeros(GAINS + 2 * angles.size), np.zeros(5, np.int64)
    lags[0], lags[1] = MA - AR, GAINS - MA
    from_partials(parameters[AR:], lags, system[AR:])
    for lag in range(AR, MA):
        system[lag] = -system[lag]
    alpha, beta, phi = parameters[ALPHA], parameters[ALPHA] * parameters[BETA], parameters[PHI]
    system[POWER], system[ALPHA], system[BETA], system[PHI] = parameters[POWER], alpha, beta, phi
    for j in range(angles.size):
        turn = complex(math.cos(angles[j]), math.sin(angles[j]))
        direction = turn * (1.0 + (alpha + beta * phi * turn / (turn - phi)) / (turn - 1.0))
        size = parameters[GAINS + owners[j]] / abs(direction)
        system[GAINS + j], system[GAINS + angles.size + j] = size * direction.real, -size * direction.imag
    return system


@kernel()
def _errors(
    data: Floats, unit: float, angles: Floats, owners: Ints, parameters: Floats, y: Floats, errors: Floats
) -> int:
    """The observed points' errors, and their count. `y` is the last call's series, then its power."""
    n, power = data.size, parameters[POWER]
    if power != y[n]:
        y[n] = power
        for t in range(n):
            y[t] = (math.expm1(power * data[t]) / power if unit and power else data[t]) / (unit or 1.0)
    seeds = parameters[parameters.size - 2 - 2 * angles.size :]
    predict(y[:n], angles, build_system(parameters, angles, owners), seeds, errors)
    count = 0
    for t in range(n):
        if not math.isnan(y[t]):
            errors[count] = y[t] - errors[t]
            count += 1
    return count


@kernel("UniTuple(f8, 2)(f8[::1], f8, f8[::1], i8[::1], f8[::1], i8[::1], f8[:, ::1], f8, i8)")
def estimate(
    data: Floats,
    unit: float,
    angles: Floats,
    owners: Ints,
    parameters: Floats,
    free: Ints,
    limits: Floats,
    tolerance: float,
    iterations: int,
) -> tuple[float, float]:
    """Levenberg-Marquardt on the `free` parameters, in place. Gives the sum of squares and the gain left.

    With a `unit`, `data` are centred logarithms, and the model sees their Box-Cox transform in that unit.
    """
    size = free.size
    columns, vectors, square = (
        np.zeros((size + 2, data.size + 1)),
        np.zeros((3, size)),
        np.zeros((2 * size, size)),
    )
    errors, y, gram, scratch = columns[size], columns[size + 1], square[:size], square[size:]
    gradient, point, trial = vectors[0], vectors[1], vectors[2]
    y[data.size] = math.nan
    for i in range(size):
        trial[i] = point[i] = parameters[free[i]]

    squares, predicted, damping, promise = math.inf, 1.0, 1e-6, 0.0
    for iteration in range(iterations):
        for i in range(size):
            parameters[free[i]] = trial[i]
        count = _errors(data, unit, angles, owners, parameters, y, errors)
        reached = dot(errors, errors, count)
        if iteration:
            damping = adapt_damping(damping, (squares - reached) / predicted)
        if reached < squares:
            squares = reached
            for i in range(
                size - 1, -1, -1
            ):  # the power last, so that the series is transformed once more only
                point[i] = trial[i]
                parameters[free[i]] += NUDGE
                _errors(data, unit, angles, owners, parameters, y, columns[i])
                parameters[free[i]] = trial[i]
                for t in range(count):
                    columns[i, t] = (columns[i, t] - errors[t]) * (1.0 / NUDGE)
            normal_equations(columns, errors, size, count, gram, gradient)
        predicted, damping = downhill_step(gram, gradient, point, limits, damping, scratch, trial)
        promise = count * predicted / squares if squares > count * ROUNDING else 0.0
        if promise < tolerance:
            break
    for i in range(size):
        parameters[free[i]] = point[i]
    return squares, promise
