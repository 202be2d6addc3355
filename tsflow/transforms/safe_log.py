import math

import numpy as np

from tsflow.core.arrays import Floats
from tsflow.core.context import Context
from tsflow.core.errors import FitError
from tsflow.core.forecast import Forecast, Mapped
from tsflow.stats.boxcox import suits_logarithm
from tsflow.transforms.base import UNCHANGED, FittedTransform, Transform

_LARGEST_RATIO = 1000.0  # of a forecast to the largest value
REACH = 2.5  # of a 95% interval's end, over the larger of the forecast and the largest value


def held_below(forecast: Forecast, ends: Floats) -> Forecast:
    """Narrowed around its point where its 95% interval would pass `ends`.

    On a logarithmic scale an interval that grows with the lead would grow exponentially in the data's units.
    """
    if forecast.sd is None or not (1.96 * forecast.sd > (room := ends - forecast.point)).any():
        return forecast
    share = room / np.maximum(1.96 * forecast.sd, room)
    return forecast.affine(share, forecast.point * (1 - share))


class SafeLog(Transform):
    """The logarithm for series that stay well above zero. Others pass unchanged."""

    name = "safe_log"

    def fit(self, y: Floats, context: Context) -> FittedTransform:
        if not (context.has_true_zero and suits_logarithm(y)):
            return UNCHANGED
        return FittedSafeLog(math.log(_LARGEST_RATIO * np.fmax.reduce(y)))


class FittedSafeLog(FittedTransform):
    """The logarithm, with a ceiling on its inverse."""

    spec = "log"

    def __init__(self, ceiling: float) -> None:
        self.ceiling = ceiling

    def apply(self, y: Floats, context: Context) -> Floats:
        if np.fmin.reduce(y) <= 0:
            raise FitError("A later value has no logarithm.")
        return np.log(y)

    def apply_to_context(self, context: Context) -> Context:
        return context._replace(has_true_zero=False)

    def _inverse(self, values: Floats) -> Floats:
        return np.exp(np.minimum(values, self.ceiling))

    def undo(self, forecast: Forecast, y: Floats, context: Context) -> Forecast:
        ends = np.maximum(forecast.point, self.ceiling - math.log(_LARGEST_RATIO)) + math.log(REACH)
        return Mapped(held_below(forecast, ends), self._inverse)

    def undo_fitted(self, fitted: Floats, y: Floats, context: Context) -> Floats:
        return self._inverse(fitted)

    def log_jacobian(self, y: Floats, context: Context) -> Floats:
        return -np.log(y)
