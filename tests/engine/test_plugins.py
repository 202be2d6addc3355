import sys

import pytest
from runner_support import AIR, fitted_models

from tsflow import InputError

SOURCE = """
import tsflow
from tsflow.models.baselines.mean import Mean

class Shifted(tsflow.Model):
    shift: int = 0

    def fit(self, y, context):
        {line}
        return Mean().fit(y + self.shift + extra, context)
"""


@pytest.fixture
def plugin(tmp_path):
    def write(line="extra = 0"):
        (tmp_path / "mine.py").write_text(SOURCE.format(line=line))
        return {"dataset": AIR, "plugins": [tmp_path / "mine.py"], "models": ["naive", "shifted"]}

    return write


def level(run):
    return run.forecast.query("model == 'shifted'")["forecast"].iloc[0]


def test_editing_a_plugin_refits_it_and_nothing_else(run, plugin):
    first, same, edited = run(**plugin()), run(**plugin()), run(**plugin("extra = 5"))
    assert (fitted_models(same), fitted_models(edited)) == ([], ["shifted"])
    assert level(edited) == pytest.approx(level(first) + 5)


def test_editing_a_module_that_a_plugin_imports_refits_it(run, plugin, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    levels = []
    for extra in (1, 20):
        (tmp_path / "my_constants.py").write_text(f"extra = {extra}")
        levels.append(level(run(**plugin("from my_constants import extra"), jobs=2)))
    assert levels[1] == pytest.approx(levels[0] + 19)


def test_a_plugins_options_are_validated_and_it_stays_in_its_own_config(run, plugin):
    with pytest.raises(InputError, match="Did you mean 'shift'"):
        run(**plugin() | {"models": {"shifted": {"shfit": 1}}})
    with pytest.raises(InputError, match="unknown model type 'shifted'"):
        run(dataset=AIR, models=["shifted"])


def test_an_entry_point(run, tmp_path, monkeypatch):
    (tmp_path / "my_package.py").write_text(SOURCE.format(line="extra = 0"))
    (record := tmp_path / "my_package-1.0.dist-info").mkdir()
    (record / "METADATA").write_text("Name: my_package\nVersion: 1.0\n")
    (record / "entry_points.txt").write_text("[tsflow.models]\nlifted = my_package:Shifted\n")
    monkeypatch.syspath_prepend(tmp_path)
    result = run(dataset=AIR, models={"shifted": {"type": "lifted", "shift": 2}})
    del sys.modules["my_package"]
    assert level(result) == pytest.approx(result.data["value"].mean() + 2)
    assert result.config["models"]["shifted"]["type"] == "lifted"


def test_a_model_that_cannot_refilter_is_spared_most_calibration_origins(run, tmp_path):
    (tmp_path / "counted.py").write_text(
        "import numpy, tsflow\n"
        "class Counted(tsflow.Model):\n"
        "    def fit(self, y, context):\n"
        f"        with open({str(tmp_path / 'fits')!r}, 'a') as log: log.write('.')\n"
        "        return Flat()\n"
        "class Flat(tsflow.Fitted):\n"
        "    def forecast(self, horizon):\n"
        "        return tsflow.Normal(numpy.full(horizon, 300.0), numpy.ones(horizon))\n"
    )
    result = run(dataset=AIR, plugins=[tmp_path / "counted.py"], models=["counted"])
    assert 4 < len((tmp_path / "fits").read_text()) <= 14
    assert result.leaderboard["failed"].item() == 0
    assert (result.forecast["hi_80"] > 302).all()  # its own interval ends at 301.3
