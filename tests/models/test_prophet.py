import numpy as np
import pandas as pd
import pytest

from tsflow.core.context import Context
from tsflow.models.registry import parse_model

prophet = pytest.importorskip("prophet")

RNG = np.random.default_rng(0)
PRICE = RNG.normal(size=134)
Y = (20 + 0.1 * np.arange(134) + np.resize([0, 1, 2, 3, 4, 9, 8], 134) - 2 * PRICE + RNG.normal(size=134))[
    :120
]


def test_it_gives_prophets_forecast_and_leaves_the_global_generator_alone():
    frame = pd.DataFrame({"ds": pd.date_range("2024-01-01", periods=134), "price": PRICE})
    oracle = prophet.Prophet().add_regressor("price").fit(frame[:120].assign(y=Y)).predict(frame[120:])
    context = Context.plain(120, 14, (7.0, 365.25))._replace(
        times=frame["ds"].to_numpy(), unit="day", regressors=PRICE[:, None], regressor_names=("cap",)
    )
    state, z = np.random.get_state()[1].copy(), np.array([1.2816])

    fitted = parse_model("prophet").fit(Y, context)

    assert fitted.forecast(14).point == pytest.approx(oracle["yhat"])
    assert fitted.forecast(14).quantiles(z)[:, 0] == pytest.approx(oracle["yhat_upper"], abs=0.3)
    assert fitted.summary().params["cap"] == pytest.approx(-2, abs=0.3)
    np.testing.assert_array_equal(fitted.forecast(14).quantiles(z), fitted.forecast(14).quantiles(z))
    np.testing.assert_array_equal(np.random.get_state()[1], state)


def test_plain_steps_keep_their_period_under_refit():
    y = np.resize([1, 5, 2, 9, 4.0], 62) + 0.05 * np.random.default_rng(1).normal(size=62)
    fitted = parse_model("prophet").fit(y[:41], Context.plain(41, 10, (5.0,)))
    assert fitted.apply(y[:52], Context.plain(52, 10, (5.0,))).forecast(10).point == pytest.approx(
        y[52:], abs=0.3
    )
