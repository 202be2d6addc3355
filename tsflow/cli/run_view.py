"""A run on the terminal: its leaderboards, one model's coefficients, its later score, the list of runs."""

import json
import math
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tsflow.cli.comparison_view import show_comparison
from tsflow.cli.terminal import MOST_ROWS, WIDTH, cell, say, show_rows, show_table
from tsflow.core.errors import InputError, suggest
from tsflow.rundir.compare import compare_runs
from tsflow.rundir.run import Run

if TYPE_CHECKING:
    from tsflow.routine.rescore import Rescored

Row = dict[str, Any]
WIDEST_LABEL = 30  # a longer one folds


def show_run(run: Run) -> None:
    if "findings" in run.info:
        say(run.info["findings"], wrap=False)
    elif "runs" in run.info:
        show_comparison(compare_runs([run]))
    elif not run.info["folds"]:
        say(run.info["verdict"])
    else:
        rows = run.table("leaderboard.csv").to_pylist()
        last = ["p_vs_best", "failed"] if any(row["failed"] for row in rows) else ["p_vs_best"]
        _show_scores(rows, [run.info["rank_by"], *run.config["metrics"]], last)
        _show_details(run, rows)
        say(f"\n{run.info['verdict']}")
    path = run.path.relative_to(Path.cwd()) if run.path.is_relative_to(Path.cwd()) else run.path
    say(f"\nRun directory: {path}", wrap=False)


def _show_scores(rows: list[Row], asked: list[str], last: list[str]) -> None:
    """The ranking metric, which is first in `asked`, then as many others as there is room for."""

    def width(name: str) -> int:
        return 2 + min(WIDEST_LABEL, max(len(name), *(len(cell(row[name])) for row in rows[:MOST_ROWS])))

    widest_interval = [name for name in rows[0] if name.startswith("coverage_")][-1:]
    columns = ["rank", "model", asked[0]]
    for name in (f"test_{asked[0]}", *asked, "mape", "mase", "rmse", *widest_interval, "smape"):
        if name in rows[0] and name not in columns and sum(map(width, [*columns, name, *last])) <= WIDTH:
            columns.append(name)
    show_rows(rows, [*columns, *last], highlight=0)


def _show_details(run: Run, rows: list[Row]) -> None:
    for quantile in run.config["forecast"]["quantiles"]:
        say()
        show_rows(
            rows, ["model", *(f"{name}_{quantile:g}" for name in ("breach", "kupiec", "christoffersen"))]
        )
    if run.info["series"] == 1:
        for group, members in groupby(run.table("leaderboard_aic.csv").to_pylist(), lambda row: row["group"]):
            if len(ranked := list(members)) > 1:
                say(f"\nBest by AIC, of {len(ranked):,} that compare ({group}):")
                show_rows(ranked[:5], ["rank", "model", "spec", "aic", "delta"])
    if run.config["hierarchy"]:
        say(f"\n{run.winner} by level:")
        levels = [row for row in run.table("scores_by_level.csv").to_pylist() if row["model"] == run.winner]
        show_rows(levels, ["level", *dict.fromkeys([run.info["rank_by"], "mase", "rmse"])])
    if (run.path / "impact.csv").exists():
        say("\nEffects of events, with 95% intervals:")
        show_rows(
            run.table("impact.csv").to_pylist(),
            ["event", "series", "effect", "effect_lo", "effect_hi", "percent"],
        )


def show_coefficients(run: Run, model: str, series: str | None) -> None:
    fit = _latest_fit(run, model, series)
    cutoff = str(fit["cutoff"]).removesuffix(" 00:00:00")
    say(f"{model} on {fit['series']}, fitted up to {cutoff}: {fit['spec']} ({fit['status']})\n")
    errors, rows = json.loads(fit["std_errors"] or "{}"), []
    for parameter, value in json.loads(fit["params"]).items():
        z = value / errors[parameter] if errors.get(parameter) and value is not None else math.nan
        rows.append([parameter, value, errors.get(parameter), z, math.erfc(abs(z) / math.sqrt(2))])
    show_table(["parameter", "estimate", "std error", "z", "p"], rows)
    if fit["loglik"] is not None:
        say(
            "\n"
            + "  ".join(
                f"{key} {fit[key]:.2f}" for key in ("loglik", "aic", "aicc", "bic") if fit[key] is not None
            )
        )
    if fit["message"]:
        say(fit["message"])
    if series is None and run.info["series"] > 1:
        say("This is the first series; --series picks another.")


def _latest_fit(run: Run, model: str, series: str | None) -> Row:
    if "models" not in run.info:
        raise InputError(
            f"{run.path.name} is not a single run.", "Name one that has a leaderboard of its own."
        )
    if model not in run.info["models"]:
        raise InputError(
            f"{model!r} is not a model of this run.", suggest(model, run.info["models"]), key="--model"
        )
    if series is None:
        series = run.table("scores.parquet", columns=["series"])["series"][0].as_py()
    fits = run.table("fits.parquet", filters=[("model", "=", model), ("series", "=", series)])
    if not fits.num_rows:
        raise InputError(
            f"{series!r} is not a series of this run.", "See its scores.parquet.", key="--series"
        )
    return fits.to_pylist()[-1]


def show_rescored(rescored: "Rescored") -> None:
    rows = rescored.rows
    _show_scores(rows, [rescored.rank_by], [f"backtest_{rescored.rank_by}"])
    say(f"\n{rescored.points:,} forecast points have an actual, and {rescored.pending:,} do not yet.")
    for row in rows:
        if row["model"] == rescored.chosen:
            say(f"The run's choice, {rescored.chosen}, came {row['rank']} of {len(rows)}.")


def show_runs(runs: list[Run]) -> None:
    """Not as a table, which would fold the names that users copy from here."""
    if not runs:
        say("No runs under runs/ yet.")
    width = max((len(run.path.name) for run in runs), default=0)
    for run in runs:
        outcome = (
            f"{run.winner}, {run.info['rank_by']} {cell(run.info['score'])}"
            if run.winner
            else run.info["kind"]
        )
        say(f"{run.path.name:{width}}  {run.status:11}  {outcome}", wrap=False)
