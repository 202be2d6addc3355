import sys
import threading

import pytest
from runner_support import AIR, fitted_models

import tsflow
from tsflow import InputError
from tsflow.config.plugins import PluginClass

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


CELL = """
import functools, numpy as np, tsflow
from pydantic import field_validator

TABLE, NAMES = np.array([1.0, 2.0]), {"a", "b", "c"}

@functools.cache
def lift():
    return TABLE[1] + len(NAMES)

class Flat(tsflow.Fitted):
    factor = 1

    def __init__(self, level):
        self.level = level

    def forecast(self, horizon):
        return tsflow.Normal(np.full(horizon, self.level * Flat.factor), np.ones(horizon))

class Shifted(tsflow.Model):
    shift: int = 0

    @field_validator("shift")
    @classmethod
    def _positive(cls, shift):
        return abs(shift)

    def fit(self, y, context):
        return Flat(lift() + self.shift)
"""


def cell(text=CELL, **variables):
    exec(text, namespace := {"__name__": "__main__"})
    namespace.update(variables)
    return namespace


def test_a_class_from_a_cell_is_never_stale_and_is_cached_while_it_stays_the_same(tmp_path):
    def fit(namespace):
        config = {"dataset": AIR, "models": ["naive", "shifted"], "forecast": {"intervals": "model"}}
        out = tmp_path / str(len(list(tmp_path.iterdir())))
        run = tsflow.run(
            config, None, out, tmp_path / "c", plugins=[namespace["Shifted"]], jobs=1, report=False
        )
        assert any("cannot repeat this run alone" in warning for warning in run.warnings)
        assert not run.has("plugins")
        return level(run), "shifted" in fitted_models(run)

    first = cell()
    assert [fit(first), fit(first), fit(cell("\n\n" + CELL, unused=1))] == [(5, True), (5, False), (5, False)]
    first["TABLE"][1] = 10
    assert fit(first) == (13, True)


@pytest.mark.parametrize(
    ("old", "new"),
    [("2.0]", "2.5]"), ('"c"', '"d"'), ("+ len", "- len"), ("factor = 1", "factor = 2"), ("abs(", "int(")],
)
def test_every_part_of_a_cell_is_in_its_key(old, new):
    keys = [
        PluginClass(cell(text)["Shifted"]).snapshot.digest for text in (CELL, CELL, CELL.replace(old, new))
    ]
    assert keys[0] == keys[1] != keys[2]


def test_a_variable_of_a_users_module_counts_as_it_is_in_this_session(tmp_path, monkeypatch):
    (tmp_path / "my_settings.py").write_text("LIFT = 1")
    monkeypatch.syspath_prepend(tmp_path)
    namespace, levels = cell("import my_settings\n" + CELL.replace("lift() +", "my_settings.LIFT +")), []
    for lift in (1, 7):
        namespace["my_settings"].LIFT = lift
        config = {"dataset": AIR, "models": ["shifted"], "forecast": {"intervals": "model"}}
        out, plugins = tmp_path / str(lift), [namespace["Shifted"]]
        levels.append(
            level(tsflow.run(config, None, out, tmp_path / "c", plugins=plugins, jobs=1, report=False))
        )
    del sys.modules["my_settings"]
    assert levels == [1, 7]


def test_what_cannot_be_a_plugin_is_refused():
    with pytest.raises(InputError, match="Shifted uses something that cannot be sent"):
        tsflow.plan({"dataset": AIR}, plugins=[cell(TABLE=threading.Lock())["Shifted"]])
    with pytest.raises(InputError, match="Pass the class itself"):
        tsflow.plan({"dataset": AIR}, plugins=[cell()["Flat"]])


class Halved(tsflow.Transform):
    """In a module that no worker can import."""

    def fit(self, y, context):
        return FittedHalved()


class FittedHalved(tsflow.FittedTransform):
    def apply(self, y, context):
        return y / 2

    def undo(self, forecast, y, context):
        return forecast.affine(2, 1000)

    def undo_fitted(self, fitted, y, context):
        return fitted * 2


def test_a_class_from_a_script_reaches_workers(tmp_path):
    config = {"dataset": AIR, "models": {"shifted": {"type": "naive", "transforms": "halved"}}}
    config["forecast"] = {"intervals": "model"}
    assert (
        level(tsflow.run(config, None, tmp_path / "run", tmp_path, plugins=[Halved], jobs=2, report=False))
        == 1432
    )
