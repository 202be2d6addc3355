"""Groups origins into rounds, which a model is given at once, and says where it is estimated."""

import sys
from typing import TypeGuard

import numpy as np

from tsflow.backtest.folds import FINAL, INNER
from tsflow.backtest.origins import Layout, Origins
from tsflow.core.arrays import Bools, Ints
from tsflow.core.panel import Panel
from tsflow.models.base import Model
from tsflow.models.learner.model import DirectModel

BATCH_SERIES = 256  # given at once to a model that takes batches; bounds its memory
COHORT_SERIES = 2000  # more teach the direct learner nothing new, and all are in memory at once
REFIT_GROWTH = 0.15  # its estimate serves later cutoffs until the training data has grown by this share
INNER_PATIENCE = 3  # and that many times longer before the first fold, where only errors are gathered


def keeps_estimates(model: Model) -> TypeGuard[DirectModel]:
    """Whether one estimate serves every series at later cutoffs, until the data has grown."""
    return isinstance(model, DirectModel) and model.is_direct


def cohort_size(model: Model) -> int:
    """The most series that a model which learns across series is given at once."""
    return COHORT_SERIES if keeps_estimates(model) else sys.maxsize


def arrange(model: Model, layout: Layout) -> tuple[Ints, Ints, Ints]:
    """The order in which to take the origins, where in it each round starts, and where a task may start."""
    origins = layout.origins
    if model.learns_across:
        rounds = np.where(origins.fold == FINAL, 0, layout.cutoffs)
    elif model.batched:
        turn = np.arange(len(origins)) - np.searchsorted(origins.series, origins.series)
        rounds = origins.series // BATCH_SERIES * (turn.max() + 1) + turn
    else:
        rounds = np.arange(len(origins))
    order = np.argsort(rounds, kind="stable")
    round_starts = np.flatnonzero(np.diff(rounds[order], prepend=-1))
    if keeps_estimates(model):
        is_due = estimates_due(layout.panel, origins.take(order), round_starts, layout.schedule.window)
        return order, round_starts, round_starts[is_due]
    # A task may not start between an origin that only refilters and the one before it.
    place, followers = np.argsort(order), np.flatnonzero(~origins.estimates)
    opened = np.bincount(place[followers - 1] + 1, minlength=order.size + 1)
    closed = np.bincount(place[followers] + 1, minlength=order.size + 1)
    return order, round_starts, round_starts[np.cumsum(opened - closed)[round_starts] == 0]


def estimates_due(panel: Panel, origins: Origins, round_starts: Ints, window: int | None) -> Bools:
    """For rounds in the order of their dates: those at which a model that keeps its estimates makes one.

    Folds never use an estimate from an inner round, so they are the same with and without those.
    """
    is_due = np.zeros(round_starts.size, bool)
    known = trained = 0  # the points up to the last estimate, and those that it was trained on
    has_fold = False
    for index, rows in enumerate(np.split(np.arange(len(origins)), round_starts[1:]) if len(origins) else ()):
        date = panel.starts[origins.series[rows[0]]] + origins.end[rows[0]]
        ends = np.clip(date - panel.starts, 0, panel.lengths)
        is_fold = origins.fold[rows] != INNER
        may_estimate = (is_fold & origins.estimates[rows]).any() or not has_fold
        has_grown = ends.sum() - known >= REFIT_GROWTH * trained * (1 if has_fold else INNER_PATIENCE)
        if (is_fold.any() and not has_fold) or (may_estimate and has_grown):
            is_due[index], has_fold = True, bool(is_fold.any())
            known, trained = ends.sum(), np.minimum(ends, window or ends).sum()
    return is_due
