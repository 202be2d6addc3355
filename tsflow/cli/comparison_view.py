"""A comparison of runs on the terminal."""

from typing import Any

from tsflow.cli.terminal import say, show_rows, show_table
from tsflow.core.options import compact
from tsflow.rundir.compare import Comparison

MOST_RUN_COLUMNS = 4  # more do not fit 80 characters


def show_comparison(comparison: Comparison) -> None:
    numbers = comparison.numbers
    if not comparison.swept:
        _show_differences(comparison)
    if comparison.swept or len(numbers) > MOST_RUN_COLUMNS:
        _show_winners(comparison)
    else:
        _show_side_by_side(comparison)
    for row in comparison.forecasts:
        say(f"\nThe forecast of {numbers[row['run']]} ({row['model']}) against that of #1:")
        show_changes(row)
    say(f"\n{comparison.verdict}")
    if comparison.summary:
        _show_summary(comparison)


def show_changes(changes: dict[str, Any]) -> None:
    """`changes` is from `describe_changes`."""
    if not changes["largest"]:
        say(
            f"All {changes['points']:,} shared points are the same."
            if changes["points"]
            else "They share no point."
        )
        return
    if changes["percent"] is not None:
        say(
            f"The {changes['points']:,} shared points moved by {changes['moved_percent']:.1f}% "
            f"on average, and their sum by {changes['percent']:+.1f}%."
        )
    say("Summed by series, with the largest change first:")
    show_rows(changes["largest"], ["series", "before", "forecast", "change", "percent"])


def _show_summary(comparison: Comparison) -> None:
    rows = comparison.summary
    metrics = " or ".join(dict.fromkeys(run.info["rank_by"].upper() for run in comparison.runs))
    say(f"\nOver {rows[0]['data_sets']:,} data sets, by {metrics}, with 95% bootstrap intervals:")
    statistics = ("mean_rank", "win_rate", "skill")
    lines = [
        row
        | {name: f"{row[name]:.2f} [{row[f'{name}_lo']:.2f}, {row[f'{name}_hi']:.2f}]" for name in statistics}
        for row in rows
    ]
    show_rows(
        lines,
        ["model", *statistics, *(name for name in ("failed", "absent") if any(row[name] for row in rows))],
    )


def _show_differences(comparison: Comparison) -> None:
    numbers = comparison.numbers
    say("\n".join(f"{number} {name}" for name, number in numbers.items()), wrap=False)
    sections = comparison.differences
    for title, differences in sections.items():
        if differences:
            say()
            show_table(
                [title, *numbers.values()],
                ([key, *map(compact, values)] for key, values in differences.items()),
            )
    if same := [title for title, differences in sections.items() if not differences]:
        say(f"\nNo difference in {', '.join(same)}.")


def _show_side_by_side(comparison: Comparison) -> None:
    """The change is that of each model's last run from its first."""
    metric, numbers = comparison.metric, comparison.numbers
    by_model: dict[str, dict[str, Any]] = {}
    for row in comparison.rows:
        line = by_model.setdefault(row["model"], {"model": row["model"]})
        line |= {f"{metric} {numbers[row['run']]}": row[metric], "change": row["change"]}
    if not by_model:
        return
    say()
    show_rows(
        list(by_model.values()), ["model", *(f"{metric} {number}" for number in numbers.values()), "change"]
    )


def _show_winners(comparison: Comparison) -> None:
    winners = sorted(
        (row for row in comparison.rows if row["rank"] == 1),
        key=lambda row: (row["group"], row["overall_rank"] or 0),
    )
    lines = [
        row
        | comparison.swept_values[row["run"]]
        | {"run": comparison.numbers[row["run"]], "winner": row["model"]}
        for row in winners
    ]
    if not comparison.swept:
        say()
    show_rows(lines, ["run", *comparison.swept, "winner", comparison.metric])
