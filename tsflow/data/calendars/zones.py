"""Clock changes: which zone the data follows, and the instants behind its local times."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Self
from zoneinfo import ZoneInfo

import numpy as np

from tsflow.core.arrays import Bools, Ints
from tsflow.core.calendar import TIME, Calendar, time_label, weekday_of
from tsflow.core.clock import COMMON_ZONES, SKIPPED, to_instants, to_local, zone_with_offsets
from tsflow.core.errors import InputError
from tsflow.core.frequency import DAY, HOUR
from tsflow.data.calendars.grid import Grid
from tsflow.data.cells.stamps import Stamps
from tsflow.data.coded import Codes, distinct
from tsflow.data.grouping import Integers, blocks, cell_keys, repeated_rows
from tsflow.data.reading_log import ReadingLog
from tsflow.data.tables.rows import Rows


@dataclass(frozen=True)
class TimedRows(Rows):
    """Rows with their times, each distinct one stored once."""

    ticks: Ints  # ascending: instants if there is a zone, else local times or steps
    codes: Codes  # each row's index into `ticks`
    steps: bool
    dated_by_end: bool
    zone: str | None = None

    def local(self) -> Ints:
        return to_local(self.ticks, self.zone) if self.zone else self.ticks

    def label(self, code: int) -> str:
        tick = replace(self, ticks=self.ticks[code : code + 1]).local()
        return time_label((tick if self.steps else tick.view(TIME))[0])

    def take(self, rows: Ints) -> Self:
        return replace(super().take(rows), codes=self.codes[rows])

    def on(self, calendar: Calendar, positions: Integers) -> Grid:
        """The rows on a calendar, given the position of each distinct time."""
        return Grid(calendar, self.names, self.series, positions[self.codes], self.columns)


def settle_clock(untimed: Rows, stamps: Stamps, timezone: str | None, log: ReadingLog) -> TimedRows:
    """The rows by their instants if they follow clock changes, without empty ones for a skipped hour."""
    ticks, codes = distinct(stamps.ticks)
    rows = TimedRows(
        **vars(untimed), ticks=ticks, codes=codes, steps=stamps.steps, dated_by_end=stamps.dated_by_end
    )
    zone, back = timezone or stamps.zone, 0
    gap = int(np.median(np.diff(ticks[:100_000]))) if ticks.size > 1 else DAY
    if stamps.steps or gap >= DAY - HOUR:
        return rows
    if stamps.offsets is None and gap <= HOUR and (stamps.moved_back or not zone):
        found = _zone_of_pattern(rows, gap, all if stamps.moved_back else any)
        if not found and stamps.moved_back:  # the ends may follow the clock, where the starts do not
            ends = replace(rows, ticks=ticks + stamps.moved_back)
            if found := _zone_of_pattern(ends, gap, all):
                rows, back = ends, stamps.moved_back
        zone = zone or found
    elif not zone and stamps.offsets is not None and np.ptp(stamps.offsets):
        zone = _zone_of_offsets(stamps, stamps.offsets)
    if not zone or (stamps.offsets is None and gap > HOUR):
        return rows
    instants = _localized(rows, zone) if stamps.offsets is None else stamps.ticks - stamps.offsets
    if (instants == SKIPPED).any():
        happened = np.flatnonzero(instants != SKIPPED)
        rows, instants = rows.take(happened), instants[happened]
    ticks, codes = distinct(instants - back)
    log.settled["timezone"] = zone
    log.facts.append(f"clock changes as in {zone}")
    # Readings at 06:00, 12:00 and 18:00 keep to the local clock; those every six hours keep to instants.
    if gap > HOUR and (np.diff(ticks) % gap).any():
        return rows
    return replace(rows, ticks=ticks, codes=codes, zone=zone, dated_by_end=False)


def _clocks_go_back(zone: str, tick: int) -> float:
    """By how many seconds: above 0 for a local time that happens twice, below 0 for one that never does."""
    moment = (datetime(1970, 1, 1) + timedelta(microseconds=tick)).replace(tzinfo=ZoneInfo(zone))
    return moment.replace(fold=1).timestamp() - moment.timestamp()


def _on_sunday_night(ticks: Ints) -> Bools:
    """From 23:00 on Saturday to 4:00, when clocks change."""
    return (weekday_of(ticks + HOUR) == 6) & ((ticks + HOUR) % DAY <= 5 * HOUR)


def repeats_at_clock_change(ticks: Ints) -> Bools:
    """Whether each local time may come twice somewhere, be it the start or the end of its period."""
    found = _on_sunday_night(ticks)
    found[found] = [
        any(_clocks_go_back(zone, tick - back) > 0 for zone in COMMON_ZONES for back in (0, 1))
        for tick in ticks[found].tolist()
    ]
    return found


def _zone_of_pattern(rows: TimedRows, gap: int, enough: Callable[[Iterable[bool]], bool]) -> str | None:
    """The zone whose changes explain an hour that is absent, or `enough` of the times that come twice."""
    ticks, blank = rows.ticks, np.isnan(rows.target)
    repeated = ticks[np.unique(rows.codes[repeated_rows(_series_by_file(rows), rows.codes)])]
    if blank.any():  # some exports keep an empty row for the absent hour
        ticks = ticks[np.bincount(rows.codes[~blank], minlength=ticks.size) > 0]
    twice = repeated[_on_sunday_night(repeated)]
    stretches = (ticks[block.start : block.stop + 1] for block in blocks(ticks.size))
    absent = np.concatenate([each[:-1][np.diff(each) == HOUR + gap] + gap for each in stretches])
    # Where hours are often absent, as in counts of events, one on that night shows nothing.
    absent = absent[_on_sunday_night(absent) & (absent.size <= 2 + ticks.size // 100)]
    if repeated.size > 2 * twice.size + ticks.size // 20 or not twice.size + absent.size:
        return None
    for zone in COMMON_ZONES:
        has_repeat = bool(twice.size) and enough(_clocks_go_back(zone, tick) > 0 for tick in twice.tolist())
        if has_repeat or any(_clocks_go_back(zone, tick) < 0 for tick in absent.tolist()):
            first, second = (to_instants(ticks, zone, second_pass) for second_pass in (False, True))
            if (first != SKIPPED).all() and (has_repeat or (first == second).all()):
                return zone
    return None


def _series_by_file(rows: Rows) -> Integers:
    """A time that two overlapping files both hold has not come twice."""
    return cell_keys(rows.source.files_of(rows.lines()), rows.series) if rows.source.is_glob else rows.series


def _zone_of_offsets(stamps: Stamps, offsets: Ints) -> str:
    for written in {0, stamps.moved_back}:  # an interval's end may have the offset of either side of a change
        if zone := zone_with_offsets(stamps.ticks - offsets + written, offsets):
            return zone
    raise InputError(
        "the times have UTC offsets that no one time zone explains.",
        "Set dataset.timezone to the zone to show them in, such as UTC or Europe/Berlin.",
        key="dataset.timezone",
    )


def _localized(rows: TimedRows, zone: str) -> Ints:
    """Each row's instant. Two rows for a time that came twice follow the file's direction."""
    first, second = (to_instants(rows.ticks, zone, second_pass) for second_pass in (False, True))
    instants = first[rows.codes]
    skipped = (instants == SKIPPED) & rows.valued()
    if skipped.any():
        row = int(skipped.argmax())
        raise InputError(
            f"{rows.label(rows.codes[row])} never happened in {zone}: the clocks went forward.",
            "Correct the time, or remove dataset.timezone if the data ignores clock changes.",
            key="dataset.timezone",
            where=rows.locate(row),
        )
    doubtful = np.flatnonzero((first != second)[rows.codes])
    if np.sign(np.diff(rows.codes)).sum() < 0:  # newest first
        doubtful = doubtful[::-1]
    keys = cell_keys(_series_by_file(rows)[doubtful], rows.codes[doubtful])
    again = np.delete(doubtful, np.unique(keys, return_index=True)[1])
    instants[again] = second[rows.codes[again]]
    return instants
