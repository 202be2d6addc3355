"""Numbers as people write them: decimal commas, grouped digits, currencies, missing markers."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tsflow.core.arrays import Bools, Floats
from tsflow.core.errors import InputError, listing
from tsflow.data.coded import coded, is_text, sampled_texts, take, to_numpy

_WORDS = "na n/a n.a. n.a nan <na> nat null none missing nd n/d n/e k.a. \\n x [x] (na)"
_FORMULA_ERRORS = "#n/a #na #nv #div/0! #value! #ref! #num! #null! #name?"
MARKERS = frozenset(f"{_WORDS} {_FORMULA_ERRORS}".split())
_PUNCTUATION = re.compile(r"[-.…:?*_/ ]*|: [a-z]{1,3}")
FLAGS = {"true": "1", "yes": "1", "wahr": "1", "false": "0", "no": "0", "falsch": "0"}
UNSAVED_FORMULA = "=(a formula with no saved value)"  # stands for such a cell of a workbook
_POWERS = {"K": "e3", "M": "e6", "B": "e9"}

_PLAIN = str.maketrans(
    {chr(code): chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)}  # full-width forms
    | dict.fromkeys("−–—‒‐‑", "-")
    | dict.fromkeys("\u00a0\u202f\u2009\u3000", " ")
    | dict.fromkeys("\u200b\u200e\u200f\ufeff", "")
    | {"’": "'"}
)
_CODES = "USD|EUR|GBP|CHF|JPY|CNY|RMB|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|HUF|INR|BRL|MXN|ZAR|RUB|TRY|KRW|SGD|HKD"
_CURRENCY = rf"[A-Z]{{0,2}}\$|[¢-¥₠-₿￥円元]|{_CODES}|kr\.?|zł|Kč|Ft|Fr\.|Rs\.?"
_CURRENCY_CODES = {"$": "USD", "US$": "USD", "€": "EUR", "£": "GBP", "₹": "INR", "zł": "PLN", "Fr.": "CHF"}
_FORMATTED = re.compile(
    rf"(?P<before>(?:[-+( ]|{_CURRENCY})*)(?P<digits>[.,]?[0-9](?:[0-9.,]|[ '](?=[0-9]{{3}}(?![0-9])))*)"
    rf"(?P<power>[eE][-+]?[0-9]+|[KMB])?(?P<after>(?:[-) %]|{_CURRENCY})*)"
    r"(?:(?<= )[bdeprsu]{1,3})?"  # Eurostat's flags: provisional, estimated...
)
_REVISION_MARK = re.compile(r"(?<=[0-9]) ?[(\[][PREpre][)\]]$")  # provisional, revised, estimated
_ACCOUNTING_ZERO = re.compile(rf"(?:{_CURRENCY}) *-|- *(?:{_CURRENCY})")
_OTHER = {".": ",", ",": "."}
_GRAMMAR = {
    mark: rf"^-?(([0-9]+|[1-9][0-9]{{0,2}}(([{group}][0-9]{{2}})+[{group}][0-9]{{3}}|([{group}][0-9]{{3}})+))"
    rf"([{mark}][0-9]*)?|[{mark}][0-9]+)([eE][-+]?[0-9]+)?$"
    for mark, group in _OTHER.items()
}
_MATCHES = {mark: re.compile(pattern).match for mark, pattern in _GRAMMAR.items()}
_LONGEST = 400  # characters; a float written out in full is shorter


class UnreadCellsError(InputError):
    """Cells that are neither numbers nor missing markers."""

    cells: list[str]


def plain(cell: str) -> str:
    """Without outer spaces, and with ASCII for look-alike digits, dashes and spaces."""
    text = cell.translate(_PLAIN).strip()
    return text[2:-1] if text.startswith('="') and text.endswith('"') else text  # kept as text for Excel


@lru_cache(maxsize=1 << 14)
def bare_number(cell: str) -> str:
    """The signed digits of a cell, empty for a missing marker. Other text comes back as it is."""
    text = plain(cell)
    if text.endswith((")", "]")):
        text = _REVISION_MARK.sub("", text)
    if text.casefold() in MARKERS or _PUNCTUATION.fullmatch(text):
        return ""
    if _ACCOUNTING_ZERO.fullmatch(text):
        return "0"
    match = _FORMATTED.fullmatch(text.removeprefix("'")) if len(text) < _LONGEST else None
    if not match:
        return text
    around = match["before"] + match["after"]
    minuses = around.count("-") + around.count("(")
    if minuses > 1 or around.count("(") != around.count(")"):
        return text
    power = match["power"] or ""
    return "-" * minuses + re.sub("[ ']", "", match["digits"]) + _POWERS.get(power, power)


def currency_of(cell: str) -> str:
    """The currency that an amount is written in, by its code where the sign has one; empty without any."""
    found = re.search(_CURRENCY, plain(cell)) if is_number(bare_number(cell)) else None
    return _CURRENCY_CODES.get(found[0], found[0].rstrip(".")) if found else ""


def is_number(bare: str) -> bool:
    return any(matches(bare) for matches in _MATCHES.values())


def evident_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark under which more of these cells are numbers, if there is one."""
    bare = [bare_number(cell) for cell in set(cells)]
    points, commas = (sum(1 for text in bare if _MATCHES[mark](text)) for mark in ".,")
    return None if points == commas else "." if points > commas else ","


@dataclass(frozen=True)
class NumberStyle:
    """What is known about a file's numbers before a column is read."""

    decimal: str | None = None  # the user's word
    elsewhere: str | None = None  # the mark that the file's other columns show
    separator: str = ""
    missing: tuple[str, ...] = ()

    def presumed_mark(self, cells: Sequence[str]) -> str | None:
        """For cells that read either way, such as 1.234. None where it would be a guess."""
        if self.elsewhere or self.separator == ";":
            return self.elsewhere
        bare = [bare_number(cell).lstrip("-") for cell in cells]
        if any("," in text for text in bare):
            return "." if self.separator == "," else None
        # 987 beside 1.234 is how thousands look where the point groups digits.
        hundreds = any(len(text) == 3 and text.isdigit() for text in bare)
        return None if hundreds and all(text.find(".") < 3 for text in bare) else "."


def read_numbers(
    column: pa.ChunkedArray, style: NumberStyle, name: str, locate: Callable[[int], str]
) -> tuple[Floats, str | None]:
    """The values, with NaN for missing ones, and the decimal mark if the cells were text and had one."""
    values, unread, mark = parse_numbers(column, style, name, locate)
    if unread.any():
        rows = np.flatnonzero(unread)
        cells = list(dict.fromkeys(cell.strip() for cell in coded(take(column, rows)).labels))
        repair = f"Correct it or, if it means no value, set dataset.missing: {[*style.missing, *cells[:5]]}."
        if is_number(bare_number(cells[0])) and is_text(column):
            repair = f"The decimal mark here is {mark!r}. Correct the cell, or set dataset.decimal."
        problem = f"{cells[0][:80]!r} in column {name!r} is not a number."
        if rows.size > 1:
            problem += f" In all, {rows.size:,} cells are not: {listing([repr(c[:40]) for c in cells])}."
        error = UnreadCellsError(problem, repair, key="dataset.missing", where=locate(int(rows[0])))
        error.cells = cells
        raise error
    return values, mark


def parse_numbers(
    column: pa.ChunkedArray, style: NumberStyle, name: str, locate: Callable[[int], str]
) -> tuple[Floats, Bools, str | None]:
    """The values, which rows hold something else, and the decimal mark."""
    mark = None
    if is_text(column):
        column = column.cast(pa.string())
        mark = style.decimal or _column_mark(column, style, name, locate)
        values, unread = _from_text(column, mark or ".", style.missing)
    elif pa.types.is_temporal(column.type):
        values, unread = np.full(len(column), np.nan), to_numpy(column.is_valid(), np.uint8) > 0
    else:
        values = to_numpy(column, np.float64, np.nan)
        unread = np.zeros(values.size, bool)
    for marker in style.missing:
        with suppress(ValueError):  # most markers are words
            values[values == float(marker.replace(",", "."))] = np.nan
    unread |= np.isinf(values)
    return values, unread, mark


def _column_mark(
    column: pa.ChunkedArray, style: NumberStyle, name: str, locate: Callable[[int], str]
) -> str | None:
    if mark := evident_mark(sampled_texts(column, 500)):
        return mark
    cells = coded(column)
    marked = [c for c in cells.labels if is_number(bare := bare_number(c)) and re.search("[.,]", bare)]
    if not marked:
        return None
    if mark := evident_mark(marked) or style.presumed_mark(cells.labels):
        return mark
    raise InputError(
        f"{marked[0].strip()!r} in column {name!r} may have decimals or grouped thousands.",
        "Set dataset.decimal to '.' or ','.",
        key="dataset.decimal",
        where=locate(int(np.argmax(cells.codes == cells.labels.index(marked[0])))),
    )


def _from_text(column: pa.ChunkedArray, mark: str, missing: Sequence[str]) -> tuple[Floats, Bools]:
    values = _from_digits(column, mark)
    unread = np.zeros(values.size, bool)
    formatted = np.flatnonzero(np.isnan(values))
    if formatted.size:
        codes, cells = coded(take(column, formatted))
        markers = {plain(marker).casefold() for marker in missing}
        words = (plain(cell).casefold() for cell in cells)
        bare = [
            "" if word in markers else FLAGS.get(word) or bare_number(cell)
            for cell, word in zip(cells, words, strict=True)
        ]
        found = _from_digits(pa.chunked_array([bare], pa.string()), mark)
        values[formatted] = found[codes]
        unread[formatted] = (np.isnan(found) & np.array([bool(text) for text in bare]))[codes]
    return values, unread


def _from_digits(column: pa.ChunkedArray, mark: str) -> Floats:
    """NaN for any cell that is more than a sign, digits and marks."""
    valid = pc.match_substring_regex(column, _GRAMMAR[mark])
    digits = pc.replace_substring(column.filter(valid), _OTHER[mark], "")
    if mark == ",":
        digits = pc.replace_substring(digits, ",", ".")
    values = np.full(len(column), np.nan)
    values[to_numpy(valid, np.uint8) > 0] = to_numpy(digits, np.float64)
    return values
