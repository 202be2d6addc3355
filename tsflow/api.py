"""The Python API. The commands call these same functions.

Each imports what it needs when called, so that a mistake in a config is reported before the libraries load.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tsflow.core.errors import InputError
from tsflow.core.options import listed
from tsflow.engine.observer import Observer
from tsflow.rundir.folder import CACHE, check_unused
from tsflow.rundir.run import Run, load_run

if TYPE_CHECKING:
    from pandas import DataFrame

    from tsflow.config.loading import Config, ConfigSource, Overrides
    from tsflow.engine.executor import Executor
    from tsflow.routine.pooling import Rescored
    from tsflow.rundir.compare import Comparison

Place = str | PathLike[str]
CONFIG_SUFFIXES = (".yaml", ".yml", ".json")


@dataclass(frozen=True)
class Plan:
    """What a config would do. Each of `runs` has `name`, `reading`, `folds`, `warnings` and `steps`."""

    runs: list[dict[str, Any]]
    workers: int

    @property
    def steps(self) -> list[dict[str, Any]]:
        """`name`, `kind`, `model`, `cached`, and the `reason` that it would run."""
        return [step for run in self.runs for step in run["steps"]]

    @property
    def outlook(self) -> str:
        cached = [step["cached"] for step in self.steps if step["kind"] == "fit"]
        return f"{len(cached):,} fit steps, {sum(cached):,} of them cached. Workers: up to {self.workers}."

    def to_dict(self) -> dict[str, Any]:
        plan = self.runs[0] if len(self.runs) == 1 else {"runs": self.runs, "steps": self.steps}
        return plan | {"workers": self.workers}

    def __repr__(self) -> str:
        return "\n".join([*self.runs[0]["reading"], self.outlook])


def run(
    config: ConfigSource,
    data: DataFrame | None = None,
    out: Place | None = None,
    cache: Place | None = None,
    *,
    overrides: Overrides = (),
    plugins: Sequence[type] = (),
    jobs: int | None = None,
    report: bool = True,
    dask: str | None = None,
    observer: Observer | None = None,
) -> Run:
    """Run an experiment, or each combination of a sweep.

    `config` is a YAML file or a dict, and `data` stands in for `dataset.path`. `overrides` are dotted
    keys with values, or `--set` strings. `plugins` are model and transform classes from a script or a
    notebook. Raises InputError for a mistake, and TsflowError if no model can be ranked.
    """
    configs, folder = _start(config, data, overrides, out, plugins)
    from tsflow.pipeline.runner import execute, plan_runs

    with closing(_executor(cache, jobs, dask, observer)) as executor:
        reporter = _own_report if report else None
        return execute(plan_runs(configs, executor, data), folder, reporter, reporter)


def plan(
    config: ConfigSource,
    data: DataFrame | None = None,
    cache: Place | None = None,
    *,
    overrides: Overrides = (),
    plugins: Sequence[type] = (),
    jobs: int | None = None,
) -> Plan:
    """Check a config against its data, and say which steps are cached. Fits and writes nothing."""
    configs, _ = _start(config, data, overrides, None, plugins)
    from tsflow.pipeline.runner import plan_runs

    executor = _executor(cache, jobs, None, None)
    return Plan([planned.describe() for planned in plan_runs(configs, executor, data)], executor.pool.workers)


def explore(
    config: ConfigSource | None = None,
    data: DataFrame | None = None,
    out: Place | None = None,
    *,
    overrides: Overrides = (),
    cache: Place | None = None,
    jobs: int | None = None,
    report: bool = True,
    observer: Observer | None = None,
) -> Run:
    """Diagnose the series of a config, a data file or a DataFrame. `info["findings"]` has the summary."""
    if isinstance(config, str | PathLike) and Path(config).suffix.lower() not in CONFIG_SUFFIXES:
        config = {"name": Path(config).name.partition(".")[0] or "data", "dataset": {"path": config}}
    configs, folder = _start(config or {}, data, overrides, out)
    from tsflow.exploration.runner import run_exploration

    with closing(_executor(cache, jobs, None, observer)) as executor:
        return run_exploration(configs[0], data, folder, _own_report if report else None, executor)


def compare(*runs: Place | Run | Sequence[Place | Run], html: Place | None = None) -> Comparison:
    """What differs between runs, and their scores side by side. A sweep stands for its runs."""
    from tsflow.rundir.compare import compare_runs

    comparison = compare_runs([run for item in runs for run in _load_runs(item)])
    if html is not None:
        from tsflow.report.comparison import write_comparison_report

        write_comparison_report(comparison, Path(html))
    return comparison


def score(run: Place | Run | Sequence[Place | Run], data: Place | DataFrame | None = None) -> Rescored:
    """Score one run's forecasts, or many runs' together, against newer data.

    That is the newest run's own file as it is now, another file, or a DataFrame.
    """
    from tsflow.routine.rescore import rescore

    return rescore(_load_runs(run), _new_data(data))


def update(
    run: Place | Run,
    data: Place | DataFrame | None = None,
    out: Place | None = None,
    cache: Place | None = None,
    *,
    plugins: Sequence[type] = (),
    jobs: int | None = None,
    report: bool = True,
    observer: Observer | None = None,
) -> Run:
    """Fit a run's chosen model again on today's data and look ahead, with no backtest.

    `data` is the run's own file as it is now, another file, or a DataFrame. It must hold the history too.
    """
    earlier, data, folder = load_run(run), _new_data(data), None if out is None else Path(out)
    check_unused(folder)
    from tsflow.routine.update import update_run

    with closing(_executor(cache, jobs, None, observer)) as executor:
        return update_run(earlier, data, folder, listed(plugins), executor, _own_report if report else None)


def export(run: Place | Run, path: Place, *, wide: bool = False, force: bool = False) -> Path:
    """Write a run's forecast as .xlsx or .csv. `wide` gives a column a period; `force` replaces a file."""
    from tsflow.routine.export import export_run

    export_run(load_run(run), Path(path), wide, force)
    return Path(path)


def write_report(run: Place | Run, path: Place | None = None, series: str | Sequence[str] = ()) -> Path:
    """Write a run's report again, by default as NAME.html here. `series` are shown in full."""
    from tsflow.report import writing

    run = load_run(run)
    path = Path(path or f"{run.path.name}.html")
    writing.write_report(run, path, listed(series))
    return path


def _load_runs(runs: Place | Run | Sequence[Place | Run]) -> list[Run]:
    return [load_run(run) for run in ([runs] if isinstance(runs, str | PathLike | Run) else runs)]


def _new_data(data: Place | DataFrame | None) -> Path | DataFrame | None:
    if isinstance(data, str | PathLike):
        return Path(data)
    _check_frame(data)
    return data


def _check_frame(data: Any) -> None:
    if not (data is None or hasattr(data, "to_parquet")):
        raise InputError(
            f"data is a {type(data).__name__}.", "Pass a pandas DataFrame, or name a file in dataset.path."
        )


def _start(
    config: ConfigSource, data: Any, overrides: Overrides, out: Place | None, plugins: Sequence[type] = ()
) -> tuple[list[Config], Path | None]:
    from tsflow.config.loading import load_configs

    _check_frame(data)
    configs = load_configs(config, overrides, data is not None, listed(plugins))
    folder = None if out is None else Path(out)
    check_unused(folder)
    return configs, folder


def _executor(cache: Place | None, jobs: int | None, dask: str | None, observer: Observer | None) -> Executor:
    from tsflow.engine.cache import Cache
    from tsflow.engine.cluster import ClusterPool
    from tsflow.engine.executor import Executor
    from tsflow.engine.pools import LocalPool

    if jobs is not None and jobs < 1 and jobs != -1:
        raise InputError(
            f"{jobs} is not a number of workers.", "Give 1 or more, or -1 for all cores.", key="--jobs"
        )
    pool = ClusterPool(dask) if dask else LocalPool(None if jobs == -1 else jobs)
    return Executor(Cache(Path(cache or CACHE).absolute()), pool, observer or Observer())


def _own_report(folder: Path) -> None:
    write_report(folder, folder / "report.html")
