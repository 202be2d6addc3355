"""Sets aside wild values, and collapses that a series has recovered from."""

import numpy as np

from tsflow.core.arrays import Bools, Floats
from tsflow.core.context import Context
from tsflow.kernels.loading import load_kernel
from tsflow.transforms.base import UNCHANGED, FittedTransform, Transform
from tsflow.transforms.gaps import trailing_gap

_RECENT = 10_000  # points; automatic models learn from fewer
_LONGEST_CYCLES = 3  # air travel took about three years to recover from 2020
_BLOCKS = 13  # in a year: four weeks each


class Shocks(Transform):
    """Turns shocks into gaps. A step to a new level stays, as does what recurs with the season."""

    name = "shocks"
    kernels = ("shocks",)
    is_screen = True

    def fit(self, y: Floats, context: Context) -> FittedTransform:
        marked = find_shocks(y, context)
        return UNCHANGED if marked is None else SetAside(marked, "shocks set aside")


class Pulses(Transform):
    """Hides passing events from a model that cannot regress on them, so that they do not bend it."""

    name = "pulses"
    is_screen = True

    names: tuple[str, ...]

    def fit(self, y: Floats, context: Context) -> FittedTransform:
        during = context.with_columns(self.names).regressors[: y.size].any(axis=1)
        return SetAside(during, "") if during.any() and not np.isnan(y[~during]).all() else UNCHANGED


class SetAside(FittedTransform):
    """Turns some points into gaps."""

    def __init__(self, marked: Bools, spec: str) -> None:
        self.marked, self.spec = marked, spec

    def apply(self, y: Floats, context: Context) -> Floats:
        return np.where(self.marked, np.nan, y)


def find_shocks(y: Floats, context: Context) -> Bools | None:
    """Marks the points of shocks. None if there are none."""
    start, stop = max(y.size - _RECENT, 0), y.size
    if y[start] != y[start] or y[-1] != y[-1]:
        start, stop = start + int(np.isnan(y[start:]).argmin()), stop - trailing_gap(y)
    marked, season, cycle = np.zeros(y.size, bool), 1, 1.0
    for cycle in context.periods:
        if cycle % 1 == 0 and 3 * cycle <= stop - start:
            season = int(cycle)
    mark, recent = load_kernel("shocks").mark_shocks, y[start:stop]
    count = mark(
        recent, season, cycle, int(_LONGEST_CYCLES * cycle), context.has_true_zero, marked[start:stop]
    )
    if cycle > 3 * _BLOCKS and not context.is_within_day:
        count += _mark_slow_shocks(recent, round(cycle / _BLOCKS), context, marked[start:stop])
    return marked if count else None


def _mark_slow_shocks(y: Floats, width: int, context: Context, marked: Bools) -> int:
    """A collapse that takes weeks has no large step in daily or weekly data, but has one in block means."""
    first = y.size % width
    observed = (~np.isnan(y) & ~marked)[first:].reshape(-1, width)
    counts = observed.sum(axis=1)
    if counts.size <= _BLOCKS or not counts[0] or not counts[-1]:
        return 0
    means = np.where(observed, y[first:].reshape(-1, width), 0.0).sum(axis=1) / np.where(
        counts, counts, np.nan
    )
    blocks, season = np.zeros(means.size, bool), _BLOCKS if means.size >= 3 * _BLOCKS else 1
    mark = load_kernel("shocks").mark_shocks
    if not mark(means, season, float(_BLOCKS), _LONGEST_CYCLES * _BLOCKS, context.has_true_zero, blocks):
        return 0
    pairs = blocks[1:] & blocks[:-1]  # a lone block is a matter for the finer search
    blocks = np.convolve(pairs, np.ones(3))[1:] > 0  # with the block in which the fall began
    marked[first:] |= np.repeat(blocks, width)
    return int(blocks.sum())
