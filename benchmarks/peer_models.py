"""Runs among the peers: FILE LIBRARY.MODEL HORIZON PERIOD... It times the model, without data frames."""

import json
import sys
import time
import warnings
from importlib import import_module
from typing import Any

import numpy as np


def forecast(name: str, y: Any, horizon: int, periods: list[int]) -> Any:
    library, _, model = name.partition(".")
    if library == "statsforecast":
        build = getattr(import_module("statsforecast.models"), model)
        return build(season_length=periods[0] if len(periods) == 1 else periods).forecast(y=y, h=horizon)[
            "mean"
        ]
    if library == "aeon":
        build = getattr(import_module("aeon.forecasting.stats"), model)
        return build(seasonal_period=periods[0]).iterative_forecast(y, horizon)
    peer = getattr(import_module(library), model)
    if library == "rustima":
        return peer(y, s=periods[0] * (periods[0] > 1), trend="c").result.forecast(horizon).predicted_mean
    if library == "augurs":
        fitted = peer.ets(periods)
        fitted.fit(y)
        return fitted.predict(horizon, None).point()
    return np.median(peer(y, horizon, {7: "D", 24: "H"}[periods[0]], seed=0), axis=0)


def main() -> None:
    path, name, *numbers = sys.argv[1:]
    horizon, *periods = map(int, numbers)
    warnings.simplefilter("ignore")
    with np.load(path) as arrays:
        training = [arrays[key] for key in arrays.files]
    if name.startswith(("statsforecast", "rustima")):
        forecast(name, 10 + np.random.default_rng(0).random(24), 1, [4])
    else:  # these compile what a series needs when they first meet it
        for y in training[:3]:
            forecast(name, y, horizon, periods)
    started = time.process_time()
    forecasts = [forecast(name, y, horizon, periods).tolist() for y in training]
    print(json.dumps({"forecasts": forecasts, "cpu_seconds": time.process_time() - started}))


if __name__ == "__main__":
    main()
