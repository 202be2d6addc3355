"""Small dense linear algebra for least squares. NumPy's would make numba import SciPy.

Arrays may be larger than `size` and `length`, so that one allocation serves a whole search.
"""

import math

import numpy as np
from numpy.typing import NDArray

from tsflow.kernels.compiling import kernel

Floats = NDArray[np.float64]  # kernels import nothing from the rest of tsflow
Ints = NDArray[np.int64]

DEPENDENT = 1e-13  # a pivot this small, relative to its diagonal, marks a combination of earlier columns


@kernel(fastmath={"reassoc", "contract"})
def dot(first: Floats, second: Floats, length: int) -> float:
    total = 0.0
    for t in range(length):
        total += first[t] * second[t]
    return total


@kernel()
def normal_equations(
    columns: Floats, target: Floats, size: int, length: int, gram: Floats, moments: Floats
) -> None:
    """X'X (its lower triangle) into `gram` and X'target into `moments`, where `columns` is X transposed."""
    for i in range(size):
        moments[i] = dot(columns[i], target, length)
        for j in range(i + 1):
            gram[i, j] = dot(columns[i], columns[j], length)


@kernel()
def solve_symmetric(gram: Floats, vector: Floats, size: int) -> None:
    """Solve by Cholesky, in place: `vector` becomes the solution and the lower triangle of `gram` its factor.

    An unknown that earlier ones already determine is set to zero, as is its diagonal element.
    """
    for i in range(size):
        for j in range(i + 1):
            rest = gram[i, j]
            for k in range(j):
                rest -= gram[i, k] * gram[j, k]
            if j < i:
                gram[i, j] = rest / gram[j, j] if gram[j, j] > 0.0 else 0.0
                vector[i] -= gram[i, j] * vector[j]
            else:
                gram[i, i] = math.sqrt(rest) if rest > DEPENDENT * gram[i, i] else 0.0
        vector[i] = vector[i] / gram[i, i] if gram[i, i] > 0.0 else 0.0
    for i in range(size - 1, -1, -1):
        vector[i] = vector[i] / gram[i, i] if gram[i, i] > 0.0 else 0.0
        for j in range(i):
            vector[j] -= gram[i, j] * vector[i]


@kernel()
def bounded_step(
    gram: Floats,
    gradient: Floats,
    point: Floats,
    lower: Floats,
    upper: Floats,
    damping: float,
    size: int,
    scratch: Floats,
    trial: Floats,
) -> float:
    """One Levenberg-Marquardt step from `point` into `trial`, inside the box `lower` to `upper`.

    `gram` and `gradient` are J'J and J'r from `normal_equations`, and stay as they are. `scratch` is
    shaped like `gram`. Returns the fall in the sum of squares that the linear model predicts.
    """
    for i in range(size):
        for j in range(i):
            scratch[i, j] = gram[i, j]
        blocked = point[i] <= lower[i] if gradient[i] > 0.0 else point[i] >= upper[i]
        scratch[i, i] = 0.0 if blocked else gram[i, i] * (1.0 + damping)  # a zero pivot holds it still
        trial[i] = -gradient[i]
    solve_symmetric(scratch, trial, size)
    fall = 0.0
    for i in range(size):
        moved = point[i] + trial[i]
        trial[i] = lower[i] if moved < lower[i] else upper[i] if moved > upper[i] else moved
        step = trial[i] - point[i]
        fall -= step * (2.0 * gradient[i] + gram[i, i] * step)
        for j in range(i):
            fall -= 2.0 * step * gram[i, j] * (trial[j] - point[j])
    return fall
