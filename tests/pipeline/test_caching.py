import pytest
from runner_support import AIR, MANY, assert_same_tables, fit_steps, fitted_models, panel

import tsflow
from tsflow.pipeline import fitting

QUICK = {"dataset": AIR, "models": ["naive", "theta"]}


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"name": "other", "metrics": ["crps"], "rank_by": "mase"},
        {"models": {"renamed": {"type": "theta"}, "ensemble": {"members": ["renamed", "naive"]}}},
        {"forecast": {"levels": [50], "bounds": [0, None], "threshold": 400, "quantiles": [0.3]}},
        {"validation": {"mase_period": 1, "test_folds": 1}},
    ],
)
def test_what_only_reads_the_fits_refits_nothing(run, change):
    assert fitted_models(run(**QUICK)) == ["naive", "theta"]
    assert fitted_models(run(**QUICK | change)) == []


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 1},
        {"transforms": ["log"]},
        {"validation": {"horizon": 6}},
        {"dataset": AIR | {"periods": [6]}},
        {"dataset": AIR | {"end": "1960-11"}},
    ],
)
def test_what_shapes_the_fits_refits_them(run, change):
    run(**QUICK)
    assert fitted_models(run(**QUICK | change)) == ["naive", "theta"]


def test_a_repeat_runs_no_step(run):
    config = {
        "dataset": {"example": "tourism"},
        "hierarchy": {},
        "models": {"ensemble": {"members": ["naive", "mean"], "combine": "best"}},
    }
    first, second = run(**config), run(**config)
    assert {step["kind"] for step in first.info["steps"]} == {
        "fit",
        "weigh",
        "combine",
        "reconcile",
        "calibrate",
        "score",
        "forecast",
    }
    assert all(step["cached"] for step in second.info["steps"])
    assert_same_tables(first, second)


@pytest.mark.parametrize(
    "change",
    [
        {"metrics": ["crps"]},
        {"forecast": {"levels": [50]}},
        {"forecast": {"bounds": [None, 400]}},
        {"forecast": {"intervals": "model"}},
        {"validation": {"mase_period": 1}},
        {"validation": {"test_folds": 1}},
        {"validation": {"folds": 2}},
    ],
)
def test_no_step_after_the_fits_is_stale(run, change):
    run(**QUICK)
    assert_same_tables(run(**QUICK | change), run(**QUICK | change, cache="empty"))


def test_another_look_ahead_repeats_no_backtest(run):
    config = QUICK | {"validation": {"horizon": 12}}
    run(**config)
    assert [step["name"] for step in fit_steps(run(**config, forecast={"horizon": 30}))] == [
        "fit naive ahead",
        "fit theta ahead",
    ]


def test_a_longer_grid_fits_only_its_new_candidates(run):
    for windows, new in (([2, 3], 2), ([2, 3, 4], 1)):
        result = run(dataset=AIR, models={"moving_average": {"grid": {"window": windows}}})
        assert fitted_models(result) == [f"moving_average(window={window})" for window in windows[-new:]]


def test_editing_one_series_refits_one_shard(run):
    data, config = (
        panel(2500, 12),
        {"dataset": MANY, "models": ["naive"], "validation": {"horizon": 2, "folds": 1}},
    )
    assert len(fit_steps(run(data, **config))) == 8  # four shards, in the backtest and the look ahead
    data.loc[5, "y"] += 1e-9
    edited = run(data, **config)
    assert len(fit_steps(edited)) == 2
    assert_same_tables(edited, run(data, **config, cache="empty"))
    assert edited.fitted["series"].nunique() == 1000
    assert run(data, **config, details="all").fitted["series"].nunique() == 2500


def test_tables_are_the_same_with_any_jobs_cold_or_cached(run, monkeypatch):
    monkeypatch.setattr("tsflow.engine.executor.SMALL_JOB_SECONDS", 0)
    monkeypatch.setattr("tsflow.engine.executor.SMALL_TASK_SECONDS", 0)
    monkeypatch.setattr("tsflow.backtest.shards.MOST_SERIES", 8)
    models = dict.fromkeys(["ets", "arima", "ensemble", "lightgbm"]) | {
        "logs": {"type": "drift", "transforms": ["log", "difference"]}
    }
    config = {
        "data": panel(20),
        "dataset": MANY,
        "models": models,
        "validation": {"horizon": 3, "folds": 5, "refit": 2},
    }
    alone = run(**config, jobs=1)
    assert_same_tables(alone, run(**config, jobs=2, cache="other"))
    assert_same_tables(alone, run(**config, jobs=2))


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[: len(data) // 2],
        lambda data: b"",
        lambda data: data[:-40] + bytes([data[-40] ^ 1]) + data[-39:],
    ],
)
def test_a_damaged_entry_is_a_miss(run, tmp_path, damage):
    first = run(**QUICK)
    for path in (tmp_path / "cache").iterdir():
        path.write_bytes(damage(path.read_bytes()))
    assert tsflow.plan(QUICK, cache=tmp_path / "cache").steps[0]["reason"] == "its cache entry is damaged"
    second = run(**QUICK)
    assert fitted_models(second) == ["naive", "theta"]
    assert_same_tables(first, second)


def test_plan_says_why_each_step_would_run(run, tmp_path, monkeypatch):
    def reasons(**change):
        return [
            step["reason"]
            for step in tsflow.plan(QUICK | change, cache=tmp_path / "cache").steps
            if step["kind"] == "fit" and not step["name"].endswith(" ahead")
        ]

    assert reasons() == ["not run before"] * 2
    assert not (tmp_path / "cache").exists()
    run(**QUICK)
    assert reasons() == [None, None]
    assert reasons(models={"naive": {"transforms": ["log"]}, "theta": None, "mean": None}) == [
        "options changed",
        None,
        "not run before",
    ]
    assert reasons(validation={"folds": 2}) == ["folds changed"] * 2
    monkeypatch.setattr(fitting, "code_digest", lambda: "a later release")
    assert reasons() == ["code or versions changed"] * 2
