"""What a run's backtest promised of its forecasts. An updated run, which has no backtest, keeps a copy."""

from functools import lru_cache

import numpy as np
import pandas as pd

from tsflow.routine.drift import error_correlation
from tsflow.rundir.run import Run

PROMISE_FILE = "backtest_scores.parquet"


@lru_cache(maxsize=1)
def promise_of(run: Run) -> pd.DataFrame:
    """Scores: a row for each model and, for the model in forecast.csv, one for each `lead` and `series`.

    That model's own row also has its `error_correlation`.
    """
    if run.has(PROMISE_FILE):
        return run.table(PROMISE_FILE).to_pandas()
    promise = pd.DataFrame({"model": list(run.info["models"]), "series": None, "lead": np.nan})
    if not run.has("scores_by_lead.csv"):
        return promise
    model = run.info["forecast_model"]
    own = {"filters": [("model", "=", model)]}
    by_lead = run.table("scores_by_lead.csv").to_pandas().query("model == @model")
    by_series = run.table("scores.parquet", **own).to_pandas()
    metrics = ["model", *by_lead.columns.difference(["model", "lead"], sort=False)]
    overall = run.leaderboard[metrics].assign(series=None, lead=np.nan)
    backtest = run.table("backtest.parquet", **own).to_pandas()
    overall.loc[overall["model"] == model, "error_correlation"] = error_correlation(backtest)
    return pd.concat([overall, by_lead, by_series[["series", *metrics]]], ignore_index=True)


def promised(promise: pd.DataFrame, key: str) -> pd.DataFrame:
    """The rows for each `model`, `lead` or `series`, indexed by it."""
    rows = promise[["lead", "series"]].isna().all(axis=1) if key == "model" else promise[key].notna()
    return promise[rows].set_index(key).select_dtypes("number")
