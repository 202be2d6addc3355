import numpy as np
import pandas as pd
import pytest
from runner_support import AIR, MANY, OWN_INTERVALS, board, series


def walks(count, n, steps):
    rng = np.random.default_rng(3)
    return pd.concat([series(500 + steps(rng, n).cumsum(), id=f"s{i}") for i in range(count)])


def sticky(rng, n):
    """Steps that persist, so that a naive model's intervals are too narrow further out."""
    return np.convolve(rng.standard_t(5, n + 3), np.ones(4), "valid")


def test_a_holdout_is_calibrated_on_inner_folds(run):
    config = {"dataset": MANY, "models": ["naive"], "validation": {"scheme": "holdout", "horizon": 8}}
    data = walks(800, 60, sticky)
    own, calibrated = (
        board(run(data, **config, forecast=forecast)).loc["naive"] for forecast in (OWN_INTERVALS, {})
    )
    assert own["coverage_95"] < 82
    assert 93 < calibrated["coverage_95"] < 97
    assert 76 < calibrated["coverage_80"] < 84
    assert calibrated["mase"] == own["mase"]


def test_one_series_is_calibrated_on_extra_origins(run):
    config = {"dataset": MANY, "models": ["naive"], "validation": {"horizon": 6, "folds": 150}}
    assert 91 < board(run(walks(1, 1500, sticky), **config)).loc["naive", "coverage_95"] < 98


def test_a_right_model_is_left_about_as_it_is(run):
    config = {"dataset": MANY, "models": ["naive"], "validation": {"horizon": 6}}
    data = walks(300, 150, lambda rng, n: rng.normal(size=n))
    own, calibrated = (run(data, **config, forecast=forecast).forecast for forecast in (OWN_INTERVALS, {}))
    assert (
        (calibrated["hi_95"] - calibrated["lo_95"]) / (own["hi_95"] - own["lo_95"])
    ).to_numpy() == pytest.approx(1, abs=0.08)


def test_with_too_few_errors_the_own_intervals_stand_and_the_run_says_so(run):
    config = {"models": ["naive"], "validation": {"horizon": 1, "folds": 1}}
    data = series([3, 1, 4, 1, 5, 9, 2, 6], freq="YS")
    calibrated = run(data, **config)
    pd.testing.assert_frame_equal(calibrated.forecast, run(data, **config, forecast=OWN_INTERVALS).forecast)
    assert any("own intervals" in warning for warning in calibrated.warnings)


def test_calibrated_intervals_nest(run):
    table = run(
        dataset=AIR,
        forecast={"levels": [10, 50, 80, 90, 95, 99, 99.9], "horizon": 30, "bounds": [None, None]},
    ).forecast
    ordered = [*reversed(table.filter(like="lo_").columns), "forecast", *table.filter(like="hi_").columns]
    assert (np.diff(table[ordered], axis=1) > 0).all()


def test_a_few_calm_weeks_do_not_undo_the_spread_that_the_network_has_learned(run):
    rng = np.random.default_rng(5)
    noise = rng.normal(size=1500) * np.where(np.arange(1500) < 1440, 1, 0.3)
    config = {"models": ["network", "mean"], "validation": {"horizon": 3}}
    widths = []
    for intervals in ({}, OWN_INTERVALS):
        forecast = run(series(100 + noise, freq="D"), **config, forecast=intervals).backtest
        widths.append((forecast["hi_80"] - forecast["lo_80"]).groupby(forecast["model"]).mean())
    ratios = widths[0] / widths[1]
    assert ratios["mean"] < 0.6
    assert 0.85 < ratios["network"] < 1
