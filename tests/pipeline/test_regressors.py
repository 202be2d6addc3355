import json

import numpy as np
import pytest
from runner_support import AIR, board, series

from tsflow import InputError

PRICED = {"target": "y", "regressors": ["price"]}


def priced(future):
    rng = np.random.default_rng(0)
    price = rng.uniform(1, 3, 60 + future)
    y = 50 - 4 * price + rng.normal(0, 0.1, price.size)
    y[60:] = np.nan
    return series(y, price=price)


def test_future_rows_feed_the_forecast_and_set_its_length(run):
    data = priced(5)
    result = run(data, dataset=PRICED, models={"arima": None, "without": {"type": "arima", "regressors": []}})
    np.testing.assert_allclose(
        result.forecast.query("model == 'arima'")["forecast"], 50 - 4 * data["price"][60:], atol=0.2
    )
    params = result.fits.groupby("model")["params"].last().map(json.loads)
    assert params["arima"]["price"] == pytest.approx(-4, abs=0.1)
    assert "price" not in params["without"]


def test_a_mistake_names_a_model_by_its_whole_label(run):
    with pytest.raises(InputError, match=r"models\.arima \(big\)\.regressors: 'none' is not a regressor"):
        run(
            dataset={"example": "air_passengers"},
            models={"arima (big)": {"type": "arima", "regressors": "none"}},
        )


def test_a_whole_future_is_never_made_up(run):
    with pytest.raises(InputError, match=r"future values of 'price'.*2005-01"):
        run(priced(0), dataset=PRICED)


def test_a_blank_in_the_future_counts_as_unknown_and_the_run_says_so(run):
    result = run(priced(2), dataset=PRICED, models=["arima"], forecast={"horizon": 3})
    assert len(result.forecast) == 3
    assert any("'price' has no value at 1 of the 3 points ahead" in warning for warning in result.warnings)


def test_a_horizon_of_zero_only_fits_on_all_the_data(run):
    result = run(priced(0), dataset=PRICED, forecast={"horizon": 0})
    assert result.forecast.empty
    assert result.fits["cutoff"].max() == result.data["time"].max()
    assert board(result).loc["arima", "mape"] < 1


@pytest.mark.parametrize(
    ("models", "expected"),
    [
        ({"arima": {"regressors": ["prize"]}}, "Did you mean 'price'"),
        ({"naive": {"regressors": ["price"]}}, "takes no regressors"),
    ],
)
def test_a_wrong_choice_of_regressors_is_named(run, models, expected):
    with pytest.raises(InputError, match=expected):
        run(priced(12), dataset=PRICED, models=models)


def test_holidays_become_regressors(run):
    data = series(np.random.default_rng(0).normal(100, 1, 1080), start="2019-01-01", freq="D")
    data.loc[data["date"].dt.strftime("%m-%d").isin(["01-01", "12-25", "12-26", "05-01", "10-03"]), "y"] -= 30
    config = {"models": ["regression"], "forecast": {"horizon": 30}}
    lowest = [
        run(data, **config, **more).forecast.set_index("time")["forecast"]["2021-12-25"]
        for more in ({}, {"holidays": "DE"})
    ]
    assert lowest[1] < 80 < lowest[0]
    assert "No model in this run takes" in run(dataset=AIR, models=["naive"], holidays="US").warnings[0]


def test_a_value_outside_a_transforms_domain_stops_the_run_before_any_fit(run, tmp_path):
    for config in ({"transforms": ["log"]}, {"models": {"ets": {"transforms": ["impute", "boxcox"]}}}):
        with pytest.raises(InputError, match=r"(?s)series 'y' at 2000-03.*log1p"):
            run(series([4, 2, 0, *range(1, 30)]), **config)
    assert not any(tmp_path.iterdir())
