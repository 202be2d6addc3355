import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from runner_support import MANY, assert_same_tables, seasonal, series

from tsflow.combine.mix import best_mixes, candidate_mixes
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


def test_weights_move_toward_the_best_mix_as_its_evidence_grows():
    mixes, days = candidate_mixes(3), np.ones(40)
    losses = 1 + np.abs(mixes - [0.7, 0.3, 0.0]).sum(axis=1) / 20
    table = pa.table({"forecasts": days, "elapsed": days} | {str(i): x * days for i, x in enumerate(losses)})
    weights = best_mixes(table, 3)
    assert weights[0] == pytest.approx([1 / 3] * 3)
    assert 0.4 < weights[1, 0] < 0.6
    assert weights[-1] == pytest.approx([0.7, 0.3, 0.0], abs=1e-5)


def test_an_added_model_gets_the_weight_that_it_earns(run):
    models = {"ensemble": {"add": ["mean"]}, "plain": {"type": "ensemble"}}
    result = run(series(seasonal(144) + np.arange(144)), models=models)
    fits = result.fits.query("model == 'ensemble'")
    assert json.loads(fits["params"].iloc[-1]).get("mean", 0) < 1e-3
    forecasts = result.forecast.pivot(index="time", columns="model", values="forecast")
    assert forecasts["ensemble"].to_numpy() == pytest.approx(forecasts["plain"].to_numpy(), rel=1e-3)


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


def test_a_series_own_errors_tilt_the_mix_of_the_panel(run):
    rng = np.random.default_rng(2)
    flat = [series(100 + 5 * rng.normal(size=96), id=f"flat {i}") for i in range(6)]
    waves = series(100 + 5 * np.sin(np.arange(96) * np.pi / 6) + rng.normal(size=96) / 2, id="waves")
    fits = run(pd.concat([*flat, waves]), dataset=MANY, models={"ensemble": {"add": ["mean"]}}).fits
    shares = fits["params"].map(lambda text: json.loads(text).get("mean", 0))
    shares = shares[fits["model"] == "ensemble"].groupby(fits["series"], observed=True).last()
    assert shares["waves"] < shares.drop("waves").min() / 5
