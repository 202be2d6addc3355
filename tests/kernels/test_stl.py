import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.tsa.seasonal import STL
from statsmodels.tsa.stattools import kpss as reference_kpss

from tsflow.kernels.kpss import kpss
from tsflow.models.decomposition import decompose, seasonal_strength
from tsflow.stats.means import fill_seasonal


def reference_stl(y, period, window, **options):
    defaults = STL(y, period, seasonal=window).config
    jumps = {f"{part}_jump": math.ceil(defaults[part] / 10) for part in ("seasonal", "trend", "low_pass")}
    return STL(y, period, seasonal=window, seasonal_deg=0, **jumps, **options)


def noisy(n, *periods, seed=0):
    time = np.arange(n)
    return sum(3 * np.sin(2 * np.pi * time / p) for p in periods) + np.random.default_rng(seed).normal(size=n)


@given(st.integers(4, 30), st.integers(0, 150), st.sampled_from([5, 7, 11, 15, 35]), st.integers(0, 99))
def test_stl_equals_statsmodels(period, extra, window, seed):
    y = noisy(2 * period + extra, period, seed=seed).cumsum()
    expected = reference_stl(y, period, window).fit(inner_iter=2, outer_iter=0)

    parts = decompose(y, [period], [window])

    assert parts.seasons[0] == pytest.approx(expected.seasonal, abs=1e-8)
    assert parts.trend == pytest.approx(expected.trend, abs=1e-8)


def test_robust_stl_equals_statsmodels_and_leaves_an_outlier_in_the_remainder():
    y = noisy(150, 12)
    y[70] += 100
    expected = reference_stl(y, 12, 11, robust=True).fit(inner_iter=2, outer_iter=5)

    parts = decompose(y, [12], robust=True)

    assert parts.seasons[0] == pytest.approx(expected.seasonal, abs=1e-3)
    assert parts.remainder[70] > 95


def test_two_periods_equal_repeated_stl():
    y = noisy(500, 12, 60)
    seasons = np.zeros((2, 500))
    for index, period, window in [(0, 12, 11), (1, 60, 15)] * 2:
        fit = reference_stl(y - seasons[1 - index], period, window).fit(inner_iter=2, outer_iter=0)
        seasons[index] = fit.seasonal

    assert decompose(y, [12, 60]).seasons == pytest.approx(seasons, abs=1e-8)


def test_a_fractional_period_does_not_drift():
    wave = np.sin(2 * np.pi * np.arange(1500) / 52.4)
    assert decompose(wave, [52.4]).seasons[0] == pytest.approx(wave, abs=0.1)


def test_gaps_are_filled_in_season():
    full = 10 + 0.1 * np.arange(80) + np.resize([5.0, -3, 0, 8, -9, 1, -2], 80)
    y = full.copy()
    y[[20, 21, 22, 50, 61]] = np.nan

    assert fill_seasonal(y, [7]) == pytest.approx(full, abs=0.1)
    assert np.isnan(decompose(y, [7]).remainder).sum() == 5


def test_seasonal_strength_tells_a_season_from_noise_and_from_a_constant():
    assert seasonal_strength(noisy(120, 12), 12) > 0.75
    assert seasonal_strength(noisy(120), 12) < 0.35
    assert seasonal_strength(np.full(120, 0.1), 12) == 0


@pytest.mark.filterwarnings("ignore:The test statistic")
@pytest.mark.filterwarnings("ignore::FutureWarning")
@given(st.integers(12, 200), st.integers(0, 10), st.integers(0, 99))
def test_kpss_equals_statsmodels(n, lags, seed):
    y = noisy(n, seed=seed).cumsum()
    assert kpss(y, lags) == pytest.approx(reference_kpss(y, nlags=lags)[0])


def test_kpss_of_a_constant_is_zero():
    assert kpss(np.full(50, 0.1), 3) == 0
