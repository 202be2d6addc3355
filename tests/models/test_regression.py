"""regression and fft."""

import numpy as np
import pytest
import statsmodels.api as sm

from tsflow.core.context import Context
from tsflow.core.errors import FitError
from tsflow.models.registry import parse_model

T = np.arange(1.0, 73)
ANGLE = (T - 1) * np.pi / 2
NOISE = np.random.default_rng(0).normal(size=(3, 72))


def fit(options, y, periods=(), horizon=12, **regressors):
    context = Context.plain(y.size, horizon, periods)
    if regressors:
        columns = np.column_stack(list(regressors.values()))
        context = context._replace(regressors=columns, regressor_names=tuple(regressors))
    return parse_model(options).fit(y, context)


@pytest.mark.parametrize(
    ("options", "columns"),
    [
        ({}, [T, *(season == (T - 1) % 4 for season in (1, 2, 3))]),
        ({"trend": "cubic", "seasonal": False}, [T, T**2, T**3]),
        (
            {"trend": "none", "harmonics": 2},
            [np.cos(ANGLE), np.sin(ANGLE), np.cos(2 * ANGLE)],
        ),
    ],
)
def test_regression_matches_statsmodels(options, columns):
    y = (0.2 * T + 3 * NOISE[1] + NOISE[0])[:60]
    y[[7, 59]] = np.nan
    matrix = np.column_stack([np.ones(72), *columns, NOISE[1]])
    oracle = sm.OLS(y, matrix[:60], missing="drop").fit()

    fitted = fit({"type": "regression", **options}, y, (4.0,), price=NOISE[1])

    summary, ahead = fitted.summary(), oracle.get_prediction(matrix[60:])
    assert list(summary.params.values()) == pytest.approx([*oracle.params, oracle.scale])
    assert fitted.std_errors()["price"] == pytest.approx(oracle.bse[-1])
    assert summary.loglik == pytest.approx(oracle.llf)
    assert fitted.forecast(12).point == pytest.approx(ahead.predicted_mean)
    assert fitted.forecast(12).sd == pytest.approx(ahead.se_obs)


def test_an_exponential_trend_grows_by_a_constant_factor():
    assert fit({"type": "regression", "trend": "exponential"}, 1.1 ** T[:60]).forecast(
        12
    ).point == pytest.approx(1.1 ** T[60:])
    with pytest.raises(FitError, match="positive"):
        fit({"type": "regression", "trend": "exponential"}, T - 5)


def test_a_repeated_or_constant_regressor_gets_no_coefficient():
    fitted = fit("regression", (2 * NOISE[1])[:60], price=NOISE[1], cents=100 * NOISE[1], open=np.ones(72))
    assert set(fitted.summary().params) == {"intercept", "trend", "price", "sigma2"}
    assert fitted.forecast(12).point == pytest.approx(2 * NOISE[1, 60:])


def test_nested_and_fractional_periods_get_harmonics():
    t = np.arange(1200)
    y = t % 7 + np.sin(2 * np.pi * t / 365.25) + np.cos(2 * np.pi * t / 28)
    fitted = fit("regression", y[:1100], (7.0, 28.0, 365.25), 100)
    assert fitted.forecast(100).point == pytest.approx(y[1100:], abs=1e-8)


def test_fft_extends_waves_that_do_not_fit_the_length():
    t = np.arange(260)
    truth = 0.05 * t + 3 * np.sin(2 * np.pi * t / 17.3) + np.cos(2 * np.pi * t / 5.7)
    y = truth[:200] + 0.1 * np.random.default_rng(1).normal(size=200)
    y[50:55] = np.nan
    fitted = fit("fft", y, horizon=60)
    assert [wave.period for wave in fitted.terms.waves] == pytest.approx([17.3, 5.7], rel=1e-3)
    assert fitted.forecast(60).point == pytest.approx(truth[200:], abs=0.15)
    assert len(fit({"type": "fft", "components": 1}, y).terms.waves) == 1


def test_fft_finds_no_cycle_in_noise():
    assert fit("fft", np.random.default_rng(2).normal(size=300)).summary().spec.startswith("FFT(no cycle)")


@pytest.mark.parametrize("seed", range(5))
def test_fft_does_not_blow_up_on_a_random_walk(seed):
    y = np.random.default_rng(seed).normal(size=200).cumsum()
    point = fit({"type": "fft", "trend": "none"}, y, horizon=1000).forecast(1000).point
    assert np.abs(point - y.mean()).max() < 1.5 * np.ptp(y)
