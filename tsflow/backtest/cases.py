"""Cuts a series at an origin. Data reaches models only through here, so nothing after a cutoff does."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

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
            arrays: list[Any] = [
                *holidays.distances.values(),
                *([] if holidays.averages is None else [holidays.averages]),
            ]
            parts += [
                holidays.places,
                list(holidays.distances),
                *(one[:, : positions.stop] for one in arrays),
            ]
        return [*parts, repr((panel.ids, panel.categories, _described(panel)))]


class Drivers(NamedTuple):
    """A series' known-ahead inputs, from its start on."""

    regressors: Floats
    unknown: Bools | None
    holidays: Days | None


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
        self._closed = [
            (
                (f"{name}={panel.categories[name][int(value)]}", 1.0)
                if name in panel.categories
                else (name, value),
                flags,
            )
            for (name, value), flags in training.closed_values.items()
        ]
        self._static = _described(panel)
        self._no_columns = np.empty((panel.calendar.times.size, 0))
        self._by_place: dict[int, tuple[Floats, Days | None]] = {}
        self._peers_at: dict[tuple[int, int, int], Case | None] = {}
        self._latest: tuple[int, Drivers] | None = None

    def case(self, series: int, start: int, end: int, horizon: int) -> Case:
        """The values are a copy: a slice would let a careless model change them, or see past their end."""
        panel, calendar = self.panel, self.panel.calendar
        first, position, n = self._offsets[series], self._starts[series], end - start
        regressors, unknown, holidays = self._no_columns[: n + horizon], None, None
        if self._names or self._holiday_names:
            drivers, rows = self._drivers(series, end + horizon), np.s_[start : end + horizon]
            regressors = drivers.regressors[rows].copy()
            if drivers.unknown is not None and drivers.unknown[rows].any():
                unknown = drivers.unknown[rows]
            holidays = None if drivers.holidays is None else drivers.holidays[rows]
        past = self._no_columns[:n]
        if self._past_names:
            past = self._encoded(panel.past[first + start : first + end], panel.past_names)[0]
        # Unless a window bars it, the others' history reaches back before this series began.
        peers = None if holidays is None else self._peers(series, start and position + start, position + end)
        context = Context(
            calendar.periods, horizon, calendar.times[position + start : position + end + horizon],
            calendar.unit, regressors, self._names, past, self._past_names, self._seeds[series] + end, True,
            self._static[series], self._sources, unknown, holidays, self._holiday_names, peers,
            tuple([value for value, is_closed in self._closed if is_closed[position + end - 1]]),
        )  # fmt: skip
        return panel.values[first + start : first + end].copy(), context

    def _peers(self, series: int, first: int, stop: int) -> Case | None:
        """The average series of its place, at these calendar positions."""
        holidays, calendar = self.training.holidays, self.panel.calendar
        distances = self._calendar_inputs(series)[1]
        if holidays is None or holidays.averages is None or distances is None:
            return None
        key = int(holidays.places[series]), first, stop
        if key not in self._peers_at:
            y = holidays.averages[key[0], first:stop]
            context = Context.plain(y.size, 0, calendar.periods)._replace(
                times=calendar.times[first:stop], unit=calendar.unit, has_true_zero=False,
                holidays=distances[first:stop], holiday_names=self._holiday_names,
            )  # fmt: skip
            self._peers_at[key] = None if np.isnan(y).all() else (y.copy(), context)
        return self._peers_at[key]

    def _drivers(self, series: int, stop: int) -> Drivers:
        """For at least its first `stop` rows."""
        if self._latest is not None and self._latest[0] == series and len(self._latest[1].regressors) >= stop:
            return self._latest[1]
        panel, position = self.panel, self._starts[series]
        given = np.concatenate(
            (panel.regressors[self._offsets[series] : self._offsets[series + 1]], panel.future[series])
        )
        own = np.full((panel.calendar.times.size - position, given.shape[1]), np.nan)
        own[: len(given)] = given[: len(own)]
        if (gaps := np.flatnonzero(np.isnan(own))).size and (whole := gaps[0] // own.shape[1]) >= stop:
            own = own[:whole]  # filling the rest would be the main cost of a case
        own, unknown = self._encoded(own, panel.regressor_names)
        (shared, holidays), rows = self._calendar_inputs(series), np.s_[position : position + len(own)]
        drivers = Drivers(
            np.hstack((own, shared[rows])),
            np.hstack((unknown, np.zeros_like(shared[rows], bool))) if unknown.any() else None,
            None if holidays is None else holidays[rows],
        )
        self._latest = series, drivers
        return drivers

    def _encoded(self, columns: Floats, names: Sequence[str]) -> tuple[Floats, Bools]:
        """With gaps filled and categories as 0/1 columns, and where the gaps were."""
        categories, missing = self.panel.categories, np.isnan(columns)
        parts, widths = [self._no_columns[: len(columns)]], []
        for name, column, has_gaps in zip(names, columns.T, np.asarray(missing.any(axis=0)), strict=True):
            if has_gaps:
                column = fill_regressor(column, self.panel.calendar.periods, name in categories)
            column = column[:, None]
            parts.append(column == np.arange(len(categories[name])) if name in categories else column)
            widths.append(parts[-1].shape[1])
        return np.hstack(parts), np.repeat(missing, np.array(widths, np.int64), axis=1)

    def _calendar_inputs(self, series: int) -> tuple[Floats, Days | None]:
        holidays, columns = self.training.holidays, self.training.calendar_columns.values()
        place = int(holidays.places[series]) if holidays else 0
        if place not in self._by_place:
            flags = [column[place] if column.ndim == 2 else column for column in columns]
            distances = None
            if holidays and holidays.distances:
                distances = np.column_stack([days[place] for days in holidays.distances.values()])
                distances.flags.writeable = False  # every case shares it
            self._by_place[place] = np.column_stack([self._no_columns, *flags]), distances
        return self._by_place[place]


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
