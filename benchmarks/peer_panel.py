"""Runs among the peers, as a whole process: FILE JOBS. Seasonal naive and Theta with intervals."""

import sys

import pandas as pd
from statsforecast import StatsForecast
from statsforecast.models import DynamicOptimizedTheta, SeasonalNaive

if __name__ == "__main__":
    table = pd.read_parquet(sys.argv[1]).set_axis(["unique_id", "ds", "y"], axis=1)
    models = [SeasonalNaive(12), DynamicOptimizedTheta(12)]
    forecasts = StatsForecast(models, freq="MS", n_jobs=int(sys.argv[2])).forecast(12, table, level=[80, 95])
    forecasts.to_parquet("peer-forecast.parquet")
