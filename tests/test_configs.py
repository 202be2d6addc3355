"""Every config that ships runs, with no failed fit."""

from importlib import import_module
from pathlib import Path

import pytest

import tsflow

CONFIGS = sorted((Path(__file__).parents[1] / "configs").glob("*.yaml"))


@pytest.mark.parametrize("config", CONFIGS, ids=lambda path: path.stem)
def test_the_config_runs(config, tmp_path):
    if config.stem == "lightgbm":
        try:
            import_module("lightgbm")
        except OSError:
            pytest.skip("LightGBM needs the system's OpenMP library")

    tsflow.run(config, out=tmp_path / "run", cache=tmp_path / "cache", jobs=1, report=False)

    runs = [tsflow.load_run(path.parent) for path in (tmp_path / "run").rglob("leaderboard.csv")]
    assert len(runs) == {"sweep": 4, "many_data_sets": 5}.get(config.stem, 1)
    for run in runs:
        assert run.leaderboard["rank"].notna().all()
        assert run.fits.query("status == 'failed'")["message"].tolist() == []
        assert run.backtest["forecast"].notna().all()
