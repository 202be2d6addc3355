import json

import numpy as np
import pandas as pd
import pytest
from runner_support import MANY, board, seasonal, series

SHOCK = {"start": "2006-03", "end": "2007-02"}


def shocked(effect=-40):
    y = seasonal(120)
    y[74:86] += effect
    return series(y)


def test_the_effect_by_period_and_in_sum(run):
    result = run(shocked(), events={"strike": SHOCK})
    (total,), periods = result.impact.itertuples(), result.table("impact.parquet").to_pandas()
    assert total.effect_lo < -480 < total.effect_hi < 0
    assert total.percent == pytest.approx(100 * total.effect / total.expected)
    assert periods["time"].tolist() == list(pd.date_range("2006-03", "2007-02", freq="MS"))
    np.testing.assert_allclose(
        periods[["actual", "expected", "effect"]].sum(), [total.actual, total.expected, total.effect]
    )


def test_what_was_expected_owes_nothing_to_the_event_or_what_followed(run):
    changed = shocked(300)
    changed.loc[90:, "y"] *= 2
    first, second = (run(data, events={"strike": SHOCK}).impact.iloc[0] for data in (shocked(), changed))
    assert first["expected"] == second["expected"]
    assert first["effect_hi"] - first["effect_lo"] == pytest.approx(second["effect_hi"] - second["effect_lo"])


def test_the_interval_covers_a_planted_effect(run):
    rng, t = np.random.default_rng(5), np.arange(96)
    level = 100 + 0.2 * t + 8 * np.sin(2 * np.pi * t / 12) + 10 * (t >= 86)
    data = pd.concat(
        series(level + np.convolve(rng.normal(0, 2, 96), memory**t)[:96], id=f"{memory}/{i}")
        for memory in (0, 0.7, 1)  # white noise, an autoregression and a random walk
        for i in range(80)
    )
    config = {"validation": {"folds": 1}, "forecast": {"enabled": False, "intervals": "model"}}
    impact = run(data, dataset=MANY, events={"launch": {"start": "2007-03"}}, **config).impact
    covers = (impact["effect_lo"] <= 100) & (impact["effect_hi"] >= 100)
    assert 0.90 <= covers.mean() <= 0.98
    assert covers.groupby(impact["series"].str.partition("/")[0]).mean().min() > 0.87


def test_a_mask_takes_the_event_out_of_everything_but_its_own_measurement(run):
    config = {"events": {"strike": SHOCK | {"treat": "mask"}}, "validation": {"folds": 4}}
    first, second = run(shocked(), **config), run(shocked(500), **config)
    for name in ("backtest", "forecast", "scores"):
        pd.testing.assert_frame_equal(getattr(first, name), getattr(second, name), check_exact=True)
    assert first.backtest.query("model == 'naive'")["actual"].isna().sum() == 12
    assert first.data["value"].notna().all()
    assert second.impact["effect"][0] - first.impact["effect"][0] == pytest.approx(540 * 12)


@pytest.mark.parametrize("treat", ["pulse", "step"])
def test_an_event_as_a_regressor(run, treat):
    y = seasonal(120)
    y[74 : 86 if treat == "pulse" else None] -= 40
    result = run(
        series(y),
        models=["arima", "mean"],
        events={"strike": SHOCK | {"treat": treat}},
        validation={"folds": 4},
    )
    params = result.fits.query("model == 'arima'")["params"].map(json.loads)
    assert "strike" not in params.iloc[0]  # that fold ends before it
    assert params.iloc[-1]["strike"] == pytest.approx(-40, abs=5)
    assert board(result)["failed"].sum() == 0
    if treat == "pulse":
        assert result.forecast.query("model == 'mean'")["forecast"].iloc[0] == pytest.approx(
            np.delete(y, range(74, 86)).mean()
        )


def test_an_event_outside_the_data_is_not_measured(run):
    result = run(
        shocked(),
        models=["naive"],
        events={"past": {"start": "1990", "end": "1991"}, "plan": {"start": "2030"}},
    )
    assert sum("is not measured" in warning for warning in result.warnings) == 2


def test_a_recurring_event_is_learned_measured_and_forecast(run):
    sales = pd.to_datetime(["2020-02-07", "2020-03-20", "2020-05-08", "2020-06-12", "2020-07-10"])
    data = series(100 + np.random.default_rng(0).normal(size=180), "2020-01-01", "D")
    data.loc[data["date"].isin(sales), "y"] += 50
    events = {"sale": {"dates": [str(day.date()) for day in sales], "treat": "pulse"}}
    result = run(data, models=["arima"], events=events, forecast={"horizon": 21})
    forecast = result.forecast.set_index("time")["forecast"]
    assert forecast.pop(sales[-1]) == pytest.approx(150, abs=3)
    assert forecast.to_numpy() == pytest.approx(100, abs=3)
    assert result.impact["effect"].item() == pytest.approx(50, abs=4)
