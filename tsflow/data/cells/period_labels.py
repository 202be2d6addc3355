"""Times that name a period by something other than its local start: its end, or its midnight in UTC."""

from dataclasses import replace

import numpy as np

from tsflow.core.arrays import Ints
from tsflow.core.calendar import TIME, time_label, weekday_of
from tsflow.core.clock import COMMON_ZONES, to_instants, to_local, zone_with_offsets
from tsflow.core.errors import InputError
from tsflow.core.frequency import DAY, HOUR
from tsflow.data.cells.dates import NO_TIME
from tsflow.data.cells.stamps import Stamps
from tsflow.data.cells.words import names_period_end
from tsflow.data.reading_log import ReadingLog

# Hours ahead of UTC where many people live. Midnight there falls on the day before in UTC.
_EASTERN_HOURS = (1, 2, 3, 4, 5, 5.5, 7, 8, 9, 10)


def as_period_starts(stamps: Stamps, name: str, log: ReadingLog) -> Stamps:
    """Only the header or 24:00 shows that times are the ends of their intervals."""
    has_24_00 = stamps.since_midnight is not None
    if stamps.steps or not (has_24_00 or names_period_end(name)):
        return stamps
    dated = stamps.ticks != NO_TIME
    lengths, counts = np.unique(np.diff(np.unique(stamps.ticks[dated])), return_counts=True)
    if 2 * counts.max(initial=0) <= counts.sum():  # events, or months
        return replace(stamps, dated_by_end=True)
    if (length := int(lengths[counts.argmax()])) >= DAY and not has_24_00:
        return replace(stamps, dated_by_end=True)
    back = min(length, DAY)
    log.notes.append("Each time ends its period, so it is moved back to the start.")
    ticks = stamps.ticks - back * dated
    if stamps.since_midnight is not None and back == HOUR:
        _set_counted_hours(ticks, np.where(dated, stamps.since_midnight - HOUR, 0))
    return replace(stamps, ticks=ticks, since_midnight=None, moved_back=back, dated_by_end=length > DAY)


def _set_counted_hours(ticks: Ints, elapsed: Ints) -> None:
    """Markets number a day's hours up to 23 or 25 when the clocks change. Those become clock times."""
    midnights = ticks - elapsed
    sundays = np.flatnonzero((weekday_of(midnights) == 6) & (ticks != NO_TIME))
    ticks[elapsed == DAY] = NO_TIME  # unless a clock change explains it
    for midnight in np.unique(midnights[sundays]).tolist():
        rows = sundays[midnights[sundays] == midnight]
        length = int(elapsed[rows].max()) + HOUR
        if abs(length - DAY) != HOUR or length != HOUR * np.unique(elapsed[rows]).size:
            continue  # it has no full run of 23 or 25 hours
        for zone in COMMON_ZONES:
            begins, ends = to_instants(np.array([midnight, midnight + DAY]), zone)
            if ends - begins == length:
                ticks[rows] = to_local(begins + elapsed[rows], zone)
                break


def as_local_days(stamps: Stamps, log: ReadingLog) -> Stamps:
    """Days that are stamped with their local midnight in UTC, such as 23:00 in winter and 22:00 in summer."""
    is_utc = stamps.offsets is not None and not stamps.offsets.any()
    if stamps.steps or not (is_utc or stamps.offsets is None) or not _clocks(stamps.ticks[:500]):
        return stamps
    dated = stamps.ticks != NO_TIME
    ticks, clocks = np.unique(stamps.ticks[dated]), _clocks(stamps.ticks)
    offsets = (DAY // 2 - ticks) % DAY - DAY // 2  # to the nearest midnight
    if len(clocks) == 2 and np.ptp(clocks) in (HOUR, 23 * HOUR):  # a winter's and a summer's
        for guess in (offsets, offsets % DAY):  # the second for zones over 12 hours ahead
            if np.abs(guess).max() <= 14 * HOUR and (zone := zone_with_offsets(ticks, guess)):
                log.notes.append(f"Read the times as midnights in {zone}, written in UTC.")
                return replace(stamps, ticks=to_local(stamps.ticks, zone), offsets=None)
    if is_utc and len(clocks) == 1 and ticks.size > 2 and offsets[0] / HOUR in _EASTERN_HOURS:
        raise InputError(
            f"every time is like {time_label(ticks.view(TIME)[0])} in UTC, which is midnight of the next day "
            f"at UTC+{offsets[0] / HOUR:g}.",
            "Set dataset.timezone to the zone whose days these are, such as Asia/Tokyo, or to UTC.",
            key="dataset.timezone",
        )
    return stamps


def _clocks(ticks: Ints) -> list[int]:
    """The one or two times of day that occur; none if there are more, or only midnight."""
    found = np.unique(ticks[ticks != NO_TIME] % DAY).tolist()
    return found if len(found) <= 2 and any(found) else []
