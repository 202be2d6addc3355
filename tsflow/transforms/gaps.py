"""Finding the gaps of a series, and the values beside them."""

import math

import numpy as np

from tsflow.core.arrays import Floats, Ints


def latest_observed(y: Floats, lag: int = 1) -> Ints:
    """For each point, the latest observed position among its own and whole lags before it; -1 for none."""
    cycles = np.full(-(-y.size // lag) * lag, -1)
    cycles[: y.size] = np.where(np.isnan(y), -1, np.arange(y.size))
    return np.maximum.accumulate(cycles.reshape(-1, lag)).ravel()[: y.size]


def next_observed(y: Floats) -> Ints:
    """For each point, the first observed position at or after it; `y.size` for none."""
    return y.size - 1 - latest_observed(y[::-1])[::-1]


def last_cycle(y: Floats, lag: int) -> tuple[Ints, Floats]:
    """For each of the last `lag` points, the position that stands in for it, and how many cycles back.

    That is the latest observed value of its season or, for a season never observed, of any.
    """
    source = latest_observed(y, lag)[-lag:]
    source = np.where(source >= 0, source, latest_observed(y)[-lag:])
    return source, np.ceil((np.arange(y.size - lag, y.size) - source) / lag)


def trailing_gap(y: Floats) -> int:
    """How many values are missing at the end."""
    return int(np.isnan(y[::-1]).argmin()) if math.isnan(y[-1]) else 0
