import numpy as np
import pytest
from statsmodels.tsa.api import VAR, AutoReg

from tsflow.core.context import Context
from tsflow.core.errors import FitError
from tsflow.models.registry import parse_model


def simulate(n=150):
    rng = np.random.default_rng(3)
    values, known = rng.normal(size=(n, 2)), rng.normal(size=(n + 8, 1))
    for t in range(2, n):
        values[t] += values[t - 1] @ [[0.5, 0.1], [0.4, 0.3]] - 0.3 * values[t - 2] + known[t]
    return values * [1000, 0.1] + [5000, 2], known


SYSTEM, KNOWN = simulate()


def context(past, known=None):
    plain = Context.plain(len(past), 8)._replace(past=past, past_names=("rate", "other")[: past.shape[1]])
    return plain if known is None else plain._replace(regressors=known, regressor_names=("price",))


def fit(y, past, known=None, **options):
    return parse_model({"type": "var", **options}).fit(y, context(past, known))


def test_it_gives_statsmodels_forecast():
    oracle = VAR(SYSTEM, exog=KNOWN[:150]).fit(maxlags=13, ic="aic")
    point, _, upper = oracle.forecast_interval(SYSTEM, 8, exog_future=KNOWN[150:])

    fitted = fit(SYSTEM[:, 0], SYSTEM[:, 1:], KNOWN)

    forecast, summary = fitted.forecast(8), fitted.summary()
    assert summary.spec == f"VAR({oracle.k_ar}) with rate"
    assert forecast.point == pytest.approx(point[:, 0])
    assert forecast.quantiles(np.array([1.959964]))[:, 0] == pytest.approx(upper[:, 0])
    assert np.linalg.norm(forecast.loadings(), axis=1) == pytest.approx(forecast.sd)
    assert fitted.fitted_values()[oracle.k_ar :] == pytest.approx(oracle.fittedvalues[:, 0])
    assert summary.loglik == pytest.approx(oracle.llf)
    assert summary.params["rate_lag1"] == pytest.approx(oracle.coefs[0, 0, 1])
    assert list(fitted.std_errors().values()) == pytest.approx(oracle.stderr[:, 0])


def test_refiltering_and_a_final_gap_forecast_from_the_last_values():
    oracle = VAR(SYSTEM[:100]).fit(2)
    y = np.append(SYSTEM[:148, 0], [np.nan, np.nan])
    later = fit(SYSTEM[:100, 0], SYSTEM[:100, 1:], lags=2).apply(y, context(SYSTEM[:, 1:]))
    assert later.forecast(8).point == pytest.approx(oracle.forecast(SYSTEM[:148], 10)[2:, 0])
    assert later.forecast(8).sd == pytest.approx(np.sqrt(oracle.mse(10)[2:, 0, 0]))


def test_lag_zero_forecasts_the_mean():
    noise = np.random.default_rng(0).normal(size=(200, 2))
    fitted = fit(noise[:, 0], noise[:, 1:], criterion="bic")
    assert fitted.summary().spec == "VAR(0)"
    assert fitted.forecast(8).point == pytest.approx(noise[:, 0].mean())


def test_constant_and_repeated_columns_leave_an_autoregression():
    y = SYSTEM[:, 0]
    fitted = fit(y, np.column_stack((np.ones(150), 2 * y)), lags=2)
    assert fitted.summary().spec == "VAR(2) of the target alone"
    assert fitted.forecast(8).point == pytest.approx(AutoReg(y, 2).fit().forecast(8))


def test_too_many_lags_fail_in_words():
    with pytest.raises(FitError, match="20 points are too few for 8 lags"):
        fit(SYSTEM[:20, 0], SYSTEM[:20, 1:], lags=8)
