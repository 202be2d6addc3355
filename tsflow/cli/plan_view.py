"""A plan on the terminal."""

from collections import Counter
from typing import Any

from tsflow.api import Plan
from tsflow.cli.terminal import say, show_table

# Longer lists are summarised, so that a plan stays about two screens long.
MOST_FOLDS = 8
MOST_STEPS = 60


def show_plan(plan: Plan) -> None:
    shown_reading = None
    for run in plan.runs:
        if len(plan.runs) > 1:
            say(f"\n== {run['name']}")
        if run["reading"] != shown_reading:
            shown_reading = run["reading"]
            say("\n".join([*run["reading"], ""]))
            _show_folds(run["folds"])
        _show_steps(run["steps"])
        for warning in run["warnings"]:
            say(warning, error=True)
    say(f"\n{plan.outlook}")


def _show_folds(folds: list[dict[str, Any]]) -> None:
    rows = [
        [
            fold["fold"],
            fold["cutoff"],
            f"{fold['first']} to {fold['last']}{' (test)' if fold['test'] else ''}",
        ]
        for fold in folds
    ]
    if len(rows) > MOST_FOLDS:
        rows = [*rows[:3], [None, "...", "..."], *rows[-3:]]
    show_table(["fold", "trains up to", "scores"], rows)
    say()


def _show_steps(steps: list[dict[str, Any]]) -> None:
    if len(steps) <= MOST_STEPS:
        show_table(["step", "state"], ([step["name"], step["reason"] or "cached"] for step in steps))
        return
    counts = Counter((step["kind"], step["reason"] or "cached") for step in steps)
    show_table(["kind", "state", "steps"], ([*key, count] for key, count in counts.items()))
    say("--json lists every step.")
