"""Zeros that say nothing of demand: closed periods, the times before a launch and after sales stopped."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from tsflow.core.arrays import Bools, Floats, Ints
from tsflow.core.context import Context
from tsflow.core.forecast import Forecast
from tsflow.core.frequency import DAY
from tsflow.stats.means import count_by_row, phases_of
from tsflow.transforms.base import UNCHANGED, FittedTransform, Screen
from tsflow.transforms.dates import phases_by_date

_ALWAYS = 0.97  # of a group's values: one odd Sunday in a year does not make a shop open on Sundays
_CYCLES = 52  # the latest, which tell whether a phase is closed now
# The chance that zeros would fall like this at random. Two years of an off-season must be enough for a phase.
_CHANCE, _PHASE_CHANCE = 0.001, 0.02
# Until sales are steady, the zeros before a launch usefully damp a first burst, as car parts showed.
_STEADY_POINTS, _STEADY_ZEROS = 6, 0.1
_NEVER_SOLD = 4  # times the least silence: a year of months
_LEAST_STOP = {"day": 21, "business day": 15, "week": 4}  # periods; a shorter silence may be a stock-out


class Closures(Screen):
    """Forecasts zero where it has always been zero, and keeps those zeros from the model."""

    name = "closures"

    def fit(self, y: Floats, context: Context) -> FittedTransform:
        if np.count_nonzero(y) > y.size - 2 and not context.closed_values:  # one zero makes no rule
            return UNCHANGED
        zero, closed = y == 0, np.zeros(len(context.times), bool)
        judged = ~np.isnan(y)  # the points that no closure has explained yet
        if not (judged & ~zero).any():  # a learner may lend a new item sales, but not for ever
            is_silent = (count := int(zero.sum())) >= _NEVER_SOLD * _least_stop(context)
            return FittedClosures(closed, np.zeros(y.size, bool), count) if is_silent else UNCHANGED
        for rows in _closed_values(zero, judged, context):
            closed |= rows
            judged &= ~rows[: y.size]
        launch, silent, hidden = np.empty(0, np.int64), 0, np.zeros(y.size, bool)
        if np.count_nonzero(zero & judged) > 1:
            launch, stop = _launch_and_stop(zero, np.flatnonzero(judged), context)
            judged[launch], judged[stop], silent = False, False, stop.size
            for groups, first, is_yearly in _phases(y.size, context):
                rows = _closed_groups(groups, zero, judged, first)
                if is_yearly and rows.any():
                    rows, off_season = _whole_off_seasons(rows, groups, zero, judged)
                    hidden |= off_season
                closed |= rows
                judged &= ~rows[: y.size]
        hidden |= closed[: y.size] & zero
        hidden[launch] = True
        return FittedClosures(closed, hidden, silent) if silent or hidden.any() or closed.any() else UNCHANGED


class FittedClosures(FittedTransform):
    """The closed periods of the training part and the horizon, and for how long nothing has sold."""

    def __init__(self, closed: Bools, hidden: Bools, silent: int) -> None:
        self.closed, self.hidden, self.silent = closed, hidden, silent
        self.spec = "sales stopped" if silent else "closures" if closed.any() else "the launch"

    def apply(self, y: Floats, context: Context) -> Floats:
        return np.where(self.hidden, np.nan, y)

    def undo(self, forecast: Forecast, y: Floats, context: Context) -> Forecast:
        if self.silent:  # it may yet come back, so some spread stays: the less, the longer the silence
            forecast = forecast.affine(1.0, -forecast.point).affine(1 / self.silent, 0.0)
        closed = self.closed[y.size : y.size + forecast.point.size]
        return forecast.affine(np.where(closed, 0.0, 1.0), 0.0) if closed.any() else forecast

    def undo_fitted(self, fitted: Floats, y: Floats, context: Context) -> Floats:
        return np.where(self.closed[: y.size], 0.0, fitted)


def _is_closed(zeros: Any, counts: Any, other_zeros: float, others: float, *, chance: float) -> Any:
    """Whether so many zeros among `counts` values are less likely than `chance`, at the others' rate."""
    rate, sales = (other_zeros + 0.5) / (others + 1), counts - zeros
    is_rare = zeros * math.log(rate) + sales * np.log(np.maximum(counts, 1)) < math.log(chance)
    return is_rare & ((sales == 0) | (rate < _STEADY_ZEROS))  # among slow sales, a rare one is no slip


def _closed_values(zero: Bools, judged: Bools, context: Context) -> Iterator[Bools]:
    """The rows of each regressor value that has always meant zero, the commonest first."""
    n, names = zero.size, context.regressor_names
    for name, value in context.closed_values:  # the other series tell, unless this one has sold at it
        if name in names:
            rows = context.regressors[:, names.index(name)] == value
            if np.count_nonzero(zero & rows[:n]) >= _ALWAYS * np.count_nonzero(judged & rows[:n]):
                yield rows
    if not names or np.count_nonzero(zero & judged) < 2:
        return
    columns = np.ascontiguousarray(context.regressors.T)
    at_zeros = columns[:, :n].compress(zero, axis=1)
    groups = np.vstack([columns == ends[:, None] for ends in (at_zeros.min(axis=1), at_zeros.max(axis=1))])
    zeros, counts = (count_by_row(groups[:, :n] & rows) for rows in (zero, judged))
    for group in sorted(np.flatnonzero(zeros >= _ALWAYS * counts).tolist(), key=lambda group: -zeros[group]):
        inside, outside = judged & groups[group, :n], judged & ~groups[group, :n]
        tallies = [int(np.count_nonzero(rows)) for rows in (zero & inside, inside, zero & outside, outside)]
        if tallies[0] >= 2 and _is_closed(*tallies, chance=_CHANCE / len(columns)):
            yield groups[group]  # the caller takes these rows out of `judged`


def _phases(n: int, context: Context) -> Iterator[tuple[Ints, int, bool]]:
    """Each row's group or -1, the first row that counts, and whether the groups are times of the year."""
    for period in context.rhythms:
        if period > n:
            break
        if context.is_year_of_days(period):
            yield phases_by_date(context.times), 0, True
        else:
            phases = phases_of(len(context.times), period)
            yield phases, max(n - int(_CYCLES * period), 0), period >= 12 and not context.is_within_day
    if context.holidays is not None and context.step_length <= DAY:
        is_on = context.holidays == 0
        yield np.where(is_on.any(axis=1), is_on.argmax(axis=1), -1), 0, False


def _closed_groups(groups: Ints, zero: Bools, judged: Bools, first: int) -> Bools:
    """The rows of the groups that have always been zero."""
    counted = np.flatnonzero(judged[first:]) + first
    own, size = groups[counted] + 1, int(groups.max()) + 2
    zeros, counts = np.bincount(own, zero[counted], size), np.bincount(own, minlength=size)
    always = (zeros >= _ALWAYS * counts) & (zeros > 0)
    always[0] = False
    if not always.any():
        return np.zeros(groups.size, bool)
    others = zeros[~always].sum(), counts[~always].sum()
    # Benjamini and Hochberg's allowance for many tests: the more groups look closed, the less it is chance.
    always &= zeros >= 2
    share = max(always.sum(), 1) / max((counts >= 2).sum(), 1)
    return (always & _is_closed(zeros, counts, *others, chance=_PHASE_CHANCE * share))[groups + 1]


def _whole_off_seasons(closed: Bools, groups: Ints, zero: Bools, judged: Bools) -> tuple[Bools, Bools]:
    """The closed rows and the hidden ones. An off-season's ends move from year to year, or were seen once."""
    runs = np.cumsum(judged & ~zero)
    hidden = zero & np.isin(runs, runs[closed[: zero.size] & zero])
    if (zero & judged & ~hidden).sum() > (1 - _ALWAYS) * judged.sum():  # zeros are common in season too
        return closed, np.zeros(zero.size, bool)
    past = groups[: zero.size]
    return closed | np.isin(groups, past[hidden]) & ~np.isin(groups, past[judged & ~zero]), hidden


def _least_stop(context: Context) -> int:
    """The zeros in a row from which sales may have stopped: within a day, a whole cycle."""
    return _LEAST_STOP.get(context.unit, round(max((3, *context.rhythms))) if context.is_within_day else 3)


def _launch_and_stop(zero: Bools, at: Ints, context: Context) -> tuple[Ints, Ints]:
    """Of the points `at`: those before sales began, and those since they stopped."""
    launch, stop = _silence(zero[at], at, context), at.size - _silence(zero[at[::-1]], at[::-1], context)
    selling = zero[at[launch:stop]]
    is_launch = launch and selling.size >= _STEADY_POINTS and selling.mean() <= _STEADY_ZEROS
    return at[: launch if is_launch else 0], at[stop:]


def _silence(zero: Bools, at: Ints, context: Context) -> int:
    """How many zeros the values begin with, if that is neither chance, nor a season, nor seen before."""
    length = int(zero.argmin()) if zero.size else 0
    cycle = round(max(context.rhythms, default=0))
    if length < (least := _least_stop(context)):
        return 0
    sales = np.flatnonzero(~zero)
    others, surprises = zero.size - length, length
    if cycle:  # zeros where the next cycle in has zeros too are an off-season
        nearest = at[max(length - cycle, 0) : length]
        mirrored = nearest + cycle * np.sign(at[length] - at[0])
        if np.isin(mirrored, at[length:][zero[length:]]).any():
            surprises = int(np.isin(mirrored, at[sales]).sum())
    is_rare = surprises * math.log((others - sales.size + 0.5) / (others + 1)) < math.log(_CHANCE)
    is_new = length > 1.5 * (np.diff(sales).max(initial=1) - 1)
    return length if surprises >= least and is_rare and is_new else 0
