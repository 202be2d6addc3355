"""The commands. Each imports what it needs in its body, so that `--help` is quick."""

import gc
import os
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from tsflow import __version__
from tsflow.cli import run_commands
from tsflow.cli.options import AsJson, CacheFolder, Config, Jobs, NoReport, Out, Quiet, Settings
from tsflow.cli.terminal import say, show_json
from tsflow.core.errors import InputError, TsflowError

SCHEMA_FILE = "tsflow.schema.json"

app = typer.Typer(
    help="Forecasting experiments from one YAML file.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
cache_app = typer.Typer(help="Look after the cache of steps.", no_args_is_help=True)
app.add_typer(run_commands.app)
app.add_typer(cache_app, name="cache")


def _print_version(wanted: bool) -> None:
    if wanted:
        say(f"tsflow {__version__}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


@app.command()
def run(
    config: Config,
    settings: Settings = None,
    cache: CacheFolder = None,
    jobs: Jobs = None,
    out: Out = None,
    no_report: NoReport = False,
    quiet: Quiet = False,
    dask: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run every fit on this Dask cluster.")
    ] = None,
) -> None:
    """Run an experiment and print its leaderboard."""
    from tsflow import api
    from tsflow.cli.progress import TerminalObserver
    from tsflow.cli.run_view import show_run

    observer, overrides = TerminalObserver(quiet), settings or ()
    done = api.run(
        config,
        None,
        out,
        cache,
        overrides=overrides,
        jobs=jobs,
        report=not no_report,
        dask=dask,
        observer=observer,
    )
    show_run(done)


@app.command()
def plan(
    config: Config,
    settings: Settings = None,
    cache: CacheFolder = None,
    jobs: Jobs = None,
    as_json: AsJson = False,
) -> None:
    """Check a config and its data, and show what would run."""
    from tsflow import api
    from tsflow.cli.plan_view import show_plan

    planned = api.plan(config, None, cache, overrides=settings or (), jobs=jobs)
    show_json(planned.to_dict()) if as_json else show_plan(planned)


@app.command()
def init(
    data: Annotated[Path | None, typer.Argument(help="The data file.")] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Default: the data's name, with .yaml."),
    ] = None,
    time: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="The time column. Repeatable.")
    ] = None,
    target: Annotated[str | None, typer.Option(metavar="COLUMN", help="The column to forecast.")] = None,
    id: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="A column that tells series apart. Repeatable.")
    ] = None,
    example: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Start from a bundled data set, such as air_passengers."),
    ] = None,
) -> None:
    """Write a commented config for a data file."""
    from tsflow.config.reference import json_schema
    from tsflow.data.starter import starter_config
    from tsflow.rundir.folder import slug, to_json

    if (data is None) == (example is None):
        raise InputError(
            "init needs a data file or an example, and not both.", "Try: tsflow init --example air_passengers"
        )
    output = output or Path(f"{slug(data.name.partition('.')[0] if data else str(example))}.yaml")
    if output.exists():
        raise InputError(f"{output} exists already.", "Name another file with -o, or delete it.")
    text = starter_config(
        data, example=example, time=time, target=target, id=id, config_folder=output.resolve().parent
    )
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_text(f"# yaml-language-server: $schema={SCHEMA_FILE}\n{text}", encoding="utf-8")
    output.with_name(SCHEMA_FILE).write_text(to_json(json_schema()), encoding="utf-8")
    say(f"{text}\nWrote {output}, and {SCHEMA_FILE} for editors. Next: tsflow run {output}", wrap=False)


@app.command()
def explore(
    config: Annotated[
        Path, typer.Argument(metavar="CONFIG_OR_DATA", help="An experiment's YAML file, or a data file.")
    ],
    settings: Settings = None,
    cache: CacheFolder = None,
    jobs: Jobs = None,
    out: Out = None,
    no_report: NoReport = False,
    quiet: Quiet = False,
) -> None:
    """Diagnose the series, and suggest transforms and models."""
    from tsflow import api
    from tsflow.cli.progress import TerminalObserver
    from tsflow.cli.run_view import show_run

    observer, overrides = TerminalObserver(quiet, "series"), settings or ()
    done = api.explore(
        config,
        None,
        out,
        overrides=overrides,
        cache=cache,
        jobs=jobs,
        report=not no_report,
        observer=observer,
    )
    show_run(done)


@app.command()
def models(type: Annotated[str | None, typer.Argument(help="Explain this type's options.")] = None) -> None:
    """List the model types and their options."""
    from tsflow.cli.models_view import show_type, show_types

    show_types() if type is None else show_type(type)


@app.command()
def schema(
    markdown: Annotated[bool, typer.Option("--markdown", help="Print reference tables instead.")] = False,
) -> None:
    """Print the JSON Schema of a config, for editors."""
    from tsflow.config import reference

    say(reference.markdown(), wrap=False) if markdown else show_json(reference.json_schema())


@cache_app.command()
def prune(
    cache: CacheFolder = None,
    days: Annotated[
        float, typer.Option("--older-than", metavar="DAYS", min=0, help="Keep entries used since.")
    ] = 0,
) -> None:
    """Delete cached steps: all, or those unused for some days. Runs are not touched."""
    from tsflow.engine.cache import Cache
    from tsflow.rundir.folder import CACHE

    files, size = Cache(cache or CACHE).prune(days)
    say(f"Deleted {files:,} files ({size / 1e6:,.1f} MB) from {cache or CACHE}.")


def exit_status(arguments: list[str]) -> int:
    """Run one command. A user's mistake is a message, never a traceback."""
    try:
        app(arguments, prog_name="tsflow")
    except SystemExit as stop:
        return int(stop.code or 0)
    except TsflowError as error:
        say(str(error), error=True, wrap=False)
        return error.exit_status
    except OSError as error:
        say(f"{error.filename or 'tsflow'}: {error.strerror or error}.", error=True, wrap=False)
        return 1
    return 0


def main() -> None:
    from tsflow.engine.isolation import RARE_COLLECTIONS, THREAD_LIMITS

    gc.set_threshold(RARE_COLLECTIONS)
    os.environ.update(dict.fromkeys(THREAD_LIMITS, "1"))  # parallel work is done by processes
    for interruption in (signal.SIGINT, signal.SIGTERM):
        signal.signal(interruption, signal.default_int_handler)
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup ignores it
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    status = exit_status(sys.argv[1:])
    gc.freeze()  # spares the interpreter a last scan on its way out
    sys.exit(status)
