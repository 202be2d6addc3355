from abc import abstractmethod
from functools import lru_cache
from itertools import compress
from typing import ClassVar

import numpy as np

from tsflow.core.arrays import Bools, Floats
from tsflow.core.context import Context
from tsflow.core.forecast import Forecast
from tsflow.core.frequency import season_length
from tsflow.stats.stepwise import RATES, CandidateTerms, Whitener, logarithms
from tsflow.transforms.affine import ScaleAndShift, restoring
from tsflow.transforms.base import UNCHANGED, FittedTransform, Transform
from tsflow.transforms.curves import Curves, regressor_curves
from tsflow.transforms.day_shapes import MOST_TERMS, DaySearch, DayShapes
from tsflow.transforms.memory import remembered

_ROWS = 10_000  # the latest points that the effects are estimated from
_FEWEST_POINTS = 8  # with fewer, no effect can pass its hurdle
_WAVES = 3  # harmonics of a long period: enough that a slow regressor cannot pass for its season
_WAVE_CYCLES = 0.6  # of a period, for its waves to be told from a trend
_MORE_ROUNDS = 2  # of the search for dates
SHARED = "shared holidays"
_BEYOND = np.log(5)  # how far a factor may go past those of the training part


class Regress(Transform):
    """Takes out the effects of regressors, holidays and events, so that any model can use them."""

    name = "regress"
    kernels = ("stepwise",)
    takes_regressors: ClassVar[bool] = True

    def fit(self, y: Floats, context: Context) -> FittedTransform:
        may_borrow = context.peers and context.has_true_zero and np.fmin.reduce(y) >= 0
        shared = remembered(_fit, *context.peers) if context.peers and may_borrow else UNCHANGED
        if not isinstance(shared, FittedRegress):
            return self._own(y, context)
        factors, context = _with_shared(shared, context)
        return FittedPooled(shared, self._own(y / factors[: y.size], context))

    def _own(self, y: Floats, context: Context) -> FittedTransform:
        return remembered(_fit, y, context)


def _fit(y: Floats, context: Context) -> FittedTransform:
    rows = np.s_[max(y.size - _ROWS, 0) : y.size]
    y, observed = y[rows], ~np.isnan(y[rows])
    if np.count_nonzero(observed) < _FEWEST_POINTS:
        return UNCHANGED
    logs = logarithms(y, context.has_true_zero)
    targets = [y - y[observed.argmax()]] if logs is None else [logs, y - y[observed.argmax()]]
    if (found := _candidates(targets[0], observed, context, rows)) is None:
        return UNCHANGED
    whitener, curves, days, design = found
    fits = whitener.regress(design, targets)
    # An error of the logarithms, times the geometric mean, is one of the values.
    multiplies = logs is not None and fits[0].error * np.exp(logs[observed].mean()) <= fits[1].error
    coefficients = fits[0 if multiplies else -1].coefficients * (design.hurdles > 0)
    if not coefficients.any():
        return UNCHANGED
    seen = (design.columns @ coefficients)[observed]
    of_curves, of_days = np.split(coefficients[design.hurdles > 0] != 0, [curves.knots.size])
    curves, days = curves.only(of_curves), days.only(of_days)
    limits = (seen.min() - _BEYOND, seen.max() + _BEYOND) if multiplies else (-np.inf, np.inf)
    names = (*curves.names(context), *days.names(context))
    return FittedRegress(
        curves, days, coefficients[coefficients != 0], names, bool(multiplies), seen.mean(), limits
    )


def _candidates(
    target: Floats, observed: Bools, context: Context, rows: slice
) -> tuple[Whitener, Curves, DayShapes, CandidateTerms] | None:
    """The smoothing that suits the series, and the terms worth trying. None if there are none."""
    # Within a day, a level that followed every step would take in the slow part of an effect.
    n, rates = target.size, RATES[:1] if context.is_within_day else RATES
    season = max((int(period) for period in context.seen_periods(n, 3) if period % 1 == 0), default=1)
    whitener, search = Whitener(observed, season, rates[len(rates) // 2]), DaySearch(context, rows, observed)
    curves, design = regressor_curves(context, rows, whitener, target)

    def background() -> CandidateTerms:
        periods = [period for period in context.seen_periods(n, _WAVE_CYCLES) if season % period]
        return trend_and_waves(n, periods, min(_WAVES, int(observed.sum()) // 10))

    rest = target
    if curves.knots.size:
        design = background().joined(design)
        rest = target - design.columns @ whitener.regress(design, [target], careful=False)[0].coefficients
    whitener, errors = whitener.tuned(rest, rates)
    days, shapes = search.promising(whitener, errors)
    if not curves.knots.size:
        if not days.anchors.size:
            return None
        design = background()
    for _ in range(_MORE_ROUNDS if days.anchors.size == MOST_TERMS else 0):
        # The strongest dates have crowded out the others, so look again at what they leave.
        (rough,) = whitener.regress(joined := design.joined(shapes), [target], careful=False)
        errors = whitener.errors((target - joined.columns @ rough.coefficients)[:, None])[:, 0]
        kept = days.only(rough.coefficients[design.hurdles.size :] != 0)
        days, shapes = search.promising(whitener, errors, kept)
        if not kept.anchors.size or days.anchors.size < kept.anchors.size + MOST_TERMS:
            break
    return whitener, curves, days, design.joined(shapes)


def trend_and_waves(n: int, periods: list[float], harmonics: int) -> CandidateTerms:
    """A line, then the cosines and sines of each period. All of them stay."""
    steps = np.arange(n, dtype=np.float64)
    columns = [steps[:, None] / n]
    for period in periods:
        columns.append(_waves(period, min(harmonics, int(period / 2)), 1 << n.bit_length())[:n])
    matrix = np.hstack(columns)
    return CandidateTerms(matrix, np.zeros(matrix.shape[1]), np.ones(matrix.shape[1], bool))


@lru_cache(maxsize=16)
def _waves(period: float, harmonics: int, n: int) -> Floats:
    waves = np.exp(2j * np.pi / period * np.outer(np.arange(n), np.arange(1, harmonics + 1)))
    return waves.view(np.float64).round(12)  # at two steps a cycle, the sine is all rounding


class FittedEffects(FittedTransform):
    """Takes out effects that follow from the context."""

    names: tuple[str, ...] = ()  # the drivers that have one

    @abstractmethod
    def at(self, context: Context, start: int, stop: int) -> ScaleAndShift:
        """The scale and the shift that put the effects back at these rows."""

    def apply(self, y: Floats, context: Context) -> Floats:
        scale, shift = self.at(context, 0, y.size)
        return (y - shift) / scale

    def undo(self, forecast: Forecast, y: Floats, context: Context) -> Forecast:
        return forecast.affine(*self.at(context, y.size, y.size + forecast.point.size))

    def undo_fitted(self, fitted: Floats, y: Floats, context: Context) -> Floats:
        scale, shift = self.at(context, 0, y.size)
        return fitted * scale + shift


class FittedRegress(FittedEffects):
    """The chosen terms and their effects, measured from `centre`."""

    def __init__(
        self, curves: Curves, days: DayShapes, coefficients: Floats, names: tuple[str, ...], multiplies: bool,
        centre: float, limits: tuple[float, float],
    ) -> None:  # fmt: skip
        self.curves, self.days, self.coefficients, self.names = curves, days, coefficients, names
        self.multiplies, self.centre, self.limits = multiplies, centre, limits
        self.spec = f"{'multiplicative ' if multiplies else ''}regress({', '.join(dict.fromkeys(names))})"

    def only(self, drivers: set[str]) -> FittedTransform:
        kept = np.array([name in drivers for name in self.names])
        of_curves, of_days = np.split(kept, [self.curves.knots.size])
        curves, days, names = (
            self.curves.only(of_curves),
            self.days.only(of_days),
            tuple(compress(self.names, kept)),
        )
        unlimited = -np.inf, np.inf
        return (
            FittedRegress(curves, days, self.coefficients[kept], names, self.multiplies, 0.0, unlimited)
            if names
            else UNCHANGED
        )

    def at(self, context: Context, start: int, stop: int) -> ScaleAndShift:
        rows = np.s_[max(start - season_length(context.periods) - 1, 0) : stop]  # with their lags
        terms = np.vstack((self.curves.terms(context, rows), self.days.terms(context, rows)))
        effects = np.clip((self.coefficients @ terms)[start - stop :], *self.limits) - self.centre
        return restoring(np.exp(effects) if self.multiplies else effects, self.multiplies)


class FittedPooled(FittedEffects):
    """The holidays of the average series, and how this one departs from them."""

    def __init__(self, shared: FittedRegress, own: FittedTransform) -> None:
        self.shared, self.own = shared, own
        self.names = (*shared.names, *(own.names if isinstance(own, FittedRegress) else ()))
        self.spec = ", ".join(filter(None, (f"shared({', '.join(dict.fromkeys(shared.names))})", own.spec)))

    def at(self, context: Context, start: int, stop: int) -> ScaleAndShift:
        factors, context = _with_shared(self.shared, context)
        scale, shift = (
            self.own.at(context, start, stop) if isinstance(self.own, FittedRegress) else (1.0, 0.0)
        )
        return scale * factors[start:stop], shift * factors[start:stop]


def _with_shared(shared: FittedRegress, context: Context) -> tuple[Floats, Context]:
    """The shared factors, and a context with them as a regressor: a series may feel them more, or less."""
    logs = np.asarray(shared.at(context, 0, len(context.times))[1])
    columns, names = np.column_stack((context.regressors, logs)), (*context.regressor_names, SHARED)
    return np.exp(logs), context._replace(regressors=columns, regressor_names=names, unknown=None)
