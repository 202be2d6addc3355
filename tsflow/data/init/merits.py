"""Which of several columns is the likeliest target or time."""

import re

import numpy as np

from tsflow.data.cells.numerals import bare_number
from tsflow.data.cells.words import mentions_time, names_period_end, part_named, words_of
from tsflow.data.sources.source import TableSource


def any_word(*alternatives: str) -> re.Pattern[str]:
    return re.compile(rf"\b({'|'.join(alternatives)})s?\b")


KEYS = any_word("id|code|no|nr|num|number|nummer|zip|postcode|sku|ean|upc|mpan|mprn|serial|phone|key|ref")
_ADJUSTMENTS = any_word(
    r"discount\w*|rabatt|tax|taxe|vat|shipping|freight|fee|refund\w*|tip|return|cost|margin|price|rate",
    "forecast|plan|budget|target|lat|latitude|lon|long|longitude|flag|status|sdev|unc|error",
)
_TARGETS = (  # the likeliest first
    any_word("y|sale|revenue|umsatz|demand|consumption|verbrauch|usage|load|adj close|actual"),
    any_word("total|amount|close|betrag|cnt"),
    any_word("value|quantity|qty|unit|sold|count|kwh|mwh|average|mean|order|volume"),
)


def target_merit(source: TableSource, column: int) -> tuple[object, ...]:
    """Higher for a measurement than for a key, a date in disguise, or an adjustment to the amount."""
    name, cells = words_of(source.names[column]), [bare_number(cell) for cell in source.sample[column]]
    cells = [cell for cell in cells if cell]
    is_key = KEYS.search(re.sub(r"\b(no|number|num) of\b", "", name)) or _counts_up(cells)
    is_time = part_named(name) or (mentions_time(name) and not any(words.search(name) for words in _TARGETS))
    return (
        len({*cells}) > 1 or len(cells) == 1,
        not is_key and not is_time,
        not _ADJUSTMENTS.search(name),
        *(bool(words.search(name)) for words in _TARGETS),
        any(words.fullmatch(name) for words in _TARGETS),
        min(len({*cells}), 12),  # a handful of values are codes or flags
    )


def _counts_up(cells: list[str]) -> bool:
    """Whether numbers advance by one, as order numbers do, or like a decimal date or a Unix time."""
    try:
        numbers = np.array(cells, float)
    except ValueError:
        return False
    steps = np.diff(numbers)
    if steps.size < 5 or not (steps := steps[steps != 0]).size:
        return False
    is_years = numbers.min() >= 1800 and numbers.max() < 2100 and np.abs(steps).max() <= 1
    is_epoch = numbers.min() > 1e9 and np.mean(steps == np.median(steps)) > 0.8
    return not np.ptp(np.sign(steps)) and bool(is_years or is_epoch or np.mean(np.abs(steps) == 1) > 0.8)


def time_merit(source: TableSource, column: int) -> tuple[object, ...]:
    """Higher for when a thing happened than for when it was paid, sent or changed."""
    name, cells = words_of(source.names[column]), source.sample[column]
    follows = re.search(r"paid|ship|deliver|fulfil|updat|modif|cancel|due|clos|export|\bto\b", name)
    return round(np.mean([bool(cell.strip()) for cell in cells]), 1), not follows and not names_period_end(
        name
    )
