"""Moving and seasonal means of what is observed. Compiled code has its own, in `kernels/seasons.py`."""

from collections.abc import Sequence

import numpy as np

from tsflow.core.arrays import Bools, Floats, Ints, fill_linear


def count_by_row(flags: Bools) -> Ints:
    """`flags.sum(axis=1)`, several times faster on long rows."""
    return np.array([np.count_nonzero(row) for row in flags], np.int64)


def varying_columns(columns: Floats) -> Bools:
    """Whether each column takes more than one value. NumPy is slow to reduce a tall, narrow table."""
    return np.array([(column != column[0]).any() for column in columns.T], bool)


def median(values: Floats) -> Floats:
    """Along the last axis, of values without gaps. On short rows NumPy's own takes ten times as long."""
    ordered, size = np.sort(values), values.shape[-1]
    return (ordered[..., (size - 1) // 2] + ordered[..., size // 2]) / 2


def trailing_mean(y: Floats, window: int, lag: int = 1, *, partial: bool = True) -> Floats:
    """The mean of each value and the `window - 1` before it, `lag` apart. NaN where none is observed.

    Without `partial`, also NaN where the window reaches back past the start.
    """
    observed = ~np.isnan(y)
    origin = y[observed.argmax()]  # running totals of a high, still series would round its moves away
    running = np.zeros((2, y.size + -y.size % lag))
    running[0, : y.size], running[1, : y.size] = np.where(observed, y - origin, 0.0), observed
    running = running.reshape(2, -1, lag).cumsum(axis=1)
    running[:, window:] -= running[:, :-window].copy()
    totals, counts = running.reshape(2, -1)[:, : y.size]
    counts[: 0 if partial else (window - 1) * lag] = 0
    return origin + totals / np.where(counts, counts, np.nan)


def weighted_trailing_mean(y: Floats, weights: Floats) -> Floats:
    """`weights` run from the oldest value to the newest. `y` itself where nothing observed has weight."""
    observed = ~np.isnan(y)
    newest_first = weights[::-1][: y.size]
    totals = np.convolve(np.where(observed, y, 0.0), newest_first)[: y.size]
    shares = np.convolve(observed, newest_first)[: y.size]
    return np.divide(totals, shares, out=y.copy(), where=shares > 0)


def centred_mean(y: Floats, window: int) -> Floats:
    """At each full window's middle. An even window has none, so two neighbouring windows are averaged."""
    trailing = np.append(trailing_mean(y, window, partial=False), np.full(window, np.nan))
    return (trailing[window // 2 :][: y.size] + trailing[(window - 1) // 2 :][: y.size]) / 2


def phases_of(n: int, period: float) -> Ints:
    """Each position's place in its cycle, rounded down."""
    if period % 1:
        return (np.arange(n) % period).astype(np.int64)
    return np.tile(np.arange(int(period)), int(n / period) + 1)[:n]


def group_means(y: Floats, groups: Ints, count: int = 0) -> Floats:
    """The mean of each of at least `count` groups; 0 for one never observed."""
    observed = ~np.isnan(y)
    totals = np.bincount(groups, np.where(observed, y, 0.0), count)
    return totals / np.maximum(np.bincount(groups, observed, count), 1)


def seasonal_mean(y: Floats, period: float) -> Floats:
    """For each point, the mean of all values at its phase; 0 for a phase never observed."""
    phases = phases_of(y.size, period)
    return group_means(y, phases)[phases]


def seasonal_pattern(y: Floats, periods: Sequence[float]) -> Floats:
    """For each point, the additive effect of the ascending `periods` that `y` covers twice."""
    pattern = np.zeros(y.size)
    for period in (period for period in periods if 2 * period <= y.size):
        length = round(period)
        cycle_ends = np.clip(np.arange(y.size) - length // 2, 0, y.size - length) + length - 1
        for _ in range(2):  # the second round sees a level that the first has rid of the season
            rest = y - pattern
            pattern += seasonal_mean(rest - trailing_mean(rest, length)[cycle_ends], period)
    return pattern


def fill_seasonal(y: Floats, periods: Sequence[float]) -> Floats:
    """`y` with each gap bridged by a straight line plus its seasons. Returns `y` itself if it has none."""
    missing = np.isnan(y)
    if not missing.any():
        return y
    pattern = seasonal_pattern(y, periods)
    return np.where(missing, fill_linear(y - pattern) + pattern, y)
