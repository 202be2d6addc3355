"""Comparing runs: one metric, ties, forecasts, and the summary over data sets."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from runner_support import AIR, board, faulty, seasonal, series
from scipy.stats import gmean

import tsflow
from tsflow.rundir.tables import read_csv, write_table


def test_any_text_comes_back_from_a_csv_table(tmp_path):
    names = ["'=x", "''=x", "=x", "'x", "' -1", "-1", "007", "NA", "", 'a,"b"\nc', "\tx", "'"]
    write_table(tmp_path / "a.csv", pa.table({"series": names, "value": range(len(names))}))
    assert read_csv(tmp_path / "a.csv")["series"].to_pylist() == names


def test_runs_with_different_rank_by_are_ranked_by_one_named_metric_in_any_order(run):
    by_bias = run(dataset=AIR, models=["naive", "drift", "mean"], rank_by="bias")
    by_mae = run(dataset=AIR, models=["naive", "seasonal_naive"], rank_by="mae")
    for comparison in (tsflow.compare(by_bias, by_mae), tsflow.compare(by_mae, by_bias)):
        assert comparison.metric == "mae"
        assert "MAE ranks them all" in comparison.verdict
        for _, own in comparison.scores.groupby("run"):
            assert own["rank"].tolist() == own["mae"].rank().tolist()


def test_a_tie_is_called_one(run):
    comparison = tsflow.compare(
        run(dataset=AIR, models=["drift"]), run(dataset=AIR, models=["drift", "mean"])
    )
    assert comparison.scores["overall_rank"].tolist() == [1, 1, 3]
    assert "a tie of drift in run #1, drift in run #2" in comparison.verdict


def test_compare_shows_how_the_forecasts_differ(run, cli):
    line = series(np.arange(1.0, 41))
    flat, rising = (run(line, models=[model], forecast={"horizon": 4}) for model in ("naive", "drift"))
    (row,) = json.loads(cli("compare", flat.path, rising.path, "--json").out)["forecasts"]
    assert (row["points"], row["percent"]) == (4, pytest.approx(100 * (1 + 2 + 3 + 4) / 160))
    assert "+6.2%" in cli("compare", flat.path, rising.path).out


@pytest.fixture
def files(tmp_path):
    for seed in range(4):
        series(seasonal(60, seed)).to_csv(tmp_path / f"{seed}.csv", index=False)
    return [tmp_path / f"{seed}.csv" for seed in range(4)]


def test_a_sweep_over_data_sets_is_summarised(run, cli, files):
    sweep = run(models=["seasonal_naive", "drift", "mean"], rank_by="mase", sweep={"dataset.path": files})
    scores = pd.DataFrame([board(one)["mase"] for one in sweep.runs]).reset_index(drop=True)
    summary = sweep.summary.set_index("model")
    assert summary.columns[:3].tolist() == ["mean_rank", "win_rate", "skill"]
    for model, row in summary.iterrows():
        assert row["mean_rank"] == pytest.approx(scores.rank(axis=1)[model].mean())
        assert row["win_rate"] == pytest.approx(
            scores.drop(columns=model).gt(scores[model], axis=0).mean(axis=None)
        )
        skills = 1 - scores[model] / scores["seasonal_naive"]
        assert row["skill"] == pytest.approx(1 - gmean(1 - skills))
        assert skills.min() <= row["skill_lo"] <= row["skill"] <= row["skill_hi"] <= skills.max()
    assert summary.loc["mean", "skill_lo"] < summary.loc["mean", "skill_hi"]
    assert "Over 4 data sets, by MASE" in cli("show", sweep.path).out


def test_a_model_that_fails_on_a_data_set_comes_last_there_and_is_counted(run, files):
    models = {"mean": None, "faulty": {"does": "raise_error", "on": seasonal(60, 0)[0]}}
    sweep = run(plugins=faulty("nothing")["plugins"], models=models, sweep={"dataset.path": files[:2]})
    row = sweep.summary.set_index("model").loc["faulty"]
    assert (row["failed"], row["data_sets"]) == (1, 2)
    assert row["mean_rank"] == (2 + board(sweep.runs[1]).loc["faulty", "rank"]) / 2


def test_other_swept_keys_name_the_models_and_one_data_set_has_no_summary(run, files):
    config = {"models": ["drift"], "sweep": {"transforms": [[], ["log"]]}}
    assert not run(**config, dataset=AIR).has("summary.csv")
    config["sweep"]["dataset.path"] = files[:2]
    assert set(run(**config).summary["model"]) == {"drift (transforms=[])", "drift (transforms=[log])"}


def test_an_empty_part_adds_no_row_to_a_csv_table(tmp_path):
    one = pa.table({"series": ["a"], "lead": [1]})
    write_table(tmp_path / "a.csv", pa.concat_tables([one, one[:0], one]))
    assert (tmp_path / "a.csv").read_text() == "series,lead\na,1\na,1\n"
