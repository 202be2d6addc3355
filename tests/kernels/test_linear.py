import numba
import numpy as np
import pytest

from tsflow.kernels.linear import bounded_step, normal_equations, solve_symmetric


@numba.njit
def least_squares(columns, target):
    size, length = columns.shape
    gram, solution = np.zeros((size, size)), np.zeros(size)
    normal_equations(columns, target, size, length, gram, solution)
    solve_symmetric(gram, solution, size)
    return solution


@numba.njit
def step(gram, gradient, lower, upper):
    trial = np.zeros(2)
    fall = bounded_step(gram, gradient, np.zeros(2), lower, upper, 0.0, 2, np.zeros((2, 2)), trial)
    return trial, fall


def test_least_squares_matches_numpy_and_ignores_a_repeated_column():
    rng = np.random.default_rng(0)
    columns, target = rng.normal(size=(4, 30)), rng.normal(size=30)
    expected = np.linalg.lstsq(columns.T, target)[0]

    solution = least_squares(columns[[0, 1, 0, 2, 3]], target)

    assert solution == pytest.approx(np.insert(expected, 2, 0.0))


def test_a_step_holds_a_blocked_parameter_and_optimises_the_other():
    gram, gradient = np.array([[2.0, 1.0], [1.0, 4.0]]), np.array([1.0, -2.0])

    trial, fall = step(gram, gradient, np.array([0.0, -9.0]), np.array([9.0, 9.0]))

    assert trial == pytest.approx([0.0, 0.5])
    assert fall == pytest.approx(1.0)
