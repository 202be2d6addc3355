"""From validation options and the data's extent to the cutoffs of an experiment."""

import math
from dataclasses import dataclass

import numpy as np

from tsflow.backtest.life import LEAST_TRAINING
from tsflow.backtest.options import MOST_STEPS, ValidationOptions
from tsflow.core.arrays import Bools, Ints
from tsflow.core.errors import InputError, at_key
from tsflow.core.frequency import DAY
from tsflow.core.panel import Panel

MOST_POINTS = 2_000_000  # forecast for one series over all folds, which must fit in memory together
INNER = -1  # the fold number of a cutoff that only gathers errors, for calibration and ensemble weights
FINAL = -2  # the fold number of the fit on all data
INNER_FORECASTS = 24  # the earlier forecasts, over all series, that calibration aims to start from


@dataclass(frozen=True)
class Schedule:
    """Cutoffs in time order, each as its distance back from an anchor."""

    anchor: int | None  # the calendar position after the data; None stands for each series' own end
    backs: Ints
    folds: Ints  # each cutoff's fold number, or INNER
    estimates: Bools  # otherwise the latest parameters are only refiltered
    horizon: int
    gap: int = 0
    window: int | None = None
    test_folds: int = 0
    mase_period: int = 1
    maturity: float = 1.0  # how much of the first fold's training part the fits before it had
    is_panel: bool = False  # of several series, so that one must not decide the ranking
    with_sums: bool = False  # each forecast has one more row: its sum over the observed points

    @classmethod
    def look_ahead(cls, horizon: int, anchor: int | None = None) -> "Schedule":
        """One fit on all of each series, which forecasts up to `horizon` periods past the anchor."""
        return cls(anchor, np.zeros(1, np.int64), np.array([FINAL]), np.ones(1, bool), horizon)

    @property
    def looks_ahead(self) -> bool:
        return FINAL in self.folds

    @property
    def fold_count(self) -> int:
        return int(self.folds.max()) + 1

    @property
    def choosing_folds(self) -> int:
        return self.fold_count - self.test_folds

    @property
    def spacing(self) -> int:
        """Between the first two cutoffs."""
        return int(self.backs[0] - self.backs[1]) if self.backs.size > 1 else self.horizon

    @property
    def overlap(self) -> int:
        """How many folds in a row can have errors from one shock."""
        return self.folds_within(self.gap + self.horizon)

    def folds_within(self, reach: int) -> int:
        """The most cutoffs that lie within so many periods."""
        return math.ceil(reach / (-np.diff(self.backs[self.folds >= 0])).min(initial=reach))


def make_schedule(options: ValidationOptions, panel: Panel, inner: bool) -> Schedule:
    """`options` are resolved. `inner` adds the cutoffs that calibration and ensemble weights learn from."""
    assert isinstance(options.horizon, int) and options.mase_period
    anchor = panel.end if options.align == "date" else None
    longest = int(panel.lengths.max()) if anchor is None else anchor - int(panel.starts.min())
    backs = _fold_backs(options, panel, longest)
    if options.test_folds >= backs.size:
        problem = f"{options.test_folds} test folds leave none of the {backs.size} folds to choose a model."
        raise InputError(problem, "Add folds, or lower test_folds.", key="validation.test_folds")
    if (points := backs.size * options.horizon) > MOST_POINTS:
        problem = f"the folds forecast {points:,} points a series, and the limit is {MOST_POINTS:,}."
        raise InputError(problem, "Use fewer folds, or a longer step.", key="validation")
    folds = np.arange(backs.size)
    estimates = folds % int(options.refit) == 0 if options.refit else folds == 0
    before_first = (panel.lengths if anchor is None else anchor - panel.starts) - backs[0]
    trained = before_first[before_first >= LEAST_TRAINING]
    reach, maturity = options.gap + options.horizon, 1.0
    if inner and trained.size:
        length = int(np.median(trained))
        maturity = max(0.5, 1 - reach / length)
        extra = _inner_backs(backs, reach, length, trained.size)
        order = np.argsort(-np.concatenate((backs, extra)), kind="stable")
        backs = np.concatenate((backs, extra))[order]
        folds = np.concatenate((folds, np.full(extra.size, INNER)))[order]
        estimates = np.concatenate((estimates, np.zeros(extra.size, bool)))[order]
    return Schedule(
        anchor,
        backs,
        folds,
        estimates,
        options.horizon,
        options.gap,
        options.window,
        options.test_folds,
        options.mase_period,
        maturity,
        len(panel) > 1,
    )


def _fold_backs(options: ValidationOptions, panel: Panel, longest: int) -> Ints:
    assert isinstance(options.horizon, int) and options.step
    reach = options.gap + options.horizon
    if options.cutoffs:
        backs = [_cutoff_back(cutoff, panel, longest, options.gap) for cutoff in options.cutoffs]
        return np.unique(backs)[::-1]
    if options.initial:
        count = (longest - options.initial - reach) // options.step + 1
        if count < 1:
            problem = (
                f"{options.initial} training points and {reach} to forecast exceed the data's {longest}."
            )
            raise InputError(problem, "Lower initial or the horizon.", key="validation.initial")
        if count > MOST_STEPS:
            problem = f"this makes {count:,} folds, and the limit is {MOST_STEPS:,}."
            raise InputError(problem, "Raise initial or step.", key="validation.initial")
        count = 1 if options.scheme == "holdout" else count
        first = longest - options.initial if options.align == "date" else reach + (count - 1) * options.step
        return _at_one_clock_time(first - options.step * np.arange(count), 0, options, panel)
    assert options.folds
    needed = reach + (options.folds - 1) * options.step
    if needed >= longest:
        problem = f"{options.folds} fold(s) with a horizon of {options.horizon} hold out {needed} points"
        key = "validation.folds" if options.folds > 1 else "validation.horizon"
        raise InputError(
            f"{problem}, but the data has {longest}.", "Use fewer folds or a shorter horizon.", key=key
        )
    return _at_one_clock_time(reach + options.step * np.arange(options.folds)[::-1], -1, options, panel)


def _at_one_clock_time(backs: Ints, fixed: int, options: ValidationOptions, panel: Panel) -> Ints:
    """Cutoffs that are whole days apart keep the clock time of `backs[fixed]` across a clock change."""
    calendar, length = panel.calendar, panel.calendar.step.length
    is_whole_days = (options.step or 1) * length % DAY == 0
    if not (calendar.timezone and is_whole_days) or calendar.skips or options.align == "end":
        return backs
    clock = np.maximum.accumulate(calendar.times[: panel.end].view(np.int64))
    wanted = clock[-1 - backs[fixed]] + (backs[fixed] - backs) * length
    return np.maximum(panel.end - np.searchsorted(clock, wanted, "right"), options.gap + 1)


def _cutoff_back(cutoff: str, panel: Panel, longest: int, gap: int) -> int:
    calendar, first = panel.calendar, int(panel.starts.min())
    with at_key("validation.cutoffs"):
        back = first + longest - calendar.span(cutoff)[1]
    if not gap < back < longest:
        data = f"{calendar.label(first)} to {calendar.label(first + longest - 1)}"
        problem = f"{cutoff} leaves nothing to {'score' if back <= gap else 'train on'}."
        raise InputError(problem, f"Choose a time inside the data, {data}.", key="validation.cutoffs")
    return back


def _inner_backs(backs: Ints, reach: int, length: int, series: int) -> Ints:
    """One cutoff before the first fold for many series; for few, a run of them, and more between the folds.

    They reach back over at most half of `length`, the first fold's training part.
    """
    room, count = length // 2, math.ceil(INNER_FORECASTS / series)
    stride = max(1, min(reach, room // count))
    before = backs[0] + stride * np.arange(1, min(count, room // stride) + 1)
    between = backs[0] - stride * np.arange(1, count)
    return np.setdiff1d(np.concatenate((before, between[between >= backs[-1]])), backs)
