"""Amounts in several currencies, which are not one series of numbers."""

import re

import numpy as np

from tsflow.core.arrays import Bools
from tsflow.core.errors import InputError
from tsflow.data.cells.numerals import currency_of
from tsflow.data.cells.words import name_key, words_of
from tsflow.data.coded import Coded, Codes, coded, is_text, sampled_texts
from tsflow.data.sources.header import CellKind
from tsflow.data.tables.table import LongTable

_MONEY = re.compile(
    r"((net|gross|order|total|invoice) )?"
    r"(amount|total|subtotal|sales|revenue|value|price|net|gross|betrag|umsatz|montant|importe)"
)
_CURRENCY = re.compile(r"(\w+ )?(currency|curr?|ccy|wahrung|devise|moneda|moeda|valuta)( code)?$")


def refuse_mixed_currencies(table: LongTable, series: Codes, names: list[str], valued: Bools) -> None:
    """One series has one currency, be it written in the amounts or in a column beside them."""
    currencies = _currencies(table)
    if currencies is None or len({*currencies.labels} - {""}) < 2:
        return
    rows = np.flatnonzero(valued & currencies.where(bool))
    _, firsts, own = np.unique(series[rows], return_index=True, return_inverse=True)
    if (differing := np.flatnonzero(currencies.codes[rows] != currencies.codes[rows[firsts[own]]])).size:
        row, earlier = int(rows[differing[0]]), int(rows[firsts[own[differing[0]]]])
        here, there = (currencies.labels[currencies.codes[each]] for each in (row, earlier))
        raise InputError(
            f"series {names[series[row]]!r} mixes currencies: {here} here, "
            f"{there} at {table.locate(earlier)}.",
            "Convert the amounts to one currency, or part them by a column in dataset.id or dataset.where.",
            key="dataset.target",
            where=table.locate(row),
        )


def _currencies(table: LongTable) -> Coded | None:
    (name, cells), source = table.numbers[0], table.source
    if is_text(cells) and any(map(currency_of, sampled_texts(cells, 500))):
        amounts = coded(cells)
        return amounts.relabelled([*map(currency_of, amounts.labels)])
    if not _MONEY.fullmatch(name_key(name).replace("_", " ")):  # else it may be converted
        return None
    named = [column for column, header in enumerate(source.names) if _CURRENCY.match(words_of(header))]
    beside = [column for column in named if source.kinds[column] is CellKind.TEXT]
    if not beside:
        return None
    codes = table.origin.texts(beside[:1], np.arange(len(cells)))[0]
    signs = [label.strip().upper() for label in codes.labels]
    return codes.relabelled([currency_of(f"1 {sign}") or sign for sign in signs])
