"""impute, outliers and smooth."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from tsflow.core.context import Context
from tsflow.core.forecast import Normal
from tsflow.transforms.registry import parse_transform

NAN = np.nan
MONTHS = np.array([3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 30.0])


def transformed(options, y, periods=()):
    y = np.array(y, float)
    y.flags.writeable = False
    context = Context.plain(y.size, 0, periods)
    return parse_transform(options).fit(y, context).apply(y, context)


def removed(y, periods=()):
    return np.flatnonzero(np.isnan(transformed("outliers", y, periods)) & ~np.isnan(y)).tolist()


def noise(n, seed=0):
    return np.random.default_rng(seed).normal(size=n)


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("linear", [NAN, 1, 2, 3, 4, 4]),
        ("nearest", [NAN, 1, 1, 4, 4, 4]),
        ("previous", [NAN, 1, 1, 1, 4, 4]),
        ("zero", [NAN, 1, 0, 0, 4, 0]),
        ("spline", [NAN, 1, 2, 3, 4, 4]),
        ("seasonal", [NAN, 1, 1, 1, 4, 4]),
    ],
)
def test_impute(method, expected):
    np.testing.assert_allclose(
        transformed({"impute": {"method": method}}, [NAN, 1, NAN, NAN, 4, NAN]), expected
    )


def test_a_gap_past_the_limit_stays_whole():
    y = [1, NAN, NAN, NAN, 5, NAN, NAN, NAN, NAN, NAN, 11]
    np.testing.assert_allclose(transformed({"impute": {"limit": 3}}, y), [1, 2, 3, 4, *y[4:]])


def test_a_spline_follows_a_curve_and_holds_its_end():
    t = np.arange(40)
    curve = np.sin(t / 6)
    filled = transformed({"impute": {"method": "spline"}}, np.where(t % 3, NAN, curve)[:-1])
    assert filled[:37] == pytest.approx(curve[:37], abs=0.03)
    assert filled[37:] == pytest.approx(curve[36])


@pytest.mark.parametrize(
    "combine", [lambda level, season: level + season, lambda level, season: level * season]
)
def test_seasonal_imputation_restores_a_peak_on_a_trend(combine):
    whole = combine(np.linspace(50, 60, 72), np.tile(MONTHS, 6))
    y = whole.copy()
    y[[22, 23, 24, 71]] = NAN
    assert transformed({"impute": {"method": "seasonal"}}, y, (12.0,)) == pytest.approx(whole, rel=0.02)


def test_outliers_survives_a_zero_spread():
    y = np.full(30, 5.0)
    assert removed(y) == []
    y[11] = 6
    assert set(removed(y)) <= {11}


@pytest.mark.parametrize("at", [[0], [30], [30, 31], [5, 40], [58]])
@pytest.mark.parametrize("size", [-15, 15, 1e4])
def test_outliers_finds_spikes_on_a_seasonal_trend(at, size):
    y = 100 + np.arange(60) + np.tile(MONTHS, 5) + noise(60)
    y[at] += size
    assert removed(y, (12.0,)) == at


@pytest.mark.parametrize("n", [24, 30, 41, 120])
def test_outliers_leaves_seasonal_peaks_that_grow(n):
    assert removed(1.02 ** np.arange(n) * (20 + np.resize(MONTHS, n) + 0.3 * noise(n)), (12.0,)) == []


@pytest.mark.parametrize("periods", [(), (12.0,)])
@pytest.mark.parametrize("since", [1, 2, 3, 5, 30])
def test_outliers_leaves_a_level_shift_however_recent(since, periods):
    y = 100 + noise(72) + (np.tile(MONTHS, 6) if periods else 0)
    y[-since:] += 50
    assert removed(y, periods) == []


def test_outliers_leaves_steep_trends_and_intermittent_sales():
    assert removed(np.arange(50.0) * 100) == removed(1.5 ** np.arange(50)) == []
    assert removed(np.arange(50.0) * 100 + noise(50) + 30 * (np.arange(50) == 20)) == [20]
    sales = np.zeros(200)
    sales[::13] = np.resize([3, 5, 4, 6], 16)
    assert removed(sales, (7.0,)) == []
    sales[65] = 500
    assert removed(sales, (7.0,)) == [65]


@given(st.lists(st.integers(-5, 50) | st.just(NAN), max_size=60), st.sampled_from([(), (4.0,), (2.5, 7.0)]))
def test_cleaning_keeps_or_drops_each_observed_value(rest, periods):
    y = np.array([1.0, *rest])
    kept = transformed("outliers", y, periods)
    assert ((kept == y) | np.isnan(kept)).all()
    for method in ("linear", "nearest", "previous", "seasonal", "zero", "spline"):
        filled = transformed({"impute": {"method": method}}, y, periods)
        assert np.isfinite(filled).all()
        assert ((filled == y) | np.isnan(y)).all()


@pytest.mark.parametrize(
    ("options", "oracle"),
    [
        ({"window": 4}, lambda y: y.rolling(4, min_periods=1).mean()),
        ({"alpha": 0.2}, lambda y: y.ewm(alpha=0.2).mean()),
        ({"kind": "weighted", "window": 2}, lambda y: ((y.shift() + 2 * y) / 3).fillna(y)),
        ({"weights": [1, 3]}, lambda y: ((y.shift() + 3 * y) / 4).fillna(y)),
    ],
)
def test_smooth_looks_only_backward_and_keeps_gaps(options, oracle):
    y = pd.Series(noise(300))
    y[[7, 20, 21]] = NAN
    np.testing.assert_allclose(transformed({"smooth": options}, y), oracle(y).where(y.notna()), atol=1e-12)


def test_smooth_returns_the_noise_to_the_forecast():
    y, context = noise(5000), Context.plain(5000, 2)
    fitted = parse_transform({"smooth": {"window": 100}}).fit(y, context)
    assert fitted.undo(Normal(np.zeros(2), np.full(2, 0.1)), y, context).sd == pytest.approx(1, abs=0.03)


def test_smooth_refuses_an_option_that_it_would_ignore():
    with pytest.raises(ValidationError, match="exponential smoothing takes no window"):
        parse_transform({"smooth": {"kind": "exponential", "window": 3}})
