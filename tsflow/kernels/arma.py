"""Lag polynomials and autocovariances of a seasonal ARMA process.

A polynomial is the array (1, c1, c2...) of 1 + c1 B + c2 B^2..., so AR coefficients appear negated.
A form is the array (p, q, P, Q, regression terms), and parameters lie in blocks of those sizes.
"""

import numpy as np

from tsflow.kernels.compiling import kernel
from tsflow.kernels.linear import Floats, Ints, vector

SETTLED = 1e-12  # once a filter knows the state this well, its gains no longer change


@kernel(cold=True)
def from_partials(partials: Floats, form: Ints, coefficients: Floats) -> None:
    """Durbin-Levinson on each block: partial autocorrelations in (-1, 1) give roots outside the circle."""
    start = 0
    for block in range(4):
        for k in range(form[block]):
            partial = partials[start + k]
            coefficients[start + k] = partial
            for j in range((k + 1) // 2):
                first, last = coefficients[start + j], coefficients[start + k - 1 - j]
                coefficients[start + j] = first + partial * last
                coefficients[start + k - 1 - j] = last + partial * first
        start += form[block]
    for i in range(start, start + form[4]):
        coefficients[i] = partials[i]


@kernel(cold=True)
def expand(coefficients: Floats, form: Ints, period: int) -> tuple[Floats, Floats]:
    """The AR and the MA polynomial, each the product of its plain and its seasonal one."""
    split = form[0] + form[2] * period + 1
    products = vector(split + form[1] + form[3] * period + 1)
    for side in range(2):
        plain, seasonal = side * form[0], form[0] + form[1] + side * form[2]
        for j in range(form[side + 2] + 1):
            factor, lag = coefficients[seasonal + j - 1] if j else 1.0, side * split + j * period
            products[lag] += factor
            for i in range(form[side]):
                products[lag + i + 1] += factor * coefficients[plain + i]
    return products[:split], products[split:]


@kernel()
def step_down(polynomial: Floats) -> Floats:
    """Durbin-Levinson in reverse. Row k, of k + 1 elements, starts at k (k + 1) / 2 and ends in a partial."""
    degree = polynomial.size - 1
    rows = vector((degree + 1) * (degree + 2) // 2)
    start = degree * (degree + 1) // 2
    for j in range(degree + 1):
        rows[start + j] = polynomial[j]
    for k in range(degree, 0, -1):
        above, below = rows[start:], rows[start - k :]
        partial = above[k]
        scale = 1.0 / (1.0 - partial * partial)
        for j in range(k):
            below[j] = (above[j] - partial * above[k - j]) * scale
        start -= k
    return rows


@kernel(fastmath={"reassoc", "contract"})
def ar_autocovariances(ar: Floats, count: int) -> Floats:
    """Lags 0 to `count` - 1 of the pure autoregression with unit shocks."""
    degree = ar.size - 1
    rows = step_down(ar)
    covariances = vector(count)
    explained = 1.0
    for k in range(1, degree + 1):
        partial = rows[k * (k + 3) // 2]
        explained *= 1.0 - partial * partial
    covariances[0] = 1.0 / explained
    for lag in range(1, count):
        k = lag if lag < degree else degree
        start, total = k * (k + 1) // 2, 0.0
        for j in range(k, 0, -1):
            weight = rows[np.uint64(start + j)]  # unsigned, so that numba checks for no negative index
            total -= weight * covariances[np.uint64(lag - j)]
        covariances[lag] = total
    return covariances


@kernel()
def state_covariances(ar: Floats, ma: Floats, covariances: Floats) -> None:
    """The covariance of each element of the stationary state with the first, added to zeros.

    The state is Harvey's: element i is what the past and present contribute to the value i steps on.
    """
    size = ma.size if ma.size >= ar.size else ar.size - 1
    pure = ar_autocovariances(ar, size + ma.size - 1)
    weights = vector(ma.size)  # the moving average's own autocovariances
    for j in range(ma.size):
        if ma[j] != 0.0:
            for lag in range(np.uint64(ma.size - j)):
                weights[lag] += ma[j] * ma[np.uint64(j) + lag]
    for lag in range(ma.size):
        if weights[lag] != 0.0:
            weight = weights[lag] * (1.0 if lag else 0.5)
            for i in range(size):
                covariances[i] += weight * (pure[i + lag] + pure[abs(i - lag)])
    for i in range(size):
        pure[i] = covariances[i]
    for lag in range(1, ar.size):
        if ar[lag] != 0.0:
            for i in range(size - lag):
                covariances[i + lag] += ar[lag] * pure[i]
