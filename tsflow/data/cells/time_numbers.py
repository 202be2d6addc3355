"""Times written as numbers: years, 20240105, Unix times, workbook serials and plain steps."""

import numpy as np

from tsflow.core.arrays import Floats, Ints
from tsflow.core.calendar import MONTH, TIME, later, ticks_of
from tsflow.core.errors import InputError
from tsflow.core.frequency import DAY, SECOND
from tsflow.data.cells import spelling
from tsflow.data.cells.dates import NO_TIME, read_dates
from tsflow.data.cells.stamps import Stamps, with_clocks
from tsflow.data.cells.words import mentions_time, names_key, part_named
from tsflow.data.coded import Coded

_EXCEL_EPOCH = -25569  # 1899-12-30, in days
_EARLIEST, _LATEST = np.array(["0001-01-01", "9999-12-31"], TIME).view(np.int64).tolist()


def from_numbers(numbers: Floats, name: str, date_format: str | None) -> Stamps:
    known = np.abs(numbers) < 2.0**63
    values = np.where(known, numbers, numbers[known][0] if known.any() else 0.0)
    if not date_format and part_named(name) != "step" and (dates := _years_and_counts(values)) is not None:
        return Stamps(np.where(known, dates, NO_TIME))
    kind = date_format or (kind_of_numbers(np.unique(values), name) if values.size else "step")
    if kind == "step":
        if not date_format:
            _refuse_short_dates(values, name)
        stamps = Stamps(values.astype(np.int64), steps=True, date_format=kind)
        known &= (values % 1 == 0) & (np.abs(values) < 2.0**53)
    elif kind in ("unix", "excel"):
        ticks = _unix_ticks(values) if kind == "unix" else _excel_ticks(values)
        known &= (ticks >= _EARLIEST) & (ticks <= _LATEST)
        offsets = np.array(0) if kind == "unix" else None
        stamps = Stamps(np.where(known, ticks, 0).round().astype(np.int64), offsets=offsets, date_format=kind)
    else:
        stamps = _from_digits(values, name, date_format)
    stamps.ticks[~known] = NO_TIME
    return stamps


def kind_of_numbers(values: Floats, name: str) -> str:
    """step, unix, excel, or digits that spell a date. Most values decide, so that a mistyped one is named."""
    low, high = values[[values.size // 10, -1 - values.size // 10]]
    if part_named(name) == "step" and high < 1e8:
        return "step"
    if values[values.size // 50] >= 1000 and high < 2300:
        return "step" if names_key(name) and not mentions_time(name) else "digits"
    sample = values[:: values.size // 200 + 1]
    if low >= 1e5 and np.mean([_spells_date(f"{value:.0f}") for value in sample]) > 0.8:
        return "digits"
    if max(-low, high) >= 1e8:
        return "unix"
    gaps = set(np.diff(values).tolist())
    by_months = len(gaps) > 1 and gaps <= {28, 29, 30, 31, 89, 90, 91, 92, 365, 366}
    return "excel" if by_months or (values[values.size // 50] >= 10_000 and high < 80_000) else "step"


def _years_and_counts(values: Floats) -> Ints | None:
    """A year and a count within it: the quarter 20234, the months 2312 and 2023012, the day 2023365."""
    distinct = np.unique(values)
    if distinct.size < 5 or (distinct % 1).any() or distinct[0] < 1000 or distinct[-1] >= 1e7:
        return None
    for base, most, unit, first_years in (
        (100, 12, "M", range(10, 46)),
        (10, 4, "3M", range(1900, 2100)),
        (1000, 12, "M", range(1900, 2100)),
        (1000, 366, "D", range(1900, 2100)),
    ):
        years, counts = np.divmod(values.astype(np.int64), base)
        if int(years.min()) not in first_years or int(years.max()) not in first_years:
            continue
        if counts.min() < 1 or counts.max() > most or (unit != "D" and years.min() == years.max()):
            continue
        if base == 100 and distinct.size <= most:  # a few years
            continue
        starts = (years + 2000 * (base == 100) - 1970).astype("datetime64[Y]")
        return ticks_of(starts + (counts - 1).astype(f"timedelta64[{unit}]"))
    return None


def _spells_date(digits: str) -> bool:
    """Whether digits are a month, a day, or a day from its year on with a clock time."""
    if len(digits) not in (6, 7, 8, 10, 12, 14):
        return False
    if digits[8:] and not (digits[:2] in ("19", "20") and spelling.read_clock(digits[8:])):
        return False
    day = (digits.zfill(8)[:8] if len(digits) > 6 else digits,)
    readings = (spelling.read_date(day, order) for order in spelling.orders_of(day))
    return any(written and written.year in spelling.LIKELY_YEARS for written in readings)


def _refuse_short_dates(values: Floats, name: str) -> None:
    """As steps, 240131 and 240201 would have a gap between them."""
    if not values.size or values.min() < 10_101 or values.max() > 999_999 or part_named(name) == "step":
        return
    texts = [f"{value:06.0f}" for value in values[:400]]
    for order, form in (
        (spelling.YEAR_FIRST, "%y%m%d"),
        (spelling.DAY_FIRST, "%d%m%y"),
        (spelling.MONTH_FIRST, "%m%d%y"),
    ):
        if all(spelling.read_date((text[:2], text[2:4], text[4:]), order) for text in texts):
            raise InputError(
                f"{texts[0]} in column {name!r} may be a step, or a date with a two-digit year.",
                f"Set dataset.date_format to step, or to a format such as '{form}'.",
                key="dataset.date_format",
            )


def _unix_ticks(values: Floats) -> Floats:
    size = float(np.median(np.abs(values)))
    return values * next((SECOND / 1000**power for power in range(3) if size < 2e10 * 1000**power), 1e-3)


def _excel_ticks(values: Floats) -> Floats:
    days = values + _EXCEL_EPOCH + (values < 60)  # workbooks count a 29 February 1900
    return np.round(days * (DAY / SECOND)) * SECOND


def _from_digits(values: Floats, name: str, date_format: str | None) -> Stamps:
    """Years, decimal years, and dates written without separators."""
    fractions = values % 1
    if fractions.max() >= 0.5 and not date_format:
        return Stamps(_decimal_years(np.clip(values, 1, 9999)))
    places = 0 if not fractions.any() else 2 if fractions.max() < 0.125 else 1  # 1871.1 is October
    texts = [f"{value:.{places}f}" for value in values.tolist()]
    texts = [text.zfill(8) if len(text) == 7 and not places else text for text in texts]
    if date_format and "%" in date_format:
        width = max(*map(len, texts), 6 * (len(date_format) == 6))
        return Stamps(read_dates([text.zfill(width) for text in texts], date_format, name).ticks)
    days = Coded.of([text[:8] for text in texts])
    dates = read_dates(days.labels, date_format, name)
    stamps = Stamps(dates.ticks, grains=dates.mixed_grains(), date_format=dates.order).take(days.codes)
    return with_clocks(stamps, Coded.of([text[8:] for text in texts]))


def _decimal_years(values: Floats) -> Ints:
    """1949.083 is February, as R writes it; so is 1949.125, the middle of that month."""
    months = np.floor((values - 1970) * 12 + 0.1).astype(np.int64)
    if np.unique(months).size == np.unique(values).size:
        return ticks_of(months.astype(MONTH))
    years = (np.floor(values) - 1970).astype(np.int64).astype("datetime64[Y]")
    starts, stops = ticks_of(years), ticks_of(later(years, 1))
    return starts + np.floor(values % 1 * (stops - starts) / DAY + 0.25).astype(np.int64) * DAY
