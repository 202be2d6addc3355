"""Arrays and small dense linear algebra. NumPy's would make numba compile far more, and import SciPy."""

import math

import numpy as np
from numpy.typing import NDArray

from tsflow.kernels.compiling import kernel

Floats = NDArray[np.float64]  # kernels import nothing from the rest of tsflow
Ints = NDArray[np.int64]

LANES = 4  # values in a vector register
DEPENDENT = 1e-13  # a pivot this small, relative to its diagonal, marks a combination of earlier columns


@kernel()
def vector(size: int) -> Floats:
    """Zeros. numba compiles `np.zeros` anew for each kind of shape and caller, at 0.2 s each."""
    values = np.empty(size)
    for i in range(size):
        values[i] = 0.0
    return values


@kernel()
def matrix(height: int, width: int) -> Floats:
    values = np.empty((height, width))
    for i in range(height):
        for j in range(width):
            values[i, j] = 0.0
    return values


@kernel()
def copy_into(target: Floats, source: Floats) -> None:
    for i in range(source.size):
        target[i] = source[i]


@kernel(fastmath={"reassoc", "contract"})
def dot(first: Floats, second: Floats, length: int) -> float:
    total = 0.0
    for t in range(length):
        total += first[t] * second[t]
    return total


@kernel()
def solve_symmetric(gram: Floats, values: Floats, size: int) -> None:
    """Solve by Cholesky, in place: `values` become the solution and the lower triangle of `gram` its factor.

    An unknown that earlier ones already determine is set to zero, as is its diagonal element.
    """
    for i in range(size):
        for j in range(i + 1):
            rest = gram[i, j]
            for k in range(j):
                rest -= gram[i, k] * gram[j, k]
            if j < i:
                gram[i, j] = rest / gram[j, j] if gram[j, j] > 0.0 else 0.0
                values[i] -= gram[i, j] * values[j]
            else:
                gram[i, i] = math.sqrt(rest) if rest > DEPENDENT * gram[i, i] else 0.0
        values[i] = values[i] / gram[i, i] if gram[i, i] > 0.0 else 0.0
    for i in range(size - 1, -1, -1):
        values[i] = values[i] / gram[i, i] if gram[i, i] > 0.0 else 0.0
        for j in range(i):
            values[j] -= gram[i, j] * values[i]
