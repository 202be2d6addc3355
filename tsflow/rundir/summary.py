"""One table for many data sets: each model's mean rank, win rate and skill, with bootstrap intervals."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tsflow.core.arrays import Floats
from tsflow.core.options import compact
from tsflow.rundir.run import Run
from tsflow.scoring.metrics import badness

RESAMPLES = 2000  # 50 lie beyond each end of a 95% interval, enough for two digits
LEAST_RATIO = 1e-6  # keeps the logarithm of a perfect score finite


class Entry(NamedTuple):
    """One model on one data set."""

    badness: float  # infinite for a model without a rank, which therefore comes last
    ratio: float  # its score over the baseline's
    failed: bool = False
    absent: bool = False


def summarise(runs: Sequence[Run]) -> list[dict[str, Any]]:
    """The rows of summary.csv, best first; none if all the runs scored the same points.

    The runs that scored the same points by the same metric are one data set.
    """
    data_sets: dict[tuple[str, str], list[Run]] = {}
    for run in (run for run in runs if run.info["folds"]):
        data_sets.setdefault((run.info["points_digest"], run.info["rank_by"]), []).append(run)
    if len({points for points, _ in data_sets}) < 2:
        return []
    # A swept key that varies within a data set is part of the method, and so of the model's name.
    keys = [
        key
        for key in runs[0].info["swept"]
        if any(len({str(run.info["swept"].get(key)) for run in own}) > 1 for own in data_sets.values())
    ]
    entries = [_entries(own, keys) for own in data_sets.values()]
    models = list(dict.fromkeys(model for own, _ in entries for model in own))
    table = np.array([[own.get(model, stand_in) for model in models] for own, stand_in in entries], float)
    scores, ratios, failed, absent = table.transpose(2, 0, 1)  # each (data sets, models)

    import pandas as pd

    ranks = pd.DataFrame(scores).rank(axis=1).to_numpy()  # scipy.stats would take most of a second to import
    wins = (len(models) - ranks) / (len(models) - 1) if len(models) > 1 else np.full(ranks.shape, np.nan)
    log_ratio, log_ratio_lo, log_ratio_hi = _mean_with_interval(np.log(ratios))
    statistics = {
        "mean_rank": _mean_with_interval(ranks),
        "win_rate": _mean_with_interval(wins),
        "skill": 1 - np.exp([log_ratio, log_ratio_hi, log_ratio_lo]),
    }
    columns = {name: values[0] for name, values in statistics.items()}
    for name, (_, low, high) in statistics.items():
        columns |= {f"{name}_lo": low, f"{name}_hi": high}
    columns |= {"failed": failed.sum(axis=0).astype(int), "absent": absent.sum(axis=0).astype(int)}
    return [
        {"model": models[index]}
        | {name: values[index].item() for name, values in columns.items()}
        | {"data_sets": len(entries)}
        for index in np.lexsort((log_ratio, columns["mean_rank"]))
    ]


def _entries(runs: Sequence[Run], keys: Sequence[str]) -> tuple[dict[str, Entry], Entry]:
    """Each model's entry on one data set, and the baseline's, which stands in for a model that it lacks."""
    metric, baseline = runs[0].info["rank_by"], (runs[0].info["baseline"] or {}).get("score")
    baseline = np.nan if baseline is None else badness(metric, baseline)
    entries = {}
    for run in runs:
        variant = " ".join(f"{key}={compact(run.info['swept'].get(key))}" for key in keys)
        for row in run.table("leaderboard.csv").to_pylist():
            # Failed fits are filled with a naive forecast, so an unranked model still has a score.
            score = baseline if row[metric] is None else badness(metric, row[metric])
            entries[f"{row['model']} ({variant})" if variant else row["model"]] = Entry(
                score if row["rank"] else np.inf, _ratio(score, baseline), failed=not row["rank"]
            )
    return entries, Entry(np.inf if np.isnan(baseline) else baseline, _ratio(baseline, baseline), absent=True)


def _ratio(score: float, baseline: float) -> float:
    if not (score >= 0 and baseline >= 0):  # no baseline, or a metric such as QLIKE that has no true zero
        return np.nan
    ratio = score / baseline if baseline else np.inf if score else 1.0
    return float(np.clip(ratio, LEAST_RATIO, 1 / LEAST_RATIO))


def _mean_with_interval(values: Floats) -> Floats:
    """(3, models): the mean over data sets, and the ends of its 95% percentile interval."""
    count = len(values)
    draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES)
    return np.vstack((values.mean(axis=0), np.quantile(draws @ values / count, [0.025, 0.975], axis=0)))
