"""The terms that `regress` may make of a date: a holiday, or a day of every month."""

from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from tsflow.core.arrays import Bools, Floats, Ints, nearest
from tsflow.core.context import Context
from tsflow.core.frequency import DAY
from tsflow.stats.stepwise import CandidateTerms, Whitener, clipped, hurdle

_HURDLE = 2.0  # hundreds of shapes are tried, and that raises it to about 15
_OWN_DAY_HURDLE = 8.0  # a holiday is expected to move its own day
_PROMISING = 0.8  # of the hurdle, for a date's best shape on its own: the full regression may sharpen it
MOST_TERMS = 48  # tried at once, which bounds the cost; a long feast takes about ten
_REACH = 31  # days: no shape reaches further from its date
_MONTH_ANCHORS = 4


class DayShapes(NamedTuple):
    """Terms that are each one shape around one date."""

    anchors: Ints  # for each term: the row of `_distances`
    shapes: Ints  # for each term: the row of `_shapes`
    days: int  # in one period

    def terms(self, context: Context, rows: slice) -> Floats:
        """(terms, rows)."""
        if not self.anchors.size:
            return np.empty((0, len(context.times[rows])))
        return self.at(_distances(context, rows, self.days))

    def at(self, distances: Ints) -> Floats:
        table = _shapes(self.days)
        return table.take(distances[self.anchors] + table.shape[1] * self.shapes[:, None])

    def only(self, terms: Bools) -> "DayShapes":
        return self._replace(anchors=self.anchors[terms], shapes=self.shapes[terms])

    def names(self, context: Context) -> list[str]:
        names = [*context.holiday_names, *["day of month"] * _MONTH_ANCHORS]
        return [names[anchor] for anchor in self.anchors.tolist()]


class DaySearch:
    """Screens all shapes around all dates, without a column for each."""

    def __init__(self, context: Context, rows: slice, observed: Bools) -> None:
        self.context, self.observed = context, observed
        self.days = max(round(context.step_length / DAY), 1)
        self.distances = _distances(context, rows, self.days)
        self.shape = len(self.distances), _shapes(self.days).shape[1]
        self.cells = (self.distances + self.shape[1] * np.arange(self.shape[0])[:, None]).ravel()

    def _sums(self, values: Floats | Bools) -> Floats:
        """(anchors, distances)."""
        weights = np.tile(values, self.shape[0])
        return np.asarray(np.bincount(self.cells, weights, self.shape[0] * self.shape[1]), float).reshape(
            self.shape
        )

    def promising(
        self, whitener: Whitener, errors: Floats, kept: DayShapes | None = None
    ) -> tuple[DayShapes, CandidateTerms]:
        """The terms of `kept`, then the few others that the whitener's `errors` show a sign of."""
        is_hourly = self.context.is_within_day
        shapes, squares = _smoothed_shapes(self.days, 0.0 if is_hourly else whitener.rate)
        sizes, usual = self._sums(self.observed) @ squares, clipped(errors, self.observed.sum())
        variance = usual @ usual / self.observed.sum() + 1e-300
        if is_hourly:  # the errors of one day are much alike
            lasting = np.clip(usual[1:] @ usual[:-1] / (usual @ usual + 1e-300), 0.0, 0.95)
            variance *= (1 + lasting) / (1 - lasting)
        merits = (self._sums(usual) @ shapes) ** 2 / np.maximum(sizes, 1e-9) / variance
        needed = hurdle(_HURDLE, int(np.count_nonzero(sizes)))
        hurdles = np.full(merits.shape, needed)
        hurdles[: len(self.context.holiday_names), 0] = min(_OWN_DAY_HURDLE, needed)
        merits *= (merits > _PROMISING * hurdles).any(axis=1, keepdims=True)
        known = 0 if kept is None else kept.anchors.size
        if kept is not None:
            merits[kept.anchors, kept.shapes] = np.inf
        best = np.flatnonzero(merits > 2)
        best = best[np.argsort(-merits.ravel()[best], kind="stable")[: known + MOST_TERMS]]
        found = DayShapes(*np.divmod(best, merits.shape[1]), self.days)
        return found, CandidateTerms(
            found.at(self.distances).T, hurdles.ravel()[best], np.arange(best.size) < known
        )


@cache
def _smoothed_shapes(days: int, rate: float) -> tuple[Floats, Floats]:
    """(distances, shapes): what a smoothed level leaves of `_shapes`, and its square."""
    errors, levels = _shapes(days).T.copy(), np.zeros((days, len(_shapes(days))))
    for row in range(len(errors) - 1):  # the last row stands for all that is far away
        errors[row] -= levels[row % days]
        levels[row % days] += rate * errors[row]
    return errors, errors * errors


@cache
def _shapes(days: int) -> Floats:
    """(shapes, distances): the mean of each shape over a period of `days` that starts at that distance.

    Shapes are the day itself, single days within a week of it, and triangles, ramps and blocks for
    rushes, slumps and shutdowns.
    """
    offsets = np.arange(-_REACH - days, _REACH + days)[:, None]
    narrow = np.maximum(1 - np.abs(offsets - np.arange(-20, 21, 4)) / 4, 0)
    wide = np.maximum(1 - np.abs(offsets - np.arange(-12, 13, 6)) / 12, 0)
    rushes = np.where(offsets < 0, np.maximum(1 + offsets / np.array([8, 16, _REACH]), 0), 0)
    before, after = (
        (offsets < 0) & (offsets >= -np.arange(2, 15)),
        (offsets >= 0) & (offsets <= np.arange(1, 22)),
    )
    daily = np.hstack((offsets == 0, offsets == np.r_[-7:0, 1:8], narrow, wide, rushes, before, after))
    return np.lib.stride_tricks.sliding_window_view(daily, days, axis=0).mean(axis=2).T.copy()


def _distances(context: Context, rows: slice, days: int) -> Ints:
    """(anchors, rows): the column of `_shapes` for each holiday and, up to weeks, for days of the month."""
    times = context.times[rows]
    parts = [np.empty((0, times.size), np.int64) if context.holidays is None else context.holidays[rows].T]
    if times.dtype.kind == "M" and days <= 7:
        dates = times.view(np.int64) // DAY
        first = int(dates.min())
        parts.append(_month_distances(first, int(dates.max()) + 1).take(dates - first, axis=1))
    return np.clip(np.vstack(parts), -_REACH - days, _REACH).astype(np.int64) + _REACH + days


@lru_cache(maxsize=64)
def _month_distances(first: int, stop: int) -> Ints:
    """For each day: from the nearest 1st, 12th, 23rd and last weekday of a month."""
    months = np.arange(
        *np.array([first - 2 * _REACH, stop + 3 * _REACH], "datetime64[D]").astype("datetime64[M]")
    )
    starts = months.astype("datetime64[D]")
    last_weekdays = np.busday_offset(starts, -1, "forward").astype(np.int64)
    days = np.arange(first, stop)
    anchors = [*(starts.astype(np.int64) + day - 1 for day in (1, 12, 23)), last_weekdays]
    return np.array([days - nearest(dates, days) for dates in anchors])
