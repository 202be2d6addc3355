"""Predicts each point from the others, so that a spike cannot explain itself."""

import numpy as np

from tsflow.core.arrays import Bools, Floats, Ints, fill_linear
from tsflow.stats.means import centred_mean


def _running(values: np.ndarray) -> Floats:
    return np.concatenate((np.zeros_like(values[:1]), np.cumsum(values, axis=0)))


def local_lines(y: Floats, trusted: Bools, reaches: Ints, leave_out: bool = True) -> tuple[Floats, Floats]:
    """Each point on the line through `reach` trusted points either side; at an end, twice as many on one.

    Also how much wider than the noise its error is. Both are (reaches, points). Needs three trusted points.
    """
    time, at = np.arange(y.size), np.flatnonzero(trusted)
    width = np.minimum(2 * reaches[:, None] + trusted, at.size)
    first = np.clip(np.searchsorted(at, time) - reaches[:, None], 0, at.size - width)
    sum_t, sum_tt, sum_y, sum_ty = (
        running[first + width] - running[first] for running in map(_running, (at, at * at, y[at], at * y[at]))
    )
    # Count time from each point itself. Integer sums stay exact, and its own term then drops out of most.
    sum_tt, sum_ty, sum_t = (
        sum_tt - time * (2 * sum_t - width * time),
        sum_ty - time * sum_y,
        sum_t - width * time,
    )
    if leave_out:
        width, sum_y = width - trusted, sum_y - np.where(trusted, y, 0.0)
    determinant = width * sum_tt.astype(np.float64) - sum_t.astype(np.float64) ** 2
    return (sum_tt * sum_y - sum_t * sum_ty) / determinant, np.sqrt(1 + sum_tt / determinant)


def other_cycles(y: Floats, trusted: Bools, period: float) -> list[Floats]:
    """Each point's seasonal effect from the same season of all, 5 and 2 other cycles either side."""
    length = round(period)
    trend = centred_mean(fill_linear(np.where(trusted, y, np.nan)), length)[length // 2 : -(length // 2)]
    detrended = y - np.pad(trend, length // 2, "reflect", reflect_type="odd")
    cycle = np.arange(np.ceil(y.size / period), dtype=np.int64)
    rows = np.round(cycle * period).astype(np.int64)[:, None] + np.arange(np.ceil(period), dtype=np.int64)
    inside = rows < y.size
    weights = (inside & trusted[rows * inside]).astype(np.float64)
    values = np.where(weights > 0, detrended[rows * inside], 0.0)
    totals, counts, effects = _running(values), _running(weights), []
    means = np.zeros(values.shape)
    for reach in [cycle.size, *(reach for reach in (5, 2) if 2 * reach + 1 < cycle.size)]:
        width = min(2 * reach + 1, cycle.size)
        first = np.clip(cycle - reach, 0, cycle.size - width)
        others = counts[first + width] - counts[first] - weights
        # Where no near cycle has a trusted value, the mean from further afield stands.
        np.divide(totals[first + width] - totals[first] - values, others, out=means, where=others > 0)
        effects.append(np.zeros(y.size))
        effects[-1][rows[inside]] = means[inside]
    return effects
