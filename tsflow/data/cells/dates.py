"""A column's distinct dates, read in the one order that suits them all."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

import numpy as np

from tsflow.core.arrays import Ints
from tsflow.core.calendar import MONTH, TIME, months_of, ticks_of, time_label
from tsflow.core.errors import InputError
from tsflow.core.frequency import DAY, SECOND
from tsflow.data.cells import spelling
from tsflow.data.cells.numerals import plain
from tsflow.data.cells.spelling import Tokens, Written
from tsflow.data.options import DATE_ORDERS

NO_TIME = np.iinfo(np.int64).min
_LATEST_SHORT_YEAR = 2045  # a column of two-digit years ends no later than this
_REGULAR = 0.99  # dates that fill this share of their span have no gaps
_UNUSUAL = (spelling.YEAR_WEEK, spelling.YEAR_QUARTER, spelling.YEAR_SPAN)


class Dates(NamedTuple):
    """A column's distinct texts, read in one order of day, month and year."""

    ticks: Ints  # NO_TIME for text that is no date
    grains: Ints
    order: str | None = None  # where there was a choice

    @property
    def found(self) -> int:
        return int(np.count_nonzero(self.ticks != NO_TIME))

    def mixed_grains(self) -> Ints | None:
        return self.grains if np.unique(self.grains[self.ticks != NO_TIME]).size > 1 else None


def read_dates(texts: Sequence[str], date_format: str | None, name: str) -> Dates:
    """`texts` are distinct, in the order of the file."""
    if date_format and "%" in date_format:
        return _by_format(texts, date_format)
    tokens = [spelling.tokenize(text) for text in texts]
    if date_format:
        return _unswapped(_in_order(tokens, date_format), texts, tokens)
    possible = {order for each in tokens for order in spelling.orders_of(each)}
    readings = [_in_order(tokens, order) for order in DATE_ORDERS if order in possible]
    readings = readings or [_in_order(tokens, spelling.YEAR_FIRST)._replace(order=None)]
    chosen = _choose(readings, texts, tokens, spelling.fold(name))
    _require_years(chosen, texts, tokens)
    return _unswapped(chosen, texts, tokens)


def _unswapped(dates: Dates, texts: Sequence[str], tokens: Sequence[Tokens]) -> Dates:
    """A spreadsheet of another country turns days 1 to 12 into months, and leaves the later days as text."""
    rows = np.flatnonzero(dates.ticks != NO_TIME)
    converted = np.array([len(tokens[row][0]) == 4 for row in rows.tolist()], bool)
    if min(converted.sum(), (~converted).sum()) < 3 or any(len(tokens[row]) != 3 for row in rows.tolist()):
        return dates
    times = dates.ticks[rows].view(TIME)
    is_early = times - times.astype(MONTH) < np.timedelta64(12, "D")
    if (is_early != converted).any() or _is_sorted(dates.ticks):
        return dates
    early, late = (texts[rows[which][-1]].strip() for which in (converted, ~converted))
    raise InputError(
        f"days up to the 12th are written like {early!r} and all later ones like {late!r}, "
        "as when a spreadsheet has swapped the day and the month of the first kind.",
        "Use the file as it was before the spreadsheet opened it, or import its dates as text.",
        key="dataset.time",
    )


def _in_order(tokens: Sequence[Tokens], order: str) -> Dates:
    return _as_dates([spelling.read_date(each, order) for each in tokens], order)


def _as_dates(written: Sequence[Written | None], order: str | None) -> Dates:
    fields = np.array([each or (-1, 1, 1, 0) for each in written], np.int64).reshape(-1, 4)
    years, months, days, grains = fields.T
    short = (years >= 0) & (years < 100)
    if short.any():
        years[short] = _with_century(years[short])
    month_starts = ticks_of(((years - 1970) * 12 + months - 1).astype(MONTH))
    return Dates(np.where(years < 0, NO_TIME, month_starts + (days - 1) * DAY), grains, order)


def _with_century(years: Ints) -> Ints:
    """Two-digit years as one unbroken stretch, so that 68, 69 and 99, 00 each stay neighbours."""
    seen = np.unique(years)
    last = seen[np.argmax(np.diff(seen, append=seen[0] + 100))]
    latest = _LATEST_SHORT_YEAR - (_LATEST_SHORT_YEAR - last) % 100
    return latest - (last - years) % 100


def _by_format(texts: Sequence[str], date_format: str) -> Dates:
    written: list[Written | None] = [None] * len(texts)
    clocks, century = np.zeros(len(texts), np.int64), 100 if "%y" in date_format else 10_000
    for index, text in enumerate(texts):
        if moment := _strptime(plain(text), date_format.strip()):
            written[index] = Written(moment.year % century, moment.month, moment.day)
            clocks[index] = (moment.hour * 3600 + moment.minute * 60 + moment.second) * SECOND
    dates = _as_dates(written, None)
    return dates._replace(ticks=dates.ticks + clocks)


def _strptime(text: str, date_format: str) -> datetime | None:
    padded = re.sub(r"(?<!\d)\d(?!\d)", r"0\g<0>", text)  # %y takes no single digit
    for attempt in (text, padded, text.removesuffix("T")):
        try:
            return datetime.strptime(attempt, date_format)
        except ValueError:
            continue
    return None


def _choose(readings: list[Dates], texts: Sequence[str], tokens: Sequence[Tokens], name: str) -> Dates:
    most = max(reading.found for reading in readings)
    by_order = {reading.order: reading for reading in readings if reading.found == most}
    for order, word in ((spelling.YEAR_WEEK, "week|woche"), (spelling.YEAR_QUARTER, "quart|qtr")):
        if order in by_order and re.search(word, name):
            return by_order[order]
    if spelling.YEAR_SPAN in by_order and most > 1:
        return by_order[spelling.YEAR_SPAN]
    # A reading that misses a cell or two stays in: a mistyped date must not turn the whole column round.
    close = [reading for reading in readings if reading.found >= max(most - 2, 0.9 * most)]
    fills = [_fill(reading.ticks) for reading in close]
    plausible = [
        reading
        for reading, fill in zip(close, fills, strict=True)
        if (fill > 0.5 if max(fills) >= 0.7 else reading.order not in _UNUSUAL)
    ]
    if not plausible:
        return max(readings, key=lambda reading: (reading.order not in _UNUSUAL, reading.found))
    first, *rivals = [each for each in plausible if each.found == max(other.found for other in plausible)]
    # Weeks, quarters and a leading two-digit year are rare: they win by regularity alone, and never tie.
    two_numbers = any(len(each) == 2 for each in tokens)
    for rival in rivals:
        if rival.order == spelling.YEAR_FIRST and not two_numbers and _fill(first.ticks) < _REGULAR:
            if _fill(rival.ticks) >= _REGULAR:
                return rival
            if _is_sorted(rival.ticks) and not _is_sorted(first.ticks):
                raise _ambiguous(texts, int(np.argmax(rival.ticks != first.ticks)), first, rival)
        is_rare = rival.order in _UNUSUAL or (rival.order == spelling.YEAR_FIRST and not two_numbers)
        if not is_rare and (differing := np.flatnonzero(rival.ticks != first.ticks)).size:
            raise _ambiguous(texts, int(differing[0]), first, rival)
    return first


def _ambiguous(texts: Sequence[str], index: int, *readings: Dates) -> InputError:
    text = texts[index].strip()
    options = [f"{time_label(each.ticks.view(TIME)[index])} ({each.order})" for each in readings]
    mark = re.search(r"[-./]", text)
    example = mark[0].join(["%d", "%m", "%Y"]) if mark else "%d%m%Y"
    return InputError(
        f"the dates read two ways: {text!r} may be {' or '.join(options)}.",
        f"Set dataset.date_format to {' or '.join(repr(each.order) for each in readings)}, "
        f"or to a format such as '{example}'.",
        key="dataset.date_format",
    )


def _is_sorted(ticks: Ints) -> bool:
    return np.unique(np.sign(np.diff(ticks[ticks != NO_TIME]))).size == 1


def _fill(ticks: Ints) -> float:
    """The share of its span that a set of dates covers at its commonest step, in days or in months."""
    days = np.unique(ticks[ticks != NO_TIME]).view(TIME)
    if days.size < 2:
        return 1.0
    gaps = np.diff(days.astype(MONTH).view(np.int64))
    if not gaps.all():
        gaps = np.diff(days.view(np.int64))
    steps, counts = np.unique(gaps, return_counts=True)
    fill = gaps.size * steps[counts.argmax()] / gaps.sum()
    return float(min(fill, 1 / fill))


def _require_years(dates: Dates, texts: Sequence[str], tokens: Sequence[Tokens]) -> None:
    """Jan 05, Jan 06... are days without a year, not the Januaries of 2005 and 2006."""
    short = [len(each) == 2 and not any(re.fullmatch(r"\d{4}", token) for token in each) for each in tokens]
    rows = np.flatnonzero(np.array(short, bool) & (dates.ticks != NO_TIME))
    months = months_of(dates.ticks[rows])
    could_be_days = ((months // 12 + 70) % 100 <= 31).all()
    if rows.size > 1 and could_be_days and np.mean(np.diff(months) % 12 == 0) > 0.5:
        raise InputError(
            f"{texts[rows[0]].strip()!r} and the dates after it seem to have a day and a month but no year.",
            "Add the year or, if the number is the year, set dataset.date_format, such as '%b-%y'.",
            key="dataset.date_format",
        )
