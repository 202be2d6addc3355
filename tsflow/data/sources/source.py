"""What every kind of file offers: named columns, a sample to judge them by, and their cells on demand."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Literal

import numpy as np
import pyarrow as pa

from tsflow.core.arrays import Ints
from tsflow.core.errors import InputError, suggest
from tsflow.data.cells.numerals import NumberStyle
from tsflow.data.cells.words import name_key
from tsflow.data.sources.header import CellKind, kind_of

Role = Literal["time", "number", "text"]
Cells = dict[int, pa.ChunkedArray]  # columns by their positions in the source
SAMPLE_ROWS = 300  # more than any preamble, and quick to classify cell by cell


class NoTableError(InputError):
    """Nothing in a file or sheet looks like data."""

    def __init__(self, label: str) -> None:
        super().__init__(f"{label} has no rows of data.", "Check the export.", key="dataset.path")


class TableSource(ABC):
    """A table of named columns in some file or DataFrame."""

    label: str  # the file's name
    names: list[str]  # empty text for a column without a name
    aliases: list[set[str]]
    sample: list[list[str]]  # some cells of each column
    style: NumberStyle
    is_glob = False  # several files are stacked
    has_formulas = False  # some cells stand for formulas that were never calculated
    preamble = ""  # the text above the data
    facts: list[str]  # what was inferred about the file, for the user
    settled: dict[str, object]  # the same as dataset options

    @abstractmethod
    def read(self, roles: Mapping[int, Role]) -> Cells:
        """These columns: typed where that is safe for their role, else as text."""

    @abstractmethod
    def locate(self, row: int) -> str:
        """Where a row of data is, such as sales.csv:17. May be slow: it is for messages."""

    @cached_property
    def kinds(self) -> list[CellKind]:
        """What most cells of each column hold."""
        counts = [
            Counter(kind for kind in map(kind_of, cells) if kind is not CellKind.EMPTY)
            for cells in self.sample
        ]
        return [max(count, key=count.__getitem__, default=CellKind.EMPTY) for count in counts]

    def mostly(self, column: int, test: Callable[[str], bool]) -> bool:
        """Whether most of a column's sampled cells that are not empty pass the test."""
        cells = Counter(filter(str.strip, self.sample[column]))
        return 2 * sum(count for cell, count in cells.items() if test(cell)) > cells.total()

    def has_numbers(self, column: int) -> bool:
        return any(kind_of(cell) is CellKind.NUMBER for cell in self.sample[column])

    def columns_of(self, kind: CellKind) -> list[int]:
        return [column for column, own in enumerate(self.kinds) if own is kind]

    @cached_property
    def _name_counts(self) -> Counter[str]:
        return Counter(self.names)

    def reference(self, column: int) -> str | int:
        """How a config names this column."""
        name = self.names[column]
        return name if name and self._name_counts[name] == 1 else column

    def shared_columns(self) -> list[int]:
        """The columns by which two rows can be compared."""
        return list(range(len(self.names)))

    def files_of(self, rows: Ints) -> Ints:
        """The file that each of these rows came from."""
        return np.zeros_like(rows)

    def title(self, column: int) -> str:
        return self.names[column] or f"column {column}"

    def matches(self, name: str) -> list[int]:
        """The columns of this name or, failing that, of one like it, or that another header row calls so."""
        key = name_key(name)
        return (
            [column for column, own in enumerate(self.names) if own == name]
            or [c for c, own in enumerate(self.names) if key.lstrip("# ") == name_key(own).lstrip("# ")]
            or [column for column, keys in enumerate(self.aliases[: len(self.names)]) if key in keys]
        )

    def find(self, wanted: str | int, key: str) -> int:
        """The position of the column that a config names under `key`."""
        if isinstance(wanted, int) and wanted < len(self.names):
            return wanted
        found = self.matches(str(wanted))
        if len(found) == 1:
            return found[0]
        if found:
            raise InputError(
                f"{self.label} has {len(found)} columns named {wanted!r}.",
                f"Give the position of one: {', '.join(map(str, found))}.",
                key=key,
            )
        positions = f"Give a position from 0 to {len(self.names) - 1}."
        if isinstance(wanted, int) or not any(self.names):
            repair = positions if any(self.names) else f"It has no header. {positions}"
        else:
            repair = suggest(wanted, filter(None, self.names))
        raise InputError(f"{self.label} has no column {wanted!r}.", repair, key=key)
