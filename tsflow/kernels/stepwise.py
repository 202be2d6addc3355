"""Stepwise regression on what a smoothed level and season leave of each column."""

import math

import numpy as np
from numpy.typing import NDArray

from tsflow.kernels.compiling import kernel
from tsflow.kernels.linear import Floats, matrix

SEASON_RATE = 0.02  # the least; until then a season is the mean of its cycles
DEPENDENT = 1e-8  # of a column's own sum of squares: with less left, others determine it


@kernel("void(f8[:, ::1], b1[::1], i8, f8[::1], f8[:, ::1])", fastmath={"contract"})
def innovations(
    columns: Floats, observed: NDArray[np.bool_], season: int, rates: Floats, out: Floats
) -> None:
    """Each column's one-step errors under additive smoothing, at its own rate for the level.

    They are zero at gaps, and where a phase is first seen.
    """
    width = columns.shape[1]
    states, counts = matrix(season + 1, width), matrix(season, 1)
    for t in range(columns.shape[0]):
        phase = t % season
        counts[phase, 0] += observed[t]
        count = counts[phase, 0]
        if not observed[t]:
            for j in range(width):
                out[t, j] = 0.0
            continue
        gain, learns = 1.0 / count if count * SEASON_RATE < 1.0 else SEASON_RATE, 1.0 if count > 1.0 else 0.0
        weight = math.sqrt(1.0 - 1.0 / count)  # early errors include that of the season's estimate
        for j in range(width):
            error, rate = columns[t, j] - states[season, j] - states[phase, j], learns * rates[j]
            states[season, j] += rate * error
            states[phase, j] += gain * (1.0 - rate) * error
            out[t, j] = weight * error


@kernel(fastmath={"contract"})
def _sweep(gram: Floats, k: int, sign: float) -> None:
    """Goodnight's sweep operator: `sign` 1 puts term `k` into the regression, and -1 takes it out."""
    pivot = gram[k, k]
    for i in range(gram.shape[0]):
        if i != k:
            share = gram[i, k] / pivot
            for j in range(gram.shape[0]):
                gram[i, j] -= share * gram[k, j]
            gram[i, k] = sign * share
    for j in range(gram.shape[0]):
        gram[k, j] *= sign / pivot
    gram[k, k] = -1.0 / pivot


@kernel("void(f8[:, ::1], f8[::1], f8[::1], f8, b1[::1])")
def select(gram: Floats, sizes: Floats, hurdles: Floats, rows: float, chosen: NDArray[np.bool_]) -> None:
    """From the `chosen` terms, drop and add until just those remain whose squared t passes their hurdle.

    The last row of `gram` is the target's, and ends up with the coefficients. `sizes` are the columns' sums
    of squares before any smoothing.
    """
    count = sizes.size
    floor = 1e-14 * gram[count, count] + 1e-300  # a perfect fit leaves rounding
    for k in range(count):
        chosen[k] = chosen[k] and gram[k, k] > DEPENDENT * sizes[k] and rows > 4.0
        if chosen[k]:
            _sweep(gram, k, 1.0)
            rows -= 1.0
    for _ in range(4 * count):
        squares = gram[count, count] if gram[count, count] > floor else floor
        worst, best, least, most = -1, -1, 1.0, 1.0
        for k in range(count):
            gain = gram[count, k] * gram[count, k] / abs(gram[k, k])
            if chosen[k]:
                merit = gain * rows / squares / hurdles[k]
                worst, least = (k, merit) if merit < least else (worst, least)
            elif gram[k, k] > DEPENDENT * sizes[k] and rows > 4.0:
                left = squares - gain if squares - gain > floor else floor
                merit = gain * (rows - 1.0) / left / hurdles[k]
                best, most = (k, merit) if merit > most else (best, most)
        k, sign = (worst, -1.0) if worst >= 0 else (best, 1.0)
        if k < 0:
            return
        _sweep(gram, k, sign)
        chosen[k], rows = not chosen[k], rows - sign
