"""Ranks models on their scores, and says how sure the ranking is."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tsflow.core.arrays import Floats
from tsflow.evaluation.scoring import Scored, Scorer, Tallies
from tsflow.evaluation.significance import (
    LEAST_SERIES,
    christoffersen,
    confidence_set,
    diebold_mariano,
    holm,
    kupiec,
)

MOST_FAILED_SHARE = 0.05
SIGNIFICANT = 0.05
Row = dict[str, Any]


@dataclass
class Standing:
    """One model's results, added up as the shards come in."""

    tallies: Tallies | None = None
    series_losses: list[Floats] = field(default_factory=list)  # of the ranking metric
    statuses: Counter[str] = field(default_factory=Counter)
    aic: float | None = None
    seconds: float = 0.0

    def add(self, scored: Scored, rank_by: str) -> None:
        self.tallies = self.tallies.plus(scored.tallies) if self.tallies else scored.tallies
        shares = scored.by_series.over_series()
        index = list(shares.metrics).index(rank_by)
        self.series_losses.append(
            np.where(shares.weights[index] + abs(shares.losses[index]) > 0, shares.losses[index], np.nan)
        )

    @property
    def totals(self) -> Tallies:
        assert self.tallies
        return self.tallies


def rank_models(
    standings: Mapping[str, Standing], scorer: Scorer, rank_by: str, overlap: int, seed: int
) -> list[Row]:
    """The leaderboard's rows, best first. `overlap` is how many folds' errors can share a shock."""
    scores = {label: standing.totals.by_level.totals() for label, standing in standings.items()}

    def badness(label: str) -> tuple[bool, float]:
        statuses, value = standings[label].statuses, scores[label][rank_by]
        is_unranked = statuses["failed"] > MOST_FAILED_SHARE * statuses.total() or math.isnan(value)
        return is_unranked, math.inf if math.isnan(value) else abs(value) if rank_by == "bias" else value

    order = sorted(standings, key=badness)
    ranked = [label for label in order if not badness(label)[0]]
    tests = _tests([standings[label] for label in ranked], scorer, rank_by, overlap, seed)
    rows = []
    for place, label in enumerate(order):
        standing, is_ranked = standings[label], place < len(ranked)
        row: Row = {"rank": place + 1 if is_ranked else None, "model": label, **scores[label]}
        for q, transitions, first in zip(
            scorer.options.quantiles, standing.totals.transitions, standing.totals.first_breaches, strict=True
        ):
            row |= {
                f"kupiec_{q:g}": kupiec(first[0], first[1], q),
                f"christoffersen_{q:g}": christoffersen(transitions),
            }
        if scorer.test_folds:
            row |= {f"test_{name}": value for name, value in standing.totals.test.totals().items()}
        row |= {name: float(values[place]) if is_ranked else math.nan for name, values in tests.items()}
        row |= {} if standing.aic is None else {"aic": standing.aic}
        rows.append(row | {"failed": standing.statuses["failed"], "seconds": round(standing.seconds, 4)})
    return rows


def _tests(
    ranked: list[Standing], scorer: Scorer, rank_by: str, overlap: int, seed: int
) -> dict[str, Floats]:
    """Paired over series where there are enough, and otherwise over folds."""
    names = ["p_vs_best", *(["mcs"] if "mcs" in scorer.named_metrics else [])]
    tests = {name: np.full(len(ranked), np.nan) for name in names}
    if not ranked or rank_by == "bias":  # errors of both signs cancel in it, so it is no loss
        return tests
    losses = np.column_stack([np.concatenate(standing.series_losses) for standing in ranked])
    is_timed = (~np.isnan(losses[:, 0])).sum() < LEAST_SERIES
    if is_timed:
        losses = np.column_stack([standing.totals.by_fold.mean_losses()[rank_by] for standing in ranked])
        losses = losses[: len(losses) - scorer.test_folds]
    overlap = overlap if is_timed else 1
    tests["p_vs_best"] = holm(
        np.array([np.nan, *(diebold_mariano(other - losses[:, 0], overlap) for other in losses.T[1:])])
    )
    if "mcs" in tests:
        tests["mcs"] = confidence_set(losses, overlap, bool(is_timed), seed)
    return tests


def verdict(rows: list[Row], rank_by: str, baseline: Row | None) -> str:
    """Who won, by how much over the naive baseline, and whether the lead could be chance."""
    best, metric = rows[0], rank_by.upper()
    if best["rank"] is None:
        return f"No model could be ranked: more than {MOST_FAILED_SHARE:.0%} of each one's fits failed."
    text = f"{best['model']} wins with {metric} {best[rank_by]:.4g}"
    if baseline is best:
        text += ": no model beats this naive baseline" if len(rows) > 1 else ""
    elif baseline is not None:
        theirs, ours = baseline[rank_by], best[rank_by]
        change = (
            f"{abs(ours - theirs):.3g}"
            if rank_by in ("qlike", "bias") or theirs <= 0
            else f"{abs(1 - ours / theirs):.0%}"
        )
        direction = "better than" if baseline.get("rank") or ours < theirs else "worse than"
        text += f", {'level with' if ours == theirs else f'{change} {direction}'} {baseline['model']} ({theirs:.4g})"
    rivals = [row for row in rows[1:] if row["rank"] == 2 or (row is baseline and row["rank"])]
    sentences = [f"{text}.", *(_lead_sentence(row) for row in rivals if not math.isnan(row["p_vs_best"]))]
    if rivals and len(sentences) == 1:
        sentences.append("There are too few folds to tell whether its lead is real.")
    if f"test_{rank_by}" in best:
        sentences.append(
            f"On the test folds, which chose nothing, its {metric} is {best[f'test_{rank_by}']:.4g}."
        )
    return " ".join(sentences)


def _lead_sentence(rival: Row) -> str:
    p = rival["p_vs_best"]
    judgement = "is significant" if p < SIGNIFICANT else "could be chance"
    return f"Its lead over {rival['model']} {judgement} ({'p < 0.001' if p < 0.001 else f'p = {p:.2g}'})."
