"""Which of several columns is the likeliest target or time."""

import re

import numpy as np

from tsflow.data.cells import spelling
from tsflow.data.cells.numerals import bare_number
from tsflow.data.cells.words import mentions_time, names_key, names_period_end, part_named, words_of
from tsflow.data.sources.source import TableSource


def any_word(*alternatives: str) -> re.Pattern[str]:
    return re.compile(rf"\b({'|'.join(alternatives)})s?\b")


_ADJUSTMENTS = any_word(
    r"discount\w*|coupon|rabatt|remise|descuento|tax|taxe|vat|shipping|freight|fee|refund\w*|tip|return|cost|margin|price|rate",
    "forecast|plan|budget|target|lat|latitude|lon|long|longitude|flag|status|sdev|unc|error",
)
_TARGETS = (  # the likeliest first
    any_word(r"y|sale|revenue|umsatz|demand|consum\w+|verbrauch|usage|used|load|adj close|actual"),
    any_word("total|amount|close|betrag|montant|importe|cnt"),
    any_word("value|quantity|qty|unit|sold|count|kwh|mwh|average|mean|order|volume"),
)


def target_merit(source: TableSource, column: int) -> tuple[object, ...]:
    """Higher for a measurement than for a key, a date in disguise, or an adjustment to the amount."""
    name, cells = words_of(source.names[column]), [bare_number(cell) for cell in source.sample[column]]
    cells = [cell for cell in cells if cell]
    is_key = names_key(name) or _look_like_keys(cells)
    is_time = part_named(name) or (mentions_time(name) and not any(words.search(name) for words in _TARGETS))
    return (
        len({*cells}) > 1 or len(cells) == 1,
        not is_key and not is_time,
        not _ADJUSTMENTS.search(name),
        *(bool(words.search(name)) for words in _TARGETS),
        any(words.fullmatch(name) for words in _TARGETS),
        min(len({*cells}), 12),  # a handful of values are codes or flags
        sum(not cell.strip("0.,-") for cell in cells) < len(cells) / 4,  # a discount is often 0
    )


def _look_like_keys(cells: list[str]) -> bool:
    """Whether numbers are a few long codes, run on as order numbers do, or are a decimal or Unix time."""
    try:
        numbers = np.array(cells, float)
    except ValueError:
        return False
    steps = np.diff(numbers)
    if steps.size < 5 or not (steps := steps[steps != 0]).size:
        return False
    are_whole = not (numbers % 1).any()
    is_long = are_whole and numbers.min() >= 1e5 and (numbers % 10).any()  # large amounts are rounded
    if is_long and 5 * np.unique(numbers).size <= numbers.size:
        return True
    is_years = numbers.min() >= 1800 and numbers.max() < 2100 and np.abs(steps).max() <= 1
    is_running = are_whole and np.median(np.abs(steps)) <= 5  # some orders are not in the export
    is_epoch = numbers.min() > 1e9 and np.mean(steps == np.median(steps)) > 0.8
    return not np.ptp(np.sign(steps)) and bool(is_years or is_running or is_epoch)


def time_merit(source: TableSource, column: int) -> tuple[object, ...]:
    """Higher for when a thing happened than for when it was paid, sent or changed, or for a year alone."""
    name, cells = words_of(source.names[column]), source.sample[column]
    follows = re.search(r"paid|ship|deliver|fulfil|updat|modif|cancel|due|clos|export|\bto\b", name)
    return (
        round(np.mean([bool(cell.strip()) for cell in cells]), 1),
        not (follows or names_period_end(name) or names_key(name)),
        source.mostly(column, lambda cell: len(spelling.tokenize(cell)) > 1 or cell.isdigit()),
    )
