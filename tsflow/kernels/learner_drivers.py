"""A series' own driver effects as they were known at each of many origins."""

import math

from tsflow.kernels.compiling import kernel
from tsflow.kernels.linear import Floats, Ints, matrix, solve_symmetric, vector

SEASON_RATE = 0.1  # about ten cycles of memory


@kernel("void(float64[:, ::1], int64, float64, float64[:, ::1])")
def innovations(columns: Floats, period: int, rate: float, out: Floats) -> None:
    """Each column's errors under one seasonal exponential smoother, at the rows where the first is observed.

    The same filter on both sides of a regression keeps its effects, and takes shared trends and seasons out.
    `out` starts as zeros, which stay in the rows that have no prediction.
    """
    size = columns.shape[1]
    levels, seasons, counts = vector(size), matrix(period, size), vector(period)
    seen = 0.0
    for t in range(columns.shape[0]):
        if math.isnan(columns[t, 0]):
            continue
        phase = t % period
        seen += 1.0
        counts[phase] += 1.0
        is_known = counts[phase] > 1.0
        level_rate = max(rate, 1.0 / seen) if is_known or seen == 1.0 else 0.0
        season_rate = max(SEASON_RATE, 1.0 / counts[phase]) * (1.0 - level_rate) if period > 1 else 0.0
        for j in range(size):
            error = columns[t, j] - levels[j] - seasons[phase, j]
            levels[j] += level_rate * error
            seasons[phase, j] += season_rate * error
            if is_known:
                out[t, j] = error


@kernel(
    "void(float64[:, ::1], int64[::1], float64, float64[::1], float64[::1], float64[:, ::1])", fastmath=True
)
def running_effects(
    errors: Floats, origins: Ints, decay: float, prior: Floats, penalties: Floats, out: Floats
) -> None:
    """Ridge regressions of the first column on the others, on the rows before each ascending origin.

    Older rows count less by `decay` a row, and the effects are shrunk toward `prior`.
    """
    size = prior.size
    sums, gram = matrix(size + 1, size + 1), matrix(size, size)
    done = 0
    for at in range(origins.size):
        weight = decay ** float(origins[at] - done)
        for i in range(size + 1):
            for j in range(i + 1):
                sums[i, j] *= weight
        for t in range(done, origins[at]):
            weight /= decay
            for i in range(1, size + 1):
                if errors[t, i] != 0.0:
                    weighted = weight * errors[t, i]
                    for j in range(i + 1):
                        sums[i, j] += weighted * errors[t, j]
        done = origins[at]
        for i in range(size):
            out[at, i] = sums[i + 1, 0] + penalties[i] * prior[i]
            for j in range(i + 1):
                gram[i, j] = sums[i + 1, j + 1]
            gram[i, i] += penalties[i]
        solve_symmetric(gram, out[at], size)
