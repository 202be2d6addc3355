"""The frequency that a set of times keeps, judged by the gaps within each series."""

from typing import NamedTuple

import numpy as np

from tsflow.core.arrays import Ints
from tsflow.core.calendar import MONTH, TIME, WORKING_WEEK, day_of_month, days_of, later, weekday_of
from tsflow.core.frequency import DAY, HOUR, MINUTE, SECOND, WEEK, Frequency
from tsflow.data.calendars.uneven import uneven_frequency
from tsflow.data.calendars.zones import TimedRows
from tsflow.data.grouping import cell_keys

REGULAR = 0.6  # the share of gaps one step long that shows a frequency: a clear majority, with room for holes
SHORTEST_MONTH = 25 * DAY  # February, where a weekend has moved one of its ends
_SAMPLE = 100_000  # gaps looked at: enough to judge a share to within 1%
_ROUND_LENGTHS = np.array(
    [unit * size for unit in (SECOND, MINUTE) for size in (1, 2, 5, 10, 15, 20, 30)]
    + [HOUR * size for size in (1, 2, 3, 4, 6, 8, 12)]
    + [DAY, WEEK]
)


class Spacing(NamedTuple):
    """A frequency, and how well the times keep it."""

    step: Frequency | None  # None where the times are irregular
    share: float  # of the gaps that are one step long


def commonest(values: Ints) -> int:
    found, counts = np.unique(values[:: values.size // _SAMPLE + 1], return_counts=True)
    return int(found[counts.argmax()])


def neighbours(rows: TimedRows, pooled: bool) -> tuple[Ints, Ints]:
    """The codes of consecutive times within a series, earlier and later, for a sample of the series.

    `pooled` takes all series as one, for those with too few rows to show their frequency.
    """
    if len(rows.names) > 1 and not pooled:
        stride = min(rows.series.size // _SAMPLE + 1, len(rows.names))
        sampled = (np.arange(len(rows.names)) % stride == 0)[rows.series]
        codes = rows.codes[sampled]
        keys = np.sort(cell_keys(rows.series[sampled], codes))
        series, ordered = np.divmod(keys, int(codes.max()) + 1)
        pairs = np.flatnonzero((np.diff(series) == 0) & (np.diff(ordered) > 0))
        if pairs.size:
            return ordered[pairs], ordered[pairs + 1]
    count = rows.ticks.size - 1
    earlier = np.arange(count)
    if count > _SAMPLE:
        earlier = np.unique(np.random.default_rng(0).integers(0, count, _SAMPLE))
    return earlier, earlier + 1


def infer_spacing(rows: TimedRows, earlier: Ints, later: Ints, sparse: bool) -> Spacing:
    """With `sparse`, most periods may have no row."""
    before, after = rows.ticks[earlier], rows.ticks[later]
    gaps = after - before
    if not gaps.size:
        return Spacing(Frequency("step") if rows.steps else None, 0.0)
    if rows.steps:
        size = _common_step(gaps, sparse)
        return Spacing(Frequency("step", size), float(np.mean(gaps == size)))
    if uneven := uneven_frequency(rows.ticks):
        return Spacing(uneven, float(np.mean(gaps < 1.5 * uneven.length)))
    are_long = np.mean(gaps >= SHORTEST_MONTH) > 0.75
    if are_long and (spacing := _in_months(before.view(TIME), after.view(TIME), sparse)):
        return spacing
    if not sparse and gaps.min() >= DAY - HOUR and (days := open_days(rows.ticks)):
        between = np.busday_count(days_of(before), days_of(after), days)
        if (share := float(np.mean(between == 1))) >= REGULAR:
            return Spacing(Frequency("business day"), share)
    size = int(_ROUND_LENGTHS[np.abs(np.log(_ROUND_LENGTHS / np.median(gaps))).argmin()])
    share = float(np.mean(np.abs(gaps - size) <= tolerance(size)))
    is_sparse_grid = sparse and np.gcd.reduce(gaps) >= min(size, DAY)
    if share < REGULAR or is_sparse_grid or size != commonest(gaps) >= DAY:  # no round length fits
        size = _common_step(gaps, sparse)
        share = float(np.mean(gaps == size))
    is_regular = size % SECOND == 0 and (share >= 0.35 or (sparse and size >= MINUTE))
    return Spacing(Frequency.of_length(size) if is_regular else None, share)


def tolerance(length: int) -> int:
    """How far a time may miss its place: a logger's lag, or a weekly figure moved by a holiday."""
    return 2 * DAY if length == WEEK else length // 10


def _common_step(gaps: Ints, sparse: bool) -> int:
    """The commonest gap if nearly all are multiples of it, so that one stray time does not set the step."""
    usual = commonest(gaps)
    return usual if not sparse and np.mean(gaps % usual == 0) >= 0.8 else int(np.gcd.reduce(gaps))


def _in_months(before: np.ndarray, after: np.ndarray, sparse: bool) -> Spacing | None:
    months = (after.astype(MONTH) - before.astype(MONTH)).astype(np.int64)
    at_ends = (day_of_month(later(before, DAY)) == 1) & (day_of_month(later(after, DAY)) == 1)
    is_anchored = np.mean((day_of_month(before) == day_of_month(after)) | at_ends) >= REGULAR
    gaps = (after - before).view(np.int64)
    is_fixed = not is_anchored and not (gaps % commonest(gaps)).any()  # such as every four weeks
    if is_fixed or not months.any():
        return None
    size = _common_step(months[months > 0], sparse)
    share = float(np.mean(months == size))
    return Spacing(Frequency.of_months(size), share) if is_anchored or share >= REGULAR else None


def open_days(ticks: Ints) -> str | None:
    """The weekdays that occur, from Monday, where the data is long enough to show that others never do."""
    weekdays = np.bincount(weekday_of(ticks), minlength=7)
    days, span = "".join("1" if count else "0" for count in weekdays), ticks.max() - ticks.min()
    if days == WORKING_WEEK and span >= WEEK - 2 * DAY:
        return days
    return days if 1 < days.count("1") < 7 and span >= 3 * WEEK else None
