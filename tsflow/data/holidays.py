"""Public holidays on a calendar: flags that all of them share, and the distance to each one by name."""

import re
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import BeforeValidator, Field

from tsflow.core.arrays import Bools, Floats, Ints, Times, nearest
from tsflow.core.calendar import DATE, Calendar, later
from tsflow.core.context import FAR, HOLIDAY, Days
from tsflow.core.errors import InputError, suggest
from tsflow.core.frequency import DAY, WEEK, YEAR
from tsflow.core.notices import Notice
from tsflow.core.options import Options, reject
from tsflow.core.panel import Panel

EASTER = "Easter Sunday"
_MARGIN = 45  # days around the calendar: a holiday just outside it still moves the days inside
_NOTE = re.compile(r" \([^()]*(observed|estimated)[^()]*\)")
_USUAL_REGION = {"GB": "ENG"}  # the bank holidays that all four nations share lack Easter Monday


class HolidaysBy(Options):
    """Each series' own holidays."""

    by: str = Field(
        description="An id or static column of codes such as US or DE-BY, or of countries' names."
    )


def _parse(value: Any) -> Any:
    if isinstance(value, dict | HolidaysBy):
        return HolidaysBy.model_validate(value)
    codes = value if isinstance(value, list | tuple) else [value]
    if not all(isinstance(code, str) for code in codes):
        reject(f"{value!r} is not a country's code.", "Write US, [US, CN] or {by: country}.")
    return value if isinstance(value, str) else tuple(dict.fromkeys(codes))


HolidayOptions = Annotated[str | tuple[str, ...] | HolidaysBy, BeforeValidator(_parse)]


class Holidays(NamedTuple):
    """The holidays of each place, which is a set of countries that some series follow."""

    distances: dict[str, Days]  # by name, (places, positions): from the nearest one to the period's start
    places: Ints  # for each series
    notices: tuple[Notice, ...]
    averages: Floats | None = None  # (places, positions): see `stats.peers`


class Country(NamedTuple):
    """One country's, region's or market's holidays over a run of days."""

    flags: dict[str, np.ndarray]  # for each day
    dates: dict[str, Times]  # by name, the first day of each occurrence
    notices: list[Notice]


def holiday_codes(asked: HolidayOptions, panel: Panel, has_aggregates: bool) -> list[tuple[str, ...]]:
    """The countries that each series follows. An aggregate over several follows them all."""
    if not isinstance(asked, HolidaysBy):
        return [(asked,) if isinstance(asked, str) else asked] * len(panel)
    columns: dict[str, Any] = panel.ids | panel.static
    spelled = {name.strip().casefold(): name for name in columns}
    if (name := spelled.get(asked.by.strip().casefold())) is None:
        repair = suggest(asked.by, columns) if columns else "Name it in dataset.id or dataset.static."
        raise InputError(f"{asked.by!r} is no id or static column.", repair, key="holidays.by")
    texts = {text for text in columns[name] if isinstance(text, str)}
    code_of = {text: _code_of(text) or text.strip().upper() for text in texts}
    codes = [code_of.get(text, "") for text in columns[name]]
    if not any(codes) or not (all(codes) or has_aggregates):
        problem = f"series {panel.names[codes.index('')]!r} has no country's code in {name!r}."
        raise InputError(problem, "Give each series a code such as US or DE-BY.", key="holidays.by")
    every = tuple(sorted(set(codes) - {""}))
    return [(code,) if code else every for code in codes]


def place_holidays(
    codes: Sequence[tuple[str, ...]], calendar: Calendar
) -> tuple[dict[str, Floats], Holidays]:
    """For each series' `codes`: the shared columns that vary, as (places, positions), and each holiday.

    Days and finer get flags. Weeks count holidays, and longer periods their working days.
    """
    if calendar.unit == "step":
        raise InputError("the data has steps, not dates.", "Remove `holidays`.", key="holidays")
    starts, stops = (edge.astype(DATE) for edge in calendar.bounds())
    stops = np.maximum(stops, later(starts, 1))
    days = np.arange(later(starts.min(), -_MARGIN), later(stops.max(), _MARGIN))
    first, stop = np.searchsorted(days, starts), np.searchsorted(days, stops)
    places = {place: index for index, place in enumerate(sorted(set(codes)))}
    countries = {code: _country(code, days) for code in sorted({code for place in places for code in place})}

    columns = {}
    for name in _shared_columns(calendar):
        join = np.mean if name == "working_days" else np.max
        daily = np.array([join([countries[code].flags[name] for code in place], axis=0) for place in places])
        totals = np.pad(daily.cumsum(axis=1, dtype=np.float64), ((0, 0), (1, 0)))
        columns[name] = totals[:, stop] - totals[:, first]
    distances: dict[str, Days] = defaultdict(lambda: np.full((len(places), starts.size), FAR, np.int16))
    if calendar.step.length < YEAR // 2:  # longer periods hold every holiday alike
        for place, index in places.items():
            for name, dates in _named({code: countries[code] for code in place}).items():
                distances[name][index] = _distances(dates, starts, stops)
    notices = tuple(notice for country in countries.values() for notice in country.notices)
    varying = {name: column for name, column in columns.items() if np.ptp(column, axis=1).any()}
    place_of = np.array([places[place] for place in codes])
    return varying, Holidays(dict(sorted(distances.items())), place_of, notices)


def source_of(column: str) -> str:
    """The driver that one of the shared columns belongs to."""
    return HOLIDAY if column.startswith(HOLIDAY) else column


def _shared_columns(calendar: Calendar) -> list[str]:
    if calendar.step.length <= DAY:
        return [f"holiday{kind}" for kind in ("", "_weekend", "_before", "_after", "_year_end", "_makeup")]
    if calendar.step.length < 4 * WEEK:
        return ["holiday", "holiday_easter", "holiday_year_end", "holiday_makeup"]
    return ["working_days", "holiday_easter"]


def _named(countries: dict[str, Country]) -> dict[str, Times]:
    """Where countries keep one name on different dates, each gets its code: Labor Day (CN)."""
    named = {}
    for code, country in countries.items():
        for name, dates in country.dates.items():
            agree = all(np.array_equal(other.dates.get(name, dates), dates) for other in countries.values())
            named[name if agree else f"{name} ({code})"] = dates
    return named


def _distances(dates: Times, starts: Times, stops: Times) -> Ints:
    first, stop = starts.astype(np.int64), stops.astype(np.int64)
    day = nearest(dates.astype(np.int64), (first + stop - 1) / 2)
    # Far values are all alike, so that they do not depend on how far the calendar reaches.
    return np.where((day > first - _MARGIN) & (day < stop + _MARGIN), first - day, FAR)


def _country(code: str, days: Times) -> Country:
    first, last = _years(days)
    years, (entity, region) = range(first, last + 1), _look_up(code)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        # Without a language, names would follow the machine's locale.
        found = entity(subdiv=region, years=years, language="en_US", observed=True)
        own_days = entity(subdiv=region, years=years, language="en_US", observed=False)
    dates, easters = _first_days(own_days), _easters(own_days, years)
    long_weekends = later(easters[:, None], np.arange(-2, 2))
    if not any(np.isin(long_weekends, own).any(axis=1).mean() > 0.5 for own in dates.values()):
        dates[EASTER] = easters  # it moves trade even where it is no public holiday
    # The library warns where it lacks the dates of lunar feasts.
    remarks = sorted({str(one.message) for one in caught if not issubclass(one.category, DeprecationWarning)})
    notices = [
        Notice("holiday_years", "Holidays of {code}: {text}", code=code, text=text) for text in remarks
    ]
    return Country(_flags(found, days, easters), dates, [*notices, *_uncovered_years(code, found, days)])


def _uncovered_years(code: str, found: Any, days: Times) -> Iterator[Notice]:
    first, last = _years(days[_MARGIN:-_MARGIN])
    if last < found.start_year or first > found.end_year:
        problem = f"the holidays of {code} are known from {found.start_year} to {found.end_year} only."
        raise InputError(problem, "Remove `holidays`, or list the dates under `events`.", key="holidays")
    if first < found.start_year or last > found.end_year:
        text = (
            "The holidays of {code} are known from {first} to {last} only: other years count as having none."
        )
        yield Notice("holiday_years", text, code=code, first=found.start_year, last=found.end_year)


def _years(days: Times) -> list[int]:
    """The first and the last."""
    return np.clip(days[[0, -1]].astype("datetime64[Y]").astype(int) + 1970, 1, 9999).tolist()


def _flags(found: Any, days: Times, easters: Times) -> dict[str, Floats | Bools]:
    holiday = np.isin(days, np.array(list(found), DATE))
    weekend = np.array([found.is_weekend(day) for day in days.tolist()])  # some countries have moved theirs
    makeup = weekend & np.isin(days, np.array(list(found.weekend_workdays), DATE))
    working, day_off = ~holiday & ~weekend | makeup, holiday & ~weekend
    days_left = (later(days.astype("datetime64[Y]"), 1) - days).astype(int)
    return {
        "holiday": day_off,
        "holiday_weekend": holiday & weekend,
        "holiday_before": working & np.roll(day_off, -1),
        "holiday_after": working & np.roll(day_off, 1),
        "holiday_year_end": working & (days_left <= 8),
        "holiday_makeup": makeup,
        "holiday_easter": np.isin(days, later(easters[:, None], np.arange(-2, 2))) / 4,  # Friday to Monday
        "working_days": working,
    }


def _first_days(found: Any) -> dict[str, Times]:
    """A holiday of several days counts from its first. A bridge day off has no name of its own."""
    by_name: dict[str, list[date]] = defaultdict(list)
    for day in sorted(found):
        for name in found.get_list(day):
            if "substituted" not in name:
                by_name[_NOTE.sub("", name)].append(day)
    dates = {name: np.array(days, DATE) for name, days in by_name.items()}
    return {name: days[np.diff(days.astype(np.int64), prepend=-np.inf) > 7] for name, days in dates.items()}


def _easters(found: Any, years: range) -> Times:
    """By the Western or the Orthodox rule, whichever the country's own holidays follow."""
    from dateutil.easter import EASTER_ORTHODOX, EASTER_WESTERN, easter

    def dates(rule: Any, years: Sequence[int]) -> Times:
        return np.array([easter(year, rule) for year in years], DATE)

    probes = (2016, 2024)  # the two rules fell five weeks apart
    kept = np.array(list(type(found)(subdiv=found.subdiv, years=probes)), DATE)
    western, orthodox = (
        np.isin(later(dates(rule, probes)[:, None], np.array([-2, 0, 1])), kept).any(axis=1).sum()
        for rule in (EASTER_WESTERN, EASTER_ORTHODOX)
    )
    return dates(EASTER_ORTHODOX if orthodox == len(probes) > western else EASTER_WESTERN, years)


def _code_of(name: str) -> str:
    """The ISO code for a country's English name, or nothing."""
    from holidays.registry import COUNTRIES

    codes = {known.upper(): code for known, code, *_ in COUNTRIES.values()}
    return codes.get(name.upper().replace(" ", ""), "")


def _look_up(code: str) -> tuple[Any, str | None]:
    """The library's class for a code, and the subdivision."""
    import holidays

    place, _, region = code.strip().upper().replace("_", "-").partition("-")
    entity = getattr(holidays, place, None) if place.isalpha() and len(place) > 1 else None
    if not isinstance(entity, holidays.registry.EntityLoader):
        countries = [entry[1] for entry in holidays.registry.COUNTRIES.values()]
        repair = "Write US, DE-BY, [US, CN] or {by: country}."
        if named := _code_of(code):
            repair = f"Did you mean {named!r}?"
        elif place.isalpha():
            repair = suggest(place, [*countries, *holidays.list_supported_financial()], 8)
        raise InputError(f"{code!r} is not a country's ISO code or a market.", repair, key="holidays")
    regions = {name.upper(): name for name in entity().subdivisions}
    if region and region not in regions:
        repair = suggest(region, regions.values(), 60) if regions else f"Use {place} alone."
        raise InputError(f"{place} has no subdivision {region!r}.", repair, key="holidays")
    return entity, regions.get(region or _USUAL_REGION.get(getattr(entity(), "country", ""), ""))
