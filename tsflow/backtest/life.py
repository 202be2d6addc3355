"""Where each series is in its life: new, active, late or ended."""

import numpy as np

from tsflow.core.arrays import Bools, Ints
from tsflow.core.panel import Panel

STATES = ("active", "new", "late", "ended")
ACTIVE, NEW, LATE, ENDED = range(4)
LEAST_TRAINING = 5  # observed points; with fewer, a score says more of the data than of the model
PATIENCE = 3  # periods for which any series may be silent without having ended


def has_ended(panel: Panel, horizon: int, has_own_future: bool = True) -> Bools:
    """Silent for longer than the horizon and than any gap that it came back from, and with no future rows."""
    silence = panel.end - panel.ends
    ended = silence > max(PATIENCE, horizon)
    if (suspects := np.flatnonzero(ended)).size:
        is_ahead = np.arange(panel.future.shape[1]) >= silence[suspects, None]
        is_planned = (is_ahead & ~np.isnan(panel.future[suspects]).all(axis=2)).any(axis=1) & has_own_future
        ended[suspects] = ~is_planned & (silence[suspects] > _longest_gaps(panel.take(suspects)))
    return ended


def is_short(panel: Panel, held_out: int) -> Bools:
    """Too short for a fold that holds out so many periods."""
    return np.minimum(panel.observed_counts, panel.lengths - held_out) < LEAST_TRAINING


def series_states(panel: Panel, ended: Bools, short: Bools) -> Ints:
    """Indices into STATES."""
    return np.select([ended, panel.ends < panel.end, short], [ENDED, LATE, NEW], ACTIVE)


def _longest_gaps(panel: Panel) -> Ints:
    rows = np.arange(panel.values.size)
    since_observed = rows - np.maximum.accumulate(np.where(np.isnan(panel.values), 0, rows))
    return np.maximum.reduceat(since_observed, panel.offsets[:-1])
