"""Public holidays as regressors."""

from typing import NamedTuple

import numpy as np

from tsflow.core.arrays import Floats, Ints
from tsflow.core.calendar import Calendar, later
from tsflow.core.context import HOLIDAY, Days
from tsflow.core.errors import InputError, suggest
from tsflow.core.frequency import DAY, WEEK


class Holidays(NamedTuple):
    """The holidays of each place, which is a set of countries that some series follow."""

    distances: dict[str, Days]  # by name, (places, positions): from the nearest one to the period's start
    places: Ints  # for each series


def source_of(column: str) -> str:
    """The driver that one of the shared columns belongs to."""
    return HOLIDAY if column.startswith(HOLIDAY) else column


def holiday_columns(code: str, calendar: Calendar) -> dict[str, Floats]:
    """Regressors with one value for each position of the calendar, which alone decides them.

    Days and finer get flags: a holiday on a working day, one on a weekend, the working days on either
    side of one, and the working days from Christmas Eve to New Year's Eve. Weeks count holidays and those
    last days, and longer periods their working days; both get their share of Easter. None is constant.
    """
    if calendar.unit == "step":
        raise InputError("the data has steps, not dates.", "Remove `holidays`.", key="holidays")
    starts, stops = (edge.astype("datetime64[D]") for edge in calendar.bounds())
    stops = np.maximum(stops, later(starts, 1))
    days = np.arange(later(starts.min(), -7), later(stops.max(), 7))
    flags = _daily_flags(code, days)
    if calendar.step.length <= DAY:
        chosen = ["holiday", "holiday_weekend", "holiday_before", "holiday_after", "holiday_year_end"]
    elif calendar.step.length < 4 * WEEK:
        chosen = ["holiday", "holiday_easter", "holiday_year_end"]
    else:
        chosen = ["working_days", "holiday_easter"]
    first, stop = np.searchsorted(days, starts), np.searchsorted(days, stops)
    totals = {name: np.concatenate(([0.0], np.cumsum(flags[name]))) for name in chosen}
    columns = {name: total[stop] - total[first] for name, total in totals.items()}
    return {name: column for name, column in columns.items() if np.ptp(column) > 0}


def _daily_flags(code: str, days: np.ndarray) -> dict[str, np.ndarray]:
    from dateutil.easter import easter

    first, last = np.clip(days[[0, -1]].astype("datetime64[Y]").astype(int) + 1970, 1, 9999).tolist()
    years = range(first, last + 1)
    dates, weekend_days = _holidays(code, years)
    holiday = np.isin(days, np.array(dates, "datetime64[D]"))
    weekend = ~np.is_busday(days, weekmask=[day not in weekend_days for day in range(7)])
    working = ~holiday & ~weekend
    day_off = holiday & ~weekend
    easters = np.array([easter(year) for year in years], "datetime64[D]")
    days_left = (later(days.astype("datetime64[Y]"), 1) - days).astype(int)
    return {
        "holiday": day_off,
        "holiday_weekend": holiday & weekend,
        "holiday_before": working & np.roll(day_off, -1),
        "holiday_after": working & np.roll(day_off, 1),
        "holiday_year_end": working & (days_left <= 8),
        "holiday_easter": np.isin(days, later(easters[:, None], np.arange(-2, 2)))
        / 4,  # Good Friday to Monday
        "working_days": working,
    }


def _holidays(code: str, years: range) -> tuple[list[object], set[int]]:
    """The dates, and the weekdays that make the weekend."""
    import holidays

    place, _, region = code.strip().replace("_", "-").partition("-")
    entity = getattr(holidays, place.upper(), None) if place.isalpha() and len(place) > 1 else None
    if not isinstance(entity, holidays.registry.EntityLoader):
        names = {name.upper(): code for name, code, *_ in holidays.registry.COUNTRIES.values()}
        known = [*names.values(), *holidays.list_supported_financial()]
        named = names.get(code.upper().replace(" ", ""))
        repair = f"Did you mean {named!r}?" if named else suggest(place, known, 8)
        raise InputError(f"{code!r} is not a country's ISO code or a market.", repair, key="holidays")
    regions = {name.upper(): name for name in entity().subdivisions}
    if region and region.upper() not in regions:
        repair = suggest(region, regions.values(), 60) if regions else f"Use {place.upper()} alone."
        raise InputError(f"{place.upper()} has no subdivision {region!r}.", repair, key="holidays")
    found = entity(subdiv=regions.get(region.upper()), years=years)
    return list(found), set(found.weekend)
