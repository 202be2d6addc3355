"""Levenberg-Marquardt inside a box: the one optimiser of ARIMA, ETS, Theta, CES and TBATS.

It minimises a deviance, the count of errors times the log of their sum of squares. A model supplies
`evaluate(problem, trial, best, system)`, which gives the deviance at `trial` and, if that is below `best`,
calls `linearise` to fill `system`. That holds the lower triangle of J'J, and J'r in its last row.
"""

import math
from collections.abc import Callable
from typing import Any

from tsflow.kernels.compiling import kernel
from tsflow.kernels.linear import Floats, copy_into, dot, matrix, solve_symmetric, vector

Evaluate = Callable[[Any, Floats, float, Floats], float]
LOWER, UPPER = range(2)  # the rows of a box
NUDGE = 1e-7  # for finite differences of a value near 1: about the root of the rounding error
PATIENCE = 20.0  # steps that a search is granted, at its promised gain, before it counts as hopeless


@kernel()
def linearise(columns: Floats, errors: Floats, length: int, weight: float, system: Floats) -> None:
    """`columns` are the errors' derivatives. `weight` is 1 over their variance, or 0 to end a search."""
    size = system.shape[1]
    for i in range(size):
        system[size, i] = weight * dot(columns[i], errors, length)
        for j in range(i + 1):
            system[i, j] = weight * dot(columns[i], columns[j], length)


@kernel(cold=True)
def bounded_step(system: Floats, point: Floats, box: Floats, damping: float, trial: Floats) -> float:
    """One damped Gauss-Newton step from `point` into `trial`. Returns the fall that it predicts."""
    size = point.size
    damped = matrix(size, size)
    for i in range(size):
        for j in range(i):
            damped[i, j] = system[i, j]
        trial[i] = -system[size, i]
        blocked = point[i] <= box[LOWER, i] if trial[i] < 0.0 else point[i] >= box[UPPER, i]
        damped[i, i] = 0.0 if blocked else system[i, i] * (1.0 + damping)  # a zero pivot holds it still
    solve_symmetric(damped, trial, size)
    fall = 0.0
    for i in range(size):
        moved, lower, upper = point[i] + trial[i], box[LOWER, i], box[UPPER, i]
        trial[i] = lower if moved < lower else upper if moved > upper else moved
        step = trial[i] - point[i]
        fall -= step * (2.0 * system[size, i] + system[i, i] * step)
        for j in range(i):
            fall -= 2.0 * step * system[i, j] * (trial[j] - point[j])
    return fall


@kernel()
def _adapted(damping: float, achieved: float) -> float:
    """A trust region's usual rule. `achieved` is the fall as a share of the predicted one, or NaN."""
    if achieved > 0.7:
        return damping * 0.25
    if achieved >= 0.3:
        return damping
    return damping * 2.0 + 0.03 if achieved > 0.0 else damping * 4.0 + 0.05


@kernel(cold=True)
def minimise(
    evaluate: Evaluate,
    problem: Any,
    point: Floats,
    box: Floats,
    tolerance: float,
    iterations: int,
    to_beat: float,
) -> tuple[float, float]:
    """Move `point` downhill until a step promises less than `tolerance`, or `to_beat` is out of reach.

    Returns the deviance, which is infinite if the start has none, and the last promise.
    """
    system, trial = matrix(point.size + 1, point.size), vector(point.size)
    copy_into(trial, point)
    best, promise, damping = math.inf, math.inf, 1e-3
    for iteration in range(iterations):
        reached = evaluate(problem, trial, best, system)
        if iteration:
            damping = _adapted(damping, (best - reached) / promise)
        if reached < best:
            best = reached
            copy_into(point, trial)
        while True:  # a step that the box cuts short can point uphill
            promise = bounded_step(system, point, box, damping, trial)
            if not (promise < 0.0 and damping < 1e6):
                break
            damping = damping * 4.0 + 0.01
        if not promise > tolerance or (iteration > 0 and best - PATIENCE * promise > to_beat):
            break
    return best, promise
