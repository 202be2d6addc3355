"""Saves what it takes to repeat a run, and notices when a repeat differs."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow.parquet as pq

from tsflow.config import yaml12
from tsflow.config.experiment import Experiment
from tsflow.config.loading import Config
from tsflow.config.plugins import Plugin, PluginFile
from tsflow.core.errors import InputError
from tsflow.core.notices import Notice
from tsflow.core.panel import Panel
from tsflow.data.options import DatasetOptions
from tsflow.data.sources.typed import frame_table
from tsflow.engine.environment import own_source, versions
from tsflow.engine.files import replacing, write_text
from tsflow.engine.step import digest
from tsflow.models.base import Model
from tsflow.pipeline.fingerprints import model_versions
from tsflow.rundir.run import Run, data_files

if TYPE_CHECKING:
    from pandas import DataFrame

FRAME_FILE = "input.parquet"


def identity(config: Config, experiment: Experiment, panel: Panel) -> dict[str, Any]:
    """The part of run.json that says what the run was made from."""
    models = [one for one in (experiment.models or {}).values() if isinstance(one, Model)]
    libraries, calendar = dict(versions()), panel.calendar
    for model in models:
        libraries |= model_versions(model)
    return {
        "versions": libraries,
        "code": {"tsflow source": own_source()[:12]}
        | {f"plugin {Path(plugin.path).name}": _own_digest(plugin)[:12] for plugin in config.plugins},
        "data_digest": _data_digest(panel),
        "git_commit": _git_commit(Path(config.document.place(())).parent),
        "target": _target_name(experiment.dataset),
        "series": len(panel),
        "values": int(panel.values.size),
        "first": calendar.label(int(panel.starts.min())),
        "last": calendar.label(panel.end - 1),
        "frequency": calendar.frequency,
        "unit": calendar.unit,
        "periods": calendar.periods,
    }


def _own_digest(plugin: Plugin) -> str:
    return digest(plugin.source) if isinstance(plugin, PluginFile) else plugin.snapshot.digest


def _target_name(dataset: DatasetOptions) -> str:
    name = dataset.target if isinstance(dataset.target, str) else "value"
    return f"{dataset.derive.replace('_', ' ')} of {name}" if dataset.derive else name


def _data_digest(panel: Panel) -> str:
    columns = panel.regressor_names, panel.regressors, panel.future, panel.past_names, panel.past
    described = {name: values.tolist() for name, values in panel.static.items()} | panel.categories
    # These count only where the data has them, so that other data keeps the digest of earlier releases.
    optional = [one for one in (panel.mask, described or None) if one is not None]
    values = panel.names, panel.values, panel.offsets, panel.starts, panel.calendar.times
    return digest(*values, *columns, *optional)


def save_inputs(
    folder: Path, config: Config, experiment: Experiment, libraries: dict[str, str], frame: "DataFrame | None"
) -> None:
    described = experiment.describe()
    dataset = described["dataset"]
    for section, key in data_files(described):
        with suppress(ValueError):  # another drive has no relative path
            section[key] = Path(os.path.relpath(section[key], folder.resolve())).as_posix()
    if frame is not None:
        dataset |= {"path": FRAME_FILE, "example": None}
        with replacing(folder / FRAME_FILE) as temporary:
            pq.write_table(frame_table(frame), temporary, use_dictionary=False, write_statistics=False)
    files = [plugin for plugin in config.plugins if isinstance(plugin, PluginFile)]
    names = [Path(plugin.path).name for plugin in files]
    described["plugins"] = [
        f"plugins/{name if names.count(name) == 1 else f'{i}_{name}'}" for i, name in enumerate(names)
    ]
    for plugin, name in zip(files, described["plugins"], strict=True):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(plugin.source)
    write_text(folder / "config.yaml", yaml12.dump(described))
    pins = [f"{name}=={version}" for name, version in libraries.items() if name not in ("python", "tsflow")]
    # The package index's `tsflow` is another project, so no line may ask pip for it.
    header = (
        f"# Python {libraries['python']}, and tsflow {libraries['tsflow']} from its own checkout or git URL"
    )
    write_text(folder / "requirements.txt", "\n".join([header, *pins, ""]))


def differences_from_original(config: Config, now: dict[str, Any]) -> Iterator[Notice]:
    """What keeps this run from being repeated, or from repeating the run whose config.yaml it is."""
    if passed := [plugin.path for plugin in config.plugins if not isinstance(plugin, PluginFile)]:
        wording = "config.yaml cannot repeat this run alone: it also needs {classes} in plugins=[...]."
        yield Notice("passed_plugins", wording, classes=passed)
    path = Path(config.document.place(()))
    if path.name != "config.yaml":
        return
    try:
        then = Run(path.parent).info
    except InputError:
        return
    if then.get("data_digest", now["data_digest"]) != now["data_digest"]:
        wording = "The data differs from the original run's, which had {values:,} values up to {last}."
        yield Notice("data_differs", wording, values=then["values"], last=then["last"])
    before, after = (info.get("versions", {}) | info.get("code", {}) for info in (then, now))
    if changed := [
        f"{name} {before[name]} is now {value}"
        for name, value in after.items()
        if before.get(name, value) != value
    ]:
        yield Notice(
            "versions_differ", "Versions differ from the original run's: {changes}.", changes=changed
        )


def _git_commit(folder: Path) -> str | None:
    with suppress(OSError):
        answer = subprocess.run(
            ["git", "rev-parse", "--verify", "-q", "HEAD"], cwd=folder, capture_output=True, text=True
        )
        return answer.stdout.strip() or None
    return None
