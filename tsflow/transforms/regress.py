from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from tsflow.core.arrays import Floats
from tsflow.core.context import Context
from tsflow.core.forecast import Forecast
from tsflow.stats.stepwise import RATES, Design, Smoother, logarithms
from tsflow.transforms.affine import ScaleAndShift, restoring
from tsflow.transforms.base import UNCHANGED, FittedTransform, Transform
from tsflow.transforms.terms import MOST_DAY_TERMS, Curves, DayShapes, day_shapes, regressor_curves

_ROWS = 10_000  # the latest points that the effects are estimated from
_FEWEST_POINTS = 8
_WAVES = 3  # harmonics of a long period: enough that a slow regressor cannot pass for its season
_MORE_ROUNDS = 2
_BEYOND = np.log(5)  # how far a factor may go past those of the training part


class Regress(Transform):
    """Takes out the effects of regressors, holidays and events, so that any model can use them."""

    name = "regress"
    kernels = ("stepwise",)
    takes_regressors: ClassVar[bool] = True

    def fit(self, y: Floats, context: Context) -> FittedTransform:
        rows = np.s_[max(y.size - _ROWS, 0) : y.size]
        y, observed = y[rows], ~np.isnan(y[rows])
        if (count := np.count_nonzero(observed)) < _FEWEST_POINTS:
            return UNCHANGED
        logs = logarithms(y, context.has_true_zero)
        targets = [y - y[observed.argmax()]] if logs is None else [logs, y - y[observed.argmax()]]
        # Within a day, a level that followed every step would take in the slow part of an effect.
        rates = RATES[:1] if context.is_within_day else RATES
        season = max(
            (int(period) for period in context.seen_periods(y.size, 3) if period % 1 == 0), default=1
        )
        smoother = Smoother(observed, season, rates[len(rates) // 2])
        background = trend_and_waves(
            y.size, [p for p in context.seen_periods(y.size, 0.6) if season % p], min(_WAVES, count // 10)
        )
        curves, design = regressor_curves(context, rows, observed)
        design = background.joined(design)
        (rough,) = smoother.regress(design, targets[:1], careful=False)
        smoother, errors = smoother.tuned(targets[0] - design.columns @ rough.coefficients, rates)
        days, day_design = day_shapes(context, rows, smoother, errors)
        if not curves.knots.size + days.anchors.size:
            return UNCHANGED
        if days.anchors.size == MOST_DAY_TERMS:  # the strongest dates have crowded out the others
            for _ in range(_MORE_ROUNDS):
                (rough,) = smoother.regress(joined := design.joined(day_design), targets[:1], careful=False)
                errors = smoother.errors((targets[0] - joined.columns @ rough.coefficients)[:, None])[:, 0]
                kept = days.only(rough.coefficients[design.hurdles.size :] != 0)
                days, day_design = day_shapes(context, rows, smoother, errors, kept)
                if days.anchors.size < kept.anchors.size + MOST_DAY_TERMS:
                    break
        design = design.joined(day_design)
        fits = smoother.regress(design, targets)
        # An error of the logarithms, times the geometric mean, is one of the values.
        multiplies = logs is not None and fits[0].error * np.exp(logs[observed].mean()) <= fits[1].error
        coefficients = fits[0 if multiplies else -1].coefficients
        coefficients[: background.hurdles.size] = 0.0
        if not coefficients.any():
            return UNCHANGED
        seen = (design.columns @ coefficients)[observed]
        of_curves, of_days = np.split(coefficients[background.hurdles.size :] != 0, [curves.knots.size])
        curves, days = curves.only(of_curves), days.only(of_days)
        names = ", ".join(dict.fromkeys(curves.names(context) + days.names(context)))
        return FittedRegress(
            curves, days, coefficients[coefficients != 0], bool(multiplies), float(seen.mean()),
            (seen.min() - _BEYOND, seen.max() + _BEYOND) if multiplies else (-np.inf, np.inf),
            f"{'multiplicative ' if multiplies else ''}regress({names})",
        )  # fmt: skip


def trend_and_waves(n: int, periods: list[float], harmonics: int) -> Design:
    """A line, then the cosines and sines of each period. All of them stay."""
    steps = np.arange(n, dtype=np.float64)
    columns = [steps[:, None] / n]
    for period in periods:
        turn = np.exp(2j * np.pi / period * steps)[:, None]
        waves = np.repeat(turn, min(harmonics, int(period / 2)), axis=1).cumprod(axis=1)
        columns.append(waves.view(np.float64).round(12))  # at two steps a cycle, the sine is all rounding
    matrix = np.hstack(columns)
    return Design(matrix, np.zeros(matrix.shape[1]), np.ones(matrix.shape[1], bool))


@dataclass(frozen=True)
class FittedRegress(FittedTransform):
    """The chosen terms and their effects, measured from their mean."""

    curves: Curves
    days: DayShapes
    coefficients: Floats
    multiplies: bool  # then effects are logarithms of factors
    centre: float
    limits: tuple[float, float]
    spec: str

    def _at(self, context: Context, start: int, stop: int) -> ScaleAndShift:
        rows = np.s_[max(start - int(max(context.periods[:1], default=1)) - 1, 0) : stop]  # with their lags
        terms = np.hstack((self.curves.matrix(context, rows), self.days.matrix(context, rows)))
        effects = np.clip(terms[start - stop :] @ self.coefficients, *self.limits) - self.centre
        return restoring(np.exp(effects) if self.multiplies else effects, self.multiplies)

    def apply(self, y: Floats, context: Context) -> Floats:
        scale, shift = self._at(context, 0, y.size)
        return (y - shift) / scale

    def undo(self, forecast: Forecast, y: Floats, context: Context) -> Forecast:
        return forecast.affine(*self._at(context, y.size, y.size + forecast.point.size))

    def undo_fitted(self, fitted: Floats, y: Floats, context: Context) -> Floats:
        scale, shift = self._at(context, 0, y.size)
        return fitted * scale + shift
