"""What is settled before an ARIMA search: the seasonal period, the differences and the regression terms."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from tsflow.core.arrays import Floats, Ints
from tsflow.core.context import Context
from tsflow.core.errors import FitError
from tsflow.core.frequency import season_length
from tsflow.kernels.loading import load_kernel
from tsflow.models.arima.likelihood import Likelihood
from tsflow.models.arima.terms import given_waves, take_waves, without_regression
from tsflow.models.decomposition import seasonal_strength
from tsflow.models.harmonics import Wave, often_seen
from tsflow.stats.means import fill_seasonal

RECENT = 1200  # points on which differences are chosen, and a searched form is estimated
LONGEST_AUTOMATIC_PERIOD = 60  # a longer one would make the state large, and becomes Fourier terms
LONGEST_FIXED_PERIOD = 400  # a year of days; the filter's cost grows with its square
SHORT = 40  # points below which tests and criteria have little power
# From this many cycles and points on, as in daily and hourly data, even a weak season is plain to see.
_MANY_CYCLES, _MANY_POINTS = 12, 150
_STEADY_SEASON = 3.0  # an F ratio that noise passes about once in a hundred series, for a week of days
_KPSS_AT_5_PERCENT, _KPSS_AT_1_PERCENT = 0.463, 0.739
_ROUNDING = 1e-13  # of a series scaled to at most 1


class Orders(NamedTuple):
    """The orders and terms that the options ask for, with None for what is automatic."""

    p: int | None
    d: int | None
    q: int | None
    P: int | None
    D: int | None
    Q: int | None
    constant: bool | None
    harmonics: int | None

    @property
    def lags(self) -> tuple[int | None, ...]:
        """In the order of a form."""
        return self.p, self.q, self.P, self.Q

    @property
    def is_automatic(self) -> bool:
        return None in (self.p, self.d, self.q)


class Structure(NamedTuple):
    """The model sees (y - shift) / scale, less its regression terms: regressors, waves, then the constant."""

    scale: float
    shift: float
    period: int  # 1 without a seasonal part
    d: int
    D: int
    regressors: tuple[str, ...]
    waves: tuple[Wave, ...]
    constant: bool

    @property
    def differences(self) -> Floats:
        return _difference_polynomial(self.d, self.D, self.period)

    @property
    def consumed(self) -> int:
        """Values that differencing takes up."""
        return self.d + self.D * self.period

    def terms(self, context: Context, start: int, stop: int) -> Floats:
        """(terms, stop - start)."""
        waves = (wave.columns(start, stop) for wave in self.waves)
        regressors = context.regressors[start:stop, : len(self.regressors)].T
        return np.concatenate((regressors, *waves, self.constant_term(start, stop)))

    def constant_term(self, start: int, stop: int) -> Floats:
        """A row that differencing turns into a constant, or no row."""
        if not self.constant:
            return np.empty((0, stop - start))
        time, degree = np.arange(start + 1.0, stop + 1.0)[None], self.d + self.D
        return time if degree == 1 else time**degree / math.factorial(degree)

    def effect(self, slopes: Floats, context: Context, start: int, stop: int) -> Floats:
        """`slopes @ terms(context, start, stop)`, without holding the terms in memory."""
        first = len(self.regressors)
        effect = context.regressors[start:stop] @ slopes[:first] if first else np.zeros(stop - start)
        for wave in self.waves:
            effect += wave.sum(slopes[first : (first := first + 2 * len(wave.harmonics))], start, stop)
        return effect + slopes[-1] * self.constant_term(start, stop)[0] if self.constant else effect

    def term_names(self) -> list[str]:
        names = [*self.regressors, *(name for wave in self.waves for name in wave.names())]
        return [*names, "drift" if self.consumed else "mean"] if self.constant else names

    def differenced(self, rows: Floats) -> Floats:
        for lag in (self.period,) * self.D + (1,) * self.d:
            rows = rows[..., lag:] - rows[..., :-lag]
        return rows

    def likelihood(self, rows: Floats, gaps: bool) -> Likelihood:
        if gaps:
            return Likelihood(np.ascontiguousarray(rows), self.period, self.differences)
        return Likelihood(np.ascontiguousarray(self.differenced(rows)), self.period)


class Design(NamedTuple):
    """A structure, with the series that it was chosen for."""

    structure: Structure
    rows: Floats  # y / scale with its gaps filled, then each term to estimate but the constant
    wave_shares: Floats | None  # (rows, terms): the coefficients of the automatic waves, which were taken out
    seen: Ints  # the observed positions

    @property
    def has_many_cycles(self) -> bool:
        period = self.structure.period
        return period > 1 and self.seen.size >= max(_MANY_CYCLES * period, _MANY_POINTS)

    def window(self, count: int) -> tuple[int, Floats, Ints]:
        """Where the last `count` observed points start, the rows from there on, and their observed places."""
        start = int(self.seen[-count:][0])
        return start, self.rows[:, start:], self.seen[-count:] - start


@cache
def _difference_polynomial(d: int, seasonal_d: int, period: int) -> Floats:
    polynomial = np.ones(1)
    for lag in (period,) * seasonal_d + (1,) * d:
        polynomial = np.pad(polynomial, (0, lag)) - np.pad(polynomial, (lag, 0))
    return polynomial


def choose_period(orders: Orders, context: Context, n: int, observed: int) -> int:
    """The period of the seasonal part, or 1."""
    if orders.P == orders.D == orders.Q == 0:
        return 1
    short = [int(p) for p in context.periods if p == int(p) and p <= LONGEST_AUTOMATIC_PERIOD]
    seen = [period for period in short if 2 * period <= n and period + 4 <= observed]
    if seen or not (orders.P or orders.D or orders.Q):
        return max(seen, default=1)
    if not context.periods:
        raise FitError("a seasonal order needs a period, and this series has none: set `periods`")
    if (period := season_length(context.periods)) > LONGEST_FIXED_PERIOD:
        raise FitError(
            f"a seasonal order takes periods up to {LONGEST_FIXED_PERIOD}, not {period}: use `harmonics`"
        )
    return period


def _needs_seasonal_difference(recent: Floats, design: Design) -> bool:
    period = design.structure.period
    if design.has_many_cycles:
        # Seasonal lags alone would let a steady season die out within a few cycles of the forecast.
        detrended = recent[period - 1 :] - np.convolve(recent, np.full(period, 1 / period), "valid")
        cycles = detrended[detrended.size % period :].reshape(-1, period)
        season = cycles.sum(axis=0) / len(cycles)
        noise, season = (cycles - season).ravel(), season - season.sum() / period
        between, within = season @ season / (period * (period - 1)), noise @ noise / noise.size
        if between > _STEADY_SEASON * within / (noise.size - period) + _ROUNDING**2:
            return True
    # 0.64 is the threshold of R's forecast package. On two cycles the season fits half of any noise.
    needed = 0.64 if min(recent.size, design.seen.size) >= 3 * period else 0.8
    return recent.size >= 2 * period and seasonal_strength(recent, period) > needed


def _choose_differences(orders: Orders, design: Design) -> tuple[int, int]:
    """D by the strength of the season, then d by KPSS tests, on the last points less their regression."""
    period = design.structure.period
    seasonal_d = orders.D if period > 1 else 0
    if orders.d is not None and seasonal_d is not None:
        return orders.d, seasonal_d
    _, rows, seen = design.window(max(RECENT, 4 * period))
    recent, n = rows[0] if len(rows) == 1 else without_regression(rows[0], rows[1:]), rows.shape[1]
    if seasonal_d is None:
        seasonal_d = int(_needs_seasonal_difference(recent, design))
    if orders.d is not None:
        return orders.d, seasonal_d
    for _ in range(seasonal_d):
        recent = recent[period:] - recent[:-period]
    # A bridged gap is smoother than the series, so it takes no part in a test, and many rule out d = 2.
    d, most = 0, 2 if seen.size > 0.9 * n else 1
    while d < most and seen.size - (lost := n - recent.size) > 4:
        tested = recent if seen.size == n else recent[seen[seen >= lost] - lost]
        steps = recent[1:] - recent[:-1]
        flat = steps @ steps < steps.size * _ROUNDING**2
        # A second difference extrapolates the last slope, which is a gamble on a short series.
        critical = _KPSS_AT_1_PERCENT if d and recent.size < SHORT else _KPSS_AT_5_PERCENT
        if flat or load_kernel("kpss").kpss(tested, int(3 * math.sqrt(tested.size) / 13)) <= critical:
            break
        if d and _overdifferenced(steps):
            break
        recent, d = steps, d + 1
    return d, seasonal_d


def _overdifferenced(steps: Floats) -> bool:
    """Whether a moving-average term would all but undo the last difference."""
    return bool(Likelihood(steps[None]).climb((0, 1, 0, 0, 0), np.zeros(1), 1e-3, 30).coefficients[0] < -0.9)


def choose_design(y: Floats, context: Context, orders: Orders, seen: Ints) -> Design:
    """For a series that ends in an observed value."""
    scale = float(np.fmax.reduce(np.abs(y))) or 1.0
    period, names = choose_period(orders, context, y.size, seen.size), context.regressor_names
    cycles = 2 if orders.harmonics is None else 1
    others = [other for other in context.seen_periods(y.size, cycles) if round(other) != period]
    rows = np.empty((1 + len(names), y.size))
    rows[0], rows[1:] = y / scale, context.regressors[: y.size].T
    if seen.size < y.size:
        rows[0] = fill_seasonal(rows[0], sorted({period, *often_seen(others, seen.size)} - {1}))
    waves: tuple[Wave, ...] = ()
    shares = None
    if others and orders.harmonics is None:
        waves, shares = take_waves(rows, seen.size, others, period)
    elif others and orders.harmonics:
        waves = given_waves(orders.harmonics, others, period)
        rows = np.concatenate((rows, *(wave.columns(0, y.size) for wave in waves)))
    design = Design(Structure(scale, 0.0, period, 0, 0, names, waves, False), rows, shares, seen)
    d, seasonal_d = _choose_differences(orders, design)
    constant = orders.constant
    if constant is None:
        constant = d + seasonal_d <= (1 if orders.is_automatic else 0)
    shift = float(y[-1]) if d + seasonal_d else 0.0
    return Design(Structure(scale, shift, period, d, seasonal_d, names, waves, constant), rows, shares, seen)
