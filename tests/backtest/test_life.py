"""New, active, late and ended series, and how far each is forecast."""

import numpy as np
import pandas as pd
import pytest
from runner_support import AIR, MANY, board, seasonal, series

import tsflow
from tsflow import InputError

QUICK = {"dataset": MANY, "models": ["theta"]}


def shop(**spans):
    """Monthly items, each over a range of months since 2000-01."""
    return pd.concat(
        series(seasonal(span.stop, seed), id=name).iloc[span.start :]
        for seed, (name, span) in enumerate(spans.items())
    )


def states(result):
    return dict(result.table("series.parquet").select(["series", "state"]).to_pandas().to_numpy())


def test_each_series_has_a_state_and_live_ones_share_the_last_date(run):
    data = shop(a=range(60), b=range(60), late=range(58), gone=range(30), fresh=range(58, 60))
    result = run(data, **QUICK, forecast={"horizon": 6})
    assert states(result) == {"a": "active", "b": "active", "late": "late", "gone": "ended", "fresh": "new"}
    times = result.forecast.groupby("series")["time"]
    assert times.size().to_dict() == {"a": 6, "b": 6, "late": 8, "fresh": 6}
    assert set(times.max()) == {pd.Timestamp("2005-06-01")}
    assert "Series: 2 active, 1 new, 1 late, 1 ended." in result.info["reading"]
    table = result.table("series.parquet").to_pandas().set_index("id")
    assert table.loc["gone", ["first", "last"]].tolist() == list(pd.to_datetime(["2000-01", "2002-06"]))


def test_a_series_that_came_back_from_as_long_a_gap_is_only_late(run):
    data = shop(a=range(60), b=range(60), c=range(60), returns=range(52), gone=range(52))
    data = data[~((data["id"] == "returns") & data["date"].between("2001-01", "2001-08"))]
    found = states(run(data, **QUICK, forecast={"horizon": 2}))
    assert (found["returns"], found["gone"]) == ("late", "ended")


@pytest.mark.parametrize(("planned", "state"), [(False, "ended"), (True, "late")])
def test_future_rows_keep_a_series_live_and_an_ended_one_needs_none(run, planned, state):
    data = shop(a=range(63), b=range(63), paused=range(63 if planned else 30))
    data["price"] = np.random.default_rng(0).uniform(1, 2, len(data))
    data.loc[(data["date"] >= "2005") | ((data["id"] == "paused") & (data["date"] >= "2002-07")), "y"] = None
    result = run(data, dataset=MANY | {"regressors": ["price"]}, models=["regression"])
    assert states(result)["paused"] == state
    assert ("paused" in set(result.forecast["series"])) == planned


def test_a_state_removes_no_point_from_the_backtest(run):
    result = run(shop(a=range(60), b=range(60), gone=range(44)), **QUICK, validation={"horizon": 12})
    assert states(result)["gone"] == "ended"
    assert (result.backtest["series"] == "gone").sum() == 20


def test_where_most_series_have_ended_each_is_forecast_from_its_own_end(run):
    result = run(shop(a=range(90), b=range(60), c=range(48)), **QUICK)
    assert result.config["validation"]["align"] == "end"
    assert result.forecast.groupby("series").size().tolist() == [12] * 3


def test_new_series_shorten_no_horizon_and_borrow_their_interval(run):
    new = {f"new{i}": range(59 - i % 4, 60) for i in range(9)}
    forecast = run(shop(a=range(60), b=range(60), **new), **QUICK).forecast
    assert set(forecast.groupby("series").size()) == {12}
    width = (
        ((forecast["hi_80"] - forecast["lo_80"]) / forecast["forecast"]).groupby(forecast["series"]).mean()
    )
    assert (width.filter(like="new") / width[["a", "b"]].mean()).between(1, 10).all()


@pytest.mark.parametrize("values", [[7], [7, 7], [3, 5, 4, 6, 5]])
def test_a_lone_short_series_gets_an_untested_forecast(run, tmp_path, values):
    result = run(series(values, freq="YS"), dataset={"frequency": "year", "time": "date", "target": "y"})
    (row,) = result.table("forecast.csv").to_pylist()
    assert (result.status, result.winner, row["model"]) == ("done", None, "ensemble")
    assert 0 <= row["lo_80"] < row["forecast"] < row["hi_80"] < 5 * max(values)
    assert "untested" in result.info["verdict"]
    assert result.backtest.empty
    again = tsflow.run(
        result.path / "config.yaml", out=tmp_path / "again", cache=tmp_path / "cache", report=False
    )
    assert again.table("forecast.csv") == result.table("forecast.csv")


@pytest.mark.parametrize(
    ("forecast", "judged"),
    [({"horizon": 30}, 30), ({"horizon": 3}, 3), ({"until": "1962"}, 24), ({"horizon": 500}, 48)],
)
def test_models_are_judged_on_the_horizon_that_is_forecast(run, forecast, judged):
    result = run(dataset=AIR, models=["naive"], forecast=forecast)
    assert result.backtest["lead"].max() == judged
    assert len(result.forecast) == forecast.get("horizon", 24)


def test_until_must_lie_ahead(run):
    with pytest.raises(InputError, match="not after the data's last time, 1960-12"):
        run(dataset=AIR, forecast={"until": "1960"})


def test_cutoffs_keep_their_clock_time_and_the_look_ahead_honours_the_gap(run):
    times = pd.date_range("2023-10-01", "2023-11-03 09:00", freq="h", tz="Europe/Berlin")
    data = pd.DataFrame({"date": times, "y": 50 + np.sin(times.hour)})
    result = run(data, models=["seasonal_naive"], validation={"horizon": 24, "gap": 14, "folds": 10})
    assert result.backtest["cutoff"].dt.hour.nunique() == 1
    assert result.forecast["time"].max() == pd.Timestamp("2023-11-04 23:00")


def test_default_folds_move_to_where_a_mask_leaves_actuals(run, tmp_path):
    events = {"shock": {"start": "1958-08", "end": "1960-05", "treat": "mask"}}
    result = run(dataset=AIR, models=["naive"], events=events)
    assert result.backtest.groupby("cutoff")["actual"].count().tolist() == [12, 12, 11]
    again = tsflow.run(
        result.path / "config.yaml", out=tmp_path / "again", cache=tmp_path / "cache", report=False
    )
    assert again.info["folds"] == result.info["folds"]


def test_masked_values_are_neither_trained_on_nor_scored(run):
    out = np.arange(40) % 7 == 4
    data = series(np.where(out, 0, 50.0), out=out)
    result = run(data, dataset={"target": "y", "mask": "out"}, models=["mean"])
    assert board(result).loc["mean", "mae"] == 0
    assert result.data["value"].tolist() == data["y"].tolist()
    assert result.data["masked"].tolist() == out.tolist()
