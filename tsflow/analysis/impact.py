"""What an event did: the actuals against a forecast from a model chosen and fitted before it."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from tsflow.core.arrays import Floats, Ints
from tsflow.evaluation.folds import INNER, Schedule
from tsflow.evaluation.marginals import normal_score
from tsflow.evaluation.metrics import pinball
from tsflow.evaluation.origins import Layout
from tsflow.evaluation.outcome import Outcome

COVERAGE = 0.95
MODEL_WEIGHT = 6.0  # the rehearsals that a model's own spread is worth


def event_schedule(first: int, stop: int, history: int, series: int) -> Schedule:
    """Rehearsals over the later half of the `history` before the event, then the forecast of the event itself."""
    length, count = stop - first, 12 if series < 100 else 4
    stride = max(1, min(length, history // 2 // count))
    backs = length + stride * np.arange(min(count, history // 2 // stride), -1, -1)
    folds = np.where(backs > length, INNER, 0)
    return Schedule(stop, backs, folds, np.ones(backs.size, bool), length, totals=True)


def measure(
    event: str, outcomes: Mapping[str, Outcome], layout: Layout, bounds: tuple[float | None, float | None]
) -> dict[str, pa.Table]:
    """The effect in sum and by period, for each series that has actuals in the event."""
    origins, schedule, panel = layout.origins, layout.schedule, layout.panel
    assert schedule.anchor is not None
    shape = (len(origins), schedule.horizon + 1)
    actual, is_total = layout.actual.reshape(shape), np.arange(shape[1]) == schedule.horizon
    dated = layout.row_position.reshape(shape) - is_total
    is_rehearsed = (dated < schedule.anchor - schedule.horizon) & ~np.isnan(actual)
    chosen = _choose(list(outcomes.values()), layout, is_rehearsed & ~is_total)
    is_measured = (origins.fold == 0) & ~np.isnan(actual[:, :-1]).all(axis=1)
    expected, low, high = (np.empty(shape) for _ in range(3))
    for index, outcome in enumerate(outcomes.values()):
        mine, marginals = chosen[origins.series] == index, outcome.marginals
        scores = np.where(
            is_rehearsed & ~outcome.failed[:, None], marginals.score(layout.actual).reshape(shape), np.nan
        )
        z = np.where(
            is_total, _reach(scores[:, -1:], layout)[:, None], _reach(scores[:, :-1], layout)[:, None]
        ).ravel()
        for column, values in (
            (expected, marginals.point),
            (low, marginals.quantile(-z)),
            (high, marginals.quantile(z)),
        ):
            column[mine] = values.reshape(shape)[mine]
    for column in (expected, low, high) if bounds != (None, None) else ():
        column[:, :-1] = np.clip(column[:, :-1], *bounds)
    # A median of sums is not the sum of medians, and the tables must agree.
    shift = np.where(np.isnan(actual), 0, expected)[:, :-1].sum(axis=1) - expected[:, -1]
    for column in (expected, low, high):
        column[:, -1] += shift

    def table(cells: np.ndarray, timed: bool) -> pa.Table:
        series, effect = origins.series[np.nonzero(cells)[0]], (actual - expected)[cells]
        with np.errstate(divide="ignore", invalid="ignore"):
            percent = np.where(expected[cells] != 0, 100 * effect / abs(expected[cells]), np.nan)
        return pa.table(
            {
                "event": pa.repeat(event, series.size),
                "series": pa.array(panel.names).take(series),
                **({"time": panel.calendar.times[dated[cells]]} if timed else {}),
                "actual": actual[cells],
                "expected": expected[cells],
                "effect": effect,
                "effect_lo": (actual - np.maximum(high, expected))[cells],
                "effect_hi": (actual - np.minimum(low, expected))[cells],
                "percent": pa.array(percent, from_pandas=True),
                "model": pa.array(list(outcomes)).take(chosen[series]),
            }
        )

    cells = is_measured[:, None] & ~np.isnan(actual)
    return {"sums": table(cells & is_total, False), "periods": table(cells & ~is_total, True)}


def _choose(outcomes: list[Outcome], layout: Layout, is_rehearsed: np.ndarray) -> Ints:
    """For each series, the model whose rehearsals had the least quantile loss, which also judges its spread."""
    rows, count = np.flatnonzero(is_rehearsed), len(layout.panel)
    series, losses = layout.origins.series[layout.row_origin[rows]], []
    for outcome in outcomes:
        marginals, actual = outcome.marginals.take(rows), layout.actual[rows]
        loss = sum(
            pinball(actual, marginals.quantile(normal_score(p)), p) for p in (0.05, 0.25, 0.5, 0.75, 0.95)
        )
        failed = np.bincount(layout.origins.series, outcome.failed & (layout.origins.fold == 0), count) > 0
        losses.append(np.where(failed, np.inf, np.bincount(series, loss, count)))
    return np.argmin(losses, axis=0)


def _reach(scores: Floats, layout: Layout) -> Floats:
    """For each origin, the model's normal score that covers 95%, given its series' rehearsals.

    A Student interval: the model's own variance is the prior, and each rehearsal is one observation of it.
    """
    from scipy.special import stdtrit

    known, series, count = ~np.isnan(scores), layout.origins.series, len(layout.panel)
    squares = np.where(known, np.minimum(scores**2, 100), 0).sum(axis=1) / np.maximum(known.sum(axis=1), 1)
    backs = layout.schedule.backs
    independent = min(1, (backs[0] - backs[1]) / layout.schedule.horizon) if backs.size > 1 else 1
    weight = MODEL_WEIGHT + independent * np.bincount(series, known.any(axis=1), count)
    variance = (MODEL_WEIGHT + independent * np.bincount(series, squares, count)) / weight
    return (stdtrit(weight, 0.5 + COVERAGE / 2) * np.sqrt(variance))[series]
