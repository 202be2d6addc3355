"""The default run on awkward panels gives a forecast that a planner would sign, and leaks nothing."""

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st
from runner_support import MANY

# Each frequency's length and season.
CALENDARS = {
    "h": (400, 24),
    "D": (150, 7),
    "B": (120, 5),
    "W-MON": (130, 52),
    "MS": (60, 12),
    "QS": (32, 4),
    "YS": (24, 1),
}
FLAWS = (
    "gaps",
    "zeros",
    "closed",
    "spike",
    "step",
    "dip",
    "dies",
    "late start",
    "new",
    "late",
    "ended",
    "counts",
)


def awkward_series(rng, n, season, flaws):
    t = np.arange(n)
    y = 100 * (1 + 0.2 * np.sin(2 * np.pi * t / season + rng.uniform(0, 6))) * rng.lognormal(0, 0.1, n)
    at = int(rng.integers(n // 3, n - 1))
    changes = {
        "counts": lambda: rng.poisson(y / 60).astype(float),
        "zeros": lambda: y * (rng.random(n) < 0.4),
        "closed": lambda: y * ((t % season != 0) | (season == 1)),
        "spike": lambda: np.where(t == at, 30 * y, y),
        "step": lambda: np.where(t >= at, 3 * y, y),
        "dip": lambda: np.where(abs(t - at) < 3, y / 1000, y),
        "dies": lambda: y * (t < at),
        "gaps": lambda: np.where((rng.random(n) < 0.2) & (t < n - 1), np.nan, y),
        "late start": lambda: np.where(t < at, np.nan, y),
        "new": lambda: np.where(t < n - rng.integers(1, 5), np.nan, y),
        "late": lambda: np.where(t >= n - 2, np.nan, y),
        "ended": lambda: np.where(t >= n // 2, np.nan, y),
    }
    for flaw, change in changes.items():
        if flaw in flaws and not np.isnan(changed := change()).all():
            y = changed
    return y


@st.composite
def awkward_panels(draw):
    frequency, rng = draw(st.sampled_from(list(CALENDARS))), np.random.default_rng(draw(st.integers(0, 999)))
    (n, season), parts = CALENDARS[frequency], []
    times = pd.date_range("2001-01-01", periods=n, freq=frequency)
    # Half are sound, so that most series are live.
    flawed = draw(st.lists(st.sets(st.sampled_from(FLAWS), min_size=1, max_size=3), min_size=2, max_size=3))
    for number, flaws in enumerate([*flawed, *[()] * len(flawed)]):
        scale = draw(st.sampled_from([1e-6, 1, 1, 1e9]))
        parts.append(
            pd.DataFrame(
                {"id": f"s{number}", "date": times, "y": scale * awkward_series(rng, n, season, flaws)}
            )
        )
    return pd.concat(parts, ignore_index=True)


@settings(max_examples=25)
@given(awkward_panels())
def test_the_default_forecast_can_be_signed(run, data):
    result = run(data, dataset=MANY)
    forecast, observed = result.table("forecast.csv").to_pandas(), data.dropna().groupby("id")
    states = result.series.set_index("series")["state"]
    assert set(forecast["series"]) == set(states.index[states != "ended"])
    assert forecast.groupby("series")["time"].max().nunique() == 1
    assert (pd.to_datetime(forecast["time"]) > forecast["series"].map(observed["date"].max())).all()
    assert result.leaderboard.set_index("model").loc["ensemble", "failed"] == 0

    ordered = forecast[["lo_95", "lo_80", "forecast", "hi_80", "hi_95"]].to_numpy()
    assert np.isfinite(ordered).all()
    assert (ordered >= 0).all()
    assert (np.diff(ordered) >= 0).all()
    assert ((forecast["hi_95"] > forecast["lo_95"]) | (forecast["forecast"] == 0)).all()
    largest = forecast["series"].map(observed["y"].max())
    assert ((forecast["forecast"] <= 2.5 * largest) & (forecast["hi_95"] <= 10 * largest))[largest > 0].all()


@settings(max_examples=12)
@given(awkward_panels(), st.sampled_from([0.0, -1.0, 50.0]))
def test_nothing_after_a_cutoff_shapes_the_default_forecasts(run, data, factor):
    config = {"dataset": MANY, "validation": {"horizon": 4, "folds": 3, "align": "date"}, "forecast": False}
    before = run(data, **config).backtest
    cutoff = np.sort(before["cutoff"].unique())[1]
    after = run(data.assign(y=data["y"].where(data["date"] <= cutoff, data["y"] * factor)), **config).backtest
    early = before["cutoff"] <= cutoff
    pd.testing.assert_frame_equal(
        before[early].drop(columns="actual"), after[early].drop(columns="actual"), check_exact=True
    )
