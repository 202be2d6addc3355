"""Charts of scores: by lead, by fold, of intervals' coverage, and against a parameter."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from tsflow.core.arrays import Floats
from tsflow.core.options import compact
from tsflow.report import text
from tsflow.report.blocks import Chart, Mark, Span
from tsflow.report.common import periods_named
from tsflow.report.parameters import MOST_PARAMETERS, ParameterScore, parameter_chart
from tsflow.report.run.selection import Selection
from tsflow.stats.means import group_means

MOST_POINTS = 60  # on a line of scores; more folds or leads are averaged in runs
LEAST_FOR_COVERAGE = 20  # points at each lead; with fewer the chart is noise


def _run_means(values: Floats) -> Floats:
    runs, known = np.arange(values.size) // -(-values.size // MOST_POINTS), ~np.isnan(values)
    return np.where(np.bincount(runs, known), group_means(values, runs), np.nan)


def _lines(selection: Selection, key: str, column: str) -> tuple[list[Mark], str]:
    """A line for each model over leads or folds, and a note. None where there is one lead or fold."""
    table = selection.run.table(f"scores_by_{key}.csv")
    models, places, values = (table[name].to_numpy() for name in ("model", key, column))
    count = int(np.sum(models == selection.models[0]))
    if count < 2:
        return [], ""
    marks = [
        Mark(
            "line",
            _run_means(1.0 * places[models == model]),
            _run_means(values[models == model]),
            model,
            selection.colour(model),
            dotted=count <= 24,
            dashed=model == selection.baseline,
            width=2.6 if model == selection.info["winner"] else 1.5,
        )
        for model in selection.models
    ]
    return marks, f"Each point averages {-(-count // MOST_POINTS)} {key}s." if count > MOST_POINTS else ""


def _ahead(selection: Selection) -> str:
    return f"{selection.period.capitalize()}s ahead"


def error_charts(selection: Selection) -> Iterator[Chart]:
    pooled = "Points of all series are pooled." if selection.info["series"] > 1 else ""
    folds = selection.info["folds"]
    tests = [fold["fold"] for fold in folds if fold["test"]]
    ends = periods_named([folds[0]["cutoff"], folds[-1]["cutoff"]], selection.unit)
    cutoffs = "Cutoffs run from {} to {}.".format(*ends)
    for key, x_name, about in (("lead", _ahead(selection), pooled), ("fold", "Fold", cutoffs)):
        marks, note = _lines(selection, key, selection.metric)
        if marks:
            yield Chart(
                title=f"Error by {key}",
                x_name=x_name,
                y_name=text.metric_axis(selection.metric),
                marks=marks,
                spans=[Span(tests[0] - 0.5, tests[-1] + 0.2, "test")] if tests and key == "fold" else [],
                from_zero=selection.metric != "qlike",
                note=text.sentences(about, note),
                wide=False,
            )


def coverage_charts(selection: Selection) -> Iterator[Chart]:
    names = [name for name in selection.board[0] if name.startswith("coverage_")]
    if not names:
        return
    levels = [float(name.removeprefix("coverage_")) for name in names]
    groups = [f"{level:g}%" for level in levels]
    held = {row["model"]: [row[name] for name in names] for row in selection.board}
    yield Chart(
        title="Interval coverage",
        x_name="Interval",
        y_name="Actuals inside (%)",
        marks=[
            Mark("bars", groups, np.array(held[model], float), model, selection.colour(model))
            for model in selection.models
        ],
        targets=levels,
        note="A bar under its line means intervals that are too narrow, and one over it, too wide.",
        wide=False,
    )
    marks, note = _lines(selection, "lead", names[-1])
    if marks and len(selection.info["folds"]) * selection.info["series"] >= LEAST_FOR_COVERAGE:
        yield Chart(
            title=f"Coverage of the {groups[-1]} interval by lead",
            x_name=_ahead(selection),
            y_name="Actuals inside (%)",
            marks=marks,
            levels=[levels[-1]],
            from_zero=True,
            note=note,
            wide=False,
        )


def grid_charts(selection: Selection) -> Iterator[Chart]:
    trials: dict[tuple[str, str], list[ParameterScore]] = defaultdict(list)
    colours: dict[str, str] = {}
    for row in selection.board:
        if row["rank"] and (grid := selection.info.get("grids", {}).get(row["model"])):
            colour = colours.setdefault(grid["of"], selection.colour(row["model"]))
            for parameter, value in grid["values"].items():
                trials[grid["of"], parameter].append(
                    ParameterScore(compact(value), row[selection.metric], grid["of"], colour, row["model"])
                )
    varied = [(key, found) for key, found in trials.items() if len({trial.value for trial in found}) > 1]
    note = text.cut_note(MOST_PARAMETERS, len(varied), "parameters have a chart")
    for (model, parameter), found in varied[:MOST_PARAMETERS]:
        yield parameter_chart(f"{model}: score against {parameter}", parameter, selection.metric, found, note)
