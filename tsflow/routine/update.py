"""Looks ahead from today's data with an earlier run's model, and with what that run's backtest taught."""

from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tsflow.config.loading import load_configs
from tsflow.core.calendar import time_label
from tsflow.core.errors import InputError
from tsflow.data.dataset import Dataset
from tsflow.engine.executor import Executor
from tsflow.engine.observer import Silent
from tsflow.pipeline.chosen_model import ChosenModel
from tsflow.pipeline.runner import PlannedRun, execute, located, plan_runs
from tsflow.routine.arrivals import Arrivals
from tsflow.routine.matching import History
from tsflow.routine.pooling import pool_scores
from tsflow.routine.promise import PROMISE_FILE, promise_of
from tsflow.routine.reading import NewData, choice_of, config_for, require_forecast
from tsflow.routine.today import added_and_gone, read_today
from tsflow.rundir.changes import describe_changes, forecast_changes
from tsflow.rundir.folder import RunFolder
from tsflow.rundir.run import Run
from tsflow.rundir.tables import write_table


def update_run(
    run: Run,
    data: NewData,
    out: Path | None,
    classes: Sequence[type],
    executor: Executor,
    report: Callable[[Path], None] | None,
) -> Run:
    require_forecast(run)
    frame = data if isinstance(data, pd.DataFrame) else None
    try:
        (config,) = load_configs(_settings(run, data), (), frame is not None, classes)
    except InputError:  # a model that was not chosen may need a plugin that is not at hand
        (config,) = load_configs(_chosen_only(_settings(run, data), run), (), frame is not None, classes)
    history = History.of(run)
    with located(config):
        dataset, notices = read_today(run, history, config.experiment, data)
        arrivals = Arrivals(dataset, config.experiment, run)
    notices += added_and_gone(history.names.tolist(), arrivals.panel.names)
    arrived = arrivals.beside_forecast(run, history)
    del history, arrivals  # the fits need their memory
    chosen = ChosenModel.read(run.path) or _choose_again(run, data, dataset, executor)
    with located(config):
        planned = PlannedUpdate(run, arrived, config, dataset, executor, frame, chosen)
    planned.warnings[:0] = notices
    return execute([planned], out, report, None)


class PlannedUpdate(PlannedRun):
    """A look ahead alone, which also records what has changed since the run before it."""

    def __init__(self, before: Run, arrived: pd.DataFrame, *arguments: Any) -> None:
        """`arrived` is that run's forecast beside today's actuals."""
        super().__init__(*arguments)
        self.before, self.arrived = before, arrived

    def extend(self, folder: RunFolder) -> None:
        before, now, arrived = self.before, Run(folder.path), self.arrived
        changes = forecast_changes(before, now)
        last = arrived[(arrived["model"] == before.info["forecast_model"]) & arrived["actual"].notna()]
        for name, table in (
            ("changes.csv", changes),
            (PROMISE_FILE, promise_of(before)),
            ("last_forecast.parquet", last.filter(regex="^(series|time|forecast|actual|lo_.*|hi_.*)$")),
        ):
            write_table(folder.path / name, pa.Table.from_pandas(table, preserve_index=False))
        scored, choice = pool_scores({before: arrived}), choice_of(before)
        sentences = [
            f"{now.info['forecast_model']} was fitted again on data up to {now.info['last']}, "
            f"as chosen by {choice['run']} on data up to {choice['last']}."
        ]
        folder.save(
            chosen_by=choice,
            update={
                "of": before.path.name,
                "changes": describe_changes(changes),
                "last_forecast": scored and scored.brief(),
            },
            verdict_sentences=[*sentences, *(scored.sentences() if scored else ())],
        )


def _settings(run: Run, data: NewData) -> dict[str, Any]:
    settings = config_for(run, data)
    settings["forecast"]["model"] = run.info["forecast_model"]
    if run.info["format"] == 1 and settings["forecast"]["bounds"] == [None, None]:
        settings["forecast"]["bounds"] = "auto"  # that pair was the default then, not a wish for no floor
    return settings


def _chosen_only(settings: dict[str, Any], run: Run) -> dict[str, Any]:
    models, chosen = settings["models"], run.info["forecast_model"]
    needed = (chosen, *(models[chosen].get("members") or ()))
    return settings | {"models": {label: options for label, options in models.items() if label in needed}}


def _choose_again(run: Run, data: NewData, today: Dataset, executor: Executor) -> ChosenModel:
    """A format-1 run did not keep what it learned, so its model's backtest is run again."""
    executor.observer.note(f"{run.path.name} is from an earlier release, so its backtest runs once more.")
    calendar = today.panel.calendar
    stop = calendar.bounds()[1][calendar.span(run.info["last"])[1] - 1]
    last = stop - (1 if calendar.unit == "step" else np.timedelta64(1, "s"))
    end = {"dataset.end": run.config["dataset"]["end"] or time_label(last)}

    def plan(source: NewData) -> list[PlannedRun]:
        frame = source if isinstance(source, pd.DataFrame) else None
        configs = load_configs(_chosen_only(_settings(run, source), run), end, frame is not None)
        return plan_runs(configs, executor, frame)

    try:
        planned = plan(None)
    except InputError:  # its own file has gone
        planned = plan(data)
    observer, executor.observer = executor.observer, Silent()
    try:
        with TemporaryDirectory(prefix="tsflow-") as folder:
            chosen = ChosenModel.read(execute(planned, Path(folder), None, None).path)
    finally:
        executor.observer = observer
    assert chosen
    return chosen
