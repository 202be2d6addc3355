"""Numbers that an unquoted thousands comma has split over two columns."""

import re

import numpy as np

from tsflow.core.arrays import Bools, Floats
from tsflow.core.errors import InputError
from tsflow.data.cells.numerals import bare_number, is_number
from tsflow.data.cells.words import names_key, names_notes
from tsflow.data.coded import Coded, coded
from tsflow.data.sources.header import CellKind
from tsflow.data.sources.source import TableSource
from tsflow.data.tables.columns import Columns

_FAR = 10  # times smaller or larger than every other value
_RARE = 0.02  # of the rows; a column with more numbers than this is meant to hold some
_VARIED = 50  # distinct values: the ends of amounts have more, and codes mostly fewer
_TAIL = r"\d{3}(\.\d+)?\W*"  # what follows a thousands comma
_REPAIR = "Remove the comma, or put quotation marks round the number."


def refuse_split_thousands(source: TableSource, columns: Columns, may_be_events: bool) -> None:
    """An unquoted 1,000 makes no extra cell where it can spill into a column that is often empty."""
    column = columns.values[-1]
    if source.style.separator != "," or column + 1 == len(source.names):
        return
    if "" in source.sample[-1]:
        _check_some_rows(source, column)
    name = source.names[column + 1]
    is_key = column + 1 in (*columns.time, *(columns.ids or ()), *columns.where) or names_key(name)
    # In an order line, a small quantity beside a product's code looks the same.
    if not (is_key or source.style.decimal) and (names_notes(name) or not may_be_events):
        _check_every_row(source, column)


def _check_every_row(source: TableSource, column: int) -> None:
    """Three digits that vary are the ends of amounts, if some start with 0 or the target never changes."""
    cells = source.sample[column : column + 2]
    heads, tails = _numbers(Coded.of(cells[0]), ".+"), _numbers(Coded.of(cells[1]), _TAIL)
    split = _could_be_split(heads, tails)
    if split.sum() < max(0.9 * np.count_nonzero(~np.isnan(heads)), 8):
        return
    is_varied = np.unique(tails[split]).size >= min(split.sum() / 2, _VARIED)
    if is_varied and ((tails[split] < 100).any() or not np.ptp(heads[split])):
        repair = f"{_REPAIR} If they are two numbers, set dataset.decimal to '.'."
        raise _refusal(source, column, heads, tails, split, repair)


def _check_some_rows(source: TableSource, column: int) -> None:
    right = range(column + 1, len(source.names))
    spill = next(c for c in right if source.kinds[c] is not CellKind.NUMBER or "" in source.sample[c])
    cells = {c: coded(each) for c, each in source.read(dict.fromkeys((column + 1, spill), "text")).items()}
    tails, spilled = _numbers(cells[column + 1], _TAIL), ~np.isnan(_numbers(cells[spill], ".+"))
    if not (spilled & ~np.isnan(tails)).any():
        return
    heads = _numbers(coded(source.read({column: "text"})[column]), ".+")
    suspects = spilled & _could_be_split(heads, tails)
    if not (others := heads[~suspects & (heads > 0)]).size:
        return
    if (spilled & np.isnan(tails)).mean() > _RARE:  # that column has numbers of its own, so more must speak
        suspects &= (heads < others.min() / _FAR) & (1000 * heads < _FAR * others.max())
    # Joined, such a value is nearer to the high ones than alone: past the geometric middle of the two.
    fits_joined = heads * (1000 * heads + tails) < np.quantile(others, 0.9) ** 2
    is_odd_cell = (tails < 100) & (spilled.mean() <= _RARE and not names_key(source.names[column + 1]))  # 020
    if (split := suspects & (fits_joined | is_odd_cell)).any():
        raise _refusal(source, column, heads, tails, split, _REPAIR)


def _numbers(cells: Coded, pattern: str) -> Floats:
    """The size of each number that is written like this; NaN for any other cell."""

    def size(text: str) -> float:
        bare = bare_number(text) if re.fullmatch(pattern, text) else ""
        return abs(float(bare)) if is_number(bare) and "," not in bare and bare.count(".") < 2 else np.nan

    return cells.each(size, float)


def _could_be_split(heads: Floats, tails: Floats) -> Bools:
    return ~np.isnan(tails) & (heads >= 1) & (heads < 1000) & (heads % 1 == 0)


def _refusal(
    source: TableSource, column: int, heads: Floats, tails: Floats, split: Bools, repair: str
) -> InputError:
    row = int(split.argmax())
    number = f"{heads[row]:g},{tails[row]:03g}"
    problem = f"{number} seems to be one number of {source.title(column)!r}, split at its thousands comma."
    return InputError(problem, repair, key="dataset.path", where=source.locate(row))
