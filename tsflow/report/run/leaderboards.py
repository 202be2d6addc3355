"""The run report's tables of scores."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np

from tsflow.report import text
from tsflow.report.blocks import Cell, SeriesColumns, TableBlock, TextColumns
from tsflow.report.run.selection import Selection
from tsflow.report.scores import MOST_ROWS, other_scores, score_cells
from tsflow.rundir.run import Row
from tsflow.scoring.metrics import OPTIONAL, STANDARD

MOST_AIC_ROWS = 30  # of one group
P_VALUES = {
    "p_vs_best": (
        "p vs best",
        "A p under 0.05 says that the winner's lead over that model is hardly chance.",
    ),
    "mcs": ("MCS p", "Models with an MCS p of 0.1 or more are in the model confidence set."),
}


def _model_cell(selection: Selection, model: str) -> Cell:
    return Cell(model, selection.colour(model), strong=model == selection.info["winner"])


def leaderboards(selection: Selection) -> Iterator[TableBlock]:
    """The main one, and one for each given forecast that covers only some of the points."""
    charted = text.cut_note(len(selection.models), len(selection.board), "models have charts")
    yield _leaderboard(selection, selection.board, "By accuracy", "leaderboard.csv", charted)
    for name, group in groupby(selection.run.rows("leaderboard_given.csv"), lambda row: row["given"]):
        rows = list(group)
        title = f"On the {text.count(round(rows[0]['points']), 'point')} that {name} covers"
        note = f"{name} lacks the other points, so it is compared here alone. These scores choose nothing."
        yield _leaderboard(selection, rows, title, "leaderboard_given.csv", note)


def _leaderboard(selection: Selection, every: list[Row], title: str, file: str, about: str) -> TableBlock:
    rows, metric = every[:MOST_ROWS], selection.metric
    columns: TextColumns = {
        "#": [str(row["rank"] or text.BLANK) for row in rows],
        "Model": [
            Cell(row["model"], selection.colour(row["model"]), strong=row["rank"] == 1) for row in rows
        ],
        text.metric_axis(metric): score_cells(rows, metric, [selection.colour(row["model"]) for row in rows]),
        **other_scores(rows, metric),
    }
    better = "nearer zero" if metric == "bias" else "lower"
    notes = [
        f"Ranked by {text.metric_name(metric)} on points that the models had not seen; {better} is better."
    ]
    for key, (heading, note) in P_VALUES.items():
        if any(row.get(key) is not None for row in rows):
            columns[heading] = [text.p_value(row[key]) for row in rows]
            notes.append(note)
    if "mcs" in rows[0] and "MCS p" not in columns:
        notes.append("There are too few folds or series to give a model confidence set.")
    if any(row["failed"] for row in rows):
        columns["Failed fits"] = [f"{row['failed']:,}" for row in rows]
        notes.append("A model has no rank if more than 5% of its fits failed.")
    if "seconds" in rows[0]:
        columns["Seconds"] = [f"{row['seconds']:,.2f}" for row in rows]
    note = text.sentences(*notes, text.cut_note(len(rows), len(every), "models", file), about)
    return TableBlock.of(columns, title=title, text_columns=(0, 1), note=note)


def level_tables(selection: Selection) -> Iterator[TableBlock]:
    scores = {(row["model"], row["level"]): row for row in selection.run.rows("scores_by_level.csv")}
    if not scores:
        return
    models = [row["model"] for row in selection.board[:MOST_ROWS]]
    columns: TextColumns = {"Model": [_model_cell(selection, model) for model in models]}
    for level in dict.fromkeys(level for _, level in scores):
        columns[level] = text.column([scores[model, level][selection.metric] for model in models], 3)
    title = f"{text.metric_axis(selection.metric)} by level of the hierarchy"
    note = text.cut_note(len(models), len(selection.board), "models", "scores_by_level.csv")
    yield TableBlock.of(columns, title=title, note=note)


def quantile_tables(selection: Selection) -> Iterator[TableBlock]:
    rows = selection.board[:MOST_ROWS]
    for name in [name.removeprefix("breach_") for name in rows[0] if name.startswith("breach_")]:
        promised = 100 * min(float(name), 1 - float(name))
        rates = [row[f"breach_{name}"] for row in rows]
        columns: TextColumns = {
            "Model": [_model_cell(selection, row["model"]) for row in rows],
            "Breached": [text.percent(rate and 100 * rate, digits=2) for rate in rates],
        }
        notes = [f"It should be breached {promised:g}% of the time."]
        for test, meaning in (("Kupiec", "the rate is off"), ("Christoffersen", "breaches come in clusters")):
            p_values = [row.get(f"{test.lower()}_{name}") for row in rows]
            if any(p is not None for p in p_values):
                columns[f"{test} p"] = [text.p_value(p) for p in p_values]
                notes.append(f"A small {test} p says that {meaning}.")
            else:
                notes.append(f"{test}'s test is left out: it needs more forecasts that do not overlap.")
        notes.append(text.cut_note(len(rows), len(selection.board), "models", "leaderboard.csv"))
        title = f"The {100 * float(name):g}% quantile"
        yield TableBlock.of(columns, title=title, note=text.sentences(*notes), first_rows=8, wide=False)


def series_scores(selection: Selection) -> Iterator[TableBlock]:
    """Each model's scores on the chosen series alone."""
    rows = selection.rows("scores.parquet", dict.fromkeys(selection.models, selection.every))
    if selection.holding.total == 1 or not len(rows):
        return
    scores = rows[selection.metric]
    rows = rows.sorted_by(np.abs(scores) if selection.metric == "bias" else scores)
    names = [selection.metric, *STANDARD, *OPTIONAL, *(name for name in rows.columns if "coverage_" in name)]
    columns: SeriesColumns = {"Model": rows.per_series(np.array(selection.models)[rows["model"]])}
    for name in (name for name in names if name in rows.columns and not np.isnan(rows[name]).all()):
        like = 1000.0 if name.startswith("coverage_") else rows.typical(name, 10)
        columns[text.metric_axis(name)] = rows.numbers(name, like)
    note = text.cut_note(len(selection.models), len(selection.board), "models", "scores.parquet")
    yield TableBlock.by_series(columns, selection.opening, title="Errors", names_series=True, note=note)


def aic_tables(selection: Selection) -> Iterator[TableBlock]:
    every = selection.rows("leaderboard_aic.csv")
    for series in selection.holding.in_full.tolist():
        if not (found := every.of(series)):
            continue
        rows = {name: values[found["rank"] <= MOST_AIC_ROWS].tolist() for name, values in found.items()}
        groups = zip(rows["group"], rows["rank"], strict=True)
        columns: TextColumns = {
            "Comparable group": [group if rank == 1 else "" for group, rank in groups],
            "#": [str(rank) for rank in rows["rank"]],
            "Model": [Cell(model, selection.colour(model)) for model in rows["model"]],
            "Form": text.short_names(rows["spec"], 90),
        }
        for key, heading in (("aic", "AIC"), ("delta", "Behind"), ("aicc", "AICc"), ("bic", "BIC")):
            columns[heading] = [text.number(value, like=100) for value in rows[key]]
        note = text.sentences(
            "From the fits on all the data. AIC compares only within a group: one family, differenced and "
            "cleaned alike.",
            text.cut_note(len(rows["rank"]), found["rank"].size, "rows", "leaderboard_aic.csv"),
        )
        yield TableBlock.of(
            columns,
            title="By AIC",
            names_series=True,
            text_columns=range(4),
            first_rows=8,
            note=note,
            when={"series": series},
        )
