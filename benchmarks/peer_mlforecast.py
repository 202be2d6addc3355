"""Runs among the peers: FILE HORIZON PERIODS LAGS WINDOWS, the last three as JSON lists.

Times mlforecast with LightGBM on scaled series, once after a first difference and once after a seasonal one.
"""

import json
import sys
import time
import warnings
from typing import Any

import pandas as pd
from lightgbm import LGBMRegressor
from mlforecast import MLForecast
from mlforecast.lag_transforms import RollingMean
from mlforecast.target_transforms import Differences, LocalStandardScaler


def main() -> None:
    path, *settings = sys.argv[1:]
    horizon, periods, lags, windows = map(json.loads, settings)
    warnings.simplefilter("ignore")
    frame = pd.read_parquet(path)

    def phase(period: float) -> Any:
        def feature(times: Any) -> Any:
            return times % period

        feature.__name__ = f"phase{period:g}"
        return feature

    def forecast(rows: pd.DataFrame, difference: int) -> list[list[float]]:
        model = MLForecast(
            {"forecast": LGBMRegressor(n_jobs=1, verbosity=-1, force_col_wise=True)},
            freq=1,
            lags=lags,
            lag_transforms={1: [RollingMean(window, min_samples=1) for window in windows]},
            date_features=[phase(period) for period in periods],
            target_transforms=[Differences([difference]), LocalStandardScaler()],
        )
        model.fit(rows, "series", "time", "value", dropna=False)
        table = model.predict(horizon).set_index("series").loc[rows["series"].unique()]
        return table["forecast"].to_numpy().reshape(-1, horizon).tolist()

    forecast(frame[frame["series"] == frame["series"][0]], 1)
    results = {}
    for difference in {1, round(periods[0]) if periods else 1}:
        started = time.process_time()
        results[difference] = {
            "forecasts": forecast(frame, difference),
            "cpu_seconds": time.process_time() - started,
        }
    print(json.dumps(results))


if __name__ == "__main__":
    main()
