"""Cuts a series at an origin. Data reaches models only through here, so nothing after a cutoff does."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np

from tsflow.core.arrays import Bools, Floats, Ints
from tsflow.core.context import Context, Days
from tsflow.core.panel import Panel
from tsflow.data.holidays import Holidays, source_of
from tsflow.models.base import Case
from tsflow.stats.usual import fill_regressor


@dataclass(frozen=True)
class TrainingData:
    """Series with all that their fits may see. The calendar reaches past the longest horizon."""

    panel: Panel
    calendar_columns: dict[str, Floats]  # by position: events, and by place and position: holidays' flags
    seeds: Ints  # for each series, from its name and the config's seed
    detailed: Bools  # the series that get fitted values and standard errors
    holidays: Holidays | None = None
    closed_values: dict[tuple[str, float], Bools] = field(default_factory=dict)  # see `stats.peers`

    def take(self, series: Ints) -> "TrainingData":
        return replace(
            self,
            panel=self.panel.take(series),
            seeds=self.seeds[series],
            detailed=self.detailed[series],
            holidays=self.holidays and self.holidays._replace(places=self.holidays.places[series]),
        )

    def descriptions(self, positions: slice) -> list[Any]:
        """For cache keys: all that fits see at these calendar positions, besides the panel's rows."""
        panel, holidays, columns = self.panel, self.holidays, self.calendar_columns
        parts: list[Any] = [list(columns), *(column[..., positions] for column in columns.values())]
        parts += [list(self.closed_values), *(since[positions] for since in self.closed_values.values())]
        if holidays:  # a series borrows from the others' whole history
            tables = (*holidays.distances.values(), holidays.averages)
            parts += [holidays.places, list(holidays.distances)]
            parts += [table[:, : positions.stop] for table in tables if table is not None]
        static = {name: values.tolist() for name, values in panel.static.items()}
        return [*parts, repr((panel.ids, panel.categories, static))]


class Cutter:
    """Makes the training part and the context of each fit."""

    def __init__(self, training: TrainingData, salt: int) -> None:
        self.training, self.panel = training, training.panel
        panel = self.panel
        self._offsets, self._starts = panel.offsets.tolist(), panel.starts.tolist()
        self._seeds = ((training.seeds ^ salt) & 0x3FFFFFFF).tolist()
        known, past = (_sources(names, panel) for names in (panel.regressor_names, panel.past_names))
        for name, column in training.calendar_columns.items():
            known[name] = source_of(name) if column.ndim == 2 else name
        self._names, self._past_names, self._sources = tuple(known), tuple(past), known | past
        self._holiday_names = tuple(training.holidays.distances) if training.holidays else ()
        self._closed = [(_as_column(*key, panel), flags) for key, flags in training.closed_values.items()]
        self._static = _described(panel)
        self._places = training.holidays.places.tolist() if training.holidays else [0] * len(panel)
        self._no_columns = np.empty((panel.calendar.times.size, 0))
        self._calendar_inputs = cache(partial(_calendar_inputs, training))
        self._peers = cache(partial(_average_series, training))
        self._filled = lru_cache(maxsize=1)(partial(_filled, panel))  # a series' origins mostly come together

    def case(self, series: int, start: int, end: int, horizon: int) -> Case:
        """The values are a copy: a slice would let a careless model change them, or see past their end."""
        panel, calendar = self.panel, self.panel.calendar
        first, position = self._offsets[series], self._starts[series]
        rows, dates = slice(first + start, first + end), slice(position + start, position + end + horizon)
        regressors, past = self._no_columns[dates], self._no_columns[start:end]
        holidays = peers = None
        if self._names or self._holiday_names:
            flags, distances = self._calendar_inputs(place := self._places[series])
            given = _given(panel, series, end + horizon)[start:]
            if np.isnan(given).any():
                given = self._filled(series)[start : end + horizon]
            regressors = _encoded(panel, panel.regressor_names, given, flags[dates])
            if distances is not None:
                # Unless a window bars it, the others' history reaches back before this series began.
                holidays, peers = distances[dates], self._peers(place, start and dates.start, position + end)
        if self._past_names:
            past = _encoded(panel, panel.past_names, _without_gaps(panel, panel.past_names, panel.past[rows]))
        context = Context(
            calendar.periods, horizon, calendar.times[dates], calendar.unit, regressors, self._names, past,
            self._past_names, self._seeds[series] + end, True, self._static[series], self._sources,
            holidays, self._holiday_names, peers,
            tuple([value for value, is_closed in self._closed if is_closed[position + end - 1]]),
        )  # fmt: skip
        return panel.values[rows].copy(), context


def _given(panel: Panel, series: int, stop: int) -> Floats:
    """A series' first `stop` rows of regressors, with NaN past those that are known."""
    own = panel.regressors[panel.offsets[series] : panel.offsets[series + 1]]
    if stop <= len(own):
        return own[:stop]
    beyond = np.full((stop - len(own), own.shape[1]), np.nan)
    return np.concatenate((own, panel.future[series], beyond))[:stop]


def _filled(panel: Panel, series: int) -> Floats:
    """A series' regressors up to the calendar's end."""
    given = _given(panel, series, panel.calendar.times.size - panel.starts[series])
    return _without_gaps(panel, panel.regressor_names, given)


def _without_gaps(panel: Panel, names: Sequence[str], columns: Floats) -> Floats:
    if not np.isnan(columns).any():
        return columns
    periods, named = panel.calendar.periods, zip(names, columns.T, strict=True)
    return np.array([fill_regressor(column, periods, name in panel.categories) for name, column in named]).T


def _encoded(panel: Panel, names: Sequence[str], columns: Floats, *more: Floats) -> Floats:
    """A new table, with categories as 0/1 columns."""
    parts = [
        column == np.arange(len(panel.categories[name]))[:, None]
        if name in panel.categories
        else column[None]
        for name, column in zip(names, columns.T, strict=True)
    ]
    return np.concatenate([*parts, *(table.T for table in more)], dtype=np.float64).T.copy()


def _calendar_inputs(training: TrainingData, place: int) -> tuple[Floats, Days | None]:
    """By position: the columns of events and holidays, and the distance to each holiday."""
    columns = [column[place] if column.ndim == 2 else column for column in training.calendar_columns.values()]
    flags = np.array(columns, np.float64).reshape(-1, training.panel.calendar.times.size).T
    if not training.holidays or not training.holidays.distances:
        return flags, None
    distances = np.column_stack([days[place] for days in training.holidays.distances.values()])
    distances.flags.writeable = False  # every case shares it
    return flags, distances


def _average_series(training: TrainingData, place: int, first: int, stop: int) -> Case | None:
    """That of a place with holidays, at these calendar positions."""
    holidays, calendar, dates = training.holidays, training.panel.calendar, np.s_[first:stop]
    if not holidays or holidays.averages is None or np.isnan(y := holidays.averages[place, dates]).all():
        return None
    distances = np.column_stack([days[place, dates] for days in holidays.distances.values()])
    return y.copy(), Context.plain(y.size, 0, calendar.periods)._replace(
        times=calendar.times[dates], unit=calendar.unit, has_true_zero=False,
        holidays=distances, holiday_names=tuple(holidays.distances),
    )  # fmt: skip


def _as_column(name: str, value: float, panel: Panel) -> tuple[str, float]:
    """A regressor's value as models get it: a category is a 0/1 column of its own."""
    return (
        (f"{name}={panel.categories[name][int(value)]}", 1.0) if name in panel.categories else (name, value)
    )


def _sources(names: Sequence[str], panel: Panel) -> dict[str, str]:
    """The names of the columns that models get, and the regressor that each comes from."""
    return {
        column: name
        for name in names
        for column in (
            [f"{name}={label}" for label in panel.categories[name]] if name in panel.categories else [name]
        )
    }


def _described(panel: Panel) -> list[dict[str, Any]]:
    """Each series' id and static values."""
    columns = panel.ids | {name: values.tolist() for name, values in panel.static.items()}
    rows = zip(*columns.values(), strict=True) if columns else [()] * len(panel)
    return [dict(zip(columns, row, strict=True)) for row in rows]
