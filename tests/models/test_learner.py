import numpy as np
import pandas as pd
import pytest

from tsflow.core.context import FAR, Context
from tsflow.core.errors import FitError
from tsflow.kernels.loading import load_kernel
from tsflow.models.learner.features import Request
from tsflow.models.learner.network import PROBABILITIES, _bounds, _views, forward, pinball_gradients
from tsflow.models.learner.series import Warped
from tsflow.models.registry import parse_model

WEEK = np.array([1.0, 0.9, 0.9, 1.0, 1.3, 1.6, 0.5])


def daily(y, horizon, seed=0, past=None, static=None, start="2021-01-04", **regressors):
    """`y` and the regressors run through the horizon."""
    n, times = len(y) - horizon, pd.date_range(start, periods=len(y)).to_numpy("datetime64[us]")
    context = Context.plain(n, horizon, (7.0, 365.25))._replace(times=times, unit="day", seed=seed)
    if regressors:
        columns = np.column_stack(list(regressors.values())).astype(float)
        context = context._replace(regressors=columns, regressor_names=tuple(regressors))
    if past is not None:
        context = context._replace(past=past[:n, None], past_names=("leader",))
    return np.array(y[:n], float), context._replace(static=static or {})


def fit(cases, model="network"):
    return parse_model(model).fit_batch(cases)


def wape(fitted, truth):
    return np.abs(fitted.forecast(truth.size).point - truth).sum() / truth.sum()


def test_gradients_match_finite_differences():
    rng = np.random.default_rng(0)
    flat, gradient = rng.normal(0, 0.2, _bounds(5)[-1]), np.zeros(_bounds(5)[-1])
    inputs, targets, weights = rng.normal(size=(9, 5)), rng.normal(size=9), rng.random(9)

    def loss(values):
        errors = targets[:, None] - forward(_views(values, 5), inputs)[-1]
        return weights @ np.maximum(PROBABILITIES * errors, (PROBABILITIES - 1.0) * errors).sum(axis=1)

    pinball_gradients(_views(flat, 5), inputs, targets, weights, _views(gradient, 5))
    step = 1e-7 * rng.normal(size=flat.size)
    assert loss(flat + step) - loss(flat - step) == pytest.approx(2 * gradient @ step, rel=1e-5)


def test_running_effects_are_weighted_ridge_regressions():
    rng = np.random.default_rng(1)
    errors, origins, out = rng.normal(size=(60, 4)), np.array([0, 7, 7, 60]), np.empty((4, 3))
    prior, penalties = np.array([0.5, 0.0, -1.0]), np.array([2.0, 0.5, 9.0])
    load_kernel("learner_drivers").running_effects(errors, origins, 0.95, prior, penalties, out)
    for origin, effects in zip(origins, out, strict=True):
        rows = errors[:origin] * np.sqrt(0.95 ** np.arange(origin)[::-1, None])
        stacked = np.vstack((rows, np.sqrt(penalties)[:, None] * np.column_stack((prior, np.eye(3)))))
        assert effects == pytest.approx(np.linalg.lstsq(stacked[:, 1:], stacked[:, 0])[0])


def test_a_row_sees_no_value_after_its_origin():
    rng = np.random.default_rng(2)
    promo, leader = rng.random(814) < 0.2, rng.normal(size=814)
    y = np.resize(WEEK, 814) * (100 + 40 * promo + 9 * np.roll(leader, 3)) + rng.normal(size=814)
    (fitted,) = fit([daily(y, 14, past=leader, promo=promo)])

    series, origin = Warped.of(fitted.case), np.array([500])
    other = series.values.copy()
    other[500:] = rng.random(300)
    past = series.context.past.copy()
    past[500:] = past[500:][::-1]  # its mean and spread are the training part's, and stay
    changed = Warped(other, series.unit, series.context._replace(past=past))
    rows = [
        fitted.learner.features.rows([Request(one, origin, 500 + np.arange(14)[None])])
        for one in (series, changed)
    ]
    assert "promo, leader" in fitted.summary().spec
    for before, after in zip(*rows, strict=True):
        np.testing.assert_allclose(before, after, atol=1e-5)


@pytest.mark.parametrize("model", ["network", {"type": "lightgbm", "strategy": "direct"}])
def test_prices_and_promotions_move_series_of_any_size(model):
    if model != "network":
        pytest.importorskip("lightgbm", exc_type=(ImportError, OSError))
    rng, cases, truths = np.random.default_rng(3), [], []
    for i, size in enumerate(10.0 ** np.arange(-2, 6)):
        promo, price = rng.random(164) < 0.2, (i + 1) * rng.uniform(0.8, 1.2, 164)
        truths.append(size * np.resize(WEEK, 164) * (1 + 0.6 * promo) * (price / (i + 1)) ** -1.5)
        noise = rng.normal(size=164).cumsum()
        cases.append(
            daily(truths[-1] * rng.lognormal(0, 0.05, 164), 14, i, promo=promo, price=price, noise=noise)
        )
    fits = fit(cases, model)
    assert np.mean([wape(one, truth[-14:]) for one, truth in zip(fits, truths, strict=True)]) < 0.05
    assert "noise" not in fits[0].summary().spec


def test_other_future_values_move_only_the_forecast():
    rng = np.random.default_rng(4)
    promo = (rng.random(307) < 0.3) & (np.arange(307) < 300)
    y, context = daily(100 + 50 * promo + rng.normal(size=307), 7, promo=promo)
    (fitted,) = fit([(y, context)])
    planned = context._replace(regressors=context.regressors + (np.arange(307) == 303)[:, None])
    same, changed = parse_model("network").apply_batch([fitted] * 2, [(y, context), (y, planned)])
    np.testing.assert_array_equal(same.forecast(7).point, fitted.forecast(7).point)
    assert changed.forecast(7).point == pytest.approx([100, 100, 100, 150, 100, 100, 100], abs=3)


def test_a_past_regressor_tells_as_far_as_it_leads():
    rng = np.random.default_rng(5)
    leader = rng.normal(size=1005)
    y = 100 + 10 * np.roll(leader, 5) + rng.normal(size=1005)
    with_it, without = (fit([daily(y, 5, past=past)])[0] for past in (leader, None))
    assert wape(with_it, y[-5:]) < 0.35 * wape(without, y[-5:])


def test_a_holiday_has_its_own_days_around_it():
    days = np.arange(1100) % 365 - 357
    truth = 100 * np.resize(WEEK, 1100) * np.select([days == 0, days == -2], [0.1, 1.6], 1.0)
    y, context = daily(truth * np.random.default_rng(6).lognormal(0, 0.03, 1100), 18)
    holidays = np.where(abs(days) < 45, days, FAR)[:, None].astype(np.int16)
    (fitted,) = fit([(y, context._replace(holidays=holidays, holiday_names=("Christmas",)))])
    assert wape(fitted, truth[-18:]) < 0.05


def test_a_new_item_borrows_from_its_kind():
    rng, shapes = np.random.default_rng(7), {"food": WEEK, "office": 2.1 - WEEK}
    kinds = [*shapes] * 12
    cases = [
        daily(np.resize(shapes[kind], 147) * rng.lognormal(i % 5, 0.05, 147), 7, i, static={"kind": kind})
        for i, kind in enumerate(kinds)
    ]
    new = [np.resize(np.roll(shape, 2), 9) * 50 for shape in shapes.values()]
    cases += [
        daily(y, 7, 99, static={"kind": kind}, start="2021-05-22")
        for y, kind in zip(new, shapes, strict=True)
    ]
    for fitted, truth in zip(fit(cases)[-2:], new, strict=True):
        assert wape(fitted, truth[2:]) < 0.12


def test_a_new_shop_is_closed_when_the_others_are():
    y = np.resize([5, 6, 4, 7, 5, 8, np.nan], 147) + np.random.default_rng(8).random(147)
    fits = fit([*(daily(y, 7, i) for i in range(4)), daily(y[:10], 7, 9, start="2021-05-24")])
    assert (fits[-1].forecast(7).point == 0).tolist() == [day == 3 for day in range(7)]


def test_quantiles_are_sharp_on_ordinary_days_and_wide_on_others():
    rng, cases = np.random.default_rng(9), []
    for i in range(12):
        promo = np.append(rng.random(400) < 0.25, [False, True])
        cases.append(daily(100 + 30 * promo + rng.normal(0, np.where(promo, 15, 3)), 2, i, promo=promo))
    widths = [np.ptp(one.forecast(2).quantiles(np.array([-1.0, 1.0])), axis=1) for one in fit(cases)]
    assert np.mean(widths, axis=0) == pytest.approx([6, 30], rel=0.25)


def test_intermittent_demand_has_a_median_near_zero_and_its_mean_as_the_point():
    rng = np.random.default_rng(10)
    sales = (rng.random((30, 207)) < 0.2) * rng.integers(1, 9, (30, 207))
    forecasts = [one.forecast(7) for one in fit([daily(y, 7, i) for i, y in enumerate(sales)])]
    assert np.mean([one.point for one in forecasts]) == pytest.approx(sales.mean(), rel=0.12)
    assert np.mean([one.quantiles(np.zeros(1)) for one in forecasts]) < 0.1


@pytest.mark.parametrize("y", [[3.0], [0.0] * 50, [7.0] * 50, [1e300, 2e300] * 25, [1, *[np.nan] * 48, -2]])
def test_degenerate_series_get_finite_quantiles(y):
    (fitted,) = fit([daily([*y, 0, 0, 0], 3, flag=np.arange(len(y) + 3) % 2)])
    assert np.isfinite(fitted.forecast(3).quantiles(np.array([-3.0, 0.0, 3.0]))).all()


def test_lear_follows_a_bent_effect_at_each_time_of_day():
    rng, t = np.random.default_rng(11), np.arange(24 * 92)
    temperature = 15 + np.repeat(rng.normal(0, 7, 92), 24) + 4 * np.sin(2 * np.pi * t / 24)
    truth = 500 + (8 + 4 * np.cos(2 * np.pi * t / 24)) * abs(temperature - 15) + 40 * (t // 24 % 7 > 4)
    context = Context.plain(t.size - 48, 48, (24.0, 168.0))
    context = context._replace(regressors=temperature[:, None], regressor_names=("temperature",))
    y = truth[:-48] + rng.normal(0, 3, t.size - 48)
    fitted = parse_model("lear").fit(y, context)
    blind = parse_model("lear").fit(y, context.with_columns(()))
    assert wape(fitted, truth[-48:]) < 0.4 * wape(blind, truth[-48:])
    np.testing.assert_array_equal(fitted.apply(y, context).forecast(48).point, fitted.forecast(48).point)
    with pytest.raises(FitError, match="35 cycles"):
        parse_model("lear").fit(y[:800], context.take(np.s_[:848], np.s_[:800]))
