"""The report of `tsflow compare`, and of a sweep."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from tsflow.config.expansion import compact
from tsflow.core.errors import InputError
from tsflow.report import text
from tsflow.report.blocks import (
    MUTED,
    PALETTE,
    Block,
    Bullets,
    Cell,
    Chart,
    Headline,
    Mark,
    Page,
    Section,
    TableBlock,
)
from tsflow.report.common import run_facts, warnings_section
from tsflow.report.errors import MOST_PARAMETERS, ParameterScore, parameter_chart
from tsflow.report.leaderboards import MOST_ROWS, other_scores, score_cells
from tsflow.report.page import write_page
from tsflow.report.sample import Row
from tsflow.rundir.compare import Comparison

MOST_RUN_COLUMNS = 8
MOST_FIGURES = 4
MOST_DIFFERENCES = 200
UNLIKE = "The runs did not all score the same points, so a lower score may only mean an easier test."


def write_comparison_report(comparison: Comparison, path: Path) -> None:
    try:
        write_page(comparison_page(comparison), path)
    except OSError as error:
        raise InputError(
            f"cannot write {path}: {error.strerror}.", "Name another file.", key="--html"
        ) from None


class RunRanking:
    """The rows in order of merit, and what each run and model is called and coloured."""

    def __init__(self, comparison: Comparison) -> None:
        self.comparison, self.metric = comparison, comparison.metric
        self.numbers = {name: f"#{number}" for number, name in enumerate(comparison.names, 1)}
        self.rows = sorted(
            comparison.rows,
            key=lambda row: (row["group"], not row["rank"], row["overall_rank"] or row["rank"] or 0),
        )
        models = dict.fromkeys(
            row["model"] for row in sorted(self.rows, key=lambda row: row["rank"] or MOST_ROWS)
        )
        self.colours = dict(zip(models, PALETTE, strict=False))
        self.caveat = "" if comparison.same_points else UNLIKE
        some = f"The best {len(PALETTE)} of {len(models):,} models." if len(models) > len(PALETTE) else ""
        self.chart_note = f"{some} {self.caveat}".strip()

    @property
    def bests(self) -> list[Row]:
        """The best row on each set of points."""
        groups = {row["group"]: row for row in reversed(self.rows) if row["rank"]}
        return [groups[group] for group in sorted(groups)]

    def settings(self, row: Row) -> str:
        """What tells a row's run from the others."""
        return (
            ", ".join(f"{key} = {values[0]}" for key, values in self.swept_columns([row]).items())
            or row["run"]
        )

    def score(self, row: Row) -> str:
        return f"{text.metric_name(self.metric)} {text.metric_value(self.metric, row[self.metric])}"

    def model_cell(self, model: str) -> Cell:
        return Cell(model, self.colours.get(model, MUTED))

    def swept_columns(self, rows: Sequence[Row]) -> dict[str, list[str]]:
        place = {name: index for index, name in enumerate(self.comparison.names)}
        return {
            key: [compact(values[place[row["run"]]]) for row in rows]
            for key, values in self.comparison.swept.items()
        }


def comparison_page(comparison: Comparison) -> Page:
    layout, first = RunRanking(comparison), comparison.runs[0]
    warnings = list(dict.fromkeys(warning for run in comparison.runs for warning in run.warnings))
    answer, detail = _answer(layout)
    names = dict.fromkeys(run.config["name"] for run in comparison.runs[: 1 if comparison.swept else 3])
    return Page(
        kind="Sweep" if comparison.swept else "Comparison",
        title=" and ".join(names),
        facts=[text.count(len(comparison.runs), "run"), *([] if comparison.data else run_facts(first))],
        answer=answer,
        detail=detail,
        figures=_figures(layout),
        sections=[
            Section("Runs", [*_charts(layout), _runs_table(layout)]),
            Section("Scores", [*_side_by_side(layout), _all_scores(layout)]),
            Section("What differs", list(_differences(layout))),
            warnings_section(warnings),
            Section("Setup", [Bullets(title="How the first run read its data", items=first.info["reading"])]),
        ],
        warnings=len(warnings),
    )


def _answer(layout: RunRanking) -> tuple[str, str]:
    comparison, bests = layout.comparison, layout.bests
    if comparison.identical or not bests:
        return comparison.verdict, ""
    if not comparison.same_points:
        return (
            f"No run is best of all: they scored {max(comparison.groups)} different sets of points.",
            "Runs are ranked only against those that scored the same points.",
        )
    best = bests[0]
    return (
        f"{best['model']} in run {layout.numbers[best['run']]} ({layout.settings(best)}) is best of all, "
        f"with {layout.score(best)}.",
        "The runs scored the same points, so their scores compare.",
    )


def _figures(layout: RunRanking) -> list[Headline]:
    comparison = layout.comparison
    if not comparison.same_points:
        return [
            Headline(
                f"Best on set {row['group']}: run {layout.numbers[row['run']]}",
                f"{row['model']}, {layout.score(row)}",
                layout.settings(row),
            )
            for row in layout.bests[:MOST_FIGURES]
        ]
    winners = [row for row in layout.rows if row["rank"] == 1]
    ends = {"Best run": winners[:1], "Next best": winners[1:2], "Worst run": winners[2:][-1:]}
    return [
        Headline(
            f"{label}: {layout.numbers[row['run']]}",
            layout.score(row),
            f"{row['model']}; {layout.settings(row)}",
        )
        for label, rows in ends.items()
        for row in rows
    ]


def _charts(layout: RunRanking) -> Iterator[Chart]:
    rows = [
        row
        for row in layout.rows
        if row["model"] in layout.colours and row["rank"] and row[layout.metric] is not None
    ]
    if not rows:
        return
    varied = {key: values for key, values in layout.swept_columns(rows).items() if len(set(values)) > 1}
    for key, values in list(varied.items())[:MOST_PARAMETERS]:
        trials = [
            ParameterScore(
                value,
                row[layout.metric],
                row["model"],
                layout.colours[row["model"]],
                f"Run {layout.numbers[row['run']]}",
            )
            for value, row in zip(values, rows, strict=True)
        ]
        yield parameter_chart(f"Score against {key}", key, layout.metric, trials, layout.chart_note)
    if not varied:
        marks = []
        for model, colour in layout.colours.items():
            scores = {row["run"]: row[layout.metric] for row in rows if row["model"] == model}
            values = [scores.get(name, float("nan")) for name in layout.numbers]
            marks.append(
                Mark("bars", [f"Run {number}" for number in layout.numbers.values()], values, model, colour)
            )
        y_name = text.metric_axis(layout.metric)
        yield Chart(
            title="Score by run and model", x_name="Run", y_name=y_name, marks=marks, note=layout.chart_note
        )


def _runs_table(layout: RunRanking) -> TableBlock:
    rows = [row for row in layout.rows if row["rank"] == 1][:MOST_ROWS]
    return _scores_table(layout, rows, "Winner", {}, title="Each run's winner")


def _all_scores(layout: RunRanking) -> TableBlock:
    rows = layout.rows[:MOST_ROWS]
    rest = f"The best {len(rows):,} of {len(layout.rows):,}." if len(rows) < len(layout.rows) else ""
    return _scores_table(
        layout, rows, "Model", other_scores(rows, layout.metric), title="Every model of every run", note=rest
    )


def _scores_table(
    layout: RunRanking, rows: list[Row], heading: str, others: dict[str, list[str]], **block: Any
) -> TableBlock:
    comparison = layout.comparison
    columns: dict[str, Sequence[str | Cell]] = {"Run": [layout.numbers[row["run"]] for row in rows]}
    if not (comparison.swept or others):
        columns["Name"] = [row["run"] for row in rows]
    columns |= layout.swept_columns(rows)
    if not comparison.same_points:
        columns["Set of points"] = [str(row["group"]) for row in rows]
    columns[heading] = [layout.model_cell(row["model"]) for row in rows]
    text_columns = range(len(columns))
    scores = score_cells(rows, layout.metric, [layout.colours.get(row["model"], MUTED) for row in rows])
    for cell, row in zip(scores, rows, strict=True):
        cell.strong = row["overall_rank"] == 1
    return TableBlock.of(
        columns | {text.metric_axis(layout.metric): scores} | others, text_columns=text_columns, **block
    )


def _side_by_side(layout: RunRanking) -> Iterator[TableBlock]:
    names, metric = layout.comparison.names, layout.metric
    if not 1 < len(names) <= MOST_RUN_COLUMNS:
        return
    found = {(row["model"], row["run"]): row for row in layout.rows}
    models = list(dict.fromkeys(row["model"] for row in layout.rows))[:MOST_ROWS]
    like = abs(layout.rows[0][metric] or 0)
    columns: dict[str, Sequence[str | Cell]] = {"Model": [layout.model_cell(model) for model in models]}
    for name in names:
        rows = [found.get((model, name), {}) for model in models]
        columns[layout.numbers[name]] = [
            text.number(row.get(metric), 3, like) + _change(row.get("change"), like) for row in rows
        ]
    note = f"In brackets, the change from the first run that has the model. {layout.caveat}"
    yield TableBlock.of(columns, title=f"{text.metric_axis(metric)} side by side", note=note.strip())


def _change(change: float | None, like: float) -> str:
    return (
        f" ({'+' * (change > 0)}{text.number(change, 3, like)})"
        if change and abs(change) > like / 1000
        else ""
    )


def _differences(layout: RunRanking) -> Iterator[Block]:
    comparison = layout.comparison
    numbers = list(layout.numbers.values())[:MOST_RUN_COLUMNS]
    kinds = {"Config": comparison.config, "Data": comparison.data, "Versions": comparison.versions}
    for title, differences in kinds.items():
        rows = [
            [
                key,
                *(
                    text.shortened(compact(value), 12 if key.endswith("digest") else 80)
                    for value in values[: len(numbers)]
                ),
            ]
            for key, values in list(differences.items())[:MOST_DIFFERENCES]
        ]
        note = f"The first {len(numbers)} runs." if len(numbers) < len(layout.numbers) else ""
        if rows:
            yield TableBlock(
                title=title,
                columns=["Key", *numbers],
                rows=rows,
                text_columns=range(len(numbers) + 1),
                note=note,
            )
    if same := [title.lower() for title, differences in kinds.items() if not differences]:
        yield Bullets(items=[f"No difference in {' or '.join(same)}."])
