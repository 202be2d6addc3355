import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from runner_support import AIR, MANY, OWN_INTERVALS, board, panel, series
from scipy import stats

from tsflow.backtest.actuals import naive_scales
from tsflow.backtest.marginals import KNOTS, Marginals

WALK = {"horizon": 1, "folds": 2}


def test_the_mase_scale():
    scales = naive_scales(np.array([1.0, 3, 6, 9, 100]), np.array([0]), np.array([4]), 1)
    assert scales["abs_scale"] == pytest.approx(8 / 3)


def test_roots_come_last(run):
    scores = board(run(series([3, 1, 4, 1, 5, 6, 13], freq="YS"), models=["naive"], validation=WALK)).loc[
        "naive"
    ]
    assert (scores["rmse"], scores["mae"]) == (5, 4)


def test_every_metric_can_be_worked_out_from_the_tables(run):
    data = panel(4)
    data.loc[[40, 45, 90], "y"] = [np.nan, 0, np.nan]
    forecast = {"quantiles": [0.1, 0.7], "threshold": 110, "intervals": "model"}
    metrics = ["wape", "bias", "pinball", "crps", "msis", "qlike", "brier"]
    result = run(
        data, dataset=MANY, models=["drift"], metrics=metrics, validation={"horizon": 5}, forecast=forecast
    )
    b = result.backtest.dropna(subset="actual").copy()
    history = {name: part.set_index("time")["value"] for name, part in result.data.groupby("series")}
    changes = [history[name][:cutoff].diff(12) for name, cutoff in zip(b["series"], b["cutoff"], strict=True)]
    y, f, sd = b["actual"], b["forecast"], b["sigma"]
    scale, z = np.array([change.abs().mean() for change in changes]), (y - f) / sd
    losses = {
        "mape": 100 * abs(y - f) / y.replace(0, np.nan),
        "smape": 200 * abs(y - f) / (abs(y) + abs(f)),
        "mase": abs(y - f) / scale,
        "rmsse": (y - f) ** 2 / [(change**2).mean() for change in changes],
        "pinball": sum(np.maximum(q * (y - b[f"q_{q}"]), (q - 1) * (y - b[f"q_{q}"])) for q in (0.1, 0.7))
        / 2,
        "crps": sd * (z * (2 * stats.norm.cdf(z) - 1) + 2 * stats.norm.pdf(z) - np.pi**-0.5),
        "msis": (b["hi_95"] - b["lo_95"] + 40 * ((b["lo_95"] - y).clip(0) + (y - b["hi_95"]).clip(0)))
        / scale,
        "qlike": np.log(sd**2) + z**2,
        "brier": (stats.norm.sf(110, f, sd) - (y > 110)) ** 2,
        "coverage_80": 100.0 * y.between(b["lo_80"], b["hi_80"]),
        "breach_0.1": 1.0 * (y < stats.norm.ppf(0.1, f, sd)),
    }
    by_series = (
        pd.DataFrame(losses).groupby(b["series"]).mean().assign(rmsse=lambda table: table["rmsse"] ** 0.5)
    )
    expected = by_series.mean().to_dict() | {
        "wape": abs(y - f).sum() / abs(y).sum(),
        "bias": (f - y).sum() / abs(y).sum(),
    }
    for name, value in expected.items():
        assert board(result).loc["drift", name] == pytest.approx(
            value, rel=2e-4 if name == "crps" else 1e-9
        ), name
    np.testing.assert_allclose(result.scores["mase"], by_series["mase"])
    assert result.info["rank_by"] == "rmsse"
    assert "MAPE leaves out 1 of 58 points, whose actual is zero." in result.warnings


@pytest.mark.parametrize(("last", "rank_by"), [(50, "mape"), (0.5, "rmsse"), (-3, "rmsse")])
def test_the_default_ranking_metric(run, last, rank_by):
    assert run(series([100, 103] * 10 + [last], freq="YS"), models=["naive"]).info["rank_by"] == rank_by


def test_with_no_denominator_left_models_are_ranked_by_rmse(run):
    result = run(series(np.zeros(40)))
    assert result.info["rank_by"] == "rmse"
    assert (result.leaderboard[["rmse", "smape"]] == 0).all(axis=None)
    np.testing.assert_allclose(result.forecast[["forecast", "lo_95", "hi_95"]], 0, atol=1e-12)


def test_bounds_clip_every_column(run):
    forecast = {"bounds": [400, 450], "threshold": 450, "quantiles": [0.01]}
    table = run(dataset=AIR, models=["seasonal_naive"], forecast=forecast).forecast
    assert table[["forecast", "lo_95", "hi_95", "q_0.01"]].stack().between(400, 450).all()
    assert (table["p_above"] == 0).all()


@pytest.mark.parametrize("transforms", [[], ["log"]])
def test_the_chance_of_exceeding_a_calibrated_quantile_is_its_tail(run, transforms):
    config = {"dataset": AIR, "models": ["drift"], "transforms": transforms}
    for probability in (0.03, 0.6, 0.999):
        quantile = run(**config, forecast={"quantiles": [probability]}).forecast[f"q_{probability}"][5]
        chance = run(**config, forecast={"threshold": quantile}).forecast["p_above"][5]
        assert chance == pytest.approx(1 - probability, rel=0.01)


@given(st.floats(0.01, 0.5), st.floats(-3.5, 3.5))
def test_a_grid_stands_for_its_distribution(spread, z):
    grid = Marginals(np.ones(1), np.full(1, np.nan), np.ones(1, bool), np.exp(spread * KNOTS)[None])
    assert grid.quantile(z) == pytest.approx(np.exp(spread * z), rel=0.2 * spread**2)
    assert grid.score(grid.quantile(z)) == pytest.approx(z, abs=1e-9)
    assert grid.mean == pytest.approx(stats.lognorm(spread).mean(), rel=0.01)
    assert grid.deviation == pytest.approx(stats.lognorm(spread).std(), rel=0.02)


def test_the_lead_over_a_baseline_that_is_not_listed(run):
    data = panel(3)
    data.loc[[20, 30], "y"] = np.nan
    alone, listed = (
        run(data, dataset=MANY, models=models, forecast=OWN_INTERVALS)
        for models in (["drift"], ["seasonal_naive"])
    )
    assert alone.info["baseline"] == {"model": "seasonal_naive", "score": pytest.approx(listed.info["score"])}
