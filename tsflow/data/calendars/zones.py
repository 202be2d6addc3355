"""Clock changes: which zone the data follows, and the instants behind its local times."""

from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from tsflow.core.arrays import Bools, Ints
from tsflow.core.calendar import TIME, time_label, weekday_of
from tsflow.core.clock import COMMON_ZONES, SKIPPED, to_instants, to_local, zone_with_offsets
from tsflow.core.errors import InputError
from tsflow.core.frequency import DAY, HOUR
from tsflow.data.cells.stamps import Stamps
from tsflow.data.coded import Codes, distinct
from tsflow.data.grouping import Integers, blocks, cell_keys, repeated_rows
from tsflow.data.reading_log import ReadingLog
from tsflow.data.sources.files import StackedSource
from tsflow.data.tables.rows import Rows


class RowTimes(NamedTuple):
    """The rows' times, each distinct one stored once."""

    ticks: Ints  # ascending: instants if there is a zone, else local times or steps
    codes: Codes  # each row's index into `ticks`
    steps: bool = False
    zone: str | None = None
    dated_by_end: bool = False

    def local(self) -> Ints:
        return to_local(self.ticks, self.zone) if self.zone else self.ticks

    def label(self, code: int) -> str:
        tick = self._replace(ticks=self.ticks[code : code + 1]).local()
        return time_label((tick if self.steps else tick.view(TIME))[0])


def settle_clock(rows: Rows, stamps: Stamps, timezone: str | None, log: ReadingLog) -> tuple[Rows, RowTimes]:
    """Also the rows, without empty ones for the hour that never happened."""
    local = RowTimes(*distinct(stamps.ticks), stamps.steps, dated_by_end=stamps.dated_by_end)
    zone, back = timezone or stamps.zone, 0
    gap = int(np.median(np.diff(local.ticks[:100_000]))) if local.ticks.size > 1 else DAY
    if stamps.steps or gap >= DAY - HOUR:
        return rows, local
    if stamps.offsets is None and gap <= HOUR and (stamps.moved_back or not zone):
        found = _zone_of_pattern(rows, local, gap, all if stamps.moved_back else any)
        if not found and stamps.moved_back:  # the ends may follow the clock, where the starts do not
            ends = local._replace(ticks=local.ticks + stamps.moved_back)
            if found := _zone_of_pattern(rows, ends, gap, all):
                local, back = ends, stamps.moved_back
        zone = zone or found
    elif not zone and stamps.offsets is not None and np.ptp(stamps.offsets):
        zone = _zone_of_offsets(stamps, stamps.offsets)
    if not zone or (stamps.offsets is None and gap > HOUR):
        return rows, local
    instants = _localized(rows, local, zone) if stamps.offsets is None else stamps.ticks - stamps.offsets
    if (instants == SKIPPED).any():
        happened = np.flatnonzero(instants != SKIPPED)
        rows, instants = rows.take(happened), instants[happened]
    moments = RowTimes(*distinct(instants - back), zone=zone)
    log.settled["timezone"] = zone
    log.facts.append(f"clock changes as in {zone}")
    # Readings at 06:00, 12:00 and 18:00 keep to the local clock; those every six hours keep to instants.
    return rows, moments if gap <= HOUR or not (np.diff(moments.ticks) % gap).any() else local


def _offsets(zone: str, tick: int) -> tuple[timedelta, timedelta]:
    """The UTC offsets of a local time's first and second pass. They differ only within a clock change."""
    moment = (datetime(1970, 1, 1) + timedelta(microseconds=tick)).replace(tzinfo=ZoneInfo(zone))
    return moment.utcoffset() or timedelta(), moment.replace(fold=1).utcoffset() or timedelta()


def _happens_twice(zone: str, tick: int) -> bool:
    first, second = _offsets(zone, tick)
    return first > second


def _never_happens(zone: str, tick: int) -> bool:
    first, second = _offsets(zone, tick)
    return first < second


def _on_sunday_night(ticks: Ints) -> Bools:
    return (weekday_of(ticks) == 6) & (ticks % DAY <= 4 * HOUR)


def repeats_at_clock_change(ticks: Ints) -> Bools:
    """Whether each local time may come twice somewhere, be it the start or the end of its period."""
    found = _on_sunday_night(ticks)
    found[found] = [
        any(_happens_twice(zone, tick - back) for zone in COMMON_ZONES for back in (0, 1))
        for tick in ticks[found].tolist()
    ]
    return found


def _zone_of_pattern(
    rows: Rows, local: RowTimes, gap: int, enough: Callable[[Iterable[bool]], bool]
) -> str | None:
    """The zone whose changes explain an hour that is absent, or `enough` of the times that come twice."""
    ticks, blank = local.ticks, np.isnan(rows.columns[0])
    repeated = ticks[np.unique(local.codes[repeated_rows(_series_by_file(rows), local.codes)])]
    if blank.any():  # some exports keep an empty row for the absent hour
        ticks = ticks[np.bincount(local.codes[~blank], minlength=ticks.size) > 0]
    twice = repeated[_on_sunday_night(repeated)]
    stretches = (ticks[block.start : block.stop + 1] for block in blocks(ticks.size))
    absent = np.concatenate([each[:-1][np.diff(each) == HOUR + gap] + gap for each in stretches])
    # Where hours are often absent, as in counts of events, one on that night shows nothing.
    absent = absent[_on_sunday_night(absent) & (absent.size <= 2 + ticks.size // 100)]
    if repeated.size > 2 * twice.size + ticks.size // 20 or not twice.size + absent.size:
        return None
    for zone in COMMON_ZONES:
        has_repeat = bool(twice.size) and enough(_happens_twice(zone, tick) for tick in twice.tolist())
        if has_repeat or any(_never_happens(zone, tick) for tick in absent.tolist()):
            first, second = (to_instants(ticks, zone, second_pass) for second_pass in (False, True))
            if (first != SKIPPED).all() and (has_repeat or (first == second).all()):
                return zone
    return None


def _series_by_file(rows: Rows) -> Integers:
    """A time that two overlapping files both hold has not come twice."""
    source = rows.origin.source
    if not isinstance(source, StackedSource):
        return rows.series
    return cell_keys(source.files_of(rows.origin.of(np.arange(rows.series.size))), rows.series)


def _zone_of_offsets(stamps: Stamps, offsets: Ints) -> str:
    for written in {0, stamps.moved_back}:  # an interval's end may have the offset of either side of a change
        if zone := zone_with_offsets(stamps.ticks - offsets + written, offsets):
            return zone
    raise InputError(
        "the times have UTC offsets that no one time zone explains.",
        "Set dataset.timezone to the zone to show them in, such as UTC or Europe/Berlin.",
        key="dataset.timezone",
    )


def _localized(rows: Rows, local: RowTimes, zone: str) -> Ints:
    """Each row's instant. Two rows for a time that came twice follow the file's direction."""
    first, second = (to_instants(local.ticks, zone, second_pass) for second_pass in (False, True))
    instants = first[local.codes]
    skipped = (instants == SKIPPED) & ~np.isnan(rows.columns[0])
    if skipped.any():
        row = int(skipped.argmax())
        raise InputError(
            f"{local.label(local.codes[row])} never happened in {zone}: the clocks went forward.",
            "Correct the time, or remove dataset.timezone if the data ignores clock changes.",
            key="dataset.timezone",
            where=rows.origin.locate(row),
        )
    doubtful = np.flatnonzero((first != second)[local.codes])
    if np.sign(np.diff(local.codes)).sum() < 0:  # newest first
        doubtful = doubtful[::-1]
    _, leaders = np.unique(
        cell_keys(_series_by_file(rows)[doubtful], local.codes[doubtful]), return_index=True
    )
    later = np.delete(doubtful, leaders)
    instants[later] = second[local.codes[later]]
    return instants
