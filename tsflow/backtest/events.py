"""Places a config's events on the calendar: masks, regressors, and a scope that measures each."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tsflow.backtest.cases import TrainingData
from tsflow.backtest.impact import MOST_PERIODS, event_schedule
from tsflow.backtest.life import LEAST_TRAINING
from tsflow.backtest.options import EventOptions
from tsflow.backtest.shards import Scope, shard_size
from tsflow.core.arrays import Bools, Floats
from tsflow.core.calendar import Calendar
from tsflow.core.errors import InputError, at_key
from tsflow.core.panel import Panel


class Event(NamedTuple):
    """One occurrence of an event of the config, placed on the calendar."""

    name: str
    first: int  # calendar positions
    stop: int
    treat: str


def place_events(events: Mapping[str, EventOptions], calendar: Calendar) -> list[Event]:
    """Each event's occurrences in time order. One outside the calendar is empty."""
    placed: list[Event] = []
    for name, options in events.items():
        with at_key(f"events.{name}"):
            spans = _spans(options, calendar)
        first, stop = spans[0]
        if not options.dates and (stop < first or (stop == first and 0 < first < calendar.times.size)):
            problem = f"no time of the data lies from {options.start} to {options.end}."
            raise InputError(problem, "Put the end at or after the start.", key=f"events.{name}.end")
        for first, stop in spans:
            # Days in a row are one stretch.
            if placed and placed[-1].name == name and placed[-1].stop >= first:
                first, stop = placed[-1].first, max(stop, placed.pop().stop)
            placed.append(Event(name, first, stop, options.treat))
    return placed


def _spans(event: EventOptions, calendar: Calendar) -> list[tuple[int, int]]:
    if event.dates:
        return sorted({calendar.span(date) for date in event.dates})
    first = calendar.span(event.start)[0]
    return [(first, calendar.times.size if event.end is None else calendar.span(event.end)[1])]


def event_columns(events: Sequence[Event], calendar: Calendar) -> dict[str, Floats]:
    columns: dict[str, Floats] = {}
    for event in events:
        if event.treat in ("pulse", "step"):
            column = columns.setdefault(event.name, np.zeros(calendar.times.size))
            column[event.first : event.stop if event.treat == "pulse" else None] = 1
    return columns


def hidden_values(panel: Panel, events: Sequence[Event], before: int | None = None) -> Bools:
    """Where `dataset.mask` hides a value, or a masked event does; the events only `before` a position."""
    hidden = np.zeros(panel.calendar.times.size, bool)
    for event in events:
        hidden[:before][event.first : event.stop] |= event.treat == "mask"
    by_events = hidden[panel.positions] if hidden.any() else np.zeros(panel.values.size, bool)
    return by_events if panel.mask is None else by_events | panel.mask


def masked(panel: Panel, events: Sequence[Event], before: int | None = None) -> Panel:
    """The panel with a gap at each hidden value."""
    hidden = hidden_values(panel, events, before)
    return replace(panel, values=np.where(hidden, np.nan, panel.values)) if hidden.any() else panel


def event_scope(name: str, events: Sequence[Event], observed: Panel, training: TrainingData) -> Scope | None:
    """For its latest occurrence in the data. None with no actuals, too many, or too little before it."""
    past = [one for one in events if one.name == name and one.first < min(one.stop, observed.end)]
    if not past:
        return None
    first, stop = past[-1].first, min(past[-1].stop, observed.end)
    history = first - observed.starts
    if stop - first > MOST_PERIODS or history.max() < LEAST_TRAINING:
        return None
    history = history[history >= LEAST_TRAINING]
    schedule = event_schedule(first, stop, int(np.median(history)), history.size)
    columns = dict(training.calendar_columns)
    if name in columns:  # what is expected is a forecast without the event, even by a model that has seen it
        columns[name] = np.where(np.arange(columns[name].size) < first, columns[name], 0.0)
    own = replace(training, panel=masked(observed, events, first), calendar_columns=columns)
    return Scope(f" before {name}", own, schedule, shard_size(schedule.backs.size * schedule.horizon))
