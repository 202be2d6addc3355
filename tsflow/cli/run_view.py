"""A run on the terminal: its leaderboards, one model's coefficients, the list of runs."""

import json
import math
from itertools import groupby
from pathlib import Path
from typing import Any

from tsflow.cli.comparison_view import show_changes, show_comparison
from tsflow.cli.terminal import cell, say, show_rows, show_scores, show_table
from tsflow.combine.hierarchy import TOTAL
from tsflow.core.errors import InputError, suggest
from tsflow.rundir.compare import compare_runs
from tsflow.rundir.run import Run

Row = dict[str, Any]


def show_run(run: Run) -> None:
    if "findings" in run.info:
        say(run.info["findings"], wrap=False)
    elif "runs" in run.info:
        show_comparison(compare_runs([run]))
    elif "update" in run.info:
        say(f"The forecast against that of {run.info['update']['of']}:")
        show_changes(run.info["update"]["changes"])
        say(f"\n{run.info['verdict']}")
    elif not run.info["folds"]:
        say(run.info["verdict"])
    else:
        rows = run.table("leaderboard.csv").to_pylist()
        last = ["p_vs_best", "failed"] if any(row["failed"] for row in rows) else ["p_vs_best"]
        show_scores(rows, [run.info["rank_by"], *run.config["metrics"]], last)
        _show_details(run, rows)
        say(f"\n{run.info['verdict']}")
    _show_totals(run)
    path = run.path.relative_to(Path.cwd()) if run.path.is_relative_to(Path.cwd()) else run.path
    say(f"\nRun directory: {path}", wrap=False)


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
    if run.has("leaderboard_given.csv"):
        for name, members in groupby(
            run.table("leaderboard_given.csv").to_pylist(), lambda row: row["given"]
        ):
            ranked = list(members)
            say(f"\nOn the {ranked[0]['points']:,.0f} points that {name} covers:")
            show_scores(ranked, [run.info["rank_by"]], ["p_vs_best"])
    if run.has("impact.csv"):
        say("\nEffects of events, with 95% intervals:")
        show_rows(
            run.table("impact.csv").to_pylist(),
            ["event", "series", "effect", "effect_lo", "effect_hi", "percent"],
        )


def _show_totals(run: Run) -> None:
    """Of one series, or of a hierarchy's total."""
    if not run.has("totals.csv") or (run.info["series"] > 1 and not run.config["hierarchy"]):
        return
    for file, title in (("totals.csv", "Totals"), ("scenario_totals.csv", "Scenarios")):
        if run.has(file) and (table := run.table(file)).num_rows:
            rows = [
                row
                for row in table.to_pylist()
                if run.info["series"] == 1 or row["series"] in (TOTAL, f"{TOTAL} (all)")
            ]
            interval = [name for name in table.column_names if name[:3] in ("lo_", "hi_")][:2]
            columns = ["scenario", "period", "start", "end", "actual", "forecast", *interval, "change"]
            hidden = ("end", "actual") if "scenario" in table.column_names else ()
            say(f"\n{title}, by {run.info['forecast_model']}:")
            show_rows(rows, [name for name in columns if name in table.column_names and name not in hidden])


def show_coefficients(run: Run, model: str, series: str | None) -> None:
    fit = _latest_fit(run, model, series)
    cutoff = cell(fit["cutoff"])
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
        series = run.table("fits.parquet", columns=["series"])["series"][0].as_py()
    fits = run.table("fits.parquet", filters=[("model", "=", model), ("series", "=", series)])
    if not fits.num_rows:
        raise InputError(
            f"{series!r} is not a series of this run.", "See its scores.parquet.", key="--series"
        )
    return fits.to_pylist()[-1]


def show_runs(runs: list[Run]) -> None:
    """Not as a table, which would fold the names that users copy from here."""
    if not runs:
        say("No runs under runs/ yet.")
    width = max((len(run.path.name) for run in runs), default=0)
    for run in runs:
        outcome = (
            f"{run.winner}, {run.info['rank_by']} {cell(run.info['score'])}"
            if run.winner
            else f"update, up to {run.info['last']}"
            if "update" in run.info
            else run.info["kind"]
        )
        say(f"{run.path.name:{width}}  {run.status:11}  {outcome}", wrap=False)
