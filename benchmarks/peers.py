"""Runs other libraries in an environment of their own, since statsforecast needs pandas 2.

The environment is made by pip under benchmarks/.peers on first use, unless $TSFLOW_PEER_PYTHON names an
interpreter that already has the peers.
"""

import json
import os
import subprocess
import sys
import tempfile
import venv
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.competitions import Collection
from tsflow.core.arrays import Floats

REQUIREMENTS = (
    "statsforecast==2.1.1",
    "mlforecast==1.1.0",
    "hierarchicalforecast==1.5.3",
    "rustima==0.4.0",
    "aeon==1.7.0",
    "augurs==0.8.0",
    "flaircast==0.6.1",
    "lightgbm",
    "pyarrow",
)
ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA", "RAYON")}
_HERE = Path(__file__).parent


class Timed(NamedTuple):
    forecasts: Floats  # (series, horizon)
    cpu_seconds: float


def peer_python() -> Path:
    if given := os.environ.get("TSFLOW_PEER_PYTHON"):
        return Path(given)
    folder = _HERE / ".peers"
    python, installed = folder / ("Scripts" if os.name == "nt" else "bin") / "python", folder / "installed"
    if not installed.exists() or installed.read_text().split() != list(REQUIREMENTS):
        print(f"Installing the peers in {folder}. This happens once.", file=sys.stderr)
        venv.create(folder, with_pip=True, clear=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *REQUIREMENTS], check=True)
        installed.write_text("\n".join(REQUIREMENTS))
    return python


def run_script(script: Path, *arguments: object) -> Any:
    """Run a script among the peers, on one thread. It prints its result as JSON on its last line."""
    command = [str(part) for part in (peer_python(), script, *arguments)]
    done = subprocess.run(command, env=os.environ | ONE_THREAD, stdout=subprocess.PIPE, text=True, check=True)
    return json.loads(done.stdout.splitlines()[-1])


def local_model(name: str, collection: Collection, periods: Sequence[int]) -> Timed:
    """`library.Model` on each training part. Imports and a warm-up are not timed."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "training.npz"
        np.savez(path, *collection.training)
        result = run_script(_HERE / "peer_models.py", path, name, collection.horizon, *periods)
    return Timed(np.array(result["forecasts"]), result["cpu_seconds"])


def statsforecast(model: str, collection: Collection, periods: Sequence[int]) -> Timed:
    return local_model(f"statsforecast.{model}", collection, periods)


def mlforecast(collection: Collection, periods: Sequence[int]) -> Timed:
    """LightGBM on two cycles of lags and each period's mean, with the better of two differencings."""
    lags = sorted({*range(1, 2 * periods[0] + 1), *periods})
    with tempfile.TemporaryDirectory() as folder:
        collection.inner().frame().to_parquet(path := Path(folder) / "training.parquet")
        settings = map(json.dumps, (collection.horizon, periods, lags, periods))
        runs = run_script(_HERE / "peer_mlforecast.py", path, *settings).values()
    timed = [Timed(np.array(run["forecasts"]), run["cpu_seconds"]) for run in runs]
    return min(timed, key=lambda run: collection.score(run.forecasts).mase)
