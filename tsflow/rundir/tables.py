"""Writes tables as Parquet or CSV, a part at a time. A file appears under its name only when it is whole."""

import csv
import io
from collections.abc import Collection
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from tsflow.engine.files import replacing

GROUP_ROWS = 200_000  # in a Parquet row group: about 10 MB, which bounds what is held in memory
# What a spreadsheet would run gets a leading quote. So does text that would read as having been given one.
_FORMULA = r"^('*(?:\s*[=+\-@]|[\t\r]))"
_TEXT_COLUMNS = ("model", "series", "group", "spec", "event", "level", "run", "period", "scenario", "driver")
_COUNT_COLUMNS = ("rank", "failed", "fold", "lead", "absent", "data_sets")
_TIME_COLUMNS = ("time", "start", "end")  # whole numbers where the times are plain steps


class TableFile(ExitStack):
    """A Parquet or CSV file, by the path's suffix, that is written a part at a time in a `with` block."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._is_csv = path.suffix.lower() == ".csv"
        self._file = self.enter_context(self.enter_context(replacing(path)).open("wb"))
        self._parts: list[pa.Table] = []
        self._rows = 0
        self._parquet: pq.ParquetWriter | None = None

    def append(self, table: pa.Table) -> None:
        self._parts.append(table)
        self._rows += table.num_rows
        if self._rows >= GROUP_ROWS:
            self._flush()

    def __exit__(self, *error: Any) -> Any:
        if error[0] is None:
            self.callback(self._finish)
        return super().__exit__(*error)

    def _finish(self) -> None:
        if self._parts:
            self._flush()
        if self._parquet:
            self._parquet.close()

    def _flush(self) -> None:
        table = pa.concat_tables(self._parts)
        if len(self._parts) > 8:  # many small chunks are slow to write
            table = table.combine_chunks()
        self._parts, self._rows = [], 0
        if self._is_csv:
            self._write_csv(table)
            return
        if self._parquet is None:
            # Only labels repay a dictionary: trying one on numbers and times takes a third of the time.
            texts = {field.name for field in table.schema if not pa.types.is_primitive(field.type)}
            options = {"use_dictionary": sorted(texts - {"params"}), "write_statistics": ["model"]}
            self._parquet = self.enter_context(pq.ParquetWriter(self._file, table.schema, **options))
        self._parquet.write_table(table)

    def _write_csv(self, table: pa.Table) -> None:
        if not self._file.tell():
            header = io.StringIO()
            csv.writer(header, lineterminator="\n").writerow(
                _for_csv(pa.chunked_array([table.column_names])).to_pylist()
            )
            self._file.write(header.getvalue().encode())
        columns = [_for_csv(column) for column in table.columns]
        texts = [column for column in columns if pa.types.is_string(column.type)]
        needs_quotes = any(
            pc.any(pc.match_substring_regex(pc.unique(column), '[",;\t\r\n]')).as_py() for column in texts
        )
        options = pyarrow.csv.WriteOptions(
            include_header=False, quoting_style="needed" if needs_quotes else "none"
        )
        # In one chunk: for an empty one, pyarrow 19 writes the rows before it again.
        pyarrow.csv.write_csv(pa.table(columns, table.column_names).combine_chunks(), self._file, options)


def write_table(path: Path, table: pa.Table) -> None:
    with TableFile(path) as file:
        file.append(table)


def _for_csv(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_floating(column.type):
        return pc.if_else(pc.is_nan(column), None, column)
    if pa.types.is_timestamp(column.type):
        for unit, coarser in (("day", pa.date32()), ("second", pa.timestamp("s"))):
            if pc.all(pc.equal(pc.floor_temporal(column, unit=unit), column)).as_py():
                return column.cast(coarser)
    if not pa.types.is_primitive(column.type):  # text, of any of Arrow's kinds
        column = column.cast(pa.string())
        if pc.any(pc.match_substring_regex(pc.unique(column), _FORMULA)).as_py():
            return pc.replace_substring_regex(column, _FORMULA, r"'\1")
    return column


def read_csv(path: Path, as_written: Collection[str] = ()) -> pa.Table:
    """One of our CSV files, with users' text as it was. Columns in `as_written` keep their inferred type."""
    types = dict.fromkeys(_TEXT_COLUMNS, pa.string()) | dict.fromkeys(_COUNT_COLUMNS, pa.int64())
    table = pyarrow.csv.read_csv(
        path,
        parse_options=pyarrow.csv.ParseOptions(newlines_in_values=True),
        convert_options=pyarrow.csv.ConvertOptions(column_types=types, null_values=[""]),
    )
    for index, (name, column) in enumerate(zip(table.column_names, table.columns, strict=True)):
        if pa.types.is_string(column.type):
            column = pc.replace_substring_regex(column, "^'" + _FORMULA[1:], r"\1")
        elif pa.types.is_temporal(column.type) or (name in _TIME_COLUMNS and not table.num_rows):
            column = column.cast(pa.timestamp("us"))
        elif name not in (*types, *_TIME_COLUMNS, *as_written):
            column = column.cast(pa.float64(), safe=False)
        table = table.set_column(index, name, column)
    return table
