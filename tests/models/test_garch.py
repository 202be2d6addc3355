import numpy as np
import pytest
from arch import arch_model
from arch.data import sp500
from scipy import stats

from tsflow.core.context import Context
from tsflow.models.assemble import assemble
from tsflow.models.registry import parse_model

RETURNS = 100 * np.diff(np.log(sp500.load()["Adj Close"].to_numpy()))


def fit(y, **options):
    return assemble(parse_model({"type": "garch", **options})).fit(y, Context.plain(y.size, 5))


@pytest.mark.parametrize("unit", [1.0, 0.01, 1e6])
def test_the_sp500_reference_values_in_any_units(unit):
    fitted = fit(RETURNS * unit)
    params = fitted.summary().params
    assert list(params) == ["mean", "omega", "alpha1", "beta1"]
    assert list(params.values()) / np.array([unit, unit**2, 1, 1]) == pytest.approx(
        [0.0524, 0.0177, 0.1019, 0.8853], abs=2e-4
    )
    assert fitted.summary().loglik + RETURNS.size * np.log(unit) == pytest.approx(-6941.54, abs=0.02)
    assert (fitted.forecast(1).sd / unit) ** 2 == pytest.approx(3.541, rel=1e-3)


@pytest.mark.parametrize(
    ("options", "theirs", "names"),
    [
        (
            {"kind": "arch", "p": 2, "mean": "zero"},
            {"vol": "arch", "p": 2, "mean": "zero"},
            "omega alpha1 alpha2",
        ),
        ({"kind": "gjr", "distribution": "t"}, {"o": 1, "dist": "t"}, "mean omega alpha1 gamma1 beta1 nu"),
        ({"kind": "egarch"}, {"vol": "egarch", "o": 1}, "mean omega alpha1 gamma1 beta1"),
        (
            {"mean": "ar", "distribution": "skewt"},
            {"mean": "ar", "lags": 1, "dist": "skewt"},
            "intercept ar1 omega alpha1 beta1 nu skew",
        ),
    ],
)
def test_it_gives_archs_estimates_and_forecast(options, theirs, names):
    y = 3 * RETURNS[-1500:]
    oracle, fitted = arch_model(y, **theirs).fit(disp="off"), fit(y, **options)
    assert " ".join(fitted.summary().params) == names
    assert list(fitted.summary().params.values()) == pytest.approx(oracle.params, abs=0.002, rel=0.002)
    assert list(fitted.std_errors().values()) == pytest.approx(oracle.std_err, rel=0.05)
    forecast = fitted.forecast(5)
    assert forecast.sd[0] ** 2 == pytest.approx(oracle.forecast().variance.iloc[0, 0], rel=0.002)
    paths = forecast.paths(20_000, np.random.default_rng(0))
    assert paths.std(axis=0) == pytest.approx(forecast.sd, rel=0.06)
    np.testing.assert_array_equal(paths, fitted.forecast(5).paths(20_000, np.random.default_rng(0)))


def test_quantiles_are_those_of_the_fitted_distribution():
    fitted = fit(RETURNS[-1500:], distribution="t")
    nu, forecast = fitted.summary().params["nu"], fitted.forecast(1)
    expected = forecast.point + forecast.sd * stats.t.ppf(0.01, nu) * np.sqrt(1 - 2 / nu)
    assert forecast.quantiles(stats.norm.ppf([0.01]))[0] == pytest.approx(expected)


def test_refiltering_follows_the_recursion():
    fitted = fit(RETURNS[:1000])
    mean, omega, alpha, beta = fitted.summary().params.values()
    variance = fitted.forecast(1).sd[0] ** 2
    for value in RETURNS[1000:1010]:
        variance = omega + alpha * (value - mean) ** 2 + beta * variance
    assert fitted.apply(RETURNS[:1010], Context.plain(1010, 1)).forecast(1).sd ** 2 == pytest.approx(variance)


def test_volatility_on_a_random_walk_adds_up_the_variances_of_its_steps():
    prices = RETURNS[-1000:].cumsum()
    oracle = arch_model(np.diff(prices), mean="zero").fit(disp="off")
    model = assemble(parse_model({"type": "naive", "volatility": {"kind": "garch"}}))

    fitted = model.fit(prices, Context.plain(1000, 5))

    forecast = fitted.forecast(5)
    assert fitted.summary().spec == "Naive with GARCH(1,1) errors"
    assert forecast.point == pytest.approx(prices[-1])
    assert forecast.sd**2 == pytest.approx(oracle.forecast(horizon=5).variance.iloc[0].cumsum(), rel=0.002)
    assert forecast.paths(20_000, np.random.default_rng(0)).std(axis=0) == pytest.approx(
        forecast.sd, rel=0.03
    )


def test_a_differenced_price_keeps_the_exact_one_step_distribution():
    prices, z = RETURNS[-1000:].cumsum(), np.array([-2.33])
    direct = fit(np.diff(prices), distribution="t").forecast(1)
    undone = fit(prices, distribution="t", transforms="difference").forecast(1)
    assert undone.quantiles(z) == pytest.approx(prices[-1] + direct.quantiles(z))
    assert undone.sd == pytest.approx(direct.sd)


def test_arima_with_garch_errors_is_close_to_the_joint_estimate():
    y = RETURNS[-2000:]
    model = assemble(parse_model({"type": "arima", "order": [1, 0, 0], "volatility": "garch"}))
    oracle = arch_model(y, mean="ar", lags=1).fit(disp="off").forecast(horizon=5)
    fitted = model.fit(y, Context.plain(y.size, 5))
    assert fitted.forecast(5).sd == pytest.approx(np.sqrt(oracle.variance.iloc[0]), rel=0.03)
    assert set(fitted.summary().params) == {"ar1", "mean", "omega", "alpha1", "beta1"}
