"""No one series, and no lead by chance, decides whose forecast is signed."""

import numpy as np
import pandas as pd
from runner_support import AIR, MANY, board, panel, seasonal, series

import tsflow

BASELINES = {"dataset": MANY, "models": ["naive", "seasonal_naive", "theta"], "rank_by": "rmsse"}


def test_a_tiny_scale_is_set_aside_for_every_model_and_named(run):
    loud = series(np.r_[5 + 0.01 * np.sin(np.arange(50) ** 2), np.full(22, 900)], id="loud")
    ordinary, result = run(panel(20, 72), **BASELINES), run(pd.concat([panel(20, 72), loud]), **BASELINES)
    assert list(board(result).index) == list(board(ordinary).index)
    assert board(result)["rmsse"].is_monotonic_increasing
    assert (board(result)["rmsse"] < 1.5 * board(ordinary)["rmsse"]).all()
    (notice,) = (one for one in result.info["notices"] if one["kind"] == "zero_scales")
    assert notice["values"]["series"] == ["loud"]


def test_a_lead_by_chance_does_not_displace_the_ensemble(run, tmp_path):
    walks = (series(100 + np.random.default_rng(seed).normal(size=60).cumsum()) for seed in range(9))
    result = next(result for result in map(run, walks) if result.winner != "ensemble")
    assert set(result.table("forecast.csv")["model"].to_pylist()) == {"ensemble"}
    assert f"{result.winner} is not significantly better" in result.info["verdict"]
    again = tsflow.run(
        result.path / "config.yaml", out=tmp_path / "again", cache=tmp_path / "cache", report=False
    )
    assert again.info["forecast_model"] == "ensemble"


def test_a_real_lead_displaces_it_only_with_every_driver(run):
    rng = np.random.default_rng(0)
    data = panel(30, 60).assign(y=(rng.uniform(50, 150, (30, 1, 12)) + np.zeros((5, 1))).ravel())
    data["y"] *= np.tile(np.where(np.arange(60) < 12, rng.uniform(0.5, 2, 60), 1), 30)
    plain = run(data, dataset=MANY)
    assert plain.winner == plain.info["forecast_model"] == "seasonal_naive"
    with_holidays = run(data, dataset=MANY, holidays="US")
    assert with_holidays.winner == "seasonal_naive" != with_holidays.info["forecast_model"]


def test_among_listed_models_the_winner_is_signed(run):
    result = run(dataset=AIR, models=["seasonal_naive", "naive"])
    assert result.info["forecast_model"] == result.winner == "seasonal_naive"


def test_breach_tests_skip_forecasts_that_overlap_across_a_gap(run):
    """With a right model, overlapping errors would look clustered."""
    walk = series(np.random.default_rng(1).normal(size=900).cumsum(), freq="D")
    validation, forecast = {"horizon": 1, "gap": 5, "folds": 700}, {"quantiles": [0.2], "intervals": "model"}
    scores = board(run(walk, models=["naive"], validation=validation, forecast=forecast))
    assert scores.loc["naive", "christoffersen_0.2"] > 0.01


def test_a_collapse_since_recovered_neither_picks_the_winner_nor_widens_intervals(run):
    y = seasonal(108)
    dip = np.r_[np.ones(74), np.linspace(0.05, 0.9, 14), np.ones(20)]
    plain, result = run(series(y)), run(series(y * dip))
    assert result.winner not in ("naive", "seasonal_naive")
    assert result.backtest["actual"].min() > 0.8 * y.min()
    assert result.forecast["hi_95"].max() < 2 * y.max()
    widths = [
        (table["hi_95"] - table["lo_95"]).mean()
        for table in (one.forecast.query("model == 'ensemble'") for one in (plain, result))
    ]
    assert widths[1] < 2 * widths[0]
    assert any("collapsed and recovered" in warning for warning in result.warnings)


def test_a_series_that_would_rule_mape_changes_the_metric(run):
    fallen = series(np.r_[seasonal(54) * 9, seasonal(18) / 5], id="fallen")
    config = {"dataset": MANY, "models": ["naive", "theta"]}
    assert run(panel(8, 72), **config).info["rank_by"] == "mape"
    assert run(pd.concat([panel(8, 72), fallen]), **config).info["rank_by"] == "rmsse"
