"""A time that is spread over several columns, such as Year and Month."""

import re
from collections.abc import Sequence
from datetime import datetime

import numpy as np
import pyarrow as pa

from tsflow.core.calendar import later
from tsflow.data.cells import spelling
from tsflow.data.cells.fiscal import calendar_years
from tsflow.data.cells.numerals import plain
from tsflow.data.cells.words import PARTS, part_named, words_of
from tsflow.data.coded import Coded, Codes, coded, combine

_FOLLOWS = {"year": "month", "month": "day", "hour": "minute"}
_FOLLOWS |= dict.fromkeys(("day", "yearday", "date"), "hour")
_MIDNIGHT_OR_POINT = re.compile(r"(?<=^\d{4}-\d\d-\d\d) 00:00:00\.?0*$|^(\d+)\.0$")  # as typed columns print
_SECOND_PASS = re.compile(r"(?<=\d) ?(X|\*|DST|[AB](?=:))")  # marks of the hour that comes twice
_COUNTED_UNITS = {"hour": ("h", 1), "day": ("D", 1), "week": ("D", 7), "month": ("M", 1)}


def join_parts(columns: Sequence[pa.ChunkedArray], names: Sequence[str], verbatim: bool) -> pa.ChunkedArray:
    """Several columns as one of text. Their names say what a bare number is; failing that, their order."""
    codes, labels = combine([coded(column) for column in columns])
    labels = [[_MIDNIGHT_OR_POINT.sub(r"\1", plain(cell)) for cell in cells] for cells in labels]
    if not verbatim:
        labels = _as_one_spelling(labels, _parts(labels, names), codes)
    texts = [" ".join(cells).replace(" :", ":") for cells in zip(*labels, strict=True)]
    return Coded(codes, texts).column()


def _as_one_spelling(labels: list[list[str]], parts: list[str], codes: Codes) -> list[list[str]]:
    """The parts from the longest to the shortest, each written so that together they read as a time."""
    if len(parts) == 2 and "month" in parts:
        year, month = 1 - parts.index("month"), parts.index("month")
        seen = np.argsort(np.unique(codes, return_index=True)[1]).tolist()  # in the order of the file
        years = calendar_years([labels[year][i] for i in seen], [labels[month][i] for i in seen])
        labels[year] = [cell for _, cell in sorted(zip(seen, years, strict=True))]
    if {"year", "yearday"} <= {*parts}:
        year, day = parts.index("year"), parts.index("yearday")
        labels[day] = list(map(_month_and_day, labels[year], labels[day]))
    ordered = sorted(zip(parts, labels, strict=True), key=lambda pair: PARTS.index(pair[0]))
    return [
        [_spell(part, cell, parts) for cell in (_padded(cells) if part in ("hour", "clock") else cells)]
        for part, cells in ordered
    ]


def _parts(labels: Sequence[Sequence[str]], names: Sequence[str]) -> list[str]:
    parts: list[str] = []
    for cells, name in zip(labels, names, strict=True):
        sample = [cell for cell in cells[:: len(cells) // 20 + 1] if cell]
        part = part_named(name) or (_FOLLOWS.get(parts[-1], "second") if parts else "year")
        for found, test in (
            ("date", _is_whole_date),
            ("clock", spelling.is_clock),
            ("month", spelling.is_part_of_year),
        ):
            if 2 * sum(map(test, sample)) > len(sample):
                part = found
        parts.append(part)
    return parts


def _is_whole_date(cell: str) -> bool:
    return len(cell) > len("2019/20") and spelling.is_date(cell)


def _padded(cells: list[str]) -> list[str]:
    """Where 930 or 93000 stands for 09:30, 15 is a quarter past midnight."""
    width = max((len(cell) for cell in cells if cell.isdigit()), default=0)
    if width <= 2:
        return cells
    return [
        ":".join(re.findall("..", cell.zfill(width + width % 2))) if cell.isdigit() else cell
        for cell in cells
    ]


def _month_and_day(year: str, day: str) -> str:
    """Of a day that is counted from 1 January. Any other cell is marked, so that it reads as no date."""
    try:
        moment = datetime.strptime(f"{year} {day}", "%Y %j")
    except ValueError:
        return day and f"day {day}"
    return f"{moment:%m-%d}" if moment.year == int(year) else f"day {day}"


def _spell(part: str, cell: str, parts: Sequence[str]) -> str:
    if part == "month" and cell == "M13":  # how the US Bureau of Labor Statistics labels the whole year
        return ""
    if part in ("hour", "clock"):
        cell = _SECOND_PASS.sub("", cell)
        cell = hour[1] or hour[2] if (hour := spelling.NUMBERED_HOUR.fullmatch(cell)) else cell
    if not (cell.isascii() and cell.isdigit()):
        return cell
    if part in ("hour", "clock"):
        return cell if "minute" in parts else f"{cell}:00"
    if part in ("minute", "second"):
        return f":{cell:0>2}"
    alone = part == "month" and "day" not in parts
    return {"quarter": "Q", "week": "W"}.get(part, "M" if alone else "") + cell


def from_start_date(column: pa.ChunkedArray, name: str, preamble: str) -> pa.ChunkedArray:
    """A count such as "Nth day", from 0 at the start date that stands above the table, as dates."""
    units = [part for part in map(part_named, words_of(name).split()) if part in _COUNTED_UNITS]
    start = re.search(r"(?:start ?dat\w+\W+|#\s*(?=\d{8}-))(\d{4})-?(\d\d)-?(\d\d)", preamble, re.I)
    if len(units) != 1 or not start or not spelling.is_date(day := "-".join(start.groups())):
        return column
    counts, (code, size) = coded(column), _COUNTED_UNITS[units[0]]
    if part_named(name) or not all(re.fullmatch("[0-9]{1,4}|[^0-9]*", label) for label in counts.labels):
        return column
    first = np.datetime64(day).astype(f"datetime64[{code}]")
    dates = [
        str(later(first, size * int(label)).astype("datetime64[m]")) if label.isdigit() else label
        for label in counts.labels
    ]
    return Coded(counts.codes, dates).column()
