"""Searching and estimating an ARIMA model, at a cost that stays bounded on long series."""

import itertools
import math
from functools import cache
from typing import NamedTuple

import numpy as np

from tsflow.core.arrays import Floats, Ints
from tsflow.core.context import Context
from tsflow.core.errors import FitError
from tsflow.kernels.loading import load_kernel
from tsflow.models.arima.structure import (
    LONGEST_JOINT_PERIOD,
    RECENT,
    SHORT,
    Request,
    Structure,
    choose_structure,
    independent_terms,
)
from tsflow.stats.means import fill_seasonal
from tsflow.transforms.gaps import trailing_gap

_AUTOMATIC_WINDOW = 5000  # points that estimate a searched form
_ITERATION_NANOSECONDS = 3e7  # what one iteration on a long series may cost, roughly
_FEW_TERMS = 4  # more regression terms than this are held fixed during the search
_POINTS_PER_LAG = 25
_TOLERANCE, _ITERATIONS = 1e-6, 200
_STALLED = 0.01  # a fit that stopped with less deviance than this to gain has converged for any purpose
_NONE = np.empty(0)
NO_SPREAD, NO_STATES = np.empty((0, 0, 0)), np.empty((0, 0))

# Forms are (p, q, P, Q, regression terms); the search clips them to its limits.
_ALL = 99
_OPENINGS = np.array(
    [(2, 2, 1, 1, _ALL), (0, 0, 0, 0, _ALL), (1, 0, 1, 0, _ALL), (0, 1, 0, 1, _ALL), (0, 0, 0, 0, 0)]
)
_PAIRS = ((-1, 0), (0, -1), (1, 0), (0, 1), (-1, -1), (-1, 1), (1, -1), (1, 1))
_MOVES = np.array(
    [(0, 0, *pair, 0) for pair in _PAIRS]
    + [(*pair, 0, 0, 0) for pair in _PAIRS]
    + [(0, 0, 0, 0, -1), (0, 0, 0, 0, 1)]
)
# Where AR and MA parts meet, the likelihood has several peaks. These are first partials to climb from.
_RESTARTS = ((-0.9, -0.7), (0.9, 0.7), (-0.5, 0.5), (0.3, -0.8), (-0.6, -0.9))


class Estimate(NamedTuple):
    structure: Structure
    form: Ints  # (p, q, P, Q, 0)
    coefficients: Floats  # of the lag polynomials, so with AR signs reversed
    slopes: Floats  # of the regression terms, in units of the scaled series
    estimated: Ints  # the terms that the likelihood estimated
    dropped: Ints  # the terms that the data cannot tell from others; their slopes are zero
    window: slice  # the points that it was estimated on
    converged: bool


class _Problem(NamedTuple):
    """The first arguments of the kernels."""

    data: Floats
    period: int
    differences: Floats

    @classmethod
    def of(cls, rows: Floats, structure: Structure, gaps: bool) -> "_Problem":
        if gaps:
            return cls(np.ascontiguousarray(rows), structure.period, structure.differences)
        return cls(np.ascontiguousarray(structure.differenced(rows)), structure.period, _NONE)


def estimate_arima(
    y: Floats, context: Context, request: Request, criterion: str, exhaustive: bool
) -> Estimate:
    missing = np.isnan(y)
    observed = y.size - int(np.count_nonzero(missing))
    if missing[-1]:
        y = y[: -trailing_gap(y)]
    structure, held = choose_structure(y, context, request, observed)
    orders = request.lags
    needed = structure.consumed + sum(order or 0 for order in orders) + structure.constant
    if observed < needed + (needed > structure.constant):
        raise FitError(f"these orders need {needed + 1} observed points, and the series has {observed}")

    window = _window(y, structure, request, observed)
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
    problem = _Problem.of(rows, structure, gaps)

    optional = _constant_is_optional(request, structure, count, context.has_true_zero)
    ceilings = zip(orders, _highest_orders(structure, count, exhaustive), strict=True)
    lowest = [*(order or 0 for order in orders), len(estimated) - optional]
    limits = np.array(
        [lowest, [*(most if order is None else order for order, most in ceilings), len(estimated)]]
    )
    penalty = (math.log(count) if criterion == "bic" else 2.0, criterion == "aicc")
    if np.array_equal(*limits):
        form, partials = limits[0], np.zeros(limits[0].sum())
    elif len(estimated) <= _FEW_TERMS and target.size <= RECENT and not (gaps and structure.period > 12):
        form, partials = _search(problem, limits, penalty, exhaustive)
    else:
        form, partials = _search_abridged(problem, rows, structure, limits, penalty, exhaustive)
    if request.p is not None and request.q is not None:
        partials = _best_start(problem, form, partials)
    values, _, _, left = load_kernel("arima").estimate(
        *problem, form, partials, _TOLERANCE, _ITERATIONS, math.inf
    )

    if form[4] < len(estimated):
        structure, slopes, estimated = structure._replace(constant=False), slopes[:-1], estimated[:-1]
    arma = values.size - len(estimated)
    slopes[estimated] = values[arma:]
    form[4] = 0
    return Estimate(structure, form, values[:arma], slopes, estimated, dropped, window, left < _STALLED)


def _window(y: Floats, structure: Structure, request: Request, observed: int) -> slice:
    """The last points: as many as the budget pays for, and never fewer than the model needs."""
    if observed <= RECENT:
        return slice(0, y.size)
    p, q, seasonal_p, seasonal_q = (2 if order is None else order for order in request.lags)
    state = max(p + seasonal_p * structure.period + structure.consumed, q + seasonal_q * structure.period)
    terms = len(structure.term_names())
    row_cost = 8 + state / 3
    filter_cost = row_cost if observed == y.size else row_cost + state**2 / 8
    point_cost = (1 + p + q + seasonal_p + seasonal_q) * filter_cost + terms * (row_cost + terms / 8)
    wanted = _ITERATION_NANOSECONDS / point_cost
    if request.is_automatic and not structure.regressors:
        wanted = min(wanted, _AUTOMATIC_WINDOW)
    cycles = [
        2 * wave.period
        for wave in structure.waves
        if wave.period <= LONGEST_JOINT_PERIOD or request.harmonics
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
        white_noise = (structure.period, structure.differences, np.zeros(5, np.int64), _NONE)
        predictions, variances, *_ = load_kernel("arima").predict(rows, *white_noise, NO_SPREAD, NO_STATES)
        errors = (rows - predictions)[:, np.isfinite(variances + target)]
    else:
        errors = structure.differenced(rows)
    most = structure.constant + max(spare - 2, 0)
    kept = independent_terms(errors[1:], np.abs(rows[1:]).max(axis=1), structure.constant, most)
    return slopes, candidates[kept], np.delete(candidates, kept)


def _constant_is_optional(request: Request, structure: Structure, count: int, has_true_zero: bool) -> bool:
    if request.constant is not None or not request.is_automatic or not structure.constant:
        return False
    if structure.consumed:
        # On few points KPSS asks for a difference only if there is a trend, and AICc is too weak to see it.
        return count >= SHORT or structure.period > 1 or request.d is not None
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


def _search(
    problem: _Problem, limits: Ints, penalty: tuple[float, bool], exhaustive: bool
) -> tuple[Ints, Floats]:
    best = load_kernel("arima").search(*problem, limits, _OPENINGS, _MOVES, *penalty)
    for forms in _every_form() if exhaustive else ():
        best = min(
            best,
            load_kernel("arima").search(*problem, limits, forms, _MOVES[:0], *penalty),
            key=lambda found: found[2],
        )
    return best[:2]


@cache
def _every_form() -> list[Ints]:
    """In one batch for each seasonal part, so that no call runs long."""
    return [
        np.array(
            [
                (p, q, *seasonal, terms)
                for p, q, terms in itertools.product(range(6), range(6), (_ALL, 0))
                if p + q + sum(seasonal) <= 5
            ]
        )
        for seasonal in itertools.product(range(3), repeat=2)
    ]


def _search_abridged(
    problem: _Problem,
    rows: Floats,
    structure: Structure,
    limits: Ints,
    penalty: tuple[float, bool],
    exhaustive: bool,
) -> tuple[Ints, Floats]:
    """Search on the last points alone, with the regression terms held and, if they are dear, gaps filled."""
    terms = len(rows) - 1
    held = terms - structure.constant
    pilot = np.zeros(terms + 1)  # an AR(1) takes up most of the errors' dependence
    load_kernel("arima").estimate(*problem, np.array([1, 0, 0, 0, terms]), pilot, 0.1, 10, math.inf)
    slopes = pilot[1 : held + 1]
    rest = rows[0] - slopes @ rows[1 : held + 1]
    gaps = problem.differences.size > 0
    if gaps and structure.period > 12:
        rest, gaps = fill_seasonal(rest, (structure.period,)), False
    start = np.flatnonzero(~np.isnan(rest))[-max(RECENT, 4 * structure.period) :][0]
    abridged = _Problem.of(np.concatenate((rest[None], rows[held + 1 :]))[:, start:], structure, gaps)
    only_terms = np.array([0, 0, 0, 0, held])
    form, partials = _search(abridged, limits - only_terms, penalty, exhaustive)
    return form + only_terms, np.insert(partials, form[:4].sum(), slopes)


def _best_start(problem: _Problem, form: Ints, partials: Floats) -> Floats:
    """The highest of several peaks. A search needs none of this: each form starts from its neighbour."""
    mixed = [block for block in (0, 2) if form[block] and form[block + 1]]
    if not mixed or problem.data.size > 20 * RECENT:
        return partials
    best, lowest = partials, load_kernel("arima").estimate(*problem, form, partials, 1e-3, 50, math.inf)[1]
    for block, first_partials in itertools.product(mixed, _RESTARTS):
        ar, ma, stop = (form[:later].sum() for later in range(block, block + 3))
        start = best.copy()
        start[ar:stop] = 0.0
        start[[ar, ma]] = first_partials
        if (
            deviance := load_kernel("arima").estimate(*problem, form, start, 1e-3, 50, math.inf)[1]
        ) < lowest - 0.01:
            best, lowest = start, deviance
    return best
