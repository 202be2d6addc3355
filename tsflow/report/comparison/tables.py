"""A comparison's tables of scores, and of what differs between the runs."""

from collections.abc import Iterator

from tsflow.core.options import compact
from tsflow.report import text
from tsflow.report.blocks import MUTED, Block, Bullets, Cell, TableBlock, TextColumns
from tsflow.report.comparison.ranking import RunRanking
from tsflow.report.scores import MOST_ROWS, other_scores, score_cells
from tsflow.rundir.run import Row

MOST_RUN_COLUMNS = 8  # runs side by side
MOST_DIFFERENCES = 200  # keys; two large grids may differ in thousands


def runs_table(ranking: RunRanking) -> TableBlock:
    rows = ranking.winners
    columns = _run_columns(ranking, rows, with_names=True)
    if any(row["overall_rank"] or not row["rank"] for row in rows):
        columns["Rank"] = ranking.standings()
    columns["Best model"] = [ranking.model_cell(row["model"]) if row["rank"] else text.BLANK for row in rows]
    scores = _score_column(ranking, [row if row["rank"] else row | {ranking.metric: None} for row in rows])
    return TableBlock.of(
        columns | scores, title="Each run's best model", text_columns=range(len(columns)), note=ranking.caveat
    )


def all_scores(ranking: RunRanking) -> TableBlock:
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


def _run_columns(ranking: RunRanking, rows: list[Row], with_names: bool = False) -> TextColumns:
    columns: TextColumns = {"Run": [ranking.numbers[row["run"]] for row in rows]}
    if with_names and not ranking.comparison.swept:
        columns["Name"] = [row["run"] for row in rows]
    columns |= ranking.swept_columns(rows)
    if 1 < max(ranking.comparison.groups) < len(ranking.numbers):
        columns["Set of points"] = [str(row["group"]) for row in rows]
    return columns


def _score_column(ranking: RunRanking, rows: list[Row]) -> dict[str, list[Cell]]:
    """Bars and bold type are only for scores that compare."""
    cells = score_cells(rows, ranking.metric, [ranking.colours.get(row["model"], MUTED) for row in rows])
    for index, row in enumerate(rows):
        if not (ranking.comparison.same_points and row["rank"]):
            cells[index] = Cell(cells[index].text + _why_unranked(row, ranking.metric))
    return {text.metric_axis(ranking.metric): cells}


def _why_unranked(row: Row, metric: str) -> str:
    return " (no rank)" if row.get(metric) is not None and not row["rank"] else ""


def side_by_side(ranking: RunRanking) -> Iterator[TableBlock]:
    names, metric = ranking.comparison.names, ranking.metric
    if not 1 < len(names) <= MOST_RUN_COLUMNS:
        return
    found = {(row["model"], row["run"]): row for row in ranking.rows}
    every = list(dict.fromkeys(row["model"] for row in ranking.rows))
    models, rest = every[:MOST_ROWS], text.cut_note(MOST_ROWS, len(every), "models")
    like = abs(ranking.rows[0][metric] or 0)
    columns: TextColumns = {"Model": [ranking.model_cell(model) for model in models]}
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
    if not change or abs(change) <= like / 1000:
        return ""
    return f" ({'+' * (change > 0)}{text.number(change, 3, like)})"


def difference_blocks(ranking: RunRanking) -> Iterator[Block]:
    comparison = ranking.comparison
    numbers = list(ranking.numbers.values())[:MOST_RUN_COLUMNS]
    for kind, differences in comparison.differences.items():
        rows = []
        for key, values in list(differences.items())[:MOST_DIFFERENCES]:
            texts = [compact(value) for value in values[: len(numbers)]]
            rows.append([key, *text.short_names(texts, 12 if "digest" in key else 80)])
        note = text.sentences(
            text.cut_note(len(numbers), len(ranking.numbers), "runs", "“tsflow compare --json”"),
            text.cut_note(len(rows), len(differences), "keys", "“tsflow compare --json”"),
        )
        if rows:
            columns, every = ["Key", *numbers], range(len(numbers) + 1)
            yield TableBlock(title=kind.title(), columns=columns, rows=rows, text_columns=every, note=note)
    if same := [kind for kind, differences in comparison.differences.items() if not differences]:
        yield Bullets(items=[f"No difference in {' or '.join(same)}."])
