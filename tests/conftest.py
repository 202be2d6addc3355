from itertools import count
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

import tsflow

settings.register_profile(
    "quick",
    max_examples=40,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture
def run(tmp_path):
    """Runs a config, given as keywords, in a fresh directory. Runs in one test share a cache."""
    numbers = count()

    def run_config(data=None, *, jobs=1, cache="cache", dask=None, **config):
        out = tmp_path / f"run{next(numbers)}"
        return tsflow.run(config, data, out, tmp_path / cache, jobs=jobs, report=False, dask=dask)

    return run_config


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Calls the command line in this process, from an empty directory."""
    from tsflow.cli.main import exit_status

    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        status = exit_status([str(argument) for argument in arguments])
        captured = capsys.readouterr()
        return SimpleNamespace(status=status, out=captured.out, err=captured.err)

    return call
