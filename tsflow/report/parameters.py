"""Scores against a parameter of a grid or of a sweep."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from tsflow.report import text
from tsflow.report.blocks import Chart, Mark
from tsflow.scoring.metrics import badness

MOST_DOTS = 1000  # of one model on one chart: the best
MOST_PARAMETERS = 12  # with a chart


class ParameterScore(NamedTuple):
    """The score at one value of a grid's or a sweep's parameter."""

    value: str  # of the parameter
    score: float
    line: str
    colour: str
    label: str


def parameter_chart(
    title: str, parameter: str, metric: str, trials: Sequence[ParameterScore], note: str, joins: bool = True
) -> Chart:
    """A line through the best score at each value, and dots for the rest. Without `joins`, only dots."""
    places: dict[str, Any] = {trial.value: trial.value for trial in trials}
    try:
        places = dict(sorted(((value, float(value)) for value in places), key=lambda pair: pair[1]))
    except ValueError:
        places = dict(zip(sorted(places), text.short_names(sorted(places)), strict=True))

    def mark(kind: Literal["line", "points"], some: list[ParameterScore], **style: Any) -> Mark:
        x, y = [places[trial.value] for trial in some], [trial.score for trial in some]
        return Mark(kind, x, y, some[0].line, some[0].colour, labels=[trial.label for trial in some], **style)

    marks, is_numeric = [], isinstance(next(iter(places.values())), float)
    for name in dict.fromkeys(trial.line for trial in trials):
        own = sorted((one for one in trials if one.line == name), key=lambda one: badness(metric, one.score))
        best = {trial.value: trial for trial in reversed(own)}
        leaders = [best[value] for value in places if value in best]
        marks.append(mark("line" if joins else "points", leaders, dotted=True, dashed=not is_numeric))
        if others := [trial for trial in own[:MOST_DOTS] if trial is not best[trial.value]]:
            marks.append(mark("points", others, opacity=0.35, width=1.3))
    scores = [trial.score for trial in trials]
    if joins and len(marks) > len({mark.name for mark in marks}):
        note = f"The line joins the best score at each value; dots are the rest. {note}".strip()
    return Chart(
        title=title,
        x_name=parameter,
        y_name=text.metric_axis(metric),
        marks=marks,
        levels=[0] if metric == "bias" else [],
        log_y=min(scores) > 0 and max(scores) > 20 * min(scores),
        note=note,
        wide=False,
    )
