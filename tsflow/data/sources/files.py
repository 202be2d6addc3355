"""From a path or a glob to a TableSource. A file's first bytes say what it is, whatever its name."""

import glob
import gzip
import zlib
from collections.abc import Mapping
from itertools import accumulate
from pathlib import Path

import numpy as np
import pyarrow as pa

from tsflow.core.arrays import Ints
from tsflow.core.errors import InputError, suggest
from tsflow.data import limits
from tsflow.data.coded import is_text
from tsflow.data.options import DatasetOptions
from tsflow.data.sources.encoding import decode
from tsflow.data.sources.source import Cells, Role, TableSource
from tsflow.data.sources.stacked_tables import SeveralTablesError, likeliest, open_tables
from tsflow.data.sources.text import HEAD_BYTES, TextSource, find_separator
from tsflow.data.sources.typed import open_parquet, open_partitioned

_KEY = "dataset.path"
_SEPARATORS = {";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}


def open_path(pattern: str, options: DatasetOptions) -> TableSource:
    try:
        root, paths = _paths(Path(pattern), options)
        is_folder = Path(pattern).is_dir()
        has_partitions = is_folder or any("=" in str(path.relative_to(root).parent) for path in paths)
        if has_partitions and paths and all(map(_is_parquet, paths)):
            return open_partitioned(root, paths, options)
        if is_folder:
            raise InputError(f"{pattern} is a folder.", f"Name its files, as in {root / '*.csv'}.", key=_KEY)
        sources = [_open_file(path, options) for path in paths]
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"cannot read {pattern}: {reason}.", "Check the file.", key=_KEY) from None
    return sources[0] if len(sources) == 1 else StackedSource(sources)


def _is_parquet(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"PAR1"


def _paths(path: Path, options: DatasetOptions) -> tuple[Path, list[Path]]:
    """The folder that a file, folder or glob starts from, and the files that it names."""
    if path.is_file():
        return path.parent, [path]
    if path.is_dir():  # without the markers and checksums that Spark leaves
        inside = [file.relative_to(path) for file in sorted(path.rglob("*")) if file.is_file()]
        return path, [path / file for file in inside if not any(part[0] in "._" for part in file.parts)]
    # Folders that exist are taken as they are, even with brackets in their names.
    root = next((parent for parent in path.parents if parent.is_dir()), Path())
    matches = glob.glob(str(path.relative_to(root)), root_dir=root, recursive=True)  # noqa: PTH207
    found = [root / match for match in sorted(matches)]
    plan = Path(options.future) if options.future else None
    # Excel locks an open workbook with a file whose name starts with ~$.
    if files := [f for f in found if f.is_file() and f != plan and not f.name.startswith("~$")]:
        return root, files
    nearby = sorted(file.name for file in root.iterdir() if file.is_file()) if root == path.parent else []
    repair = suggest(path.name, nearby, 8) if nearby else "Paths are relative to the config that names them."
    raise InputError(f"there is no file {path}.", repair, key=_KEY)


def _open_file(path: Path, options: DatasetOptions) -> TableSource:
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
    if head.startswith(b"PAR1"):
        return open_parquet(path, options)
    if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from tsflow.data.sources.workbook import open_workbook

        return open_workbook(path, options)
    is_packed, lines = head.startswith(b"\x1f\x8b"), head[: head.rfind(b"\n")]
    if len(head) == HEAD_BYTES and not is_packed and options.encoding is None and _streams(lines):
        text, encoding = lines.decode("utf-8-sig"), ""
        source = TextSource(path.name, path, text, options, find_separator(text))
    else:
        text, encoding = decode(
            _unpack(path) if is_packed else path.read_bytes(), path.name, options.encoding
        )
        source, *rivals = likeliest(open_tables(path.name, text, options, find_separator(text)), options)
        if rivals:
            raise SeveralTablesError([source, *rivals])
    if separator := _SEPARATORS.get(source.style.separator):
        source.facts.insert(0, f"separated by {separator}")
    if encoding:
        source.facts.insert(0, encoding)
    return source


def _streams(lines: bytes) -> bool:
    """Whether Arrow can take a file that starts like this straight from the disk."""
    return b"\0" not in lines and lines.decode(errors="ignore").encode() == lines


def _unpack(path: Path) -> bytes:
    blocks: list[bytes] = []
    with gzip.open(path) as file:
        while block := file.read(1 << 23):
            blocks.append(block)
            limits.check_expansion(path.name, path.stat().st_size, sum(map(len, blocks)))
    return b"".join(blocks)


class StackedSource(TableSource):
    """Files with the same columns, in any order, as one table."""

    is_glob = True

    def __init__(self, sources: list[TableSource]) -> None:
        first = sources[0]
        self.label = f"{first.label} and {len(sources) - 1} more"
        self.names, self.aliases, self.sample = first.names, first.aliases, first.sample
        self.style, self.facts = first.style, first.facts
        self.has_formulas = any(source.has_formulas for source in sources)
        self.settled = first.settled if all(each.settled == first.settled for each in sources) else {}
        self._sources, self._starts = sources, [0]

    def read(self, roles: Mapping[int, Role]) -> Cells:
        parts = [self._read_one(source, roles) for source in self._sources]
        self._starts = [0, *accumulate(len(next(iter(part.values()))) for part in parts)]
        return {column: self._stacked(column, [part[column] for part in parts]) for column in roles}

    def _read_one(self, source: TableSource, roles: Mapping[int, Role]) -> Cells:
        own = {column: source.find(self.reference(column), _KEY) for column in roles}
        columns = source.read({own[column]: role for column, role in roles.items()})
        return {column: columns[own[column]] for column in roles}

    def _stacked(self, column: int, parts: list[pa.ChunkedArray]) -> pa.ChunkedArray:
        kind = parts[0].type
        if any(part.type != kind for part in parts):
            if all(pa.types.is_integer(part.type) or pa.types.is_floating(part.type) for part in parts):
                kind = pa.float64()
            else:  # text in one file makes it text in all, as each file spells it
                kind = pa.string()
                parts = [
                    part if is_text(part) else self._read_one(source, {column: "text"})[column]
                    for source, part in zip(self._sources, parts, strict=True)
                ]
                parts = [part.cast(getattr(part.type, "value_type", part.type)) for part in parts]
        chunks = [chunk for part in parts for chunk in part.cast(kind, safe=False).chunks]
        return pa.chunked_array(chunks, kind)

    def files_of(self, rows: Ints) -> Ints:
        return np.searchsorted(self._starts, rows, "right") - 1

    def shared_columns(self) -> list[int]:
        """Those that every file has, but for an unnamed one beside named ones, which numbers the rows."""
        if not any(self.names):
            return list(range(min(len(source.names) for source in self._sources)))
        return [
            column
            for column, name in enumerate(self.names)
            if name and all(len(source.matches(name)) == 1 for source in self._sources)
        ]

    def locate(self, row: int) -> str:
        index = min(int(self.files_of(np.array(row))), len(self._sources) - 1)
        return self._sources[index].locate(row - self._starts[index])
