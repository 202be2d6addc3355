"""Which series go into a page, and how many points of each."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from tsflow.core.arrays import Bools, Ints
from tsflow.core.errors import InputError, suggest
from tsflow.report.blocks import Bullets, Picker
from tsflow.report.reading import SeriesRows

MOST_SERIES = 2500  # 2,000 and a hierarchy's aggregates
MOST_VALUES = 2_600_000  # of all series together: about 8 MB once packed
MOST_POINTS = 5000  # on one line; a chart is about a thousand pixels wide
POINTS_IN_FULL = 30_000  # of one kind of line, shared by all the charts of the series in full
COMMAND = "tsflow report RUN -o FILE --series NAME"


class Holding:
    """The series in a page, in the order given. A few are in full, with charts that are made for each."""

    def __init__(
        self,
        every: Sequence[str],
        asked: Sequence[str],
        usual: Iterable[int],
        urgent: Iterable[int] = (),
        alone: bool = False,
    ) -> None:
        """The `asked` series are in full, or else the `usual` ones. The `urgent` are held at any rate."""
        place = {name: index for index, name in enumerate(every)}
        for name in asked:
            if name not in place:
                raise InputError(f"the run has no series {name!r}.", suggest(name, every), key="--series")
        full = list(dict.fromkeys([place[name] for name in asked] or usual))[: 1 if alone else None]
        wanted = list(dict.fromkeys(chain(full, urgent, range(min(len(every), MOST_SERIES)))))
        self.total = len(every)
        self.held = np.sort(wanted[: 1 if alone else max(MOST_SERIES, len(full))])  # places among `every`
        self.names = [every[index] for index in self.held]
        self.in_full = np.searchsorted(self.held, full)
        self.opening = int(self.in_full[0])

    @property
    def picker(self) -> Picker:
        return Picker("series", "Series", self.names, self.opening)

    @property
    def is_brief(self) -> Bools:
        return ~np.isin(np.arange(self.held.size), self.in_full)

    def coarse(self, rows: SeriesRows) -> SeriesRows:
        return replace(rows, coarse=self.is_brief)

    def room(self, share: float) -> Ints:
        """How many numbers each series may have. Those in full share a tenth of the page on top."""
        each = share * MOST_VALUES / self.held.size
        return (each + ~self.is_brief * share * MOST_VALUES / 10 / self.in_full.size).astype(np.int64)

    def points_in_full(self, charts_each: int, share: float) -> int:
        return max(int(share * min(POINTS_IN_FULL / (self.in_full.size * charts_each), MOST_POINTS)), 250)

    @property
    def note(self) -> str:
        if self.held.size == self.total:
            return "Largest first. Press a heading to sort, or a name to open it."
        return (
            f"This page holds {self.held.size:,} of the {self.total:,} series: the largest, and those that "
            f"need attention. “{COMMAND}” shows any other."
        )

    def brief_note(self, missing: str) -> Bullets:
        """For each series that is not in full."""
        sentence = f"This page has {missing} for {self.in_full.size:,} series. For this one, run “{COMMAND}”."
        return Bullets.where(self.is_brief, sentence)
