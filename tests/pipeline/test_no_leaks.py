"""Nothing after a cutoff shapes that fold's forecast, and units do not matter."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from runner_support import MANY, panel

CHAINS = [
    [],
    ["log"],
    ["outliers", {"impute": {"method": "linear"}}, "boxcox"],
    ["scale", "difference"],
    ["deseasonalize", "detrend", "smooth"],
]
LEARNING = {
    how: {"type": "ensemble", "members": ["naive", "theta", "drift"], "combine": how}
    for how in ("weighted", "best")
}


def ragged():
    data = panel(6, 60).assign(
        group=lambda table: table["id"].isin(["s0", "s1"]), visits=np.arange(360.0) % 7
    )
    data.loc[[30, 41, 42, 107], "y"] = np.nan
    return data.drop(index=[*range(120, 150), *range(233, 240)])


def assert_fold_ignores_its_future(run, data, fold, **config):
    before = run(data, **config).backtest
    cutoff = np.sort(before["cutoff"].unique())[fold]
    noise = np.random.default_rng(0).uniform(0.5, 3, len(data))
    later = {name: data[name].where(data["date"] <= cutoff, data[name] * noise) for name in ("y", "visits")}
    after = run(data.assign(**later), **config).backtest
    early = before["cutoff"] <= cutoff
    assert not before["actual"].equals(after["actual"])
    pd.testing.assert_frame_equal(
        before[early].drop(columns="actual"), after[early].drop(columns="actual"), check_exact=True
    )


@settings(max_examples=12)
@given(
    st.sampled_from(CHAINS),
    st.integers(0, 2),
    st.sampled_from(["date", "end"]),
    st.sampled_from([1, 2, False]),
    st.integers(0, 2),
    st.integers(1, 6),
)
def test_default_models_and_learning_ensembles(run, transforms, fold, align, refit, gap, step):
    validation = {"horizon": 6, "folds": 3, "align": align, "refit": refit, "gap": gap, "step": step}
    models = dict.fromkeys(["arima", "ets", "ensemble"]) | LEARNING
    assert_fold_ignores_its_future(
        run, ragged(), fold, dataset=MANY, transforms=transforms, validation=validation, models=models
    )


@pytest.mark.parametrize("align", ["date", "end"])
def test_models_that_learn_across_series_or_from_past_regressors(run, align):
    pytest.importorskip("lightgbm", exc_type=(ImportError, OSError))
    config = {
        "dataset": MANY | {"past_regressors": ["visits"]},
        "validation": {"horizon": 6, "folds": 2, "align": align},
    }
    assert_fold_ignores_its_future(run, ragged(), 1, models=["lightgbm", "var"], **config)


def test_reconciliation(run):
    config = {
        "dataset": MANY | {"id": ["group", "id"]},
        "hierarchy": {"levels": ["group"]},
        "validation": {"horizon": 6},
    }
    assert_fold_ignores_its_future(run, ragged(), 1, models=["theta", "naive"], **config)


def test_upward_resampling(run):
    config = {
        "dataset": MANY,
        "resample": {"every": "week", "how": "spline"},
        "validation": {"horizon": 10, "folds": 3},
    }
    data = panel(2, 60).assign(
        date=np.tile(pd.date_range("2001-01-01", periods=60, freq="4W-MON"), 2), visits=1.0
    )
    assert_fold_ignores_its_future(run, data, 0, models=["naive", "theta"], **config)


@settings(max_examples=20)
@given(st.sampled_from([1e-9, 1e-3, 7.0, 1e12]), st.sampled_from(CHAINS))
def test_units_do_not_matter(run, factor, transforms):
    data = panel(2, 60)
    first, second = (
        run(data.assign(y=data["y"] * scale), dataset=MANY, transforms=transforms) for scale in (1, factor)
    )
    for column in ("forecast", "lo_80", "hi_95"):
        np.testing.assert_allclose(second.forecast[column] / factor, first.forecast[column], rtol=2e-3)
    np.testing.assert_allclose(second.scores["mase"], first.scores["mase"], rtol=2e-3)
