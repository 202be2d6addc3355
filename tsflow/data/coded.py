"""Arrow columns as NumPy arrays, and text columns as codes into their distinct labels."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import DTypeLike, NDArray

from tsflow.core.arrays import Bools, Ints
from tsflow.data.grouping import blocks

Codes = NDArray[np.int32]


class Coded(NamedTuple):
    """A column as its distinct texts, and which of them each row holds."""

    codes: Codes
    labels: list[str]

    @classmethod
    def of(cls, texts: Sequence[str]) -> "Coded":
        return cls(np.arange(len(texts), dtype=np.int32), []).relabelled(texts)

    def relabelled(self, labels: Sequence[str]) -> "Coded":
        """With a new text for each label, sorted; labels that become equal merge."""
        merged = sorted(set(labels))
        if merged == labels:
            return Coded(self.codes, merged)
        code_of = {label: code for code, label in enumerate(merged)}
        return Coded(np.array([code_of[label] for label in labels], np.int32)[self.codes], merged)

    def pruned(self) -> "Coded":
        """Without the labels that no row holds."""
        used = np.zeros(len(self.labels), bool)
        for block in blocks(self.codes.size):
            used[self.codes[block]] = True
            if used.all():
                return self
        codes = (np.cumsum(used, dtype=np.int32) - 1)[self.codes]
        return Coded(codes, [self.labels[code] for code in np.flatnonzero(used).tolist()])

    def each(self, function: Callable[[str], object], dtype: DTypeLike) -> NDArray[Any]:
        """A function of each row's text, called once a label."""
        return np.array([function(label) for label in self.labels], dtype)[self.codes]

    def where(self, test: Callable[[str], object]) -> Bools:
        """The rows whose text passes the test."""
        return self.each(lambda label: bool(test(label)), bool)

    def take(self, rows: Ints) -> "Coded":
        return Coded(self.codes[rows], self.labels)

    def column(self) -> pa.ChunkedArray:
        array = pa.DictionaryArray.from_arrays(from_numpy(self.codes), pa.array(self.labels, pa.string()))
        return pa.chunked_array([array])


# These two stand in for `column.to_numpy()` and `pa.array(values)`, which import pandas: 0.2 s of `plan`.
def to_numpy(column: pa.ChunkedArray, dtype: DTypeLike, null: Any = 0) -> NDArray[Any]:
    """A writable copy of a column, cast to `dtype`."""
    filler, values, start = from_numpy(np.array([null], dtype))[0], np.empty(len(column), dtype), 0
    for chunk in column.chunks:
        for block in blocks(len(chunk)):
            part = chunk[block].cast(filler.type, safe=False)
            values[start : start + len(part)] = np.from_dlpack(
                part.fill_null(filler) if part.null_count else part
            )
            start += len(part)
    return values


def from_numpy(values: NDArray[Any]) -> pa.Array:
    buffer = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), values.size, [None, buffer])


def as_column(values: NDArray[Any]) -> pa.ChunkedArray:
    return pa.chunked_array([from_numpy(values)])


def take(column: pa.ChunkedArray, rows: Ints) -> pa.ChunkedArray:
    return column.take(from_numpy(rows))


def encode(column: pa.ChunkedArray) -> tuple[Codes, pa.Array]:
    """Each row's index among the distinct values, which come in order of appearance. Null has index -1."""
    is_encoded = pa.types.is_dictionary(column.type)
    encoded = column.unify_dictionaries() if is_encoded else pc.dictionary_encode(column)
    if not encoded.num_chunks:
        return np.empty(0, np.int32), pa.nulls(0, encoded.type.value_type)
    indices = pa.chunked_array([chunk.indices for chunk in encoded.chunks])
    return to_numpy(indices, np.int32, -1), encoded.chunks[-1].dictionary


def coded(column: pa.ChunkedArray) -> Coded:
    """Any column as text, with null as empty text."""
    codes, values = encode(column)
    labels = [label or "" for label in values.cast(pa.string()).to_pylist()]
    if column.null_count:
        codes[codes < 0] = len(labels)
        labels.append("")
    return Coded(codes, labels).pruned()


def sampled_texts(column: pa.ChunkedArray, count: int) -> list[str]:
    """The distinct texts among this many cells, spread evenly."""
    return coded(take(column, np.arange(0, len(column), len(column) // count + 1))).labels


def distinct(values: NDArray[Any]) -> tuple[NDArray[Any], Codes]:
    """`np.unique` with its inverse, in linear time where values repeat or already ascend."""
    if (values[1:] > values[:-1]).all():
        return values, np.arange(values.size, dtype=np.int32)
    codes, found = encode(as_column(values))
    unsorted = to_numpy(pa.chunked_array([found]), values.dtype)
    order = np.argsort(unsorted)
    rank = np.empty(order.size, np.int32)
    rank[order] = np.arange(order.size)
    return unsorted[order], codes if (np.diff(order) == 1).all() else rank[codes]


def combine(columns: Sequence[Coded]) -> tuple[Codes, list[list[str]]]:
    """Each row's index among the combinations that occur, and every column's label in each of those."""
    codes, parts = columns[0].codes, [np.arange(len(columns[0].labels))]
    for column in columns[1:]:
        pairs, codes = distinct(codes.astype(np.int64) * len(column.labels) + column.codes)
        earlier, last = np.divmod(pairs, len(column.labels))
        parts = [*(part[earlier] for part in parts), last]
    labels = [[column.labels[i] for i in part.tolist()] for column, part in zip(columns, parts, strict=True)]
    return codes, labels


def count_combinations(columns: Sequence[Coded]) -> int:
    return int(combine(columns)[0].max()) + 1 if columns else 1


def is_text(column: pa.ChunkedArray) -> bool:
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    return kind in (pa.string(), pa.large_string(), pa.string_view(), pa.null())
