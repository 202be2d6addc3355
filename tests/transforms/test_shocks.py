"""What automatic models do unasked: closures, shocks, steps, and the check of their forecasts."""

import numpy as np
import pytest

from tsflow.core.calendar import Calendar
from tsflow.core.context import Context
from tsflow.core.errors import FitError
from tsflow.core.forecast import Normal
from tsflow.models.assemble import assemble
from tsflow.models.plausibility import check_plausible
from tsflow.models.registry import parse_model
from tsflow.transforms.shocks import find_shocks

AUTOMATIC = pytest.mark.parametrize("kind", ["ets", "arima", "theta"])
MONTHS = 200 + np.arange(84) / 2 + 40 * np.sin(2 * np.pi * np.arange(84) / 12)


def context(n, horizon=12, unit="month"):
    calendar = Calendar.regular("2018-01-01", unit, n + horizon)
    return Context.plain(n, horizon, calendar.periods)._replace(times=calendar.times, unit=unit)


def noisy(truth, horizon=12):
    return (truth * np.exp(np.random.default_rng(0).normal(0, 0.03, truth.size)))[:-horizon]


def fit(kind, y, horizon=12, unit="month", **options):
    return assemble(parse_model({"type": kind, **options})).fit(y, context(y.size, horizon, unit))


@AUTOMATIC
@pytest.mark.parametrize(("at", "factor"), [(-1, 40), (-2, 40), (-5, 3), (-2, 0)])
def test_one_wild_value_does_not_carry_the_forecast(kind, at, factor):
    y = noisy(MONTHS)
    y[at] *= factor
    assert fit(kind, y).forecast(12).point == pytest.approx(MONTHS[-12:], rel=0.08)


@AUTOMATIC
@pytest.mark.parametrize("factor", [0.4, 2])
def test_six_months_at_a_new_level_are_followed(kind, factor):
    truth = MONTHS * np.where(np.arange(84) < 66, 1, factor)
    assert fit(kind, noisy(truth)).forecast(12).point == pytest.approx(truth[-12:], rel=0.1)


@AUTOMATIC
def test_a_collapse_and_recovery_bends_neither_forecast_nor_interval(kind):
    y = noisy(MONTHS)
    y[40:54] *= np.linspace(0.02, 0.95, 14)
    forecast = fit(kind, y).forecast(12)
    assert forecast.point == pytest.approx(MONTHS[-12:], rel=0.08)
    assert (forecast.quantiles(np.array([1.96]))[:, 0] < 1.25 * MONTHS[-12:]).all()


def test_a_collapse_over_weeks_is_found_in_daily_data():
    y = noisy(np.full(1112, 500.0))
    y[700:900] *= np.interp(np.arange(200), [0, 25, 199], [1, 0.2, 1])
    marked = find_shocks(y, context(y.size, 0, "day"))
    assert marked[720:820].all()
    assert not marked[:640].any()


def test_ordinary_noise_a_seasonal_peak_and_a_collapse_under_way_are_no_shocks():
    y = noisy(MONTHS)
    for series in (y, y[:30] * np.resize([1] * 11 + [4], 30), y * np.where(np.arange(72) < 67, 1, 0.1)):
        assert find_shocks(series, context(series.size)) is None


@AUTOMATIC
@pytest.mark.parametrize(("unit", "cycle"), [("day", [5, 4, 4, 5, 6, 8, 0]), ("hour", [0] * 8 + [5] * 16)])
def test_a_phase_that_has_always_been_zero_is_exactly_zero(kind, unit, cycle):
    horizon, truth = len(cycle), np.tile(100.0 * np.array(cycle), 21)
    forecast = fit(kind, noisy(truth, horizon), horizon, unit).forecast(horizon)
    assert forecast.point == pytest.approx(truth[-horizon:], rel=0.05, abs=0)
    assert not forecast.quantiles(np.array([-3.0, 3.0]))[truth[-horizon:] == 0].any()


@AUTOMATIC
def test_stopped_sales_stay_at_zero_and_a_seasonal_item_returns(kind):
    stopped = noisy(MONTHS * (np.arange(84) < 67))
    assert not fit(kind, stopped).forecast(12).point.any()
    seasonal = MONTHS * (np.arange(84) % 12 < 6)
    for first in (0, 42):  # with six years, and with two and a half
        assert fit(kind, noisy(seasonal)[first:]).forecast(12).point == pytest.approx(seasonal[-12:], rel=0.2)


def test_chance_zeros_are_no_closure():
    for seed in range(100):
        y = np.random.default_rng(seed).poisson(0.4, 48).astype(float)
        assert "closures" not in fit("theta", y).summary().spec


def test_zeros_before_a_launch_teach_the_level_nothing():
    y = noisy(np.where(np.arange(60) < 30, 0.0, 100.0))
    assert fit("mean", y, clean=True).forecast(1).point == pytest.approx(100, rel=0.02)


def test_a_fixed_form_and_clean_false_see_the_raw_series():
    y = noisy(MONTHS)
    y[-1] *= 40
    assert fit("arima", y, order=[0, 1, 0]).forecast(1).point == pytest.approx(y[-1])
    assert "setting aside" not in fit("ets", y, clean=False).summary().spec
    assert not assemble(parse_model({"type": "arima", "volatility": "garch"})).cleans


def test_refiltering_sets_a_new_wild_value_aside():
    y = noisy(MONTHS)
    y[-2] *= 40
    later = fit("ets", y[:60]).apply(y, context(72))
    assert later.forecast(12).point == pytest.approx(MONTHS[-12:], rel=0.08)


def test_residuals_are_on_the_models_own_scale():
    y = noisy(MONTHS)
    np.testing.assert_allclose(fit("naive", y, transforms=["log"]).residuals(y)[1:], np.diff(np.log(y)))


def test_an_absurd_forecast_fails_and_real_growth_passes():
    def check(y, point, sd=0.0):
        check_plausible(Normal(point, np.full(12, sd)), y, context(y.size), False)

    y, doubling = noisy(MONTHS), 2.0 ** np.arange(32)
    check(y, np.full(12, 500.0), 100)
    check(doubling[:20], doubling[20:])
    check(np.append(np.full(40, 1.0), doubling[:6]), doubling[6:18])
    with pytest.raises(FitError, match="its forecast reaches 5e"):
        check(y, np.full(12, 5000.0))
    with pytest.raises(FitError, match="its interval reaches"):
        check(y, MONTHS[-12:], 1e6)


def test_a_slow_item_that_sells_mostly_on_promotion_is_not_closed_without_one():
    rng = np.random.default_rng(0)
    promo = rng.random((514, 1)) < 0.3
    y = rng.poisson(np.where(promo[:500, 0], 1, 0.02)).astype(float)
    case = y, context(500, 14, "day")._replace(regressors=promo.astype(float), regressor_names=("promo",))
    assert "closures" not in assemble(parse_model("theta")).fit(*case).summary().spec


def test_a_daily_peak_seen_once_keeps_its_date_or_its_black_friday():
    """2018 to 2020, so the second round crosses a leap day."""
    days = context(1096, 0, "day").times[420:].astype("datetime64[D]").astype(str)
    truth = np.where(np.isin(days, ["2019-11-29", "2020-11-27", "2019-12-23", "2020-12-23"]), 250.0, 100.0)
    case = noisy(truth, 60), context(1036, 60, "day").without_first(420)
    forecast = assemble(parse_model("theta")).fit(*case).forecast(60)
    assert forecast.point == pytest.approx(truth[-60:], rel=0.1)


def test_a_long_peak_seen_once_has_no_holes_where_its_sundays_were():
    days = context(730, 0, "day").times[90:].astype("datetime64[D]")
    truth = np.where([day[5:] > "12-09" and day[5:] < "12-24" for day in days.astype(str)], 250.0, 100.0)
    truth *= np.is_busday(days, weekmask="1111110")
    fitted = assemble(parse_model("theta")).fit(noisy(truth, 40), context(690, 40, "day").without_first(90))
    assert fitted.forecast(40).point[-21:-9] == pytest.approx(truth[-21:-9], rel=0.1)
