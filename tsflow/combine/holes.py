"""Estimates what the members of a hierarchy did not report, so that their totals can be trained on."""

from dataclasses import replace

import numpy as np

from tsflow.core.arrays import Bools, Floats, offsets_of, ranges
from tsflow.core.frequency import season_length
from tsflow.core.panel import Panel

LEVEL_RATE = 0.3  # a member's share of the others is a mean of about six periods
PHASE_RATE = 0.3  # and its own shape over the season, of about six cycles


def until_the_end(panel: Panel, is_live: Bools) -> Panel:
    """With a gap from each live series' last value to the data's last time."""
    missed = np.where(is_live, panel.end - panel.ends, 0)
    if not missed.any():
        return panel
    offsets = offsets_of(panel.lengths + missed)
    rows, added = ranges(offsets[:-1], panel.lengths), ranges(offsets[1:] - missed, missed)

    def padded(values: np.ndarray, filler: object) -> np.ndarray:
        longer = np.full((offsets[-1], *values.shape[1:]), filler, values.dtype)
        longer[rows] = values
        return longer

    steps, regressors = panel.future.shape[1], padded(panel.regressors, np.nan)
    beyond = np.pad(panel.future, ((0, 0), (0, 1), (0, 0)), constant_values=np.nan)
    every = np.arange(len(panel))
    regressors[added] = beyond[np.repeat(every, missed), np.minimum(ranges(0 * missed, missed), steps)]
    return replace(
        panel,
        values=padded(panel.values, np.nan),
        offsets=offsets,
        regressors=regressors,
        future=beyond[every[:, None], np.minimum(missed[:, None] + np.arange(steps), steps)],
        past=padded(panel.past, np.nan),
        mask=None if panel.mask is None else padded(panel.mask, False),
    )


def estimate_gaps(panel: Panel) -> Floats:
    """The values, with each gap filled from what came before it and from the other series at its time.

    A series is expected at its recent level, plus its usual departure from that at this phase of the season.
    That is moved in proportion to how far the observed series are from their own expectations. A time at
    which nothing at all was observed stays a gap.
    """
    values, season = panel.values.copy(), season_length(panel.calendar.periods)
    levels, shapes = np.full(len(panel), np.nan), np.zeros((season, len(panel)))
    starts, ends = panel.starts, panel.ends
    for position in range(starts.min(), panel.end):
        series = np.flatnonzero((starts <= position) & (position < ends))
        rows, shape = panel.offsets[series] + position - starts[series], shapes[position % season]
        y = values[rows]
        if np.isnan(y).all():
            continue
        level = np.where(np.isnan(levels[series]), y, levels[series])
        expected = level + shape[series] * abs(level)
        is_peer = ~np.isnan(y) & ~np.isnan(levels[series])
        size = abs(expected[is_peer]).sum()
        surprise = np.clip((y - expected)[is_peer].sum() / size, -1, 3) if size else 0.0
        moved = expected + surprise * abs(expected)
        values[rows] = y = np.where(np.isnan(y), moved, y)
        own = np.divide(y - moved, abs(level), out=np.zeros_like(y), where=abs(level) > 0)
        shape[series] = np.clip(shape[series] + PHASE_RATE * (1 - LEVEL_RATE) * own * (season > 1), -1, 3)
        levels[series] = level + LEVEL_RATE * (y - expected) / (1 + np.maximum(shape[series], 0))
    return values
