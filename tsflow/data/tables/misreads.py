"""Cells that parse as numbers but are not what they seem: markers, currencies, split thousands."""

import re
from collections.abc import Callable

import numpy as np
import pyarrow as pa

from tsflow.core.arrays import Bools, Floats
from tsflow.core.errors import InputError
from tsflow.data.cells.numerals import UNSAVED_FORMULA, bare_number, currency_of, is_number
from tsflow.data.cells.words import name_key, words_of
from tsflow.data.coded import Coded, Codes, coded, is_text, take
from tsflow.data.sources.header import CellKind
from tsflow.data.sources.source import TableSource
from tsflow.data.tables.table import LongTable

_NINES = re.compile(r"99+(\.9+)?")
_FAR = 10  # times any other value on its side of zero; for all nines, twice is enough
_RECURS = 5  # times, for a number that is neither all nines nor far on both sides of zero
_MONEY = re.compile(
    r"((net|gross|order|total|invoice) )?"
    r"(amount|total|subtotal|sales|revenue|value|price|net|gross|betrag|umsatz|montant|importe)"
)
_CURRENCY = re.compile(r"(\w+ )?(currency|curr?|ccy|wahrung|devise|moneda|moeda|valuta)( code)?$")


class DoubtfulMarkerError(InputError):
    """A number that may be a value, or stand for none."""

    def __init__(self, marker: float, name: str, where: str) -> None:
        self.marker = marker
        super().__init__(
            f"{marker:g} recurs in column {name!r}, far from all other values.",
            "Add it to dataset.missing if it means no value, or set dataset.missing: [] if it is one.",
            key="dataset.missing",
            where=where,
        )


def find_marker(values: Floats, series: Codes) -> float | None:
    """An extreme that stands for no value: -999, a recurring 9999, or a recurring whole number like -200."""
    for marker in (float(np.fmin.reduce(values)), float(np.fmax.reduce(values))):
        is_nines = bool(_NINES.fullmatch(f"{abs(marker):.10g}"))
        if not (marker <= -99 and (is_nines or marker % 1 == 0)) and not (marker >= 999 and is_nines):
            continue
        holds = values == marker
        others = values[np.isin(series, np.unique(series[holds])) & ~holds & ~np.isnan(values)] / marker
        is_plain = is_nines and marker < 0
        if (
            others.size
            and others.max() < 1 / (2 if is_plain else _FAR)
            and (is_plain or holds.sum() >= (3 if is_nines or others.min() > -1 / _FAR else _RECURS))
            and not (others == -1).any()  # a refund of a price
        ):
            return marker
    return None


def is_certain_marker(marker: float) -> bool:
    """A high one may be a price, and -200 may be a standing payment."""
    return marker < 0 and bool(_NINES.fullmatch(f"{-marker:.10g}"))


def refuse_unsaved_formulas(cells: pa.ChunkedArray, name: str, locate: Callable[[int], str]) -> None:
    if is_text(cells) and UNSAVED_FORMULA in (column := coded(cells)).labels:
        rows = np.flatnonzero(column.codes == column.labels.index(UNSAVED_FORMULA))
        raise InputError(
            f"column {name!r} has formulas with no saved value: {rows.size:,}, from this row on.",
            "Open the workbook in a spreadsheet program and save it, so that they are calculated.",
            key="dataset.path",
            where=locate(int(rows[0])),
        )


def refuse_mixed_currencies(table: LongTable, series: Codes, names: list[str], valued: Bools) -> None:
    """One series has one currency, be it written in the amounts or in a column beside them."""
    currencies = _currencies(table)
    if currencies is None or len({*currencies.labels} - {""}) < 2:
        return
    rows = np.flatnonzero(valued & np.array([bool(label) for label in currencies.labels])[currencies.codes])
    _, firsts, own = np.unique(series[rows], return_index=True, return_inverse=True)
    if (differing := np.flatnonzero(currencies.codes[rows] != currencies.codes[rows[firsts[own]]])).size:
        row, earlier = int(rows[differing[0]]), int(rows[firsts[own[differing[0]]]])
        here, there = (currencies.labels[currencies.codes[each]] for each in (row, earlier))
        raise InputError(
            f"series {names[series[row]]!r} mixes currencies: {here} here, "
            f"{there} at {table.origin.locate(earlier)}.",
            "Convert the amounts to one currency, or part them by a column in dataset.id or dataset.where.",
            key="dataset.target",
            where=table.origin.locate(row),
        )


def _currencies(table: LongTable) -> Coded | None:
    (name, cells), source = table.numbers[0], table.origin.source
    spread = np.arange(0, len(cells), len(cells) // 500 + 1)
    if is_text(cells) and any(map(currency_of, coded(take(cells, spread)).labels)):
        amounts = coded(cells)
        return amounts.relabelled([*map(currency_of, amounts.labels)])
    if not _MONEY.fullmatch(name_key(name).replace("_", " ")):  # else it may be converted
        return None
    beside = [c for c in source.columns_of(CellKind.TEXT) if _CURRENCY.match(words_of(source.names[c]))]
    if not beside:
        return None
    codes = coded(take(source.read({beside[0]: "text"})[beside[0]], table.origin.of(np.arange(len(cells)))))
    return codes.relabelled(
        [currency_of(f"1 {label.upper()}") or label.strip().upper() for label in codes.labels]
    )


def refuse_split_thousands(source: TableSource, column: int) -> None:
    """An unquoted 1,000 makes no extra cell where it can spill into a column that is often empty."""
    right = range(column + 1, len(source.names))
    if source.style.separator != "," or not right or "" not in source.sample[-1]:
        return
    spill = next(c for c in right if source.kinds[c] is not CellKind.NUMBER or "" in source.sample[c])
    cells = {c: coded(each) for c, each in source.read(dict.fromkeys((column + 1, spill), "text")).items()}

    def numbers(column: Coded, pattern: str) -> Floats:
        bare = (bare_number(text) if re.fullmatch(pattern, text) else "" for text in column.labels)
        return np.array([float(t) if is_number(t) and "," not in t else np.nan for t in bare])[column.codes]

    tails, spilled = numbers(cells[column + 1], r"\d{3}(\.\d+)?\W*"), ~np.isnan(numbers(cells[spill], ".+"))
    if not (spilled & ~np.isnan(tails)).any():
        return
    heads = np.abs(numbers(coded(source.read({column: "text"})[column]), ".+"))
    suspects = spilled & ~np.isnan(tails) & (heads >= 1) & (heads < 1000) & (heads % 1 == 0)
    others = heads[~suspects & (heads > 0)]
    if not others.size:
        return
    if (spilled & np.isnan(tails)).mean() > 0.02:  # that column has numbers of its own, so more must speak
        suspects &= (heads < others.min() / _FAR) & (1000 * heads < _FAR * others.max())
    # Joined, such a value is nearer to the others than alone: past the geometric middle of the two.
    if (split := suspects & (heads * (1000 * heads + tails) < np.median(others) ** 2)).any():
        row = int(split.argmax())
        raise InputError(
            f"{heads[row]:g},{tails[row]:03g} seems to be one number of {source.title(column)!r}, "
            "split at its thousands comma.",
            "Remove the comma, or put quotation marks round the number.",
            key="dataset.path",
            where=source.locate(row),
        )
