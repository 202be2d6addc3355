"""The report of `tsflow compare`, and of a sweep."""

import math
from collections.abc import Iterator
from pathlib import Path

from tsflow.report import text
from tsflow.report.blocks import Bullets, Chart, Headline, Mark, Page, Section
from tsflow.report.common import run_facts, warnings_section
from tsflow.report.comparison import summary, tables
from tsflow.report.comparison.ranking import RunRanking
from tsflow.report.page import write_page
from tsflow.report.parameters import MOST_PARAMETERS, ParameterScore, parameter_chart
from tsflow.rundir.compare import Comparison

MOST_HEADLINES = 4  # one row of the page


def write_comparison_report(comparison: Comparison, path: Path) -> None:
    write_page(lambda _: comparison_page(comparison), path)


def comparison_page(comparison: Comparison) -> Page:
    ranking, first = RunRanking(comparison), comparison.runs[0]
    warnings = list(dict.fromkeys(warning for run in comparison.runs for warning in run.warnings))
    answer, detail = _answer(ranking)
    names = dict.fromkeys(run.config["name"] for run in comparison.runs[: 1 if comparison.swept else 3])
    return Page(
        kind="Sweep" if comparison.swept else "Comparison",
        title=" and ".join(names),
        facts=[text.count(len(comparison.runs), "run"), *([] if comparison.data else run_facts(first))],
        answer=answer,
        detail=detail,
        headlines=[*summary.headlines(ranking), *_headlines(ranking)][:MOST_HEADLINES],
        sections=[
            Section("Over all data sets", list(summary.summary_blocks(ranking))),
            Section("Runs", [*_charts(ranking), tables.runs_table(ranking)] if ranking.rows else []),
            Section("Forecasts", list(summary.forecast_tables(ranking))),
            Section(
                "Scores", [*tables.side_by_side(ranking), tables.all_scores(ranking)] if ranking.rows else []
            ),
            Section("What differs", list(tables.difference_blocks(ranking))),
            warnings_section(warnings),
            Section("Setup", [Bullets(title="How the first run read its data", items=first.info["reading"])]),
        ],
        warnings=len(warnings),
    )


def _answer(ranking: RunRanking) -> tuple[str, str]:
    comparison, by = ranking.comparison, f"All runs are compared by {text.metric_name(ranking.metric)}."
    if comparison.summary and comparison.data:
        return summary.answer(comparison.summary)
    if len(ranking.winners) < len(comparison.runs):
        detail = comparison.verdict if ranking.rows else ""
        return "Not every run has a backtest, so their forecasts are compared.", detail
    if not comparison.same_points:
        return (
            f"No run is best of all: they scored {max(comparison.groups)} different sets of points.",
            f"Runs are ranked only against those that scored the same points. {by}",
        )
    if comparison.identical or not (places := ranking.places(1)):
        return comparison.verdict, ""
    leaders = places[0]
    best, detail = leaders[0], f"The runs scored the same points. {by}"
    if len(leaders) > 1:
        return f"No run is best: {ranking.named(leaders)} tie, with {ranking.score(best)}.", detail
    run = f"run {ranking.numbers[best['run']]} ({ranking.settings(best)})"
    return f"{best['model']} in {run} is best of all, with {ranking.score(best)}.", detail


def _headlines(ranking: RunRanking) -> Iterator[Headline]:
    is_one = ranking.comparison.same_points
    for group in sorted(set(ranking.comparison.groups)):
        if not (places := ranking.places(group)):
            continue
        ends = {("Tied" if len(places[0]) > 1 else "Best") + f" on set {group}" * (not is_one): places[0]}
        if is_one:
            ends |= dict(zip(("Next best", "Worst"), [*places[1:2], *places[2:][-1:]], strict=False))
        for label, rows in ends.items():
            detail = (
                f"{rows[0]['model']}; {ranking.settings(rows[0])}" if len(rows) == 1 else "the same score"
            )
            yield Headline(f"{label}: {ranking.named(rows)}", ranking.score(rows[0]), detail)


def _charts(ranking: RunRanking) -> Iterator[Chart]:
    metric, colours, numbers, note = ranking.metric, ranking.colours, ranking.numbers, ranking.chart_note
    rows = [row for row in ranking.rows if row["model"] in colours and row["rank"]]
    if not rows:
        return
    varied = {key: values for key, values in ranking.swept_columns(rows).items() if len(set(values)) > 1}
    for key, values in list(varied.items())[:MOST_PARAMETERS]:
        trials = [
            ParameterScore(
                value, row[metric], row["model"], colours[row["model"]], f"Run {numbers[row['run']]}"
            )
            for value, row in zip(values, rows, strict=True)
        ]
        yield parameter_chart(
            f"Score against {key}", key, metric, trials, note, ranking.comparison.same_points
        )
    if not varied:
        marks, runs = [], [f"Run {number}" for number in numbers.values()]
        for model, colour in colours.items():
            scores = {row["run"]: row[metric] for row in rows if row["model"] == model}
            marks.append(Mark("bars", runs, [scores.get(name, math.nan) for name in numbers], model, colour))
        y_name = text.metric_axis(metric)
        yield Chart(title="Score by run and model", x_name="Run", y_name=y_name, marks=marks, note=note)
