"""Collects steps. A step's key comes from its function and all of its arguments, so none can be forgotten."""

from collections.abc import Callable, Sequence
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from tsflow.backtest.actuals import Actuals
from tsflow.backtest.origins import Layout
from tsflow.backtest.predictions import take_places
from tsflow.backtest.shards import Scope, Shard
from tsflow.core.arrays import Bools
from tsflow.engine.step import Call, Deferred, Step, Tables, digest

ROW_SECONDS = 1e-6  # the rough cost of one forecast point in a step after the fits

ByShard = dict[Shard, Step | Deferred]  # one model's predictions: a step's tables, or a part of them


class Graph:
    """The steps of a run, each after its inputs."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self._known: dict[int, tuple[Any, str]] = {}  # by id: an argument, kept alive, and its digest

    def add(
        self, kind: str, model: str | None, shard: Shard, function: Callable[..., Tables], *arguments: Any
    ) -> Step:
        parts = {"options": digest(function.__qualname__, self._describe(arguments))}
        name = f"{kind} {model or 'from fits'}{shard.suffix}"
        work, seconds = Call(function, arguments), shard.rows * ROW_SECONDS
        self.steps.append(Step(name, kind, model, parts, work, seconds, shard=shard.prefix))
        return self.steps[-1]

    def pooled(self, steps: Sequence[Step], scope: Scope) -> Step:
        """The outputs of one step for each shard, as one."""
        if len(steps) == 1:
            return steps[0]
        kind, model = steps[0].kind, steps[0].model
        name, work = f"{kind} {model}{scope.name}, all shards", Call(_pool, (list(steps),))
        self.steps.append(Step(name, kind, model, {"options": digest("pool")}, work, 0.0))
        return self.steps[-1]

    def _describe(self, argument: Any) -> str:
        """Text that differs wherever arguments do. Steps among them count apart, as the step's inputs."""
        if isinstance(argument, Step):
            return "step"
        if argument is None or isinstance(argument, str | int | float):
            return repr(argument)
        if isinstance(argument, Deferred):
            return argument.function.__qualname__ + self._describe(argument.arguments)
        if isinstance(argument, list | tuple | dict):
            items = argument.items() if isinstance(argument, dict) else argument
            return f"({','.join(map(self._describe, items))})"
        if isinstance(argument, np.ndarray):
            return digest(argument.tolist() if argument.dtype == object else argument)
        if id(argument) not in self._known:
            self._known[id(argument)] = argument, digest(type(argument).__name__, self._contents(argument))
        return self._known[id(argument)][1]

    def _contents(self, argument: Any) -> str:
        if isinstance(argument, Shard):
            return self._describe([argument.parts, argument.scope.schedule])
        if is_dataclass(argument):
            return self._describe([getattr(argument, field.name) for field in fields(argument)])
        return argument.model_dump_json()  # options, or what was learned


def shares(step: Step, larger: Shard) -> ByShard:
    """Each shard's part of a step that covers several."""
    inside = [shard for shard in larger.scope.shards if shard.prefix.startswith(larger.prefix)]
    return {shard: step if shard is larger else Deferred(_share, step, shard, larger) for shard in inside}


def layout_of(shard: Shard) -> Deferred:
    return Deferred(_layout, shard)


def actuals_of(shard: Shard, among: Bools | None) -> Deferred:
    return Deferred(_actuals, shard, among)


def _layout(shard: Shard) -> Layout:
    return shard.loaded.layout


def _actuals(shard: Shard, among: Bools | None) -> Actuals:
    return shard.loaded.actuals if among is None else Actuals(shard.loaded.layout, among)


def _share(tables: Tables, shard: Shard, larger: Shard) -> Tables:
    return take_places(tables, *shard.places_in(larger))


def _pool(shards: Sequence[Tables]) -> Tables:
    """Tables with a `series` column are stacked, and the others added up."""
    pooled = {}
    for name, first in shards[0].items():
        tables, columns = [shard[name] for shard in shards], first.column_names
        if "series" in columns:
            pooled[name] = pa.concat_tables(tables)
        else:
            pooled[name] = pa.table({one: sum(table[one].to_numpy() for table in tables) for one in columns})
    return pooled
