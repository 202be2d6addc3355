"""Reads data again, the way that a finished run read its own."""

from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from tsflow.config.document import absolute_paths
from tsflow.config.experiment import Experiment
from tsflow.core.errors import InputError
from tsflow.data.dataset import Dataset, load_dataset
from tsflow.rundir.run import Run

NewData: TypeAlias = Path | pd.DataFrame | None  # None is the run's own file, as it is now


def config_for(run: Run, data: NewData) -> dict[str, Any]:
    """The run's config with absolute paths, and without the `end` that hid the future from it."""
    config = absolute_paths("", run.config, run.path)
    config["dataset"] |= {"end": None}
    if isinstance(data, Path):
        config["dataset"] |= {"path": str(data.absolute()), "example": None, "encoding": None}
    return config


def target_only(run: Run, data: NewData) -> Experiment:
    """The sections that decide the target's values before `derive`. No plugin is loaded."""
    config = config_for(run, data)
    for key in ("future", "derive", "regressors", "past_regressors", "static"):
        config["dataset"].pop(key, None)
    if config["resample"]:
        config["resample"]["columns"] = {}
    sections = ("dataset", "resample", "events", "hierarchy")
    return Experiment.model_validate({name: config[name] for name in sections})


def read_again(experiment: Experiment, data: NewData) -> Dataset:
    """As the run read its own file or, where this one is written another way, by its own evidence."""
    frame = data if isinstance(data, pd.DataFrame) else None
    try:
        return load_dataset(experiment.dataset, experiment.resample, frame)
    except InputError as as_before:
        unsettled = experiment.dataset.model_copy(update=dict.fromkeys(("decimal", "date_format", "sheet")))
        try:
            return load_dataset(unsettled, experiment.resample, frame)
        except InputError:
            raise as_before from None


def require_forecast(run: Run) -> None:
    if "runs" in run.info:
        raise InputError(f"{run.path.name} is a sweep.", f"Name one of its runs, such as {run.runs[0].path}.")
    if run.status != "done" or run.info["kind"] == "explore":
        problem = f"{run.path.name} has no forecast (kind: {run.info['kind']}, status: {run.status})."
        raise InputError(problem, "Name a finished run; `tsflow list` shows them.")
    if not run.info["forecast_model"]:
        raise InputError(f"{run.path.name} made no forecast.", "Run it again without `forecast: false`.")


def require_same_frequency(dataset: Dataset, run: Run) -> None:
    if (frequency := dataset.panel.calendar.frequency) != run.info["frequency"]:
        problem = f"the data is by {frequency}, and {run.path.name} by {run.info['frequency']}."
        raise InputError(problem, "Name data of the same frequency.", key="--data")


def choice_of(run: Run) -> dict[str, Any]:
    """The run whose backtest chose this one's model, with its data's last time and mean length."""
    own = {"run": run.path.name, "created": run.info["created"], "last": run.info["last"]}
    own["length"] = run.info["values"] / run.info["series"]
    return run.info.get("chosen_by") or own
