"""Later scores on the terminal."""

from tsflow.cli.terminal import say, show_rows, show_scores
from tsflow.routine.pooling import Rescored


def show_rescored(rescored: Rescored) -> None:
    metric, rows = rescored.rank_by, rescored.rows
    show_scores(rows, [metric], [f"backtest_{metric}"])
    runs = f" of {len(rescored.runs):,} runs" * (len(rescored.runs) > 1)
    say(f"\n{rescored.points:,} forecast points{runs} have an actual, and {rescored.pending:,} do not yet.")
    if len(rows) > 1:
        rank = next(row["rank"] for row in rows if row["model"] == rescored.chosen)
        say(f"The choice, {rescored.chosen}, came {rank} of {len(rows)}.")
    widest = [name for name in rows[0] if name.startswith("coverage_")][-1:]
    columns = [f"{prefix}{name}" for name in (metric, *widest) for prefix in ("", "backtest_")]
    say(f"\n{rescored.chosen} by lead:")
    show_rows(rescored.by_lead, ["lead", "points", *columns])
    if rescored.drifted:
        say("\nDrifted, with actuals above or below the forecasts, or erratic:")
        by_name = {row["series"]: row for row in rescored.by_series}
        show_rows([by_name[name] for name in rescored.drifted], ["series", "drift", "points", *columns[:2]])
    say(f"\n{rescored.advice}")
