"""Mistyped dates: a lone row far before or after the others, of the whole file or of its own series."""

from typing import NamedTuple

import numpy as np

from tsflow.core.arrays import Ints
from tsflow.core.calendar import TIME, day_of_month
from tsflow.core.errors import InputError
from tsflow.core.frequency import DAY, YEAR
from tsflow.data.calendars.spacing import SHORTEST_MONTH
from tsflow.data.calendars.zones import TimedRows
from tsflow.data.grouping import Integers, extents, sizes_of
from tsflow.data.options import DatasetOptions

# These were chosen on generated series, with mistyped dates and with true gaps.
_LEAST_TIMES = 8  # fewer show no usual gap
_UNUSUAL = 2.5  # times the longest other gap: an off season that comes again is about as long as before
_DEVIATIONS = 10  # of the other gaps; random arrivals wait so long once in 60,000 times
_FAR = 7  # usual gaps; more than a long weekend or a week's closure, for data finer than months
_MOST_TYPOS = 3  # more rows beyond a gap are a return
_MOST_SERIES = 2  # typos are rare: a pattern that more series share is the data's own


class _Stray(NamedTuple):
    """A row that stands apart."""

    row: int  # among the rows of a `_Timeline`
    neighbour: int  # the code of the nearest other time


class _Timeline(NamedTuple):
    """The rows that have a value, with time running towards the end in question: a stray is the last."""

    series: Integers
    codes: Integers  # into `ticks`
    ticks: Ints
    used: Ints  # the codes that occur
    is_reversed: bool

    def from_the_end(self, count: int) -> _Stray:
        """The first row of the last `count` times."""
        return _Stray(int(np.argmax(self.codes == self.used[-count])), int(self.used[-count - 1]))


def refuse_stray_times(rows: TimedRows, options: DatasetOptions, fills: bool) -> None:
    """`start` and `end` vouch for their own end of the data. With `fills`, a gap may become zeros."""
    series, codes, used, last = rows.series, rows.codes, np.arange(rows.ticks.size), rows.ticks.size - 1
    if not (valued := rows.valued()).all():
        series, codes = series[valued], codes[valued]
        used = np.flatnonzero(sizes_of(codes, used.size))
    elif series.size == len(rows.names) * rows.ticks.size and _are_even(rows.ticks):
        return  # every series has every period
    if options.end is None:
        _check_end(rows, _Timeline(series, codes, rows.ticks, used, False), matters=True)
    if options.start is None:  # an early row that only adds a gap moves no fold
        _check_end(rows, _Timeline(series, last - codes, -rows.ticks[::-1], last - used[::-1], True), fills)


def _check_end(rows: TimedRows, line: _Timeline, matters: bool) -> None:
    """Unless it `matters`, a row that merely stands apart needs another sign of a slip."""
    stray = certain = _far_out(line) or _out_of_place(line)
    if not stray and not rows.steps:
        stray = _in_the_file(rows, line) or _in_one_series(line)
    if not stray:
        return
    row = int(np.flatnonzero(rows.valued())[stray.row])
    nearest = rows.ticks.size - 1 - stray.neighbour if line.is_reversed else stray.neighbour
    if (certain or matters or _looks_mistyped(rows, row)) and not _has_blank_rows_up_to(rows, row, nearest):
        key, side = ("start", "first") if line.is_reversed else ("end", "last")
        raise InputError(
            f"{rows.label(int(rows.codes[row]))} lies far from the nearest other time{rows.of_series(row)}, "
            f"{rows.label(nearest)}.",
            "Correct it if it is mistyped. "
            f"If not, set dataset.{key} to the {side} time that you want to keep.",
            key="dataset.time",
            where=rows.locate(row),
        )


def _are_even(ticks: Ints) -> bool:
    gaps = np.diff(ticks)
    return not gaps.size or bool(gaps.max() < 1.5 * gaps.min())


def _looks_mistyped(rows: TimedRows, row: int) -> bool:
    """Whether a series' first time is, but for its year or month, one that the series lacks."""
    own = rows.local()[np.unique(rows.codes[rows.series == rows.series[row]])]
    gaps = np.diff(own[1:])
    usual = int(np.median(gaps)) if gaps.size else YEAR
    lacking = np.append(own[1:-1][gaps > 1.5 * usual][:_MOST_SERIES] + usual, own[1] - usual)
    if usual < SHORTEST_MONTH:
        return bool(day_of_month(own[:1].view(TIME))[0] in day_of_month(lacking.view(TIME)))
    return _whole_years(lacking - own[0], 4 * DAY)


def _far_out(line: _Timeline) -> _Stray | None:
    """The first of a few rows that lie further from the rest than the rest spans."""
    times = line.ticks[line.used]
    if times.size < 6:
        return None
    for count in range(1, np.clip(times.size // 1000, 2, 50) + 1):
        span = int(times[-count - 1] - times[0])
        if times[-count] - times[-count - 1] > max(span, 100 * span // (times.size - count)):
            return line.from_the_end(count)
    return None


def _out_of_place(line: _Timeline) -> _Stray | None:
    """The one row with the last time, if it stands in a sorted series just where that lacks a period."""
    series, codes, ticks, *_ = line
    last = np.flatnonzero(codes == codes.max())
    if last.size > 1:
        return None
    own = np.flatnonzero(series == series[last[0]])
    place = int(np.searchsorted(own, last[0]))
    if own.size < _LEAST_TIMES or not 0 < place < own.size - 1:
        return None
    others = np.delete(codes[own], place)
    gaps = np.diff(ticks[others]) / (np.median(np.diff(ticks[others])) or np.inf)
    is_stray = gaps.min() > 0.5 and 1.5 < gaps[place - 1] < 4.5 and np.mean(gaps > 1.5) < 0.3
    return _Stray(int(last[0]), int(others.max())) if is_stray else None


def _has_blank_rows_up_to(rows: TimedRows, row: int, nearest: int) -> bool:
    """Whether the series has empty rows in the gap, and no second row for the time that ends it."""
    own, code = rows.codes[rows.series == rows.series[row]], rows.codes[row]
    return bool(((own > min(code, nearest)) & (own < max(code, nearest))).any() and (own == code).sum() == 1)


def _is_unusual(gaps: Ints) -> bool:
    """Whether the last gap is unlike the others, but for the one hole that a mistyped row leaves behind."""
    others = np.sort(gaps[1:-1]).astype(float)  # the first gap may be another typo's
    others[-1] /= 2
    return bool(gaps[-1] > max(_UNUSUAL * others.max(), others.mean() + _DEVIATIONS * others[:-1].std()))


def _in_the_file(rows: TimedRows, line: _Timeline) -> _Stray | None:
    """A row that stands apart from all others."""
    series, codes, ticks, used, is_reversed = line
    gaps = np.diff(ticks[used])
    if used.size < _LEAST_TIMES:
        return None
    usual = float(np.median(gaps[-1000:]))
    for count in range(2, _MOST_TYPOS + 1):  # typos may hide each other, as last year's dates in January do
        is_apart = gaps[-count] > max(_FAR**2 * usual, _UNUSUAL * gaps[:-count].max(), SHORTEST_MONTH)
        if is_apart and np.count_nonzero(codes >= used[-count]) == count:
            return line.from_the_end(count)
    if gaps[-1] <= max(1.5 * usual, min(_FAR * usual, SHORTEST_MONTH)):
        return None
    if is_reversed and usual > 0.9 * YEAR:  # yearly records often begin thinly
        return None
    lines = rows.lines()[rows.valued()]
    alone, before = (np.unique(lines[codes == code]).size for code in used[[-1, -2]])
    holes = np.count_nonzero(gaps[:-1] > 1.5 * usual)
    if alone > max(1, np.unique(lines).size / used.size / 2):  # many rows are not mistyped alike
        return None
    if is_reversed:  # the first series may be a slow one, with the others yet to start
        own = np.diff(ticks[np.unique(codes[series == series[np.argmax(codes == used[-1])]])])
        if own.size >= _LEAST_TIMES - 1 and before < 3 and not _is_unusual(own):
            return None
    # Two absent periods are nothing odd, unless the row seems to come from a hole or all other series stop.
    is_stray = (alone == 1 and before >= 3 and not holes) or (
        _is_unusual(gaps) and (gaps[-1] > 3.5 * usual or holes == 1)
    )
    return line.from_the_end(1) if is_stray else None


def _in_one_series(line: _Timeline) -> _Stray | None:
    """A steady series whose last row stands apart. A series may return, so that alone is not enough."""
    series, codes, ticks, _, is_reversed = line
    count = int(series.max()) + 1
    if count == 1 or series.size == count * ticks.size:
        return None
    first, last = extents(series, codes, count)
    sizes = sizes_of(series, count)
    before = extents(series, codes, count, codes < last.astype(codes.dtype)[series])[1]
    before[(last - first < sizes) & (last < last.max())] = -1  # a series without a hole has no stray
    usual = (ticks[before] - ticks[first.clip(max=ticks.size - 1)]) / np.maximum(sizes - 2, 1)
    apart = ticks[last] - ticks[before]
    ending = np.bincount(last[last >= 0])
    most_end_together = count >= 3 and 2 * ending[:-1].max(initial=0) >= count - 1
    is_ahead = (last == last.max()) & (most_end_together and ending[-1] == 1)  # it alone goes on
    are_complete = np.count_nonzero(last - first >= sizes) <= _MOST_SERIES  # else one hole says nothing
    steady = (sizes >= _LEAST_TIMES) & (before >= 0)
    suspects = np.flatnonzero(steady & (is_ahead | ((apart > _UNUSUAL * usual) & (apart > SHORTEST_MONTH))))
    if suspects.size > _MOST_SERIES:
        suspects = np.flatnonzero(steady & is_ahead)
    for suspect in suspects.tolist():
        own = np.unique(codes[series == suspect])
        gaps, holes = np.diff(ticks[own]), np.flatnonzero(np.diff(own[:-1]) > 1)
        if own.size < _LEAST_TIMES:
            continue
        has_left_hole = holes.size == 1 and own[holes[0] + 1] - own[holes[0]] == 2
        if is_ahead[suspect] and holes.size <= has_left_hole:
            is_years_off = has_left_hole and _whole_years(ticks[own[-1]] - ticks[own[holes[0]] + 1], 2 * DAY)
            is_stray = is_years_off or gaps[-1] > max(1.5 * np.median(gaps), SHORTEST_MONTH)
        else:  # an early row starts the series too soon, unless the file itself starts there
            starts_apart = ending[own[-1]] == 1 or own[-1] < ticks.size - 1
            is_early = is_reversed and starts_apart and gaps[-1] > 10 * usual[suspect]
            is_stray = _is_unusual(gaps) and (is_early or (has_left_hole and are_complete))
        if is_stray:
            return _Stray(int(np.argmax((series == suspect) & (codes == own[-1]))), int(own[-2]))
    return None


def _whole_years(gaps: Ints, slack: int) -> bool:
    """Whether any of these gaps is a whole number of years, give or take the slack."""
    return bool(np.any((gaps + slack) % YEAR < 2 * slack))
