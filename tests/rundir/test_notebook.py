"""In a real Jupyter kernel."""

import json
import os
import sys

import pytest

MODEL = """
import numpy as np, tsflow
LEVEL = 300.0

class Flat(tsflow.Fitted):
    def forecast(self, horizon):
        return tsflow.Normal(np.full(horizon, LEVEL), np.ones(horizon))

class Mine(tsflow.Model):
    def fit(self, y, context):
        return Flat()

def go():
    config = {"name": "<b>", "dataset": {"example": "air_passengers"}, "models": ["naive", "mine"]}
    config["forecast"] = {"model": "mine", "intervals": "model"}
    return tsflow.run(config, plugins=[Mine], jobs=2, report=False)
"""


@pytest.fixture
def cell(tmp_path, monkeypatch):
    """Runs a cell, and gives what it displays by media type."""
    manager = pytest.importorskip("jupyter_client.manager")
    (spec := tmp_path / "kernels/own").mkdir(parents=True)
    argv = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    (spec / "kernel.json").write_text(json.dumps({"argv": argv, "display_name": "own", "language": "python"}))
    for name in ("JUPYTER_PATH", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"):
        monkeypatch.setenv(name, str(tmp_path))
    kernel, client = manager.start_new_kernel(120, "own", cwd=tmp_path, env=dict(os.environ))

    def execute(code):
        shown = {}
        reply = client.execute_interactive(
            code, timeout=120, output_hook=lambda message: shown.update(message["content"].get("data", {}))
        )
        assert reply["content"]["status"] == "ok", "\n".join(reply["content"].get("traceback", ()))
        return shown

    yield execute
    client.stop_channels()
    kernel.shutdown_kernel(now=True)


def test_a_session_with_a_model_of_its_own(cell):
    cell(MODEL)
    page = cell("first = go(); first")["text/html"]
    assert "<td>mine</td>" in page and "&lt;b&gt;" in page and "cannot repeat this run alone" in page
    level = "float(second.table('forecast.csv')['forecast'][0].as_py())"
    assert cell(f"LEVEL = 450.0; second = go(); {level}")["text/plain"] == "450.0"
    cell(MODEL.replace("horizon, LEVEL", "horizon, 2 * LEVEL"))
    assert cell(f"second = go(); {level}")["text/plain"] == "600.0"
    page = cell("tsflow.compare(first, second)")["text/html"]
    assert "plugin Mine" in page and "Forecasts against #1" in page
    figure = cell("import plotly.io; plotly.io.renderers.default = 'plotly_mimetype'; second.plot()")
    assert len(figure["application/vnd.plotly.v1+json"]["data"]) >= 3
