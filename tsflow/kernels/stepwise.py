"""Stepwise regression on what a smoothed level and season leave of each column."""

import math

import numpy as np
from numpy.typing import NDArray

from tsflow.kernels.compiling import kernel
from tsflow.kernels.linear import Floats, copy_into, matrix, vector

SEASON_RATE = 0.02  # the least; until then a season is the mean of its cycles
DEPENDENT = 1e-8  # of a column's own sum of squares: with less left, others determine it


@kernel("f8[:, ::1](f8[:, ::1], b1[::1], i8, f8)", fastmath={"contract"})
def innovations(series: Floats, observed: NDArray[np.bool_], season: int, rate: float) -> Floats:
    """Each row's one-step errors under additive smoothing: zero at gaps, and where a phase is first seen."""
    width = series.shape[0]
    errors, states, counts, phase = np.empty(series.shape), matrix(season + 1, width), vector(season), -1
    for t in range(observed.size):
        phase = phase + 1 if phase + 1 < season else 0
        if not observed[t]:
            for j in range(width):
                errors[j, t] = 0.0
            continue
        counts[phase] += 1.0
        share = 1.0 / counts[phase]
        level_rate = rate if share < 1.0 else 0.0
        season_rate = (share if share > SEASON_RATE else SEASON_RATE) * (1.0 - level_rate)
        weight = math.sqrt(1.0 - share)  # early errors include that of the season's estimate
        for j in range(width):
            error = series[j, t] - states[phase, j] - states[season, j]
            states[season, j] += level_rate * error
            states[phase, j] += season_rate * error
            errors[j, t] = weight * error
    return errors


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


@kernel("f8[::1](f8[:, ::1], f8[::1], f8, f8[::1], f8[::1], f8, b1[::1])")
def select(
    crossed: Floats, products: Floats, total: float, sizes: Floats, hurdles: Floats, rows: float,
    initial: NDArray[np.bool_],
) -> Floats:  # fmt: skip
    """From the `initial` terms, drop and add until just those remain whose squared t passes their hurdle.

    The first three are the sums of products: among terms, of terms and target, and of the target. `sizes` are
    the terms' sums of squares before any smoothing. Returns the coefficients.
    """
    count = sizes.size
    gram, needed, chosen = matrix(count + 1, count + 1), vector(count), vector(count)
    for k in range(count):
        copy_into(gram[k], crossed[k])
        gram[count, k] = gram[k, count] = products[k]
        needed[k] = hurdles[k] * (1.0 + min(hurdles[k] / (2.0 * rows), 1.0))  # Student's tails
    gram[count, count], floor = total, 1e-14 * total + 1e-300  # a perfect fit leaves rounding
    for k in range(count):
        if initial[k] and gram[k, k] > DEPENDENT * sizes[k] and rows > 4.0:
            _sweep(gram, k, 1.0)
            chosen[k], rows = 1.0, rows - 1.0
    for _ in range(4 * count):
        squares = gram[count, count] if gram[count, count] > floor else floor
        worst, best, least, most = -1, -1, 1.0, 1.0
        for k in range(count):
            gain = gram[count, k] * gram[count, k] / abs(gram[k, k])
            if chosen[k]:
                merit = gain * rows / squares / needed[k]
                worst, least = (k, merit) if merit < least else (worst, least)
            elif gram[k, k] > DEPENDENT * sizes[k] and rows > 4.0:
                left = squares - gain if squares - gain > floor else floor
                merit = gain * (rows - 1.0) / left / needed[k]
                best, most = (k, merit) if merit > most else (best, most)
        k, sign = (worst, -1.0) if worst >= 0 else (best, 1.0)
        if k < 0:
            break
        _sweep(gram, k, sign)
        chosen[k], rows = chosen[k] + sign, rows - sign
    for k in range(count):
        chosen[k] = gram[count, k] if chosen[k] else 0.0
    return chosen
