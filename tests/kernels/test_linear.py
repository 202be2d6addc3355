import math

import numba
import numpy as np
import pytest
from scipy.optimize import least_squares

from tsflow.kernels.compiling import kernel
from tsflow.kernels.linear import solve_symmetric
from tsflow.kernels.linear import vector as zeros
from tsflow.kernels.marquardt import bounded_step, linearise, minimise


@numba.njit
def solve(gram, vector):
    solve_symmetric(gram, vector, vector.size)
    return vector


@numba.njit
def step(system, box, point, trial):
    return bounded_step(system, point, box, 0.0, trial)


@kernel()
def decay_deviance(problem, trial, best, system):
    times, y, errors, columns = problem
    squares = 0.0
    for t in range(y.size):
        columns[0, t] = math.exp(-trial[1] * times[t])
        columns[1, t] = -trial[0] * times[t] * columns[0, t]
        errors[t] = trial[0] * columns[0, t] - y[t]
        squares += errors[t] * errors[t]
    if y.size * math.log(squares) < best:
        linearise(columns, errors, y.size, y.size / squares, system)
    return y.size * math.log(squares)


@numba.njit
def fit_decay(problem, point, box):
    return minimise(decay_deviance, problem, point, box, 1e-12, 100, math.inf)


def test_least_squares_matches_numpy_and_ignores_a_repeated_column():
    rng = np.random.default_rng(0)
    columns, target = rng.normal(size=(4, 30)), rng.normal(size=30)
    expected = np.linalg.lstsq(columns.T, target)[0]

    repeated = columns[[0, 1, 0, 2, 3]]
    solution = solve(repeated @ repeated.T, repeated @ target)

    assert solution == pytest.approx(np.insert(expected, 2, 0.0))


def test_a_step_holds_a_blocked_parameter_and_optimises_the_other():
    system, trial = np.array([[2.0, 1.0], [1.0, 4.0], [1.0, -2.0]]), np.zeros(2)

    fall = step(system, np.array([[0.0, -9.0], [9.0, 9.0]]), np.zeros(2), trial)

    assert trial == pytest.approx([0.0, 0.5])
    assert fall == pytest.approx(1.0)


@pytest.mark.parametrize("highest_rate", [5.0, 0.5])
def test_the_optimiser_finds_scipys_minimum_inside_a_box_or_on_its_edge(highest_rate):
    times = np.linspace(0, 4, 30)
    y = 3 * np.exp(-0.8 * times) + np.random.default_rng(0).normal(0, 0.05, 30)
    point, box = np.array([1.0, 0.1]), np.array([[0.0, 0.0], [9.0, highest_rate]])
    expected = least_squares(lambda x: x[0] * np.exp(-x[1] * times) - y, point, bounds=box, xtol=1e-14)

    deviance, _ = fit_decay((times, y, np.empty(30), np.empty((2, 30))), point, box)

    assert point == pytest.approx(expected.x, rel=1e-5)
    assert deviance == pytest.approx(30 * math.log(2 * expected.cost))


def test_an_inline_kernel_may_not_make_an_array_that_nothing_would_free():
    @kernel(inline=True)
    def leaking(size):
        return zeros(size).size

    with pytest.raises(TypeError, match="never free"):
        numba.njit(lambda: leaking(3))()
