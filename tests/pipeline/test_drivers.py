"""What the default run signs, on simulated series whose drivers are known."""

import numpy as np
import pandas as pd
import pytest
from runner_support import series

from tsflow import InputError

WEEK = np.array([1, 0.85, 0.9, 1, 1.25, 1.5, 0.7])
NEW_YEARS = pd.to_datetime(["2020-01-25", "2021-02-12", "2022-02-01", "2023-01-22"])
ONE_FOLD = {"folds": 1}


def observed(truth, horizon, noise=0.04, seed=0):
    y = truth * np.exp(np.random.default_rng(seed).normal(0, noise, len(truth)))
    return np.append(y[:-horizon], np.full(horizon, np.nan))


def signed(run, data, horizon, **config):
    result = run(data, validation=ONE_FOLD, forecast={"horizon": horizon}, **config)
    return pd.read_csv(result.path / "forecast.csv")


def wape(forecast, truth):
    return np.abs(np.asarray(forecast) - truth[-len(forecast) :]).sum() / truth[-len(forecast) :].sum()


def daily(start, end):
    days = pd.date_range(start, end)
    return days, 1000 * WEEK[days.day_of_week]


def test_each_holiday_has_its_own_effect_and_days_around_it(run):
    days, truth = daily("2021-01-01", "2023-12-31")
    truth *= days.strftime("%m-%d").map(lambda day: {"12-25": 0.1, "12-23": 1.6, "07-04": 1.3}.get(day, 1))
    forecast = signed(run, series(observed(truth, 14), days[0], "D").dropna(), 14, holidays="US")["forecast"]
    assert forecast[[5, 7]].tolist() == pytest.approx(truth[-14:][[5, 7]], rel=0.2)
    assert wape(forecast, truth) < 0.05


def test_a_moving_feast_keeps_its_slump(run):
    days, truth = daily("2020-01-01", "2023-02-19")
    for feast in NEW_YEARS:
        truth[(days >= feast - pd.Timedelta(days=6)) & (days <= feast + pd.Timedelta(days=13))] *= 0.3
    data = series(observed(truth, 42), days[0], "D").dropna()
    assert wape(signed(run, data, 42, holidays=["US", "CN"])["forecast"], truth) < 0.08


def test_each_series_follows_its_own_country(run):
    days, usual = daily("2021-06-01", "2023-07-16")
    parts = {"us": "07-04", "France": "07-14"}
    truths = {code: usual * np.where(days.strftime("%m-%d") == day, 0.3, 1) for code, day in parts.items()}
    data = pd.concat(
        series(observed(truth, 14), days[0], "D", land=code).dropna() for code, truth in truths.items()
    )
    dataset = {"id": "land", "time": "date", "target": "y"}
    forecast = signed(run, data, 14, dataset=dataset, holidays={"by": "land"})
    for code, truth in truths.items():
        assert forecast["forecast"][forecast["series"] == code].tolist() == pytest.approx(
            truth[-14:], rel=0.3
        )
    with pytest.raises(InputError, match="Did you mean 'land'"):
        run(data, dataset=dataset, holidays={"by": "lands"})


def test_pay_days_and_the_months_end_need_no_config(run):
    days, truth = daily("2022-01-01", "2023-06-20")
    truth *= np.where(days.is_month_end, 1.8, np.where(days.day == 15, 1.4, 1))
    assert wape(signed(run, series(observed(truth, 28), days[0], "D").dropna(), 28)["forecast"], truth) < 0.03


def test_heating_and_cooling_both_raise_the_load(run):
    rng, t = np.random.default_rng(0), np.arange(500)
    temperature = 14 + 10 * np.sin(t / 58) + rng.normal(0, 4, t.size)
    truth = 1000 + 25 * np.maximum(15 - temperature, 0) + 35 * np.maximum(temperature - 21, 0)
    data = series(observed(truth, 30, 0.015), freq="D", temperature=temperature)
    forecast = signed(run, data, 30, dataset={"target": "y", "regressors": ["temperature"]})["forecast"]
    assert wape(forecast, truth) < 0.02


def test_kinds_of_promotion_multiply_and_an_unplanned_one_is_none(run):
    rng = np.random.default_rng(0)
    promo = np.append(
        rng.choice(["none", "flyer", "display"], 97, p=[0.7, 0.15, 0.15]), ["flyer", "display", "none"]
    )
    truth = (
        np.linspace(100, 200, 100)
        * pd.Series(promo).map({"none": 1, "flyer": 1.4, "display": 2.2}).to_numpy()
    )
    data = series(observed(truth, 3), freq="W", promo=[*promo[:-1], None])
    forecast = signed(run, data, 3, dataset={"target": "y", "regressors": ["promo"]})["forecast"]
    assert forecast.tolist() == pytest.approx(truth[-3:], rel=0.1)


def test_a_closed_shop_sells_exactly_nothing_and_keeps_its_level(run):
    days, truth = daily("2022-01-01", "2023-01-20")
    is_open = np.random.default_rng(0).random(days.size) > 0.05
    is_open[-38:-16], is_open[-5] = False, False  # a refit, and a planned closure
    truth *= is_open
    data = series(observed(truth, 14), days[0], "D", open=is_open)
    forecast = signed(run, data, 14, dataset={"target": "y", "regressors": ["open"]})
    assert (forecast.loc[~is_open[-14:], ["forecast", "hi_95"]] == 0).all(axis=None)
    assert wape(forecast["forecast"], truth) < 0.04


def test_a_december_peak_seen_once_comes_again(run):
    weeks = pd.date_range("2022-02-04", periods=100, freq="7D")
    truth = 500 * np.where((weeks.month == 12) & (weeks.day > 10) & (weeks.day < 25), 2.3, 1)
    assert wape(signed(run, series(observed(truth, 9), weeks[0], "7D").dropna(), 9)["forecast"], truth) < 0.08


def test_slow_regressors_do_not_take_the_place_of_a_season_seen_under_twice(run):
    rng, truth = np.random.default_rng(0), 500 * (1 + 0.3 * np.sin(2 * np.pi * np.arange(143) / 52.18))
    walks = {f"index_{i}": 100 + rng.normal(size=143).cumsum() for i in range(10)}
    data = series(observed(truth, 39), freq="W", **walks)
    assert (
        wape(signed(run, data, 39, dataset={"target": "y", "regressors": [*walks]})["forecast"], truth) < 0.06
    )


def test_a_model_without_regressors_says_so(run):
    data = series(observed(np.full(40, 50.0), 4), price=np.random.default_rng(0).random(40))
    models = {"ets": None, "arima": None, "with": {"type": "ets", "transforms": ["regress"]}}
    fits = run(data, dataset={"target": "y", "regressors": ["price"]}, models=models).fits
    assert set(fits["model"][fits["spec"].str.contains("takes no regressors")]) == {"ets"}


def test_a_new_shop_borrows_christmas_from_the_others_as_they_were_at_the_cutoff(run):
    days, truth = daily("2022-06-01", "2023-12-31")
    truth *= np.where(days.strftime("%m-%d") == "12-25", 0.2, 1)
    shops = [series(observed(truth, 1, 0.1, seed), days[0], "D", id=f"shop {seed}") for seed in range(5)]
    data = pd.concat([shops[0][-150:], *shops[1:]]).dropna()
    config = {
        "dataset": {"id": "id", "time": "date", "target": "y"},
        "holidays": "US",
        "models": {"arima": None, "ets": {"transforms": ["regress"]}},
        "validation": {"cutoffs": ["2023-12-17"], "horizon": 13},
        "forecast": False,
    }
    backtest = run(data, **config).backtest
    for _, rows in backtest[backtest["series"] == "shop 0"].groupby("model", observed=True):
        assert rows["forecast"].tolist() == pytest.approx(truth[-14:-1], rel=0.25)
    changed = data.assign(y=data["y"].where(data["date"] <= "2023-12-17", 7.0))
    assert run(changed, **config).backtest["forecast"].tolist() == backtest["forecast"].tolist()


@pytest.mark.parametrize("others", [1, 0.5])
def test_a_holiday_seen_on_a_sunday_has_the_same_effect_on_a_monday(run, others):
    days, truth = daily("2022-11-01", "2023-12-31")
    dates = days.strftime("%m-%d")
    truth *= np.where(dates.isin(["12-25", "01-01"]), 0.5, 1)
    truth *= np.where(dates.isin(["04-07", "04-10", "05-01", "05-18", "05-29", "10-03", "12-26"]), others, 1)
    data, models = series(observed(truth, 9), days[0], "D").dropna(), {"ets": {"transforms": ["regress"]}}
    forecast = signed(run, data, 9, holidays="DE", models=models)["forecast"]
    assert forecast.tolist() == pytest.approx(truth[-9:], rel=0.15)


def test_a_shop_that_has_never_closed_learns_from_the_others_what_closed_means(run):
    days, usual = daily("2023-01-01", "2023-06-30")
    rng, shops = np.random.default_rng(0), []
    for shop, share in enumerate([0, 0.1, 0.1]):
        state = np.where(rng.random(days.size) < share, "shut", "open")
        state[-3] = "shut"
        shops.append(series(observed(usual * (state == "open"), 7), days[0], "D", id=f"s{shop}", state=state))
    dataset = {"id": "id", "time": "date", "target": "y", "regressors": ["state"]}
    forecast = signed(run, pd.concat(shops), 7, dataset=dataset).query("series == 's0'")["forecast"]
    assert forecast.tolist() == pytest.approx(usual[-7:] * (np.arange(7) != 4), rel=0.1, abs=0)


def test_a_wild_value_is_set_aside_beside_a_promotion_as_large(run):
    promo = np.random.default_rng(0).random(420) < 0.03
    promo[-7:] = [0, 0, 0, 0, 1, 0, 0]
    truth = np.where(promo, 800.0, 100.0)
    y = observed(truth, 4)
    y[-6] *= 8
    data = series(y, freq="D", promo=promo)
    result = run(data, dataset={"target": "y", "regressors": ["promo"]}, models=["arima", "ensemble"])
    for _, rows in result.forecast.groupby("model", observed=True):
        assert rows["forecast"].tolist() == pytest.approx(truth[-4:], rel=0.15)
