"""A leaderboard in plain words: who won, by how much over the naive baseline, and whether by chance."""

import math

from tsflow.scoring.leaderboard import MOST_FAILED_SHARE, SIGNIFICANT, Row

UNTESTED = "The data is too short to backtest, so the forecast is untested."


def verdict(rows: list[Row], rank_by: str, baseline: Row | None) -> list[str]:
    """Its sentences."""
    best, metric = rows[0], rank_by.upper()
    if best["rank"] is None:
        return [f"No model could be ranked: more than {MOST_FAILED_SHARE:.0%} of each one's fits failed."]
    opening = f"{best['model']} wins with {metric} {best[rank_by]:.4g}"
    if baseline is best and len(rows) > 1:
        opening += ": no model beats this naive baseline"
    elif baseline is not None and baseline is not best:
        lead = margin(best[rank_by], baseline[rank_by], rank_by)
        opening += f", {lead} {baseline['model']} ({baseline[rank_by]:.4g})"
    sentences = [f"{opening}.", *_certainty([row for row in rows[1:] if row["rank"] == 2 or row is baseline])]
    if f"test_{rank_by}" in best:
        sentences.append(
            f"On the test folds, which chose nothing, its {metric} is {best[f'test_{rank_by}']:.4g}."
        )
    return sentences


def margin(ours: float, theirs: float, metric: str) -> str:
    """Such as "12% better than"."""
    if metric == "bias":
        ours, theirs = abs(ours), abs(theirs)
    if ours == theirs:
        return "level with"
    # QLIKE has no zero, so a share of it means nothing.
    size = (
        f"{abs(ours - theirs):.3g}" if metric == "qlike" or theirs == 0 else f"{abs(1 - ours / theirs):.0%}"
    )
    return f"{size} {'better' if ours < theirs else 'worse'} than"


def _certainty(rivals: list[Row]) -> list[str]:
    """About the runner-up and the baseline."""
    tested = [row for row in rivals if not math.isnan(row["p_vs_best"])]
    if rivals and not tested:
        return ["There are too few errors to tell whether its lead is real."]
    sentences = []
    for is_real, judgement in ((True, "is significant"), (False, "could be chance")):
        if alike := [_with_p(row) for row in tested if (row["p_vs_best"] < SIGNIFICANT) == is_real]:
            sentences.append(f"Its lead over {' and '.join(alike)} {judgement}.")
    return sentences


def _with_p(row: Row) -> str:
    p = row["p_vs_best"]
    return f"{row['model']} ({'p < 0.001' if p < 0.001 else f'p = {p:.2g}'})"
