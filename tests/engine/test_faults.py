"""Each fault is caused for real."""

import json
import os
import resource
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest
from runner_support import AIR, assert_same_tables, board, failures, faulty, fitted_models

import tsflow
from tsflow.config import yaml12
from tsflow.config.parsing import plain
from tsflow.core.errors import attempt
from tsflow.engine.cache import Cache
from tsflow.engine.observer import Observer

ONE_KERNEL = "dataset: {example: air_passengers}\nmodels: [drift]\ntransforms: [deseasonalize]\n"
TSFLOW = [sys.executable, "-m", "tsflow"]


def test_a_fit_that_raises_fails_alone_and_is_filled(run):
    result = run(**faulty("raise_error", count=30))
    assert failures(result) == [["faulty", "s3", "ValueError: no good"]]
    assert board(result).loc["faulty", ["failed", "rank"]].notna().all()
    assert result.backtest["forecast"].notna().all()
    assert "SeasonalNaive[12]" in result.fits.query("status == 'failed'")["spec"].item()


def test_a_fit_that_exits_fails_alone(run):
    assert failures(run(**faulty("leave"), jobs=2)) == [["faulty", "s3", "it called sys.exit(3)"]]


def test_a_failure_of_the_machine_is_not_cached(run, tmp_path):
    config = faulty("lack_a_file", folder=str(tmp_path))
    assert len(failures(run(**config))) == 1
    (tmp_path / "needed").touch()
    assert failures(run(**config)) == []


def test_an_interrupt_that_compiled_code_wraps_is_no_failed_fit():
    def interrupted():
        raise SystemError from KeyboardInterrupt()

    with pytest.raises(KeyboardInterrupt):
        attempt(interrupted)


def test_with_nowhere_to_keep_kernels_the_run_says_so_and_goes_on(tmp_path):
    (config := tmp_path / "config.yaml").write_text(ONE_KERNEL)
    environment = os.environ | {"TSFLOW_KERNELS": str(config / "kernels"), "TMPDIR": str(tmp_path)}
    done = subprocess.run(
        [*TSFLOW, "run", config, "--no-report"], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0
    assert done.stderr.count("Cannot keep compiled kernels") == 1


def test_a_model_that_often_fails_has_no_rank_and_its_ensemble_shares_its_failures(run):
    config = faulty("raise_error", on=None)
    config["models"] = {"ensemble": {"members": ["faulty", "naive"]}} | config["models"]
    result = run(**config)
    assert result.leaderboard["model"][0] == "naive"
    assert result.leaderboard["rank"].isna().tolist() == [False, True, True]
    assert result.leaderboard["failed"].tolist() == [0, 12, 12]
    assert sum(warning.startswith("faulty: 12 of 12 fits failed") for warning in result.warnings) == 1


def test_with_no_ranked_model_the_run_fails(run, tmp_path):
    config = faulty("raise_error", on=None)
    del config["models"]["naive"]
    with pytest.raises(tsflow.TsflowError, match="No model could be ranked"):
        run(**config)
    assert tsflow.load_run(tmp_path / "run0").status == "failed"


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_dead_worker_costs_a_retry(run, tmp_path, jobs):
    config = faulty("die_once", folder=str(tmp_path))
    result = run(**config, jobs=jobs)
    assert (tmp_path / "died").exists()
    assert failures(result) == []
    assert_same_tables(result, run(**config, cache="other"))


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize(
    ("does", "options", "message"),
    [("die", {}, "it killed its process"), ("hang", {"timeout": 1.5}, "it passed its timeout of 1.5 s")],
)
def test_a_fit_that_kills_or_hangs_fails_alone_and_is_not_cached(run, tmp_path, jobs, does, options, message):
    config = faulty(does, **options)
    assert failures(run(**config, jobs=jobs)) == [["faulty", "s3", message]]
    steps = tsflow.plan(
        {key: value for key, value in config.items() if key != "data"}, config["data"], tmp_path / "cache"
    ).steps
    assert [step["model"] for step in steps if step["kind"] == "fit" and not step["cached"]] == ["faulty"]


def test_a_fit_may_keep_much_memory(run):
    assert failures(run(**faulty("hoard"))) == []


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def write_config(folder, config):
    config["data"].to_csv(folder / "data.csv", index=False)
    text = yaml12.dump(
        plain(
            {key: value for key, value in config.items() if key != "data"}
            | {"dataset": config["dataset"] | {"path": "data.csv"}}
        )
    )
    (folder / "config.yaml").write_text(text)


@pytest.mark.parametrize(("blow", "jobs"), [(signal.SIGHUP, 1), (signal.SIGINT, 2), (signal.SIGKILL, 2)])
def test_a_stopped_run_leaves_no_process_and_loses_no_finished_step(tmp_path, blow, jobs):
    write_config(tmp_path, faulty("wait_for_go", on=None, folder=str(tmp_path)))
    command = [*TSFLOW, "run", "config.yaml", "--out", "stopped", "--jobs", str(jobs), "--cache", "cache"]
    process = subprocess.Popen(
        command,
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),  # the tests may run under nohup
    )
    try:
        wait_until(lambda: any(tmp_path.glob("pid-*")) and any(tmp_path.glob("cache/*.arrows")))
        family = psutil.Process(process.pid).children(recursive=True)
        # A terminal sends Ctrl-C to the whole group; `kill -9` hits the driver alone.
        os.killpg(process.pid, blow) if blow != signal.SIGKILL else process.kill()
        errors = process.communicate(timeout=20)[1]
        wait_until(lambda: all(map(is_gone, family)), 20)
    finally:
        (tmp_path / "go").touch()
        process.kill()
    status = json.loads((tmp_path / "stopped/run.json").read_text())["status"]
    assert (process.returncode, status) == (
        (130, "interrupted") if blow != signal.SIGKILL else (-9, "running")
    )
    assert "Traceback" not in errors
    resumed, fresh = (
        tsflow.run(
            tmp_path / "config.yaml", out=tmp_path / f"{cache}-run", cache=tmp_path / cache, report=False
        )
        for cache in ("cache", "empty")
    )
    assert fitted_models(resumed) == ["faulty"]
    assert_same_tables(resumed, fresh)


def test_a_cache_that_cannot_be_written_costs_only_the_reuse(run, tmp_path):
    (tmp_path / "file").touch()  # unlike a permission, this stops root too
    result = run(dataset=AIR, models=["drift"], cache="file/cache")
    assert any("cannot be written" in warning for warning in result.warnings)
    assert_same_tables(result, run(dataset=AIR, models=["drift"]))


@pytest.mark.parametrize("most_bytes", [200, 5_000, 300_000])
def test_a_full_disk_gives_a_message_and_no_run_that_reads_as_done(tmp_path, most_bytes):
    (tmp_path / "config.yaml").write_text("dataset: {example: air_passengers}\nmodels: [naive, drift]\n")
    done = subprocess.run(
        [*TSFLOW, "run", "config.yaml", "--out", "out"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes)),
    )
    assert done.returncode == 1
    assert "Cannot write the run" in done.stderr
    assert "Traceback" not in done.stderr
    assert '"done"' not in (tmp_path / "out/run.json").read_text()
    assert not list(tmp_path.rglob("*.partial"))


@pytest.mark.parametrize("jobs", [1, 2])
def test_pruning_during_a_run_does_not_harm_it(run, tmp_path, monkeypatch, jobs):
    class Pruner(Observer):
        def finish(self):
            pruned.append(Cache(tmp_path / "pruned").prune(0)[0])

    monkeypatch.setattr("tsflow.engine.executor.SMALL_JOB_SECONDS", 0)
    config = {"dataset": AIR, "models": {"naive": None, "ensemble": {"members": ["naive", "drift"]}}}
    pruned, folders = [], {"out": tmp_path / "out", "cache": tmp_path / "pruned"}
    result = tsflow.run(config, **folders, jobs=jobs, report=False, observer=Pruner())
    assert pruned[0] > 2
    assert_same_tables(result, run(**config))


def test_an_entry_pruned_before_the_step_that_needs_it_is_computed_again(run, tmp_path, monkeypatch):
    config, write = {"dataset": AIR, "models": ["naive", "drift"]}, Cache.write
    expected = run(**config)
    monkeypatch.setattr(
        Cache, "write", lambda cache, *entry: cache.folder.name == "lossy" or write(cache, *entry)
    )
    assert_same_tables(run(**config, cache="lossy"), expected)


def test_two_first_runs_share_a_cache_a_compilation_and_a_second(tmp_path):
    (tmp_path / "config.yaml").write_text(ONE_KERNEL)
    environment = os.environ | {"TSFLOW_KERNELS": str(tmp_path / "kernels")}

    def start():
        return subprocess.Popen(
            [*TSFLOW, "run", "config.yaml", "--no-report"],
            cwd=tmp_path,
            env=environment,
            stderr=subprocess.PIPE,
            text=True,
        )

    pair = [start(), start()]
    assert "Compiling kernels" in "".join(process.communicate()[1] for process in pair)
    for compiled in (tmp_path / "kernels").glob("*/*.*"):
        compiled.write_bytes(compiled.read_bytes()[:60])
    Cache(tmp_path / "runs/.cache").prune(0)
    third = start()
    assert "Compiling" not in third.communicate()[1]
    assert [process.returncode for process in (*pair, third)] == [0, 0, 0]
    first, *others = map(tsflow.load_run, (tmp_path / "runs").glob("*-config*"))
    assert len(others) == 2
    for other in others:
        assert_same_tables(first, other)
        assert failures(other) == []
