"""Splits series into shards by a hash of their names, so that editing one series refits one shard."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tsflow.backtest.actuals import Actuals
from tsflow.backtest.cases import TrainingData
from tsflow.backtest.folds import Schedule
from tsflow.backtest.origins import Layout
from tsflow.core.arrays import Ints, offsets_of
from tsflow.engine.step import digest

MOST_SERIES = 1000
MOST_ROWS = 500_000  # forecast points of one model in one shard


def name_hashes(names: Sequence[str]) -> NDArray[np.uint64]:
    digests = (hashlib.blake2b(name.encode(errors="surrogatepass"), digest_size=8).digest() for name in names)
    return np.frombuffer(b"".join(digests), "<u8")


class Loaded(NamedTuple):
    training: TrainingData
    layout: Layout
    actuals: Actuals


class Place(NamedTuple):
    """Where a shard lies in the layout of all series."""

    origins: slice
    rows: slice


class Scope:
    """Series under one schedule: the backtest's, or an event's. Only a few shards are in memory at a time."""

    def __init__(
        self, name: str, training: TrainingData, schedule: Schedule, reconciles: bool = False
    ) -> None:
        self.name, self.training, self.schedule = name, training, schedule
        self.reconciles = reconciles
        self.load = lru_cache(maxsize=8)(self._load)

    def _load(self, shard: "Shard") -> Loaded:
        training = self.training.take(shard.series)
        layout = Layout(training.panel, self.schedule, self.reconciles)
        return Loaded(training, layout, Actuals(layout))

    @cached_property
    def shards(self) -> list["Shard"]:
        rows = self.schedule.backs.size * self.schedule.horizon + (self.schedule.final_horizon or 0)
        hashes = name_hashes(self.training.panel.names)
        parts = _split(hashes, np.arange(hashes.size), "", max(1, min(MOST_SERIES, MOST_ROWS // rows)))
        return [Shard(self, prefix, series) for prefix, series in parts]

    @cached_property
    def whole(self) -> "Shard":
        """Every series, shard after shard."""
        return (
            self.shards[0]
            if len(self.shards) == 1
            else Shard(self, "", np.concatenate([shard.series for shard in self.shards]))
        )

    @cached_property
    def places(self) -> dict["Shard", Place]:
        layout = self.whole.loaded.layout
        origins = np.searchsorted(
            layout.origins.series, offsets_of(np.array([one.series.size for one in self.shards]))
        )
        return {
            shard: Place(slice(first, stop), slice(layout.row_offsets[first], layout.row_offsets[stop]))
            for shard, (first, stop) in zip(self.shards, pairwise(origins), strict=True)
        }


@dataclass(frozen=True, eq=False)
class Shard:
    scope: Scope
    prefix: str  # the leading bits that its names' hashes share
    series: Ints

    @property
    def loaded(self) -> Loaded:
        return self.scope.load(self)

    @property
    def suffix(self) -> str:
        """For the names of its steps."""
        return self.scope.name + (f" [{self.prefix}]" if self.prefix else "")

    @cached_property
    def parts(self) -> dict[str, str]:
        """Digests of all that a fit on it can see."""
        training, layout, _ = self.loaded
        panel, origins, schedule = training.panel, layout.origins, layout.schedule
        seen = slice(panel.starts.min(), (layout.cutoffs + origins.gap + origins.steps).max(initial=0) + 1)
        data = [
            panel.names, panel.values, panel.offsets, panel.starts - seen.start, panel.calendar.times[seen],
            panel.calendar.unit, panel.calendar.periods,
            panel.regressor_names, panel.regressors, panel.future, panel.past_names, panel.past,
            list(training.calendar_columns), *(column[seen] for column in training.calendar_columns.values()),
        ]  # fmt: skip
        return {
            "data": digest(*data),
            "folds": digest(*vars(origins).values(), schedule.window, schedule.totals, self.scope.reconciles),
            "seed or details": digest(training.seeds, training.detailed),
        }

    @cached_property
    def effort(self) -> tuple[int, float]:
        """Its origins, and their cost in fits of 100 points."""
        origins = self.loaded.layout.origins
        sizes = np.maximum(origins.end - origins.start, 50) / 100
        return len(origins), float(np.where(origins.estimates, sizes, sizes / 20).sum())


def _split(hashes: NDArray[np.uint64], series: Ints, prefix: str, most: int) -> Iterator[tuple[str, Ints]]:
    if series.size <= most or len(prefix) == 64:
        yield from [(prefix, series)] if series.size else []
        return
    bits = (hashes[series] >> np.uint64(63 - len(prefix))) & np.uint64(1)
    for bit in (0, 1):
        yield from _split(hashes, series[bits == bit], f"{prefix}{bit}", most)
