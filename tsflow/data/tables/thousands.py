"""Numbers that an unquoted thousands comma has split over two columns."""

import re

import numpy as np

from tsflow.core.arrays import Floats
from tsflow.core.errors import InputError
from tsflow.data.cells.numerals import bare_number, is_number
from tsflow.data.coded import Coded, coded
from tsflow.data.sources.header import CellKind
from tsflow.data.sources.source import TableSource

_FAR = 10  # times smaller or larger than every other value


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
    # Joined, such a value is nearer to the high ones than alone: past the geometric middle of the two.
    if (split := suspects & (heads * (1000 * heads + tails) < np.quantile(others, 0.9) ** 2)).any():
        row = int(split.argmax())
        raise InputError(
            f"{heads[row]:g},{tails[row]:03g} seems to be one number of {source.title(column)!r}, "
            "split at its thousands comma.",
            "Remove the comma, or put quotation marks round the number.",
            key="dataset.path",
            where=source.locate(row),
        )
