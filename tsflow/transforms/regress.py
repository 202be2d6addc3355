from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import compress
from typing import ClassVar

import numpy as np

from tsflow.core.arrays import Bools, Floats
from tsflow.core.context import Context
from tsflow.core.frequency import season_length
from tsflow.stats.stepwise import RATES, CandidateTerms, Stepwise, Whitener, logarithms
from tsflow.transforms.affine import FittedAffine, ScaleAndShift, restoring
from tsflow.transforms.base import UNCHANGED, FittedTransform, Transform
from tsflow.transforms.curves import Curves, regressor_curves
from tsflow.transforms.day_shapes import MOST_TERMS, DaySearch, DayShapes
from tsflow.transforms.memory import remembered

_ROWS = 10_000  # the latest points that the effects are estimated from
_FEWEST_POINTS = 8  # with fewer, no effect can pass its hurdle
_WAVES = 3  # harmonics of a long period: enough that a slow regressor cannot pass for its season
_WAVE_CYCLES = 0.6  # of a period, for its waves to be told from a trend
_MORE_ROUNDS = 2  # of the search for dates
_BEYOND = np.log(5)  # how far a factor may go past those of the training part
SHARED = "shared holidays"  # the regressor that holds the holidays' effects in the average series


class Regress(Transform):
    """Takes out the effects of regressors, holidays and events, so that any model can use them."""

    name = "regress"
    kernels = ("stepwise",)
    takes_regressors: ClassVar[bool] = True

    def fit(self, y: Floats, context: Context) -> FittedTransform:
        may_borrow = context.has_true_zero and context.peers and np.fmin.reduce(y) >= 0
        shared = _effects(*context.peers) if context.peers and may_borrow else UNCHANGED
        if not isinstance(shared, FittedRegress):
            return self._own(y, context)
        factors, context = _with_shared(shared, context)
        return FittedPooled(shared, self._own(y / factors[: y.size], context))

    def _own(self, y: Floats, context: Context) -> FittedTransform:
        return _effects(y, context)


def _effects(y: Floats, context: Context) -> FittedTransform:
    rows, names = _latest(y), (context.regressor_names, context.holiday_names, context.sources)
    holidays = None if context.holidays is None else context.holidays[rows]
    return remembered(_fit, y, context, context.regressors[rows], holidays, names)


def _latest(y: Floats) -> slice:
    return np.s_[max(y.size - _ROWS, 0) : y.size]


def _fit(y: Floats, context: Context) -> FittedTransform:
    y = y[rows := _latest(y)]
    observed = ~np.isnan(y)
    if np.count_nonzero(observed) < _FEWEST_POINTS:
        return UNCHANGED
    logs, values = logarithms(y, context.has_true_zero), y - y[observed.argmax()]
    if (found := _search(values if logs is None else logs, observed, context, rows)) is None:
        return UNCHANGED
    search, curves, days = found
    fit, multiplies = search.rough(values), False
    if logs is not None:  # an error of the logarithms, times the geometric mean, is one of the values
        logged = search.rough(logs)
        if np.abs(logged[1]).sum() * np.exp(logs[observed].mean()) <= np.abs(fit[1]).sum():
            fit, multiplies = logged, True
    is_driver = search.candidates.hurdles > 0
    coefficients = search.refined(*fit) * is_driver
    if not coefficients.any():
        return UNCHANGED
    seen, coefficients = (coefficients @ search.candidates.values)[observed], coefficients[is_driver]
    limits = (seen.min() - _BEYOND, seen.max() + _BEYOND) if multiplies else (-np.inf, np.inf)
    names = (*curves.names(context), *days.names(context))
    whole = FittedRegress(curves, days, coefficients, names, multiplies, seen.sum() / seen.size, limits)
    return whole.only(coefficients != 0)


def _search(
    target: Floats, observed: Bools, context: Context, rows: slice
) -> tuple[Stepwise, Curves, DayShapes] | None:
    """The terms worth trying, under the smoothing that suits the series. None if there are none."""
    # Within a day, a level that followed every step would take in the slow part of an effect.
    n, rates = target.size, RATES[:1] if context.is_within_day else RATES
    season = max((int(period) for period in context.seen_periods(n, 3) if period % 1 == 0), default=1)
    periods = tuple(period for period in context.seen_periods(n, _WAVE_CYCLES) if season % period)
    terms = trend_and_waves(n, periods, min(_WAVES, int(np.count_nonzero(observed)) // 10))
    whitener, rest = Whitener(observed, season, rates[len(rates) // 2]), target
    curves, of_curves = regressor_curves(context, rows, whitener, target)
    if curves.size:
        terms = terms.joined(of_curves)
        rest = target - Stepwise(terms, whitener).rough(target)[0] @ terms.values
    whitener = whitener.tuned(rest, rates)
    dates = DaySearch(context, rows, whitener)
    days, of_days = dates.promising(whitener.errors(rest[None])[0])
    if not curves.size + days.size:
        return None
    search, known = Stepwise(terms.joined(of_days), whitener), 0
    for _ in range(_MORE_ROUNDS):
        if days.size < known + MOST_TERMS:
            break
        # The strongest dates have crowded out the others, so look again at what they leave.
        coefficients, errors = search.rough(target)
        kept = days.only(coefficients[terms.hurdles.size :] != 0)
        if not (known := kept.size):
            break
        days, of_days = dates.promising(errors, kept)
        search = Stepwise(terms.joined(of_days), whitener)
    return search, curves, days


@lru_cache(maxsize=32)
def trend_and_waves(n: int, periods: tuple[float, ...], harmonics: int) -> CandidateTerms:
    """A line, then the cosines and sines of each period. All of them stay."""
    waves = (_waves(period, min(harmonics, int(period / 2)), 1 << n.bit_length()) for period in periods)
    values = np.vstack((np.arange(n) / n, *(wave[:, :n] for wave in waves)))
    return CandidateTerms(values, np.zeros(len(values)), np.ones(len(values), bool))


@lru_cache(maxsize=16)
def _waves(period: float, harmonics: int, n: int) -> Floats:
    waves = np.exp(2j * np.pi / period * np.outer(np.arange(n), np.arange(1, harmonics + 1)))
    return waves.view(np.float64).T.round(12).copy()  # at two steps a cycle, the sine is all rounding


@dataclass(frozen=True)
class FittedRegress(FittedAffine):
    """The chosen terms and their effects, measured from `centre`."""

    curves: Curves
    days: DayShapes
    coefficients: Floats  # of the curves, then of the days
    names: tuple[str, ...]  # each term's driver
    multiplies: bool
    centre: float
    limits: tuple[float, float]

    @property
    def spec(self) -> str:  # type: ignore[override]
        return (
            f"{'multiplicative ' if self.multiplies else ''}regress({', '.join(dict.fromkeys(self.names))})"
        )

    def only(self, terms: Bools) -> "FittedRegress":
        count = self.curves.size
        return replace(
            self,
            curves=self.curves.only(terms[:count]),
            days=self.days.only(terms[count:]),
            coefficients=self.coefficients[terms],
            names=tuple(compress(self.names, terms)),
        )

    def at(self, context: Context, start: int, stop: int) -> ScaleAndShift:
        rows = np.s_[max(start - season_length(context.periods) - 1, 0) : stop]  # with their lags
        terms = [part.terms(context, rows) for part in (self.curves, self.days) if part.size]
        effects = (self.coefficients @ np.concatenate(terms))[start - stop :].clip(*self.limits) - self.centre
        return restoring(np.exp(effects) if self.multiplies else effects, self.multiplies)


class FittedPooled(FittedAffine):
    """The holidays of the average series, and how this one departs from them."""

    def __init__(self, shared: FittedRegress, own: FittedTransform) -> None:
        self.shared, self.own = shared, own if isinstance(own, FittedRegress) else None
        self.names = (*shared.names, *(self.own.names if self.own else ()))
        self.spec = ", ".join(filter(None, (f"shared({', '.join(dict.fromkeys(shared.names))})", own.spec)))

    def at(self, context: Context, start: int, stop: int) -> ScaleAndShift:
        factors, context = _with_shared(self.shared, context)
        scale, shift = self.own.at(context, start, stop) if self.own else (1.0, 0.0)
        return scale * factors[start:stop], shift * factors[start:stop]


def _with_shared(shared: FittedRegress, context: Context) -> tuple[Floats, Context]:
    """The shared factors, and a context with them as a regressor: a series may feel them more, or less."""
    logs = np.asarray(shared.at(context, 0, len(context.times))[1])
    columns, names = np.column_stack((context.regressors, logs)), (*context.regressor_names, SHARED)
    return np.exp(logs), context._replace(regressors=columns, regressor_names=names)
