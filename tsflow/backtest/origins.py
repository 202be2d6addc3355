"""A schedule laid over series: one origin for each fit, and one row for each forecast point.

Every model's forecasts share this layout, so combining and scoring them is arithmetic on aligned arrays.
"""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tsflow.backtest.folds import FINAL, INNER, Schedule
from tsflow.backtest.life import LEAST_TRAINING
from tsflow.backtest.options import Bounds
from tsflow.core.arrays import Bools, Floats, Ints, Times, offsets_of, ranges
from tsflow.core.panel import Panel
from tsflow.transforms.gaps import next_observed


class Origin(NamedTuple):
    """One fit: a training part of one series, and how far it forecasts."""

    series: int
    start: int  # the training part is series[start:end], and begins with an observed value
    end: int
    gap: int
    steps: int  # forecast points after the gap
    fold: int  # a fold number, INNER or FINAL
    estimates: bool


@dataclass(frozen=True)
class Origins:
    """Each field of Origin as an array, ordered by series, then time."""

    series: Ints
    start: Ints
    end: Ints
    gap: Ints
    steps: Ints
    fold: Ints
    estimates: Bools

    def __len__(self) -> int:
        return self.series.size

    def take(self, index: Ints) -> "Origins":
        return Origins(*(column[index] for column in vars(self).values()))

    def each(self) -> list[Origin]:
        return list(map(Origin, *(column.tolist() for column in vars(self).values())))


@dataclass(frozen=True)
class Layout:
    """The origins and rows of some series under one schedule."""

    panel: Panel  # what models train on; masked dates are gaps, and `mask` marks estimates, never scored
    schedule: Schedule
    keeps_short: bool = False  # in a hierarchy, a series too short to score still adds to its totals
    ended: Bools | None = None  # the series that the look ahead leaves out

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker works the arrays out again, which is quicker than sending them."""
        return Layout, tuple(getattr(self, field.name) for field in fields(self))

    @cached_property
    def _grid(self) -> tuple[Ints, Ints, Bools, Ints]:
        """By series and cutoff: the training part's ends, whether a forecast is due, and the points seen."""
        panel, schedule = self.panel, self.schedule
        lengths, first = panel.lengths[:, None], panel.offsets[:-1, None]
        anchors = lengths if schedule.anchor is None else schedule.anchor - panel.starts[:, None]
        end = anchors - schedule.backs
        is_due = end <= lengths if self.keeps_short else end + schedule.gap < lengths
        end = np.clip(end, 0, lengths)
        start = np.maximum(end - schedule.window, 0) if schedule.window else np.zeros_like(end)
        gaps = np.flatnonzero(np.isnan(panel.values))
        missing = np.searchsorted(gaps, first + end) - np.searchsorted(gaps, first + start)
        return start, end, is_due, end - start - missing

    @cached_property
    def left_out(self) -> Ints:
        """The series that leave at least one fold for want of training points."""
        _, _, is_due, observed = self._grid
        return np.flatnonzero((is_due & (observed < LEAST_TRAINING) & (self.schedule.folds >= 0)).any(axis=1))

    @cached_property
    def origins(self) -> Origins:
        panel, schedule = self.panel, self.schedule
        if schedule.looks_ahead:
            return self._from_observed(self._final_origins())
        start, end, is_due, observed = self._grid
        series, cutoff = np.nonzero(is_due & (observed >= (1 if self.keeps_short else LEAST_TRAINING)))
        start, end = start[series, cutoff], end[series, cutoff]
        has_actuals = end + schedule.gap < panel.lengths[series]
        is_scored = has_actuals & (observed[series, cutoff] >= LEAST_TRAINING)
        fold = np.where(is_scored, schedule.folds[cutoff], INNER)
        # A series that joins late, or returns after a break, has no parameters to refilter with.
        follows = (np.diff(series, prepend=-1) == 0) & (np.diff(cutoff, prepend=-2) == 1)
        # Nor may a fold inherit parameters from a cutoff that exists only for calibration.
        is_first_fold = (fold >= 0) & ~_any_before(fold >= 0, follows)
        estimates = schedule.estimates[cutoff] | ~follows | is_first_fold
        gap, steps = np.full_like(end, schedule.gap), np.full_like(end, schedule.horizon)
        return self._from_observed(Origins(series, start, end, gap, steps, fold, estimates))

    def _final_origins(self) -> Origins:
        panel, schedule = self.panel, self.schedule
        series = np.arange(len(panel)) if self.ended is None else np.flatnonzero(~self.ended)
        zeros = np.zeros_like(series)
        missed = zeros if schedule.anchor is None else schedule.anchor - panel.ends[series]
        return Origins(
            series, zeros, panel.lengths[series], zeros, missed + schedule.horizon, zeros + FINAL, zeros == 0
        )

    def _from_observed(self, origins: Origins) -> Origins:
        """A window that opens in a gap starts after it."""
        first = self.panel.offsets[origins.series] + origins.start
        if not np.isnan(self.panel.values[first]).any():
            return origins
        return replace(origins, start=origins.start + next_observed(self.panel.values)[first] - first)

    @cached_property
    def cutoffs(self) -> Ints:
        """The calendar position of each origin's last training point."""
        return self.panel.starts[self.origins.series] + self.origins.end - 1

    @cached_property
    def training_parts(self) -> tuple[Ints, Ints]:
        """Where each origin's training part starts and stops in the panel's values."""
        first = self.panel.offsets[self.origins.series]
        return first + self.origins.start, first + self.origins.end

    @cached_property
    def row_offsets(self) -> Ints:
        """Origin i has the rows from `row_offsets[i]` up to `row_offsets[i + 1]`."""
        return offsets_of(self.origins.steps + self.schedule.with_sums)

    @cached_property
    def row_origin(self) -> Ints:
        return np.repeat(np.arange(len(self.origins)), np.diff(self.row_offsets))

    @cached_property
    def row_series(self) -> Ints:
        return self.origins.series[self.row_origin]

    @cached_property
    def row_lead(self) -> Ints:
        return ranges(self.origins.gap + 1, np.diff(self.row_offsets))

    @cached_property
    def row_position(self) -> Ints:
        """The calendar position that each row forecasts."""
        return self.cutoffs[self.row_origin] + self.row_lead

    @property
    def row_time(self) -> Times:
        return self.panel.calendar.times[self.row_position]

    @cached_property
    def row_in_data(self) -> Bools:
        """Whether each row lies inside its series' span."""
        origins = self.origins
        left = np.minimum(self.panel.lengths[origins.series] - origins.end, origins.gap + origins.steps)
        return self.row_lead <= left[self.row_origin]

    @cached_property
    def actual(self) -> Floats:
        """For each row; NaN where nothing was observed."""
        panel, index = self.panel, self.training_parts[1][self.row_origin] - 1 + self.row_lead
        index = np.minimum(index, panel.values.size - 1)
        is_known = self.row_in_data if panel.mask is None else self.row_in_data & ~panel.mask[index]
        actual = np.where(is_known, panel.values[index], np.nan)
        if self.schedule.with_sums:
            sums = np.bincount(self.row_origin, np.nan_to_num(actual), len(self.origins))
            actual[self.row_offsets[1:] - 1] = sums
        return actual

    def limits(self, bounds: Bounds) -> tuple[Floats, float]:
        """The least possible value of each origin's forecasts, and the greatest of all."""
        if bounds != "auto":
            least = -np.inf if bounds[0] is None else bounds[0]
            return np.full(len(self.origins), least), np.inf if bounds[1] is None else bounds[1]
        before, up_to = np.searchsorted(np.flatnonzero(self.panel.values < 0), self.training_parts)
        return np.where(up_to > before, -np.inf, 0.0), np.inf

    def places(self, series: Ints) -> tuple[Ints, Ints]:
        """The origins and the rows of these series, in their order."""
        first, stop = (np.searchsorted(self.origins.series, series, side) for side in ("left", "right"))
        rows = self.row_offsets
        return ranges(first, stop - first), ranges(rows[first], rows[stop] - rows[first])


def _any_before(flags: Bools, follows: Bools) -> Bools:
    """Whether a flag is set earlier in the same unbroken run."""
    earlier = offsets_of(flags)[:-1]
    return earlier > np.maximum.accumulate(np.where(follows, 0, earlier))
