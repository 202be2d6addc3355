"""Small inputs, and comparisons of runs, for the tests that go through the runner."""

from pathlib import Path

import numpy as np
import pandas as pd

AIR = {"example": "air_passengers"}
OWN_INTERVALS = {"intervals": "model"}


def series(values, start="2000-01-01", freq="MS", **columns):
    times = pd.date_range(start, periods=len(values), freq=freq)
    return pd.DataFrame({"date": times, "y": np.asarray(values, float), **columns})


def seasonal(n, seed=0):
    rng, t = np.random.default_rng(seed), np.arange(n)
    return (
        100
        + 0.3 * t
        + 10 * np.sin(2 * np.pi * t / 12 + seed)
        + rng.normal(0, 2, n).cumsum() / 2
        + rng.normal(0, 2, n)
    )


def panel(count, n=48):
    """Read it with `dataset=MANY`."""
    times = pd.date_range("2000-01-01", periods=n, freq="MS")
    names = np.repeat([f"s{i}" for i in range(count)], n)
    return pd.DataFrame(
        {
            "id": names,
            "date": np.tile(times, count),
            "y": np.concatenate([seasonal(n, i) for i in range(count)]),
        }
    )


MANY = {"id": "id", "time": "date", "target": "y"}


def fitted_models(run):
    """The models with a fit step that was not cached."""
    return list(dict.fromkeys(step["model"] for step in fit_steps(run)))


def fit_steps(run):
    return [step for step in run.info["steps"] if step["kind"] == "fit" and not step["cached"]]


def board(run):
    return run.leaderboard.set_index("model")


def assert_same_tables(first, second):
    for name in ("backtest", "forecast", "scores", "fits", "fitted", "data", "leaderboard_aic"):
        pd.testing.assert_frame_equal(getattr(first, name), getattr(second, name), check_exact=True)
    pd.testing.assert_frame_equal(
        *(run.leaderboard.drop(columns="seconds") for run in (first, second)), check_exact=True
    )


def faulty(does, count=12, **options):
    """A run of the plugin that misbehaves, by default on series s3 alone."""
    data = panel(count)
    return {
        "data": data,
        "dataset": MANY,
        "plugins": [str(Path(__file__).parent / "pipeline/faulty_plugin.py")],
        "models": {"naive": None, "faulty": {"does": does, "on": data["y"][3 * 48]} | options},
        "validation": {"folds": 1},
        "forecast": {"intervals": "model", "enabled": False},
    }


def failures(run):
    return run.fits.query("status == 'failed'")[["model", "series", "message"]].to_numpy().tolist()
