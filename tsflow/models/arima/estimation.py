"""Searching and estimating an ARIMA model, at a cost that stays bounded on long series."""

import itertools
from typing import NamedTuple

import numpy as np

from tsflow.core.arrays import Floats, Ints
from tsflow.core.context import Context
from tsflow.core.errors import FitError
from tsflow.models.arima.likelihood import Form, Likelihood
from tsflow.models.arima.search import OrderSearch
from tsflow.models.arima.structure import (
    LONGEST_JOINT_PERIOD,
    RECENT,
    SHORT,
    Orders,
    Structure,
    choose_structure,
    independent_terms,
)
from tsflow.stats.means import fill_seasonal
from tsflow.transforms.gaps import trailing_gap

_AUTOMATIC_WINDOW = 5000  # points that estimate a searched form
_ITERATION_NANOSECONDS = 3e7  # what one iteration on a long series may cost, roughly
_FEW_TERMS = 4  # more regression terms than this are held fixed during the search
_POINTS_PER_LAG = 25  # without a season; chosen on M3's training parts
_TOLERANCE, _ITERATIONS = 1e-6, 200  # of the final estimate, which then agrees with other software's
_STALLED = 0.01  # a fit that stopped with less deviance than this to gain has converged for any purpose
# Where AR and MA parts meet, the likelihood has several peaks. These are first partials to climb from.
_RESTARTS = ((-0.9, -0.7), (0.9, 0.7), (-0.5, 0.5), (0.3, -0.8), (-0.6, -0.9))


class ArimaEstimate(NamedTuple):
    """An ARIMA model with its parameters, apart from any series."""

    structure: Structure
    form: Form  # without regression terms
    coefficients: Floats  # of the lag polynomials, so with AR signs reversed
    slopes: Floats  # of the regression terms, in units of the scaled series
    estimated: Ints  # the terms that the likelihood estimated
    dropped: Ints  # the terms that the data cannot tell from others; their slopes are zero
    window: slice  # the points that it was estimated on
    converged: bool


def _likelihood(rows: Floats, structure: Structure, gaps: bool) -> Likelihood:
    if gaps:
        return Likelihood(np.ascontiguousarray(rows), structure.period, structure.differences)
    return Likelihood(np.ascontiguousarray(structure.differenced(rows)), structure.period)


def estimate_arima(
    y: Floats, context: Context, orders: Orders, criterion: str, exhaustive: bool
) -> ArimaEstimate:
    missing = np.isnan(y)
    observed = y.size - int(np.count_nonzero(missing))
    if missing[-1]:
        y = y[: -trailing_gap(y)]
    structure, held = choose_structure(y, context, orders, observed)
    needed = structure.consumed + sum(order or 0 for order in orders.lags) + structure.constant
    if observed < needed + (needed > structure.constant):
        raise FitError(f"these orders need {needed + 1} observed points, and the series has {observed}")

    window = _window(y, structure, orders, observed)
    terms = structure.terms(context, window.start, window.stop)
    target = (y[window] - structure.shift) / structure.scale
    gaps = observed < y.size and bool(missing[window].any())
    count = (int(np.count_nonzero(~missing[window])) if gaps else target.size) - structure.consumed
    slopes, estimated, dropped = _sort_terms(
        target, terms, structure, held, count + structure.consumed - needed
    )
    if held:
        target = target - slopes @ terms
    rows = np.concatenate((target[None], terms[estimated]))
    likelihood = _likelihood(rows, structure, gaps)

    optional = _constant_is_optional(orders, structure, count, context.has_true_zero)
    ceilings = zip(orders.lags, _highest_orders(structure, count, exhaustive), strict=True)
    lowest = (*(order or 0 for order in orders.lags), len(estimated) - optional)
    highest = (*(most if order is None else order for order, most in ceilings), len(estimated))
    if lowest == highest:
        form, partials = lowest, np.zeros(sum(lowest))
    elif len(estimated) <= _FEW_TERMS and target.size <= RECENT and not (gaps and structure.period > 12):
        form, partials = OrderSearch(likelihood, lowest, highest, criterion).run(exhaustive)[:2]
    else:
        abridged, held_slopes = _abridge(likelihood, rows, structure)
        lowest, highest = ((*limit[:4], limit[4] - held_slopes.size) for limit in (lowest, highest))
        form, partials = OrderSearch(abridged, lowest, highest, criterion).run(exhaustive)[:2]
        form, partials = (
            (*form[:4], form[4] + held_slopes.size),
            np.insert(partials, sum(form[:4]), held_slopes),
        )
    if orders.p is not None and orders.q is not None:
        partials = _best_start(likelihood, form, partials)
    peak = likelihood.climb(form, partials, _TOLERANCE, _ITERATIONS)

    if form[4] < len(estimated):
        structure, slopes, estimated = structure._replace(constant=False), slopes[:-1], estimated[:-1]
    arma = sum(form[:4])
    slopes[estimated], converged = peak.coefficients[arma:], peak.gain_left < _STALLED
    return ArimaEstimate(
        structure, (*form[:4], 0), peak.coefficients[:arma], slopes, estimated, dropped, window, converged
    )


def _window(y: Floats, structure: Structure, orders: Orders, observed: int) -> slice:
    """The last points: as many as the budget pays for, and never fewer than the model needs."""
    if observed <= RECENT:
        return slice(0, y.size)
    p, q, seasonal_p, seasonal_q = (2 if order is None else order for order in orders.lags)
    state = max(p + seasonal_p * structure.period + structure.consumed, q + seasonal_q * structure.period)
    terms = len(structure.term_names())
    row_cost = 8 + state / 3
    filter_cost = row_cost if observed == y.size else row_cost + state**2 / 8
    point_cost = (1 + p + q + seasonal_p + seasonal_q) * filter_cost + terms * (row_cost + terms / 8)
    wanted = _ITERATION_NANOSECONDS / point_cost
    if orders.is_automatic and not structure.regressors:
        wanted = min(wanted, _AUTOMATIC_WINDOW)
    cycles = [
        2 * wave.period for wave in structure.waves if wave.period <= LONGEST_JOINT_PERIOD or orders.harmonics
    ]
    wanted = int(max(wanted, RECENT, 4 * state, *cycles))
    return slice(int(np.flatnonzero(~np.isnan(y))[-min(wanted, observed)]), y.size)


def _sort_terms(
    target: Floats, terms: Floats, structure: Structure, held: list[float], spare: int
) -> tuple[Floats, Ints, Ints]:
    """The slopes that are known, the terms to estimate, and the terms to drop."""
    slopes, candidates = np.zeros(len(terms)), np.arange(len(terms))
    if len(terms) == structure.constant:
        return slopes, candidates, candidates[:0]
    fixed = candidates[len(terms) - structure.constant - len(held) : len(terms) - structure.constant]
    slopes[fixed], candidates = held, np.delete(candidates, fixed)
    rows = np.concatenate((target[None], terms[candidates]))
    if np.isnan(target).any():
        likelihood = Likelihood(rows, structure.period, structure.differences)
        predictions, variances, _ = likelihood.predict((0,) * 5, np.empty(0))
        errors = (rows - predictions)[:, np.isfinite(variances + target)]
    else:
        errors = structure.differenced(rows)
    most = structure.constant + max(spare - 2, 0)
    kept = independent_terms(errors[1:], np.abs(rows[1:]).max(axis=1), structure.constant, most)
    return slopes, candidates[kept], np.delete(candidates, kept)


def _constant_is_optional(orders: Orders, structure: Structure, count: int, has_true_zero: bool) -> bool:
    if orders.constant is not None or not orders.is_automatic or not structure.constant:
        return False
    if structure.consumed:
        # On few points KPSS asks for a difference only if there is a trend, and AICc is too weak to see it.
        return count >= SHORT or structure.period > 1 or orders.d is not None
    return has_true_zero and count >= 10 and not (structure.regressors or structure.waves)


def _highest_orders(structure: Structure, count: int, exhaustive: bool) -> tuple[int, int, int, int]:
    """Of p, q, P and Q, where they are searched."""
    period, plain = structure.period, min(5, count // 3)
    if period > 1:
        plain, seasonal = min(plain, period - 1), min(2, (count + period) // (3 * period))
        return plain, plain, seasonal, seasonal
    if exhaustive:
        return plain, plain, 0, 0
    # Lags fitted to a short series forecast worse than none, but for one to go with a mean or with d = 2.
    earned = count // _POINTS_PER_LAG
    return min(plain, max(earned, structure.d == 0)), min(plain, max(earned, structure.d >= 2)), 0, 0


def _abridge(likelihood: Likelihood, rows: Floats, structure: Structure) -> tuple[Likelihood, Floats]:
    """The last points alone, with the regression terms held at these slopes and dear gaps filled."""
    terms = len(rows) - 1
    held = terms - structure.constant
    # An AR(1) takes up most of the errors' dependence.
    slopes = likelihood.climb((1, 0, 0, 0, terms), np.zeros(terms + 1), 0.1, 10).partials[1 : held + 1]
    rest = rows[0] - slopes @ rows[1 : held + 1]
    gaps = likelihood.differences.size > 0
    if gaps and structure.period > 12:
        rest, gaps = fill_seasonal(rest, (structure.period,)), False
    start = np.flatnonzero(~np.isnan(rest))[-max(RECENT, 4 * structure.period) :][0]
    return _likelihood(np.concatenate((rest[None], rows[held + 1 :]))[:, start:], structure, gaps), slopes


def _best_start(likelihood: Likelihood, form: Form, partials: Floats) -> Floats:
    """The highest of several peaks. A search needs none of this: each form starts from its neighbour."""
    mixed = [block for block in (0, 2) if form[block] and form[block + 1]]
    if not mixed or likelihood.data.size > 20 * RECENT:
        return partials
    best = likelihood.climb(form, partials, 1e-3, 50)
    for block, first_partials in itertools.product(mixed, _RESTARTS):
        ar, ma, stop = (sum(form[:later]) for later in range(block, block + 3))
        start = best.partials.copy()
        start[ar:stop] = 0.0
        start[ar], start[ma] = first_partials
        if (peak := likelihood.climb(form, start, 1e-3, 50)).deviance < best.deviance - _STALLED:
            best = peak
    return best.partials
