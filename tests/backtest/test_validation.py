import json

import numpy as np
import pandas as pd
import pytest
from runner_support import AIR, MANY, OWN_INTERVALS, board, panel, seasonal, series

from tsflow import InputError

AIRLINE = {"type": "arima", "order": [0, 1, 1], "seasonal_order": [0, 1, 1], "transforms": ["log"]}


def steps(values):
    return pd.DataFrame({"t": np.arange(1, len(values) + 1), "y": np.asarray(values, float)})


STEPS = {"time": "t", "target": "y"}


def test_initial_places_folds_forward(run):
    result = run(
        steps(np.arange(19) ** 2), dataset=STEPS, models=["mean"], validation={"initial": 10, "horizon": 3}
    )
    assert result.backtest["cutoff"].unique().tolist() == [10, 13, 16]
    assert result.backtest["time"].tolist() == list(range(11, 20))
    assert result.fits["cutoff"].tolist() == [10, 13, 16, 19]


def test_sliding_windows_and_gaps(run):
    validation = {"scheme": "sliding", "window": 5, "horizon": 2, "gap": 1, "folds": 2}
    backtest = run(steps(range(1, 21)), dataset=STEPS, models=["mean"], validation=validation).backtest
    assert backtest[["cutoff", "time", "lead", "forecast"]].to_numpy().tolist() == [
        [15, 17, 2, 13], [15, 18, 3, 13], [17, 19, 2, 15], [17, 20, 3, 15],
    ]  # fmt: skip


def test_cutoffs_by_date_and_horizon_by_share(run):
    result = run(dataset=AIR, models=["naive"], validation={"cutoffs": ["1955", "1960-06"], "horizon": "10%"})
    counts = result.backtest.groupby("cutoff").size()
    assert counts.to_dict() == {pd.Timestamp("1955-12-01"): 14, pd.Timestamp("1960-06-01"): 6}


@pytest.mark.parametrize(("refit", "distinct"), [(1, 6), (4, 2), (False, 1)])
def test_refit_estimates_every_nth_fold_and_refilters_between(run, refit, distinct):
    validation = {"horizon": 1, "folds": 6, "refit": refit}
    results = [
        run(
            dataset=AIR,
            models={"a": AIRLINE},
            validation=validation,
            forecast={"enabled": False, "intervals": kind},
        )
        for kind in ("model", "calibrated")
    ]
    assert len({json.loads(params)["ma1"] for params in results[0].fits["params"]}) == distinct
    assert board(results[0]).loc["a", "mape"] < 6
    assert results[0].backtest["forecast"].equals(results[1].backtest["forecast"])


def test_alignment(run):
    data = pd.concat([series(seasonal(40), id="long"), series(seasonal(34), id="short")])
    ends = {
        align: run(
            data, dataset=MANY, models=["naive"], validation={"horizon": 4, "folds": 2, "align": align}
        )
        .backtest.groupby("series")["cutoff"]
        .unique()
        .map(len)
        .to_dict()
        for align in ("date", "end")
    }
    assert ends == {"date": {"long": 2, "short": 1}, "end": {"long": 2, "short": 2}}


def test_a_short_series_leaves_the_fold_for_all_models_and_is_still_forecast(run):
    data = pd.concat([series(seasonal(40), id="old"), series([5, 6, 7], start="2003-02-01", id="new")])
    result = run(data, dataset=MANY, validation={"horizon": 2, "folds": 1})
    assert set(result.backtest["series"]) == {"old"}
    assert result.forecast.groupby("series").size().to_dict() == {"new": 12, "old": 12}
    assert any("new" in warning and "under 5" in warning for warning in result.warnings)
    assert result.leaderboard["failed"].sum() == 0


@pytest.mark.parametrize(
    ("validation", "expected"),
    [
        ({"horizon": 200}, "the data has 144"),
        ({"folds": 30}, "fewer folds"),
        ({"initial": 140}, "Lower initial"),
        ({"cutoffs": ["1970-01"]}, "1949-01 to 1960-12"),
        ({"folds": 2, "test_folds": 2}, "leave none"),
        ({"horizon": 141}, "no fold has 5 training points"),
    ],
)
def test_impossible_folds_are_refused(run, validation, expected):
    with pytest.raises(InputError, match=expected):
        run(dataset=AIR, validation=validation)


def test_reference_holdout_scores_and_criteria(run):
    result = run(
        dataset=AIR,
        models={"airline": AIRLINE, "seasonal_naive": None},
        validation={"scheme": "holdout"},
        forecast=OWN_INTERVALS,
    )
    scores = board(result)[["mape", "rmse", "mase"]]
    np.testing.assert_allclose(scores.loc["airline"], [2.905, 18.595, 0.4356], rtol=2e-3)
    np.testing.assert_allclose(scores.loc["seasonal_naive"], [9.988, 50.708, 1.5709], rtol=1e-4)
    assert board(result).loc["airline", "aic"] == pytest.approx(987.2, abs=0.1)
    forecast = result.forecast.query("model == 'airline'")[["forecast", "lo_95", "hi_95"]]
    np.testing.assert_allclose(
        forecast.iloc[[0, -1]], [[450.42, 418.9, 484.3], [477.24, 406.2, 560.7]], rtol=5e-3
    )
    assert (
        result.fitted.query("model == 'airline'")["residual"].isna().tolist() == [True] * 13 + [False] * 131
    )


def test_aic_is_ranked_only_where_it_compares(run):
    models = {
        "log": AIRLINE,
        "raw": AIRLINE | {"transforms": []},
        "scaled": AIRLINE | {"transforms": ["scale"]},
        "smoothed": AIRLINE | {"transforms": ["smooth"]},
        "once": {"type": "arima", "order": [1, 1, 0]},
        "ets": None,
        "naive": None,
    }
    table = run(dataset=AIR, models=models).leaderboard_aic.set_index("model")
    groups = sorted(map(sorted, table.groupby("group").groups.values()))
    assert groups == [["ets"], ["log", "raw", "scaled"], ["once"], ["smoothed"]]
    assert table.loc["scaled", "aic"] == pytest.approx(table.loc["raw", "aic"], abs=1e-3)
    assert (table.loc["log", "rank"], table.loc["log", "delta"]) == (1, 0)


def test_test_folds_choose_nothing(run):
    y = np.r_[np.full(30, 10.0) + np.tile([1, -1], 15), [30, 30, 30, 30]]
    result = run(
        steps(y),
        dataset=STEPS,
        models=["mean", "naive"],
        validation={"horizon": 1, "folds": 10, "test_folds": 4},
    )
    scores = board(result)
    assert result.winner == "mean"
    assert scores.loc["naive", "mae"] == 2
    assert scores.loc["naive", "test_mae"] == 21 / 4 < scores.loc["mean", "test_mae"]


def test_ensembles_combine_their_members_quantiles(run):
    models = {"naive": None, "drift": None} | {
        how: {"type": "ensemble", "members": ["naive", "drift", "mean"], "combine": how}
        for how in ("median",)
    }
    models["both"] = {"type": "ensemble", "members": ["naive", "drift"], "combine": "mean"}
    result = run(panel(3), dataset=MANY, models=models, forecast=OWN_INTERVALS)
    alone = run(panel(3), dataset=MANY, models=["mean"], forecast=OWN_INTERVALS)
    assert set(result.leaderboard["model"]) == set(models)
    for column in ("forecast", "lo_80", "hi_95"):
        wide = pd.concat([result.forecast, alone.forecast]).pivot(
            index=["series", "time"], columns="model", values=column
        )
        np.testing.assert_allclose(wide["both"], wide[["naive", "drift"]].mean(axis=1))
        np.testing.assert_allclose(wide["median"], wide[["naive", "drift", "mean"]].median(axis=1))


def test_values_whose_squares_would_overflow_are_refused(run):
    with pytest.raises(InputError, match=r"series 'y' reaches 1\.\d+e\+202"):
        run(series(seasonal(40) * 1e200))
