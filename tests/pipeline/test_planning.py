"""Totals, scenarios and drivers."""

import numpy as np
import pandas as pd
import pytest
from runner_support import AIR, MANY, fitted_models, panel, series
from scipy.stats import poisson

from tsflow import InputError

DRIVEN = MANY | {"regressors": ["promo", "price"]}


def promoted(count=4, n=130, ahead=6):
    """A leaflet multiplies sales by 2.5, and the price's elasticity is -2."""
    rng, parts = np.random.default_rng(0), []
    for i in range(count):
        promo, price = (
            rng.choice(["none", "leaflet"], n + ahead, p=[0.75, 0.25]),
            rng.uniform(1.6, 2.4, n + ahead),
        )
        promo[n] = "leaflet"
        y = (
            400
            * (i + 1)
            * np.where(promo == "leaflet", 2.5, 1)
            * price**-2
            * rng.lognormal(0, 0.03, n + ahead)
        )
        y[n:] = np.nan
        parts.append(series(y, freq="W-MON", id=f"s{i}", promo=promo, price=price))
    return pd.concat(parts, ignore_index=True)


@pytest.mark.parametrize(
    ("model", "walks"), [("mean", False), ("naive", True), ("ensemble", False), ("ensemble", True)]
)
def test_the_range_of_a_sum_is_right_for_noise_and_for_a_walk(run, model, walks):
    noise = np.random.default_rng(1).normal(size=(40, 120))
    data = panel(40, 120).assign(y=(500 + (noise.cumsum(axis=1) if walks else noise)).ravel())
    totals = run(data, dataset=MANY, models=[model], forecast={"horizon": 12, "totals": "all"}).totals
    deviation = np.sqrt((np.arange(1, 13) ** 2).sum() if walks else 12)
    assert ((totals["hi_80"] - totals["lo_80"]) / (2 * 1.2816)).mean() == pytest.approx(deviation, rel=0.22)


def test_the_backtest_corrects_a_model_whose_errors_persist_more_than_it_says(run):
    rng = np.random.default_rng(2)
    values = 500 + np.repeat(rng.normal(size=(200, 10)), 12, axis=1) + rng.normal(0, 0.1, (200, 120))
    data = panel(200, 120).assign(y=values.ravel())
    totals = run(data, dataset=MANY, models=["mean"], forecast={"horizon": 12, "totals": "all"}).totals
    assert ((totals["hi_80"] - totals["lo_80"]) / (2 * 1.2816)).mean() == pytest.approx(12, rel=0.25)


def test_a_period_under_way_includes_its_actuals_and_an_unfinished_one_has_no_row(run):
    data = series(np.arange(100.0) % 7 + 5, "2023-11-01", "D")  # to 8 February
    forecast = {"until": "2024-04-15", "totals": ["month", "quarter", "all"], "quantiles": [0.9]}
    result = run(data, models=["theta"], forecast=forecast)
    totals, ahead = result.totals, result.forecast.set_index("time")["forecast"]
    assert totals["period"].tolist() == ["month", "month", "quarter", "all"]
    assert [str(end)[:10] for end in totals["end"]] == [
        "2024-02-29",
        "2024-03-31",
        "2024-03-31",
        "2024-04-15",
    ]
    observed = data.set_index("date")["y"]
    assert totals["actual"].tolist() == [observed["2024-02"].sum(), 0, observed["2024"].sum(), 0]
    expected = [ahead["2024-02"].sum(), ahead["2024-03"].sum(), ahead[:"2024-03"].sum(), ahead.sum()]
    np.testing.assert_allclose(totals["forecast"] - totals["actual"], expected)
    np.testing.assert_allclose(totals["q_0.9"], totals["hi_80"])


def test_a_period_under_way_estimates_its_gaps_and_is_less_sure_for_them(run):
    week = np.array([50.0, 60, 70, 80, 90, 100, np.nan])
    values = np.tile(week, 12) + np.random.default_rng(0).normal(0, 3, 84)
    whole = series(values[:-1], "2024-01-01", "D")  # to Saturday 23 March; Sundays never have a value
    holed = whole.assign(y=whole["y"].mask(whole["date"].between("2024-03-04", "2024-03-06")))
    config = {"models": ["seasonal_naive"], "forecast": {"until": "2024-03-31", "totals": "month"}}
    config["forecast"] |= {"intervals": "model"}
    before, result = run(whole, **config).totals.iloc[0], run(holed, **config)
    after, y = result.totals.iloc[0], whole.set_index("date")["y"]
    assert after["actual"] == pytest.approx(holed.query("date >= '2024-03'")["y"].sum())
    expected = after["actual"] + y["2024-02-26":"2024-02-28"].sum() + result.forecast["forecast"].sum()
    assert after["forecast"] == pytest.approx(expected)
    assert after["hi_80"] - after["forecast"] > before["hi_80"] - before["forecast"]
    assert any("fills with naive forecasts" in warning for warning in result.warnings)


def test_a_week_that_straddles_two_months_is_shared_by_its_days(run):
    data = series(np.full(52, 70.0), "2023-01-02", "W-MON")
    totals = run(data, models=["naive"], forecast={"horizon": 10, "totals": "month"}).totals
    assert totals["forecast"].tolist() == pytest.approx([310, 290])


def test_a_hierarchys_totals_add_up_with_a_late_and_an_ended_member(run):
    data = panel(4, 56).assign(group=lambda table: table["id"] < "s2").drop(index=[55, *range(218, 224)])
    config = {
        "dataset": MANY | {"id": ["group", "id"]},
        "hierarchy": {"levels": ["group"]},
        "models": ["theta"],
    }
    totals = run(data, **config, forecast={"horizon": 4, "totals": "year"}).totals.set_index("series")
    for column in ("actual", "forecast"):
        assert totals.loc["Total", column] == pytest.approx(totals.filter(like="/", axis=0)[column].sum())
    assert totals.loc["Total", "actual"] == pytest.approx(data.query("date >= '2004'")["y"].sum())


def test_totals_fit_nothing_and_show_in_the_terminal(run, cli):
    run(dataset=AIR, models=["theta"])
    result = run(dataset=AIR, models=["theta"], forecast={"totals": ["year"]})
    assert fitted_models(result) == []
    assert "1961-12-31" in cli("show", result.path).out


def test_totals_finer_than_the_data_are_refused(run):
    with pytest.raises(InputError, match="data by month cannot be summed by week"):
        run(dataset=AIR, forecast={"totals": "week"})


def test_scenarios_change_only_future_regressors(run, tmp_path):
    data = promoted()
    data[data["y"].isna()].assign(price=lambda rows: rows["price"] * 0.9)[["id", "date", "price"]].to_csv(
        tmp_path / "b.csv", index=False
    )
    scenarios = {
        "no_leaflet": {"set": {"promo": "none"}},
        "cheaper": {"scale": {"price": 0.9}},
        "from_file": {"future": str(tmp_path / "b.csv")},
    }
    config = {"dataset": DRIVEN, "models": ["ensemble"], "forecast": {"totals": "all"}}
    plain, result = run(data, **config), run(data, **config, scenarios=scenarios)
    pd.testing.assert_frame_equal(result.forecast, plain.forecast, check_exact=True)
    assert all(step["cached"] for step in result.info["steps"] if step["kind"] == "score")
    ratios = {
        name: rows["forecast"].to_numpy() / plain.forecast["forecast"].to_numpy()
        for name, rows in result.scenarios.groupby("scenario")
    }
    has_leaflet = data.loc[data["y"].isna(), "promo"] == "leaflet"
    np.testing.assert_allclose(ratios["no_leaflet"], np.where(has_leaflet, 0.4, 1), rtol=0.1)
    assert ratios["no_leaflet"][has_leaflet].mean() == pytest.approx(0.4, abs=0.015)
    assert ratios["cheaper"].mean() == pytest.approx(1.235, abs=0.03)
    np.testing.assert_allclose(ratios["from_file"], ratios["cheaper"])
    totals = result.table("scenario_totals.csv").to_pandas().groupby("scenario")["change"].sum()
    pd.testing.assert_series_equal(totals, result.scenarios.groupby("scenario")["change"].sum())


def test_a_scenario_outside_the_data_is_said_to_be(run):
    result = run(
        promoted(1), dataset=DRIVEN, models=["regression"], scenarios={"free": {"set": {"price": 0.1}}}
    )
    assert any(
        "'free' takes 'price' outside what the data has seen" in warning for warning in result.warnings
    )


@pytest.mark.parametrize(
    ("models", "scenario", "expected"),
    [
        (["theta"], {"scale": {"price": 2}}, "theta, the model of forecast.csv, does not use 'price'"),
        ({"arima": {"regressors": ["promo"]}}, {"scale": {"price": 2}}, "does not use 'price'"),
        (["arima"], {"set": {"prize": 2}}, "Did you mean 'price'"),
        (["arima"], {"set": {"promo": "leaflets"}}, "Did you mean 'leaflet'"),
        (["arima"], {"scale": {"promo": 2}}, "cannot be scaled"),
    ],
)
def test_a_scenario_that_cannot_be_answered_is_refused(run, models, scenario, expected):
    with pytest.raises(InputError, match=expected):
        run(promoted(1), dataset=DRIVEN, models=models, scenarios={"wrong": scenario})


@pytest.mark.parametrize("model", ["ensemble", "regression", "lightgbm", "naive"])
def test_effects_add_up_to_the_forecast(run, model):
    result = run(promoted(), dataset=DRIVEN, models=[model], holidays="US")
    sums = result.drivers.groupby(["series", "time"])["effect"].sum()
    np.testing.assert_allclose(sums, result.forecast["forecast"], rtol=1e-12)
    assert (set(result.drivers["driver"]) == {"baseline"}) == (model == "naive")


def test_effects_are_those_of_the_data(run):
    rng = np.random.default_rng(0)
    promo, heat = rng.random(210) < 0.2, np.r_[rng.normal(20, 4, 200), np.full(10, 30)]
    y = 100 + 30 * promo + 2 * heat + rng.normal(0, 0.5, 210)
    data = series(np.where(np.arange(210) < 200, y, np.nan), freq="D", promo=promo, heat=heat)
    result = run(
        data,
        dataset={"target": "y", "regressors": ["promo", "heat"]},
        models=["arima"],
        forecast={"horizon": 10},
    )
    effects = result.drivers.pivot(index="time", columns="driver", values="effect")
    np.testing.assert_allclose(effects["promo"], 30 * promo[200:], atol=0.5)
    np.testing.assert_allclose(effects["heat"], 2 * (30 - np.median(heat[:200])), atol=0.5)
    assert not run(dataset=AIR, models=["naive"]).has("drivers.parquet")


def test_counts_get_whole_totals_and_the_chance_of_a_sale_that_they_show(run):
    sales = np.random.default_rng(3).poisson(0.5, (60, 66))
    forecast = {"horizon": 6, "totals": "all", "quantiles": [0.9], "threshold": 0}
    result = run(panel(60, 66).assign(y=sales.ravel()), dataset=MANY, models=["ets"], forecast=forecast)
    assert result.backtest["p_above"].mean() == pytest.approx(1 - np.exp(-0.5), abs=0.04)
    reorder_points = result.totals["q_0.9"]
    assert (reorder_points % 1 == 0).all()
    assert reorder_points.mean() == pytest.approx(poisson(3).ppf(0.9), abs=0.75)
