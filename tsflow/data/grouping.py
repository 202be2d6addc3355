"""Rows that share a series and a time."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from tsflow.core.arrays import Bools, Floats, Ints

Integers = NDArray[np.integer]


def blocks(size: int) -> Iterator[slice]:
    """For passes over many rows: temporary arrays this small stay in the cache, and need no new memory."""
    return (slice(start, start + (1 << 16)) for start in range(0, size, 1 << 16))


def cell_keys(series: Integers, positions: Integers) -> Ints:
    """One number a row, which sorts by series and then by position."""
    keys = series.astype(np.int64)
    keys *= int(positions.max(initial=0)) + 1
    keys += positions
    return keys


def repeated_rows(series: Integers, positions: Integers) -> Ints:
    """The rows that share series and position with another, grouped and then in the order of the file."""
    width = int(positions.max(initial=0)) + 1
    if (cells := (int(series.max(initial=0)) + 1) * width) < 16 * series.size:
        seen = np.zeros(cells, bool)  # answers the usual case without a sort
        for block in blocks(series.size):
            seen[series[block] * np.int64(width) + positions[block]] = True
        if np.count_nonzero(seen) == series.size:
            return np.empty(0, np.int64)
    keys = cell_keys(series, positions)
    order = np.argsort(keys, kind="stable")
    same = np.diff(keys[order]) == 0
    return order[np.append(same, False) | np.append(False, same)]


def run_starts(keys: Integers) -> Ints:
    """Where each run of equal keys begins."""
    return np.flatnonzero(np.append(True, keys[1:] != keys[:-1])[: keys.size])


def aggregate(values: Floats, starts: Ints, how: str) -> Floats:
    """One value for each run that begins at `starts`, from its values that are not NaN; else NaN."""
    present = ~np.isnan(values)
    counts = np.add.reduceat(present, starts, dtype=np.int64)
    result, used = np.full(starts.size, np.nan), counts > 0
    values, counts = values[present], counts[used]
    starts = np.cumsum(counts) - counts
    if how == "count":
        result[used] = counts
    elif how in ("first", "last"):
        result[used] = values[starts if how == "first" else starts + counts - 1]
    elif how == "median":
        ordered = values[np.lexsort((values, np.repeat(starts, counts)))]
        result[used] = (ordered[starts + (counts - 1) // 2] + ordered[starts + counts // 2]) / 2
    elif how == "mode" and used.any():  # of equally common values, the lowest
        found, codes = np.unique(values, return_inverse=True)
        pairs, sizes = np.unique(np.repeat(starts, counts) * found.size + codes, return_counts=True)
        runs, codes = np.divmod(pairs, found.size)
        result[used] = found[codes[np.lexsort((-sizes, runs))][run_starts(runs)]]
    elif used.any():
        reduced = {"min": np.minimum, "max": np.maximum}.get(how, np.add).reduceat(values, starts)
        result[used] = reduced / counts if how == "mean" else reduced
    return result


def extents(
    series: Integers, positions: Integers, count: int, rows: Bools | None = None
) -> tuple[Ints, Ints]:
    """Each series' first and last position, among these rows. Without any it ends at -1, before it starts."""
    first = np.full(count, np.iinfo(positions.dtype).max, positions.dtype)
    last = np.full(count, -1, positions.dtype)
    for block in blocks(series.size):
        chosen = slice(None) if rows is None or rows[block].all() else rows[block]
        own, at = series[block][chosen], positions[block][chosen]
        # Rows mostly come a series at a time, and then each run needs only one update.
        starts = run_starts(own)
        if 0 < 4 * starts.size < own.size:
            np.minimum.at(first, own[starts], np.minimum.reduceat(at, starts))
            np.maximum.at(last, own[starts], np.maximum.reduceat(at, starts))
        else:
            np.minimum.at(first, own, at)
            np.maximum.at(last, own, at)
    return first.astype(np.int64), last.astype(np.int64)


def sizes_of(codes: Integers, count: int) -> Ints:
    """`np.bincount`, which would copy all the codes to 64 bits at once."""
    sizes = np.zeros(count, np.int64)
    for block in blocks(codes.size):
        np.add.at(sizes, codes[block], 1)
    return sizes
