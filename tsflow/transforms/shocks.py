"""Wild values, collapses that a series has recovered from, and steps to a new level."""

import math

import numpy as np

from tsflow.core.arrays import Bools, Floats
from tsflow.core.context import Context
from tsflow.kernels.loading import load_kernel
from tsflow.transforms.base import UNCHANGED, FittedTransform, Screen, Transform
from tsflow.transforms.gaps import trailing_gap

_RECENT = 10_000  # points; automatic models learn from fewer
_LONGEST_CYCLES = 3  # air travel took about three years to recover from 2020
_LARGEST_STEP = 50.0  # as a factor: from or to next to nothing, there is no level to scale
_BLOCKS = 13  # in a year: four weeks each


class Shocks(Transform):
    """Turns shocks into gaps, and brings the values before a large step to the level after it."""

    name = "shocks"
    kernels = ("shocks",)

    def fit(self, y: Floats, context: Context) -> FittedTransform:
        if (factors := _factors(y, context)) is None:
            return UNCHANGED
        # Within a day, a new level is often a mere spell of weather.
        is_step = (factors > 1 / _LARGEST_STEP) & (factors < _LARGEST_STEP) & (not context.is_within_day)
        steps = np.where(is_step, factors, 1.0)
        return FittedShocks(np.isnan(factors), np.append(np.cumprod(steps[::-1])[-2::-1], 1.0))

    def renew(self, earlier: FittedTransform, y: Floats, context: Context) -> FittedTransform:
        """The model's estimates rest on the old steps, so only shocks are looked for again."""
        marked, scales = find_shocks(y, context), np.ones(y.size)
        if isinstance(earlier, FittedShocks):
            scales[: earlier.scales.size] = earlier.scales
        elif marked is None:
            return UNCHANGED
        return FittedShocks(np.zeros(y.size, bool) if marked is None else marked, scales)


class Pulses(Screen):
    """Hides passing events from a model that cannot regress on them, so that they do not bend it."""

    name = "pulses"

    names: tuple[str, ...]

    def fit(self, y: Floats, context: Context) -> FittedTransform:
        during = np.asarray(context.with_columns(self.names).regressors[: y.size].any(axis=1))
        if not during.any() or np.isnan(y[~during]).all():
            return UNCHANGED
        return FittedShocks(during, np.ones(y.size))


class FittedShocks(FittedTransform):
    """The points to set aside, and the factor that brings each other point to the latest level."""

    def __init__(self, marked: Bools, scales: Floats) -> None:
        self.marked, self.scales = marked, scales

    @property
    def spec(self) -> str:  # type: ignore[override]
        count = int(self.marked.sum())
        parts = [f"setting aside {count:,} point{'s' * (count > 1)}"] if count else []
        return " and ".join([*parts, "a level shift"] if self.scales[0] != 1 else parts)

    def apply(self, y: Floats, context: Context) -> Floats:
        return np.where(self.marked, np.nan, y * self.scales)

    def undo_fitted(self, fitted: Floats, y: Floats, context: Context) -> Floats:
        return fitted / np.append(self.scales[0], self.scales[:-1])  # a step came as a surprise


def find_shocks(y: Floats, context: Context) -> Bools | None:
    """Marks the points of shocks. None if there are none."""
    factors = _factors(y, context)
    return marked if factors is not None and (marked := np.isnan(factors)).any() else None


def _factors(y: Floats, context: Context) -> Floats | None:
    """NaN during a shock, a step's factor at its first point, and else 0. None if all are 0."""
    start, stop = max(y.size - _RECENT, 0), y.size
    if math.isnan(y[start] + y[-1]):
        start, stop = start + int(np.isnan(y[start:]).argmin()), stop - trailing_gap(y)
    factors, season, cycle = np.zeros(y.size), 1, 1.0
    for cycle in context.rhythms:
        if cycle % 1 == 0 and 3 * cycle <= stop - start:
            season = int(cycle)
    recent, found, longest = y[start:stop], factors[start:stop], int(_LONGEST_CYCLES * cycle)
    count = load_kernel("shocks").mark_shocks(recent, season, cycle, longest, context.has_true_zero, found)
    if cycle > 3 * _BLOCKS and not context.is_within_day:
        count += _mark_slow_shocks(recent, round(cycle / _BLOCKS), context, found)
    return factors if count else None


def _mark_slow_shocks(y: Floats, width: int, context: Context, factors: Floats) -> int:
    """A collapse that takes weeks has no large step in daily or weekly data, but has one in block means."""
    first = y.size % width
    values = (y + 0.0 * factors)[first:].reshape(-1, width)
    observed, ones = ~np.isnan(values), np.ones(width)
    counts = observed @ ones
    if counts.size <= _BLOCKS or not counts[0] or not counts[-1]:
        return 0
    means = np.where(observed, values, 0.0) @ ones / np.where(counts, counts, np.nan)
    blocks, season = np.zeros(means.size), _BLOCKS if means.size >= 3 * _BLOCKS else 1
    mark = load_kernel("shocks").mark_shocks
    if not mark(means, season, float(_BLOCKS), _LONGEST_CYCLES * _BLOCKS, context.has_true_zero, blocks):
        return 0
    pairs = np.isnan(blocks[1:]) & np.isnan(blocks[:-1])  # a lone block is a matter for the finer search
    marked = np.convolve(pairs, np.ones(3))[1:] > 0  # with the block in which the fall began
    factors[first:][np.repeat(marked, width)] = np.nan
    return int(marked.sum())
