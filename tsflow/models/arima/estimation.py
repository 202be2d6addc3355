"""Searching and estimating an ARIMA model, at a cost that stays bounded on long series."""

import itertools
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from tsflow.core.arrays import Floats, Ints
from tsflow.core.context import Context
from tsflow.core.errors import FitError
from tsflow.models.arima.likelihood import Form, Likelihood, Peak
from tsflow.models.arima.search import OrderSearch
from tsflow.models.arima.structure import RECENT, SHORT, Design, Orders, Structure, choose_design
from tsflow.models.arima.terms import estimable_terms
from tsflow.stats.means import fill_seasonal

_ITERATION_NANOSECONDS = 3e7  # what one iteration on a long series may cost, roughly
_FEW_TERMS = 4  # more regression terms than this are held fixed during the search
_POINTS_PER_LAG = 25  # without a season; chosen on M3's training parts
_POINTS_PER_TERM = 4  # observed ones, that an automatic model needs for each regressor
_TOLERANCE, _ITERATIONS = 1e-6, 200  # of the final estimate, which then agrees with other software's
_STALLED = 0.01  # a fit that stopped with less deviance than this to gain has converged for any purpose
# With many cycles. Each was as accurate as a dearer choice on daily sales and on hourly prices and loads.
_LEAN_POINTS, _LEAN_CYCLES = 400, 60  # the larger is what the orders are chosen on
_LEAN_TOLERANCE = 0.5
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
    start: int  # where filtering starts: a form that was chosen on recent points need not suit older ones
    converged: bool
    covariance: Callable[[], Floats]  # of the coefficients, then of the estimated slopes

    @property
    def n_coefficients(self) -> int:
        return self.coefficients.size + self.slopes.size - self.dropped.size


def estimate_arima(
    y: Floats, context: Context, orders: Orders, criterion: str, exhaustive: bool
) -> ArimaEstimate:
    seen = (~np.isnan(y)).nonzero()[0]
    design = choose_design(y[: seen[-1] + 1], context, orders, seen)
    structure, is_searched = design.structure, None in orders.lags
    needed = structure.consumed + sum(filter(None, orders.lags)) + structure.constant
    if seen.size < needed + (needed > structure.constant):
        raise FitError(f"these orders need {needed + 1} observed points, and the series has {seen.size}")

    is_lean = design.has_many_cycles and is_searched and not exhaustive
    start, rows, seen = design.window(_window_size(design, orders))
    rows = np.concatenate((rows, structure.constant_term(start, stop := start + rows.shape[1])))
    rows[0] -= structure.shift / structure.scale
    if gaps := seen.size < (1 - is_lean * _FEW_GAPS) * rows.shape[1]:
        rows[0, np.isnan(y[start:stop])] = np.nan
    likelihood = structure.likelihood(rows, gaps)

    count, terms = seen.size - structure.consumed, len(rows) - 1
    kept = np.arange(terms)
    if terms > structure.constant:
        most = min(seen.size - needed - 2, count // _POINTS_PER_TERM if orders.is_automatic else terms)
        kept = estimable_terms(likelihood, np.abs(rows[1:]).max(axis=1), structure.constant, most)
        if kept.size < terms:
            likelihood = structure.likelihood(rows := rows[[0, *kept + 1]], gaps)

    optional = _constant_is_optional(orders, structure, count, context.has_true_zero)
    ceilings = zip(orders.lags, _highest_orders(structure, count, exhaustive, is_lean), strict=True)
    lowest = (*[order or 0 for order in orders.lags], kept.size - optional)
    highest = (*[most if order is None else order for order, most in ceilings], kept.size)
    form, partials = lowest, np.zeros(sum(lowest))
    if lowest != highest:
        abridged, held = _abridge(likelihood, rows, structure, is_lean)
        lowest, highest = (*lowest[:4], lowest[4] - held.size), (*highest[:4], highest[4] - held.size)
        search = OrderSearch(abridged, lowest, highest, criterion)
        form, partials = (search.upwards(structure) if is_lean else search.stepwise(exhaustive))[:2]
        if held.size:
            form, partials = (*form[:4], form[4] + held.size), np.insert(partials, sum(form[:4]), held)
    if orders.p is not None and orders.q is not None:
        partials = _best_start(likelihood, form, partials)
    tolerance = _LEAN_TOLERANCE if is_lean else _TOLERANCE
    peak = likelihood.climb(form, partials, tolerance, _ITERATIONS)
    if is_lean and form[4] < kept.size:  # the few cycles of the search could miss a drift
        to_beat, partials = peak.deviance - _DRIFT_GAIN, np.append(peak.partials, 0.0)
        drifting = likelihood.climb((*form[:4], kept.size), partials, tolerance, _ITERATIONS, to_beat)
        peak = drifting if drifting.deviance < to_beat else peak
    return _read_peak(
        peak, design, kept, likelihood, start * is_searched, peak.gain_left < _STALLED + tolerance
    )


def _read_peak(
    peak: Peak, design: Design, kept: Ints, likelihood: Likelihood, start: int, converged: bool
) -> ArimaEstimate:
    """Puts the slopes of the `kept` terms back in their places among all."""
    form, structure = peak.form, design.structure
    if form[4] < kept.size:
        structure, kept = structure._replace(constant=False), kept[:-1]
    arma, slopes = sum(form[:4]), np.zeros(len(design.rows) - 1 + structure.constant)
    slopes[kept] = peak.coefficients[arma:]
    dropped = np.delete(np.arange(slopes.size), kept) if kept.size < slopes.size else kept[:0]
    if (shares := design.wave_shares) is not None:  # the waves' terms come after the regressors
        first = len(structure.regressors)
        slopes = np.concatenate((slopes[:first], shares[0] - slopes[:first] @ shares[1:], slopes[first:]))
        kept, dropped = (indices + shares.shape[1] * (indices >= first) for indices in (kept, dropped))
    coefficients, covariance = peak.coefficients[:arma], partial(likelihood.covariance, peak)
    return ArimaEstimate(
        structure, (*form[:4], 0), coefficients, slopes, kept, dropped, start, converged, covariance
    )


def _window_size(design: Design, orders: Orders) -> int:
    """In observed points: as many as the budget pays for, and never fewer than the model needs."""
    structure, terms = design.structure, len(design.rows) - 1
    if design.seen.size <= RECENT or (None in orders.lags and not terms):
        return RECENT
    p, q, seasonal_p, seasonal_q = (2 if order is None else order for order in orders.lags)
    state = max(p + seasonal_p * structure.period + structure.consumed, q + seasonal_q * structure.period)
    row_cost = 8 + state / 3  # nanoseconds a point, as measured
    filter_cost = row_cost if design.seen.size == design.rows.shape[1] else row_cost + state**2 / 8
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
    likelihood: Likelihood, rows: Floats, structure: Structure, is_lean: bool
) -> tuple[Likelihood, Floats]:
    """What forms are ranked on: the last points, with dear gaps filled and many terms held at slopes."""
    period, terms, gaps = structure.period, len(rows) - 1, likelihood.differences.size > 0
    length = max(RECENT, 4 * period)
    length = min(max(_LEAN_CYCLES * period, _LEAN_POINTS), length) if is_lean else length
    held = terms - structure.constant if terms > _FEW_TERMS else 0
    fills = gaps and (is_lean or period > 12)  # the exact filter costs the period's square
    slopes = np.empty(0)
    if not (held or fills or rows.shape[1] > length):
        return likelihood, slopes
    abridged = rows[[0, *range(held + 1, terms + 1)]]
    if held:  # an AR(1) takes up most of the errors' dependence
        slopes = likelihood.climb((1, 0, 0, 0, terms), np.zeros(terms + 1), 0.1, 10).partials[1 : held + 1]
        abridged[0] -= slopes @ rows[1 : held + 1]
    if fills:
        abridged[0], gaps = fill_seasonal(abridged[0], (period,)), False
    start = np.flatnonzero(~np.isnan(abridged[0]))[-length:][0] if gaps else -length
    return structure.likelihood(abridged[:, start:], gaps), slopes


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
