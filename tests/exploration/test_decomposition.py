import numpy as np
import pytest
from runner_support import seasonal
from statsmodels.tsa.seasonal import seasonal_decompose

from tsflow.exploration.decomposition import decompose
from tsflow.exploration.trends import trend_lines
from tsflow.kernels.neighbours import local_line


@pytest.mark.parametrize("method", ["additive", "multiplicative"])
@pytest.mark.parametrize("period", [7, 12])
def test_classical_decomposition_matches_statsmodels(method, period):
    y = seasonal(100)
    expected = seasonal_decompose(y, method, period=period)

    parts = decompose(y, (float(period),), method)

    np.testing.assert_allclose(parts.trend, expected.trend)
    np.testing.assert_allclose(parts.season, expected.seasonal)
    np.testing.assert_allclose(parts.remainder, expected.resid, atol=1e-9)


@pytest.mark.parametrize("method", ["stl", "additive", "multiplicative"])
def test_strength_is_high_only_for_the_parts_that_a_series_has(method):
    t, noise = np.arange(600), np.random.default_rng(0).normal(100, 1, 600)
    noise[[30, 31, 400]] = np.nan

    wave = decompose(noise + 10 * np.sin(2 * np.pi * t / 12), (12.0,), method)
    ramp = decompose(noise + 0.1 * t, (12.0,), method)

    assert wave.strength(wave.season) > 0.95 and wave.strength(wave.trend) < 0.25
    assert ramp.strength(ramp.trend) > 0.95 and ramp.strength(ramp.season) < 0.35
    assert np.nanstd(wave.adjusted) == pytest.approx(1, abs=0.2)


def test_each_trend_line_recovers_its_own_shape():
    t = np.arange(50.0)
    for kind, y in {"linear": 3 + 2 * t, "exponential": 5 * 1.05**t, "cubic": 1 + (t - 20) ** 3}.items():
        np.testing.assert_allclose(trend_lines(y)[kind], y, atol=1e-6)
    assert "exponential" not in trend_lines(t)


def test_a_local_line_is_the_regression_on_the_trusted_neighbours():
    y, trusted = seasonal(30), ~np.isin(np.arange(30), [9, 11])

    lines, _ = local_line(y, trusted, 2, True)

    for at, neighbours in {
        0: [1, 2, 3, 4],
        10: [7, 8, 12, 13],
        11: [8, 10, 12, 13],
        29: [25, 26, 27, 28],
    }.items():
        assert lines[at] == pytest.approx(np.polyval(np.polyfit(neighbours, y[neighbours], 1), at))
