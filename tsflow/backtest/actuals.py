"""The points that every model of a layout is scored on, and their scales."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tsflow.backtest.origins import Layout
from tsflow.core.arrays import Bools, Floats, Ints, window_sums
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
        layout, values, schedule = self.layout, self.layout.panel.values, self.layout.schedule
        (start, cut), lag, series = layout.training_parts, schedule.mase_period, layout.origins.series
        first, last = layout.panel.offsets[series], layout.panel.offsets[series + 1]
        # The scales of each training part, then those of the stretch that is scored.
        starts = np.append(start, np.maximum(cut - lag, first))
        stops = np.append(cut, np.minimum(cut + schedule.gap + schedule.horizon, last))
        both = naive_scales(values, starts, stops, lag)
        scales, later = ({name: np.split(both[name], 2)[half] for name in both} for half in (0, 1))
        scales = without_tiny(scales, later) if schedule.is_panel else scales
        actual = layout.actual[self.rows[self.observed]]
        return {"actual": actual} | {name: scale[self.origin] for name, scale in scales.items()}

    def has_small_actual(self) -> bool:
        """Whether one is zero, negative or under 1% of its series' median, which would let it rule MAPE."""
        actual, series = self.points["actual"][self.chooses], self.series[self.chooses]
        if (actual <= 0).any():
            return True
        panel = self.layout.panel
        is_suspect = actual < np.fmax.reduceat(panel.values, panel.offsets[:-1])[series] / 100
        suspects = np.unique(series[is_suspect])
        return any(actual[series == i].min() < np.nanmedian(panel[i]) / 100 for i in suspects)

    def baseline(self, lag: int) -> Floats:
        """The naive forecast at this lag of each scored point, for a run that lists no such model."""
        values = self.layout.panel.values
        start, stop = (edge[self.origin] for edge in self.layout.training_parts)
        in_phase = stop - 1 - (-self.lead % lag)
        if (in_phase >= start).all() and not np.isnan(values[in_phase]).any():
            return values[in_phase]
        source = latest_observed(values, lag)[np.maximum(in_phase, 0)]
        is_known = (in_phase >= 0) & (source >= start)
        return values[np.where(is_known, source, latest_observed(values)[stop - 1])]


def naive_scales(values: Floats, starts: Ints, ends: Ints, lag: int) -> dict[str, Floats]:
    """The mean absolute and squared difference at `lag` within each training part; 0 where it has none."""
    sizes = np.abs(values[lag:] - values[:-lag])
    first = np.minimum(starts, sizes.size)
    stop, gaps = np.maximum(ends - lag, first), np.flatnonzero(np.isnan(sizes))
    counts = np.maximum(stop - first - (np.searchsorted(gaps, stop) - np.searchsorted(gaps, first)), 1)
    sizes[gaps] = 0.0
    return {
        "abs_scale": window_sums(sizes, first, stop) / counts,
        "square_scale": window_sums(sizes**2, first, stop) / counts,
    }


def without_tiny(scales: dict[str, Floats], later: dict[str, Floats]) -> dict[str, Floats]:
    """Zero for a scale that the changes in the scored stretch dwarf. No model has a say in that."""
    is_tiny = later["square_scale"] > TINY_SCALE**2 * scales["square_scale"]
    return {name: np.where(is_tiny, 0.0, scale) for name, scale in scales.items()}
