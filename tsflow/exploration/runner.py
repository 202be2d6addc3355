"""Carries a config through `explore` to a run directory."""

from pathlib import Path
from typing import TYPE_CHECKING

from tsflow.config.loading import Config
from tsflow.core.errors import InputErrors
from tsflow.data.dataset import load_dataset
from tsflow.engine.executor import Executor
from tsflow.engine.step import digest
from tsflow.exploration.findings import explore
from tsflow.kernels.compiling import compile_missing
from tsflow.pipeline.checks import domain_mistakes
from tsflow.pipeline.provenance import identity, save_inputs
from tsflow.pipeline.publishing import data_table
from tsflow.pipeline.runner import Reporter, located
from tsflow.pipeline.study import shared_transforms
from tsflow.rundir.folder import RunFolder
from tsflow.rundir.run import Run
from tsflow.rundir.tables import write_table

if TYPE_CHECKING:
    from pandas import DataFrame


def run_exploration(
    config: Config, frame: "DataFrame | None", out: Path | None, report: Reporter | None, executor: Executor
) -> Run:
    observer = executor.observer
    with located(config):
        dataset = load_dataset(config.experiment.dataset, config.experiment.resample, frame)
        experiment = config.experiment.model_copy(
            update={"dataset": dataset.options, "resample": dataset.resample}
        )
        transforms = shared_transforms(experiment, dataset)
        if mistakes := list(domain_mistakes(transforms, dataset.panel, "transforms")):
            raise InputErrors(mistakes)
        observer.describe(dataset.reading)
        folder = RunFolder(out, f"{experiment.name}-explore", "explore")
        with folder.guarded():
            folder.save(**identity(config, experiment, dataset.panel), reading=dataset.reading)
            save_inputs(folder.path, config, experiment, folder.info["versions"], frame)
            write_table(folder.path / "data.parquet", data_table(dataset.panel))
            compile_missing([name for one in transforms for name in one.kernels], observer.note)
            inputs = digest(*(folder.info[key] for key in ("data_digest", "code", "versions")))
            explored = explore(dataset, transforms, experiment.explore, folder.path, executor, inputs)
            folder.save(findings=explored.text, warnings=[*dataset.warnings, *explored.notices])
            if report:
                report(folder.path)
            folder.save(status="done")
    for warning in folder.info["warnings"]:
        observer.note(warning)
    return Run(folder.path)
