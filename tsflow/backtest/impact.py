"""What an event did: the actuals against a forecast from a model chosen and fitted before it.

Arrays here have a row for each origin and a column for each period of the event, then one for their sum.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from tsflow.backtest.folds import INNER, Schedule
from tsflow.backtest.marginals import normal_score
from tsflow.backtest.options import Bounds
from tsflow.backtest.origins import Layout
from tsflow.backtest.predictions import Predictions
from tsflow.core.arrays import Bools, Floats, Ints
from tsflow.engine.step import Tables
from tsflow.stats.losses import pinball

COVERAGE = 0.95
JUDGED_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)  # the centre and both tails
MODEL_WEIGHT = 6.0  # the rehearsals that a model's own spread is worth
MOST_PERIODS = 5000  # of an event that is measured: their covariance is a square matrix
LARGEST_SCORE = 10.0  # so that one wild rehearsal does not set the interval


def event_schedule(first: int, stop: int, history: int, series: int) -> Schedule:
    """Rehearsals over the later half of the `history` before the event, then the event's own forecast."""
    length = stop - first
    # Each rehearsal is a fit of every series, so a large job has fewer.
    count = 12 if series <= 1000 and length <= 500 else 4
    stride = max(1, min(length, history // 2 // count))
    backs = length + stride * np.arange(min(count, history // 2 // stride), -1, -1)
    folds = np.where(backs > length, INNER, 0)
    return Schedule(stop, backs, folds, np.ones(backs.size, bool), length, with_sums=True)


def measure(event: str, by_model: Mapping[str, Tables], layout: Layout, bounds: Bounds) -> Tables:
    """The effect in sum and by period, for each series that has actuals in the event."""
    models = {label: Predictions.from_tables(tables) for label, tables in by_model.items()}
    origins, schedule = layout.origins, layout.schedule
    assert schedule.anchor is not None
    is_sum = np.arange(schedule.horizon + 1) == schedule.horizon
    actual = layout.actual.reshape(-1, is_sum.size)
    positions = layout.row_position.reshape(actual.shape) - is_sum  # a sum is known with its last period
    is_rehearsed = (positions < schedule.anchor - schedule.horizon) & ~np.isnan(actual)
    chosen = _choose(list(models.values()), layout, is_rehearsed & ~is_sum)
    bands = np.empty((3, *actual.shape))
    for index, predictions in enumerate(models.values()):
        is_chosen = chosen[origins.series] == index
        bands[:, is_chosen] = _bands(predictions, layout, is_rehearsed)[:, is_chosen]
    least, greatest = layout.limits(bounds)
    bands[..., :-1] = np.clip(bands[..., :-1], least[:, None], greatest)
    # A median of sums is not the sum of medians, and the two tables must agree.
    bands[..., -1] += np.where(np.isnan(actual), 0, bands[1])[:, :-1].sum(axis=1) - bands[1, :, -1]
    bands[..., -1] = np.maximum(bands[..., -1], np.where(least >= 0, 0, -np.inf))

    def table(cells: Bools) -> pa.Table:
        series, (low, expected, high) = origins.series[np.nonzero(cells)[0]], bands[:, cells]
        effect = actual[cells] - expected
        return pa.table(
            {
                "event": pa.repeat(event, series.size),
                "series": pa.array(layout.panel.names).take(series),
                "time": layout.panel.calendar.times[positions[cells]],
                "actual": actual[cells],
                "expected": expected,
                "effect": effect,
                "effect_lo": actual[cells] - np.maximum(high, expected),
                "effect_hi": actual[cells] - np.minimum(low, expected),
                "percent": pa.array(100 * effect / np.where(expected, abs(expected), 1), mask=expected == 0),
                "model": pa.array(list(models)).take(chosen[series]),
            }
        )

    is_measured = (origins.fold == 0) & ~np.isnan(actual[:, :-1]).all(axis=1)
    cells = is_measured[:, None] & ~np.isnan(actual)
    return {"sums": table(cells & is_sum).drop_columns("time"), "periods": table(cells & ~is_sum)}


def _choose(models: Sequence[Predictions], layout: Layout, is_rehearsed: Bools) -> Ints:
    """For each series, the model whose rehearsals had the least quantile loss, which judges spread too."""
    rows, count = np.flatnonzero(is_rehearsed), len(layout.panel)
    series, actual, losses = layout.row_series[rows], layout.actual[rows], []
    for predictions in models:
        marginals = predictions.marginals.take(rows)
        loss = sum(pinball(actual, marginals.quantile(normal_score(p)), p) for p in JUDGED_QUANTILES)
        failed = predictions.failed & (layout.origins.fold == 0)
        has_failed = np.bincount(layout.origins.series, failed, count) > 0
        losses.append(np.where(has_failed, np.inf, np.bincount(series, loss, count)))
    return np.argmin(losses, axis=0)


def _bands(predictions: Predictions, layout: Layout, is_rehearsed: Bools) -> Floats:
    """The interval's low end, the expected value and the high end."""
    marginals = predictions.marginals
    scores = marginals.score(layout.actual).reshape(is_rehearsed.shape)
    scores[~is_rehearsed | predictions.failed[:, None]] = np.nan
    z = np.empty_like(scores)
    for columns in (slice(-1), slice(-1, None)):
        z[:, columns] = _reach(scores[:, columns], layout)[:, None]
    bands = marginals.quantile(-z.ravel()), marginals.point, marginals.quantile(z.ravel())
    return np.reshape(bands, (3, *z.shape))


def _reach(scores: Floats, layout: Layout) -> Floats:
    """For each origin, the model's normal score that covers 95%, given its series' rehearsals.

    A Student interval: the model's own variance is the prior, and each rehearsal is one observation of it.
    `Calibration` cannot serve: it needs 12 errors, and one series has a few independent sums at most.
    """
    from scipy.special import stdtrit

    known, series, count = ~np.isnan(scores), layout.origins.series, len(layout.panel)
    squares = np.nansum(np.minimum(abs(scores), LARGEST_SCORE) ** 2, axis=1)
    squares /= np.maximum(known.sum(axis=1), 1)
    independent = min(1, layout.schedule.spacing / layout.schedule.horizon)
    weight = MODEL_WEIGHT + independent * np.bincount(series, known.any(axis=1), count)
    variance = (MODEL_WEIGHT + independent * np.bincount(series, squares, count)) / weight
    return (stdtrit(weight, 0.5 + COVERAGE / 2) * np.sqrt(variance))[series]
