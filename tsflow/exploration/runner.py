"""Carries a config through `explore` to a run directory."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from tsflow.config.explore import ExploreOptions
from tsflow.config.loading import Config
from tsflow.core.errors import InputErrors
from tsflow.core.panel import Panel
from tsflow.data.dataset import Dataset, load_dataset
from tsflow.engine.executor import Executor
from tsflow.engine.files import write_text
from tsflow.exploration import findings
from tsflow.exploration.steps import exploration_step, rows_table
from tsflow.pipeline.checks import domain_mistakes
from tsflow.pipeline.provenance import identity, save_inputs
from tsflow.pipeline.publishing import data_table
from tsflow.pipeline.runner import Reporter, located
from tsflow.pipeline.study import shared_transforms
from tsflow.rundir.folder import RunFolder, to_json
from tsflow.rundir.run import Run
from tsflow.rundir.tables import write_table
from tsflow.transforms.base import Transform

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
            save_inputs(folder.path, config, experiment, folder.facts.versions, frame)
            write_table(folder.path / "data.parquet", data_table(dataset.panel))
            _explore(dataset, transforms, experiment.explore, folder, executor)
            if report:
                report(folder.path)
            folder.save(status="done")
    for warning in folder.facts.warnings:
        observer.note(warning)
    return Run(folder.path)


def _explore(
    dataset: Dataset,
    transforms: Sequence[Transform],
    options: ExploreOptions,
    folder: RunFolder,
    executor: Executor,
) -> None:
    """Diagnoses the series before and after the transforms, and writes what it found."""
    panel = dataset.panel
    if panel.mask is not None:  # no model will see these values
        panel = replace(panel, values=np.where(panel.mask, np.nan, panel.values))
    chosen = _chosen_series(panel, options.max_series)
    step = exploration_step(panel, transforms, np.isin(np.arange(len(panel)), chosen), options)
    executor.run([step])
    tables = executor.output(step)
    anomalies, found = tables["anomalies"], dict(zip(*tables["records"].to_pydict().values(), strict=True))
    records = {panel.names[series]: json.loads(found[panel.names[series]]) for series in chosen}
    # The first transform may be the interpolation that upward resampling needs, which no config lists.
    cleaning = [one for one in transforms[bool(dataset.interpolation) :] if one.keeps_values]
    summary = findings.summary(panel, records, anomalies, transforms, cleaning, options)
    write_text(folder.path / "diagnostics.json", to_json(summary) + "\n")
    after = tables["transformed"]["value"].to_numpy() if transforms else panel.values
    both = rows_table(panel, np.arange(panel.values.size), value=after, original=panel.values)
    write_table(folder.path / "transformed.parquet", both)
    write_table(folder.path / "decomposition.parquet", tables["decomposition"])
    write_table(folder.path / "anomalies.csv", anomalies)
    warnings = [*dataset.warnings, *findings.notices(summary)]
    folder.save(findings=findings.text(summary, panel, anomalies), warnings=warnings)


def _chosen_series(panel: Panel, most: int) -> list[int]:
    """Largest first: half are the largest of all, and half are spread evenly over the rest by size."""
    sizes = np.add.reduceat(np.abs(np.nan_to_num(panel.values)), panel.offsets[:-1])
    order = np.argsort(-sizes, kind="stable")
    if order.size > most:
        rest = np.linspace(most // 2, order.size - 1, most - most // 2).astype(np.int64)
        order = order[np.append(np.arange(most // 2), rest)]
    return order.tolist()
