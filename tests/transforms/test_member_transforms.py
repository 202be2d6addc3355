"""profile, regress and safe_log: the transforms that the default ensemble's members use."""

import numpy as np
import pytest

from tsflow.core.context import Context
from tsflow.models.assemble import assemble
from tsflow.models.registry import parse_model
from tsflow.transforms.registry import parse_transform


def with_regressors(n, columns, periods=()):
    names = tuple("abcdefgh"[: columns.shape[1]])
    return Context.plain(n, len(columns) - n, periods)._replace(regressors=columns, regressor_names=names)


@pytest.mark.parametrize("kind", ["additive", "multiplicative"])
def test_profile_removes_a_season_of_either_kind(kind):
    t = np.arange(300)
    trend, wave = 100 + 0.5 * t, np.sin(2 * np.pi * t / 52.18)
    y, context = (
        trend + 10 * wave * (trend / 100 if kind == "multiplicative" else 1),
        Context.plain(300, 0, (52.18,)),
    )
    fitted = parse_transform("profile").fit(y, context)
    assert fitted.spec == f"{kind} profile[52.18]"
    assert fitted.apply(y, context) == pytest.approx(trend, rel=0.01)


def test_profile_keeps_the_wave_and_drops_the_noise():
    wave = np.sin(2 * np.pi * np.arange(1461) / 365.25)
    y, context = wave + np.random.default_rng(0).normal(size=1461), Context.plain(1461, 0, (365.25,))
    removed = y - parse_transform("profile").fit(y, context).apply(y, context)
    assert np.std(removed - wave) < 0.3  # the plain mean of four cycles leaves 0.5


def test_regress_finds_effects_under_a_trend_and_ignores_noise():
    rng = np.random.default_rng(0)
    columns = np.column_stack(
        (rng.normal(size=410), rng.random(410) < 0.05, rng.normal(size=410).cumsum(), np.ones(410))
    )
    y = (
        rng.normal(0.1, 0.3, 410).cumsum()
        + 5 * np.sin(2 * np.pi * np.arange(410) / 7)
        + columns @ [2, -6, 0, 0]
    )
    training = np.where(np.arange(400) % 50 == 7, np.nan, y[:400])
    context = with_regressors(400, columns, (7.0,))
    regress = parse_transform("regress").fit(training, context)
    assert regress.spec == "regress(a, b)"
    removed = y[:400] - regress.apply(y[:400], context)
    assert np.linalg.lstsq(columns[:400], removed)[0][:3] == pytest.approx([2, -6, 0], abs=0.2)
    fit = assemble(parse_model({"type": "ets", "transforms": ["regress"]})).fit(training, context)
    assert fit.forecast(10).point == pytest.approx(y[400:], abs=1.5)


@pytest.mark.parametrize("n", [1, 4, 9, 12, 30])
def test_regress_takes_short_constant_and_collinear_input(n):
    columns = np.repeat(np.random.default_rng(0).normal(size=(n, 4)), 2, axis=1)
    for y in (np.zeros(n), columns[:, 0] * 3):
        context = with_regressors(n, columns)
        assert (
            np.abs(parse_transform("regress").fit(y, context).apply(y, context)).max() <= 2 * np.abs(y).max()
        )


@pytest.mark.parametrize(("lowest", "logged"), [(5, True), (0.001, False), (0, False), (-1, False)])
def test_safe_log_needs_values_well_above_zero(lowest, logged):
    y, context = np.array([10, lowest, np.nan, 12.0]), Context.plain(4, 0)
    applied = parse_transform("safe_log").fit(y, context).apply(y, context)
    np.testing.assert_array_equal(applied, np.log(y) if logged else y)


def test_safe_log_never_logs_twice_or_overflows():
    y = np.exp(np.linspace(1, 3, 20))
    twice = assemble(parse_model({"type": "drift", "transforms": ["safe_log", "safe_log"]}))
    forecast = twice.fit(y, Context.plain(20, 10_000)).forecast(10_000).point
    assert forecast[[0, -1]] == pytest.approx([np.exp(3 + 2 / 19), 1000 * y.max()])


def test_a_zero_that_arrives_later_is_estimated_again():
    model, y = assemble(parse_model({"type": "naive", "transforms": ["safe_log"]})), np.array([4, 5, 6, 0.0])
    (later,) = model.apply_batch([model.fit(y[:3], Context.plain(3, 1))], [(y, Context.plain(4, 1))])
    assert later.forecast(1).point == [0]


def test_twins_in_other_units_share_one_effect():
    rng = np.random.default_rng(0)
    spend = rng.uniform(1, 9, 66)
    y, context = 100 + 12 * spend + rng.normal(size=66), with_regressors(60, np.outer(spend, [1, 100]))
    fit = assemble(parse_model({"type": "mean", "transforms": ["regress"]})).fit(y[:60], context)
    assert fit.summary().spec == "Mean after regress(a)"
    assert fit.forecast(6).point == pytest.approx(100 + 12 * spend[60:], rel=0.01)


@pytest.mark.parametrize("integrations", [0, 1, 2])
def test_irrelevant_regressors_are_seldom_kept(integrations):
    rng, kept = np.random.default_rng(0), 0
    for _ in range(40):
        columns = rng.normal(size=(70, 8))
        for _ in range(integrations):
            columns = columns.cumsum(axis=0)
        y = 100 + rng.normal(0.2, 1, 60).cumsum() + rng.normal(size=60)
        kept += bool(parse_transform("regress").fit(y, with_regressors(60, columns)).spec)
    assert kept <= 4


def test_a_changed_future_moves_only_its_own_steps():
    rng = np.random.default_rng(0)
    promo = (rng.random((86, 1)) < 0.2).astype(float)
    y, context = (100 * 1.5 ** promo[:, 0] + rng.normal(size=86))[:80], with_regressors(80, promo)
    fit = assemble(parse_model({"type": "ets", "transforms": ["regress"]})).fit(y, context)
    planned = promo.copy()
    planned[82] = 1 - planned[82]
    change = fit.apply(y, context._replace(regressors=planned)).forecast(6).point - fit.forecast(6).point
    assert np.abs(change) == pytest.approx([0, 0, 50, 0, 0, 0], rel=0.05, abs=1e-9)


def test_automatic_arima_leaves_out_idle_regressors_unless_it_names_them():
    rng = np.random.default_rng(0)
    columns = rng.normal(size=(66, 3))
    case = 50 + 4 * columns[:60, 1] + rng.normal(size=60), with_regressors(60, columns)
    summary = assemble(parse_model("arima")).fit(*case).summary()
    assert summary.spec.endswith("after leaving out a, c")
    assert summary.params["b"] == pytest.approx(4, abs=0.3)
    named = assemble(parse_model({"type": "arima", "regressors": ["a", "b"]})).fit(*case)
    assert {"a", "b"} <= named.summary().params.keys()
