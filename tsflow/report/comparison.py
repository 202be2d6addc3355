"""The report of `tsflow compare`, and of a sweep."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from tsflow.config.expansion import compact
from tsflow.core.errors import listing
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
from tsflow.report.reading import Row
from tsflow.rundir.compare import Comparison
from tsflow.scoring.metrics import badness

MOST_RUN_COLUMNS = 8
MOST_HEADLINES = 4
TIE = 1e-12  # relative: scores that differ by rounding alone
MOST_DIFFERENCES = 200
UNLIKE = "The runs did not all score the same points, so a lower score may only mean an easier test."


def write_comparison_report(comparison: Comparison, path: Path) -> None:
    write_page(lambda _: comparison_page(comparison), path)


class RunRanking:
    """The rows in order of merit, and what each run and model is called and coloured."""

    def __init__(self, comparison: Comparison) -> None:
        self.comparison, self.metric = comparison, comparison.metric
        self.numbers = {name: f"#{number}" for number, name in enumerate(comparison.names, 1)}
        # By the one metric: a run's own ranks may be by another.
        self.rows = sorted(comparison.rows, key=lambda row: (row["group"], self._badness(row)))
        firsts = {row["run"]: row for row in reversed(self.rows)}
        self.winners = [row for row in self.rows if row is firsts[row["run"]]]  # each run's best row
        models = dict.fromkeys(
            row["model"] for row in sorted(self.rows, key=lambda row: row["rank"] or MOST_ROWS)
        )
        self.colours = dict(zip(models, PALETTE, strict=False))
        self.caveat = "" if comparison.same_points else UNLIKE
        some = f"The best {len(PALETTE)} of {len(models):,} models." if len(models) > len(PALETTE) else ""
        self.chart_note = f"{some} {self.caveat}".strip()

    def has_rank(self, row: Row) -> bool:
        return bool(row["rank"]) and row[self.metric] is not None

    def _badness(self, row: Row) -> float:
        return badness(self.metric, row[self.metric]) if self.has_rank(row) else math.inf

    def ranked_winners(self, group: int) -> list[Row]:
        """Of the runs that scored one set of points, best first; none where a run has no rival."""
        rivals = self.comparison.groups.count(group) > 1 or self.comparison.same_points
        return [row for row in self.winners if rivals and row["group"] == group and self.has_rank(row)]

    @cached_property
    def places(self) -> dict[str, int]:
        """Each ranked run's place among those that scored its points. Runs that tie share one."""
        places: dict[str, int] = {}
        for group in set(self.comparison.groups):
            winners = self.ranked_winners(group)
            for index, (before, row) in enumerate(zip([None, *winners], winners, strict=False), 1):
                ties = before and math.isclose(self._badness(before), self._badness(row), rel_tol=TIE)
                places[row["run"]] = places[before["run"]] if before and ties else index
        return places

    def leaders(self, group: int) -> list[Row]:
        return [row for row in self.ranked_winners(group) if self.places[row["run"]] == 1]

    def standing(self, row: Row) -> str:
        """Of a run, by its winner's row."""
        if not (place := self.places.get(row["run"])):
            return "not ranked: " + (
                "no other run scored its points" if self.has_rank(row) else "too many fits failed"
            )
        rivals = [self.places[other["run"]] for other in self.ranked_winners(row["group"])]
        return f"{place}, tied" if rivals.count(place) > 1 else str(place)

    def named(self, rows: Sequence[Row]) -> str:
        return listing([self.numbers[row["run"]] for row in rows])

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
        headlines=list(_headlines(ranking))[:MOST_HEADLINES],
        sections=[
            Section("Runs", [*_charts(ranking), _runs_table(ranking)]),
            Section("Scores", [*_side_by_side(ranking), _all_scores(ranking)]),
            Section("What differs", list(_differences(ranking))),
            warnings_section(warnings),
            Section("Setup", [Bullets(title="How the first run read its data", items=first.info["reading"])]),
        ],
        warnings=len(warnings),
    )


def _answer(ranking: RunRanking) -> tuple[str, str]:
    comparison, by = ranking.comparison, f"All runs are compared by {text.metric_name(ranking.metric)}."
    if not comparison.same_points:
        return (
            f"No run is best of all: they scored {max(comparison.groups)} different sets of points.",
            f"Runs are ranked only against those that scored the same points. {by}",
        )
    if comparison.identical or not (leaders := ranking.leaders(1)):
        return comparison.verdict, ""
    best, detail = leaders[0], f"The runs scored the same points. {by}"
    if len(leaders) > 1:
        return f"No run is best: {ranking.named(leaders)} tie, with {ranking.score(best)}.", detail
    run = f"run {ranking.numbers[best['run']]} ({ranking.settings(best)})"
    return f"{best['model']} in {run} is best of all, with {ranking.score(best)}.", detail


def _headlines(ranking: RunRanking) -> Iterator[Headline]:
    is_one = ranking.comparison.same_points
    for group in sorted(set(ranking.comparison.groups)):
        winners, leaders = ranking.ranked_winners(group), ranking.leaders(group)
        best = ("Tied" if len(leaders) > 1 else "Best") + ("" if is_one else f" on set {group}")
        rest = winners[len(leaders) :] if is_one else []
        last = [row for row in rest[1:] if ranking.places[row["run"]] == ranking.places[rest[-1]["run"]]]
        following = [row for row in rest if ranking.places[row["run"]] == len(leaders) + 1]
        ends = {best: leaders, "Next best": following, "Worst": [row for row in last if row not in following]}
        for label, rows in ends.items():
            if rows:
                detail = (
                    f"{rows[0]['model']}; {ranking.settings(rows[0])}" if len(rows) == 1 else "the same score"
                )
                yield Headline(f"{label}: {ranking.named(rows)}", ranking.score(rows[0]), detail)


def _charts(ranking: RunRanking) -> Iterator[Chart]:
    rows = [row for row in ranking.rows if row["model"] in ranking.colours and ranking.has_rank(row)]
    if not rows:
        return
    varied = {key: values for key, values in ranking.swept_columns(rows).items() if len(set(values)) > 1}
    for key, values in list(varied.items())[:MOST_PARAMETERS]:
        trials = [
            ParameterScore(
                value,
                row[ranking.metric],
                row["model"],
                ranking.colours[row["model"]],
                f"Run {ranking.numbers[row['run']]}",
            )
            for value, row in zip(values, rows, strict=True)
        ]
        yield parameter_chart(
            f"Score against {key}",
            key,
            ranking.metric,
            trials,
            ranking.chart_note,
            ranking.comparison.same_points,
        )
    if not varied:
        marks = []
        for model, colour in ranking.colours.items():
            scores = {row["run"]: row[ranking.metric] for row in rows if row["model"] == model}
            values = [scores.get(name, float("nan")) for name in ranking.numbers]
            marks.append(
                Mark("bars", [f"Run {number}" for number in ranking.numbers.values()], values, model, colour)
            )
        y_name = text.metric_axis(ranking.metric)
        yield Chart(
            title="Score by run and model", x_name="Run", y_name=y_name, marks=marks, note=ranking.chart_note
        )


def _runs_table(ranking: RunRanking) -> TableBlock:
    rows = ranking.winners
    columns = _run_columns(ranking, rows, with_names=True) | {"Rank": [ranking.standing(row) for row in rows]}
    columns["Best model"] = [
        ranking.model_cell(row["model"]) if ranking.has_rank(row) else text.BLANK for row in rows
    ]
    scores = _score_column(
        ranking, [row if ranking.has_rank(row) else row | {ranking.metric: None} for row in rows]
    )
    return TableBlock.of(columns | scores, title="Each run's best model", text_columns=range(len(columns)))


def _all_scores(ranking: RunRanking) -> TableBlock:
    rows = ranking.rows[:MOST_ROWS]
    columns = _run_columns(ranking, rows) | {"Model": [ranking.model_cell(row["model"]) for row in rows]}
    return TableBlock.of(
        columns | _score_column(ranking, rows) | other_scores(rows, ranking.metric),
        title="Every model of every run",
        text_columns=range(len(columns)),
        note=text.sentences(
            text.cut_note(len(rows), len(ranking.rows), "rows", "“tsflow compare --json”"), ranking.caveat
        ),
    )


def _run_columns(
    ranking: RunRanking, rows: list[Row], with_names: bool = False
) -> dict[str, Sequence[str | Cell]]:
    columns: dict[str, Sequence[str | Cell]] = {"Run": [ranking.numbers[row["run"]] for row in rows]}
    if with_names and not ranking.comparison.swept:
        columns["Name"] = [row["run"] for row in rows]
    columns |= ranking.swept_columns(rows)
    if not ranking.comparison.same_points:
        columns["Set of points"] = [str(row["group"]) for row in rows]
    return columns


def _score_column(ranking: RunRanking, rows: list[Row]) -> dict[str, list[Cell]]:
    """Bars and bold type are only for scores that compare."""
    cells = score_cells(rows, ranking.metric, [ranking.colours.get(row["model"], MUTED) for row in rows])
    for index, row in enumerate(rows):
        if not (ranking.comparison.same_points and ranking.has_rank(row)):
            cells[index] = Cell(cells[index].text + _why_unranked(row, ranking.metric))
    return {text.metric_axis(ranking.metric): cells}


def _why_unranked(row: Row, metric: str) -> str:
    return " (no rank)" if row.get(metric) is not None and not row["rank"] else ""


def _side_by_side(ranking: RunRanking) -> Iterator[TableBlock]:
    names, metric = ranking.comparison.names, ranking.metric
    if not 1 < len(names) <= MOST_RUN_COLUMNS:
        return
    found = {(row["model"], row["run"]): row for row in ranking.rows}
    every = list(dict.fromkeys(row["model"] for row in ranking.rows))
    models, rest = every[:MOST_ROWS], text.cut_note(MOST_ROWS, len(every), "models")
    like = abs(ranking.rows[0][metric] or 0)
    columns: dict[str, Sequence[str | Cell]] = {"Model": [ranking.model_cell(model) for model in models]}
    for name in names:
        rows = [found.get((model, name), {}) for model in models]
        columns[ranking.numbers[name]] = [
            text.number(row.get(metric), 3, like)
            + _change(row.get("change") if ranking.comparison.same_points else None, like)
            + _why_unranked(row, metric)
            for row in rows
        ]
    note = text.sentences(
        ranking.caveat or "In brackets, the change from the first run that has the model.", rest
    )
    yield TableBlock.of(columns, title=f"{text.metric_axis(metric)} side by side", note=note)


def _change(change: float | None, like: float) -> str:
    return (
        f" ({'+' * (change > 0)}{text.number(change, 3, like)})"
        if change and abs(change) > like / 1000
        else ""
    )


def _differences(ranking: RunRanking) -> Iterator[Block]:
    comparison = ranking.comparison
    numbers = list(ranking.numbers.values())[:MOST_RUN_COLUMNS]
    kinds = {"Config": comparison.config, "Data": comparison.data, "Versions": comparison.versions}
    for title, differences in kinds.items():
        rows = [
            [
                key,
                *text.short_names(
                    [compact(one) for one in values[: len(numbers)]], 12 if "digest" in key else 80
                ),
            ]
            for key, values in list(differences.items())[:MOST_DIFFERENCES]
        ]
        note = text.sentences(
            text.cut_note(len(numbers), len(ranking.numbers), "runs", "“tsflow compare --json”"),
            text.cut_note(len(rows), len(differences), "keys", "“tsflow compare --json”"),
        )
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
