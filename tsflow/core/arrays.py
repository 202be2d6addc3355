"""Array aliases and the few array routines that several layers need."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Times = NDArray[Any]  # datetime64[us] local clock times, or int64 for plain steps


def offsets_of(lengths: Ints | Bools) -> Ints:
    """Where each run starts when runs of these lengths lie end to end, and where the last one ends."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    offsets[1:] = lengths
    return offsets.cumsum(out=offsets)


def ranges(starts: Ints, lengths: Ints) -> Ints:
    """The concatenation of `arange(start, start + length)` for each pair."""
    offsets = offsets_of(lengths)
    numbers = np.repeat(starts - offsets[:-1], lengths)
    numbers += np.arange(offsets[-1])
    return numbers


def fill_linear(y: Floats) -> Floats:
    """`y` with gaps bridged by straight lines, and its ends held level. Returns `y` itself if it has none."""
    missing = np.isnan(y)
    if not missing.any():
        return y
    observed = np.flatnonzero(~missing)
    return np.interp(np.arange(y.size), observed, y[observed])


def fill_or_zero(y: Floats) -> Floats:
    """`fill_linear`, or zeros where nothing at all was observed."""
    return np.zeros(y.size) if np.isnan(y).all() else fill_linear(y)


def window_sums(values: NDArray[Any], starts: Ints, stops: Ints) -> Floats:
    """`values[start:stop].sum()` for each pair. Unlike a running total, it stays exact beside huge values."""
    if not starts.size:
        return np.empty(0)
    sums = np.add.reduceat(np.append(values, 0.0), np.column_stack((starts, stops)).ravel())[::2]
    return np.where(stops > starts, sums, 0.0)


def nearest(ascending: Ints, values: NDArray[Any]) -> Ints:
    """For each of `values`, the nearest of `ascending`; the earlier one on a tie."""
    return ascending[np.searchsorted((ascending[1:] + ascending[:-1]) / 2, values)]
