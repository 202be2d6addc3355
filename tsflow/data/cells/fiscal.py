"""Years that run from another month than January, as April to March does."""

import re

import numpy as np

from tsflow.core.errors import InputError
from tsflow.data.cells import spelling


def calendar_years(years: list[str], months: list[str]) -> list[str]:
    """The calendar year of each year and month, which come in the order of the file."""
    numbers = [_month_number(cell) for cell in months]
    by_year: dict[str, dict[int, None]] = {}
    for year, number in zip(years, numbers, strict=True):
        if number and year:
            by_year.setdefault(year, {})[number] = None
    longest = max(by_year, key=lambda year: len(by_year[year]), default="")
    run = list(by_year.get(longest, ()))
    if len(run) != 12 or any(len({*(np.diff([*each]) % 12)} - {1, 11}) for each in by_year.values()):
        return years
    edge = 0 if (run[1] - run[0]) % 12 == 1 else -1
    opening = run[edge]
    # In one calendar year, a series that starts in April and then one that starts in January look the same.
    if opening == 1 or sum([*each][edge] == opening for each in by_year.values()) < 2:
        return years
    if not _first_year(longest):
        raise InputError(
            f"the months of {longest!r} run on past December, so the years seem to be fiscal ones, "
            "named for the year in which they either start or end.",
            "Write them like 2023/24 or, if they are calendar years, put January first.",
            key="dataset.time",
        )
    return [
        str(first + (number < opening)) if number and (first := _first_year(year)) else year
        for year, number in zip(years, numbers, strict=True)
    ]


def _month_number(cell: str) -> int:
    """0 for a cell that names no month."""
    number = int(cell) if re.fullmatch("[0-9]{1,2}", cell) else spelling.MONTHS.get(spelling.fold(cell), 0)
    return number if number <= 12 else 0


def _first_year(cell: str) -> int:
    """Of a span such as 2023/24; 0 for any other cell."""
    tokens = spelling.tokenize(cell)
    written = spelling.read_date(tokens, spelling.YEAR_SPAN) if len(tokens) == 2 else None
    return written.year if written else 0
