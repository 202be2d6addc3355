import numpy as np
import pytest
from runner_support import series
from statsmodels.tsa.arima.model import ARIMA

from tsflow import InputError
from tsflow.core.context import Context
from tsflow.models.assemble import assemble
from tsflow.models.registry import parse_model

AR1 = {"type": "arima", "order": [1, 0, 0], "constant": False}
ERRORS = np.convolve(np.random.default_rng(0).normal(size=200), 0.7 ** np.arange(50))[:200]


def fit(options, y, periods=()):
    return assemble(parse_model(options)).fit(y, Context.plain(y.size, 8, periods))


def test_naive_with_autoregressive_errors_is_arima_110():
    y = ERRORS.cumsum()
    fitted = fit({"type": "naive", "residuals": AR1}, y[:180]).apply(y, Context.plain(200, 8))
    params = fitted.summary().params
    oracle = ARIMA(y, order=(1, 1, 0)).filter([params["residual_ar1"], params["residual_sigma2"]])
    assert params["residual_ar1"] == pytest.approx(0.7, abs=0.1)
    assert fitted.forecast(8).point == pytest.approx(oracle.forecast(8))
    assert fitted.forecast(8).sd == pytest.approx(oracle.get_forecast(8).se_mean, rel=0.005)  # n - 1, not n
    assert fitted.fitted_values()[2:] == pytest.approx(oracle.fittedvalues[2:])


@pytest.mark.parametrize("trend", ["linear", "exponential"])
def test_a_regressions_errors_do_not_carry_on(trend):
    y, base = 100 + 0.1 * np.arange(200) + ERRORS, {"type": "regression", "trend": trend}
    line = fit(base, y)
    expected = line.forecast(8).point + fit(AR1, y - line.fitted_values()).forecast(8).point
    assert fit({**base, "residuals": AR1}, y).forecast(8).point == pytest.approx(expected)


def test_a_mean_error_turns_seasonal_naive_into_a_seasonal_drift():
    y = np.arange(40.0) + np.tile([0, 5, 1, 9], 10)
    assert fit({"type": "seasonal_naive", "residuals": "mean"}, y[:32], (4.0,)).forecast(
        8
    ).point == pytest.approx(y[32:])


def test_a_final_gap_widens_the_first_step():
    y = np.random.default_rng(1).normal(size=2000).cumsum()
    y[-3:] = np.nan
    assert fit({"type": "naive", "residuals": "mean"}, y).forecast(2).sd == pytest.approx(
        np.sqrt([4, 5]), rel=0.05
    )


@pytest.mark.parametrize("stage", [{"residuals": "naive"}, {"volatility": {"kind": "garch"}}])
def test_a_horizon_past_the_limit_is_refused_before_any_fit(run, stage):
    with pytest.raises(InputError, match="at most 2,500 periods ahead, and the run needs 3,000"):
        run(series(np.tile(ERRORS, 20), freq="h"), models={"naive": stage}, forecast={"horizon": 3000})
