"""Writes sheets as an Excel workbook, with real dates, number formats, frozen headers and column widths."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xlsxwriter

from tsflow.core.calendar import time_label, time_of_day
from tsflow.engine.files import replacing

# Excel's own limits. The header takes a row, and its dates are wrong before March 1900.
MOST_ROWS = 2**20 - 1
MOST_COLUMNS = 2**14
FIRST_DATE = np.datetime64("1900-03-01")
MOST_DECIMALS = 6  # smaller numbers read better with an exponent
WIDEST_COLUMN = 100  # characters; longer text wraps


class Sheet(NamedTuple):
    """A table whose first `labels` columns stay in view. Its header is text, then any periods' times."""

    name: str
    header: list[Any]
    columns: list[pd.Series]
    labels: int
    amounts: Sequence[int] = ()  # the columns in the target's unit, which share one format


class Cells(NamedTuple):
    """Values as Excel takes them, with the number format and the width that show them."""

    values: list[Any]
    number_format: str
    width: int


def write_workbook(path: Path, sheets: Sequence[Sheet]) -> None:
    with replacing(path) as temporary, temporary.open("wb") as file:
        try:
            with xlsxwriter.Workbook(file, {"constant_memory": True, "use_zip64": True}) as book:
                for sheet in sheets:
                    _write_sheet(book, sheet)
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None  # the OSError that it wraps


def _write_sheet(book: Any, sheet: Sheet) -> None:
    page = book.add_worksheet(sheet.name)
    names = [name for name in sheet.header if isinstance(name, str)]
    times = _cells(np.array(sheet.header[len(names) :]))
    columns = [_cells(column.to_numpy()) for column in sheet.columns]
    if sheet.amounts:
        shared = _cells(np.concatenate([sheet.columns[index] for index in sheet.amounts]))
        for index in sheet.amounts:
            columns[index] = shared._replace(values=columns[index].values)
    styles = []
    for index, (title, cells) in enumerate(zip([*names, *times.values], columns, strict=True)):
        is_text = cells.number_format == "@"
        wraps = {"text_wrap": cells.width > WIDEST_COLUMN, "valign": "top"}
        styles.append(book.add_format({"num_format": cells.number_format} | wraps))
        title_width = len(title) if index < len(names) else times.width
        width = max(cells.width, title_width + 2)  # the filter's button takes two characters
        page.set_column(index, index, min(width, WIDEST_COLUMN) + 2)
        look = {"bold": True, "bottom": 1, "align": "left" if is_text else "center"}
        title_format = "@" if index < len(names) else times.number_format
        _writer(page, title_format)(0, index, title, book.add_format(look | {"num_format": title_format}))
    page.freeze_panes(1, sheet.labels)
    page.autofilter(0, 0, len(columns[0].values), len(columns) - 1)
    page.repeat_rows(0)
    page.fit_to_pages(0 if times.values else 1, 0)
    writers = [_writer(page, cells.number_format) for cells in columns]
    for row, values in enumerate(zip(*(cells.values for cells in columns), strict=True), 1):
        for index, value in enumerate(values):
            if value is not None:
                writers[index](row, index, value, styles[index])


def _writer(page: Any, number_format: str) -> Callable[..., Any]:
    """Text goes in as text, so that `007` keeps its zeros and `=1+1` is never run."""
    return page.write_string if number_format == "@" else page.write_number


def _cells(values: np.ndarray) -> Cells:
    if values.dtype.kind == "M" and values.min() >= FIRST_DATE:
        ticks = time_of_day(values).astype("timedelta64[s]").astype(np.int64)
        style = "yyyy-mm-dd" + (" hh:mm:ss" if (ticks % 60).any() else " hh:mm" if ticks.any() else "")
        days = (values - np.datetime64("1899-12-30")) / np.timedelta64(1, "D")
        return Cells(days.tolist(), style, len(style))
    if values.dtype.kind in "iuf":
        is_known = np.isfinite(values)
        sizes = np.abs(values[is_known & (values != 0)])
        # Three digits for all but the smallest tenth of the values, and no decimals for whole numbers.
        decimals = max(0, 2 - math.floor(math.log10(np.quantile(sizes, 0.1)))) if (sizes % 1).any() else 0
        style, width = "General", 11  # Excel then shows at most that many characters
        if decimals <= MOST_DECIMALS:
            style = "#,##0" + "." * bool(decimals) + "0" * decimals
            width = len(f"-{sizes.max(initial=0):,.{decimals}f}")
        return Cells(np.where(is_known, values, np.array(None)).tolist(), style, width)
    texts = [
        time_label(value) if values.dtype.kind == "M" else None if pd.isna(value) else str(value)
        for value in values
    ]
    return Cells(texts, "@", max(map(len, filter(None, texts)), default=0))
