"""Columns of words: text categories, and true or false."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from tsflow.core.arrays import Floats, Ints
from tsflow.core.errors import InputError
from tsflow.data.cells.numerals import FLAGS, MARKERS, NumberStyle, bare_number, is_number, plain
from tsflow.data.cells.words import name_key
from tsflow.data.coded import Coded, coded, is_text, sampled_texts

Categories = dict[int, tuple[str, ...]]  # by the index of a column: the labels that its codes stand for

BLANK = "(blank)"  # the category of a regressor that is written only where something happens
BLANK_SHARE = 0.25  # of the rows; fewer blanks than this are taken as gaps in the record
_NOTHING = frozenset(("none", "no", "n", "0", "-", "false", "regular", "normal", "standard", "base"))
_UNKNOWN = (MARKERS - {"none", "x"}) | {"", "?"}  # among words, "none" and "x" are words too
_FLAG_WORDS = FLAGS | dict.fromkeys("ytx", "1") | dict.fromkeys("nf", "0")
_MOST_WITH_UNITS = 20  # "10% off" and "2 for 1" are categories; more such labels are numbers with a unit


def read_categories(
    column: pa.ChunkedArray, style: NumberStyle, ticks: Ints, is_regressor: bool
) -> tuple[Floats, tuple[str, ...]] | None:
    """Each row's code, NaN where unknown, and the labels. None for a column of numbers, typos and all."""
    if not is_text(column):
        return None
    spread = sampled_texts(column, 2000)
    if sum(is_number(bare_number(text)) for text in spread) > 100:  # spares a pass over every price
        return None
    codes, texts = coded(column)
    keys = _keys(texts, style)
    known = {*keys} - {""}
    numbers = {key for key in known if key in FLAGS or is_number(bare_number(key.upper()))}
    words = {key for key in known - numbers if bare_number(key) or not numbers}
    has_units = is_regressor and sum(word[0].isdigit() for word in words) > _MOST_WITH_UNITS
    if len(words) < max(len(numbers), 1) or has_units:
        return None
    is_blank = np.array([not key for key in keys])[codes]
    recorded = ticks >= ticks[~is_blank].min()
    blank_counts = is_regressor and not known & _NOTHING and is_blank[recorded].mean() >= BLANK_SHARE
    return as_categories(Coded(codes, texts), style, ticks, (BLANK,) if blank_counts else ())


def as_categories(
    cells: Coded, style: NumberStyle, ticks: Ints, known: tuple[str, ...]
) -> tuple[Floats, tuple[str, ...]]:
    """New labels follow the `known` ones by their first time, so that later rows never change a code."""
    keys, firsts = _keys(cells.labels, style), np.full(len(cells.labels), np.iinfo(np.int64).max)
    np.minimum.at(firsts, cells.codes, ticks)
    labels = {"" if label == BLANK else _key(label): label for label in known}
    for _, text, key in sorted(zip(firsts.tolist(), cells.labels, keys, strict=True)):
        if key:
            labels.setdefault(key, plain(text))
    code_of = {key: float(code) for code, key in enumerate(labels)}
    return np.array([code_of.get(key, np.nan) for key in keys])[cells.codes], tuple(labels.values())


def _keys(texts: list[str], style: NumberStyle) -> list[str]:
    """Each text as it is compared; empty where it means no value."""
    unknown = {*map(_key, (*_UNKNOWN, *style.missing))}
    return ["" if (key := _key(text)) in unknown else key for text in texts]


def _key(text: str) -> str:
    return name_key(plain(text)).rstrip(".")


def read_flags(column: pa.ChunkedArray, name: str, locate: Callable[[int], str]) -> Floats:
    """1 for true and 0 for false or empty."""
    cells = coded(column)
    flags = cells.each(_flag, float)
    if np.isnan(flags).any():
        row = int(np.isnan(flags).argmax())
        raise InputError(
            f"{cells.labels[cells.codes[row]].strip()[:80]!r} in column {name!r} is neither true nor false.",
            "Write true, yes or 1 where a value is to be left out, and false, no, 0 or nothing elsewhere.",
            key="dataset.mask",
            where=locate(row),
        )
    return flags


def _flag(text: str) -> float:
    digits = _FLAG_WORDS.get(plain(text).casefold()) or bare_number(text) or "0"
    return {"0": 0.0, "1": 1.0}.get(digits.replace(",", ".").removesuffix(".0"), np.nan)
