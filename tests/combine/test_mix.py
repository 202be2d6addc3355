import json

import numpy as np
import pandas as pd
import pytest
from runner_support import MANY, assert_same_tables, seasonal, series
from scipy.optimize import minimize

from tsflow.combine.mix import _least_on_simplex
from tsflow.models.learner.model import DirectModel


def shops(count=3, n=170, ends=0):
    """Daily sales with promotions. With `ends`, each shop stops that many days before the one before it."""
    rng, parts = np.random.default_rng(0), []
    for i in range(count):
        promo = rng.random(n) < 0.2
        y = np.resize([10, 9, 9, 10, 13, 16, 5.0], n) * (1 + promo) * rng.lognormal(i % 3, 0.1, n)
        table = series(y, "2023-01-02", "D", promo=promo * 1.0, visits=y * rng.random(n), id=f"shop {i}")
        parts.append(table[: n - i * ends])
    return pd.concat(parts, ignore_index=True)


DRIVERS = MANY | {"regressors": ["promo"], "past_regressors": ["visits"]}


def test_weights_solve_the_constrained_problem():
    rng, prior = np.random.default_rng(0), np.full(3, 1 / 3)
    for _ in range(20):
        errors = rng.normal(size=(50, 1)) * rng.uniform(0, 2, 3) + rng.normal(size=(50, 3)) * rng.random(3)
        gram = errors.T @ errors / 50
        best = minimize(
            lambda w, gram=gram: w @ gram @ w + 0.1 * np.sum((w - prior) ** 2), prior, bounds=[(0, 1)] * 3,
            constraints={"type": "eq", "fun": lambda w: w.sum() - 1}, tol=1e-12,
        )  # fmt: skip
        assert _least_on_simplex(gram, 0.1, prior) == pytest.approx(best.x, abs=1e-4)


def test_an_added_model_gets_the_weight_that_it_earns(run):
    models = {"ensemble": {"add": ["mean"]}, "plain": {"type": "ensemble"}}
    result = run(series(seasonal(144) + np.arange(144)), models=models)
    fits = result.fits.query("model == 'ensemble'")
    assert json.loads(fits["params"].iloc[-1]).get("mean", 0) < 0.03
    forecasts = result.forecast.pivot(index="time", columns="model", values="forecast")
    assert forecasts["ensemble"].to_numpy() == pytest.approx(forecasts["plain"].to_numpy(), rel=0.02)


@pytest.mark.parametrize("align", ["date", "end"])
def test_no_fold_sees_later_values_of_any_series(run, align):
    data = shops(4, ends=3 * (align == "end"))
    config = {"dataset": DRIVERS, "models": ["ensemble"], "validation": {"align": align}, "forecast": False}
    first = run(data, **config)
    cutoff = first.backtest["cutoff"].median()
    later = {name: data[name].where(data["date"] <= cutoff, 3 * data[name] + 1) for name in ("y", "visits")}
    before, after = (
        one.backtest.drop(columns="actual") for one in (first, run(data.assign(**later), **config))
    )
    early = before["cutoff"] <= cutoff
    assert "network" in first.fits["spec"].iloc[0]
    pd.testing.assert_frame_equal(before[early], after[early], check_exact=True)
    assert not before.equals(after)


def test_many_end_dates_need_few_estimates(run, monkeypatch):
    estimates, estimate = [], DirectModel._estimate
    monkeypatch.setattr(DirectModel, "_estimate", lambda *given: estimates.append(1) or estimate(*given))
    config = {"dataset": MANY, "models": ["network"], "validation": {"align": "end"}, "forecast": False}
    result = run(shops(20, 120, ends=1), **config)
    assert result.backtest["cutoff"].nunique() > 30
    assert len(estimates) <= 4
    assert set(result.fits["status"]) == {"ok"}


def test_points_do_not_depend_on_the_inner_cutoffs_or_the_workers(run):
    config = {"data": shops(), "dataset": MANY, "models": ["network"], "validation": {"folds": 8}}
    calibrated = run(**config)
    own = run(**config, forecast={"intervals": "model"})
    assert calibrated.backtest["forecast"].equals(own.backtest["forecast"])
    assert_same_tables(calibrated, run(**config, jobs=2, cache="other"))


def test_intermittent_demand_has_whole_medians_and_points_that_add_up(run):
    data = shops(30, 48).assign(y=np.random.default_rng(1).poisson(np.repeat([0.15, 0.4, 1.1] * 10, 48)))
    data["date"] = np.tile(pd.date_range("2020-01-01", periods=48, freq="MS"), 30)
    forecast = run(data, dataset=MANY, models=["ensemble"], forecast={"quantiles": [0.5]}).forecast
    assert forecast["q_0.5"].isin([0, 1, 2]).all()
    assert np.mean(forecast["q_0.5"] == 0) == pytest.approx(2 / 3, abs=0.1)
    assert forecast["forecast"].mean() == pytest.approx(data["y"].mean(), rel=0.12)
