"""Both ARIMA filters against statsmodels' Kalman filter, at random parameters."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.tsa.statespace.sarimax import SARIMAX

from tsflow.models.arima.likelihood import Likelihood
from tsflow.models.arima.structure import Structure


@st.composite
def cases(draw, gaps):
    form = tuple([draw(st.integers(0, most)) for most in (3, 3, 2, 2)] + [0])
    structure = Structure(
        1.0,
        0.0,
        draw(st.sampled_from([4, 7])),
        draw(st.integers(0, 2)),
        draw(st.integers(0, 1)),
        (),
        (),
        False,
    )
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    y = rng.normal(size=draw(st.integers(40, 250))).cumsum()
    if gaps:
        y[rng.choice(np.arange(1, y.size), draw(st.integers(1, y.size // 6)), replace=False)] = np.nan
    return y, structure, form, rng.uniform(-0.8, 0.8, sum(form))


def reference(y, structure, form, coefficients):
    p, q, seasonal_p, seasonal_q, _ = form
    seasonal = (seasonal_p, structure.D, seasonal_q, structure.period)
    model = SARIMAX(y, order=(p, structure.d, q), seasonal_order=seasonal, use_exact_diffuse=True)
    model.ssm.tolerance = 0
    return model.filter([*(coefficients * np.repeat([-1, 1, -1, 1], form[:4])), 1.0])


def concentrated_deviance(results, y):
    filtered = results.filter_results
    counted = ~np.isnan(y)
    if filtered.nobs_diffuse:
        counted &= filtered.forecasts_error_diffuse_cov[0, 0] < 1e-7
    errors, variances = filtered.forecasts_error[0, counted], filtered.forecasts_error_cov[0, 0, counted]
    return counted.sum() * math.log(np.mean(errors**2 / variances)) + np.log(variances).sum(), counted.sum()


def at_start(data, structure, differences, form, partials):
    return Likelihood(data[None], structure.period, differences).climb(form, partials, 0.0, 1)[2:5]


@given(cases(gaps=False))
def test_likelihood_without_gaps(case):
    y, structure, form, partials = case
    coefficients, *found = at_start(structure.differenced(y), structure, np.empty(0), form, partials)
    assert found == pytest.approx(
        concentrated_deviance(reference(y, structure, form, coefficients), y), abs=1e-5
    )


@given(cases(gaps=True))
def test_likelihood_with_gaps(case):
    y, structure, form, partials = case
    coefficients, *found = at_start(y, structure, structure.differences, form, partials)
    assert found == pytest.approx(
        concentrated_deviance(reference(y, structure, form, coefficients), y), abs=1e-5
    )


@given(cases(gaps=True))
def test_forecasts_and_their_variances(case):
    y, structure, form, partials = case
    coefficients = at_start(y, structure, structure.differences, form, partials)[0]
    expected = reference(y, structure, form, coefficients).get_forecast(9)
    rows = np.append(y, np.full(9, np.nan))[None]

    likelihood = Likelihood(rows, structure.period, structure.differences)
    predictions, variances, _ = likelihood.predict(form, coefficients)

    assert predictions[0, -9:] == pytest.approx(expected.predicted_mean, rel=1e-6, abs=1e-6)
    assert variances[-9:] == pytest.approx(expected.var_pred_mean, rel=1e-6)
