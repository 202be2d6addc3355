import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from tsflow.core.context import Context
from tsflow.models.registry import parse_model

NAN = np.nan


def fit(options, y, periods=(), horizon=24):
    y = np.array(y, dtype=float)
    return parse_model(options).fit(y, Context.plain(y.size, horizon, periods))


def test_naive_widens_with_the_root_of_the_lead():
    forecast = fit("naive", [1, 3, 6, 9]).forecast(4)
    assert forecast.point.tolist() == [9] * 4
    assert forecast.sd == pytest.approx(np.sqrt(22 / 3 * np.arange(1, 5)))


def test_naive_counts_a_trailing_gap_as_lead_and_a_bridged_one_as_several_steps():
    fitted = fit("naive", [0, 1, NAN, NAN, NAN, 3, NAN, NAN])
    assert fitted.forecast(2).point.tolist() == [3, 3]
    assert fitted.forecast(2).sd == pytest.approx(np.sqrt([3, 4]))
    np.testing.assert_array_equal(fitted.fitted_values(), [NAN, 0, 1, 1, 1, 1, 3, 3])


def test_seasonal_naive_widens_once_a_cycle():
    forecast = fit("seasonal_naive", [1, 5, 2, 8], (2.0,)).forecast(5)
    assert forecast.point.tolist() == [2, 8, 2, 8, 2]
    assert forecast.sd == pytest.approx(np.sqrt(5 * np.array([1, 1, 2, 2, 3])))


@given(st.integers(24, 60), st.sets(st.integers(12, 59), max_size=20))
def test_seasonal_naive_stays_in_phase_across_gaps(n, gaps):
    y = np.arange(n) % 12 + 0.0
    y[[gap for gap in gaps if gap < n]] = NAN
    assert fit("seasonal_naive", y, (12.0,)).forecast(24).point.tolist() == list(np.arange(n, n + 24) % 12)


def test_seasonal_naive_rounds_the_shortest_period_and_needs_a_full_cycle():
    assert fit("seasonal_naive", range(60), (52.18, 365.25)).summary().spec == "SeasonalNaive[52]"
    assert fit("seasonal_naive", range(11), (12.0,)).summary().spec == "Naive"


def test_a_season_never_observed_takes_the_value_before_it():
    forecast = fit("seasonal_naive", [1, NAN, 3, 4, NAN, 6], (3.0,)).forecast(6)
    assert forecast.point.tolist() == [4, 4, 6, 4, 4, 6]


def test_drift_continues_a_line():
    assert fit("drift", range(10, 50, 2)).forecast(2).point == pytest.approx([50, 52])
    assert fit("drift", [10, NAN, 14, 16, NAN]).forecast(2).point == pytest.approx([20, 22])


def test_drift_and_mean_intervals_include_the_error_of_their_estimate():
    y = np.random.default_rng(1).normal(size=30).cumsum()
    lead = np.arange(1, 7)
    assert fit("drift", y).forecast(6).sd == pytest.approx(
        np.diff(y).std(ddof=1) * np.sqrt(lead + lead**2 / 29)
    )
    assert fit("mean", y).forecast(6).sd == pytest.approx(y.std(ddof=1) * np.sqrt(1 + 1 / 30))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, 6),
        ({"window": 2}, 7.5),
        ({"weights": "linear"}, 7),
        ({"weights": [1, 3]}, 8.25),
        ({"window": 9}, 4.75),
    ],
)
def test_moving_average(options, expected):
    assert fit({"type": "moving_average", **options}, [1, 3, 6, 9]).forecast(2).point == pytest.approx(
        expected
    )


def test_a_moving_average_predicts_from_the_values_before():
    fitted = fit({"type": "moving_average", "window": 2}, [1, 3, 6, 9]).fitted_values()
    np.testing.assert_array_equal(fitted, [NAN, 1, 2, 4.5])


def test_weights_must_match_the_window():
    with pytest.raises(ValidationError, match="2 weights for a window of 3"):
        parse_model({"type": "moving_average", "window": 3, "weights": [1, 2]})


@given(
    st.sampled_from(["naive", "seasonal_naive", "drift", "mean", "moving_average"]),
    st.lists(st.floats(-1e6, 1e6) | st.just(NAN), max_size=20),
    st.integers(1, 6),
)
def test_a_baseline_takes_any_series_and_its_loadings_give_its_spread(name, rest, period):
    forecast = fit(name, [1.0, *rest], (float(period),)).forecast(9)
    assert np.isfinite(forecast.point).all()
    assert np.linalg.norm(forecast.loadings(), axis=1) == pytest.approx(forecast.sd)


def test_moving_average_measures_its_spread_on_recent_values():
    y = np.random.default_rng(0).normal(size=60_000) * np.repeat([100, 1], 30_000)
    forecast = fit({"type": "moving_average", "window": 4}, y).forecast(2)
    assert forecast.point == pytest.approx(y[-4:].mean())
    assert forecast.sd == pytest.approx(np.sqrt(1 + 1 / 4), rel=0.03)
