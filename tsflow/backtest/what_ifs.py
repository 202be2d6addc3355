"""Forecasts again from the look ahead's fits, with other future inputs: for scenarios, and without drivers.

They travel with a model's predictions as further tables, by row: one for each scenario, and `WITHOUT`. A
model that reads no regressor has none.
"""

from collections import Counter
from collections.abc import Collection, Container, Iterator, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from tsflow.backtest.cases import Cutter, TrainingData
from tsflow.backtest.loop import Backtest, FitSettings, stored
from tsflow.backtest.origins import Origin, Origins
from tsflow.backtest.predictions import Record, StoredForecast, stacked
from tsflow.core.arrays import Floats, Ints
from tsflow.core.context import FAR, Context
from tsflow.core.errors import attempt
from tsflow.core.forecast import Forecast
from tsflow.engine.step import Tables, digest
from tsflow.models.assemble import Assembled
from tsflow.models.base import Case
from tsflow.stats.usual import commonest

WITHOUT = "without"
LIST_PRICE_SHARE = 0.5  # a value this frequent, such as a list price or no discount, is the usual one


class WhatIfs(NamedTuple):
    """The questions that a look ahead answers besides its own."""

    futures: tuple[Floats, ...] = ()  # each scenario's, laid out like `Panel.future`
    drivers: tuple[str, ...] = ()  # regressors, events and holidays to leave out in turn

    def take(self, series: Ints) -> "WhatIfs":
        return self._replace(futures=tuple(future[series] for future in self.futures))

    def digest(self) -> str:
        return digest(self.drivers, *self.futures)

    def tables(self, records: Sequence[Record]) -> Tables:
        """A failed fit's stand-in is the same whatever is asked."""
        tables = {
            scenario_table(index): stacked(
                [one.scenarios[index] if one.scenarios else (one.point, one.sd, one.grid) for one in records]
            ).to_table()
            for index in range(len(self.futures))
        }
        if self.drivers:
            width = len(self.drivers) + 1
            points = [
                one.point[:, None].repeat(width, 1) if one.without is None else one.without for one in records
            ]
            tables[WITHOUT] = points_table(np.concatenate(points))
        return tables


def scenario_table(index: int) -> str:
    return f"scenario {index}"


def scenario_tables(tables: Collection[str]) -> list[str]:
    return [name for name in map(scenario_table, range(len(tables))) if name in tables]


def points_table(points: Floats) -> pa.Table:
    return pa.table(list(points.T), list(map(str, range(points.shape[1]))))


def points_of(table: pa.Table) -> Floats:
    return np.column_stack([column.to_numpy() for column in table.columns])


class LookAhead(Backtest):
    """Fits on all the data, then asks each fit the what-ifs. Nothing is estimated again."""

    def __init__(
        self,
        assembled: Assembled,
        training: TrainingData,
        origins: Origins,
        settings: FitSettings,
        what_ifs: WhatIfs,
    ) -> None:
        super().__init__(assembled, training, origins, settings)
        self.drivers = what_ifs.drivers
        self.cutters = [
            Cutter(replace(training, panel=replace(training.panel, future=future)), settings.salt)
            for future in what_ifs.futures
        ]

    def rounds(self, bounds: Sequence[int]) -> Iterator[list[Record]]:
        for first, records in zip(bounds, super().rounds(bounds), strict=False):
            origins = self.origins[first : first + len(records)]
            fitted = [i for i, record in enumerate(records) if not record.failure]
            answers = self._answers([origins[i] for i in fitted], [records[i] for i in fitted])
            for i, record in zip(fitted, answers, strict=True):
                records[i] = record
            yield records

    def _answers(self, origins: list[Origin], records: list[Record]) -> Iterator[Record]:
        cases = [self._case(origin, origin.start) for origin in origins]
        scenarios = [self._scenario(cutter, origins, cases, records) for cutter in self.cutters]
        without = self._without_drivers(origins, cases, records) if self.drivers else [None] * len(origins)
        for record, points, *steps in zip(records, without, *scenarios, strict=True):
            yield record._replace(scenarios=tuple(steps), without=points)

    def _scenario(
        self, cutter: Cutter, origins: list[Origin], cases: list[Case], records: list[Record]
    ) -> list[StoredForecast]:
        contexts = [
            _with_future(context, cutter.case(origin.series, origin.start, origin.end, origin.steps)[1])
            for origin, (_, context) in zip(origins, cases, strict=True)
        ]
        answers: list[StoredForecast] = [(record.point, record.sd, record.grid) for record in records]
        for i, forecast in self._forecasts(origins, cases, contexts).items():
            steps = None if forecast is None else attempt(stored, forecast, 0, origins[i].steps)
            # Inputs that a fit cannot take leave a hole, and never the plain forecast in its place.
            hole = np.full(origins[i].steps, np.nan)
            answers[i] = steps if isinstance(steps, tuple) else (hole, hole, None)
        return answers

    def _without_drivers(self, origins: list[Origin], cases: list[Case], records: list[Record]) -> list[Any]:
        """For each origin, (steps, drivers + 1): its points without each driver, then without any."""
        usual = [_usual_values(context, self.training) for _, context in cases]
        without = [record.point[:, None].repeat(len(self.drivers) + 1, 1) for record in records]

        def leave_out(names: Sequence[str], column: int, among: Container[int]) -> list[int]:
            """Gives the origins whose forecasts that changed."""
            contexts = [
                _at_usual(context, names, usual[i]) if i in among else context
                for i, (_, context) in enumerate(cases)
            ]
            forecasts = {i: one for i, one in self._forecasts(origins, cases, contexts).items() if one}
            for i, forecast in forecasts.items():
                without[i][:, column] = np.where(
                    np.isfinite(forecast.point), forecast.point, records[i].point
                )
            return list(forecasts)

        acting: Counter[int] = Counter()  # by origin: its drivers at work
        for column, name in enumerate(self.drivers):
            for i in leave_out([name], column, range(len(origins))):
                if not acting[i]:  # with one driver at work, leaving all out is leaving it out
                    without[i][:, -1] = without[i][:, column]
                acting[i] += 1
        leave_out(self.drivers, -1, {i for i, count in acting.items() if count > 1})
        return without

    def _forecasts(
        self, origins: list[Origin], cases: list[Case], contexts: list[Context]
    ) -> dict[int, Forecast | None]:
        """With the same parameters, by origin whose context is a new one. None where that fails."""
        changed = [i for i, context in enumerate(contexts) if context is not cases[i][1]]
        fits = [self.latest[origins[i].series][0] for i in changed]
        new_cases = [(cases[i][0].copy(), contexts[i]) for i in changed]
        forecasts = {}
        for i, fit in zip(changed, self.assembled.apply_batch(fits, new_cases) if fits else (), strict=True):
            forecast = fit if isinstance(fit, Exception) else attempt(fit.forecast, origins[i].steps)
            forecasts[i] = None if isinstance(forecast, Exception) else forecast
        return forecasts


def _with_future(context: Context, other: Context) -> Context:
    n = len(context.past)
    if np.array_equal(context.regressors[n:], other.regressors[n:]):
        return context
    return context._replace(regressors=np.vstack((context.regressors[:n], other.regressors[n:])))


def _usual_values(context: Context, training: TrainingData) -> Floats:
    """For each column, over the longest season: a frequent value or else the median. An event is absent."""
    n = len(context.past)
    span = max(4 * context.horizon, round(max(context.periods, default=0)))
    recent = context.regressors[max(0, n - span) : n]
    sources = np.array([context.sources[name] for name in context.regressor_names])
    usual = np.zeros(recent.shape[1])
    for name in training.panel.regressor_names:
        columns = np.flatnonzero(sources == name)
        if name in training.panel.categories:
            usual[columns[recent[:, columns].sum(axis=0).argmax()]] = 1.0
            continue
        values = recent[:, columns[0]]
        frequent = commonest(values)
        usual[columns] = frequent if np.mean(values == frequent) >= LIST_PRICE_SHARE else np.median(values)
    return usual


def _at_usual(context: Context, drivers: Sequence[str], usual: Floats) -> Context:
    """The context itself if these drivers are at their usual values all through the horizon."""
    n, changed = len(context.past), context
    columns = np.flatnonzero([context.sources[name] in drivers for name in context.regressor_names])
    if (context.regressors[n:, columns] != usual[columns]).any():
        changed = context._replace(regressors=context.regressors.copy())
        changed.regressors[n:, columns] = usual[columns]
    if context.holidays is not None:
        is_near = (context.holidays[n:] != FAR).any(axis=0)
        if near := [name for name in compress(context.holiday_names, is_near) if name in drivers]:
            changed = changed.without_coming_holidays(near)
    return changed
