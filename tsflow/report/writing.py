"""Writes the report of any kind of run directory."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from tsflow.core.errors import InputError
from tsflow.report.page import write_page
from tsflow.rundir.run import Run


def write_report(run: Run, path: Path, series: Sequence[str] = ()) -> None:
    """`series` are shown in full, in place of the usual choice, and the page opens on the first."""
    # A run writes its own report before it is marked as done, and a sweep's shows which of its runs failed.
    if not any(run.info.get(key) for key in ("winner", "forecast_model", "findings", "runs")):
        raise InputError(
            f"{run.path} has no results to report (status: {run.status}).", "Name a finished run."
        )
    if run.info["kind"] == "explore":
        from tsflow.report.explore import explore_page

        write_page(partial(explore_page, run, series), path)
    elif run.info["kind"] == "sweep":
        from tsflow.report.comparison import write_comparison_report
        from tsflow.rundir.compare import compare_runs

        if series:
            repair = f"Name one of its runs, such as {run.runs[0].path}."
            raise InputError("a sweep's report shows no series.", repair, key="--series")
        write_comparison_report(compare_runs([run]), path)
    else:
        from tsflow.report.run import run_page

        write_page(partial(run_page, run, series), path)
