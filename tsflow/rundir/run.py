"""Reads a run directory."""

import html
import json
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

    from tsflow.rundir.facts import RunFacts

_TEXT_COLUMNS = ("model", "series", "group", "spec", "event", "level", "run")
_COUNT_COLUMNS = ("rank", "failed", "fold", "lead")


class Run:
    """A run, a sweep or an exploration. Its tables are DataFrames, read when first asked for."""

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

    @cached_property
    def facts(self) -> "RunFacts":
        """`info`, typed."""
        from tsflow.rundir.facts import RunFacts

        return RunFacts.model_validate(self.info)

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

        return yaml.safe_load(self._file("config.yaml").read_bytes())

    @cached_property
    def runs(self) -> list["Run"]:
        """A sweep's runs; for anything else, itself."""
        return [Run(self.path / name) for name in self.info["runs"]] if "runs" in self.info else [self]

    @cached_property
    def leaderboard(self) -> "DataFrame":
        """For a sweep, every run's rows, with the swept values."""
        return self.table("sweep.csv" if "runs" in self.info else "leaderboard.csv").to_pandas()

    @cached_property
    def leaderboard_aic(self) -> "DataFrame":
        return self._frame("leaderboard_aic.csv")

    @cached_property
    def forecast(self) -> "DataFrame":
        return self._frame("forecast.parquet")

    @cached_property
    def backtest(self) -> "DataFrame":
        return self._frame("backtest.parquet")

    @cached_property
    def scores(self) -> "DataFrame":
        return self._frame("scores.parquet")

    @cached_property
    def fits(self) -> "DataFrame":
        return self._frame("fits.parquet")

    @cached_property
    def fitted(self) -> "DataFrame":
        return self._frame("fitted.parquet")

    @cached_property
    def data(self) -> "DataFrame":
        return self._frame("data.parquet")

    @cached_property
    def impact(self) -> "DataFrame":
        return self._frame("impact.csv")

    def _frame(self, name: str) -> "DataFrame":
        """A sweep's tables are its runs', stacked, with a `run` column."""
        import pandas as pd

        if "runs" not in self.info:
            return self.table(name).to_pandas()
        frames = {run.path.name: run.table(name).to_pandas() for run in self.runs}
        return pd.concat(frames, names=["run"]).reset_index(level=0).reset_index(drop=True)

    def _file(self, name: str) -> Path:
        if not (self.path / name).is_file():
            problem = f"{self.path} has no {name} (kind: {self.info['kind']}, status: {self.status})."
            raise InputError(problem, "Name a finished run that has one; `tsflow list` shows them.")
        return self.path / name

    def table(self, name: str, **parquet_options: Any) -> "pa.Table":
        """Any of its Parquet or CSV files, with users' text as it was."""
        import pyarrow as pa
        import pyarrow.csv
        import pyarrow.parquet

        from tsflow.rundir.tables import unescaped

        if name.endswith(".parquet"):
            return pyarrow.parquet.read_table(self._file(name), partitioning=None, **parquet_options)
        types = dict.fromkeys(_TEXT_COLUMNS, pa.string()) | dict.fromkeys(_COUNT_COLUMNS, pa.int64())
        table = pyarrow.csv.read_csv(
            self._file(name),
            parse_options=pyarrow.csv.ParseOptions(newlines_in_values=True),
            convert_options=pyarrow.csv.ConvertOptions(column_types=types, null_values=[""]),
        )
        for index, field in enumerate(table.schema):
            if pa.types.is_string(field.type):
                table = table.set_column(index, field.name, unescaped(table[index]))
            elif field.name not in (*types, "time", *self.info.get("swept_keys", ())):
                table = table.set_column(index, field.name, table[index].cast(pa.float64(), safe=False))
        return table

    def __repr__(self) -> str:
        return f"<Run {self.path} ({self.status}) {self.info.get('verdict', self.info['kind'])}>"

    def _repr_html_(self) -> str:
        lines = [
            f"{self.info['name']} ({self.status}): {self.path}",
            self.info.get("verdict", ""),
            *self.warnings,
        ]
        parts = [f"<p>{html.escape(line)}</p>" for line in lines if line]
        if "findings" in self.info:
            parts.append(f"<pre>{html.escape(self.info['findings'])}</pre>")
        with suppress(InputError):
            parts.append(
                self.leaderboard.to_html(index=False, na_rep="", float_format="{:.4g}".format, max_rows=30)
            )
        return "\n".join(parts)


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
