"""Time columns of any type, as microseconds on the clock that the file was written by."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tsflow.core.arrays import Floats, Ints
from tsflow.core.clock import to_local
from tsflow.core.frequency import SECOND
from tsflow.data.cells import spelling
from tsflow.data.cells.dates import NO_TIME, read_dates
from tsflow.data.cells.numerals import plain
from tsflow.data.cells.stamps import Stamps, read_clocks, with_clocks
from tsflow.data.cells.time_numbers import from_numbers
from tsflow.data.coded import Coded, coded, distinct, encode, from_numpy, is_text, to_numpy
from tsflow.data.grouping import blocks

_NUMBER = re.compile(
    r"(?P<word>(?:week|day|month|period|step|t|d)[ _]?)?(?P<digits>-?\d{1,19}(?:[.,]\d*)?)", re.A
)
_CLOCK_FORMAT = re.compile(r"(?<!:)[ T]*%[HI]:%M(:%S([.,]%f)?)? ?(%p)? ?(%z|%Z|Z)?$")


def read_times(column: pa.ChunkedArray, name: str, date_format: str | None = None) -> Stamps:
    if pa.types.is_dictionary(column.type) and not is_text(column):
        column = column.cast(column.type.value_type)
    if pa.types.is_duration(column.type):  # elapsed time counts from 1970-01-01
        column = column.cast(pa.int64()).cast(pa.timestamp(column.type.unit))
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        stamps = _from_timestamps(column)
    elif pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        numbers, codes = distinct(to_numpy(column, np.float64, np.nan))
        stamps = from_numbers(numbers, name, date_format).take(codes)
    else:
        stamps = _from_text(column, name, date_format)
    if not stamps.steps:
        _round_near_seconds(stamps.ticks)
    return stamps


def _round_near_seconds(ticks: Ints) -> None:
    """Workbooks keep times as fractions of a day, and give 23:59:59.997 for midnight."""
    slack = SECOND // 100
    for block in map(ticks.__getitem__, blocks(ticks.size)):
        whole = (block + slack) // SECOND * SECOND
        if (whole != block).any():
            np.copyto(block, whole, where=(block - whole <= slack) & (block != NO_TIME))


def _from_timestamps(column: pa.ChunkedArray) -> Stamps:
    zone = getattr(column.type, "tz", None)
    ticks = to_numpy(column.cast(pa.timestamp("us", zone), safe=False), np.int64, NO_TIME)
    if zone is None:
        return Stamps(ticks)
    if zone == "UTC":
        return Stamps(ticks, offsets=np.array(0))
    local = to_local(ticks, zone)
    return Stamps(local, offsets=local - ticks, zone=None if zone[0] in "+-" else zone)


def _from_text(column: pa.ChunkedArray, name: str, date_format: str | None) -> Stamps:
    if pa.types.is_dictionary(column.type):
        codes, values = encode(column)
        texts = pa.chunked_array([values.cast(pa.string()), pa.nulls(1, pa.string())])  # null's code is -1
        return _from_text(texts, name, date_format).take(codes)
    date_format = date_format and _CLOCK_FORMAT.sub("", date_format)
    whole = bool(date_format and re.search("%[HIcX]", date_format))
    column = column.cast(pa.string())
    if "%" not in (date_format or ""):
        column = _respelled(column)
    days, clocks = _halves(column, split=not whole)
    timed = clocks.where(bool)
    only_notes_timed = 2 * timed.sum() < timed.size  # a footer may hold a colon
    numbers = _as_numbers(days.labels) if only_notes_timed else None
    if numbers is not None and np.isnan(numbers[days.codes[timed]]).all():
        worded = any(days.labels[index][:1].isalpha() for index in np.flatnonzero(numbers >= 0))  # Week 3
        return from_numbers(numbers, name, date_format or ("step" if worded else None)).take(days.codes)
    halves = [(label, "") if whole else spelling.split_clock(label) for label in days.labels]
    dates = read_dates([day for day, _ in halves], date_format, name)
    loose, _ = read_clocks([clock for _, clock in halves])
    day_ticks = np.where((dates.ticks == NO_TIME) | (loose == NO_TIME), NO_TIME, dates.ticks + loose)
    stamps = Stamps(day_ticks, grains=dates.mixed_grains(), date_format=dates.order).take(days.codes)
    return with_clocks(stamps, clocks) if any(clocks.labels) else stamps


def _respelled(column: pa.ChunkedArray) -> pa.ChunkedArray:
    sample = column[:50].to_pylist() + column[-50:].to_pylist()
    for pattern, usual in spelling.RESPELLINGS:
        if any(re.match(pattern, cell or "") for cell in sample):
            column = pc.replace_substring_regex(column, pattern, usual)
    return column


def _halves(column: pa.ChunkedArray, split: bool) -> tuple[Coded, Coded]:
    """Each cell cut where its clock time starts, since few dates and few clock times are distinct."""
    days: list[pa.Array] = []
    clocks: list[pa.Array] = []
    for chunk in filter(len, column.chunks):
        _, offsets, data = chunk.buffers()
        edges = np.frombuffer(offsets, np.int32, len(chunk) + 1, 4 * chunk.offset)
        cuts = edges[1:].copy()
        colons = to_numpy(pa.chunked_array([pc.find_substring(chunk, ":")]), np.int32, -1)
        if split and (timed := np.flatnonzero(colons > 2)).size:
            text, at = np.frombuffer(data, np.uint8), edges[timed] + colons[timed]
            for _ in range(2):  # the hour's digits
                at -= text[at - 1] - np.uint8(ord("0")) < 10
            cuts[timed] = at
        both = np.append(np.column_stack((edges[:-1], cuts)), edges[-1])
        pieces = pa.StringArray.from_buffers(2 * len(chunk), pa.py_buffer(both), data or pa.py_buffer(b""))
        for half, start in ((days, 0), (clocks, 1)):
            half.append(pieces.take(from_numpy(np.arange(start, len(pieces), 2))).dictionary_encode())
    kind = pa.dictionary(pa.int32(), pa.string())
    return coded(pa.chunked_array(days, kind)), coded(pa.chunked_array(clocks, kind))


def _as_numbers(cells: Sequence[str]) -> Floats | None:
    """The cells as numbers, unless more of them are dates."""
    matches = [_NUMBER.fullmatch(plain(cell).lower()) for cell in cells]
    if all(re.fullmatch(r"[01]?\d\.(19|20)\d\d", match[0]) for match in matches if match):  # 03.2020
        return None
    count = sum(map(bool, matches))
    others = (cell for cell, match in zip(cells, matches, strict=True) if not match)
    if 2 * count <= len(cells) and sum(map(spelling.is_date, others)) >= count:
        return None
    return np.array([float(match["digits"].replace(",", ".")) if match else np.nan for match in matches])
