"""What each command prints."""

import json
import math
import os
from collections import Counter
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tsflow.cli.terminal import cell, say, show_table
from tsflow.core.errors import InputError, suggest
from tsflow.rundir.run import Run

if TYPE_CHECKING:
    from tsflow.api import Plan
    from tsflow.pipeline.rescore import Rescored
    from tsflow.rundir.compare import Comparison

MOST_ROWS = 20
MOST_STEPS = 60
MOST_RUN_COLUMNS = 4
Row = dict[str, Any]


def short_path(path: Path) -> str:
    return os.path.relpath(path) if path.is_relative_to(Path.cwd()) else str(path)


def show_run(run: Run) -> None:
    if "findings" in run.info:
        say(run.info["findings"], wrap=False)
    elif "runs" in run.info:
        from tsflow.rundir.compare import compare_runs

        show_comparison(compare_runs([run]))
    else:
        rows = run.table("leaderboard.csv").to_pylist()
        _show_scores(
            rows,
            run.info["rank_by"],
            ["p_vs_best", *(["failed"] if any(row["failed"] for row in rows) else [])],
        )
        _show_details(run, rows)
        say(f"\n{run.info['verdict']}")
    say(f"\nRun directory: {short_path(run.path)}", wrap=False)


def _show_scores(rows: list[Row], rank_by: str, last: list[str]) -> None:
    """The ranking metric first, then the others that there is room for."""
    from tsflow.evaluation.metrics import OPTIONAL

    coverage = [name for name in rows[0] if name.startswith("coverage_")][-1:]
    wanted = [rank_by, f"test_{rank_by}", *OPTIONAL, "mcs", "mape", "mase", "rmse", *coverage, "smape"]
    columns, room = (
        [],
        70 - min(30, max(len(row["model"]) for row in rows)) - sum(len(name) + 2 for name in last),
    )
    for name in (name for name in dict.fromkeys(wanted) if name in rows[0]):
        room -= 2 + max(len(name), *(len(cell(row[name])) for row in rows[:MOST_ROWS]))
        columns += [name] if room >= -4 or not columns else []
    _show_rows(rows, ["rank", "model", *columns, *last], highlight=0)


def _show_rows(rows: list[Row], columns: list[str], highlight: int | None = None) -> None:
    show_table(columns, ([row.get(name) for name in columns] for row in rows[:MOST_ROWS]), highlight)
    if len(rows) > MOST_ROWS:
        say(f"... and {len(rows) - MOST_ROWS:,} more")


def _show_details(run: Run, rows: list[Row]) -> None:
    for name in (name for name in rows[0] if name.startswith("breach_")):
        say()
        _show_rows(
            rows, ["model", name, name.replace("breach", "kupiec"), name.replace("breach", "christoffersen")]
        )
    if run.info["series"] == 1:
        for group, members in groupby(run.table("leaderboard_aic.csv").to_pylist(), lambda row: row["group"]):
            if len(ranked := list(members)) > 1:
                say(f"\nBy AIC, among {group}:")
                _show_rows(ranked[:5], ["rank", "model", "spec", "aic", "delta"])
    if (run.path / "scores_by_level.csv").exists():
        say(f"\n{run.winner} by level:")
        levels = [row for row in run.table("scores_by_level.csv").to_pylist() if row["model"] == run.winner]
        _show_rows(levels, ["level", *dict.fromkeys([run.info["rank_by"], "mase", "rmse"])])
    if (run.path / "impact.csv").exists():
        say("\nEffects of events, with 95% intervals:")
        _show_rows(
            run.table("impact.csv").to_pylist(),
            ["event", "series", "effect", "effect_lo", "effect_hi", "percent"],
        )


def show_coefficients(run: Run, model: str, series: str | None) -> None:
    if model not in (labels := run.info.get("models", {})):
        raise InputError(
            f"{model!r} is not a model of this run.",
            suggest(model, labels) if labels else "Name one run.",
            key="--model",
        )
    fits = run.table(
        "fits.parquet", filters=[("model", "=", model), *([("series", "=", series)] if series else [])]
    )
    if not fits.num_rows:
        raise InputError(
            f"{series!r} is not a series of this run.", "See its scores.parquet.", key="--series"
        )
    name = fits["series"][0].as_py()
    fit = fits.filter([one == name for one in fits["series"].to_pylist()]).to_pylist()[-1]
    say(
        f"{model} on {name}, fitted up to {str(fit['cutoff']).removesuffix(' 00:00:00')}: {fit['spec']} ({fit['status']})"
    )
    errors, rows = json.loads(fit["std_errors"] or "{}"), []
    for parameter, value in json.loads(fit["params"]).items():
        z = value / errors[parameter] if errors.get(parameter) and value is not None else math.nan
        rows.append([parameter, value, errors.get(parameter), z, math.erfc(abs(z) / math.sqrt(2))])
    show_table(["parameter", "estimate", "std error", "z", "p"], rows)
    say(
        "  ".join(f"{key} {fit[key]:.2f}" for key in ("loglik", "aic", "aicc", "bic") if fit[key] is not None)
    )
    say(
        fit["message"]
        or ("" if series or run.info["series"] == 1 else "This is the first series; --series picks another.")
    )


def show_plan(plan: "Plan") -> None:
    for index, run in enumerate(plan.runs):
        if len(plan.runs) > 1:
            say(f"\n== {run['name']}")
        if not index or run["reading"] != plan.runs[index - 1]["reading"]:
            say("\n".join([*run["reading"], ""]))
            folds = run["folds"] if len(run["folds"]) <= 8 else [*run["folds"][:3], *run["folds"][-3:]]
            rows = (
                [fold["fold"], fold["cutoff"], f"{fold['first']} to {fold['last']}", "test" * fold["test"]]
                for fold in folds
            )
            show_table(["fold", "trains up to", "scores", ""], rows)
            say()
        if len(steps := run["steps"]) <= MOST_STEPS:
            show_table(["step", "state"], ([step["name"], step["reason"] or "cached"] for step in steps))
        else:
            counts = Counter((step["kind"], step["reason"] or "cached") for step in steps)
            show_table(["kind", "state", "steps"], ([*key, count] for key, count in counts.items()))
            say("--json lists every step.")
        for warning in run["warnings"]:
            say(warning, error=True)


def show_comparison(comparison: "Comparison") -> None:
    names, metric = comparison.names, comparison.metric
    numbers = [f"#{number}" for number in range(1, len(names) + 1)]
    if not comparison.swept:
        say("\n".join(f"{number} {name}" for number, name in zip(numbers, names, strict=True)), wrap=False)
        for title, differences in (
            ("config", comparison.config),
            ("data", comparison.data),
            ("versions", comparison.versions),
        ):
            say(f"\nNo difference in {title}." if not differences else "")
            if differences:
                rows = [
                    [key, *(json.dumps(value, ensure_ascii=False).strip('"') for value in values)]
                    for key, values in differences.items()
                ]
                show_table([title, *numbers], rows)
        say()
    if len(names) <= MOST_RUN_COLUMNS and not comparison.swept:
        by_model: dict[str, dict[str, Row]] = {}
        for row in comparison.rows:
            by_model.setdefault(row["model"], {})[row["run"]] = row
        table = [
            {
                "model": model,
                **{
                    f"{metric} {number}": runs.get(name, {}).get(metric)
                    for number, name in zip(numbers, names, strict=True)
                },
                "change": runs.get(names[-1], {}).get("change"),
            }
            for model, runs in by_model.items()
        ]
        _show_rows(table, list(table[0]))
    else:
        values = dict(zip(names, zip(*comparison.swept.values(), strict=True), strict=False))
        winners = [
            row | dict(zip(comparison.swept, map(_setting, values.get(row["run"], ())), strict=False))
            for row in comparison.rows
            if row["rank"] == 1
        ]
        winners.sort(key=lambda row: (row["group"], row["overall_rank"] or 0))
        say("Each run's winner:")
        _show_rows(
            [row | {"run": row["run"].partition("-")[0]} if comparison.swept else row for row in winners],
            ["run", *comparison.swept, "model", metric],
        )
    say(f"\n{comparison.verdict}")


def _setting(value: Any) -> Any:
    from tsflow.config.expansion import compact

    return value if type(value) in (int, float) else compact(value)


def show_rescored(rescored: "Rescored") -> None:
    _show_scores(rescored.rows, rescored.rank_by, [f"backtest_{rescored.rank_by}"])
    place = next((row["rank"] for row in rescored.rows if row["model"] == rescored.chosen), None)
    chosen = f" The run's choice, {rescored.chosen}, came {place} of {len(rescored.rows)}." if place else ""
    say(f"\n{rescored.points:,} forecast points have an actual, and {rescored.pending:,} do not yet.{chosen}")


def show_runs(runs: list[Run]) -> None:
    if not runs:
        say("No runs under runs/ yet.")
        return
    width = max(len(run.path.name) for run in runs)
    for run in runs:  # a name must stay on one line, to be copied
        what = run.winner or {
            "sweep": f"sweep of {len(run.info.get('runs', ()))}",
            "explore": "exploration",
        }.get(run.info["kind"], "")
        score = run.info.get("score")
        say(
            f"{run.path.name:{width}}  {run.status:11} {what}"
            + (f"  {run.info['rank_by']} {cell(score)}" if score is not None else ""),
            wrap=False,
        )


def show_models(name: str | None) -> None:
    from tsflow.config.reference import option_rows, own_options, summary
    from tsflow.models.base import Model
    from tsflow.models.registry import MODELS

    if name is not None:
        if name not in MODELS.names():
            raise InputError(f"unknown model type {name!r}.", suggest(name, MODELS.names()))
        say(f"{name}: {summary(MODELS[name])}\n")
        for option, values, default, text in (
            *option_rows(MODELS[name]),
            *(option_rows(Model) if issubclass(MODELS[name], Model) else ()),
        ):
            say(f"{option} ({values}{f'; default {default}' if default else ''}): {text}")
        return
    rows = []
    for type_name in MODELS.names():
        cls = MODELS[type_name]
        notes = [
            note
            for flag, note in (
                ("takes_regressors", "Takes regressors."),
                ("takes_past", "Takes past regressors."),
                ("extra", "An optional extra."),
            )
            if getattr(cls, flag, False)
        ]
        rows.append([type_name, " ".join([summary(cls), *notes]), ", ".join(own_options(cls))])
    show_table(["type", "what it does", "options"], rows)
    say(
        f"\nAll but ensemble also take {', '.join(own_options(Model))} and grid. `tsflow models TYPE` explains a type's options."
    )
