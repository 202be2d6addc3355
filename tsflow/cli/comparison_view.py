"""A comparison of runs on the terminal."""

import json
from typing import Any

from tsflow.cli.terminal import say, show_rows, show_table
from tsflow.rundir.compare import Comparison

MOST_RUN_COLUMNS = 4  # more do not fit 80 characters


def show_comparison(comparison: Comparison) -> None:
    numbers = {name: f"#{number}" for number, name in enumerate(comparison.names, 1)}
    if not comparison.swept:
        _show_differences(comparison, numbers)
    if comparison.swept or len(numbers) > MOST_RUN_COLUMNS:
        _show_winners(comparison, numbers)
    else:
        _show_side_by_side(comparison, numbers)
    say(f"\n{comparison.verdict}")


def _setting(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False).replace('"', "")


def _show_differences(comparison: Comparison, numbers: dict[str, str]) -> None:
    say("\n".join(f"{number} {name}" for name, number in numbers.items()), wrap=False)
    sections = {"config": comparison.config, "data": comparison.data, "versions": comparison.versions}
    for title, differences in sections.items():
        if differences:
            say()
            show_table(
                [title, *numbers.values()],
                ([key, *map(_setting, values)] for key, values in differences.items()),
            )
    if same := [title for title, differences in sections.items() if not differences]:
        say(f"\nNo difference in {', '.join(same)}.")
    say()


def _show_side_by_side(comparison: Comparison, numbers: dict[str, str]) -> None:
    """The change is that of each model's last run from its first."""
    metric = comparison.metric
    by_model: dict[str, dict[str, Any]] = {}
    for row in comparison.rows:
        line = by_model.setdefault(row["model"], {"model": row["model"]})
        line |= {f"{metric} {numbers[row['run']]}": row[metric], "change": row["change"]}
    show_rows(
        list(by_model.values()), ["model", *(f"{metric} {number}" for number in numbers.values()), "change"]
    )


def _show_winners(comparison: Comparison, numbers: dict[str, str]) -> None:
    winners = sorted(
        (row for row in comparison.rows if row["rank"] == 1),
        key=lambda row: (row["group"], row["overall_rank"] or 0),
    )
    lines = []
    for row in winners:
        index = comparison.names.index(row["run"])
        swept = {key: _setting(values[index]) for key, values in comparison.swept.items()}
        lines.append(row | swept | {"run": numbers[row["run"]], "winner": row["model"]})
    show_rows(lines, ["run", *comparison.swept, "winner", comparison.metric])
