"""Cuts a series at an origin. Data reaches models only through here, so nothing after a cutoff does."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tsflow.core.arrays import Bools, Floats, Ints, fill_or_zero
from tsflow.core.context import Context
from tsflow.core.panel import Panel
from tsflow.models.base import Case


@dataclass(frozen=True)
class TrainingData:
    """Series with all that their fits may see. The calendar reaches past the longest horizon."""

    panel: Panel
    calendar_columns: dict[str, Floats]  # holidays and events, by calendar position
    seeds: Ints  # for each series, from its name and the config's seed
    detailed: Bools  # the series that get fitted values and standard errors

    def take(self, series: Ints) -> "TrainingData":
        return replace(
            self, panel=self.panel.take(series), seeds=self.seeds[series], detailed=self.detailed[series]
        )


class Cutter:
    """Makes the training part and the context of each fit."""

    def __init__(self, training: TrainingData, salt: int) -> None:
        self.training, self.panel = training, training.panel
        self._offsets, self._starts = self.panel.offsets.tolist(), self.panel.starts.tolist()
        self._seeds = ((training.seeds ^ salt) & 0x3FFFFFFF).tolist()
        self._names = (*self.panel.regressor_names, *training.calendar_columns)
        self._no_columns = np.empty((self.panel.calendar.times.size, 0))
        self._regressors_of: tuple[int, Floats] = (-1, self._no_columns)

    def case(self, series: int, start: int, end: int, horizon: int) -> Case:
        """The values are a copy: a slice would let a careless model change them, or see past their end."""
        panel, calendar = self.panel, self.panel.calendar
        first, position, n = self._offsets[series], self._starts[series], end - start
        regressors = (
            self._regressors(series)[start : end + horizon]
            if self._names
            else self._no_columns[: n + horizon]
        )
        past = (
            _without_gaps(panel.past[first + start : first + end])
            if panel.past_names
            else self._no_columns[:n]
        )
        times = calendar.times[position + start : position + end + horizon]
        context = Context(
            calendar.periods, horizon, times, calendar.unit, regressors, self._names, past, panel.past_names,
            self._seeds[series] + end,
        )  # fmt: skip
        return panel.values[first + start : first + end].copy(), context

    def _regressors(self, series: int) -> Floats:
        """Known-ahead columns from the series' start to the calendar's end."""
        if self._regressors_of[0] != series:
            panel, position = self.panel, self._starts[series]
            given = np.concatenate(
                (panel.regressors[self._offsets[series] : self._offsets[series + 1]], panel.future[series])
            )
            own = np.full((panel.calendar.times.size - position, given.shape[1]), np.nan)
            own[: len(given)] = given[: len(own)]
            columns = np.hstack((_without_gaps(own), self._calendar_matrix[position:]))
            self._regressors_of = series, columns
        return self._regressors_of[1].copy()

    @cached_property
    def _calendar_matrix(self) -> Floats:
        return np.column_stack([self._no_columns, *self.training.calendar_columns.values()])


def _without_gaps(columns: Floats) -> Floats:
    filled = columns.copy()
    for column in filled.T:
        column[:] = fill_or_zero(column)
    return filled
