import numpy as np
import pandas as pd
import pytest
from runner_support import seasonal, series
from scipy import sparse

from tsflow import InputError
from tsflow.combine.reconcile import coherent

DATASET = {"id": ["region", "store"], "time": "date", "target": "y"}
SUMMING = np.array([[1, 1, 1, 1, 1], [1, 1, 0, 0, 0], [0, 0, 1, 1, 1.0]])


def stores():
    keys = [("N", "a"), ("N", "b"), ("S", "a"), ("S", "c"), ("S", "d")]
    return pd.concat(
        [series(seasonal(60, i), region=region, store=store) for i, (region, store) in enumerate(keys)],
        ignore_index=True,
    )


def shrunk_covariance(errors):
    """Schäfer and Strimmer's estimator, pair by pair."""
    n = errors.shape[1]
    covariance = np.cov(errors, bias=True)
    unit = (errors - errors.mean(1, keepdims=True)) / errors.std(1, keepdims=True)
    products, off = unit[:, None] * unit[None], ~np.eye(len(errors), dtype=bool)
    share = min(1, (products.var(axis=2, ddof=1) / n)[off].sum() / (products.mean(axis=2) ** 2)[off].sum())
    return share * np.diag(np.diag(covariance)) + (1 - share) * covariance


@pytest.mark.parametrize("method", ["ols", "wls", "mint"])
@pytest.mark.parametrize("times", [5, 40])
def test_sparse_reconciliation_equals_the_textbook_projection(method, times):
    rng, full = np.random.default_rng(0), np.vstack((SUMMING, np.eye(5)))
    base, errors = rng.normal(50, 9, (8, 3)), full @ rng.normal(size=(5, times)) + rng.normal(size=(8, times))
    variances = (errors**2).mean(axis=1)
    precision = np.linalg.inv(
        {"ols": np.eye(8), "wls": np.diag(variances), "mint": shrunk_covariance(errors)}[method]
    )
    expected = full @ np.linalg.solve(full.T @ precision @ full, full.T @ precision @ base)
    np.testing.assert_allclose(coherent(base, sparse.csr_array(SUMMING), method, variances, errors), expected)


@pytest.mark.parametrize("method", ["bottom_up", "ols", "wls", "mint"])
def test_forecasts_add_up_at_every_level(run, method):
    data = stores().drop(index=[*range(44), 70])  # one store opens late, and one has a gap
    models = {
        "theta": None,
        "logs": {"type": "ets", "transforms": ["log"]},
        "ensemble": {"members": ["theta", "logs"]},
    }
    result = run(
        data,
        dataset=DATASET,
        models=models,
        validation={"horizon": 4},
        hierarchy={"levels": [["Region"], ["store"]], "method": method},
    )
    wide = result.forecast.pivot(index=["model", "time"], columns="series", values="forecast")
    np.testing.assert_allclose(wide["Total"], wide.filter(like="/").sum(axis=1))
    np.testing.assert_allclose(wide["N"], wide["N/a"] + wide["N/b"])
    np.testing.assert_allclose(wide["a"], wide["N/a"] + wide["S/a"])
    assert (result.forecast["lo_80"] < result.forecast["forecast"]).all()
    assert result.table("scores_by_level.csv")["level"].to_pylist()[:4] == [
        "total",
        "region",
        "store",
        "region/store",
    ]
    total = result.data.query("series == 'Total'")["value"]
    assert total.isna().sum() == 1
    assert total.iloc[-1] == pytest.approx(data.groupby("date")["y"].sum().iloc[-1])


def test_aggregates_that_would_share_a_name_are_told_apart(run):
    data = stores().replace({"store": {"a": "N"}})
    names = set(
        run(data, dataset=DATASET, models=["naive"], hierarchy={"levels": ["region", "store"]}).data["series"]
    )
    assert {"region=N", "store=N", "S", "N/N"} <= names


def test_an_unknown_level_is_named(run):
    with pytest.raises(InputError, match="Did you mean 'region'"):
        run(stores(), dataset=DATASET, hierarchy={"levels": [["regoin"]]})


HIERARCHY = {"dataset": DATASET, "models": ["theta"], "hierarchy": {"levels": ["region"]}}


def wide(result):
    return result.forecast.pivot(index="time", columns="series", values="forecast")


@pytest.mark.parametrize("absent", [[59], [58, 59, 119], np.random.default_rng(0).choice(range(1, 299), 30)])
def test_a_members_holes_neither_blank_nor_cut_its_totals(run, absent):
    whole, holed = run(stores(), **HIERARCHY), run(data := stores().drop(index=absent), **HIERARCHY)
    ahead = wide(holed).iloc[-12:]
    np.testing.assert_allclose(ahead["Total"], wide(whole)["Total"], rtol=0.02)
    np.testing.assert_allclose(ahead["Total"], ahead.filter(like="/").sum(axis=1))
    by_date = data.groupby("date")["y"]
    complete = by_date.sum()[by_date.size() == 5]
    for table, column in ((holed.data, "value"), (holed.backtest, "actual")):
        known = table.query("series == 'Total'").set_index("time")[column]
        assert known.dropna().to_dict() == pytest.approx(
            complete[complete.index >= known.index.min()].to_dict()
        )


@pytest.mark.parametrize("method", ["bottom_up", "ols", "mint"])
def test_reconciled_forecasts_are_not_negative_and_still_add_up(run, method):
    data = stores()
    data.loc[:59, "y"] = np.linspace(60, 0.5, 60)
    result = run(
        data, **HIERARCHY | {"models": ["drift"], "hierarchy": {"levels": ["region"], "method": method}}
    )
    ahead = wide(result)
    assert ahead["N/a"].min() == 0
    np.testing.assert_allclose(ahead["N"], ahead["N/a"] + ahead["N/b"])
    np.testing.assert_allclose(ahead["Total"], ahead["N"] + ahead["S"])
