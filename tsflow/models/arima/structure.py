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
from tsflow.models.decomposition import seasonal_strength
from tsflow.models.harmonics import Wave, choose_wave, distinct_harmonics
from tsflow.stats.means import fill_seasonal

RECENT = 1200  # points on which differences and orders are chosen
LONGEST_AUTOMATIC_PERIOD = 60  # a longer one would make the state large, and becomes Fourier terms
LONGEST_FIXED_PERIOD = 400
LONGEST_JOINT_PERIOD = 2500  # the Fourier terms of a longer one are estimated beforehand
SHORT = 40  # points below which tests and criteria have little power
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
        blocks = [context.regressors[start:stop].T] if self.regressors else []
        blocks += [wave.columns(start, stop) for wave in self.waves]
        if self.constant:
            degree = self.d + self.D
            blocks.append(np.arange(start + 1.0, stop + 1.0)[None] ** degree / math.factorial(degree))
        if len(blocks) == 1:
            return blocks[0]
        return np.concatenate(blocks) if blocks else np.empty((0, stop - start))

    def term_names(self) -> list[str]:
        names = [*self.regressors, *(name for wave in self.waves for name in wave.names())]
        return [*names, "drift" if self.consumed else "mean"] if self.constant else names

    def differenced(self, rows: Floats) -> Floats:
        for lag in (self.period,) * self.D + (1,) * self.d:
            rows = rows[..., lag:] - rows[..., :-lag]
        return rows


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


def choose_waves(
    orders: Orders, context: Context, filled: Floats, period: int
) -> tuple[tuple[Wave, ...], list[float]]:
    """Fourier terms for the other periods, and the coefficients of those last ones that are held fixed."""
    waves, covered = [], [float(period)]
    held: list[float] = []
    for other in context.seen_periods(filled.size, 2 if orders.harmonics is None else 1):
        if round(other) == period:
            continue
        if orders.harmonics is not None:
            wave = Wave(other, distinct_harmonics(other, orders.harmonics, covered))
        else:
            wave, coefficients = choose_wave(filled, other, covered)
            held += coefficients.tolist() if other > LONGEST_JOINT_PERIOD else []
        if wave.harmonics:
            waves.append(wave)
            covered.append(other)
    return tuple(waves), held


def choose_differences(orders: Orders, recent: Floats, period: int, observed: int) -> tuple[int, int]:
    """D by the strength of the season, then d by KPSS tests. `recent` has no gap and no regression effect."""
    seasonal_d = orders.D if period > 1 else 0
    if seasonal_d is None:
        # 0.64 is the threshold of R's forecast package. On two cycles the season fits half of any noise.
        needed = 0.64 if min(recent.size, observed) >= 3 * period else 0.8
        seasonal_d = int(recent.size >= 2 * period and seasonal_strength(recent, period) > needed)
    if orders.d is not None:
        return orders.d, seasonal_d
    for _ in range(seasonal_d):
        recent = recent[period:] - recent[:-period]
    d = 0
    while d < 2 and min(recent.size, observed - seasonal_d * period - d) > 4:
        steps = recent[1:] - recent[:-1]
        flat = steps @ steps < steps.size * _ROUNDING**2
        # A second difference extrapolates the last slope, which is a gamble on a short series.
        critical = _KPSS_AT_1_PERCENT if d and recent.size < SHORT else _KPSS_AT_5_PERCENT
        if flat or load_kernel("kpss").kpss(recent, int(3 * math.sqrt(recent.size) / 13)) <= critical:
            break
        if d and _overdifferenced(steps):
            break
        recent, d = steps, d + 1
    return d, seasonal_d


def _overdifferenced(steps: Floats) -> bool:
    """Whether a moving-average term would all but undo the last difference."""
    return bool(Likelihood(steps[None]).climb((0, 1, 0, 0, 0), np.zeros(1), 1e-3, 30).coefficients[0] < -0.9)


def without_regression(y: Floats, terms: Floats) -> Floats:
    """`y` less its least-squares fit on the terms, keeping its level and its linear trend."""
    time = np.arange(y.size) / y.size
    columns = np.vstack((terms, time))
    columns -= columns.mean(axis=1, keepdims=True)
    columns /= np.maximum(np.abs(columns).max(axis=1, keepdims=True), 1e-300)
    if 2 * len(columns) > y.size:
        return y
    slopes = np.linalg.lstsq(columns @ columns.T, columns @ y, rcond=1e-12)[0]
    return y - slopes[:-1] @ columns[:-1]


def choose_structure(
    y: Floats, context: Context, orders: Orders, observed: int
) -> tuple[Structure, list[float]]:
    """For a series that ends in an observed value. Also gives the held Fourier coefficients."""
    scale = float(np.fmax.reduce(np.abs(y))) or 1.0
    period = choose_period(orders, context, y.size, observed)
    filled = (y if observed == y.size else fill_seasonal(y, context.periods)) / scale
    waves, held = choose_waves(orders, context, filled, period) if orders.harmonics != 0 else ((), [])
    names = context.regressor_names
    start = max(y.size - max(RECENT, 3 * period), 0)
    recent = filled[start:]
    if names or waves:
        terms = Structure(scale, 0.0, period, 0, 0, names, waves, False).terms(context, start, y.size)
        recent = without_regression(recent, terms)
    d, seasonal_d = choose_differences(orders, recent, period, observed)
    constant = orders.constant
    if constant is None:
        constant = d + seasonal_d <= (1 if orders.is_automatic else 0)
    shift = float(y[-1]) if d + seasonal_d else 0.0
    return Structure(scale, shift, period, d, seasonal_d, names, waves, constant), held


def independent_terms(errors: Floats, sizes: Floats, constant: bool, most: int) -> Ints:
    """Up to `most` terms that are no combination of earlier ones, given their differenced values.

    The constant, which is the last term, has first claim. `sizes` are the magnitudes before differencing.
    """
    order = np.roll(np.arange(len(errors)), int(constant)).tolist()
    basis = np.empty_like(errors)
    kept: list[int] = []
    for term in order:
        known = basis[: len(kept)]
        fresh = errors[term] - (known @ errors[term]) @ known
        fresh -= (known @ fresh) @ known
        norm = np.linalg.norm(fresh)
        rounding = 1e-11 * sizes[term] * math.sqrt(fresh.size)
        if len(kept) < most and norm > max(2e-6 * np.linalg.norm(errors[term]), rounding):
            basis[len(kept)] = fresh / norm
            kept.append(term)
    return np.sort(np.array(kept, np.int64))
