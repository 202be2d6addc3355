"""Carries configs through to run directories. The runs of a sweep share one DAG, one cache and one pool."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tsflow.config.loading import Config
from tsflow.config.plugins import using
from tsflow.core.errors import InputError, TsflowError
from tsflow.data.dataset import Dataset, load_dataset
from tsflow.engine.executor import Executor
from tsflow.engine.isolation import cheap_allocation
from tsflow.engine.step import Step
from tsflow.pipeline.briefing import describe, fold_times, state_counts, study_warnings
from tsflow.pipeline.chosen_model import ChosenModel
from tsflow.pipeline.planner import Planner
from tsflow.pipeline.provenance import differences_from_original, identity, save_inputs
from tsflow.pipeline.results import Results
from tsflow.pipeline.study import Study
from tsflow.pipeline.sweep import finish_sweep
from tsflow.rundir.folder import RunFolder, slug
from tsflow.rundir.run import Run

if TYPE_CHECKING:
    from pandas import DataFrame

Reporter = Callable[[Path], None]


@contextmanager
def located(config: Config) -> Iterator[None]:
    """Errors in this block name the file and line of their key, and the sweep's combination."""
    try:
        with using(config.plugins):
            yield
    except InputError as error:
        config.document.locate(error)
        for single in getattr(error, "errors", [error]) if config.swept else ():
            single.problem += f" (In the sweep's {config.combination}.)"
        raise


class PlannedRun:
    """One run: its steps, and why each must run."""

    def __init__(
        self,
        config: Config,
        dataset: Dataset,
        executor: Executor,
        frame: "DataFrame | None",
        chosen: ChosenModel | None = None,
    ) -> None:
        """With the model that an earlier run has `chosen`, it only looks ahead."""
        self.config, self.executor, self.frame = config, executor, frame
        self.study = Study(config.experiment, dataset, chosen, frame)
        self.planner = Planner(self.study, chosen)
        self.identity = identity(config, self.study.experiment, dataset.panel)
        self.warnings = [*differences_from_original(config, self.identity), *study_warnings(self.study)]
        self.name = f"{config.experiment.name} {config.combination}".strip()
        last_run = executor.cache.last_run(self.name)
        self.reasons = {step: executor.cache.why_stale(step, last_run) for step in self.planner.steps}

    @property
    def stale(self) -> list[Step]:
        return [step for step, reason in self.reasons.items() if reason]

    def describe(self) -> dict[str, Any]:
        steps = [_entry(step, reason is None) | {"reason": reason} for step, reason in self.reasons.items()]
        return {
            "name": self.name,
            "reading": describe(self.study),
            "folds": fold_times(self.study),
            "warnings": list(map(str, self.warnings)),
            "steps": steps,
        }

    def start(self, folder: RunFolder) -> None:
        study, label = self.study, self.study.observed.calendar.label
        events = [
            {"name": name, "start": label(first), "end": label(stop - 1), "treat": treat}
            for name, first, stop, treat in study.events
            if first < stop
        ]
        folder.save(
            rank_by=study.rank_by,
            **self.identity,
            points_digest=study.fold_summary.points_digest,
            scales_digest=study.fold_summary.scales_digest,
            reading=describe(study),
            folds=fold_times(study),
            events=events,
            states=state_counts(study),
            models={label: model.name for label, model in study.candidates.listed.items()},
            grids={label: {"of": of, "values": values} for label, (of, values) in self.config.grids.items()},
            swept=self.config.swept,
            warnings=self.warnings,
        )
        save_inputs(folder.path, self.config, study.experiment, self.identity["versions"], self.frame)

    def finish(self, folder: RunFolder, report: Reporter | None, shared: set[str]) -> None:
        """`shared` holds the keys of the steps that earlier runs of the sweep have accounted for."""
        results = Results(self.planner, self.executor, folder.path)
        with located(self.config):
            findings = results.write()
        chosen, experiment = findings["forecast_model"], self.study.experiment
        if chosen not in (None, findings["winner"], experiment.forecast.model):
            # config.yaml lists the default models, and with listed models a repeat would take the winner.
            forecast = experiment.forecast.model_copy(update={"model": chosen})
            experiment = experiment.model_copy(update={"forecast": forecast})
            save_inputs(folder.path, self.config, experiment, self.identity["versions"], self.frame)
        self.executor.cache.remember(self.name, self.planner.steps)
        steps = []
        for step in self.planner.steps:
            is_cached = step.key not in self.executor.seconds or step.key in shared
            seconds = 0.0 if is_cached else self.executor.seconds.get(step.key, 0.0)
            steps.append(_entry(step, is_cached) | {"seconds": round(seconds, 6)})
            shared.add(step.key)
        warnings = [*self.warnings, *results.warnings, *self.executor.warnings]
        folder.save(**findings, warnings=warnings, steps=steps)
        self.extend(folder)
        is_done = findings["winner"] or not self.study.backtest
        if report and is_done:
            start = time.perf_counter()
            report(folder.path)
            seconds = round(time.perf_counter() - start, 6)
            steps.append(
                {"name": "report", "kind": "report", "model": None, "cached": False, "seconds": seconds}
            )
        folder.save(steps=steps, status="done" if is_done else "failed")

    def extend(self, folder: RunFolder) -> None:
        """Where a kind of run adds files or facts of its own: after the tables, and before the report."""


def _entry(step: Step, is_cached: bool) -> dict[str, Any]:
    return {"name": step.name, "kind": step.kind, "model": step.model, "cached": is_cached}


@cheap_allocation()
def plan_runs(configs: Sequence[Config], executor: Executor, frame: "DataFrame | None") -> list[PlannedRun]:
    """Every combination is checked against its data before any runs."""
    datasets: dict[str, Dataset] = {}
    planned = []
    for config in configs:
        with located(config):
            sections = config.experiment.dataset, config.experiment.resample
            if repr(sections) not in datasets:
                datasets[repr(sections)] = load_dataset(*sections, frame)
            planned.append(PlannedRun(config, datasets[repr(sections)], executor, frame))
    return planned


@cheap_allocation()
def execute(
    planned: Sequence[PlannedRun], out: Path | None, report: Reporter | None, report_sweep: Reporter | None
) -> Run:
    first, executor = planned[0], planned[0].executor
    is_sweep = bool(first.config.swept)
    executor.observer.describe(describe(first.study))
    root = RunFolder(out, first.config.experiment.name, "sweep" if is_sweep else "run")
    with ExitStack() as stack:
        stack.enter_context(root.guarded())
        folders = [] if is_sweep else [root]
        for number, run in enumerate(planned if is_sweep else (), 1):
            folders.append(
                RunFolder(root.path / f"{number:03}-{slug(run.config.combination)}", run.name, "run")
            )
            stack.enter_context(folders[-1].guarded())
        for run, folder in zip(planned, folders, strict=True):
            run.start(folder)
        executor.run(step for run in planned for step in run.stale)
        shared: set[str] = set()
        for run, folder in zip(planned, folders, strict=True):
            run.finish(folder, report, shared)
        if is_sweep:
            finish_sweep(root, folders, report_sweep)
    for warning in root.facts.warnings:
        executor.observer.note(warning)
    if root.facts.status != "done":
        failed = next(folder for folder in folders if folder.facts.status != "done")
        raise TsflowError(f"{failed.facts.verdict} The messages are in {failed.path / 'fits.parquet'}.")
    return Run(root.path)
