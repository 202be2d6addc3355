import json
import shutil
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from runner_support import MANY, panel, seasonal, series

import tsflow

FORMAT_1 = Path(__file__).parents[1] / "rundir/format-1"
DATA = panel(4, 60)
EARLIER = DATA[DATA.date < "2004-10"]


@pytest.fixture
def update(tmp_path):
    numbers = count()

    def call(run, data=None, **options):
        out = tmp_path / f"update{next(numbers)}"
        return tsflow.update(run, data, out, tmp_path / "empty", jobs=1, report=False, **options)

    return call


def notices(run):
    return {notice["kind"]: notice["values"] for notice in run.info["notices"]}


@pytest.mark.parametrize(
    "config",
    [
        {},
        {"hierarchy": {}, "models": ["ets"], "validation": {"gap": 2, "horizon": 3}},
        {
            "models": {
                "drift": None,
                "mix": {"type": "ensemble", "members": ["drift", "theta"], "combine": "weighted"},
            },
            "forecast": {"model": "mix", "quantiles": [0.9]},
        },
    ],
)
def test_on_the_same_data_it_gives_the_same_forecast_with_no_backtest(run, update, config):
    first = run(DATA, dataset=MANY, **config)
    again = update(update(first))
    assert (again.path / "forecast.csv").read_bytes() == (first.path / "forecast.csv").read_bytes()
    assert again.backtest.empty and again.fits["cutoff"].nunique() == 1
    assert set(notices(again)) == {"no_new_period"}
    assert not again.changes["change"].any()
    assert again.info["chosen_by"]["run"] == first.path.name


def test_it_reads_the_file_anew_and_says_what_moved_and_how_the_last_forecast_did(run, cli):
    DATA.to_csv("sales.csv", index=False)
    first = run(dataset=MANY | {"path": "sales.csv", "end": "2004-09"}, models=["naive"], rank_by="mae")
    done = cli("update", first.path, "--no-report")
    updated, y = tsflow.load_run("latest"), DATA["y"].to_numpy().reshape(4, 60)
    changes = updated.changes
    assert changes.columns.tolist() == ["series", "time", "before", "forecast", "change"]
    assert changes["time"].unique().tolist() == pd.date_range("2005-01", "2005-09", freq="MS").tolist()
    np.testing.assert_allclose(changes["change"], np.repeat(y[:, -1] - y[:, -4], 9))
    mae = np.abs(y[:, -3:] - y[:, [-4]]).mean()
    assert f"(12 of 48 points), the last forecast has MAE {mae:.4g}" in " ".join(done.out.split())
    assert (
        updated.info["update"]["changes"]["largest"][0]["series"] == f"s{abs(y[:, -1] - y[:, -4]).argmax()}"
    )
    for command in (
        ["show"],
        ["show", "--model", "naive"],
        ["compare", first.path],
        ["export", "-o", "a.xlsx"],
    ):
        assert cli(*command, "latest").status == 0


def test_updates_are_scored_beside_the_first_backtest_even_when_that_is_gone(run, update):
    first = run(DATA[DATA.date < "2004-09"], dataset=MANY, models=["drift"])
    promised, second = first.leaderboard["mape"].item(), update(first, EARLIER)
    shutil.rmtree(first.path)
    scored = tsflow.score([second, update(second, DATA)])
    assert (scored.points, scored.rows[0]["backtest_mape"]) == (12, promised)


def test_new_series_are_forecast_ended_ones_are_not_and_revisions_are_counted(run, update):
    first = run(DATA[DATA.date < "2004-06"], dataset=MANY, models=["theta"], forecast={"horizon": 3})
    today = pd.concat([DATA[(DATA.id != "s0") | (DATA.date < "2004-06")], DATA[-3:].assign(id="new")])
    today.iloc[[70, 71, 130], 2] += 1
    updated = update(first, today)
    assert set(updated.forecast["series"]) == {"s1", "s2", "s3", "new"}
    assert np.isfinite(updated.forecast["hi_95"]).all()
    assert notices(updated)["revised"] == {"count": 3, "series": ["s1", "s2"]}
    assert notices(updated)["added"]["series"] == ["new"]


def test_a_series_that_has_left_a_hierarchy_is_named(run, update):
    first = run(EARLIER, dataset=MANY, hierarchy={}, models=["naive"])

    assert notices(update(first, DATA[DATA.id != "s1"]))["gone"] == {"count": 1, "series": ["s1"]}


def test_history_is_matched_across_a_clock_change_when_the_export_drops_its_oldest_rows(run, update):
    times = pd.date_range("2024-10-20", periods=200, freq="h", tz="Europe/Berlin")
    hours = pd.concat(pd.DataFrame({"id": name, "time": times, "y": np.arange(1.0, 201)}) for name in "ab")
    first = run(hours.drop(index=[50, *range(190, 200)]), dataset={"id": "id"}, models=["naive"])
    hours.iloc[200 + 171, 2] = 0.5  # the second turn of 02:00

    found = notices(update(first, hours.drop(index=range(3))))

    assert found["revised"] == {"count": 1, "series": ["b"]}
    assert (found["filled"]["count"], found["removed"]["count"]) == (2, 6)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (series(seasonal(20), freq="QS"), "by quarter"),
        (series(seasonal(2000), freq="D"), "by day"),
        (series(seasonal(60)).rename(columns={"y": "z"}), "'y'"),
        (series(seasonal(60))[48:], "needs the history"),
    ],
)
def test_data_that_does_not_continue_the_run_is_refused(run, update, tmp_path, data, message):
    with pytest.raises(tsflow.InputError, match=message):
        update(run(series(seasonal(50)), models=["naive"]), data)
    assert not list(tmp_path.glob("update*"))


def test_until_is_kept_and_future_regressors_are_read_anew(run, update, tmp_path):
    x = np.random.default_rng(0).normal(size=66)
    data, plan = series(50 + 10 * x, x=x), tmp_path / "plan.csv"
    data[["date", "x"]][55:].to_csv(plan, index=False)
    dataset = {"target": "y", "regressors": "x", "future": plan}
    first = run(data[:55], dataset=dataset, models=["regression"], forecast={"until": "2005-06"})
    data[["date", "x"]][60:].assign(x=1.0).to_csv(plan, index=False)
    np.testing.assert_allclose(update(first, data[:60]).forecast["forecast"], [60] * 6, rtol=1e-3)


def test_a_released_run_is_taught_once(update):
    updated = update(FORMAT_1)
    columns = ["forecast", "lo_80", "hi_95"]
    np.testing.assert_allclose(
        updated.forecast[columns], pd.read_csv(FORMAT_1 / "forecast.csv")[columns], rtol=0.03
    )
    assert updated.config["forecast"]["bounds"] == "auto"
    assert json.loads((updated.path / "learned.json").read_bytes())["model"] == "airline"


def test_only_the_chosen_models_classes_are_needed(update, tmp_path):
    class Mine(tsflow.Model):
        def fit(self, y, context):
            raise tsflow.FitError("no")

    config = {"models": ["naive", "mine"], "validation": {"folds": 1}}
    first = tsflow.run(
        config, series(seasonal(50)), tmp_path / "a", tmp_path, plugins=[Mine], jobs=1, report=False
    )
    assert update(first, series(seasonal(51))).info["forecast_model"] == "naive"
