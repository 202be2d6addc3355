"""Delimited text. Arrow reads it; ragged or space-separated rows are squared up for it first."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.csv

from tsflow.core.errors import InputError
from tsflow.data.cells.numerals import MARKERS, NumberStyle, evident_mark
from tsflow.data.options import DatasetOptions
from tsflow.data.sources.header import Kind, find_header, is_year, kind_of
from tsflow.data.sources.source import SAMPLE_ROWS, Role, Source

HEAD_BYTES = 1 << 21
_HEAD_CELLS = 30_000
_FOOTER_BYTES = 1 << 13
_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}
_ARROW_TIMES = {
    r"\d{4}-\d\d-\d\d": pa.date32(),
    r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d(:\d\d(\.\d{1,6})?)?": pa.timestamp("us"),
    r"0|[1-9]\d{0,17}": pa.int64(),
}
_NULLS = ["", *(spell(marker) for marker in MARKERS for spell in (str.lower, str.upper)), "NaN"]


class NoTableError(InputError):
    """Nothing in a file or sheet looks like data."""


def decode(data: bytes, label: str, encoding: str | None) -> tuple[str, str]:
    """The text, and its encoding."""
    if encoding is None and not data.isascii():
        from charset_normalizer import from_bytes

        # The library ranks by likeness to prose, and a column of euros looks more like it garbled.
        matches = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=float("inf"))
        found = min(matches, key=lambda match: match.encoding != "utf_8", default=None)
        encoding = found.encoding.replace("_", "-") if found else None
    try:
        text = data.decode(encoding or "utf-8")
        if text.count("\0", 0, 1000) > len(text[:1000]) // 10:
            raise UnicodeError
    except UnicodeError:
        raise InputError(
            f"{label} is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}.",
            "If it is text, name its encoding in dataset.encoding, such as utf-16-le or shift_jis.",
            key="dataset.encoding",
        ) from None
    return text.removeprefix("\ufeff"), encoding or "utf-8"


def _find_separator(text: str) -> str:
    lines = [line for line in islice(io.StringIO(text, newline=None), SAMPLE_ROWS) if line[0] not in "#\n"]
    body = [line for line in lines[len(lines) // 3 :] if re.search(r"\d", line)] or lines
    common = [mark for mark in "\t;|," if 3 * sum(mark in line for line in body) > len(body)]
    reach = {mark: sum(mark in line for line in lines) for mark in common}
    if reach.get(",", 0) < max(reach.values(), default=0):  # the header has none of the cells' commas
        common = [mark for mark in common if reach[mark] == max(reach.values())]
    if len(common) > 1:
        import clevercsv

        sample = "".join(lines[:40]).replace("\0", "")
        dialect = clevercsv.Detector().detect(sample, delimiters=common, method="consistency")
        common = [mark for mark in common if dialect and mark == dialect.delimiter] or common
    return common[0] if common else " "


class TextSource(Source):
    """`content` is UTF-8 text, or a file too large to hold of which `head` is the start."""

    def __init__(
        self,
        label: str,
        content: bytes | Path,
        head: str,
        options: DatasetOptions,
        separator: str | None = None,
    ) -> None:
        self.label, self._content, self._options = label, content, options
        self._separator = separator or _find_separator(head)
        self._padded = self._separator == " " or f'{self._separator} "' in head
        lines, rows = self._first_records(head)
        header = find_header(rows, options.column_names())
        body = (
            []
            if header is None
            else [(lines[i], row) for i, row in enumerate(rows) if i >= header.body and row]
        )
        if header is None or not body:
            raise NoTableError(f"{label} has no rows of data.", "Check the export.", key="dataset.path")
        self._skipped = lines[header.body] - 1
        widths = Counter(len(row) for _, row in body if _holds_data(row))
        self._usual = max(widths, key=widths.__getitem__, default=len(header.names))
        names = header.names or [""] * self._usual
        if len(names) + 1 == self._usual and [row[0] for _, row in body[:2]] == ["1", "2"] and body[0][1][-1]:
            names = ["", *names]  # R gives its row numbers no header
        self.names, self.aliases = names, header.aliases
        self.sample = [
            list(cells) for cells in zip(*(self._squared(*record) for record in body), strict=True)
        ]
        numeric = [cells for cells, kind in zip(self.sample, self.kinds, strict=True) if kind is Kind.NUMBER]
        marks = {evident_mark(cells) for cells in numeric[:50]} - {None}
        self.style = NumberStyle(
            options.decimal, marks.pop() if len(marks) == 1 else None, self._separator, options.missing
        )
        self.settled = {}
        self.facts = (
            [] if self._separator == "," or separator else [f"separated by {_SEPARATORS[self._separator]}"]
        )
        if not header.names:
            self.facts.append("no header")
        if self._skipped > bool(header.names):
            self.facts.append(f"data from line {self._skipped + 1}")

    def _first_records(self, head: str) -> tuple[list[int], list[list[str]]]:
        lines, rows, cells = [], [], 0
        for line, row in islice(self._records(head), 2 * SAMPLE_ROWS):
            lines.append(line)
            rows.append(row)
            cells += len(row)
            if cells > _HEAD_CELLS and len(rows) > 20:
                break
        return lines, rows

    def _records(self, text: str, skip: int = 0) -> Iterator[tuple[int, list[str]]]:
        """Each record with the line that it starts on."""
        lines: Iterator[str] = islice(io.StringIO(text, newline=None), skip, None)
        if self._separator == " ":  # a date and its clock time stay one cell
            lines = (
                re.sub(r"(?<!\S)(\S+\d \d\d?:\d\d\S*)", r'"\1"', " ".join(line.split()).replace("# ", "#"))
                for line in lines
            )
        reader = csv.reader(lines, delimiter=self._separator, skipinitialspace=self._padded)
        line = skip + 1
        try:
            for row in reader:
                yield line, row
                line = skip + reader.line_num + 1
        except csv.Error:
            raise self._open_quote(line) from None

    def _open_quote(self, line: int) -> InputError:
        return InputError(
            "a quotation mark opens a cell that does not end on this line.",
            "Remove it, or close it.",
            key="dataset.path",
            where=f"{self.label}:{line}",
        )

    def _squared(self, line: int, row: list[str]) -> list[str]:
        """The row, as wide as the header. A row of data that loses a cell by that is refused."""
        width = len(self.names)
        for cell in row:
            if "\n" in cell and cell.count(self._separator) >= max(width - 1, 1):
                swallowed = cell.split("\n")[1].split(self._separator)
                if len(swallowed) >= self._usual and _holds_data(swallowed):
                    raise self._open_quote(line)
        if len(row) > min(width, self._usual):
            named = max((column + 1 for column, name in enumerate(self.names) if name), default=width)
            extra = row[named if len(row) > self._usual else width :]
            if any(map(str.strip, extra)) and _holds_data(row[:width]) and not row[0].startswith("#"):
                raise InputError(
                    f"this row has {len(row)} cells, but there are {named} columns.",
                    f"Put quotation marks round any cell that holds {self._separator!r}.",
                    key="dataset.path",
                    where=f"{self.label}:{line}",
                )
        return row[:width] + [""] * (width - len(row))

    def _text(self) -> str:
        if isinstance(self._content, bytes):
            return self._content.decode()
        return decode(self._content.read_bytes(), self.label, self._options.encoding)[0]

    def locate(self, row: int) -> str:
        lines = (line for line, cells in self._records(self._text(), self._skipped) if cells)
        return f"{self.label}:{next(islice(lines, row, None), '?')}"

    def read(self, roles: Mapping[int, Role]) -> dict[int, pa.ChunkedArray]:
        if not self._padded and max(roles) < self._usual:
            size, footer = self._footer()
            parts = self._parse(self._content, roles, self._skipped, self._usual, size, footer)
            if parts and not self._may_hide_rows(parts[0].num_rows, size):
                return dict(zip(roles, pa.concat_tables(parts).columns, strict=True))
        squared = io.StringIO()
        writer = csv.writer(squared, delimiter=self._separator)
        writer.writerows(
            self._squared(*record) for record in self._records(self._text(), self._skipped) if record[1]
        )
        parts = self._parse(squared.getvalue().encode(), roles, 0, len(self.names))
        if not parts:
            raise InputError(f"{self.label} cannot be read as a table.", "Save it again.", key="dataset.path")
        return dict(zip(roles, parts[0].columns, strict=True))

    def _footer(self) -> tuple[int | None, bytes]:
        """Where a large file's last few lines turn ragged, and those lines squared up."""
        with _open(self._content) as stream:
            if (size := stream.size()) < HEAD_BYTES:
                return None, b""
            lines = stream.read_at(_FOOTER_BYTES, size - _FOOTER_BYTES).splitlines(keepends=True)[1:]
        if any(line.count(b'"') % 2 for line in lines):  # a cell may span these lines
            return None, b""
        try:
            rows = [row for _, row in self._records(b"".join(lines).decode())]
            ragged = next((index for index, row in enumerate(rows) if len(row) != self._usual), len(rows))
            squared = io.StringIO()
            csv.writer(squared, delimiter=self._separator).writerows(
                self._squared(0, row)[: self._usual] for row in rows[ragged:] if row
            )
        except (InputError, UnicodeError):  # reading the whole file names the line
            return None, b""
        end = size - sum(map(len, lines[ragged:]))
        return (end if end < size else None), squared.getvalue().encode()

    def _may_hide_rows(self, rows: int, size: int | None) -> bool:
        """Whether some cell may span lines, as one after a stray quotation mark does."""

        def blocks() -> Iterator[bytes]:
            with _open(self._content, size) as stream:
                lines = stream.read(1 << 18).splitlines(keepends=True)
                yield b"".join(lines[self._skipped :])
                yield from iter(lambda: stream.read(1 << 18), b"")

        if not any(b'"' in block for block in blocks()):
            return False
        return sum(block.count(b"\n") or block.count(b"\r") for block in blocks()) > rows

    def _parse(
        self,
        content: bytes | Path,
        roles: Mapping[int, Role],
        skip: int,
        width: int,
        size: int | None = None,
        footer: bytes = b"",
    ) -> list[pa.Table]:
        """The first `size` bytes and any footer, typed as the sample suggests or, failing that, as text."""
        mark = self.style.decimal or self.style.elsewhere or "."
        typed = {
            str(column): self._arrow_type(self.sample[column], role, mark) for column, role in roles.items()
        }

        def parse(stream: Any, skip: int, types: dict[str, pa.DataType]) -> pa.Table:
            with stream:
                return pyarrow.csv.read_csv(
                    stream,
                    pyarrow.csv.ReadOptions(
                        column_names=[str(column) for column in range(width)],
                        skip_rows=skip,
                        block_size=1 << 22,
                    ),
                    pyarrow.csv.ParseOptions(delimiter=self._separator, newlines_in_values=not skip),
                    pyarrow.csv.ConvertOptions(
                        column_types=types,
                        include_columns=list(types),
                        null_values=_NULLS,
                        decimal_point=mark,
                    ),
                )

        worded_times = typed | {str(column): pa.string() for column, role in roles.items() if role == "time"}
        for types in (typed, *[worded_times] * bool(footer), dict.fromkeys(typed, pa.string())):
            try:
                last = [parse(_open(footer), 0, types)] if footer else []
                return [parse(_open(content, size), skip, types), *last]
            except pa.ArrowInvalid:
                continue
        return []

    def _arrow_type(self, sample: Sequence[str], role: Role, mark: str) -> pa.DataType:
        cells = [cell for cell in sample if cell not in _NULLS]
        if role == "text":
            return pa.dictionary(pa.int32(), pa.string())
        if role == "time":
            fitting = (
                kind for form, kind in _ARROW_TIMES.items() if all(re.fullmatch(form, c) for c in sample)
            )
            return pa.string() if self._options.date_format else next(fitting, pa.string())
        if all(re.fullmatch(r"-?\d{1,15}", cell) for cell in cells):
            return pa.int64()
        own = self.style.decimal or evident_mark(cells) or self.style.presumed_mark(cells)
        return pa.float64() if own == mark else pa.string()


def _open(content: bytes | Path, size: int | None = None) -> Any:
    if size is not None:
        return _open(content).get_stream(0, size)
    if isinstance(content, Path):
        return pa.OSFile(str(content))
    # Arrow's threads may drop a buffer while Python exits, and abort the process if Python owns that buffer.
    copy = pa.BufferOutputStream()
    copy.write(content)
    return pa.BufferReader(copy.getvalue())


def _holds_data(row: Sequence[str]) -> bool:
    figures = [cell for cell in row[:40] if kind_of(cell) in (Kind.NUMBER, Kind.DATE)]
    return (
        len(figures) > 1
        or any(kind_of(cell) is Kind.DATE or is_year(cell) for cell in figures)
        or row[:1] == figures
    )
