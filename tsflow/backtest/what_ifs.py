"""Forecasts again from the look ahead's fits, with other future inputs: for scenarios, and without drivers.

They travel with a model's predictions as further tables, by row: one for each scenario, and `WITHOUT`. A
model that reads no regressor has none.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tsflow.backtest.cases import Cutter, TrainingData
from tsflow.backtest.loop import Backtest, FitSettings, _marginals
from tsflow.backtest.origins import Origin, Origins
from tsflow.backtest.predictions import Record, Steps, stacked
from tsflow.core.arrays import Floats, Ints
from tsflow.core.context import FAR, Context
from tsflow.core.errors import attempt
from tsflow.engine.step import Tables, digest
from tsflow.models.assemble import Assembled
from tsflow.models.base import Case, Fitted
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
        scenarios: list[list[Steps]] = [[] for _ in origins]
        for cutter in self.cutters:
            contexts = [
                _with_future(context, cutter.case(origin.series, origin.start, origin.end, origin.steps)[1])
                for origin, (_, context) in zip(origins, cases, strict=True)
            ]
            for i, fit in enumerate(self._refits(origins, cases, contexts)):
                steps = attempt(_steps, fit, origins[i].steps, records[i])
                # Inputs that a fit cannot take leave a hole, and never the plain forecast in its place.
                hole = np.full(origins[i].steps, np.nan)
                scenarios[i].append((hole, hole, None) if isinstance(steps, Exception) else steps)
        without = self._without_drivers(origins, cases, records)
        for record, own, points in zip(records, scenarios, without, strict=True):
            yield record._replace(scenarios=tuple(own), without=points)

    def _without_drivers(
        self, origins: list[Origin], cases: list[Case], records: list[Record]
    ) -> list[Floats]:
        usual = [_usual_values(context, self.training) for _, context in cases] if self.drivers else []
        without = [record.point[:, None].repeat(len(self.drivers) + 1, 1) for record in records]
        active: list[list[int]] = [[] for _ in origins]
        for column, names in enumerate([*([name] for name in self.drivers), self.drivers] if usual else ()):
            contexts = [
                # With one driver at work, leaving all out is leaving it out.
                context if column == len(self.drivers) and len(own) < 2 else _at_usual(context, names, values)
                for (_, context), values, own in zip(cases, usual, active, strict=True)
            ]
            for i, fit in enumerate(self._refits(origins, cases, contexts)):
                if isinstance(fit, Fitted) and not isinstance(
                    forecast := attempt(fit.forecast, origins[i].steps), Exception
                ):
                    without[i][:, column] = np.where(
                        np.isfinite(forecast.point), forecast.point, records[i].point
                    )
                    active[i].append(column)
                elif column == len(self.drivers) and active[i]:
                    without[i][:, column] = without[i][:, active[i][0]]
        return without

    def _refits(
        self, origins: list[Origin], cases: list[Case], contexts: list[Context]
    ) -> list[Fitted | Exception | None]:
        """The same parameters with each new context; None where that changes nothing."""
        changed = [
            i for i, (case, context) in enumerate(zip(cases, contexts, strict=True)) if context is not case[1]
        ]
        fits = [self.latest[origins[i].series][0] for i in changed]
        applied = (
            self.assembled.apply_batch(fits, [(cases[i][0].copy(), contexts[i]) for i in changed])
            if fits
            else []
        )
        by_origin = dict(zip(changed, applied, strict=True))
        return [by_origin.get(i) for i in range(len(origins))]


def _steps(fit: Fitted | Exception | None, steps: int, plain: Record) -> Steps:
    if isinstance(fit, Exception):
        raise fit
    return (plain.point, plain.sd, plain.grid) if fit is None else _marginals(fit.forecast(steps), 0, steps)


def _with_future(context: Context, other: Context) -> Context:
    n = len(context.past)
    if np.array_equal(context.regressors[n:], other.regressors[n:]):
        return context
    return context._replace(
        regressors=np.vstack((context.regressors[:n], other.regressors[n:])), unknown=other.unknown
    )


def _usual_values(context: Context, training: TrainingData) -> Floats:
    """For each column, over the longest season: a frequent value or else the median. An event is absent."""
    n = len(context.past)
    recent = context.regressors[
        max(0, n - max(4 * context.horizon, round(max(context.periods, default=0)))) : n
    ]
    sources, usual = (
        np.array([context.sources[name] for name in context.regressor_names]),
        np.zeros(recent.shape[1]),
    )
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
        if near := [
            name
            for name, flag in zip(context.holiday_names, is_near, strict=True)
            if flag and name in drivers
        ]:
            changed = changed.without_coming_holidays(near)
    return changed
