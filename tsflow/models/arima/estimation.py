"""Searching and estimating an ARIMA model, at a cost that stays bounded on long series."""

import itertools
from typing import NamedTuple

import numpy as np

from tsflow.core.arrays import Floats, Ints
from tsflow.core.context import Context
from tsflow.core.errors import FitError
from tsflow.models.arima.likelihood import Form, Likelihood, Peak
from tsflow.models.arima.search import OrderSearch
from tsflow.models.arima.structure import RECENT, SHORT, Design, Orders, Structure, choose_design
from tsflow.models.arima.terms import estimable_terms
from tsflow.transforms.gaps import trailing_gap

_ITERATION_NANOSECONDS = 3e7  # what one iteration on a long series may cost, roughly
_FEW_TERMS = 4  # more regression terms than this are held fixed during the search
_POINTS_PER_LAG = 25  # without a season; chosen on M3's training parts
_POINTS_PER_TERM = 4  # observed ones, that an automatic model needs for each regressor
_TOLERANCE, _ITERATIONS = 1e-6, 200  # of the final estimate, which then agrees with other software's
_STALLED = 0.01  # a fit that stopped with less deviance than this to gain has converged for any purpose
# With many cycles. Each was as accurate as a dearer choice on daily sales and on hourly prices and loads.
_LEAN_POINTS, _LEAN_CYCLES = 400, 60  # the larger is what the orders are chosen on
_LEAN_TOLERANCE = 0.1
_DRIFT_GAIN = 4.0  # of deviance: two standard errors
_FEW_GAPS = 0.2  # up to this share is filled for the estimate; the exact filter still makes the forecast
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
    start: int  # where filtering starts: a form that was chosen on recent points need not suit older ones
    converged: bool


def estimate_arima(
    y: Floats, context: Context, orders: Orders, criterion: str, exhaustive: bool
) -> ArimaEstimate:
    observed = y.size - int(np.count_nonzero(np.isnan(y)))
    y = y[: y.size - trailing_gap(y)] if observed < y.size else y
    design = choose_design(y, context, orders, observed)
    structure = design.structure
    needed = structure.consumed + sum(order or 0 for order in orders.lags) + structure.constant
    if observed < needed + (needed > structure.constant):
        raise FitError(f"these orders need {needed + 1} observed points, and the series has {observed}")

    window = slice(design.start_of(_window_size(design, orders)), y.size)
    rows = design.window(window.start)
    gaps = int(np.count_nonzero(np.isnan(rows[0]))) if observed < y.size else 0
    count, terms = rows.shape[1] - gaps - structure.consumed, len(rows) - 1
    most = count + structure.consumed - needed - 2
    most, kept = min(most, count // _POINTS_PER_TERM) if orders.is_automatic else most, np.arange(terms)
    if terms > structure.constant:
        sizes = np.abs(rows[1:]).max(axis=1)
        kept = estimable_terms(structure.likelihood(rows, gaps > 0), sizes, structure.constant, most)
        rows = rows[[0, *kept + 1]]
    is_lean = design.has_many_cycles and None in orders.lags and not exhaustive
    if is_lean and 0 < gaps <= _FEW_GAPS * rows.shape[1]:
        rows[0], gaps = design.filled(rows[0]), 0
    likelihood = structure.likelihood(rows, gaps > 0)

    optional = _constant_is_optional(orders, structure, count, context.has_true_zero)
    ceilings = zip(orders.lags, _highest_orders(structure, count, exhaustive, is_lean), strict=True)
    lowest = (*(order or 0 for order in orders.lags), kept.size - optional)
    highest = (*(most if order is None else order for order, most in ceilings), kept.size)
    form, partials = lowest, np.zeros(sum(lowest))
    if lowest != highest:
        abridged, held = _abridge(likelihood, rows, design, is_lean)
        lowest, highest = ((*limit[:4], limit[4] - held.size) for limit in (lowest, highest))
        search = OrderSearch(abridged, lowest, highest, criterion)
        form, partials = (search.upwards(structure.D) if is_lean else search.stepwise(exhaustive))[:2]
        if held.size:
            form, partials = (*form[:4], form[4] + held.size), np.insert(partials, sum(form[:4]), held)
    if orders.p is not None and orders.q is not None:
        partials = _best_start(likelihood, form, partials)
    peak = (
        _lean_peak(likelihood, form, partials)
        if is_lean
        else likelihood.climb(form, partials, _TOLERANCE, _ITERATIONS)
    )
    converged = peak.gain_left < _STALLED + is_lean * _LEAN_TOLERANCE
    return _read_peak(peak, design, kept, terms, window, window.start * (None in orders.lags), converged)


def _lean_peak(likelihood: Likelihood, form: Form, partials: Floats) -> Peak:
    peak = likelihood.climb(form, partials, _LEAN_TOLERANCE, _ITERATIONS)
    if form[4] == len(likelihood.data) - 1:
        return peak
    # The few cycles of the search can miss a drift.
    to_beat, start = peak.deviance - _DRIFT_GAIN, np.append(peak.partials, 0.0)
    drifting = likelihood.climb((*form[:4], form[4] + 1), start, _LEAN_TOLERANCE, _ITERATIONS, to_beat)
    return drifting if drifting.deviance < to_beat else peak


def _read_peak(
    peak: Peak, design: Design, kept: Ints, terms: int, window: slice, start: int, converged: bool
) -> ArimaEstimate:
    """Puts the slopes of the `kept` ones among the design's `terms` back in their places."""
    form, structure = peak.form, design.structure
    if form[4] < kept.size:
        structure, terms, kept = structure._replace(constant=False), terms - 1, kept[:-1]
    arma, slopes = sum(form[:4]), np.zeros(terms)
    slopes[kept] = peak.coefficients[arma:]
    dropped = np.delete(np.arange(terms), kept) if kept.size < terms else kept[:0]
    if (shares := design.wave_shares).size:  # the waves' terms come after the regressors
        first = len(structure.regressors)
        slopes = np.concatenate((slopes[:first], shares[0] - slopes[:first] @ shares[1:], slopes[first:]))
        kept, dropped = (indices + shares.shape[1] * (indices >= first) for indices in (kept, dropped))
    return ArimaEstimate(
        structure, (*form[:4], 0), peak.coefficients[:arma], slopes, kept, dropped, window, start, converged
    )


def _window_size(design: Design, orders: Orders) -> int:
    """In observed points: as many as the budget pays for, and never fewer than the model needs."""
    structure, terms = design.structure, len(design.rows) - 1
    if design.observed <= RECENT or (None in orders.lags and not terms):
        return RECENT
    p, q, seasonal_p, seasonal_q = (2 if order is None else order for order in orders.lags)
    state = max(p + seasonal_p * structure.period + structure.consumed, q + seasonal_q * structure.period)
    row_cost = 8 + state / 3  # nanoseconds a point, as measured
    filter_cost = row_cost if design.observed == design.rows.shape[1] else row_cost + state**2 / 8
    point_cost = (1 + p + q + seasonal_p + seasonal_q) * filter_cost + terms * (row_cost + terms / 8)
    affordable = min(_ITERATION_NANOSECONDS / point_cost, 4 * RECENT if None in orders.lags else np.inf)
    cycles = [2 * wave.period for wave in structure.waves if orders.harmonics]
    return int(max(affordable, RECENT, 4 * state, *cycles))


def _constant_is_optional(orders: Orders, structure: Structure, count: int, has_true_zero: bool) -> bool:
    if orders.constant is not None or not orders.is_automatic or not structure.constant:
        return False
    if structure.consumed:
        # On few points KPSS asks for a difference only if there is a trend, and AICc is too weak to see it.
        return count >= SHORT or structure.period > 1 or orders.d is not None
    return has_true_zero and count >= 10 and not (structure.regressors or structure.waves)


def _highest_orders(structure: Structure, count: int, exhaustive: bool, is_lean: bool) -> Form:
    """Of p, q, P and Q, where they are searched."""
    period, plain = structure.period, min(3 if is_lean else 5, count // 3)
    if period > 1:
        plain, seasonal = min(plain, period - 1), min(1 if is_lean else 2, (count + period) // (3 * period))
        return plain, plain, seasonal, seasonal
    if exhaustive:
        return plain, plain, 0, 0
    # Lags fitted to a short series forecast worse than none, but for one to go with a mean or with d = 2.
    earned = count // _POINTS_PER_LAG
    return min(plain, max(earned, int(structure.d == 0))), min(plain, max(earned, structure.d // 2)), 0, 0


def _abridge(
    likelihood: Likelihood, rows: Floats, design: Design, is_lean: bool
) -> tuple[Likelihood, Floats]:
    """What forms are ranked on: the last points, with dear gaps filled and many terms held at slopes."""
    structure, terms, gaps = design.structure, len(rows) - 1, likelihood.differences.size > 0
    length = max(RECENT, 4 * structure.period)
    length = min(max(_LEAN_CYCLES * structure.period, _LEAN_POINTS), length) if is_lean else length
    held = terms - structure.constant if terms > _FEW_TERMS else 0
    fills = gaps and (is_lean or structure.period > 12)  # the exact filter costs the period's square
    rest, slopes = rows[0], np.empty(0)
    if not (held or fills or rest.size > length):
        return likelihood, slopes
    if held:  # an AR(1) takes up most of the errors' dependence
        slopes = likelihood.climb((1, 0, 0, 0, terms), np.zeros(terms + 1), 0.1, 10).partials[1 : held + 1]
        rest = rest - slopes @ rows[1 : held + 1]
    rest = design.filled(rest) if fills else rest
    abridged = np.concatenate((rest[None], rows[held + 1 :]))[
        :, np.flatnonzero(~np.isnan(rest))[-length:][0] :
    ]
    return structure.likelihood(abridged, gaps and not fills), slopes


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
