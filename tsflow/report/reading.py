"""Reads a run's tables as rows grouped by series."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from tsflow.core.arrays import Bools, Floats, Ints, offsets_of, ranges
from tsflow.report import text
from tsflow.report.blocks import Numbers, PerSeries
from tsflow.rundir.run import Run

Columns = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class SeriesRows:
    """A table whose rows are in order of series. The series are numbered from 0 up to `count`."""

    series: Ints
    columns: Columns
    count: int
    coarse: Bools | None = None  # the series whose numbers need only be as exact as a chart shows them

    @cached_property
    def lengths(self) -> Ints:
        return np.bincount(self.series, minlength=self.count)

    @cached_property
    def offsets(self) -> Ints:
        return offsets_of(self.lengths)

    def __len__(self) -> int:
        return self.series.size

    def __getitem__(self, column: str) -> NDArray[Any]:
        return self.columns[column]

    def of(self, series: int) -> Columns:
        """One series' columns; none at all if it has no rows."""
        rows = slice(*self.offsets[series : series + 2])
        return {name: values[rows] for name, values in self.columns.items() if self.lengths[series]}

    def take(self, rows: Ints | Bools) -> "SeriesRows":
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows  # once, and not for each column
        columns = {name: one[rows] for name, one in self.columns.items()}
        return replace(self, series=self.series[rows], columns=columns)

    def first(self, most: Ints | int) -> "SeriesRows":
        """Each series' first rows."""
        return self.take(ranges(self.offsets[:-1], np.minimum(self.lengths, most)))

    def last(self, most: int) -> "SeriesRows":
        lengths = np.minimum(self.lengths, most)
        return self.take(ranges(self.offsets[1:] - lengths, lengths))

    def with_column(self, name: str, values: NDArray[Any]) -> "SeriesRows":
        return replace(self, columns=self.columns | {name: values})

    def where(self, column: str, value: str | int) -> "SeriesRows":
        return self.take(self[column] == value) if len(self) else self

    def sorted_by(self, *keys: NDArray[Any]) -> "SeriesRows":
        return self.take(np.lexsort((*keys[::-1], self.series)))

    def grouped(self, key: NDArray[Any]) -> tuple["SeriesRows", Ints]:
        """The first row of each series and key, in order of key, and each row's number among those."""
        if not len(self):
            return self, self.series
        codes = pc.rank(pa.array(key), tiebreaker="dense").to_numpy().astype(np.int64)
        _, firsts, groups = np.unique(self.series * (len(self) + 1) + codes, True, True)
        return self.take(firsts), groups

    def chosen(self, choose: Callable[[Floats, int], Ints], column: str, most: Ints) -> Bools:
        """The rows to keep. Where a series has over its `most`, `choose` picks them by a column."""
        kept = (self.lengths <= most)[self.series]
        for series in np.flatnonzero(self.lengths > most).tolist():
            start, stop = self.offsets[series : series + 2]
            kept[start + choose(self[column][start:stop], int(most[series]))] = True
        return kept

    def sums(self, values: Floats) -> Floats:
        """For each series; NaN for one without a value."""
        known = ~np.isnan(values)
        sums = np.bincount(self.series, np.where(known, values, 0.0), self.count)
        return np.where(np.bincount(self.series, known, self.count), sums, np.nan)

    def means(self, values: Floats) -> Floats:
        return self.sums(values) / np.maximum(np.bincount(self.series, ~np.isnan(values), self.count), 1)

    def typical(self, column: str, times: float = 1) -> PerSeries:
        """For each series, the size that sets a column's decimals. Ten `times` as much drops a digit."""
        return PerSeries(times * np.nan_to_num(self.means(np.abs(self[column]))), np.arange(self.count + 1))

    def per_series(self, values: str | NDArray[Any]) -> PerSeries:
        """A column, or a value for each row, in the form that blocks take."""
        return PerSeries(self[values] if isinstance(values, str) else values, self.offsets, self.coarse)

    def numbers(self, values: str | NDArray[Any], like: PerSeries | float, **style: Any) -> Numbers:
        """Likewise, as a column of a table."""
        return Numbers(self.per_series(values), like, **style)

    def labels(self, column: str, unit: str) -> PerSeries:
        """A column of times as text."""
        return self.per_series(text.time_labels(self[column], unit))


def read_rows(
    run: Run,
    file: str,
    names: Sequence[str],
    by_model: Mapping[str, Ints] | None = None,
    columns: Sequence[str] = (),
) -> SeriesRows:
    """The named series' rows, in the file's order; none of a missing file.

    `by_model` narrows them to some models, each with some of the series, and numbers the column `model`.
    Of a part of the file without such rows only the labels are decoded, and no more is kept than is asked.
    """
    if not run.has(file):
        return SeriesRows(np.empty(0, np.int64), defaultdict(lambda: np.empty(0)), len(names))
    labels = {"series": pa.array(names, pa.string())}
    labels |= {"model": pa.array(list(by_model), pa.string())} if by_model else {}
    wanted = list(by_model.values()) if by_model else [np.arange(len(names))]
    is_wanted = np.zeros((len(wanted) + 1, len(names) + 1), bool)  # the last of each is for other labels
    for model, series in enumerate(wanted):
        is_wanted[model, series] = True
    schema, readers = _parts(run, file, list(labels))
    others = [name for name in columns or schema.names if name not in labels]
    parts: list[Columns] = []
    for read in (schema.empty_table().select, *readers):
        found = read(list(labels))
        places = {key: _places(found[key], labels[key]) for key in labels}
        rows = np.flatnonzero(is_wanted[places.get("model", 0), places["series"]])
        if rows.size or not parts:
            table = read(others) if rows.size == len(found) else read(others).take(rows)
            parts.append(
                {key: places[key][rows] for key in labels} | {n: table[n].to_numpy() for n in others}
            )
    series = np.concatenate([part.pop("series") for part in parts])
    order = np.argsort(series, kind="stable")
    joined = {name: np.concatenate([part.pop(name) for part in parts])[order] for name in list(parts[0])}
    return SeriesRows(series[order], joined, len(names))


def _parts(run: Run, file: str, labels: list[str]) -> tuple[pa.Schema, list[Callable[..., pa.Table]]]:
    """A table's schema and, for each part of it, a function that reads the named columns."""
    if file.endswith(".csv"):
        table = run.table(file)
        return table.schema, [table.select]
    source = pq.ParquetFile(run.path / file, read_dictionary=labels)
    groups = range(source.num_row_groups)
    return source.schema_arrow, [partial(source.read_row_group, group, use_threads=False) for group in groups]


def _places(column: pa.ChunkedArray, labels: pa.Array) -> Ints:
    """Each row's place among the labels, or -1."""
    coded = column.dictionary_encode().combine_chunks()
    places = pc.index_in(coded.dictionary, labels).fill_null(-1).to_numpy()
    return places.astype(np.int64)[coded.indices.to_numpy()]


def largest_first(run: Run) -> list[str]:
    """Every series, aggregates too, by the sum of its absolute values."""
    sizes: dict[str, float] = defaultdict(float)
    with pq.ParquetFile(run.path / "data.parquet", read_dictionary=["series"]) as file:
        for batch in file.iter_batches(1_000_000, columns=["series", "value"], use_threads=False):
            names, values = batch["series"], batch["value"].to_numpy(zero_copy_only=False)
            sums = np.bincount(names.indices.to_numpy(), np.fmax(np.abs(values), 0))  # a gap counts as 0
            for name, size in zip(names.dictionary.to_pylist(), sums.tolist(), strict=False):
                sizes[name] += size
    return sorted(sizes, key=lambda name: -sizes[name])
