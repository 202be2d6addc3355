"""A run on the terminal: its leaderboards, one model's coefficients, the list of runs."""

from itertools import groupby
from pathlib import Path

from tsflow.cli.comparison_view import show_changes, show_comparison
from tsflow.cli.terminal import cell, say, show_rows, show_scores, show_table
from tsflow.combine.hierarchy import TOTAL
from tsflow.core.errors import InputError, suggest
from tsflow.rundir.coefficients import coefficients
from tsflow.rundir.compare import compare_runs
from tsflow.rundir.run import Row, Run


def show_run(run: Run) -> None:
    if not run.info.keys() & {"findings", "runs", "verdict"}:
        raise InputError(f"{run.path} has no results to show (status: {run.status}).", "Name a finished run.")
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
        rows = run.rows("leaderboard.csv")
        last = ["p_vs_best", "failed"] if any(row["failed"] for row in rows) else ["p_vs_best"]
        show_scores(rows, [run.info["rank_by"], *run.config["metrics"]], last)
        _show_details(run, rows)
        say(f"\n{run.info['verdict']}")
    if run.has("totals.csv"):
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
        for group, members in groupby(run.rows("leaderboard_aic.csv"), lambda row: row["group"]):
            if len(ranked := list(members)) > 1:
                say(f"\nBest by AIC, of {len(ranked):,} that compare ({group}):")
                show_rows(ranked[:5], ["rank", "model", "spec", "aic", "delta"])
    if run.config["hierarchy"]:
        say(f"\n{run.winner} by level:")
        levels = [row for row in run.rows("scores_by_level.csv") if row["model"] == run.winner]
        show_rows(levels, ["level", *dict.fromkeys([run.info["rank_by"], "mase", "rmse"])])
    for name, members in groupby(run.rows("leaderboard_given.csv"), lambda row: row["given"]):
        ranked = list(members)
        say(f"\nOn the {ranked[0]['points']:,.0f} points that {name} covers:")
        show_scores(ranked, [run.info["rank_by"]], ["p_vs_best"])
    if effects := run.rows("impact.csv"):
        say("\nEffects of events, with 95% intervals:")
        show_rows(effects, ["event", "series", "effect", "effect_lo", "effect_hi", "percent"])


def _show_totals(run: Run) -> None:
    """Of one series, or of a hierarchy's total."""
    is_one = run.info["series"] == 1
    if not (is_one or run.config["hierarchy"]):
        return
    for file, title, names in (
        ("totals.csv", "Totals", ["period", "start", "end", "actual", "forecast"]),
        ("scenario_totals.csv", "Scenarios", ["scenario", "period", "start", "forecast"]),
    ):
        if rows := [row for row in run.rows(file) if is_one or row["series"] in (TOTAL, f"{TOTAL} (all)")]:
            interval = [name for name in rows[0] if name.startswith(("lo_", "hi_"))][:2]
            say(f"\n{title}, by {run.info['forecast_model']}:")
            show_rows(rows, [name for name in (*names, *interval, "change") if name in rows[0]])


def show_coefficients(run: Run, model: str, series: str | None) -> None:
    fit = _latest_fit(run, model, series)
    cutoff = cell(fit["cutoff"])
    say(f"{model} on {fit['series']}, fitted up to {cutoff}: {fit['spec']} ({fit['status']})\n")
    show_table(["parameter", "estimate", "std error", "z", "p"], coefficients(fit))
    if criteria := [
        f"{key} {fit[key]:.2f}" for key in ("loglik", "aic", "aicc", "bic") if fit[key] is not None
    ]:
        say("\n" + "  ".join(criteria))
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
