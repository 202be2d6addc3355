"""The fit step: one model on one shard, cut into tasks that can run anywhere."""

import json
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from tsflow.backtest.cases import TrainingData
from tsflow.backtest.loop import Backtest, FitSettings
from tsflow.backtest.origins import Layout, Origins
from tsflow.backtest.predictions import Predictions, Record, take_places
from tsflow.backtest.rounds import arrange, cohort_size
from tsflow.backtest.shards import Shard
from tsflow.backtest.what_ifs import LookAhead, WhatIfs
from tsflow.config.plugins import Plugin, plugin_of, using
from tsflow.core.arrays import ranges
from tsflow.core.context import Context
from tsflow.engine.environment import code_digest
from tsflow.engine.isolation import Crashed, isolated
from tsflow.engine.step import Divisible, Result, Step, Tables, Task, digest
from tsflow.kernels.loading import load_kernel
from tsflow.models.assemble import Assembled, assemble
from tsflow.models.base import Model
from tsflow.models.registry import parse_model
from tsflow.pipeline.fingerprints import class_fingerprint, model_versions
from tsflow.transforms.registry import describe_transform, parse_transform

OVERHEAD_SECONDS = 3e-5  # of the backtest loop, for each origin and transform


@dataclass(frozen=True)
class ModelSpec:
    """An assembled model as plain data, which a worker turns back into one."""

    model: dict[str, Any]
    shared: list[Any]
    calendar_columns: list[str]
    pulses: list[str]
    plugins: tuple[Plugin, ...]

    def build(self) -> Assembled:
        with using(self.plugins):
            model = parse_model(self.model)
            assert isinstance(model, Model)
            return assemble(
                model, [parse_transform(one) for one in self.shared], self.calendar_columns, self.pulses
            )


class Fitter:
    """Makes one model's fit steps."""

    def __init__(self, label: str, assembled: Assembled, is_shown: bool) -> None:
        self.label, self.model, self.is_shown = label, assembled.model, is_shown
        models = list(self.model.parts())
        transforms = [*assembled.transforms, *(one for model in models[1:] for one in model.transforms)]
        foreign = dict.fromkeys(
            type(part) for part in (*models, *transforms) if not type(part).__module__.startswith("tsflow.")
        )
        shared = assembled.transforms[: len(assembled.transforms) - len(self.model.transforms)]
        self.spec = ModelSpec(
            self.model.describe(),
            [describe_transform(transform) for transform in shared],
            sorted(assembled.calendar_columns),
            sorted(assembled.pulses),
            tuple(dict.fromkeys(filter(None, map(plugin_of, foreign)))),
        )
        self.kernels = (
            *(name for model in models for name in model.kernels()),
            *(name for one in transforms for name in one.kernels),
            *assembled.kernels,
        )
        self.fit_seconds = sum(model.fit_seconds for model in models)
        self.overhead_seconds = OVERHEAD_SECONDS * (2 + len(transforms))
        self.is_foreign = bool(foreign)
        self.reads_regressors = self.model.reads_regressors or any(one.takes_regressors for one in shared)
        self.cohort_size = cohort_size(self.model)
        # Neither a timeout that was met nor the place where a transform is listed changes a result.
        options = self.spec.model | {
            "timeout": None,
            "transforms": [*self.spec.shared, *self.spec.model["transforms"]],
        }
        self.parts = {
            "options": digest(json.dumps([options, self.spec.pulses, is_shown], sort_keys=True)),
            "code or versions": digest(
                code_digest(), model_versions(self.model), *(model.fingerprint() for model in models)
            ),
            "a plugin": digest(*map(class_fingerprint, foreign)),
        }

    def step(self, shard: Shard) -> Step:
        (count, effort), what_ifs = shard.summarise().effort, self._what_ifs(shard)
        return Step(
            f"fit {self.label}{shard.suffix}",
            "fit",
            self.label,
            self.parts | shard.parts | ({"scenarios or drivers": what_ifs.digest()} if what_ifs else {}),
            Divisible(partial(self._cut, shard), partial(self._merge, shard)),
            effort * self.fit_seconds + count * self.overhead_seconds,
            count,
            self.kernels,
            self.is_foreign,
            None if self.model.learns_across else shard.prefix,
        )

    def _what_ifs(self, shard: Shard) -> WhatIfs | None:
        what_ifs = shard.scope.what_ifs
        return what_ifs.take(shard.series) if what_ifs and self.reads_regressors else None

    def _cut(self, shard: Shard, pieces: int) -> list[Task]:
        training, layout, _ = shard.loaded
        schedule, salt, scope = layout.schedule, int(self.parts["options"][:8], 16), shard.scope
        settings = FitSettings(salt, schedule.window, schedule.with_sums, scope.reconciles, self.is_shown)
        whole = WholeFit(self.spec, training, layout, settings, self._what_ifs(shard))
        tasks: list[Task] = list(whole.cut(self.model, pieces)) if pieces > 1 else []
        return tasks if len(tasks) > 1 else [whole]

    def _merge(self, shard: Shard, shares: Sequence[Tables]) -> Tables:
        tables = {name: pa.concat_tables([share[name] for share in shares]) for name in shares[0]}
        tables = {name: table.combine_chunks() for name, table in tables.items()}
        return _in_order(tables, self.model, shard.loaded.layout)


@dataclass(frozen=True)
class WholeFit:
    """A fit step as one task."""

    spec: ModelSpec
    training: TrainingData
    layout: Layout
    settings: FitSettings
    what_ifs: WhatIfs | None

    def __call__(self, careful: bool) -> Result:
        if not len(self.layout.origins):
            return Result(Predictions.empty().to_tables())
        model = self.spec.build().model
        result = next(self.cut(model, 1))(careful)
        return result._replace(tables=_in_order(result.tables, model, self.layout))

    def cut(self, model: Model, pieces: int) -> Iterator["FitTask"]:
        if not len(self.layout.origins):
            return
        order, round_starts, task_starts = arrange(model, self.layout)
        wanted = np.arange(pieces) * order.size / pieces
        starts = np.unique(task_starts[np.searchsorted(task_starts, wanted, "right") - 1]).tolist()
        for first, stop in pairwise([*starts, order.size]):
            origins = self.layout.origins.take(order[first:stop])
            training, what_ifs = self.training, self.what_ifs
            if len(starts) > 1 and not model.learns_across:
                series, renumbered = np.unique(origins.series, return_inverse=True)
                origins, training = replace(origins, series=renumbered), training.take(series)
                what_ifs = what_ifs and what_ifs.take(series)
            bounds = np.append(round_starts[(first <= round_starts) & (round_starts < stop)], stop) - first
            yield FitTask(self.spec, training, origins, bounds.tolist(), self.settings, what_ifs)


def _in_order(tables: Tables, model: Model, layout: Layout) -> Tables:
    """From the order in which a model that takes batches is given the origins, to the layout's."""
    if not model.batched:
        return tables
    order = arrange(model, layout)[0]
    rows = ranges(layout.row_offsets[order], np.diff(layout.row_offsets)[order])
    return take_places(tables, np.argsort(order), np.argsort(rows))


@dataclass(frozen=True)
class FitTask:
    """Some of a fit step's origins, with the data that they need."""

    spec: ModelSpec
    training: TrainingData
    origins: Origins  # in the order to take them
    bounds: list[int]  # of the rounds
    settings: FitSettings
    what_ifs: WhatIfs | None

    def __call__(self, careful: bool) -> Result:
        rounds = self._isolated_rounds() if careful or self.spec.model["timeout"] else self.rounds(0)
        start = time.perf_counter()
        records = [record for batch in rounds for record in batch]
        predictions = Predictions.from_records(records, time.perf_counter() - start)
        repeatable = not any(record.is_transient for record in records)
        tables = predictions.to_tables() | (self.what_ifs.tables(records) if self.what_ifs else {})
        return Result(tables, len(records), int(predictions.failed.sum()), repeatable)

    @cached_property
    def _backtest(self) -> Backtest:
        arguments = self.spec.build(), self.training, self.origins, self.settings
        return LookAhead(*arguments, self.what_ifs) if self.what_ifs else Backtest(*arguments)

    def rounds(self, first: int) -> Iterator[list[Record]]:
        """Loads what the fits need at once, so that it does not count towards the first one's time."""
        assembled = self._backtest.assembled
        for model in assembled.model.parts():
            for module in model.kernels():
                load_kernel(module)
        if assembled.model.timeout and not self.spec.plugins:
            with suppress(Exception):  # libraries are imported inside `fit`
                assembled.fit_batch([(2 + np.sin(np.arange(30.0) ** 2), Context.plain(30, 1))])
        return self._backtest.rounds(self.bounds[first:])

    def _isolated_rounds(self) -> Iterator[list[Record]]:
        """A round that passes its timeout, or kills its process twice, fails alone."""
        timeout, crashed = self.spec.model["timeout"], set()
        first = 0  # the round after the last failed one, where fits start afresh
        while first < len(self.bounds) - 1:
            batches: list[list[Record]] = []
            try:
                for batch in isolated(FitTask.rounds, (replace(self), first), timeout):
                    batches.append(batch)
            except TimeoutError:
                batches.append(
                    self._stand_ins(first + len(batches), f"it passed its timeout of {timeout:g} s")
                )
            except Crashed:
                if (at := first + len(batches)) not in crashed:
                    crashed.add(at)
                    continue  # from `first` again: a round that only refilters needs the ones before it
                batches.append(self._stand_ins(at, "it killed its process"))
            yield from batches
            first += len(batches)

    def _stand_ins(self, index: int, failure: str) -> list[Record]:
        return self._backtest.stand_ins(self.bounds[index], self.bounds[index + 1], failure)
