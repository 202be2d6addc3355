"""Many series as one array, so that a series is a slice."""

from dataclasses import dataclass, field, replace

import numpy as np

from tsflow.core.arrays import Bools, Floats, Ints, offsets_of, ranges
from tsflow.core.calendar import Calendar


@dataclass(frozen=True)
class Panel:
    """Series on one calendar. Each runs from its first observed value to its last, with NaN for gaps."""

    names: list[str]
    values: Floats
    offsets: Ints  # series i is values[offsets[i] : offsets[i + 1]]
    starts: Ints  # the calendar position of each series' first value
    calendar: Calendar
    regressor_names: tuple[str, ...]
    regressors: Floats  # (len(values), regressors), known ahead
    future: Floats  # (series, steps, regressors): the same after each series' end, NaN where not given
    past_names: tuple[str, ...]
    past: Floats  # (len(values), past regressors), known only up to each cutoff
    ids: dict[str, list[str]] = field(default_factory=dict)  # each id column's value for each series
    static: dict[str, np.ndarray] = field(default_factory=dict)  # for each series: floats, or str objects
    categories: dict[str, tuple[str, ...]] = field(default_factory=dict)  # a text regressor's label by code
    mask: Bools | None = None  # like `values`: true where one is left out of training and of scores

    @classmethod
    def of(cls, series: dict[str, Floats], calendar: Calendar) -> "Panel":
        """Series that all start with the calendar and have no regressors."""
        values = np.concatenate(list(series.values()), dtype=np.float64)
        offsets = offsets_of(np.array([len(y) for y in series.values()]))
        starts, none = np.zeros(len(series), np.int64), np.empty((values.size, 0))
        future = np.empty((len(series), 0, 0))
        return cls(list(series), values, offsets, starts, calendar, (), none, future, (), none)

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, series: int) -> Floats:
        return self.values[self.offsets[series] : self.offsets[series + 1]]

    @property
    def lengths(self) -> Ints:
        return np.diff(self.offsets)

    @property
    def ends(self) -> Ints:
        """The calendar position after each series' last value."""
        return self.starts + self.lengths

    @property
    def end(self) -> int:
        return int(self.ends.max())

    @property
    def positions(self) -> Ints:
        """The calendar position of every value."""
        return ranges(self.starts, self.lengths)

    @property
    def observed_counts(self) -> Ints:
        gaps = np.searchsorted(np.flatnonzero(np.isnan(self.values)), self.offsets)
        return self.lengths - np.diff(gaps)

    def series_of(self, row: int) -> int:
        """The series that this one of `values` belongs to."""
        return int(np.searchsorted(self.offsets, row, "right")) - 1

    def without_regressors(self) -> "Panel":
        none = self.regressors[:, :0]
        return replace(
            self, regressor_names=(), regressors=none, future=self.future[:, :0, :0], past_names=(), past=none
        )

    def take(self, series: Ints) -> "Panel":
        chosen, firsts, stops = series.tolist(), self.offsets[series], self.offsets[series + 1]
        spans = list(map(slice, firsts.tolist(), stops.tolist()))

        def rows_of(array: np.ndarray) -> np.ndarray:
            if not (spans and array.size):
                return np.empty(((stops - firsts).sum(), *array.shape[1:]), array.dtype)
            return np.concatenate([array[span] for span in spans])  # several times quicker than an index

        return replace(
            self,
            names=[self.names[i] for i in chosen],
            values=rows_of(self.values),
            offsets=offsets_of(stops - firsts),
            starts=self.starts[series],
            regressors=rows_of(self.regressors),
            future=self.future[series],
            past=rows_of(self.past),
            ids={name: [labels[i] for i in chosen] for name, labels in self.ids.items()},
            static={name: column[series] for name, column in self.static.items()},
            mask=None if self.mask is None else rows_of(self.mask),
        )
