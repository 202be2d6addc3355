"""The bare automatic methods on gappy and near-zero series, without cleaning or the check around them."""

import numpy as np
import pytest

from tsflow.core.context import Context
from tsflow.models.assemble import assemble
from tsflow.models.registry import parse_model

METHODS = ("arima", "ets", "tbats", "theta", "ces", "dshw", "mstl")
ENDS = np.array([-1.96, 1.96])


def forecast(name, y, periods, horizon):
    return parse_model({"type": name}).fit(y, Context.plain(y.size, horizon, periods)).forecast(horizon)


@pytest.mark.parametrize("name", METHODS)
def test_noisy_weeks_with_gaps(name):
    for seed in range(12):
        rng = np.random.default_rng(seed)
        y = rng.lognormal(4, 0.8, 130)
        y[1:][rng.random(129) < 0.3] = y[20:40] = y[72:92] = np.nan
        assert np.abs(forecast(name, y, (52.18,), 26).quantiles(ENDS)).max() < 3 * np.nanmax(y)


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("at", [30, 58, 59])
def test_a_value_near_zero(name, at):
    y = 100 + 10 * np.sin(np.arange(60) * np.pi / 6) + np.random.default_rng(0).normal(0, 5, 60)
    y[at] = 1e-6
    assert np.abs(forecast(name, y, (12.0,), 24).quantiles(ENDS)).max() < 3 * y.max()


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("days", [21, 120])
def test_closed_nights_leave_the_open_hours_right(name, days):
    hour = np.arange(24 * (days + 2))
    truth = np.where(hour % 24 < 10, 50 + 20 * np.sin(hour % 24 / 3), np.nan)
    y = truth[:-48] + np.random.default_rng(0).normal(0, 2, hour.size - 48)

    point = forecast(name, y, (24.0, 168.0), 48).point

    assert np.nanmean(np.abs(point - truth[-48:])) < 2
    assert np.abs(point).max() < 2 * np.nanmax(y)


def test_relative_errors_stop_compounding():
    y = 100 * np.exp(np.random.default_rng(0).normal(0, 0.3, 200).cumsum())
    options = {"type": "ets", "error": "multiplicative", "trend": "none", "alpha": 1}

    sd = parse_model(options).fit(y, Context.plain(200, 800)).forecast(800).sd

    assert sd[799] / sd[199] == pytest.approx(2, rel=0.05)  # as a random walk's


def test_an_automatic_arima_takes_no_more_regressors_than_its_points_carry():
    rng = np.random.default_rng(0)
    y, names = 100 + rng.normal(size=30), tuple(f"x{i}" for i in range(26))
    context = Context.plain(30, 6)._replace(regressors=rng.normal(size=(36, 26)), regressor_names=names)

    fitted = parse_model({"type": "arima"}).fit(y, context)

    assert fitted.summary().n_params <= 10 and "cannot estimate" in fitted.summary().spec
    assert fitted.forecast(6).point == pytest.approx(100, abs=3)


@pytest.mark.parametrize(
    "options", [{"type": "tbats", "box_cox": True}, {"type": "ets", "transforms": "safe_log"}]
)
def test_an_interval_on_a_logarithmic_scale_does_not_run_away(options):
    y = 100 * np.exp(np.sin(np.arange(60) / 5) + np.random.default_rng(1).normal(0, 0.1, 60))

    forecast = assemble(parse_model(options)).fit(y, Context.plain(60, 300)).forecast(300)

    upper = forecast.quantiles(ENDS)[:, 1]
    assert (upper > forecast.point).all() and (upper < 2.51 * np.maximum(forecast.point, y.max())).all()


@pytest.mark.parametrize("name", ["ets", "theta", "ces"])
def test_three_points_make_no_trend(name):
    assert forecast(name, np.array([10.0, 12, 90]), (), 60).point.max() < 120
