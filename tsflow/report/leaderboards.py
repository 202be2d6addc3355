"""The run report's tables of scores."""

from collections.abc import Iterator, Sequence

import numpy as np

from tsflow.report import text
from tsflow.report.blocks import Cell, TableBlock
from tsflow.report.sample import Row, Sample
from tsflow.scoring.metrics import OPTIONAL, STANDARD

MOST_ROWS = 1000
MOST_AIC_ROWS = 30


def score_cells(rows: Sequence[Row], metric: str, colours: Sequence[str]) -> list[Cell]:
    """The ranking metric, with bars. One wild score does not shrink the others to nothing."""
    values = [row[metric] for row in rows]
    known = [value for value in values if not text.is_missing(value)]
    full = min(max(known), 5 * float(np.median(known))) if known and min(known) >= 0 else 0
    return [
        Cell(label, colour, min(value / full, 1), strong=index == 0)
        if full and value is not None
        else Cell(label)
        for index, (label, value, colour) in enumerate(
            zip(text.column(values, 3), values, colours, strict=True)
        )
    ]


def other_scores(rows: Sequence[Row], metric: str) -> dict[str, list[str]]:
    """By heading: the metrics besides the ranking one, and the coverage of each interval."""
    shared = [name for name in rows[0] if all(name in row for row in rows)]
    names = [f"test_{metric}", *(name for name in (*STANDARD, *OPTIONAL) if name != metric)]
    columns = {
        text.metric_axis(name): text.column([row[name] for row in rows], 3)
        for name in names
        if name in shared and not all(text.is_missing(row[name]) for row in rows)
    }
    return columns | {
        f"In {name.removeprefix('coverage_')}% interval": [text.percent(row[name], digits=0) for row in rows]
        for name in shared
        if name.startswith("coverage_")
    }


def _model_cell(sample: Sample, model: str) -> Cell:
    return Cell(model, sample.colour(model), strong=model == sample.info["winner"])


def leaderboard(sample: Sample) -> TableBlock:
    rows, metric = sample.board[:MOST_ROWS], sample.metric
    columns: dict[str, Sequence[str | Cell]] = {
        "#": [str(row["rank"] or text.BLANK) for row in rows],
        "Model": [_model_cell(sample, row["model"]) for row in rows],
        text.metric_axis(metric): score_cells(rows, metric, [sample.colour(row["model"]) for row in rows]),
        **other_scores(rows, metric),
    }
    better = "nearer zero" if metric == "bias" else "lower"
    notes = [
        f"Ranked by {text.metric_name(metric)} on points that the models had not seen; {better} is better."
    ]
    for key, heading, note in (
        (
            "p_vs_best",
            "p vs best",
            "A p under 0.05 says that the winner's lead over that model is hardly chance.",
        ),
        ("mcs", "MCS p", "Models with an MCS p of 0.1 or more are in the model confidence set."),
    ):
        if any(row.get(key) is not None for row in rows):
            columns[heading] = [text.p_value(row[key]) for row in rows]
            notes.append(note)
    if any(row["failed"] for row in rows):
        columns["Failed fits"] = [f"{row['failed']:,}" for row in rows]
        notes.append("A model has no rank if more than 5% of its fits failed.")
    columns["Seconds"] = [f"{row['seconds']:,.2f}" for row in rows]
    if len(rows) < len(sample.board):
        notes.append(f"The other {len(sample.board) - len(rows):,} models are in leaderboard.csv.")
    return TableBlock.of(columns, title="By accuracy", text_columns=(0, 1), note=" ".join(notes))


def level_tables(sample: Sample) -> Iterator[TableBlock]:
    scores = {(row["model"], row["level"]): row for row in sample.optional_rows("scores_by_level.csv")}
    if levels := list(dict.fromkeys(level for _, level in scores)):
        values = {level: [scores[model, level][sample.metric] for model in sample.models] for level in levels}
        yield TableBlock(
            title=f"{text.metric_axis(sample.metric)} by level of the hierarchy",
            columns=["Model", *levels],
            rows=list(
                zip(
                    [_model_cell(sample, model) for model in sample.models],
                    *(text.column(column, 3) for column in values.values()),
                    strict=True,
                )
            ),
        )


def quantile_tables(sample: Sample) -> Iterator[TableBlock]:
    rows = [row for row in sample.board if row["model"] in sample.models]
    for name in [name.removeprefix("breach_") for name in rows[0] if name.startswith("breach_")][:10]:
        promised = 100 * min(float(name), 1 - float(name))
        rates = [row[f"breach_{name}"] for row in rows]
        columns: dict[str, Sequence[str | Cell]] = {
            "Model": [_model_cell(sample, row["model"]) for row in rows],
            "Breached": [text.percent(rate and 100 * rate, digits=2) for rate in rates],
            "Kupiec p": [text.p_value(row[f"kupiec_{name}"]) for row in rows],
            "Christoffersen p": [text.p_value(row[f"christoffersen_{name}"]) for row in rows],
        }
        note = (
            f"It should be breached {promised:g}% of the time. A small Kupiec p says that the rate is off, "
            "and a small Christoffersen p that breaches come in clusters."
        )
        yield TableBlock.of(columns, title=f"The {100 * float(name):g}% quantile", note=note, wide=False)


def aic_tables(sample: Sample) -> Iterator[TableBlock]:
    for index, (series, found) in enumerate(sample.rows_by_series("leaderboard_aic.csv").items()):
        if not (rows := [row for row in found if row["rank"] <= MOST_AIC_ROWS][: 3 * MOST_AIC_ROWS]):
            continue
        columns: dict[str, Sequence[str | Cell]] = {
            "Comparable group": [row["group"] if row["rank"] == 1 else "" for row in rows],
            "#": [str(row["rank"]) for row in rows],
            "Model": [Cell(row["model"], sample.colour(row["model"])) for row in rows],
            "Form": [text.shortened(row["spec"], 90) for row in rows],
        }
        for key, heading in (("aic", "AIC"), ("delta", "Behind"), ("aicc", "AICc"), ("bic", "BIC")):
            columns[heading] = [text.BLANK if row[key] is None else f"{row[key]:,.1f}" for row in rows]
        rest = " The rest are in leaderboard_aic.csv." if len(rows) < len(found) else ""
        yield TableBlock.of(
            columns,
            title=f"By AIC{sample.of_series(series)}",
            text_columns=range(4),
            first_rows=8,
            note="From the fits on all the data. AIC compares only within a group: one family, "
            f"differenced and cleaned alike.{rest}",
            when={"series": index},
        )
