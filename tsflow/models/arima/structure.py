"""What is settled before an ARIMA search: the seasonal period, the differences and the regression terms."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from tsflow.core.arrays import Floats
from tsflow.core.context import Context
from tsflow.core.errors import FitError
from tsflow.core.frequency import season_length
from tsflow.kernels.loading import load_kernel
from tsflow.models.arima.likelihood import Likelihood
from tsflow.models.arima.terms import given_waves, take_waves, without_regression
from tsflow.models.decomposition import seasonal_strength
from tsflow.models.harmonics import Wave
from tsflow.stats.means import fill_seasonal, seasonal_mean, trailing_mean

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
        degree = self.d + self.D
        return (np.arange(start + 1.0, stop + 1.0)[None] ** degree / math.factorial(degree))[: self.constant]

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
    rows: Floats  # y / scale, then each term to estimate but the constant; all without the automatic waves
    wave_shares: Floats  # (rows, terms of those waves): the coefficients that were taken out
    observed: int

    @property
    def has_many_cycles(self) -> bool:
        return _has_many_cycles(self.structure.period, self.observed)

    def start_of(self, count: int) -> int:
        """Where the last `count` observed points start."""
        return int(np.flatnonzero(~np.isnan(self.rows[0]))[-count]) if self.observed > count else 0

    def window(self, start: int) -> Floats:
        """The shifted series and all its terms to estimate, from `start` on."""
        rows = np.concatenate((self.rows[:, start:], self.structure.constant_term(start, self.rows.shape[1])))
        rows[0] -= self.structure.shift / self.structure.scale
        return rows

    def filled(self, values: Floats) -> Floats:
        period = self.structure.period
        return (
            values if self.observed == self.rows.shape[1] else fill_seasonal(values, (period,) * (period > 1))
        )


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


def _has_many_cycles(period: int, observed: int) -> bool:
    return period > 1 and observed >= max(_MANY_CYCLES * period, _MANY_POINTS)


def _needs_seasonal_difference(recent: Floats, period: int, observed: int) -> bool:
    if _has_many_cycles(period, observed):
        # Seasonal lags alone would let a steady season die out within a few cycles of the forecast.
        detrended = (recent - trailing_mean(recent, period))[period:]
        season = seasonal_mean(detrended, period)
        between, within = season.var() / (period - 1), (detrended - season).var() / (detrended.size - period)
        if between > _STEADY_SEASON * within + _ROUNDING**2:
            return True
    # 0.64 is the threshold of R's forecast package. On two cycles the season fits half of any noise.
    needed = 0.64 if min(recent.size, observed) >= 3 * period else 0.8
    return recent.size >= 2 * period and seasonal_strength(recent, period) > needed


def _choose_differences(orders: Orders, design: Design) -> tuple[int, int]:
    """D by the strength of the season, then d by KPSS tests, on the last points less their regression."""
    period, observed = design.structure.period, design.observed
    seasonal_d = orders.D if period > 1 else 0
    if orders.d is not None and seasonal_d is not None:
        return orders.d, seasonal_d
    rows = design.rows[:, design.start_of(max(RECENT, 4 * period)) :]
    recent = (
        design.filled(rows[0]) if len(rows) == 1 else without_regression(design.filled(rows[0]), rows[1:])
    )
    if seasonal_d is None:
        seasonal_d = int(_needs_seasonal_difference(recent, period, observed))
    if orders.d is not None:
        return orders.d, seasonal_d
    is_observed = ~np.isnan(rows[0])
    for _ in range(seasonal_d):
        recent = recent[period:] - recent[:-period]
    # A bridged gap is smoother than the series, so it takes no part in a test, and many rule out d = 2.
    d, most = 0, 2 if np.count_nonzero(is_observed) > 0.9 * is_observed.size else 1
    while d < most and min(recent.size, observed - seasonal_d * period - d) > 4:
        tested = recent if observed == design.rows.shape[1] else recent[is_observed[-recent.size :]]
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


def choose_design(y: Floats, context: Context, orders: Orders, observed: int) -> Design:
    """For a series that ends in an observed value."""
    scale = float(np.fmax.reduce(np.abs(y))) or 1.0
    period, names = choose_period(orders, context, y.size, observed), context.regressor_names
    rows = np.empty((1 + len(names), y.size))
    rows[0], rows[1:] = y / scale, context.regressors[: y.size].T
    if orders.harmonics is None:
        waves, shares = take_waves(rows, context, period)
    else:
        waves, shares = given_waves(orders.harmonics, context, y.size, period), np.empty(0)
        rows = np.concatenate((rows, *(wave.columns(0, y.size) for wave in waves))) if waves else rows
    design = Design(Structure(scale, 0.0, period, 0, 0, names, waves, False), rows, shares, observed)
    d, seasonal_d = _choose_differences(orders, design)
    constant = orders.constant
    if constant is None:
        constant = d + seasonal_d <= (1 if orders.is_automatic else 0)
    shift = float(y[-1]) if d + seasonal_d else 0.0
    return Design(
        Structure(scale, shift, period, d, seasonal_d, names, waves, constant), rows, shares, observed
    )
