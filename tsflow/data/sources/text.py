"""Delimited text. Arrow reads it, and the csv module takes over for ragged or space-separated rows."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.csv

from tsflow.core.errors import InputError, listing
from tsflow.data.cells.numerals import MARKERS, NumberStyle, evident_mark
from tsflow.data.cells.words import is_total
from tsflow.data.options import DatasetOptions
from tsflow.data.sources.encoding import decode
from tsflow.data.sources.header import CellKind, find_header, is_year, kind_of
from tsflow.data.sources.source import SAMPLE_ROWS, Cells, NoTableError, Role, TableSource

HEAD_BYTES = 1 << 21  # a larger file is streamed, and judged by this much of its start
_HEAD_CELLS = 30_000  # keeps the search for the header quick in a very wide file
_ARROW_TIMES = {
    r"\d{4}-\d\d-\d\d": pa.date32(),
    r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d(:\d\d(\.\d{1,6})?)?": pa.timestamp("us"),
    r"0|[1-9]\d{0,17}": pa.int64(),
}
_FIGURES = (CellKind.NUMBER, CellKind.DATE)
_NULLS = ["", *(spell(marker) for marker in MARKERS for spell in (str.lower, str.upper)), "NaN"]


def find_separator(text: str) -> str:
    """Of the marks that part most lines evenly, the one least likely to stand inside a cell."""
    unquoted = re.sub(r'"[^"]{0,1000}"', "", text[: HEAD_BYTES // 8])
    lines = [line for line in unquoted.splitlines()[:SAMPLE_ROWS] if line[:1] not in "#"]
    marks = [mark for mark in "\t|;," if 3 * sum(mark in line for line in lines) > len(lines)] or [" "]
    with suppress(csv.Error):
        sniffer = csv.Sniffer()
        sniffer.preferred = marks
        sample = "\n".join([line for line in lines if any(mark in line for mark in marks)][:10])
        return sniffer.sniff(sample, "".join(marks)).delimiter if len(marks) > 1 else marks[0]
    return marks[0]


class TextSource(TableSource):
    """A table in delimited text: UTF-8 bytes, or a file too large to hold that starts with `head`."""

    def __init__(
        self,
        label: str,
        content: bytes | Path,
        head: str,
        options: DatasetOptions,
        separator: str,
        lines_above: int = 0,
    ) -> None:
        self.label, self._content, self._options = label, content, options
        self._separator, self._lines_above = separator, lines_above
        self._padded = self._separator == " " or f'{self._separator} "' in head
        lines, rows = self._first_records(head)
        header = find_header(rows, options.column_names())
        body = [(lines[i], row) for i, row in enumerate(rows) if header and i >= header.body and row]
        if header is None or not body:
            raise NoTableError(label)
        self._skipped = lines[header.body] - 1
        widths = Counter(len(row) for _, row in body if _holds_data(row))
        self._usual = max(widths, key=widths.__getitem__, default=len(header.names))
        names = header.names or [""] * self._usual
        is_numbered = [row[0] for _, row in body[:2]] == ["1", "2"] and body[0][1][-1]
        if len(names) + 1 == self._usual and (is_numbered or separator == " "):
            names = ["", *names]  # R gives its row numbers no header, and spaces cannot show an empty one
        self.names, self.aliases = names, header.aliases
        self.sample = [*map(list, zip(*(self._squared(*record) for record in body), strict=True))]
        numeric = [self.sample[column] for column in self.columns_of(CellKind.NUMBER)]
        marks = {evident_mark(cells) for cells in numeric[:50]} - {None}
        self.style = NumberStyle(
            options.decimal, marks.pop() if len(marks) == 1 else None, self._separator, options.missing or ()
        )
        self.facts, self.settled = [], {}
        self._notes: list[str] = []  # ragged lines that Arrow skipped
        self.preamble = "\n".join(" ".join(row) for row in rows[: header.body])
        if not header.names:
            self.facts.append("no header")
        if lines_above + self._skipped > bool(header.names):
            self.facts.append(f"data from line {lines_above + self._skipped + 1}")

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
            where=self._place(line),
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
                    where=self._place(line),
                )
        return row[:width] + [""] * (width - len(row))

    def _text(self) -> str:
        if isinstance(self._content, bytes):
            return self._content.decode()
        text, encoding = decode(self._content.read_bytes(), self.label, self._options.encoding)
        if encoding and encoding not in self.facts:  # the file's start did not show it
            self.facts.insert(0, encoding)
        return text

    def locate(self, row: int) -> str:
        records = self._records(self._text(), self._skipped)
        lines = (line for line, cells in records if (len(cells) == self._usual if self._notes else cells))
        return self._place(next(islice(lines, row, None), self._skipped + 1))

    def _place(self, line: int) -> str:
        return f"{self.label}:{self._lines_above + line}"

    def read(self, roles: Mapping[int, Role]) -> Cells:
        table = None if self._padded or max(roles) >= self._usual else self._parse(roles)
        if table and not self._may_hide_rows(table.num_rows + len(self._notes)):
            if self._notes and (fact := f"without {listing([*map(repr, self._notes)], 3)}") not in self.facts:
                self.facts.append(fact)
            return dict(zip(roles, table.columns, strict=True))
        self._notes = []
        rows = [self._squared(*record) for record in self._records(self._text(), self._skipped) if record[1]]
        return {column: pa.chunked_array([[row[column] for row in rows]], pa.string()) for column in roles}

    def _may_hide_rows(self, rows: int) -> bool:
        """Whether some cell may span lines, as one after a stray quotation mark does."""

        def blocks() -> Iterator[bytes]:
            with _open(self._content) as stream:
                lines = stream.read(1 << 18).splitlines(keepends=True)
                yield b"".join(lines[self._skipped :])
                yield from iter(lambda: stream.read(1 << 18), b"")

        if not any(b'"' in block for block in blocks()):
            return False
        return sum(block.count(b"\n") or block.count(b"\r") for block in blocks()) > rows

    def _skip_note(self, row: pyarrow.csv.InvalidRow) -> str:
        cells = [cell.strip('"') for cell in row.text.split(self._separator)]
        kinds = {*map(kind_of, cells)}
        is_short_total = len(cells) < self._usual and is_total(cells[0])
        if CellKind.DATE in kinds or (CellKind.NUMBER in kinds and not is_short_total):
            return "error"
        self._notes.append(row.text.strip()[:40])
        return "skip"

    def _parse(self, roles: Mapping[int, Role]) -> pa.Table | None:
        """Typed as the sample suggests or, failing that, as text. None if rows of data are ragged."""
        mark = self.style.decimal or self.style.elsewhere or "."
        typed = {str(c): self._arrow_type(self.sample[c], role, mark) for c, role in roles.items()}
        reading = pyarrow.csv.ReadOptions(
            column_names=[*map(str, range(self._usual))], skip_rows=self._skipped, block_size=1 << 22
        )
        parsing = pyarrow.csv.ParseOptions(delimiter=self._separator, newlines_in_values=not self._skipped)
        converting = pyarrow.csv.ConvertOptions(
            include_columns=[*typed], null_values=_NULLS, decimal_point=mark
        )
        as_text = dict.fromkeys(typed, pa.string())
        for types, handler in ((typed, None), (typed, self._skip_note), (as_text, self._skip_note)):
            self._notes, converting.column_types = [], types
            if handler:  # Arrow's threads must not hold a Python handler: see `_open`
                parsing.invalid_row_handler, reading.use_threads = handler, False
            with suppress(pa.ArrowInvalid), _open(self._content) as stream:
                return pyarrow.csv.read_csv(stream, reading, parsing, converting)
        return None

    def _arrow_type(self, sample: Sequence[str], role: Role, mark: str) -> pa.DataType:
        cells = [cell for cell in sample if cell not in _NULLS]
        if role == "text":
            return pa.dictionary(pa.int32(), pa.string())
        if role == "time":
            fitting = (t for form, t in _ARROW_TIMES.items() if all(re.fullmatch(form, c) for c in sample))
            return pa.string() if self._options.date_format else next(fitting, pa.string())
        if all(re.fullmatch(r"-?\d{1,15}", cell) for cell in cells):
            return pa.int64()
        if not all(re.fullmatch(rf" *[-+]?[\d{mark}]+([eE][-+]?\d+)? *", cell) for cell in cells):
            return pa.string()
        own = self.style.decimal or evident_mark(cells) or self.style.presumed_mark(cells)
        return pa.float64() if own == mark else pa.string()


def _open(content: bytes | Path) -> Any:
    if isinstance(content, Path):
        return pa.OSFile(str(content))
    # Arrow's threads may drop a buffer while Python exits, and abort the process if Python owns that buffer.
    copy = pa.BufferOutputStream()
    copy.write(content)
    return pa.BufferReader(copy.getvalue())


def _holds_data(row: Sequence[str]) -> bool:
    figures = [cell for cell in row[:40] if kind_of(cell) in _FIGURES]
    has_time = any(kind_of(cell) is CellKind.DATE or is_year(cell) for cell in figures)
    return len(figures) > 1 or row[:1] == figures or has_time
