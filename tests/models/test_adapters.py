"""Other libraries' models, against direct calls of those libraries."""

import numpy as np
import pytest
from runner_support import AIR, MANY, assert_same_tables, board, failures, panel, seasonal, series

import tsflow


def test_a_linear_regressor_continues_a_seasonal_line_and_survives_gaps_and_flat_series(run):
    t = np.arange(132)
    line = 50 + 0.5 * t + 10 * np.sin(t * np.pi / 6)
    model = {"linear": {"type": "sklearn", "estimator": "LinearRegression"}}
    result = run(series(line[:120]), models=model)
    np.testing.assert_allclose(result.forecast["forecast"], line[120:], rtol=0.01)
    for y in (np.where(t % 17 == 3, np.nan, line), np.full(40, 7.0)):
        assert failures(run(series(y), models=model, rank_by="mae")) == []


def test_a_forest_takes_its_params_and_the_seed(run):
    forest = {"type": "sklearn", "estimator": "RandomForestRegressor", "params": {"n_estimators": 8}}
    stumps = forest | {"params": {"n_estimators": 8, "max_depth": 1}}
    config = {"dataset": MANY, "models": {"forest": forest, "stumps": stumps}, "validation": {"folds": 1}}
    first = run(panel(4), **config)
    assert_same_tables(first, run(panel(4), **config, cache="other"))
    assert board(first).loc["forest", "mae"] < board(first).loc["stumps", "mae"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"estimator": "sklearn.linear_model.Ridge"}, "Did you mean 'Ridge'"),
        ({"estimator": "os.system"}, "no such estimator"),
        ({"estimator": "StandardScaler"}, "no such estimator"),
        ({"estimator": "Ridge", "params": {"alpah": 1}}, "Did you mean 'alpha'"),
        ({"estimator": "StackingRegressor"}, "needs 'estimators'"),
    ],
)
def test_only_scikit_learns_own_regressors_and_arguments_are_taken(options, message):
    with pytest.raises(tsflow.InputError, match=message):
        tsflow.plan({"dataset": AIR, "models": {"sklearn": options}})


@pytest.mark.parametrize("name", ["AutoETS", "SeasonalNaive", "CrostonClassic", "MSTL"])
def test_statsforecast_gives_the_packages_own_forecast(run, name):
    cls, y = getattr(pytest.importorskip("statsforecast.models"), name), seasonal(60)
    models = {"theirs": {"type": "statsforecast", "model": name}}
    result = run(
        series(y), models=models, validation={"folds": 2, "refit": 2}, forecast={"intervals": "model"}
    )
    assert failures(result) == []
    direct = (cls() if name == "CrostonClassic" else cls(season_length=12)).fit(y)
    np.testing.assert_allclose(result.forecast["forecast"], direct.predict(12)["mean"], rtol=1e-6)
    if name == "SeasonalNaive":
        np.testing.assert_allclose(
            result.forecast["hi_95"], direct.predict(12, level=[95])["hi-95"], rtol=1e-6
        )


def test_statsforecast_gets_regressors_only_where_its_model_takes_them(run):
    pytest.importorskip("statsforecast")
    x = np.random.default_rng(0).normal(size=66)
    data = series(np.where(np.arange(66) < 60, 50 + 10 * x + np.sin(np.arange(66) ** 2) / 10, np.nan), x=x)
    config = {"dataset": {"regressors": "x", "target": "y"}, "validation": {"folds": 1, "horizon": 6}}
    arima = {"model": "ARIMA", "params": {"order": [1, 0, 0]}}
    result = run(data, models={"statsforecast": arima}, **config)
    np.testing.assert_allclose(result.forecast["forecast"], 50 + 10 * x[60:], atol=0.2)
    assert failures(run(data[:60], models={"statsforecast": {"model": "Naive"}}, **config)) == []
    with pytest.raises(tsflow.InputError, match="no such model"):
        run(data, models={"statsforecast": {"model": "np"}}, **config)
