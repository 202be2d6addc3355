from typing import ClassVar

import numpy as np

from tsflow.core.arrays import Floats
from tsflow.core.context import Context
from tsflow.core.forecast import Forecast
from tsflow.transforms.base import FittedTransform, Transform

_ROWS = 10_000  # the latest points that the effects are estimated from
_ROUNDS = 4  # of Cochrane and Orcutt's alternation, which settles quickly
_DOUBT = 1.5  # an effect counts once its square is this many times its variance


class Regress(Transform):
    """Takes out the effects of regressors, holidays and events, so that any model can use them."""

    name = "regress"
    takes_regressors: ClassVar[bool] = True

    def fit(self, y: Floats, context: Context) -> "FittedRegress":
        columns = context.regressors[: y.size]
        centres, effects = columns.mean(axis=0), np.zeros(columns.shape[1])
        lags = [1, 2]
        for period in context.seen_periods(min(y.size, _ROWS), 4):
            if period == round(period):
                lags += [round(period), round(period) + 1]
        if effects.size:
            effects = _effects(y[-_ROWS:], columns[-_ROWS:] - centres, sorted(set(lags)))
        return FittedRegress(centres, effects, context.regressor_names)


def _effects(y: Floats, columns: Floats, lags: list[int]) -> Floats:
    """Regression with autoregressive errors, by Cochrane and Orcutt's alternation.

    It starts from differences, where shared trends and seasons cannot pass for effects. Each effect is
    then shrunk by its own uncertainty, so a column that tells nothing does no harm.
    """
    effects, targets = np.zeros(columns.shape[1]), np.arange(lags[-1], y.size)
    windows = targets - np.array([0, *lags])[:, None]
    windows = windows[:, ~np.isnan(y[windows]).any(axis=0)]
    spare = windows.shape[1] - len(lags) - 1
    if spare < 5:
        return effects
    whitening, inputs = np.array([1.0, -1.0] + [0.0] * (len(lags) - 1)), columns[windows]
    for _ in range(_ROUNDS):
        design, target = np.tensordot(whitening, inputs, 1), whitening @ y[windows]
        design, target = design - design.mean(axis=0), target - target.mean()
        sizes = np.linalg.norm(design, axis=0)
        sizes[sizes <= 1e-9 * np.linalg.norm(inputs[0], axis=0)] = np.inf
        design /= sizes
        inverse = np.linalg.inv(design.T @ design + 1e-6 * np.eye(sizes.size))
        scaled = inverse @ (target @ design)
        errors = (y - columns @ (scaled / sizes))[windows]
        errors -= errors.mean(axis=1, keepdims=True)
        whitening[1:] = -np.linalg.lstsq(errors[1:].T, errors[0])[0]
    spare -= int(np.isfinite(sizes).sum())
    if spare < 3:
        return effects
    noise = np.sum((whitening @ errors) ** 2) / spare * np.diag(inverse)
    return scaled / sizes * np.maximum(1 - _DOUBT * noise / np.maximum(scaled**2, 1e-300), 0.0)


class FittedRegress(FittedTransform):
    """Each regressor's effect, measured from its mean."""

    def __init__(self, centres: Floats, effects: Floats, names: tuple[str, ...]) -> None:
        self.centres, self.effects = centres, effects
        kept = [name for name, effect in zip(names, effects.tolist(), strict=True) if effect]
        self.spec = f"regress({', '.join(kept)})" if kept else ""

    def _total(self, context: Context, start: int, stop: int) -> Floats:
        return (context.regressors[start:stop] - self.centres) @ self.effects

    def apply(self, y: Floats, context: Context) -> Floats:
        return y - self._total(context, 0, y.size)

    def undo(self, forecast: Forecast, y: Floats, context: Context) -> Forecast:
        return forecast.affine(1.0, self._total(context, y.size, y.size + forecast.point.size))

    def undo_fitted(self, fitted: Floats, y: Floats, context: Context) -> Floats:
        return fitted + self._total(context, 0, y.size)
