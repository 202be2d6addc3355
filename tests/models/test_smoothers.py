"""What the default ensemble needs of every member, and of the types that its members use."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tsflow.core.context import Context
from tsflow.models.assemble import assemble
from tsflow.models.recipe import LEAST_POINTS, MEMBERS
from tsflow.models.registry import parse_model

pytestmark = pytest.mark.filterwarnings("ignore")  # as in a run

TYPES = ["ets", "theta", "ces", "dshw", "direct"]
SCORES = np.array([-4.3, -1.0, 1.0, 4.3])


def fitted(name, y, periods=(12.0,), horizon=12):
    model = assemble(parse_model(MEMBERS.get(name, name)))
    return model.fit(np.array(y, float), Context.plain(len(y), horizon, periods))


def ordinary(n, seed=0):
    rng, t = np.random.default_rng(seed), np.arange(n)
    return (
        100 + 0.2 * t + 10 * np.sin(2 * np.pi * t / 12) + rng.normal(0, 0.5, n).cumsum() + rng.normal(0, 1, n)
    )


@st.composite
def awkward_series(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10_000)))
    n = draw(st.sampled_from([1, 2, 3, 4, 5, 8, 10, 15, 24, 25, 40, 60, 130, 400]))
    shapes = [
        ordinary(n),
        np.zeros(n),
        np.full(n, 7.1),
        np.arange(n) - 3.0,
        rng.poisson(0.3, n) * 1.0,
        rng.lognormal(0, 3, n),
        rng.standard_cauchy(n),
        np.where(np.arange(n) < n - 1, 1.0, 1e6),
        0.9 ** np.arange(n),
        np.where(np.arange(n) < n // 2, 0.0, 50.0),
    ]
    y = draw(st.sampled_from(shapes)) * draw(st.sampled_from([1e-12, 1, 1e15]))
    y[1:][rng.random(n - 1) < draw(st.sampled_from([0, 0, 0.1, 0.8]))] = np.nan
    y[max(n - draw(st.sampled_from([0, 0, 1, 30])), 1) :] = np.nan
    return y


@pytest.mark.parametrize("name", dict.fromkeys([*TYPES, *MEMBERS]))
@given(awkward_series(), st.sampled_from([(), (2.0,), (12.0,), (4.35,), (7.0, 30.4), (6.0, 24.0), (52.18,)]))
def test_no_series_makes_it_fail(name, y, periods):
    if name == "log arima" and np.isfinite(y).sum() < LEAST_POINTS:
        return  # its order is fixed, and it takes no part
    fit = fitted(name, y, periods)
    forecast = fit.forecast(12)
    quantiles = forecast.quantiles(SCORES)
    assert np.isfinite(quantiles).all()
    assert (np.diff(quantiles) >= 0).all()
    assert np.isfinite(forecast.paths(2, np.random.default_rng(0))).all()
    assert fit.fitted_values().shape == y.shape
    assert isinstance(fit.std_errors(), dict)
    assert fit.summary().spec


@pytest.mark.parametrize("name", [*TYPES, "adjusted ets", "log ets", "log dshw"])
@given(st.integers(0, 99), st.sampled_from([1e-12, 0.37, 1e15]))
def test_units_do_not_matter(name, seed, unit):
    plain, scaled = (fitted(name, ordinary(70, seed) * factor).forecast(12) for factor in (1, unit))
    assert scaled.quantiles(SCORES) / unit == pytest.approx(plain.quantiles(SCORES), rel=1e-5)


@pytest.mark.parametrize("name", TYPES)
@pytest.mark.parametrize("n", [1, 3, 30, 200])
def test_a_constant_stays(name, n):
    fit = fitted(name, np.full(n, 7.1))
    assert fit.forecast(12).quantiles(SCORES) == pytest.approx(np.full((12, 4), 7.1))
    assert fit.summary().converged


@pytest.mark.parametrize("name", TYPES)
def test_fifteen_months_have_no_season(name):
    assert "12" not in fitted(name, ordinary(15)).summary().spec


@pytest.mark.parametrize("name", TYPES)
def test_a_pattern_continues_in_phase_past_gaps(name):
    truth = 20 + np.resize([3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8.0], 113)
    y = np.where(np.isin(np.arange(101), [30, 98, 99, 100]), np.nan, truth[:101])
    assert fitted(name, y).forecast(12).point == pytest.approx(truth[101:], abs=0.1)


@pytest.mark.parametrize("name", ["ets", "ces", "theta"])
def test_a_gap_at_the_end_is_a_longer_horizon(name):
    y = ordinary(60)
    whole, gapped = fitted(name, y, ()).forecast(12), fitted(name, [*y, *[np.nan] * 5], ()).forecast(7)
    assert gapped.quantiles(SCORES) == pytest.approx(whole.quantiles(SCORES)[5:])
    assert gapped.loadings() == pytest.approx(whole.loadings()[5:])


@pytest.mark.parametrize("name", TYPES)
def test_refiltering_predicts_what_the_fit_forecast(name):
    y = ordinary(130)
    fit = fitted(name, y[:120])
    later = fit.apply(y, Context.plain(130, 12, (12.0,)))
    assert later.fitted_values()[120] == pytest.approx(fit.forecast(1).point[0])
    assert np.abs(later.forecast(12).point - fitted(name, y).forecast(12).point).max() < 3


@pytest.mark.parametrize("name", TYPES)
def test_a_shorter_horizon_gives_the_same_first_steps(name):
    near, far = (fitted(name, ordinary(130), horizon=horizon).forecast(3) for horizon in (3, 500))
    assert near.quantiles(SCORES) == pytest.approx(far.quantiles(SCORES))
    assert fitted(name, ordinary(130), horizon=0).summary().spec


@pytest.mark.parametrize("name", TYPES)
@pytest.mark.parametrize(
    ("periods", "n"), [((52.18,), 400), ((24.0, 168.0), 1200), ((48.0, 336.0), 2500), ((7.0, 365.25), 1900)]
)
def test_long_fractional_and_several_periods(name, periods, n):
    t, horizon = np.arange(n + 100), 100
    truth = 100 + sum(10 * np.sin(2 * np.pi * t / period) for period in periods)
    y = truth[:n] + np.random.default_rng(0).normal(0, 1, n)
    forecast = fitted(name, y, periods, horizon).forecast(horizon)
    assert np.abs(forecast.point - truth[n:]).mean() < 1
    assert 0.8 < forecast.sd[0] < 1.8  # dshw is tuned for later leads


@pytest.mark.parametrize("name", TYPES)
def test_intervals_cover_a_random_walk(name):
    walks = 1000 + np.random.default_rng(0).normal(size=(150, 206)).cumsum(axis=1)
    forecasts = [fitted(name, y[:200], (), 6).forecast(6) for y in walks]
    inside = [np.abs(y[200:] - one.point) < 1.2816 * one.sd for y, one in zip(walks, forecasts, strict=True)]
    assert np.mean(inside) == pytest.approx(0.8, abs=0.06)


@pytest.mark.parametrize("name", TYPES)
def test_a_long_series_is_estimated_on_its_recent_part(name):
    t = np.arange(200_024)
    truth = np.where(t < 150_000, 5, 50) + 3 * np.sin(2 * np.pi * t / 24)
    y = truth[:-24] + np.random.default_rng(0).normal(0, 0.5, 200_000)
    fit = fitted(name, y, (24.0, 168.0), 24)
    assert fit.forecast(24).point == pytest.approx(truth[-24:], abs=0.6)
    assert np.std((y - fit.fitted_values())[-900:]) == pytest.approx(0.5, abs=0.05)


def test_dshw_follows_its_recursion():
    y = ordinary(150) + np.resize([4.0, -4, 0], 150)
    fit = parse_model("dshw").fit(y, Context.plain(y.size, 12, (3.0, 12.0)))
    sets, expected = fit.sets, 0.0
    for (alpha, beta, gamma, omega), phi, weight in zip(sets.rates.T, sets.decays, sets.weights, strict=True):
        level, slope, short, long = y[:3].mean(), 0.0, y[:3] - y[:3].mean(), np.zeros(12)
        for t in range(3, 150):
            error, rate = y[t] - level - slope - short[t % 3] - long[t % 12], max(gamma, 1 / (t // 3 + 1))
            level, slope = level + slope + alpha * error, slope + beta * (alpha + rate / 3) * error
            short[t % 3] += rate * (1 - alpha) * error
            long[t % 12] += omega * (1 - rate) * (1 - alpha) * error
        h = np.arange(1, 13)
        seasons = short[(149 + h) % 3] + long[(149 + h) % 12]
        expected += weight * (
            level + 96 * (1 - np.exp(-h / 96)) * slope + seasons + phi**h * (1 - alpha) * error
        )
    assert fit.forecast(12).point == pytest.approx(expected)


@pytest.mark.parametrize("name", ["dshw", "direct"])
def test_a_passing_deviation_fades_as_in_an_autoregression(name):
    rng, noise = np.random.default_rng(0), [0.0]
    for _ in range(2399):
        noise.append(0.8 * noise[-1] + rng.normal())
    noise[-1] = 5
    season = 10 * np.sin(2 * np.pi * np.arange(2412) / 24)
    forecast = fitted(name, season[:2400] + noise, (24.0,)).forecast(12)
    assert forecast.point - season[2400:] == pytest.approx(5 * 0.8 ** np.arange(1, 13), abs=0.9)
    assert forecast.sd == pytest.approx(np.sqrt(np.cumsum(0.64 ** np.arange(12))), rel=0.2)
