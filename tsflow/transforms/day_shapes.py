"""The terms that `regress` may make of a date: a holiday, or a day of every month."""

from functools import cache
from typing import NamedTuple

import numpy as np

from tsflow.core.arrays import Bools, Floats, Ints
from tsflow.core.context import Context
from tsflow.core.frequency import DAY
from tsflow.stats.stepwise import CandidateTerms, Whitener, clipped, hurdle, inflation
from tsflow.transforms.dates import MONTH_ANCHORS, month_distances

_HURDLE = 2.0  # hundreds of shapes are tried, and that raises it to about 15
_OWN_DAY_HURDLE = 8.0  # a holiday is expected to move its own day
_PROMISING = 0.8  # of the hurdle, for a date's best shape on its own: the full regression may sharpen it
MOST_TERMS = 48  # tried at once, which bounds the cost; a long feast takes about ten
_MOST_MONTH_TERMS = 24  # without holidays. More, or a second round, gained nothing on daily sales
_REACH = 31  # days: no shape reaches further from its date


class DayShapes(NamedTuple):
    """Terms that are each one shape around one date."""

    anchors: Ints  # for each term: the row of `_distances`
    shapes: Ints  # for each term: the row of `_shapes`
    days: int  # in one period

    @property
    def size(self) -> int:
        return self.anchors.size

    def terms(self, context: Context, rows: slice) -> Floats:
        """(terms, rows)."""
        return self.at(_distances(context, rows, self.days))

    def at(self, distances: Ints) -> Floats:
        table = _shapes(self.days)
        return table.take(distances[self.anchors] + table.shape[1] * self.shapes[:, None])

    def only(self, terms: Bools) -> "DayShapes":
        return self._replace(anchors=self.anchors[terms], shapes=self.shapes[terms])

    def names(self, context: Context) -> list[str]:
        names = [*context.holiday_names, *["day of month"] * MONTH_ANCHORS]
        return [names[anchor] for anchor in self.anchors.tolist()]


class DaySearch:
    """Screens all shapes around all dates, without a column for each."""

    def __init__(self, context: Context, rows: slice, whitener: Whitener) -> None:
        self.context, self.count = context, int(np.count_nonzero(whitener.observed))
        self.days = max(round(context.step_length / DAY), 1)
        self.distances = _distances(context, rows, self.days)
        self.shapes, squares = _smoothed_shapes(self.days, 0.0 if context.is_within_day else whitener.rate)
        self.sizes = self._sums(whitener.observed) @ squares
        needed = hurdle(_HURDLE, int(np.count_nonzero(self.sizes)))
        self.hurdles = np.full(self.sizes.shape, needed)
        self.hurdles[: len(context.holiday_names), 0] = min(_OWN_DAY_HURDLE, needed)

    def _sums(self, values: Floats | Bools) -> Floats:
        """(anchors, distances)."""
        sums = [np.bincount(distances, values, len(self.shapes)) for distances in self.distances]
        return np.array(sums, np.float64).reshape(-1, len(self.shapes))

    def promising(self, errors: Floats, kept: DayShapes | None = None) -> tuple[DayShapes, CandidateTerms]:
        """The terms of `kept`, then the few others that the whitener's `errors` show a sign of."""
        usual = clipped(errors, self.count)
        squares = usual @ usual + 1e-300
        if self.context.is_within_day:  # the errors of one day are much alike
            squares *= inflation(usual[1:] @ usual[:-1] / squares, 0.95)
        merits = (
            (self._sums(usual) @ self.shapes) ** 2 / np.maximum(self.sizes, 1e-9) / (squares / self.count)
        )
        merits *= (merits > _PROMISING * self.hurdles).any(axis=1, keepdims=True)
        known = 0 if kept is None else kept.size
        if kept is not None:
            merits[kept.anchors, kept.shapes] = np.inf
        best, most = (
            np.flatnonzero(merits > 2),
            MOST_TERMS if self.context.holiday_names else _MOST_MONTH_TERMS,
        )
        best = best[np.argsort(-merits.ravel()[best], kind="stable")[: known + most]]
        found = DayShapes(*np.divmod(best, merits.shape[1]), self.days)
        initial = np.arange(best.size) < known
        return found, CandidateTerms(found.at(self.distances), self.hurdles.ravel()[best], initial)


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
    has_months = times.dtype.kind == "M" and days <= 7
    distances = month_distances(times) if has_months else np.empty((0, times.size), np.int64)
    if context.holidays is not None:
        distances = np.concatenate((context.holidays[rows].T.clip(-_REACH - days, _REACH), distances))
    return distances + (_REACH + days)
