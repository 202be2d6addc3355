"""Ranks models on their scores, and says how sure the ranking is."""

import math
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from tsflow.backtest.folds import Schedule
from tsflow.core.arrays import Floats
from tsflow.scoring.metrics import badness
from tsflow.scoring.scorer import Scorer, Tallies
from tsflow.scoring.significance import (
    LEAST_SERIES,
    christoffersen,
    confidence_set,
    diebold_mariano,
    holm,
    kupiec,
)

MOST_FAILED_SHARE = 0.05  # with more, the score is partly the stand-in's
SIGNIFICANT = 0.05
Row = dict[str, Any]


@dataclass
class Standing:
    """One model's results over all shards."""

    tallies: Tallies
    series_losses: Floats  # of the ranking metric
    statuses: Counter[str]  # of its fits
    aic: float | None = None
    seconds: float = 0.0


def rank_models(
    standings: Mapping[str, Standing], scorer: Scorer, rank_by: str, schedule: Schedule, seed: int
) -> list[Row]:
    """The leaderboard's rows, best first."""
    scores = {label: standing.tallies.by_level.totals() for label, standing in standings.items()}
    order = sorted(standings, key=lambda label: badness(rank_by, scores[label][rank_by]))
    ranked = [label for label in order if _has_rank(standings[label], scores[label][rank_by])]
    tests = _tests([standings[label] for label in ranked], scorer, rank_by, schedule, seed)
    rows = []
    for place, label in enumerate(dict.fromkeys([*ranked, *order])):
        standing, is_ranked = standings[label], place < len(ranked)
        row: Row = {"rank": place + 1 if is_ranked else None, "model": label, **scores[label]}
        row |= _breach_tests(standing.tallies, scorer.options.quantiles)
        if schedule.test_folds:
            row |= {f"test_{name}": value for name, value in standing.tallies.test.totals().items()}
        row |= {name: float(values[place]) if is_ranked else math.nan for name, values in tests.items()}
        if standing.aic is not None:
            row["aic"] = standing.aic
        rows.append(row | {"failed": standing.statuses["failed"], "seconds": round(standing.seconds, 4)})
    return rows


def _has_rank(standing: Standing, score: float) -> bool:
    statuses = standing.statuses
    return statuses["failed"] <= MOST_FAILED_SHARE * statuses.total() and not math.isnan(score)


def _breach_tests(tallies: Tallies, quantiles: tuple[float, ...]) -> Row:
    row = {}
    for q, transitions, (breached, count) in zip(
        quantiles, tallies.transitions, tallies.first_breaches, strict=True
    ):
        row[f"kupiec_{q:g}"] = kupiec(breached, count, q)
        row[f"christoffersen_{q:g}"] = christoffersen(transitions)
    return row


def _tests(
    ranked: list[Standing], scorer: Scorer, rank_by: str, schedule: Schedule, seed: int
) -> dict[str, Floats]:
    names = ["p_vs_best", "mcs"] if "mcs" in scorer.named_metrics else ["p_vs_best"]
    tests = {name: np.full(len(ranked), np.nan) for name in names}
    if not ranked or rank_by == "bias":  # errors of both signs cancel in it, so it is no loss
        return tests
    losses, overlap, is_timed = _paired_losses(ranked, rank_by, schedule)
    p_values = [diebold_mariano(other - losses[:, 0], overlap) for other in losses.T[1:]]
    tests["p_vs_best"] = holm(np.array([np.nan, *p_values]))
    if "mcs" in tests:
        tests["mcs"] = confidence_set(losses, overlap, is_timed, seed)
    return tests


def _paired_losses(standings: list[Standing], rank_by: str, schedule: Schedule) -> tuple[Floats, int, bool]:
    """(cases, models): by series where there are enough, else by fold; their overlap; whether by fold."""
    losses = np.column_stack([standing.series_losses for standing in standings])
    if (~np.isnan(losses[:, 0])).sum() >= LEAST_SERIES:
        return losses, 1, False
    losses = np.column_stack([standing.tallies.by_fold.mean_losses()[rank_by] for standing in standings])
    return losses[: schedule.choosing_folds], schedule.overlap, True


def unless_beaten(
    default: str,
    rivals: Collection[str],
    rows: list[Row],
    standings: Mapping[str, Standing],
    rank_by: str,
    schedule: Schedule,
) -> str:
    """The best of the rivals that is significantly better than the default model, or else that model."""
    ranked = [row["model"] for row in rows if row["rank"]]
    if default not in ranked:
        return next((label for label in ranked if label in rivals), ranked[0])
    for label in ranked[: ranked.index(default)] if rank_by != "bias" else ():
        losses, overlap, _ = _paired_losses([standings[default], standings[label]], rank_by, schedule)
        # Every other model had its chance to lead by luck, so the p-value counts them all.
        p = diebold_mariano(losses[:, 0] - losses[:, 1], overlap) * (len(rows) - 1)
        if label in rivals and p < SIGNIFICANT:
            return label
    return default
