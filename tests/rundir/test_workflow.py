"""Sweeping, comparing, repeating and scoring runs."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from runner_support import (
    AIR,
    MANY,
    assert_same_tables,
    board,
    faulty,
    panel,
    seasonal,
    series,
)

import tsflow
from tsflow.pipeline.chosen_model import ChosenModel

QUICK = {"dataset": AIR, "models": ["naive", "drift"]}


def test_a_sweep_runs_common_steps_once(run):
    models = {"naive": None, "average": {"type": "moving_average"}}
    sweep = run(
        dataset=AIR, models=models, sweep={"models.average.window": [2, 12], "validation.horizon": [6, 12]}
    )
    table = pd.read_csv(sweep.path / "sweep.csv")
    assert table.columns.tolist()[:5] == [
        "run",
        "models.average.window",
        "validation.horizon",
        "rank",
        "model",
    ]
    assert table["run"].unique().tolist() == [one.path.name for one in sweep.runs]
    fits = [step["name"] for step in sweep.info["steps"] if step["kind"] == "fit" and not step["cached"]]
    assert (fits.count("fit average"), fits.count("fit naive")) == (4, 2)
    assert sweep.forecast["run"].nunique() == 4
    alone = run(
        dataset=AIR,
        models=models | {"average": {"type": "moving_average", "window": 12}},
        validation={"horizon": 6},
        cache="other",
    )
    assert_same_tables(alone, sweep.runs[2])
    comparison = tsflow.compare(sweep)
    assert comparison.groups == [1, 2, 1, 2]
    assert comparison.scores.groupby("group")["overall_rank"].nunique().tolist() == [
        3,
        3,
    ]  # naive ties with itself


def test_compare_says_what_differs_and_ranks_only_like_with_like(run, cli):
    first, same = run(**QUICK), run(**QUICK)
    logged, shorter = (
        run(**QUICK | {"models": {"drift": {"transforms": "log"}, "mean": None}}),
        run(**QUICK, validation={"horizon": 6}),
    )
    assert tsflow.compare(first, same).identical
    assert "identical" in cli("compare", first.path, same.path).out

    changed = json.loads(cli("compare", first.path, logged.path, "--json").out)
    assert changed["differences"]["config"] == {
        "models.naive.type": ["naive", "(absent)"],
        "models.drift.transforms": [[], ["log"]],
        "models.mean.type": ["(absent)", "mean"],
    }
    drift = [row for row in changed["scores"] if row["model"] == "drift"]
    assert drift[1]["change"] == pytest.approx(drift[1]["mape"] - drift[0]["mape"])
    assert sorted(row["overall_rank"] for row in changed["scores"]) == [1, 2, 3, 4]

    apart = tsflow.compare([first, shorter])
    assert not apart.same_points
    assert apart.scores["overall_rank"].isna().all()
    assert "did not score the same points" in cli("compare", first.path, shorter.path).out


def test_a_runs_config_repeats_it_from_anywhere_with_its_frame_and_plugins(run, tmp_path, monkeypatch):
    config = faulty("nothing")
    first = run(
        **config
        | {
            "transforms": ["log"],
            "models": config["models"] | {"arima": {"grid": {"d": [0, 1]}}, "ensemble": None},
        }
    )
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    again = tsflow.run(first.path / "config.yaml", report=False, jobs=1)
    assert_same_tables(first, again)
    assert again.warnings == first.warnings
    assert (first.config["validation"]["horizon"], first.config["rank_by"]) == (12, "mape")


def test_a_repeat_warns_when_data_or_versions_differ(run, tmp_path):
    series(seasonal(40)).to_csv(tmp_path / "data.csv", index=False)
    first = run(dataset={"path": tmp_path / "data.csv"}, models=["naive"])
    series(seasonal(41)).to_csv(tmp_path / "data.csv", index=False)
    (first.path / "run.json").write_text(json.dumps(first.info | {"versions": {"numpy": "1.0"}}))
    warnings = " ".join(
        run(extends=first.path / "config.yaml").warnings
        + tsflow.plan(first.path / "config.yaml").runs[0]["warnings"]
    )
    assert warnings.count("The data differs") == warnings.count("numpy 1.0 is now") == 2


def test_score_equals_a_backtest_at_the_same_cutoff(run, cli, tmp_path):
    data = panel(3, 60)
    data.to_csv("data.csv", index=False)
    config = {"models": ["naive", "theta"], "metrics": ["wape", "msis"], "forecast": {"intervals": "model"}}
    past = run(dataset=MANY | {"path": "data.csv", "end": "2004-04"}, **config)
    backtest = board(run(data, dataset=MANY, validation={"scheme": "holdout", "horizon": 8}, **config))
    data[data["date"] > "2004-04"].to_csv("new.csv", index=False)
    for more in ([], ["--data", "new.csv"]):
        scored = json.loads(cli("score", past.path, "--json", *more).out)
        assert (scored["points"], scored["pending"]) == (24, 12)
        names = ["mape", "smape", "mase", "rmsse", "rmse", "mae", "wape", "msis", "coverage_80"]
        np.testing.assert_allclose(pd.DataFrame(scored["models"])[names], backtest[names])
    assert "24 forecast points have an actual" in cli("score", past.path).out
    assert tsflow.score(past, data).leaderboard["model"].tolist() == backtest.index.tolist()


def test_score_before_any_actual_has_arrived(run, cli):
    done = cli("score", run(**QUICK).path)
    assert done.status == 1
    assert "No actuals to score yet" in done.err


def test_a_run_of_a_later_format_is_refused(run):
    path = run(**QUICK).path
    (path / "run.json").write_text('{"format": 99}')
    with pytest.raises(tsflow.InputError, match="Upgrade"):
        tsflow.load_run(path)


def test_a_run_directory_of_format_1_still_opens(cli):
    run = tsflow.load_run(Path(__file__).parent / "format-1")
    assert (run.status, run.winner) == ("done", "airline")
    assert board(run).loc["airline", "mape"] == pytest.approx(2.905, abs=0.005)
    sizes = {
        name: len(getattr(run, name))
        for name in ("forecast", "backtest", "scores", "fits", "fitted", "data", "impact", "leaderboard_aic")
    }
    assert sizes == {
        "forecast": 24,
        "backtest": 24,
        "scores": 2,
        "fits": 4,
        "fitted": 288,
        "data": 144,
        "impact": 1,
        "leaderboard_aic": 1,
    }
    assert (run.table("forecast").num_rows, run.table("scores_by_lead").num_rows) == (24, 24)
    assert cli("show", run.path, "--model", "airline").status == 0
    assert cli("run", run.path / "config.yaml", "--no-report").status == 0
    assert cli("compare", run.path, "latest", "--html", "both.html").status == 0


def test_a_run_directory_of_format_2_still_opens(cli):
    run = tsflow.load_run(Path(__file__).parent / "format-2")
    assert (run.status, run.winner, run.series["state"].item()) == ("done", "arima", "active")
    sizes = {
        name: len(getattr(run, name)) for name in ("forecast", "backtest", "totals", "scenarios", "drivers")
    }
    assert sizes == {"forecast": 12, "backtest": 24, "totals": 3, "scenarios": 6, "drivers": 12}
    assert "quarter  1984-07-01  1984-09-30" in cli("show", run.path).out
    assert cli("export", run.path, "-o", "plan.xlsx").status == 0
    assert cli("report", run.path, "-o", "report.html").status == 0
    assert tsflow.score(run).points == 6
    assert ChosenModel.read(run.path).model == "arima"
