"""Runs repeat bit for bit, and a finished run directory stands alone and never changes."""

import json
import shutil
import subprocess
import sys

import pytest
from runner_support import AIR, MANY, assert_same_tables, failures, panel

import tsflow
from tsflow.backtest.shards import Shard

SIMULATED = {"type": "drift", "transforms": ["difference", "log"]}  # its intervals come from random paths
BARE_PYTHON = """
import json, sys, tsflow
sys.modules |= dict.fromkeys(["lightgbm", "sklearn", "statsmodels", "arch", "tbats", "prophet", "chronos"])
tsflow.run(json.loads(sys.argv[1]), out="elsewhere", cache="empty", jobs=1, report=False)
"""


def rising(count, n):
    data = panel(count, n)
    return data.assign(y=data.groupby("id")["y"].cumsum())


@pytest.mark.parametrize("model", [SIMULATED, {"type": "network"}])
def test_however_a_fit_step_is_cut_it_gives_the_same_tables(run, monkeypatch, model):
    config = {"data": rising(6, 80), "dataset": MANY, "models": {"it": model}}
    config["validation"] = {"horizon": 8, "folds": 4, "refit": 2}
    whole = run(**config)
    guess = Shard.effort.func
    monkeypatch.setattr(Shard, "effort", property(lambda shard: (guess(shard)[0], 1e8)))
    assert failures(whole) == []
    assert_same_tables(whole, run(**config, cache="cut"))


def test_another_process_without_the_optional_libraries_gives_the_same_tables(run, tmp_path):
    rising(3, 150).to_csv(tmp_path / "data.csv", index=False)
    config = {"dataset": MANY | {"path": str(tmp_path / "data.csv")}, "validation": {"folds": 1}}
    config["models"] = {"ensemble": None, "simulated": SIMULATED}
    subprocess.run([sys.executable, "-c", BARE_PYTHON, json.dumps(config)], cwd=tmp_path, check=True)
    assert_same_tables(run(**config), tsflow.load_run(tmp_path / "elsewhere"))


def test_the_datas_digest_knows_of_its_mask_and_static_columns(run):
    data = panel(2).assign(out=False, size=1.0)
    config = {"dataset": MANY | {"mask": "out", "static": ["size"]}, "models": ["naive"]}
    variants = data, data.assign(out=data.index == 7), data.assign(size=2.0)
    assert len({run(one, **config).info["data_digest"] for one in variants}) == 3


def test_a_finished_run_holds_plain_files_needs_no_cache_and_no_command_changes_it(run, cli, tmp_path):
    def contents():
        return {path: path.read_bytes() for path in first.path.rglob("*") if path.is_file()}

    config = {"dataset": AIR | {"end": "1959-12"}, "models": ["naive", "drift"]}
    first, second = run(**config), run(**config)
    before = contents()
    assert {path.suffix for path in before} == {".csv", ".parquet", ".json", ".yaml", ".txt"}
    shutil.rmtree(tmp_path / "cache")
    assert_same_tables(tsflow.load_run(first.path), second)
    commands = [["show"], ["score"], ["report"], ["export", "-o", "plan.xlsx"], ["compare", second.path]]
    for command, *options in [*commands, ["update", "--no-report", "--jobs", 1]]:
        assert cli(command, first.path, *options).status == 0
    assert cli("run", first.path / "config.yaml", "--no-report", "--jobs", 1).status == 0
    assert cli("run", first.path / "config.yaml", "--out", first.path).status == 2
    assert contents() == before
