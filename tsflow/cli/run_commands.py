"""The commands that take finished runs."""

from pathlib import Path
from typing import Annotated

import typer

from tsflow.cli.options import AsJson, CacheFolder, Jobs, NoReport, Out, Quiet, RunName
from tsflow.cli.terminal import say, show_json
from tsflow.core.errors import InputError

app = typer.Typer()
NewData = Annotated[
    Path | None, typer.Option("--data", metavar="FILE", help="The newer data. Default: the run's own file.")
]


@app.command()
def compare(
    runs: Annotated[list[str], typer.Argument(help="Runs or sweeps: paths, parts of names, or latest.")],
    as_json: AsJson = False,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write a report.")] = None,
) -> None:
    """Show what differs between runs, and their scores."""
    from tsflow import api
    from tsflow.cli.comparison_view import show_comparison

    comparison = api.compare(runs, html=html)
    show_json(comparison.to_dict()) if as_json else show_comparison(comparison)


@app.command()
def update(
    run: RunName,
    data: NewData = None,
    cache: CacheFolder = None,
    jobs: Jobs = None,
    out: Out = None,
    no_report: NoReport = False,
    quiet: Quiet = False,
) -> None:
    """Forecast from today's data with a run's chosen model."""
    from tsflow import api
    from tsflow.cli.progress import TerminalObserver
    from tsflow.cli.run_view import show_run

    show_run(
        api.update(run, data, out, cache, jobs=jobs, report=not no_report, observer=TerminalObserver(quiet))
    )


@app.command()
def score(
    runs: Annotated[list[str], typer.Argument(help="One run or many: paths, parts of names, or latest.")],
    data: NewData = None,
    as_json: AsJson = False,
) -> None:
    """Score past runs against the actuals that have arrived."""
    from tsflow import api
    from tsflow.cli.routine_view import show_rescored

    rescored = api.score(runs, data)
    show_json(rescored.to_dict()) if as_json else show_rescored(rescored)
    for warning in rescored.warnings:
        say(warning, error=True)


@app.command()
def export(
    run: RunName,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="An .xlsx or .csv file.")],
    wide: Annotated[bool, typer.Option("--wide", help="A row a series, and a column a period.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
) -> None:
    """Write a run's forecast as a workbook or a CSV file."""
    from tsflow import api

    say(f"Wrote {api.export(run, output, wide=wide, force=force)}.", wrap=False)


@app.command()
def report(
    run: RunName,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Default: the run's name, with .html."),
    ] = None,
    series: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Show this series in full. Repeatable.")
    ] = None,
) -> None:
    """Write a run's report again."""
    from tsflow import api

    say(f"Wrote {api.write_report(run, output, series or ())}.", wrap=False)


@app.command("list")
def list_command() -> None:
    """List the runs under runs/, oldest first."""
    from tsflow.cli.run_view import show_runs
    from tsflow.rundir.run import list_runs

    show_runs(list_runs())


@app.command()
def show(
    run: RunName,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="Show this model's coefficients.")] = None,
    series: Annotated[
        str | None, typer.Option(metavar="NAME", help="With --model: the series. Default: the first.")
    ] = None,
) -> None:
    """Show a run's leaderboard, or one model's coefficients."""
    from tsflow.cli.run_view import show_coefficients, show_run
    from tsflow.rundir.run import load_run

    if model is not None:
        show_coefficients(load_run(run), model, series)
    elif series is None:
        show_run(load_run(run))
    else:
        raise InputError("it picks whose coefficients to show.", "Add --model NAME.", key="--series")
