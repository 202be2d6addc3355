"""Transforms undo, with their uncertainty, and stay frozen on a longer series."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from tsflow.core.context import Context
from tsflow.core.errors import FitError
from tsflow.core.forecast import Mapped, Normal
from tsflow.models.assemble import assemble
from tsflow.models.registry import parse_model
from tsflow.transforms.registry import describe_transform, parse_transform

ONE_TO_ONE = [
    "log",
    "log1p",
    "sqrt",
    "boxcox",
    {"boxcox": {"lambda": -0.5}},
    *({"scale": {"method": method}} for method in ("standard", "minmax", "robust")),
]
REVERSIBLE = [
    *ONE_TO_ONE,
    *({"difference": {"lag": lag}} for lag in (1, 3, "seasonal")),
    *({"detrend": {"kind": kind}} for kind in ("linear", "quadratic", "cubic", "exponential")),
    *({"deseasonalize": {"kind": kind}} for kind in ("additive", "multiplicative")),
    {"deseasonalize": {"period": 4.3}},
]
Z = np.array([-1.96, 0.0, 1.96])


def fit(options, y, periods=(4.0,)):
    context = Context.plain(len(y), 12, periods)
    return parse_transform(options).fit(np.asarray(y, float), context), context


def series(seed, n=40):
    return np.exp(3 + 0.2 * np.random.default_rng(seed).normal(size=n).cumsum())


@pytest.mark.parametrize("options", REVERSIBLE, ids=str)
@given(
    seed=st.integers(0, 999),
    unit=st.sampled_from([1e-12, 1.0, 1e12]),
    gaps=st.sets(st.integers(1, 25), max_size=4),
)
def test_a_perfect_forecast_undoes_to_the_future(options, seed, unit, gaps):
    y = series(seed) * unit
    y[list(gaps)] = np.nan
    fitted, context = fit(options, y[:30])
    transformed = fitted.apply(y, context)
    np.testing.assert_array_equal(transformed[:30], fitted.apply(y[:30], context))

    undone = fitted.undo(Normal(transformed[30:], np.zeros(10)), y[:30], context)

    np.testing.assert_allclose(undone.quantiles(Z).T, [y[30:]] * 3, rtol=1e-8)
    known = ~np.isnan(transformed)
    np.testing.assert_allclose(fitted.undo_fitted(transformed, y, context)[known], y[known], rtol=1e-8)


@pytest.mark.parametrize("options", [*REVERSIBLE, "smooth", "impute", "outliers"], ids=str)
def test_options_survive_being_written_out(options):
    transform = parse_transform(options)
    assert parse_transform(describe_transform(transform)) == transform


@pytest.mark.parametrize("options", ONE_TO_ONE, ids=str)
def test_the_jacobian_is_the_slope(options):
    y = series(1)
    fitted, context = fit(options, y)
    slope = (fitted.apply(y + 1e-5, context) - fitted.apply(y - 1e-5, context)) / 2e-5
    assert fitted.log_jacobian(y, context) == pytest.approx(np.log(slope), abs=1e-6)


@pytest.mark.parametrize("options", ONE_TO_ONE, ids=str)
def test_a_very_wide_forecast_undoes_to_finite_ordered_quantiles(options):
    fitted, context = fit(options, series(1))
    quantiles = fitted.undo(Normal(np.zeros(1), np.full(1, 50.0)), series(1), context).quantiles(Z)
    assert np.isfinite(quantiles).all()
    assert (np.diff(quantiles) >= 0).all()


@pytest.mark.parametrize("name", ["log", "boxcox"])
def test_a_zero_is_outside_the_domain_and_the_repair_is_log1p(name):
    transform = parse_transform(name)
    assert transform.outside_domain(np.array([1.0, 0.0, np.nan])).tolist() == [False, True, False]
    assert "log1p" in transform.domain_repair
    model = assemble(parse_model({"type": "naive", "transforms": ["difference", name]}))
    with pytest.raises(FitError, match=r"value 0.*log1p"):
        model.fit(np.array([1.0, 2, 2, 3]), Context.plain(4, 1))


def test_boxcox_matches_scipy_and_finds_the_power_that_evens_out_the_swings():
    level = np.repeat(np.linspace(100, 900, 10), 4)
    for power in (0.0, 0.5, 1.0):
        y = level + np.tile([-0.1, 0.1], 20) * level ** (1 - power)
        fitted, context = fit("boxcox", y)
        assert fitted.spec == f"boxcox({power:g})" == fit("boxcox", y * 1e-9)[0].spec
        assert fitted.apply(y, context) == pytest.approx(stats.boxcox(y, power))


@pytest.mark.parametrize("lag", [1, 4])
def test_undoing_a_difference_adds_up_correlated_errors(lag):
    weights = 0.6 ** np.arange(10)
    changes = Normal.from_weights(np.zeros(10), weights)
    fitted, context = fit({"difference": {"lag": lag}}, series(2))
    integrated = np.convolve(weights, np.arange(10) % lag == 0)[:10]
    expected = np.sqrt(np.cumsum(integrated**2))

    assert fitted.undo(changes, series(2), context).sd == pytest.approx(expected)
    simulated = fitted.undo(Mapped(changes, lambda values: values), series(2), context).quantiles(Z)
    assert (simulated[:, 2] - simulated[:, 0]) / 3.92 == pytest.approx(expected, rel=0.08)


def test_a_difference_bridges_a_gap_at_the_end():
    y = np.array([0, 1, 4, 5, 8, np.nan, np.nan])
    fitted, context = fit("difference", y)
    undone = fitted.undo(Normal(np.full(2, 2.0), np.zeros(2)), y, context)
    assert undone.point == pytest.approx([14, 16])
    assert undone.sd == pytest.approx(np.sqrt([2, 2]))


def test_a_difference_differences_the_regressors():
    fitted, context = fit("difference", series(3, 5))
    squares = np.arange(17.0)[:, None] ** 2
    changed = fitted.apply_to_context(context._replace(regressors=squares, past=squares[:5]))
    assert changed.regressors[1:, 0].tolist() == list(range(1, 33, 2))
    assert changed.past[1:, 0].tolist() == [1, 3, 5, 7]


@pytest.mark.parametrize(
    ("kind", "curve"),
    [
        ("linear", lambda t: 3 - t),
        ("quadratic", lambda t: t**2),
        ("cubic", lambda t: t**3 - t),
        ("exponential", lambda t: 1.1**t),
    ],
)
def test_detrend_extends_its_curve(kind, curve):
    y = curve(np.arange(30.0))
    model = assemble(parse_model({"type": "mean", "transforms": {"detrend": {"kind": kind}}}))
    assert model.fit(y[:24], Context.plain(24, 6)).forecast(6).point == pytest.approx(y[24:])


@pytest.mark.parametrize("kind", ["additive", "multiplicative"])
def test_deseasonalize_matches_statsmodels(kind):
    from statsmodels.tsa.seasonal import seasonal_decompose

    y = series(4, 41)
    fitted, context = fit({"deseasonalize": {"kind": kind}}, y, (12.0,))
    season = seasonal_decompose(y, kind, period=12).seasonal
    assert fitted.apply(y, context) == pytest.approx(y - season if kind == "additive" else y / season)


def test_deseasonalize_keeps_a_fractional_period_in_phase():
    y = np.sin(2 * np.pi * np.arange(1100) / 52.18)
    fitted, context = fit("deseasonalize", y[:1040], (52.18,))
    assert np.abs(fitted.apply(y, context)).max() < 0.01


def test_deseasonalize_says_when_there_are_too_few_cycles():
    fitted, context = fit("deseasonalize", series(5, 15), (12.0,))
    assert fitted.spec == "deseasonalize(no season)"
    assert fitted.apply(series(5, 15), context) == pytest.approx(series(5, 15))


@pytest.mark.parametrize("lag", [1, 4])
@pytest.mark.parametrize("kind", ["naive", "seasonal_naive", "mean", "drift", "regression", "ets", "arima"])
def test_a_long_undone_difference_needs_no_matrix_and_begins_as_a_short_one(kind, lag, monkeypatch):
    y = 50 + np.random.default_rng(0).normal(size=80) + np.resize([0, 3, 1, 5], 80)
    model = assemble(parse_model({"type": kind, "transforms": {"difference": {"lag": lag}}}))
    fit = model.fit(y, Context.plain(80, 5000, (4.0,)))
    short = fit.forecast(40)
    monkeypatch.delattr(Normal, "loadings")
    assert fit.forecast(5000).sd[:40] == pytest.approx(
        short.sd, rel=0.05 if kind in ("ets", "arima") else 1e-9
    )


def test_long_paths_need_no_matrix_and_have_the_covariance_of_the_closed_form(monkeypatch):
    monkeypatch.delattr(Normal, "loadings")
    forecast = Normal.from_weights(np.zeros(600), 0.8 ** np.arange(600), np.full((600, 1), 0.5))
    paths = forecast.affine(2.0, 7.0).paths(4000, np.random.default_rng(0))
    assert paths.mean(axis=0) == pytest.approx(7)
    settled = 4 * (np.array([[1, 0.8**3], [0.8**3, 1]]) / (1 - 0.8**2) + 0.5**2)  # an AR(1), and a level
    assert np.cov(paths[:, [590, 593]].T) == pytest.approx(settled, rel=0.1)
    assert paths[:, 0].var() == pytest.approx(4 * (1 + 0.5**2), rel=0.1)
