import numpy as np
import pandas as pd
import pytest

from tsflow.core.context import Context
from tsflow.models.boosting.lag_features import LagFeatures, LagTable, calendar_field
from tsflow.models.registry import parse_model


@pytest.fixture
def fit():
    try:
        import lightgbm  # noqa: F401
    except OSError:
        pytest.skip("LightGBM needs the system's OpenMP library")
    return lambda cases, **options: parse_model({"type": "lightgbm", **options}).fit_batch(cases)


def case(y, horizon=8, periods=(4.0,)):
    return y, Context.plain(y.size, horizon, periods)


def test_features_end_at_the_point_before_and_stay_within_a_series():
    y = pd.Series(np.random.default_rng(0).normal(size=30))
    y[[9, 10]] = np.nan
    table = LagTable(
        LagFeatures((1, 4), (3,), True, (), (), 5, False, False),
        [case(np.arange(9.0)), case(y.to_numpy())],
        np.ones(2),
    )

    matrix, anchors, scales = table.rows(table.starts[1] + np.arange(1, 30))

    before = y.shift()
    expected = [before, y.shift(4), before.rolling(3, 1).mean(), before.expanding().mean()]
    np.testing.assert_allclose(table.in_data_units(1, anchors), before.rolling(5, 1).mean()[1:])
    values = table.in_data_units(1, matrix[:, :4] * scales[:, None] + anchors[:, None])
    np.testing.assert_allclose(values, np.column_stack(expected)[1:], atol=1e-5)
    steps = before.diff().abs().rolling(10, 0)
    np.testing.assert_allclose(
        scales, ((steps.sum() + 2) / (steps.count() + 2))[1:] * table.irregularities[1]
    )


def test_calendar_fields_match_strftime():
    times = pd.date_range("1969-12-20", periods=900, freq="1000min")
    for field, code in {
        "minute": "M",
        "hour": "H",
        "weekday": "u",
        "day": "d",
        "dayofyear": "j",
        "month": "m",
    }.items():
        expected = times.strftime(f"%{code}").astype(int) - (field not in ("minute", "hour"))
        np.testing.assert_array_equal(calendar_field(times.to_numpy(), field), expected)


def test_one_short_series_keeps_its_trend_and_season(fit):
    y = 10 + 2 * np.arange(43) + np.resize([0, 9, 3, -6.0], 43)
    assert fit([case(y[:35])])[0].forecast(8).point == pytest.approx(y[35:], abs=1)


def test_series_of_any_size_teach_each_other(fit):
    t = np.arange(80)
    wave = 5 + np.sin(2 * np.pi * t / 23)
    teachers = [case(unit * wave[i:], 0, ()) for i, unit in enumerate(10.0 ** np.arange(-6, 10))]
    short, future = case(300 * wave[:15], periods=()), 300 * wave[15:23]
    taught, alone = (fit([short, *others])[0].forecast(8).point for others in (teachers, []))
    assert np.abs(taught - future).mean() < 0.2 * np.abs(alone - future).mean()


def test_a_regressor_moves_the_forecast(fit):
    rng = np.random.default_rng(1)
    promotion = rng.random(408) < 0.3
    truth = 50 + 20.0 * promotion
    y, context = case(truth[:400] + rng.normal(size=400))
    context = context._replace(regressors=promotion[:, None] * 1.0, regressor_names=("promotion",))
    assert promotion[400:].any()
    assert fit([(y, context)])[0].forecast(8).point == pytest.approx(truth[400:], abs=3)


@pytest.mark.parametrize("count", [5, 500])
def test_intervals_are_as_wide_as_unseen_errors(fit, count):
    walks = np.random.default_rng(2).normal(size=(count, 100)).cumsum(axis=1)
    spreads = [fitted.forecast(8).sd for fitted in fit([case(y, periods=()) for y in walks])]
    assert np.mean(spreads, axis=0) == pytest.approx(np.sqrt(np.arange(1, 9)), rel=0.35)


def test_a_final_gap_is_forecast_through(fit):
    y = np.resize([1, 5, 2, 9.0], 60)
    (fitted,) = fit([case(np.append(y[:49], [np.nan] * 3))])
    assert fitted.forecast(8).point == pytest.approx(y[52:], abs=0.5)


def test_intermittent_demand_keeps_its_mean(fit):
    rng = np.random.default_rng(3)
    sales = (rng.random((40, 300)) < 0.15) * rng.integers(1, 9, (40, 300)) * 1.0
    points = [fitted.forecast(8).point for fitted in fit([case(y) for y in sales])]
    assert np.mean(points) == pytest.approx(sales.mean(), rel=0.12)


def test_refiltering_keeps_the_trees_and_follows_the_new_points(fit):
    y = np.resize([1, 5, 2, 9.0], 90) + 30 * (np.arange(90) >= 62)
    (fitted,) = fit([case(y[:60])])
    (later,) = parse_model("lightgbm").apply_batch([fitted], [case(y[:82])])
    assert later.summary() == fitted.summary() != fit([case(y[:82])])[0].summary()
    assert later.forecast(8).point == pytest.approx(y[82:], abs=1)
