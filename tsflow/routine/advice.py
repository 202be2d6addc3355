"""When the choice of a model is worth making again."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from tsflow.routine.reading import choice_of
from tsflow.rundir.run import Row, Run
from tsflow.scoring.leaderboard import SIGNIFICANT
from tsflow.scoring.significance import LEAST_SERIES, diebold_mariano, holm

LEAST_GAIN = 0.05  # over hundreds of series even 1% is significant, and changes sign from year to year
# A new backtest costs little, so these only have to lie beyond what a stable panel shows by chance.
MOST_DRIFTED_SHARE = 0.1
MOST_DECLINE = 1.5
LEAST_SERIES_FOR_DECLINE = 20
MOST_GROWTH = 1.5  # of the series' length: a third of the data has then had no say in the choice


def reasons_to_choose_again(
    run: Run, rows: Sequence[Row], chosen: str, metric: str, losses: pd.DataFrame, drifted: int
) -> Iterator[str]:
    """`rows` is the leaderboard on the new points, and `losses` has a row a series and a column a model."""
    own = next(row for row in rows if row["model"] == chosen)
    choice = choice_of(run)
    if run.info["values"] / run.info["series"] > MOST_GROWTH * choice["length"]:
        yield f"the series have grown by over half since {choice['last']}"
    if drifted >= max(1, MOST_DRIFTED_SHARE * len(losses)):
        yield (
            f"{drifted:,} of {len(losses):,} series have drifted"
            if len(losses) > 1
            else "the series has drifted"
        )
    if metric in ("bias", "qlike"):  # either may be negative, so they have no ratios
        return
    score, promise = own[metric], own[f"backtest_{metric}"]
    if len(losses) >= LEAST_SERIES_FOR_DECLINE and score > MOST_DECLINE * promise:
        yield f"{metric.upper()} is {score:.4g}, where the backtest promised {promise:.4g}"
    others = [row for row in rows if row is not own]
    if len(losses) >= LEAST_SERIES and others:
        p_values = holm(
            np.array([diebold_mariano((losses[row["model"]] - losses[chosen]).to_numpy()) for row in others])
        )
        for row, p_value in zip(others, p_values, strict=True):
            if row[metric] < (1 - LEAST_GAIN) * score and p_value < SIGNIFICANT:
                yield f"{row['model']} did better than {chosen} (p = {p_value:.2g})"
                return
