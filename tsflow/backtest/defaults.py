"""Fills in the validation options that a config leaves to the data."""

import numpy as np

from tsflow.backtest.life import LEAST_TRAINING
from tsflow.backtest.options import ValidationOptions
from tsflow.core.arrays import Bools, offsets_of
from tsflow.core.frequency import season_length
from tsflow.core.panel import Panel

MOST_FOLDS = 3  # the fewest that a test of significance takes; each more is another fit
UNSEASONAL_HORIZON = 6  # as for yearly series in the M3 and M4 competitions
# A default fold moves if it has less than this share of a usual fold's points: the first where an event is
# masked, and otherwise the second, since a few holes must not shift the cutoffs.
LEAST_SHARE_MASKED, LEAST_SHARE = 0.9, 0.25


def default_horizon(
    options: ValidationOptions, panel: Panel, ahead: int | None, among: Bools | None = None
) -> int:
    """`ahead` is the look ahead's length, if the config gives one. `among` are the series that count."""
    length, periods = _typical_length(panel, among), panel.calendar.periods
    if isinstance(options.horizon, str):
        return max(1, round(length * float(options.horizon.rstrip("% ")) / 100))
    usual = max(1, min(season_length(periods) if periods else UNSEASONAL_HORIZON, length // 4))
    if options.horizon or not ahead:
        return options.horizon or usual
    # What the data allows: two horizons to train on before the first of the folds that are asked for.
    folds = options.folds or options.test_folds + 1
    spare = length - options.gap - (options.initial or LEAST_TRAINING)
    return min(ahead, max(usual, min(length // (folds + 2), spare // folds)))


def resolve_validation(
    options: ValidationOptions,
    panel: Panel,
    ahead: int | None,
    among: Bools | None,
    has_mask: bool,
    collapses: Bools | None,
) -> ValidationOptions:
    """With every default filled in but `align`, which must be. `panel` has gaps where it is masked."""
    horizon = default_horizon(options, panel, ahead, among)
    filled = {
        "horizon": horizon,
        "step": (step := options.step or horizon),
        "mase_period": options.mase_period or season_length(panel.calendar.periods),
    }
    if options.folds or options.initial or options.cutoffs:
        return options.model_copy(update=filled)
    least_training = max(LEAST_TRAINING, options.window or 2 * horizon)
    spare = _typical_length(panel, among) - options.gap - horizon - least_training
    folds = (
        1 if options.scheme == "holdout" else max(options.test_folds + 1, min(MOST_FOLDS, spare // step + 1))
    )
    if options.align == "date" and (collapses is not None or np.isnan(panel.values).any()):
        share = LEAST_SHARE_MASKED if has_mask else LEAST_SHARE
        firsts = _scorable_folds(panel, horizon, step, options.gap, least_training, share, collapses)[:folds]
        usual = [panel.end - horizon - fold * step for fold in range(len(firsts))]
        if len(firsts) > options.test_folds and firsts != usual:
            cutoffs = tuple(panel.calendar.label(first - options.gap - 1) for first in reversed(firsts))
            return options.model_copy(update=filled | {"cutoffs": cutoffs})
        folds = len(firsts) if len(firsts) > options.test_folds else folds
    return options.model_copy(update=filled | {"folds": folds})


def _typical_length(panel: Panel, among: Bools | None) -> int:
    """The length of the series that the median observation lies in, so that short series set no limit."""
    lengths = np.sort(panel.lengths if among is None else panel.lengths[among])
    return int(lengths[np.searchsorted(np.cumsum(lengths), lengths.sum() / 2)])


def _scorable_folds(
    panel: Panel, horizon: int, step: int, gap: int, earliest: int, share: float, collapses: Bools | None
) -> list[int]:
    """The first positions of folds that have enough to score, from the latest back."""
    size, gaps = panel.end + 1, np.flatnonzero(np.isnan(panel.values))
    shifts = (panel.starts - panel.offsets[:-1])[np.searchsorted(panel.offsets, gaps, "right") - 1]
    due = offsets_of(np.cumsum(np.bincount(panel.starts, minlength=size) - np.bincount(panel.ends))[:-1])
    observed = due - offsets_of(np.bincount(gaps + shifts, minlength=panel.end))
    filled = (observed[horizon:] - observed[:-horizon]) / np.maximum(due[horizon:] - due[:-horizon], 1)
    is_scorable = filled >= share * np.quantile(filled, 0.75) if filled.size else np.empty(0, bool)
    if collapses is not None:  # in the fold, or at its cutoff
        collapsed, starts = offsets_of(collapses), np.arange(filled.size)
        is_scorable &= collapsed[starts + horizon] == collapsed[np.maximum(starts - gap - 1, 0)]
    firsts: list[int] = []
    for first in np.flatnonzero(is_scorable)[::-1].tolist():
        if first >= panel.starts.min() + earliest + gap and (not firsts or first <= firsts[-1] - step):
            firsts.append(first)
    return firsts
