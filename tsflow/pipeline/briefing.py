"""What a run tells its user before anything is fitted: what was inferred, the folds, and warnings."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tsflow.backtest.impact import MOST_PERIODS
from tsflow.backtest.life import ENDED, LATE, LEAST_TRAINING, NEW, STATES
from tsflow.core.notices import Notice
from tsflow.pipeline.checks import unused_regressors
from tsflow.pipeline.study import Study


def fold_times(study: Study) -> list[dict[str, Any]]:
    """Each fold's times; under `align: end`, those of the series that ends last."""
    if study.backtest is None:
        return []
    schedule, end, label = study.backtest.schedule, study.observed.end, study.observed.calendar.label
    return [
        {
            "fold": fold + 1,
            "cutoff": label(end - back - 1),
            "first": label(end - back + schedule.gap),
            "last": label(min(end - back + schedule.gap + schedule.horizon, end) - 1),
            "test": fold >= schedule.choosing_folds,
        }
        for fold, back in enumerate(schedule.backs[schedule.folds >= 0].tolist())
    ]


def state_counts(study: Study) -> dict[str, int]:
    """Of the data's own series."""
    counts = np.bincount(study.states[study.is_own], minlength=len(STATES))
    return dict(zip(STATES, counts.tolist(), strict=True))


def describe(study: Study) -> list[str]:
    """Everything that was inferred, in a few lines."""
    lines, validation = list(study.dataset.reading), study.validation
    if (counts := state_counts(study))["active"] < len(study.dataset.panel) > 1:
        lines.append(f"Series: {', '.join(f'{n:,} {state}' for state, n in counts.items() if n)}.")
    ahead = f"forecast {study.periods_ahead} ahead" if study.periods_ahead else "no look ahead"
    if not (cutoffs := [fold["cutoff"] for fold in fold_times(study)]):
        return [*lines, f"No backtest; {ahead}."]
    folds = f"{len(cutoffs):,} {validation.scheme} {'fold' if len(cutoffs) == 1 else 'folds'}"
    placed = f"cut at {', '.join(cutoffs)}" if len(cutoffs) < 4 else f"cut from {cutoffs[0]} to {cutoffs[-1]}"
    if validation.align == "end":
        placed = "back from each series' end"
    elif validation.cutoffs and not study.asked.validation.cutoffs:
        placed += ", where there are ordinary actuals to score"
    return [
        *lines,
        f"Validation: {folds} of {validation.horizon}, {placed}.",
        f"Ranked by {study.rank_by.upper()}; MASE at lag {validation.mase_period}; {ahead}.",
    ]


def study_warnings(study: Study) -> Iterator[Notice]:
    yield from study.dataset.warnings
    yield from (states := list(_state_warnings(study)))
    named = {name for notice in states if notice.kind == "new" for name in notice.values["series"]}
    if study.periods_ahead:
        yield from study.future.warnings(study.periods_ahead)
    for scenario in study.scenarios:
        yield from scenario.warnings()
    for given in study.given.values():
        yield from given.warnings()
    if study.collapses is not None and study.backtest:
        first, last = (study.observed.calendar.label(at) for at in np.flatnonzero(study.collapses)[[0, -1]])
        template = (
            "The data collapsed and recovered between {first} and {last}. Default folds avoid that, and the "
            "look ahead's intervals do not learn from it. To measure it, name it under `events`."
        )
        yield Notice("collapse", template, first=first, last=last)
    if study.backtest:
        yield from study.fold_summary.warnings(study.asked.rank_by, named)
        judged = study.backtest.schedule.horizon
        if judged < (study.horizon or 0) and not study.asked.validation.horizon:
            template = "The data allows folds of only {judged}, so the rest of {horizon} ahead is untested."
            yield Notice("short_folds", template, judged=judged, horizon=study.horizon)
    yield from study.training.holidays.notices if study.training.holidays else ()
    if unused := unused_regressors(study.candidates, study.training):
        template = "No model in this run takes {columns}. `tsflow models` shows which types do."
        yield Notice("unused_regressors", template, columns=unused)
    for name, scope in study.event_scopes.items():
        is_planned = name in study.training.calendar_columns and all(
            one.first >= study.observed.end for one in study.events if one.name == name
        )
        if scope is None and not is_planned:
            template = (
                "The event {event!r} is not measured: that takes {least} points before it, "
                "and from 1 to {most:,} in it."
            )
            yield Notice("event_not_measured", template, event=name, least=LEAST_TRAINING, most=MOST_PERIODS)


def _state_warnings(study: Study) -> Iterator[Notice]:
    if not study.periods_ahead or len(study.dataset.panel) == 1:
        return
    if study.validation.align == "end":
        if not study.asked.validation.align:
            yield Notice(
                "own_ends",
                "Most series have ended, so each is tested and forecast from its own end. To forecast "
                "only the live ones, from the data's last time, set validation.align: date.",
            )
        return
    templates = {
        ENDED: "{count:,} series ended, with no forecast: {series}.",
        LATE: "{count:,} series reported late, and the forecast covers the missing periods: {series}.",
        NEW: "{count:,} new series, with under {least} training points in any fold, and intervals from "
        "the others: {series}.",
    }
    for state, template in templates.items():
        named = np.flatnonzero((study.states == state) & study.is_own)
        if named.size and (state != NEW or study.backtest):
            names = [study.observed.names[series] for series in named.tolist()]
            yield Notice(STATES[state], template, count=len(names), series=names, least=LEAST_TRAINING)
