"""The terms that `regress` may make of a regressor: a line, its last value, a square and bends."""

import math
from typing import NamedTuple

import numpy as np

from tsflow.core.arrays import Bools, Floats, Ints
from tsflow.core.context import HOLIDAY, Context
from tsflow.core.frequency import season_length
from tsflow.stats.means import count_by_row
from tsflow.stats.stepwise import CandidateTerms, Whitener, hurdle, inflation

# These were chosen by adding irrelevant regressors to M3's training parts.
_LINE_HURDLE, _CURVE_HURDLE = 4.0, 8.0  # squared t statistics, before the allowance for many terms
_SLOW_DOUBT = 2.5  # the most that a random walk's hurdle rises by, as a share
_FLAG_SHARE = 0.6  # of the hurdle: a flag cannot leave its range, so a false effect does little harm
# A bend needs points on both sides, from several passes of the regressor through its mean.
_ROWS_A_KNOT, _CROSSINGS_A_KNOT, _MOST_KNOTS = 25, 5, 7


class Curves(NamedTuple):
    """Terms `max(input, knot)`, of the standardised regressors, their last values and their squares."""

    columns: Ints  # the regressors that are used
    centres: Floats
    spreads: Floats
    limits: Floats  # (2, columns): the range seen, past which a square grows no more
    inputs: Ints  # for each term: its place among the columns, then their last values, then their squares
    knots: Floats  # -inf for a straight line

    @property
    def size(self) -> int:
        return self.knots.size

    def terms(self, context: Context, rows: slice) -> Floats:
        """(terms, rows)."""
        x = (_values(context, rows)[self.columns] - self.centres[:, None]) / self.spreads[:, None]
        if max(self.inputs.tolist(), default=-1) >= len(x):
            x = np.concatenate((x, _lagged(x, context), x.clip(*self.limits[:, :, None]) ** 2))
        return np.maximum(x[self.inputs], self.knots[:, None])

    def only(self, terms: Bools) -> "Curves":
        return self._replace(inputs=self.inputs[terms], knots=self.knots[terms])

    def names(self, context: Context) -> list[str]:
        names = [context.regressor_names[column] for column in self.columns.tolist()]
        drivers = [context.sources.get(name, name) for name in names]
        return [drivers[i % len(drivers)] for i in self.inputs.tolist()]


_NO_CURVES = Curves(
    np.empty(0, int), np.empty(0), np.empty(0), np.empty((2, 0)), np.empty(0, int), np.empty(0)
)


def _values(context: Context, rows: slice) -> Floats:
    """(regressors, rows). The flag of weekend holidays becomes that of all holidays.

    Else it would take the effect of a Christmas that fell on a Sunday, and miss the next one on a Monday.
    """
    values = context.regressors[rows].T.copy()
    if flags := _holiday_flags(context):
        values[flags[1]] += values[flags[0]]
    return values


def _holiday_flags(context: Context) -> list[int]:
    """The columns for holidays on weekdays and on weekends, if there are both."""
    names, wanted = context.regressor_names, (HOLIDAY, f"{HOLIDAY}_weekend")
    is_there = context.holidays is not None and set(wanted) <= set(names)
    return [names.index(name) for name in wanted] if is_there else []


def _lagged(x: Floats, context: Context) -> Floats:
    """The value before or, within a day, the mean of the last cycle: buildings take hours to warm."""
    if not context.is_within_day:
        return np.concatenate((x[:, :1], x[:, :-1]), axis=1)
    window = season_length(context.periods)
    totals = np.hstack((np.repeat(x[:, :1], window + 1, axis=1), x[:, :-1])).cumsum(axis=1)
    return (totals[:, window:] - totals[:, :-window]) / window


def regressor_curves(
    context: Context, rows: slice, whitener: Whitener, target: Floats
) -> tuple[Curves, CandidateTerms]:
    observed = whitener.observed
    if not context.regressor_names:
        return _NO_CURVES, CandidateTerms(np.empty((0, observed.size)), np.empty(0), np.empty(0, bool))
    values = _values(context, rows)
    seen = values.compress(observed, axis=1)
    columns = _distinct_columns(seen)
    flags = _holiday_flags(context)
    if flags and set(flags) <= set(columns):  # together they would single out weekends: the better one stays
        errors = whitener.errors(np.vstack((values[flags], target)))
        fits = (errors[:2] @ errors[2]) ** 2 / (errors[:2] ** 2).sum(axis=1)
        columns = columns[columns != flags[fits.argmin()]]
    seen = seen[columns]
    (count, n), ordered = seen.shape, np.sort(seen, axis=1)
    centres = seen.sum(axis=1) / n
    seen -= centres[:, None]
    spreads = np.sqrt(np.vecdot(seen, seen) / n)
    crossings, distinct = _changes(seen > 0), _changes(ordered) + 1
    scaled = (ordered - centres[:, None]) / spreads[:, None]
    inputs, knots = [*range(count)], [-math.inf] * count
    # Bends in a column that seldom crosses its mean would only follow the trend.
    for column in np.flatnonzero(crossings >= _CROSSINGS_A_KNOT * 2).tolist():
        number = min(n // _ROWS_A_KNOT, crossings[column] // _CROSSINGS_A_KNOT, _MOST_KNOTS)
        quantiles = scaled[column, np.arange(1, number + 1) * n // (number + 1)]
        inner = sorted(set(quantiles.tolist())) if distinct[column] > _MOST_KNOTS else []
        straight = [column + count, column + 2 * count] if distinct[column] > 2 else [column + count]
        bent = [column, column + count] if context.is_within_day else [column]
        inputs += [*straight, *(one for one in bent for _ in inner)]
        knots += [-math.inf] * len(straight) + inner * len(bent)
    curves = Curves(columns, centres, spreads, scaled[:, [0, -1]].T, np.array(inputs, int), np.array(knots))
    hurdles = np.full(len(inputs), hurdle(_CURVE_HURDLE, len(inputs) - count))
    hurdles[:count] = hurdle(_LINE_HURDLE, count) * _drift_doubts(seen, crossings)
    hurdles[:count] *= np.where(distinct == 2, _FLAG_SHARE, 1.0)
    is_initial = (np.arange(len(inputs)) < count) & (3 * count < n)
    return curves, CandidateTerms(curves.terms(context, rows), hurdles, is_initial)


def _distinct_columns(seen: Floats) -> Ints:
    """The regressors that move, without those that repeat an earlier one in other units."""
    moves = seen - seen[:, :1]  # exactly zero for a constant, which its mean need not leave
    moves -= moves.sum(axis=1, keepdims=True) / seen.shape[1]
    products = moves @ moves.T
    squares = products.diagonal()
    first_twins = (products**2 > (1 - 1e-9) * squares * squares[:, None]).argmax(axis=1)
    return np.flatnonzero((squares > 0) & (first_twins == np.arange(len(seen))))


def _changes(rows: Floats | Bools) -> Ints:
    """How often each row differs from the step before."""
    return count_by_row(rows[:, 1:] != rows[:, :-1])


def _drift_doubts(columns: Floats, crossings: Ints) -> Floats:
    """A slow column may follow a trend by chance, and the more easily the smoother its changes are."""
    steps = columns[:, 1:] - columns[:, :-1]
    lasting = np.vecdot(steps[:, 1:], steps[:, :-1]) / np.vecdot(steps, steps)
    # Rare jumps, as of a price, date an effect.
    moving = np.minimum(2 * _changes(columns) / steps.shape[1], 1.0)
    slow = 1 / (1 + (crossings / _CROSSINGS_A_KNOT) ** 2)
    return 1 + _SLOW_DOUBT * slow * moving * inflation(lasting, 0.9)
