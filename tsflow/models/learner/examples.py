"""The rows that the learner is trained on: a sample whose size hardly grows with the panel."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tsflow.core.arrays import Floats, Ints
from tsflow.models.learner.features import FeatureSet, Matrix, Request
from tsflow.models.learner.series import Warped

# These were chosen on the windows before each business task's first cutoff; see docs/ensemble.md.
ROWS, MOST_ROWS = 50_000, 200_000  # between them, a row for every two points
ROWS_PER_POINT = 12  # each target is then seen from about this many origins
LEADS_PER_ORIGIN = 16  # they share the work of describing it
HALF_LIFE = 1.2  # of an origin's chance to be drawn, as a share of the longest series
SAME_TIME_OF_DAY = 0.3  # the odds for origins at the time of day of the last one, against all others together
# In a panel, some origins pose as those of a new series: the larger share if it has one now.
NEW_SHARES, LEAST_PEERS, NEW_WINDOWS = (0.04, 0.2), 4, 3.0
LEAST_BLOCKS = 9  # of time; otherwise each is a horizon or two recent windows, which a network cannot bridge
WEIGHT_POWER = 0.3  # between rows that count alike (0) and as they do in MASE (1)


class Examples(NamedTuple):
    """Training rows. A target is in its row's frame: (value - guess) / scale."""

    matrix: Matrix
    targets: Matrix
    weights: Matrix
    blocks: Ints  # numbers the stretch of time that each target lies in
    points: int  # in the series that they come from


def draw_examples(features: FeatureSet, panel: Sequence[Warped], rng: np.random.Generator) -> Examples | None:
    """None where no series has a value that follows another."""
    lengths = np.array([series.values.size for series in panel])
    points, leads = int(lengths.sum()), min(LEADS_PER_ORIGIN, features.reach)
    rows = min(np.clip(points // 2, ROWS, MOST_ROWS), points * min(features.reach, ROWS_PER_POINT))
    counts = (rows / leads * lengths / points + rng.random(lengths.size)).astype(np.int64)
    has_new = lengths.min() < min(NEW_WINDOWS * features.cycles.recent, lengths.max() / 2)
    new_share = NEW_SHARES[int(has_new)] if len(panel) >= LEAST_PEERS else 0.0
    requests = [
        _draw(features, series, (count, leads), HALF_LIFE * lengths.max(), new_share, rng)
        for series, count in zip(panel, counts.tolist(), strict=True)
        if count and series.values.size > 1
    ]
    if not requests:
        return None
    matrix, guesses, scales = features.rows(requests)
    actual = np.concatenate([one.series.values[one.targets.ravel()] for one in requests])
    if not (seen := ~np.isnan(actual)).any():
        return None
    changes = [_mean_change(one.series.values, features.cycles.short) for one in requests]
    slopes = np.cosh(np.clip(guesses, -20, 20))  # of the way back from warped values
    weights = scales * slopes / np.repeat(changes, [one.targets.size for one in requests])
    weights = np.clip(weights[seen] / np.median(weights), 0.05, 8) ** WEIGHT_POWER
    targets = ((actual - guesses) / scales)[seen]
    times = np.concatenate([one.series.context.times[one.targets.ravel()] for one in requests])[seen]
    dates, ranks = np.unique(times.view(np.int64), return_inverse=True)
    length = max(features.reach, 2 * features.cycles.recent)
    blocks = ranks // max(min(length, dates.size // LEAST_BLOCKS), 1)
    weights /= weights.mean()
    return Examples(matrix[seen], targets.astype(np.float32), weights.astype(np.float32), blocks, points)


def _draw(
    features: FeatureSet, series: Warped, shape: tuple[int, int], half_life: float, new_share: float,
    rng: np.random.Generator,
) -> Request:  # fmt: skip
    """Origins and leads are each drawn from equal strata, so that few of them cover the range."""
    (count, leads), size, cycles = shape, series.values.size, features.cycles
    origins = np.flatnonzero(~np.isnan(series.values[:-1])) + 1
    chances = np.exp2((origins - size) / half_life) * np.minimum(origins / (2 * cycles.recent), 1)
    if cycles.short >= 24:
        is_other_time = (size - origins) % cycles.short > 0
        chances *= np.where(is_other_time, 1 - SAME_TIME_OF_DAY, SAME_TIME_OF_DAY * cycles.short)
    totals = np.cumsum(chances)
    draws = (np.arange(count) + rng.random(count)) * (totals[-1] / count)
    origins = origins[np.searchsorted(totals[:-1], draws)]
    places, room = (np.arange(leads) + rng.random(shape)) / leads, np.minimum(features.reach, size - origins)
    targets = origins[:, None] + (places * room[:, None]).astype(np.int64)
    ages = ((NEW_WINDOWS * cycles.recent) ** rng.random(count)).astype(np.int64)
    return Request(series, origins, targets, np.where(rng.random(count) < new_share, ages, cycles.span))


def _mean_change(values: Floats, lag: int) -> float:
    """MASE's scale, in the series' unit; 1 where there is none."""
    plain = np.sinh(values)
    changes = np.abs(plain[lag:] - plain[:-lag])
    changes = changes[~np.isnan(changes)]
    return float(changes.mean()) if changes.any() else 1.0
