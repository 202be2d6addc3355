import json
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter
from statsmodels.stats.diagnostic import het_arch
from statsmodels.tsa.seasonal import STL
from statsmodels.tsa.stattools import adfuller, kpss

from tsflow.config.explore import ExploreOptions
from tsflow.core.calendar import Calendar
from tsflow.data.dataset import load_dataset
from tsflow.data.options import DatasetOptions
from tsflow.exploration.anomalies import find_anomalies
from tsflow.exploration.diagnosis import diagnose
from tsflow.exploration.hypotheses import adf
from tsflow.exploration.seasonality import find_seasonality
from tsflow.exploration.verdict import judge

T = np.arange(500)
SEEDS = 30
PROCESSES = {  # from unit noise, with the verdict and (p, d, q) that each deserves
    "white noise": (lambda e: 20 + e, ("white_noise",), (0, 0, 0)),
    "random walk": (lambda e: 100 + e.cumsum(), ("random_walk",), (0, 1, 0)),
    "walk with drift": (lambda e: (e + 0.4).cumsum() - 50, ("random_walk", "trending"), (0, 1, 0)),
    "AR(2)": (lambda e: lfilter([1], [1, -0.5, -0.3], e), ("stationary",), (2, 0, 0)),
    "swinging AR(2)": (lambda e: lfilter([1], [1, -0.6, 0.3], e), ("stationary",), (2, 0, 0)),
    "MA(1)": (lambda e: lfilter([1, 0.6], [1], e), ("stationary",), (0, 0, 1)),
    "seasonal": (lambda e: 20 + 3 * np.sin(2 * np.pi * T / 12) + e, ("seasonal",), (0, 0, 0)),
    "line and noise": (lambda e: 0.02 * T + e, ("trending",), (0, 1, 1)),
}


def diagnosed(y, unit="month", regressors=None, **options):
    calendar = Calendar.regular("1" if unit == "step" else "1950-01-01", unit, max(len(y), 1))
    return diagnose(np.array(y, float), calendar, regressors or {}, ExploreOptions(**options))


def example(name):
    return load_dataset(DatasetOptions(example=name)).panel[0]


def noise(seed, n=500):
    return np.random.default_rng(seed).normal(size=n)


@pytest.mark.parametrize("name", PROCESSES)
def test_the_verdict_is_right_for_nine_seeds_in_ten_and_the_orders_for_most(name):
    process, kinds, order = PROCESSES[name]

    verdicts = [diagnosed(process(noise(seed))).verdict for seed in range(100, 100 + SEEDS)]

    assert sum(verdict.kinds == kinds for verdict in verdicts) >= 0.9 * SEEDS
    assert sum(verdict.order == order for verdict in verdicts) >= 0.75 * SEEDS


def test_air_passengers_has_its_known_statistics():
    y = example("air_passengers")

    raw, differenced_log = diagnosed(y).record, diagnosed(np.diff(np.log(y))).record

    assert (raw["adf"]["statistic"], raw["adf"]["p_value"]) == pytest.approx((0.815, 0.992), abs=5e-4)
    assert differenced_log["adf"]["statistic"] == pytest.approx(-2.717, abs=5e-4)
    assert differenced_log["adf"]["p_value"] == pytest.approx(0.071, abs=5e-4)
    assert (raw["acf"][1], raw["acf"][12]) == pytest.approx((0.948, 0.760), abs=5e-4)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("trend", [False, True])
@pytest.mark.parametrize("points", [9, 20, 72, 500])
def test_adf_picks_the_lags_that_statsmodels_would(points, trend):
    for seed in range(5):
        y = lfilter([1], [1, -0.6, 0.2, -0.4], noise(seed, points))

        assert adf(y, trend) == pytest.approx(tuple(adfuller(y, regression="ct" if trend else "c"))[:3])


def test_air_passengers_gets_a_log_and_the_airline_model():
    found = diagnosed(example("air_passengers"))

    assert found.record["verdict"] == "Trending and seasonal, with variance that grows with level."
    assert found.seasonality.steadier == "log"
    assert (found.verdict.order, found.verdict.seasonal_order) == ((0, 1, 1), (0, 1, 1))


@pytest.mark.filterwarnings(
    "ignore::FutureWarning", "ignore::statsmodels.tools.sm_exceptions.InterpolationWarning"
)
def test_kpss_and_arch_lm_match_statsmodels():
    y = lfilter([1], [1, -0.7], noise(3))

    record = diagnosed(y).record

    expected = tuple(kpss(y, nlags=record["kpss"]["lags"]))[:2]
    assert (record["kpss"]["statistic"], record["kpss"]["p_value"]) == pytest.approx(expected)
    assert record["arch_lm"]["statistic"] == pytest.approx(het_arch(y - y.mean(), nlags=10)[0])


@pytest.mark.parametrize("unit", ["year", "step"])
def test_sunspots_have_a_cycle_of_about_eleven_years_and_no_season(unit):
    found = diagnosed(example("sunspots"), unit)

    assert found.seasonality.periods == ()
    assert found.record["periods"][0]["kind"] == "cycle"
    assert found.record["strongest_period"] == pytest.approx(11, abs=0.4)


def test_ten_years_of_daily_temperatures_have_a_season_of_365_days_and_no_week():
    days = np.arange(3652)
    y = 11 + 4 * np.cos(2 * np.pi * days / 365.25) + 2.2 * lfilter([1], [1, -0.55], noise(0, 3652))
    y[[1460, 2921]] = np.nan

    found = diagnosed(y, "day")

    assert [(peak["name"], peak["kind"]) for peak in found.record["periods"]] == [("365 days", "season")]


@pytest.mark.parametrize(("unit", "period"), [("step", 12), ("step", 5), ("day", 30), ("month", 5)])
def test_a_season_that_the_calendar_does_not_name_is_found(unit, period):
    y = np.random.default_rng(1).normal(0, 3, period)[T % period] + noise(2)

    assert diagnosed(y, unit).seasonality.periods == (period,)


def test_hourly_data_can_have_a_yearly_season():
    hours = np.arange(3 * 8766)
    y = np.sin(2 * np.pi * hours / 24) + np.cos(4 * np.pi * hours / 8766) + 0.5 * noise(0, hours.size)

    assert diagnosed(y, "hour").seasonality.periods == (24, 8766)


def test_short_white_noise_is_rarely_called_anything_else():
    verdicts = [judge(y, find_seasonality(y, (12.0,))) for y in 50 + noise(0, (200, 40))]

    assert sum(verdict.kinds != ("white_noise",) for verdict in verdicts) <= 0.03 * 200


def test_solar_output_is_seasonal_and_its_outage_at_noon_is_the_strongest_anomaly():
    hours = np.arange(60 * 24)
    y = np.maximum(-np.cos(hours * np.pi / 12).round(9), 0) * np.repeat(1 - 0.2 * abs(noise(0, 60)), 24)
    y *= 1 + 0.05 * noise(1, y.size)
    y[30 * 24 + 12] = 0

    kinds, found = diagnosed(y, "hour").verdict.kinds, find_anomalies(y, (24.0, 168.0), 3.3)

    assert "seasonal" in kinds and "intermittent" not in kinds
    assert found.rows[found.score.argmin()] == 30 * 24 + 12 and found.rows.size < 0.02 * y.size


def test_the_stated_settings_repeat_the_decomposition_in_statsmodels():
    y = example("air_passengers")
    found = diagnosed(y)
    period, seasonal, trend = map(int, re.findall(r"\d+", found.record["decomposition_settings"])[:3])

    jumps = {"seasonal_jump": 2, "trend_jump": -(-trend // 10), "low_pass_jump": 2}
    expected = STL(y, period, seasonal, trend, seasonal_deg=0, **jumps).fit(inner_iter=2)

    np.testing.assert_allclose(found.parts.trend, expected.trend)


def test_zeros_before_a_launch_are_not_intermittent_demand():
    assert "intermittent" not in diagnosed([0] * 60 + list(50 + noise(0, 60))).verdict.kinds


def test_stock_returns_get_a_garch_model():
    verdict = diagnosed(np.diff(np.log(example("sp500"))), "step").verdict

    assert "volatility_clusters" in verdict.kinds
    assert (verdict.garch, verdict.order[1]) == ((1, 1), 0)


def test_gaps_do_not_make_noise_look_correlated():
    y = noise(0)
    y[1:-1][np.random.default_rng(1).random(498) < 0.3] = np.nan

    assert diagnosed(y).verdict.kinds == ("white_noise",)


def test_cross_correlation_sees_through_a_shared_trend():
    x = (noise(0) + 0.5).cumsum()
    regressors = {"leads": x, "unrelated": (noise(2) + 0.5).cumsum(), "flat": np.ones(500)}

    found = diagnosed(np.append([0, 0], x[:-2]) + 0.3 * noise(1) - 20, regressors=regressors)

    correlations = found.record["cross_correlation"]
    assert correlations["leads"]["strongest_lag"] == 2
    assert np.abs(correlations["unrelated"]["values"]).max() < 0.2
    assert "flat" not in correlations


@pytest.mark.parametrize(
    ("y", "kinds"),
    [
        ([], ("too_short",)),
        ([1, 2, 4], ("too_short",)),
        ([7] * 40, ("constant",)),
        (np.arange(40), ("trending",)),
        (np.tile([3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8], 5), ("seasonal",)),
        (np.random.default_rng(0).poisson(0.4, 100), ("intermittent",)),
    ],
)
def test_degenerate_series_are_named(y, kinds):
    assert diagnosed(y).verdict.kinds == kinds


@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_units_do_not_matter(unit):
    y = example("air_passengers")

    assert diagnosed(y * unit).record["suggested"] == diagnosed(y).record["suggested"]


@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(max_examples=150)
@given(
    st.lists(
        st.tuples(st.sampled_from([np.nan, 0, 1, 2, 5, -3, 1e-9, 1e9]), st.integers(1, 12)), max_size=20
    ),
    st.sampled_from([0, 0, 0.01, 1]),
    st.sampled_from(["quarter", "month", "step", "day"]),
    st.sampled_from(["stl", "additive", "multiplicative"]),
)
def test_any_series_gets_a_finite_record(runs, wobble, unit, method):
    y = np.array([1, *(value for value, length in runs for _ in range(length)), 2], float)
    y += wobble * np.abs(noise(0, y.size))

    record = diagnosed(y, unit, {"x": noise(1, y.size)}, decompose=method).record
    anomalies = find_anomalies(y, (4.0, 12.0), 3.3)

    assert json.loads(json.dumps(record, allow_nan=False))["kinds"]
    assert np.isfinite([anomalies.expected, anomalies.score, y[anomalies.rows]]).all()
