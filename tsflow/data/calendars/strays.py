"""Mistyped dates: a lone row far before or after the others, of the whole file or of its own series."""

import numpy as np

from tsflow.core.arrays import Bools, Ints
from tsflow.core.errors import InputError
from tsflow.core.frequency import DAY, YEAR
from tsflow.data.calendars.zones import RowTimes
from tsflow.data.grouping import Integers, extents
from tsflow.data.options import DatasetOptions
from tsflow.data.tables.rows import Rows

_LEAST_TIMES = 8  # fewer show no usual gap
_UNUSUAL = 2.5  # times the longest other gap: an off season that comes again is about as long as before
_DEVIATIONS = 10  # of the other gaps; random arrivals wait so long once in 60,000 times
_FAR = 7  # usual gaps; more than a long weekend or a week's closure, for data finer than months
_MOST_SERIES = 2  # typos are rare: a pattern that more series share is the data's own


def refuse_stray_times(rows: Rows, moments: RowTimes, options: DatasetOptions) -> None:
    """`start` and `end` vouch for their own end of the data."""
    valued = ~np.isnan(rows.columns[0])
    series, codes = (
        (rows.series, moments.codes) if valued.all() else (rows.series[valued], moments.codes[valued])
    )
    for direction, vouched in ((1, options.end), (-1, options.start)):
        if vouched is None:
            # Time runs backwards for the early end, so that a stray is always the last.
            ticks = moments.ticks[::direction] * direction
            turned = codes if direction > 0 else ticks.size - 1 - codes
            if found := _in_the_file(rows, valued, turned, ticks, direction, moments.steps) or (
                len(rows.names) > 1 and not moments.steps and _in_one_series(series, turned, ticks, direction)
            ):
                row, nearest = found
                nearest = nearest if direction > 0 else ticks.size - 1 - nearest
                row = int(np.flatnonzero(valued)[row])
                if not _has_blank_rows_up_to(rows, moments, row, nearest):
                    raise _refusal(rows, moments, row, nearest, direction)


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
    rows: Rows, valued: Bools, codes: Integers, ticks: Ints, direction: int, steps: bool
) -> tuple[int, int] | None:
    """The stray row among those with a value, and the code of the time before it."""
    used = np.arange(ticks.size) if valued.all() else np.flatnonzero(np.bincount(codes))
    gaps = np.diff(ticks[used])
    if used.size < 6:
        return None
    for count in range(
        1, min(max(2, used.size // 1000), 50) + 1
    ):  # further from the rest than the rest spans
        span = int(ticks[used[-count - 1]] - ticks[used[0]])
        if gaps[-count] > max(span, 100 * span // (used.size - count)):
            return int(np.argmax(codes == used[-count])), int(used[-count - 1])
    usual = float(np.median(gaps[-1000:]))
    if steps or used.size < _LEAST_TIMES or gaps[-1] <= max(1.5 * usual, min(_FAR * usual, 25 * DAY)):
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
    if series.size == count * ticks.size:
        return None
    first, last = extents(series, codes, count)
    sizes = np.bincount(series, minlength=count)
    rest = np.flatnonzero(
        ((sizes >= _LEAST_TIMES) & (last - first >= sizes))[series] | (last == last.max())[series]
    )
    rest = rest[codes[rest] < last[series[rest]]]
    before = extents(series[rest], codes[rest], count)[1]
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
