import json

import numpy as np
import pandas as pd
import pytest
import yaml
from runner_support import AIR, MANY, panel, seasonal, series

import tsflow
from tsflow.core.errors import InputError


@pytest.fixture
def explore(tmp_path):
    def call(data=None, **config):
        found = tsflow.explore(config, data, tmp_path / "explored", cache=tmp_path / "cache", report=False)
        return found, json.loads((found.path / "diagnostics.json").read_text())

    return call


def test_diagnostics_hold_each_series_before_and_after_the_transforms(explore):
    found, diagnostics = explore(dataset=AIR, transforms=["log", "difference"], explore={"lags": 15})

    stages = diagnostics["series"]["passengers"]
    assert stages["before"]["adf"]["statistic"] == pytest.approx(0.815, abs=5e-4)
    assert stages["after"]["adf"]["statistic"] == pytest.approx(-2.717, abs=5e-4)
    assert len(stages["after"]["acf"]) == len(stages["after"]["pacf"]) == 16
    transformed = pd.read_parquet(found.path / "transformed.parquet")
    np.testing.assert_allclose(transformed["value"], np.log(transformed["original"]).diff())
    parts = pd.read_parquet(found.path / "decomposition.parquet")
    np.testing.assert_allclose(parts["trend"] + parts["season"] + parts["remainder"], parts["value"])
    assert diagnostics["suggestion"] in found.info["findings"]


def test_anomalies_cover_every_series_and_tests_a_sample(explore):
    data = panel(6, 96).replace({"id": {"s3": "=1+1"}})
    data.loc[3 * 96 + 50, "y"] -= 60

    found, diagnostics = explore(data.drop(index=[288, 289]), dataset=MANY, explore={"max_series": 2})

    anomalies = pd.read_csv(found.path / "anomalies.csv")
    assert list(anomalies) == ["series", "time", "value", "expected", "score"]
    worst = anomalies.loc[anomalies["score"].idxmin()]
    assert (worst["series"], worst["time"]) == ("'=1+1", "2004-03-01")
    assert worst["expected"] - worst["value"] == pytest.approx(60, abs=8)
    assert len(diagnostics["series"]) == 2
    assert "2 of 6 series" in found.warnings[-1]


def test_the_findings_do_not_depend_on_how_the_work_is_cut(tmp_path, monkeypatch):
    data, files = panel(9, 60), []
    data.loc[::70, "y"] += 40
    for name, seconds in (("whole", 1e-9), ("cut", 0.005)):
        monkeypatch.setattr("tsflow.exploration.steps.SERIES_SECONDS", seconds)
        config = {"dataset": MANY, "transforms": ["log"], "explore": {"max_series": 3}}
        found = tsflow.explore(
            config, data, tmp_path / name, cache=tmp_path / f"{name} cache", jobs=1, report=False
        )
        files.append([(found.path / file).read_bytes() for file in ("diagnostics.json", "anomalies.csv")])

    assert files[0] == files[1] and files[0][1].count(b"\n") > 5


def test_masked_values_are_no_anomalies(explore):
    data = series(seasonal(96), out=np.isin(np.arange(96), [0, 40, 41]))
    data.loc[data["out"], "y"] = 0

    diagnostics = explore(data, dataset={"target": "y", "mask": "out"}, transforms=["difference"])[1]

    assert diagnostics["anomaly_count"] == 0 and diagnostics["series"]["y"]["before"]["min"] > 50


def test_another_mask_is_not_answered_from_the_cache(tmp_path):
    counts = []
    for masked in (40, 41):
        data = series(np.where(np.arange(96) == 40, 0, seasonal(96)), out=np.arange(96) == masked)
        config = {"dataset": {"target": "y", "mask": "out"}}
        found = tsflow.explore(config, data, tmp_path / str(masked), cache=tmp_path / "cache", report=False)
        counts.append(found.table("anomalies.csv").num_rows)

    assert counts == [0, 1]


def test_a_plugins_transform_runs_and_is_never_stale(tmp_path):
    source = """import tsflow
class Times(tsflow.Transform):
    def fit(self, y, context): return Scaled()
class Scaled(tsflow.FittedTransform):
    def apply(self, y, context): return y * FACTOR
    def undo(self, forecast, y, context): ...
"""
    config = {"dataset": AIR, "plugins": [tmp_path / "times.py"], "transforms": ["times"]}
    for factor in (2, 3):
        (tmp_path / "times.py").write_text(source.replace("FACTOR", str(factor)))
        found = tsflow.explore(config, None, tmp_path / str(factor), cache=tmp_path / "cache", report=False)
        table = found.table("transformed.parquet").to_pandas()
        assert table["value"].equals(factor * table["original"])


def test_seasons_and_anomalies_follow_the_local_clock(explore):
    times = pd.date_range("2024-03-01", "2024-11-20", freq="h", tz="Europe/Berlin")
    y = 100 + 50 * ((times.hour >= 8) & (times.hour < 17)) + np.random.default_rng(0).normal(size=times.size)
    y[times == "2024-07-03 08:00"] -= 50
    data = pd.DataFrame({"time": times, "y": y})

    found, diagnostics = explore(data, dataset={"timezone": "Europe/Berlin"}, explore={"anomaly_score": 5})

    assert pd.read_csv(found.path / "anomalies.csv")["time"].tolist() == ["2024-07-03 08:00:00"]
    parts = pd.read_parquet(found.path / "decomposition.parquet")
    assert parts["remainder"].abs().nlargest(30).iloc[-1] < 5
    assert set(parts["time"]) == set(times.tz_localize(None))
    assert diagnostics["series"]["y"]["before"]["seasons"] == [24]


def steps(values):
    return pd.DataFrame({"t": np.arange(1, len(values) + 1), "y": values})


RNG = np.random.default_rng(0)
CASES = {
    "airline": (None, AIR, "seasonal_order"),
    "volatile": (None, {"example": "sp500", "derive": "log_return", "start": "2015"}, "garch"),
    "two seasons": (None, {"example": "electricity", "end": "2000-06-26"}, "mstl"),
    "slow items": (None, {"example": "intermittent"}, "croston"),
    "steps": (steps(seasonal(120)), {"time": "t"}, "periods: [12]"),
    "growth from zero": (
        series(np.floor(np.exp(np.arange(200) / 25 + RNG.normal(-1, 0.2, 200)))),
        {},
        "log1p",
    ),
    "constant": (series([4] * 30), {}, "mean"),
}


@pytest.mark.parametrize("case", CASES)
def test_the_suggested_block_runs_as_pasted(case, explore, run):
    data, dataset, expected = CASES[case]

    block = explore(data, dataset=dataset)[1]["suggestion"]

    assert expected in block
    quick = {"validation": {"folds": 1}, "forecast": {"intervals": "model", "enabled": False}}
    board = run(data, dataset=dataset, **yaml.safe_load(block), **quick).leaderboard
    assert len(board) > 1 and not board["failed"].any()


def test_the_suggestion_keeps_the_configs_cleaning(explore):
    block = explore(dataset=AIR, transforms=[{"outliers": {"threshold": 5}}, "sqrt"])[1]["suggestion"]

    assert yaml.safe_load(block)["transforms"] == [{"outliers": {"threshold": 5}}, "log"]


def test_a_transform_that_cannot_take_a_series_names_it(explore):
    with pytest.raises(InputError, match=r"series 'passengers'.*log cannot take"):
        explore(dataset=AIR, transforms=["difference", "log"])


def test_a_multiplicative_decomposition_of_negative_values_falls_back_and_says_so(explore):
    found, diagnostics = explore(series(seasonal(60) - 100), explore={"decompose": "multiplicative"})

    assert diagnostics["series"]["y"]["before"]["decomposition"] == "stl"
    assert "needs positive values" in found.warnings[-1]
