"""Times as they were read, before any calendar is known."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tsflow.core.arrays import Ints
from tsflow.core.frequency import DAY
from tsflow.data.cells import spelling
from tsflow.data.cells.dates import NO_TIME
from tsflow.data.coded import Coded


@dataclass(frozen=True)
class Stamps:
    """Each row's time as written, with any UTC offset."""

    ticks: Ints  # NO_TIME where the cell holds none
    steps: bool = False  # plain numbers, not times
    offsets: Ints | None = None  # from UTC, where the file says: one a row, or one for all
    zone: str | None = None
    grains: Ints | None = None  # where years or quarters stand among finer times
    date_format: str | None = None  # what was inferred, where there was a choice
    since_midnight: Ints | None = None  # only where midnight is written as 24:00, never as 00:00
    dated_by_end: bool = False  # a day or longer, such as a week, is dated by its last day
    moved_back: int = 0  # from the end of each interval, as written, to its start

    def take(self, rows: np.ndarray) -> "Stamps":
        offsets = self.offsets if self.offsets is None or not self.offsets.ndim else self.offsets[rows]
        grains = None if self.grains is None else self.grains[rows]
        clocks = None if self.since_midnight is None else self.since_midnight[rows]
        return replace(self, ticks=self.ticks[rows], offsets=offsets, grains=grains, since_midnight=clocks)


def read_clocks(texts: Sequence[str]) -> tuple[Ints, Ints]:
    """Times of day and UTC offsets, each NO_TIME where there is none to read. No text is midnight."""
    found = [(spelling.read_clock(text) if text else (0, None)) or (NO_TIME, None) for text in texts]
    pairs = [(ticks, NO_TIME if offset is None else offset) for ticks, offset in found]
    ticks, offsets = np.array(pairs, np.int64).reshape(-1, 2).T
    return ticks, offsets


def with_clocks(stamps: Stamps, clocks: Coded) -> Stamps:
    of_day, offsets = read_clocks(clocks.labels)
    known = np.unique(offsets[offsets != NO_TIME])
    if known.size > 1:  # among several offsets, a time without one could be any of them
        of_day[offsets == NO_TIME] = NO_TIME
    written = of_day[[bool(label) for label in clocks.labels]]
    if DAY in written and 0 not in written:
        stamps = replace(stamps, since_midnight=of_day[clocks.codes])
    else:
        of_day[of_day > DAY] = NO_TIME
    ticks, unread = stamps.ticks, (stamps.ticks == NO_TIME) | (of_day == NO_TIME)[clocks.codes]
    ticks += of_day[clocks.codes]
    ticks[unread] = NO_TIME
    if not known.size:
        return stamps
    return replace(stamps, offsets=offsets[clocks.codes] if known.size > 1 else np.array(known[0]))
