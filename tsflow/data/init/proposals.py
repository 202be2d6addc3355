"""What `tsflow init` takes each column for, by its name and its cells."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from tsflow.core.arrays import Bools
from tsflow.core.errors import listing
from tsflow.core.frequency import YEAR
from tsflow.data import limits
from tsflow.data.cells.numerals import bare_number
from tsflow.data.cells.words import names_key, words_of
from tsflow.data.coded import Coded, Codes, distinct
from tsflow.data.grouping import cell_keys
from tsflow.data.init.merits import any_word
from tsflow.data.reading_log import ReadingLog
from tsflow.data.result import Dataset
from tsflow.data.sources.header import CellKind
from tsflow.data.sources.source import TableSource
from tsflow.data.tables.columns import choose_columns, is_bookkeeping
from tsflow.data.tables.rows import read_rows
from tsflow.data.tables.table import read_table, tidy_labels

PROPOSED = ("regressors", "past_regressors", "static", "mask")


# What happens because of the target, or with it. Only its past is ever known.
_OUTCOMES = any_word(
    r"customer|kunden|client|guest|visit\w*|footfall|traffic|transaction|order|basket|receipt|session|user",
    r"click|impression|view|conversion|sale|sold|revenue|umsatz|turnover|profit|margin|cost|cogs|unit|qty",
    r"quantity|volume|amount|total|subtotal|tax|taxe|return\w*|refund\w*|stock|inventory|actual|casual|registered",
    "passenger|call|booking|demand|load|consumption",
)
_FORESEEN = any_word(r"forecast\w*|plan|planned|budget|scheduled|expected|day ahead")
_PLANNED = any_word(
    r"promo\w*|price|preis|discount|markdown|campaign|display|feature|coupon|deal|offer|advert\w*|ad",
    r"\w*holiday|feiertag|event|open|closed|working ?day|school|payday|snap",
)
_WEATHER = any_word(r"temp\w*|weather|rain\w*|precip\w*|wind\w*|humid\w*|snow\w*|sun\w*")
_STOCKOUTS = any_word("out of stock|stock ?out|oos|sold out|outage|censored")
_UNUSED = any_word("note|comment|remark|description|email|name|day of week|week ?day|dow|week of year")

_PLANNED_NOTE = (
    "Regressors must be known ahead, as these may be. To use them, give their future values: "
    "in rows with an empty target, or in a file named in `future`."
)
_PAST_NOTE = "These seem to be known only afterwards, so only their values up to each cutoff may be used."
_WEATHER_NOTE = " The weather can be a regressor instead, if you give its forecast."
_STATIC_NOTE = (
    "Static columns must never change within a series. Series that are alike learn from each other."
)
_MASK_NOTE = (
    "A mask must be true or false. Where it is true, the value is left out of training and of scores."
)


class Proposal(NamedTuple):
    """A config key that `init` suggests, and what the user must know of it."""

    key: str
    value: Any
    comment: str
    is_safe: bool = False  # the file bears it out, so it is set and not just offered


def propose_drivers(source: TableSource, dataset: Dataset) -> Iterator[Proposal]:
    found = _sort_columns(source, dataset)

    def names(part: str) -> list[str | int]:
        return [source.reference(column) for column in found.get(part, ())]

    if ahead := names("ahead"):
        comment = "Regressors must be known ahead. These have values in the rows after the last target value."
        if names("planned"):
            comment += f" Add {listing(names('planned'))} too, once those rows hold them."
        yield Proposal("regressors", ahead, comment, is_safe=True)
    elif names("planned"):
        yield Proposal("regressors", names("planned"), _PLANNED_NOTE)
    if past := names("past"):
        has_weather = any(_WEATHER.search(words_of(str(name))) for name in past)
        yield Proposal("past_regressors", past, _PAST_NOTE + (_WEATHER_NOTE if has_weather else ""))
    if names("static"):
        yield Proposal("static", names("static"), _STATIC_NOTE, is_safe=True)
    if names("mask"):
        yield Proposal("mask", names("mask")[0], _MASK_NOTE)
    step = dataset.panel.calendar.step
    if step.unit != "step" and step.length <= YEAR / 12:
        labels = [*dataset.panel.ids, *(source.title(column) for column in found.get("static", ()))]
        country = [name for name in labels if re.fullmatch("country( code)?|iso|land", words_of(name))]
        comment = "Holidays need a country code such as US, a region such as DE-BY, or a list of them."
        by_series = "Each series can take its own country's holidays, if this column holds codes such as US."
        yield Proposal("holidays", {"by": country[0]} if country else "US", by_series if country else comment)


def _sort_columns(source: TableSource, dataset: Dataset) -> dict[str, list[int]]:
    """The unused columns by what they could be: static, mask, ahead, planned or past."""
    options = dataset.options
    columns = choose_columns(source, options)
    free = [
        column
        for column in columns.free(source)
        if source.names[column]
        and source.kinds[column] in (CellKind.NUMBER, CellKind.TEXT, CellKind.EMPTY)
        and not is_bookkeeping(source, column)
    ]
    if not free or columns.headers == "series":
        return {}
    table = read_table(source, columns, options.date_format, ReadingLog())
    rows, stamps = read_rows(table, options, ReadingLog())
    is_future = stamps.ticks > stamps.ticks[rows.valued()].max()
    lines, found = rows.lines(), dict[str, list[int]]()
    for column, cells in source.read(dict.fromkeys(free, "text")).items():
        codes, labels = tidy_labels(cells)
        part = _part_of(source, column, Coded(codes[lines], labels).pruned(), rows.series, is_future)
        if part == "static" or (part and not columns.headers and not dataset.transactions):
            found.setdefault(part, []).append(column)
    return found


def _is_static(cells: Coded, filled: Bools, series: Codes) -> bool:
    """Whether each series has one value, on most of its rows, or none at all."""
    count = int(series.max()) + 1
    described = np.bincount(series[filled], minlength=count) > 0
    pairs = distinct(cell_keys(series[filled], cells.codes[filled]))[0]
    return bool(count > 1 and pairs.size == described.sum() and filled[described[series]].mean() > 0.75)


def _part_of(source: TableSource, column: int, cells: Coded, series: Codes, is_future: Bools) -> str | None:
    name, is_text = words_of(source.names[column]), source.kinds[column] is not CellKind.NUMBER
    written = np.array(
        [bool(text if is_text or text[:1].isdigit() else bare_number(text)) for text in cells.labels]
    )
    filled, kinds = written[cells.codes], int(written.sum())
    if not kinds or (kinds == 1 and filled.mean() > 0.75):
        return None
    if _is_static(cells, filled, series):
        is_name = (kinds > 8 and (is_text or all(map(str.isdigit, cells.labels)))) or names_key(name)
        return None if is_name and kinds > series.max() else "static"  # another id says nothing new
    if _STOCKOUTS.search(name) and kinds <= 2:
        return "mask"
    # The last noun says what a column is: "unit price" is planned, and "promo sales" are not.
    nouns = re.sub(r"\bper \w+", "", name).replace("on sale", "offer")
    outcome, planned = (
        max((m.end() for m in words.finditer(nouns)), default=0) for words in (_OUTCOMES, _PLANNED)
    )
    if outcome > planned and not _FORESEEN.search(name):
        return "past"
    is_quote = name == "open" and bool(source.matches("close"))  # a market's opening price
    is_named = bool(planned or _FORESEEN.search(name)) and not is_quote
    is_unused = not is_named and (names_key(name) or _UNUSED.search(name))
    if is_unused or (is_text and kinds > limits.CATEGORIES):
        return None
    # Future rows that are all 0 are more often padding than a plan.
    ahead = {cells.labels[code] for code in np.unique(cells.codes[is_future & filled]).tolist()}
    if ahead - {"0", "0.0"} or (is_future.any() and is_named and (ahead or filled.mean() < 0.75)):
        return "ahead"
    return "planned" if is_named else "past"
