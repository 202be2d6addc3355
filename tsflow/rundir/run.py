"""Reads a run directory."""

import html
import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tsflow.core.errors import InputError, listing
from tsflow.rundir.folder import FORMAT, RUNS

if TYPE_CHECKING:
    import pyarrow as pa
    from pandas import DataFrame
    from plotly.graph_objects import Figure

Row = dict[str, Any]


def _table(name: str) -> "cached_property[DataFrame]":
    return cached_property(lambda run: run._frame(name))


class Run:
    """A run, a sweep or an exploration. Its tables are DataFrames, read when first asked for."""

    leaderboard_aic = _table("leaderboard_aic.csv")
    forecast = _table("forecast.parquet")
    backtest = _table("backtest.parquet")
    scores = _table("scores.parquet")
    fits = _table("fits.parquet")
    fitted = _table("fitted.parquet")
    data = _table("data.parquet")
    series = _table("series.parquet")
    impact = _table("impact.csv")
    totals = _table("totals.csv")
    scenarios = _table("scenarios.parquet")
    drivers = _table("drivers.parquet")
    changes = _table("changes.csv")

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = Path(path).absolute()
        try:
            self.info: dict[str, Any] = json.loads((self.path / "run.json").read_bytes())
            is_newer = self.info["format"] > FORMAT
        except (OSError, ValueError, KeyError, TypeError):
            raise InputError(
                f"{path} is not a run directory: it has no readable run.json.", "See `tsflow list`."
            ) from None
        if is_newer:
            raise InputError(
                f"{path} has format {self.info['format']}, and this tsflow reads {FORMAT}.", "Upgrade tsflow."
            )

    @property
    def status(self) -> str:
        return self.info["status"]

    @property
    def warnings(self) -> list[str]:
        return self.info["warnings"]

    @property
    def winner(self) -> str | None:
        return self.info.get("winner")

    @cached_property
    def config(self) -> dict[str, Any]:
        """The resolved experiment. Its paths are relative to the run directory."""
        import yaml

        loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)  # ten times as fast, where PyYAML has it
        return yaml.load(self._file("config.yaml").read_bytes(), loader)

    @cached_property
    def runs(self) -> list["Run"]:
        """A sweep's runs; for anything else, itself."""
        return [Run(self.path / name) for name in self.info["runs"]] if "runs" in self.info else [self]

    @cached_property
    def leaderboard(self) -> "DataFrame":
        """For a sweep, every run's rows, with the swept values."""
        return self.table("sweep.csv" if "runs" in self.info else "leaderboard.csv").to_pandas()

    @cached_property
    def summary(self) -> "DataFrame":
        """Of a sweep over data sets: each model's mean rank, win rate and skill."""
        return self.table("summary.csv").to_pandas()

    def has(self, name: str) -> bool:
        """Whether the directory holds this file."""
        return (self.path / name).is_file()

    def _frame(self, name: str) -> "DataFrame":
        """A sweep's tables are its runs', stacked, with a `run` column."""
        import pandas as pd

        if "runs" not in self.info:
            return self.table(name).to_pandas()
        frames = {run.path.name: run.table(name).to_pandas() for run in self.runs}
        return pd.concat(frames, names=["run"]).reset_index(level=0).reset_index(drop=True)

    def _file(self, name: str) -> Path:
        if not self.has(name):
            problem = f"{self.path} has no {name} (kind: {self.info['kind']}, status: {self.status})."
            raise InputError(problem, "Name a finished run that has one; `tsflow list` shows them.")
        return self.path / name

    def table(self, name: str, **parquet_options: Any) -> "pa.Table":
        """Any of its Parquet or CSV files, with users' text as it was. The suffix may be left out."""
        import pyarrow.parquet

        from tsflow.rundir.tables import read_csv

        if not Path(name).suffix:
            name += ".parquet" if self.has(f"{name}.parquet") else ".csv"
        if name.endswith(".parquet"):
            return pyarrow.parquet.read_table(self._file(name), partitioning=None, **parquet_options)
        return read_csv(self._file(name), self.info.get("swept_keys", ()))

    def rows(self, name: str) -> list[Row]:
        """Those of a small table, or none if the run lacks it."""
        return self.table(name).to_pylist() if self.has(name) else []

    def plot(self, series: str | None = None) -> "Figure":
        """The report's chart of one series' history and forecast; by default the largest series'."""
        from tsflow.report.plot import forecast_figure

        return forecast_figure(self, series)

    def __repr__(self) -> str:
        return f"<Run {self.path} ({self.status}) {self.info.get('verdict', self.info['kind'])}>"

    def _repr_html_(self) -> str:
        lines = f"{self.info['name']} ({self.status}): {self.path}", self.info.get("verdict")
        parts = [f"<p>{html.escape(line)}</p>" for line in lines if line]
        if "findings" in self.info:
            parts.append(f"<pre>{html.escape(self.info['findings'])}</pre>")
        if self.has("summary.csv"):
            parts.append(html_table(self.summary))
        elif "update" in self.info:
            parts.append(html_table(self.info["update"]["changes"]["largest"]))
        elif self.has("sweep.csv") or (self.has("leaderboard.csv") and self.info["folds"]):
            parts.append(html_table(self.leaderboard))
        parts += [f"<p>Warning: {html.escape(warning)}</p>" for warning in self.warnings]
        return html_block(parts)


def data_files(config: dict[str, Any]) -> Iterator[tuple[dict[str, Any], str]]:
    """Each section of a resolved config that names a data file, with the key that does."""
    places = [(config["dataset"], "path"), (config["dataset"], "future")]
    places += [(scenario, "future") for scenario in config.get("scenarios", {}).values()]
    places += [(model, "path") for model in (config["models"] or {}).values() if model["type"] == "given"]
    return ((section, key) for section, key in places if section.get(key))


def html_block(parts: Iterable[str]) -> str:
    """For a notebook, which would otherwise set text between two dollar signs as mathematics."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def html_table(rows: "DataFrame | list[Row]") -> str:
    """Without its empty columns, and with a note where it is cut."""
    import pandas as pd

    table = pd.DataFrame(rows).dropna(axis=1, how="all")
    shown = table.to_html(
        index=False, na_rep="", float_format="{:.5g}".format, max_rows=30, show_dimensions="truncate"
    )
    return "" if table.empty else shown


def list_runs() -> list[Run]:
    """Those under runs/, oldest first."""
    runs = []
    for path in RUNS.glob("*/run.json"):
        with suppress(InputError):
            runs.append(Run(path.parent))
    return sorted(runs, key=lambda run: run.info["created"])


def load_run(run: "str | PathLike[str] | Run") -> Run:
    """From a path, a unique part of a name under runs/, or `latest`: the newest run that finished."""
    if isinstance(run, Run):
        return run
    if (Path(run) / "run.json").exists():
        return Run(run)
    text, runs = str(run), list_runs()
    if text == "latest":
        matches = [run for run in runs if run.status == "done" and run.info["kind"] != "explore"][-1:]
    else:
        matches = [run for run in runs if text == run.path.name] or [
            run for run in runs if text in run.path.name
        ]
    if len(matches) > 1:
        raise InputError(
            f"{text!r} fits {len(matches)} runs: {listing([run.path.name for run in matches])}.",
            "Give more of the name.",
        )
    if not matches:
        raise InputError(f"there is no run {text!r}, as a directory or under {RUNS}/.", "See `tsflow list`.")
    return matches[0]
