"""Reads a few series out of a run's tables, a row group at a time."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from tsflow.core.arrays import Ints

Columns = dict[str, NDArray[Any]]


def as_numpy(column: pa.ChunkedArray) -> NDArray[Any]:
    """Nulls among numbers become NaN, and a CSV file's dates get the unit that all times have."""
    return (column.cast(pa.timestamp("us")) if pa.types.is_temporal(column.type) else column).to_numpy()


def _coded(column: pa.ChunkedArray) -> tuple[list[str], Ints]:
    """A text column's distinct values, and each row's place among them."""
    array = column.combine_chunks().dictionary_encode()
    return array.dictionary.to_pylist(), array.indices.to_numpy()


def _groups(path: Path, keys: Sequence[str]) -> Iterator[tuple[pq.ParquetFile, int]]:
    if path.is_file():
        with pq.ParquetFile(path, read_dictionary=list(keys)) as file:
            yield from ((file, group) for group in range(file.num_row_groups))


def select(path: Path, **wanted: Collection[str]) -> dict[tuple[str, ...], Columns]:
    """The rows whose key columns all hold wanted values, by those values. A missing file has none."""
    pieces: dict[tuple[str, ...], list[Columns]] = defaultdict(list)
    choices = {key: list(values) for key, values in wanted.items()}
    for file, group in _groups(path, list(wanted)):
        combined: Any = 0
        for key, values in choices.items():
            distinct, codes = _coded(file.read_row_group(group, [key], use_threads=False)[0])
            place = {value: index for index, value in enumerate(values)}
            places = np.array([place.get(value, -1) for value in distinct], np.int64)[codes]
            combined = np.where((places < 0) | (combined < 0), -1, combined * len(values) + places)
            if not (combined >= 0).any():
                break
        else:
            rows = np.flatnonzero(combined >= 0)
            others = [name for name in file.schema_arrow.names if name not in wanted]
            table = file.read_row_group(group, others, use_threads=False).take(rows)
            columns, combined = {name: as_numpy(table[name]) for name in others}, combined[rows]
            for code in np.unique(combined):
                indices = np.unravel_index(code, [len(values) for values in choices.values()])
                found = tuple(values[index] for values, index in zip(choices.values(), indices, strict=True))
                pieces[found].append({name: column[combined == code] for name, column in columns.items()})
    return {
        found: {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        for found, parts in pieces.items()
    }


def totals_by_series(
    path: Path, column: str, model: str | None = None, signed: bool = False
) -> dict[str, float]:
    """The sum of a column's values, absolute unless `signed`, for each series that has any."""
    totals: dict[str, float] = defaultdict(float)
    keys = ["series", "model"] if model else ["series"]
    for file, group in _groups(path, keys):
        table = file.read_row_group(group, [*keys, column], use_threads=False)
        (names, codes), values = _coded(table["series"]), as_numpy(table[column])
        values = values if signed else np.abs(values)
        counted = ~np.isnan(values)
        if model:
            models, model_codes = _coded(table["model"])
            counted &= np.array([name == model for name in models], bool)[model_codes]
        sums = np.bincount(codes[counted], values[counted], len(names)).tolist()
        for code in np.flatnonzero(np.bincount(codes[counted])).tolist():
            totals[names[code]] += sums[code]
    return totals
