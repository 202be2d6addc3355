import numpy as np
import pandas as pd
import pytest


def office_load(start, freq):
    """A shape that follows the local clock."""
    times = pd.date_range(
        start, freq=freq, end=pd.Timestamp(start) + pd.Timedelta(days=28), tz="Europe/Berlin"
    )
    hours = times.hour + times.minute / 60
    return pd.DataFrame(
        {
            "time": times,
            "y": 100 + 40 * ((hours >= 8) & (hours < 17)) + np.sin(np.arange(times.size) ** 2) / 10,
        }
    )


@pytest.mark.parametrize("start", ["2024-03-07", "2024-10-03"])
@pytest.mark.parametrize(("freq", "step"), [("h", 13), ("30min", 27)])
def test_seasons_stay_on_the_local_clock(run, start, freq, step):
    data = office_load(start, freq)
    models = {
        "seasonal_naive": None,
        "regression": {"transforms": ["log"], "periods": [24 if freq == "h" else 48]},
        "ensemble": {"members": ["seasonal_naive", "regression"]},
    }
    result = run(
        data,
        models=models,
        validation={"folds": 12, "step": step, "refit": 3},
        events={"week": {"start": str(data["time"].iloc[-250].date())}},
    )
    assert result.leaderboard["failed"].sum() == 0
    assert abs(result.backtest["forecast"] - result.backtest["actual"]).max() < 1
    assert abs(result.fitted["residual"]).max() < 1
    assert abs(result.impact["percent"].item()) < 0.1
    assert len(result.data) == len(data)
