"""TBATS (De Livera, Hyndman and Snyder, 2011): its filter, and estimating one form by least squares.

A step costs O(state), since the transition is a rotation for each harmonic plus a rank-one update.
Seeds are the level, the slope, each harmonic's value, then each harmonic's conjugate.
"""

import math
from typing import Any

import numpy as np

from tsflow.kernels.arma import from_partials
from tsflow.kernels.compiling import kernel
from tsflow.kernels.linear import Floats, Ints, dot, matrix, vector
from tsflow.kernels.marquardt import NUDGE, linearise, minimise

# A system lists these, then the harmonics' gains in the order of the seeds. There are 3 AR and 2 MA lags.
POWER, ALPHA, BETA, PHI, AR, MA, GAINS = 0, 1, 2, 3, 4, 7, 9
# Parameters start alike, but with BETA as a share of ALPHA and with partial autocorrelations.
# At GAINS they have one gamma for each period, and they end with the seeds.
LAGS = np.array([MA - AR, GAINS - MA, 0, 0, 0])  # as an ARMA form
ROUNDING = 1e-20  # a smaller mean squared error is a perfect fit


@kernel("void(f8[::1], f8[::1], f8[::1], f8[::1], f8[::1])", fastmath={"reassoc", "contract"})
def predict(y: Floats, angles: Floats, system: Floats, seeds: Floats, predictions: Floats) -> None:
    """One-step predictions. NaN in `y` makes them forecasts."""
    count = angles.size
    work = matrix(4, count)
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
    system = vector(GAINS + 2 * angles.size)
    from_partials(parameters[AR:], LAGS, system[AR:])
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
def _errors(problem: Any, errors: Floats) -> int:
    """The observed points' errors, and their count. `y` is the last call's series, then its power."""
    data, unit, angles, owners, parameters, _, y, _ = problem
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


@kernel()
def _evaluate(problem: Any, trial: Floats, best: float, system: Floats) -> float:
    _, _, _, _, parameters, free, _, columns = problem
    errors = columns[trial.size]
    for i in range(trial.size):
        parameters[free[i]] = trial[i]
    count = _errors(problem, errors)
    variance = dot(errors, errors, count) / count
    deviance = count * math.log(ROUNDING if variance < ROUNDING else variance)
    if deviance < best:
        for i in range(trial.size - 1, -1, -1):  # the power last, so that `y` is transformed only once more
            parameters[free[i]] += NUDGE
            _errors(problem, columns[i])
            parameters[free[i]] = trial[i]
            for t in range(count):
                columns[i, t] = (columns[i, t] - errors[t]) * (1.0 / NUDGE)
        linearise(columns, errors, count, 0.0 if variance < ROUNDING else 1.0 / variance, system)
    return deviance


@kernel("UniTuple(f8, 2)(f8[::1], f8, f8[::1], i8[::1], f8[::1], i8[::1], f8[:, ::1], f8, i8, f8)")
def estimate(
    data: Floats,
    unit: float,
    angles: Floats,
    owners: Ints,
    parameters: Floats,
    free: Ints,
    box: Floats,
    tolerance: float,
    iterations: int,
    to_beat: float,
) -> tuple[float, float]:
    """Improve the `free` parameters in place. Returns the deviance and the gain that is left.

    With a `unit`, `data` are centred logarithms, and the model sees their Box-Cox transform in that unit.
    """
    y, point = vector(data.size + 1), vector(free.size)
    y[data.size] = math.nan
    for i in range(free.size):
        point[i] = parameters[free[i]]
    problem = data, unit, angles, owners, parameters, free, y, matrix(free.size + 1, data.size)
    result = minimise(_evaluate, problem, point, box, tolerance, iterations, to_beat)
    for i in range(free.size):
        parameters[free[i]] = point[i]
    return result
