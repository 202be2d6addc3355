"""Splits series into shards by a hash of their names, so that editing one series refits one shard."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tsflow.backtest.actuals import Actuals
from tsflow.backtest.cases import TrainingData
from tsflow.backtest.folds import Schedule
from tsflow.backtest.origins import Layout
from tsflow.backtest.what_ifs import WhatIfs
from tsflow.core.arrays import Bools, Ints
from tsflow.engine.step import digest

MOST_SERIES = 1000  # enough for a step's fixed cost not to matter
MOST_ROWS = 500_000  # forecast points of one model in one shard
ESTIMATED_POINTS = 1000  # only for guessing a step's time


def name_hashes(names: Sequence[str]) -> NDArray[np.uint64]:
    digests = (hashlib.blake2b(name.encode(errors="surrogatepass"), digest_size=8).digest() for name in names)
    return np.frombuffer(b"".join(digests), "<u8")


class Loaded(NamedTuple):
    """A shard's data, as fits and as scores need it."""

    training: TrainingData
    layout: Layout
    actuals: Actuals


class Scope:
    """Series under one schedule: the backtest's, the look ahead's or an event's.

    Only a few shards are in memory at a time.
    """

    def __init__(
        self,
        name: str,
        training: TrainingData,
        schedule: Schedule,
        shard_size: int,
        reconciles: bool = False,
        ended: Bools | None = None,
        what_ifs: WhatIfs | None = None,
    ) -> None:
        self.name, self.training, self.schedule = name, training, schedule
        self.shard_size, self.reconciles, self.ended = shard_size, reconciles, ended
        self.what_ifs = what_ifs
        self.load = lru_cache(maxsize=4)(self._load)
        self._shards: dict[str, Shard] = {}

    def _load(self, shard: "Shard") -> Loaded:
        is_whole = shard.series.size == len(self.training.panel)
        training = self.training if is_whole else self.training.take(shard.series)
        ended = None if self.ended is None else self.ended[shard.series]
        layout = Layout(training.panel.without_regressors(), self.schedule, self.reconciles, ended)
        return Loaded(training, layout, Actuals(layout))

    @cached_property
    def shards(self) -> list["Shard"]:
        return self.split(self.shard_size)

    @cached_property
    def whole(self) -> "Shard":
        return self.split(len(self.training.panel))[0]

    @cached_property
    def cutoffs(self) -> Ints:
        """The distinct calendar positions at which a fold of some series is cut."""
        return np.unique(np.concatenate([shard.cutoffs for shard in self.shards]))

    @cached_property
    def _hashes(self) -> NDArray[np.uint64]:
        return name_hashes(self.training.panel.names)

    def split(self, most: int) -> list["Shard"]:
        """Into shards of at most so many series. A smaller shard lies wholly inside one larger shard."""
        hashes = self._hashes
        parts = _split(hashes, np.arange(hashes.size), "", most)
        return [self._shards.setdefault(prefix, Shard(self, prefix, series)) for prefix, series in parts]


def shard_size(rows: int) -> int:
    """For series with so many forecast points each."""
    return max(1, min(MOST_SERIES, MOST_ROWS // max(rows, 1)))


@dataclass(frozen=True, eq=False)
class Shard:
    """The series that one step takes."""

    scope: Scope
    prefix: str  # the leading bits that its names' hashes share
    series: Ints  # ascending

    @property
    def loaded(self) -> Loaded:
        return self.scope.load(self)

    @property
    def suffix(self) -> str:
        """For the names of its steps."""
        return self.scope.name + (f" [{self.prefix}]" if self.prefix else "")

    def places_in(self, larger: "Shard") -> tuple[Ints, Ints]:
        """Its origins and rows in the layout of a shard that holds it."""
        return larger.loaded.layout.places(np.searchsorted(larger.series, self.series))

    def summarise(self) -> "Shard":
        """Works out all that planning asks of it, so that its data is loaded only once for that."""
        _ = self.rows, self.cutoffs, self.parts, self.effort
        return self

    @cached_property
    def rows(self) -> int:
        return int(self.loaded.layout.row_offsets[-1])

    @cached_property
    def cutoffs(self) -> Ints:
        layout = self.loaded.layout
        return np.unique(layout.cutoffs[layout.origins.fold >= 0])

    @cached_property
    def parts(self) -> dict[str, str]:
        """Digests of all that a fit on it can see."""
        training, layout, _ = self.loaded
        panel, origins, schedule = training.panel, layout.origins, layout.schedule
        seen = slice(panel.starts.min(), (layout.cutoffs + origins.gap + origins.steps).max(initial=0) + 1)
        data = [
            panel.names, panel.values, panel.offsets, panel.starts - seen.start, panel.calendar.times[seen],
            panel.calendar.unit, panel.calendar.periods, panel.mask,
            panel.regressor_names, panel.regressors, panel.future, panel.past_names, panel.past,
            *training.descriptions(seen),
        ]  # fmt: skip
        folds = *vars(origins).values(), schedule.window, schedule.with_sums, self.scope.reconciles
        return {
            "data": digest(*data),
            "folds": digest(*folds),
            "seed or details": digest(training.seeds, training.detailed),
        }

    @cached_property
    def effort(self) -> tuple[int, float]:
        """Its origins, and their cost in fits of 100 points."""
        origins = self.loaded.layout.origins
        lengths = np.maximum(origins.end - origins.start, 50)
        # Refiltering is a twentieth of the cost, and few models estimate on all of a long series.
        points = lengths / 20 + np.minimum(lengths, ESTIMATED_POINTS) * origins.estimates
        return len(origins), float(points.sum()) / 100


def _split(hashes: NDArray[np.uint64], series: Ints, prefix: str, most: int) -> Iterator[tuple[str, Ints]]:
    if series.size <= most or len(prefix) == 64:
        yield from [(prefix, series)] if series.size else []
        return
    bits = (hashes[series] >> np.uint64(63 - len(prefix))) & np.uint64(1)
    for bit in (0, 1):
        yield from _split(hashes, series[bits == bit], f"{prefix}{bit}", most)
