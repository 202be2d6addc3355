"""A workbook's sheet, written out as delimited text so that one reader serves both."""

import csv
import io
import re
import warnings
import zipfile
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, time, timedelta
from pathlib import Path
from xml.etree import ElementTree

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from tsflow.core.errors import InputError, listing, suggest
from tsflow.data import limits
from tsflow.data.cells.numerals import UNSAVED_FORMULA
from tsflow.data.cells.words import name_key
from tsflow.data.options import DatasetOptions
from tsflow.data.sources.source import NoTableError
from tsflow.data.sources.stacked_tables import SeveralTablesError, likeliest, open_tables
from tsflow.data.sources.text import TextSource

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]{1,3})(\d{1,9})"[^>]*(?<!/)>')
_FORMULA = re.compile(rb'<c r="([A-Z]{1,3})(\d{1,9})"([^>]*)><f[^>]*?(?:/>|>[^<]*</f>)(?:<v>([^<]*))?')


def open_workbook(path: Path, options: DatasetOptions) -> TextSource:
    try:
        _check_size(path)
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        unsaved = _unsaved_formulas(path)
        sheets = {
            name: _open_sheet(book, name, path.name, options, unsaved.get(name, []))
            for name in _sheet_names(book, options)
        }
    except (CalamineError, zipfile.BadZipFile, ElementTree.ParseError) as error:
        raise InputError(
            f"{path.name} cannot be read as a workbook: {error}.",
            "Save it again as xlsx without a password or, if it is an archive, unpack it.",
            key="dataset.path",
        ) from None
    sheet_of = {table: name for name, tables in sheets.items() for table in tables}
    if not sheet_of:
        raise InputError(f"{path.name} has no rows of data in {listing(list(sheets))}.", key="dataset.path")
    best = likeliest([*sheet_of], options)
    if len(names := [*dict.fromkeys(map(sheet_of.__getitem__, best))]) > 1:
        raise SeveralSheetsError(path.name, names)
    if len(best) > 1:
        raise SeveralTablesError(best)
    best[0].settled["sheet"] = names[0]
    return best[0]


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
        unpacked = sum(part.file_size for part in archive.infolist())
        limits.check_expansion(path.name, path.stat().st_size, unpacked)
        for name in archive.namelist():
            rows, letters = 0, {b"A"}
            for cell in _FILLED_CELL.finditer(archive.read(name) if "worksheets/" in name else b""):
                letters.add(cell[1])
                rows = max(rows, int(cell[2]))
            last = max(letters, key=_column_number)
            columns = _column_number(last)
            if rows * columns > limits.SHEET_CELLS:
                raise InputError(
                    f"a sheet of {path.name} reaches {last.decode()}{rows}; "
                    f"the limit is {limits.SHEET_CELLS:,} cells.",
                    "Clear the stray cells far from the data.",
                    key="dataset.path",
                )


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(letters[::-1]))


def _unsaved_formulas(path: Path) -> dict[str, list[tuple[int, int]]]:
    """Each sheet's formulas that were never calculated, by row and column. Calamine gives them as empty."""
    if not zipfile.is_zipfile(path):
        return {}
    found = {}
    with zipfile.ZipFile(path) as archive, suppress(KeyError):  # other formats have other parts
        book = archive.read("xl/workbook.xml")
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        parts = {link.get("Id"): "xl/" + link.get("Target", "").removeprefix("/xl/") for link in links}
        for sheet in ElementTree.fromstring(book).iterfind("{*}sheets/{*}sheet"):
            part = parts[next((value for key, value in sheet.items() if key.endswith("}id")), None)]
            cells = _FORMULA.findall(archive.read(part))
            # Some writers save 0 for every formula, and ask for all to be calculated on opening.
            is_stub = b'fullCalcOnLoad="1"' in book and all(value in (b"0", b"") for *_, value in cells)
            found[sheet.attrib["name"]] = [
                (int(row) - 1, _column_number(letters) - 1)
                for letters, row, attributes, value in cells
                if is_stub or not (value or b't="str"' in attributes)
            ]
    return found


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


def _open_sheet(
    book: CalamineWorkbook, name: str, file: str, options: DatasetOptions, unsaved: list[tuple[int, int]]
) -> list[TextSource]:
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # about merged cells
        rows = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
    for row, column in unsaved:
        rows += [[] for _ in range(row + 1 - len(rows))]
        rows[row] += [""] * (column + 1 - len(rows[row]))
        rows[row][column] = UNSAVED_FORMULA
    text = io.StringIO()
    cells = ([_as_text(cell, options.decimal) for cell in row] for row in rows)
    csv.writer(text, delimiter="\t").writerows(cells)
    try:
        tables = open_tables(f"{file}[{name}]", text.getvalue(), options, "\t")
    except NoTableError:
        return []
    for table in tables:
        table.has_formulas = bool(unsaved)
        if table.style.elsewhere == ".":  # number cells say nothing of how text is typed
            table.style = replace(table.style, elsewhere=None)
    return tables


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
