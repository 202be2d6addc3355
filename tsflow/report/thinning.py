"""Fewer points that draw the same picture."""

import numpy as np

from tsflow.core.arrays import Floats, Ints


def extremes(values: Floats, most: int) -> Ints:
    """At most about `most` rows: the ends, and the lowest and highest of each stretch. Long gaps stay."""
    if values.size <= most:
        return np.arange(values.size)
    width = -(-2 * values.size // most)
    stretches = np.append(values, np.full(-values.size % width, np.nan)).reshape(-1, width)
    missing = np.isnan(stretches)
    starts = np.arange(0, values.size, width)
    lowest = starts + np.where(missing, np.inf, stretches).argmin(axis=1)
    highest = starts + np.where(missing, -np.inf, stretches).argmax(axis=1)
    return np.unique(np.concatenate(([0, values.size - 1], lowest, highest)))


def recent_in_full(values: Floats, most: int) -> Ints:
    """Like `extremes`, but half of the rows go to the end of the series, where readers zoom in."""
    if values.size <= most:
        return np.arange(values.size)
    recent = values.size - most // 2
    return np.concatenate((extremes(values[:recent], most // 2), np.arange(recent, values.size)))


def evenly(size: int, most: int) -> Ints:
    """At most `most` of `size` rows, the first and last among them."""
    return np.linspace(0, size - 1, min(size, most)).round().astype(np.int64)
