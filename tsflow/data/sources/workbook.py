"""A workbook's sheet, written out as delimited text so that one reader serves both."""

import csv
import io
import re
import warnings
import zipfile
from dataclasses import replace
from datetime import datetime, time, timedelta
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from tsflow.core.errors import InputError, listing, suggest
from tsflow.data import limits
from tsflow.data.cells.words import name_key
from tsflow.data.options import DatasetOptions
from tsflow.data.sources.header import CellKind, dated_columns
from tsflow.data.sources.text import HEAD_BYTES, NoTableError, TextSource

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]{1,3})(\d{1,9})"[^>]*(?<!/)>')


def open_workbook(path: Path, options: DatasetOptions) -> TextSource:
    try:
        _check_size(path)
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        sheets = {name: _open_sheet(book, name, path.name, options) for name in _sheet_names(book, options)}
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path.name} cannot be read as a workbook: {error}.",
            "Save it again as xlsx without a password or, if it is an archive, unpack it.",
            key="dataset.path",
        ) from None
    merits = {name: _merit(sheet, options) for name, sheet in sheets.items() if sheet}
    best = [name for name, merit in merits.items() if merit == max(merits.values())]
    if len(best) > 1:
        raise SeveralSheetsError(path.name, best)
    if not best or (source := sheets[best[0]]) is None:
        raise InputError(f"{path.name} has no rows of data in {listing(list(sheets))}.", key="dataset.path")
    source.settled["sheet"] = best[0]
    return source


class SeveralSheetsError(InputError):
    """Several sheets of a workbook could be the data."""

    def __init__(self, label: str, sheets: list[str]) -> None:
        problem = f"{label} has data on several sheets: {listing(sheets, 20)}."
        super().__init__(problem, "Name one in dataset.sheet.", key="dataset.sheet")
        self.sheets = sheets


def _check_size(path: Path) -> None:
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        limits.check_expansion(
            path.name, path.stat().st_size, sum(part.file_size for part in archive.infolist())
        )
        for name in archive.namelist():
            rows, letters = 0, {b"A"}
            for cell in _FILLED_CELL.finditer(archive.read(name) if "worksheets/" in name else b""):
                letters.add(cell[1])
                rows = max(rows, int(cell[2]))
            last = max(letters, key=lambda column: (len(column), column))
            columns = sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(last[::-1]))
            if rows * columns > limits.SHEET_CELLS:
                raise InputError(
                    f"a sheet of {path.name} reaches {last.decode()}{rows}; "
                    f"the limit is {limits.SHEET_CELLS:,} cells.",
                    "Clear the stray cells far from the data.",
                    key="dataset.path",
                )


def _sheet_names(book: CalamineWorkbook, options: DatasetOptions) -> list[str]:
    names, wanted = book.sheet_names, options.sheet
    if wanted is None:
        sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        return [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    if isinstance(wanted, int) and wanted < len(names):
        return [names[wanted]]
    if found := [name for name in names if name_key(name) == name_key(str(wanted))]:
        return found[:1]
    raise InputError(f"there is no sheet {wanted!r}.", suggest(str(wanted), names), key="dataset.sheet")


def _open_sheet(book: CalamineWorkbook, name: str, file: str, options: DatasetOptions) -> TextSource | None:
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # about merged cells
        rows = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
    text = io.StringIO()
    csv.writer(text, delimiter="\t").writerows(
        [_as_text(cell, options.decimal) for cell in row] for row in rows
    )
    content = text.getvalue()
    try:
        source = TextSource(f"{file}[{name}]", content.encode(), content[:HEAD_BYTES], options, "\t")
    except NoTableError:
        return None
    if source.style.elsewhere == ".":  # it may come from number cells, which say nothing of how text is typed
        source.style = replace(source.style, elsewhere=None)
    return source


def _as_text(cell: object, decimal: str | None) -> str:
    if isinstance(cell, float):
        if cell.is_integer() and abs(cell) < 1e18:
            return str(int(cell))
        # A fourth decimal keeps 1.234 from looking like a thousand.
        return re.sub(r"(?<=\.\d{3})$", "0", repr(cell)).replace(".", decimal or ".")
    if isinstance(cell, datetime) and cell.time() == time():
        return cell.date().isoformat()
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(round(cell.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return re.sub(r"[\r\n]+", " ", str(cell))


def _merit(sheet: TextSource, options: DatasetOptions) -> tuple[bool, ...]:
    """Cover pages and notes lose to sheets with the named columns, times and numbers."""
    has_numbers = CellKind.NUMBER in sheet.kinds
    is_long = len(sheet.sample[0]) >= 5 or bool(dated_columns(sheet.names))
    return all(sheet.matches(name) for name in options.column_names()), has_numbers, is_long
