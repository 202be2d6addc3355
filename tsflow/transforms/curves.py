"""The terms that `regress` chooses among: curves of the regressors, and days around holidays."""

import math
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from tsflow.core.arrays import Bools, Floats, Ints, nearest
from tsflow.core.context import Context
from tsflow.core.frequency import DAY, season_length
from tsflow.stats.stepwise import Design, Smoother

# A hurdle is the squared t statistic that a term needs, plus twice the logarithm of how many like it are
# tried. These were chosen by adding irrelevant regressors to M3's training parts.
_LINE_HURDLE, _CURVE_HURDLE, _DAY_HURDLE = 4.0, 8.0, 2.0
_SLOW_DOUBT = 1.5
_ROWS_A_KNOT, _CROSSINGS_A_KNOT, _MOST_KNOTS = 25, 5, 7
_REACH = 31  # days: no shape reaches further from its date
_OWN_DAY_HURDLE = 8.0  # a holiday is expected to move its own day
_PROMISING = 0.8  # of the hurdle, for a date's best shape on its own: the full regression may sharpen it
MOST_DAY_TERMS = 48  # tried at once, which bounds the cost; a long feast takes about ten
_MONTH_ANCHORS = 4


class Curves(NamedTuple):
    """Terms `max(input, knot)`, of the standardised regressors, their last values and their squares."""

    columns: Ints  # the regressors that move, without those that repeat another in other units
    centres: Floats
    spreads: Floats
    limits: Floats  # (2, columns): the range seen, past which a square grows no more
    inputs: Ints  # for each term
    knots: Floats  # -inf for a straight line

    def matrix(self, context: Context, rows: slice) -> Floats:
        x = (context.regressors[rows].take(self.columns, axis=1) - self.centres) / self.spreads
        inputs = np.hstack((x, _lagged(x, context), np.clip(x, *self.limits) ** 2))
        return np.maximum(inputs.take(self.inputs, axis=1), self.knots)

    def only(self, terms: Bools) -> "Curves":
        return self._replace(inputs=self.inputs[terms], knots=self.knots[terms])

    def names(self, context: Context) -> list[str]:
        names = (context.regressor_names[self.columns[i % self.columns.size]] for i in self.inputs.tolist())
        return [context.sources.get(name, name) for name in names]


def _lagged(x: Floats, context: Context) -> Floats:
    """The value before or, within a day, the mean of the last cycle: buildings take hours to warm."""
    window = season_length(context.periods) if context.is_within_day else 1
    totals = np.concatenate((np.repeat(x[:1], window + 1, axis=0), x[:-1])).cumsum(axis=0)
    return (totals[window:] - totals[:-window]) / window


def regressor_curves(context: Context, rows: slice, observed: Bools) -> tuple[Curves, Design]:
    seen = np.ascontiguousarray(context.regressors[rows][observed].T)
    ordered, n = np.sort(seen, axis=1), seen.shape[1]
    centres = seen.sum(axis=1) / n
    seen -= centres[:, None]
    products = seen @ seen.T
    squares = products.diagonal()
    is_twin = np.tril(products**2 > (1 - 1e-9) * np.outer(squares, squares), -1).any(axis=1)
    columns = np.flatnonzero((ordered[:, -1] > ordered[:, 0]) & ~is_twin)
    seen, ordered, centres, squares = seen[columns], ordered[columns], centres[columns], squares[columns]
    spreads, count = np.sqrt(squares / n), columns.size
    crossings = np.count_nonzero((seen[:, 1:] > 0) != (seen[:, :-1] > 0), axis=1)
    distinct = (ordered[:, 1:] > ordered[:, :-1]).sum(axis=1) + 1
    scaled = (ordered - centres[:, None]) / spreads[:, None]
    inputs, knots = [*range(count)], [-math.inf] * count
    # A curve of a column that seldom crosses its mean is only a curve of time.
    for column in np.flatnonzero(crossings >= _CROSSINGS_A_KNOT * 2).tolist():
        number = min(n // _ROWS_A_KNOT, crossings[column] // _CROSSINGS_A_KNOT, _MOST_KNOTS)
        quantiles = scaled[column, np.arange(1, number + 1) * n // (number + 1)]
        inner = sorted(set(quantiles.tolist())) if distinct[column] > _MOST_KNOTS else []
        straight = [column + count, column + 2 * count] if distinct[column] > 2 else [column + count]
        bent = [column, column + count] if context.is_within_day else [column]
        inputs += [*straight, *(one for one in bent for _ in inner)]
        knots += [-math.inf] * len(straight) + inner * len(bent)
    curves = Curves(columns, centres, spreads, scaled[:, [0, -1]].T, np.array(inputs, int), np.array(knots))
    hurdles = np.full(len(inputs), _hurdle(_CURVE_HURDLE, len(inputs) - count))
    hurdles[:count] = _hurdle(_LINE_HURDLE, count) * _drift_doubts(seen, crossings)
    is_initial = (np.arange(len(inputs)) < count) & (3 * count < n)
    return curves, Design(curves.matrix(context, rows), hurdles, is_initial)


def _drift_doubts(columns: Floats, crossings: Ints) -> Floats:
    """A slow column may follow a trend by chance, and the more easily the smoother its changes are."""
    changes = np.diff(columns, axis=1)
    lasting = np.einsum("kt,kt->k", changes[:, 1:], changes[:, :-1]) / np.einsum("kt,kt->k", changes, changes)
    lasting = np.clip(lasting, 0.0, 0.9)
    return 1 + _SLOW_DOUBT * (1 + lasting) / (1 - lasting) / (1 + (crossings / _CROSSINGS_A_KNOT) ** 2)


def _hurdle(base: float, tried: int) -> float:
    return base + 2 * math.log(max(tried, 1))


class DayShapes(NamedTuple):
    """Terms that are a shape around a date: a holiday, or a day of every month."""

    anchors: Ints  # for each term: the column of `_distances`
    shapes: Ints  # for each term: the column of `_shapes`
    days: int  # in one period

    def matrix(self, context: Context, rows: slice) -> Floats:
        if not self.anchors.size:
            return np.empty((len(context.times[rows]), 0))
        return _shapes(self.days)[
            _distances(context, rows, self.days).take(self.anchors, axis=1), self.shapes
        ]

    def only(self, terms: Bools) -> "DayShapes":
        return self._replace(anchors=self.anchors[terms], shapes=self.shapes[terms])

    def names(self, context: Context) -> list[str]:
        names = [*context.holiday_names, *["day of month"] * _MONTH_ANCHORS]
        return [names[anchor] for anchor in self.anchors.tolist()]


def day_shapes(
    context: Context, rows: slice, smoother: Smoother, errors: Floats, kept: DayShapes | None = None
) -> tuple[DayShapes, Design]:
    """Of all shapes around all dates, the few that the smoother's `errors` show a sign of, after `kept`."""
    days, best, hurdle = max(round(context.step_length / DAY), 1), np.empty(0, np.int64), 0.0
    shapes, observed = (
        _smoothed_shapes(days, 0.0 if context.is_within_day else smoother.rate),
        smoother.observed,
    )
    if context.step_length and (distances := _distances(context, rows, days)[observed]).size:
        errors, anchors = errors[observed], distances.shape[1]
        cells = (distances + len(shapes) * np.arange(anchors)).ravel()
        sums, counts = (
            np.bincount(cells, weights, len(shapes) * anchors).reshape(anchors, -1)
            for weights in (np.repeat(errors, anchors), None)
        )
        sizes = counts @ shapes**2
        variance = math.pi / 2 * np.abs(errors).mean() ** 2 + 1e-300
        merits = (sums @ shapes) ** 2 / np.maximum(sizes, 1e-9) / variance
        hurdle = _hurdle(_DAY_HURDLE, np.count_nonzero(sizes))
        merits *= merits.max(axis=1, keepdims=True) > _PROMISING * hurdle
        if kept is not None:
            merits[kept.anchors, kept.shapes] = np.inf
        count = min(MOST_DAY_TERMS + np.isinf(merits).sum(), np.count_nonzero(merits > 2))
        best = np.argsort(-merits, axis=None, kind="stable")[:count] if count else best
    anchors, kinds = np.divmod(best, shapes.shape[1])
    found, is_own_day = DayShapes(anchors, kinds, days), (kinds == 0) & (anchors < len(context.holiday_names))
    hurdles = np.where(is_own_day, min(_OWN_DAY_HURDLE, hurdle), hurdle)
    initial = np.arange(best.size) < (0 if kept is None else kept.anchors.size)
    return found, Design(found.matrix(context, rows), hurdles, initial)


@cache
def _smoothed_shapes(days: int, rate: float) -> Floats:
    """What a smoothed level leaves of `_shapes`."""
    errors, levels = _shapes(days).copy(), np.zeros((days, _shapes(days).shape[1]))
    for row in range(len(errors) - 1):  # the last row stands for all that is far away
        errors[row] -= levels[row % days]
        levels[row % days] += rate * errors[row]
    return errors


@cache
def _shapes(days: int) -> Floats:
    """(distances, shapes): the mean of each shape over a period of `days` that starts at that distance.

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
    return np.lib.stride_tricks.sliding_window_view(daily, days, axis=0).mean(axis=2)


def _distances(context: Context, rows: slice, days: int) -> Ints:
    """(rows, anchors): the row of `_shapes` for each holiday and, up to weeks, for days of the month."""
    parts = [np.empty((len(context.times[rows]), 0), np.int64)]
    if context.holidays is not None:
        parts.append(context.holidays[rows])
    if days <= 7:
        dates = context.times[rows].astype("datetime64[D]").astype(np.int64)
        first = int(dates.min())
        parts.append(_month_distances(first, int(dates.max()) + 1)[dates - first])
    return np.clip(np.hstack(parts), -_REACH - days, _REACH) + _REACH + days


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
    return np.column_stack([days - nearest(dates, days) for dates in anchors])
