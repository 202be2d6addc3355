"""Places a config's events on the calendar: masks, regressors, and a scope that measures each."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tsflow.backtest.cases import TrainingData
from tsflow.backtest.folds import LEAST_TRAINING
from tsflow.backtest.impact import MOST_PERIODS, event_schedule
from tsflow.backtest.options import EventOptions
from tsflow.backtest.shards import Scope, shard_size
from tsflow.core.arrays import Floats
from tsflow.core.calendar import Calendar
from tsflow.core.errors import InputError
from tsflow.core.panel import Panel


class Event(NamedTuple):
    """An event of the config, placed on the calendar."""

    name: str
    first: int  # calendar positions
    stop: int
    treat: str


def place_events(events: Mapping[str, EventOptions], calendar: Calendar) -> list[Event]:
    placed = []
    for name, options in events.items():
        try:
            first = calendar.span(options.start)[0]
            stop = calendar.times.size if options.end is None else calendar.span(options.end)[1]
        except InputError as error:
            raise InputError(error.problem, error.repair, key=f"events.{name}") from None
        if stop < first or (stop == first and 0 < first < calendar.times.size):
            problem = f"no time of the data lies from {options.start} to {options.end}."
            raise InputError(problem, "Put the end at or after the start.", key=f"events.{name}.end")
        placed.append(Event(name, first, stop, options.treat))
    return placed


def event_columns(events: Sequence[Event], calendar: Calendar) -> dict[str, Floats]:
    columns = {}
    for event in events:
        if event.treat in ("pulse", "step"):
            columns[event.name] = np.zeros(calendar.times.size)
            columns[event.name][event.first : event.stop if event.treat == "pulse" else None] = 1
    return columns


def masked(panel: Panel, events: Sequence[Event], before: int | None = None) -> Panel:
    """The panel with a gap wherever an event is masked, or only where that is `before` a position."""
    hidden = np.zeros(panel.calendar.times.size, bool)
    for event in events:
        hidden[:before][event.first : event.stop] |= event.treat == "mask"
    return (
        replace(panel, values=np.where(hidden[panel.positions], np.nan, panel.values))
        if hidden.any()
        else panel
    )


def event_scope(
    event: Event, events: Sequence[Event], observed: Panel, training: TrainingData
) -> Scope | None:
    """None for an event with no actuals, too many, or too little before it."""
    stop, history = (
        min(event.stop, observed.end),
        event.first - observed.starts,
    )
    if not 0 < stop - event.first <= MOST_PERIODS or history.max() < LEAST_TRAINING:
        return None
    history = history[history >= LEAST_TRAINING]
    schedule = event_schedule(event.first, stop, int(np.median(history)), history.size)
    own = replace(training, panel=masked(observed, events, event.first))
    return Scope(f" before {event.name}", own, schedule, shard_size(schedule))
