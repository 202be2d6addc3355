"""The points that every model of a layout is scored on, and their scales."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tsflow.backtest.origins import Layout
from tsflow.core.arrays import Bools, Floats, Ints, offsets_of, window_sums
from tsflow.transforms.gaps import latest_observed

TINY_SCALE = 30  # one series this many times its scale off would outweigh thirty ordinary ones


@dataclass(frozen=True)
class Actuals:
    """The observed points of a backtest. `origin`, `series`, `lead` and `chooses` have a value for each."""

    layout: Layout
    among: Bools | None = None  # the layout's rows that count, where not all do

    def __reduce__(self) -> tuple[Any, ...]:
        return Actuals, (self.layout, self.among)

    @cached_property
    def rows(self) -> Ints:
        """The rows of the backtest table."""
        layout = self.layout
        return np.flatnonzero((layout.origins.fold >= 0)[layout.row_origin] & layout.row_in_data)

    @cached_property
    def observed(self) -> Ints:
        """Which of `rows` are scored."""
        is_known = ~np.isnan(self.layout.actual[self.rows])
        return np.flatnonzero(is_known if self.among is None else is_known & self.among[self.rows])

    @cached_property
    def origin(self) -> Ints:
        return self.layout.row_origin[self.rows[self.observed]]

    @cached_property
    def series(self) -> Ints:
        return self.layout.origins.series[self.origin]

    @cached_property
    def lead(self) -> Ints:
        return self.layout.row_lead[self.rows[self.observed]]

    @cached_property
    def chooses(self) -> Bools:
        """Whether the point counts towards the ranking: false in the test folds."""
        return self.layout.origins.fold[self.origin] < self.layout.schedule.choosing_folds

    @cached_property
    def points(self) -> dict[str, Floats]:
        """Each point's `actual`, and the scales of its training part."""
        origins = self.layout.origins
        scored, which = np.unique(self.origin, return_inverse=True)
        panel, schedule = self.layout.panel, self.layout.schedule
        first = panel.offsets[origins.series[scored]]
        cut, lag = first + origins.end[scored], schedule.mase_period
        scales = naive_scales(panel.values, first + origins.start[scored], cut, lag)
        if schedule.is_panel:
            stop = np.minimum(
                cut + schedule.gap + schedule.horizon, panel.offsets[origins.series[scored] + 1]
            )
            scales = without_tiny(scales, naive_scales(panel.values, np.maximum(cut - lag, first), stop, lag))
        return {"actual": self.layout.actual[self.rows[self.observed]]} | {
            name: scale[which] for name, scale in scales.items()
        }

    def has_small_actual(self) -> bool:
        """Whether one is zero, negative or under 1% of its series' median, which would let it rule MAPE."""
        actual, series, panel = (
            self.points["actual"][self.chooses],
            self.series[self.chooses],
            self.layout.panel,
        )
        if (actual <= 0).any():
            return True
        suspects = np.unique(
            series[actual < np.fmax.reduceat(panel.values, panel.offsets[:-1])[series] / 100]
        )
        return any(actual[series == i].min() < np.nanmedian(panel[i]) / 100 for i in suspects)

    def baseline(self, lag: int) -> Floats:
        """The naive forecast at this lag of each scored point, for a run that lists no such model."""
        panel, origins = self.layout.panel, self.layout.origins
        first = panel.offsets[self.series]
        last = first + origins.end[self.origin] - 1
        in_phase = last - (-self.lead % lag)
        source = latest_observed(panel.values, lag)[np.maximum(in_phase, 0)]
        is_known = (in_phase >= 0) & (source >= first + origins.start[self.origin])
        return panel.values[np.where(is_known, source, latest_observed(panel.values)[last])]


def naive_scales(values: Floats, starts: Ints, ends: Ints, lag: int) -> dict[str, Floats]:
    """The mean absolute and squared difference at `lag` within each training part; 0 where it has none."""
    steps = values[lag:] - values[:-lag]
    first = np.minimum(starts, steps.size)
    stop = np.maximum(ends - lag, first)
    known = offsets_of(~np.isnan(steps))
    counts, sizes = np.maximum(known[stop] - known[first], 1), np.abs(np.nan_to_num(steps))
    return {
        "abs_scale": window_sums(sizes, first, stop) / counts,
        "square_scale": window_sums(sizes**2, first, stop) / counts,
    }


def without_tiny(scales: dict[str, Floats], later: dict[str, Floats]) -> dict[str, Floats]:
    """Zero for a scale that the changes in the scored stretch dwarf. No model has a say in that."""
    is_tiny = later["square_scale"] > TINY_SCALE**2 * scales["square_scale"]
    return {name: np.where(is_tiny, 0.0, scale) for name, scale in scales.items()}
