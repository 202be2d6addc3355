"""Mistyped dates: a lone row far before or after the others, of the whole file or of its own series."""

import numpy as np

from tsflow.core.arrays import Bools, Ints
from tsflow.core.calendar import TIME, day_of_month
from tsflow.core.errors import InputError
from tsflow.core.frequency import DAY, YEAR
from tsflow.data.calendars.zones import RowTimes
from tsflow.data.grouping import Integers, extents, sizes_of
from tsflow.data.options import DatasetOptions
from tsflow.data.tables.rows import Rows

_LEAST_TIMES = 8  # fewer show no usual gap
_UNUSUAL = 2.5  # times the longest other gap: an off season that comes again is about as long as before
_DEVIATIONS = 10  # of the other gaps; random arrivals wait so long once in 60,000 times
_FAR = 7  # usual gaps; more than a long weekend or a week's closure, for data finer than months
_MOST_TYPOS = 3  # more rows beyond a gap are a return
_MOST_SERIES = 2  # typos are rare: a pattern that more series share is the data's own


def refuse_stray_times(rows: Rows, moments: RowTimes, options: DatasetOptions, fills: bool) -> None:
    """`start` and `end` vouch for their own end of the data. With `fills`, a gap may become zeros."""
    valued = ~np.isnan(rows.columns[0])
    series, codes = rows.series, moments.codes
    if not valued.all():
        series, codes = series[valued], codes[valued]
    elif series.size == len(rows.names) * moments.ticks.size and _are_even(moments.ticks):
        return  # every series has every period
    for direction, vouched in ((1, options.end), (-1, options.start)):
        if vouched is not None:
            continue
        # Time runs backwards for the early end, so that a stray is always the last.
        ticks = moments.ticks if direction > 0 else -moments.ticks[::-1]
        turned = codes if direction > 0 else ticks.size - 1 - codes
        used = (
            np.arange(ticks.size) if codes is moments.codes else np.flatnonzero(sizes_of(turned, ticks.size))
        )
        found = certain = _far_out(turned, used, ticks) or _out_of_place(series, turned, ticks)
        if not found and not moments.steps:
            found = _in_the_file(rows, valued, turned, used, ticks, direction) or _in_one_series(
                series, turned, ticks, direction
            )
        if not found:
            continue
        row = int(np.flatnonzero(valued)[found[0]])
        nearest = found[1] if direction > 0 else ticks.size - 1 - found[1]
        # An early row that only adds a gap moves no fold, so there it takes a sign of a slip.
        if not (certain or fills or direction > 0 or _looks_mistyped(rows, moments, row)):
            continue
        if not _has_blank_rows_up_to(rows, moments, row, nearest):
            raise _refusal(rows, moments, row, nearest, direction)


def _are_even(ticks: Ints) -> bool:
    gaps = np.diff(ticks)
    return not gaps.size or bool(gaps.max() < 1.5 * gaps.min())


def _looks_mistyped(rows: Rows, moments: RowTimes, row: int) -> bool:
    """Whether a series' first time is, but for its year or month, one that the series lacks."""
    own = moments.local()[np.unique(moments.codes[rows.series == rows.series[row]])]
    gaps = np.diff(own[1:])
    usual = int(np.median(gaps)) if gaps.size else YEAR
    lacking = np.append(own[1:-1][gaps > 1.5 * usual][:_MOST_SERIES] + usual, own[1] - usual)
    if usual < 25 * DAY:
        return bool(day_of_month(own[:1].view(TIME))[0] in day_of_month(lacking.view(TIME)))
    return bool(((lacking - own[0] + 4 * DAY) % YEAR < 8 * DAY).any())


def _far_out(codes: Integers, used: Ints, ticks: Ints) -> tuple[int, int] | None:
    """The first of a few rows that lie further from the rest than the rest spans, and the time before it."""
    for count in range(1, min(max(2, used.size // 1000), 50) + 1) if used.size >= 6 else ():
        span = int(ticks[used[-count - 1]] - ticks[used[0]])
        if ticks[used[-count]] - ticks[used[-count - 1]] > max(span, 100 * span // (used.size - count)):
            return int(np.argmax(codes == used[-count])), int(used[-count - 1])
    return None


def _out_of_place(series: Integers, codes: Integers, ticks: Ints) -> tuple[int, int] | None:
    """The one row with the last time, if it stands in a sorted series just where that lacks a period."""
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
    return (int(last[0]), int(others.max())) if is_stray else None


def _has_blank_rows_up_to(rows: Rows, moments: RowTimes, row: int, nearest: int) -> bool:
    """Whether the series has empty rows in the gap, and no second row for the time that ends it."""
    own, code = moments.codes[rows.series == rows.series[row]], moments.codes[row]
    return bool(((own > min(code, nearest)) & (own < max(code, nearest))).any() and (own == code).sum() == 1)


def _is_unusual(gaps: Ints) -> bool:
    """Whether the last gap is unlike the others, but for the one hole that a mistyped row leaves behind."""
    others = np.sort(gaps[1:-1]).astype(float)  # the first gap may be another typo's
    others[-1] /= 2
    return bool(gaps[-1] > max(_UNUSUAL * others.max(), others.mean() + _DEVIATIONS * others[:-1].std()))


def _in_the_file(
    rows: Rows, valued: Bools, codes: Integers, used: Ints, ticks: Ints, direction: int
) -> tuple[int, int] | None:
    """The stray row among those with a value, and the code of the time before it."""
    gaps = np.diff(ticks[used])
    if used.size < _LEAST_TIMES:
        return None
    usual = float(np.median(gaps[-1000:]))
    for count in range(2, _MOST_TYPOS + 1):  # typos may hide each other, as last year's dates in January do
        is_apart = gaps[-count] > max(_FAR**2 * usual, _UNUSUAL * gaps[:-count].max(), 25 * DAY)
        if is_apart and np.count_nonzero(codes >= used[-count]) == count:
            return int(np.argmax(codes == used[-count])), int(used[-count - 1])
    if gaps[-1] <= max(1.5 * usual, min(_FAR * usual, 25 * DAY)):
        return None
    if direction < 0 and usual > 0.9 * YEAR:  # yearly records often begin thinly
        return None
    lines = rows.origin.of(np.flatnonzero(valued))
    alone, before = (np.unique(lines[codes == code]).size for code in used[[-1, -2]])
    holes = np.count_nonzero(gaps[:-1] > 1.5 * usual)
    if alone > max(1, np.unique(lines).size / used.size / 2):  # many rows are not mistyped alike
        return None
    if direction < 0:  # the first series may be a slow one, with the others yet to start
        series = rows.series[valued]
        own = np.diff(ticks[np.unique(codes[series == series[np.argmax(codes == used[-1])]])])
        if own.size >= _LEAST_TIMES - 1 and before < 3 and not _is_unusual(own):
            return None
    # Two absent periods are nothing odd, unless the row seems to come from a hole or all other series stop.
    is_stray = (alone == 1 and before >= 3 and not holes) or (
        _is_unusual(gaps) and (gaps[-1] > 3.5 * usual or holes == 1)
    )
    return (int(np.argmax(codes == used[-1])), int(used[-2])) if is_stray else None


def _in_one_series(series: Integers, codes: Integers, ticks: Ints, direction: int) -> tuple[int, int] | None:
    """A steady series whose last row stands apart. A series may return, so that alone is not enough."""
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
    # Most series end together, and this one alone goes on.
    is_ahead = (
        (last == last.max())
        & (ending[-1] == 1)
        & (count >= 3 and 2 * ending[:-1].max(initial=0) >= count - 1)
    )
    are_complete = np.count_nonzero(last - first >= sizes) <= _MOST_SERIES  # else one hole says nothing
    steady = (sizes >= _LEAST_TIMES) & (before >= 0)
    suspects = np.flatnonzero(steady & (is_ahead | ((apart > _UNUSUAL * usual) & (apart > 25 * DAY))))
    for suspect in (
        suspects.tolist() if suspects.size <= _MOST_SERIES else np.flatnonzero(steady & is_ahead).tolist()
    ):
        own = np.unique(codes[series == suspect])
        gaps, holes = np.diff(ticks[own]), np.flatnonzero(np.diff(own[:-1]) > 1)
        if own.size < _LEAST_TIMES:
            continue
        has_left_hole = holes.size == 1 and own[holes[0] + 1] - own[holes[0]] == 2
        if is_ahead[suspect] and holes.size <= has_left_hole:
            years_off = (
                has_left_hole and (ticks[own[-1]] - ticks[own[holes[0]] + 1] + 2 * DAY) % YEAR < 4 * DAY
            )
            is_stray = years_off or gaps[-1] > max(1.5 * np.median(gaps), 25 * DAY)
        else:  # an early row starts the series too soon, unless the file itself starts there
            is_early = (
                direction < 0
                and gaps[-1] > 10 * usual[suspect]
                and (ending[own[-1]] == 1 or own[-1] < ticks.size - 1)
            )
            is_stray = _is_unusual(gaps) and (is_early or (has_left_hole and are_complete))
        if is_stray:
            return int(np.argmax((series == suspect) & (codes == own[-1]))), int(own[-2])
    return None


def _refusal(rows: Rows, moments: RowTimes, row: int, nearest: int, direction: int) -> InputError:
    series = f" of series {rows.names[rows.series[row]]!r}" if rows.ids else ""
    key, side = ("end", "last") if direction > 0 else ("start", "first")
    return InputError(
        f"{moments.label(int(moments.codes[row]))} lies far from the nearest other time{series}, "
        f"{moments.label(nearest)}.",
        f"Correct it if it is mistyped. If not, set dataset.{key} to the {side} time that you want to keep.",
        key="dataset.time",
        where=rows.origin.locate(row),
    )
