import math

import numpy as np

from tsflow.core.arrays import Floats
from tsflow.core.context import Context
from tsflow.core.forecast import Forecast
from tsflow.stats.boxcox import suits_logarithm
from tsflow.transforms.base import UNCHANGED, FittedTransform, Transform
from tsflow.transforms.monotone import FittedMonotone, Log

_LARGEST_RATIO = 1000.0  # of a forecast to the largest value
REACH = 2.5  # of a 95% interval's end, over the larger of the forecast and the largest value
_LOG = Log()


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
        return FittedSafeLog(math.log(np.fmax.reduce(y)))


class FittedSafeLog(FittedMonotone):
    """The logarithm, with limits on how far past the largest value its forecasts go."""

    def __init__(self, largest: float) -> None:
        self.largest, ceiling = largest, largest + math.log(_LARGEST_RATIO)  # as logarithms
        super().__init__(
            _LOG.check_domain,
            np.log,
            lambda values: np.exp(np.minimum(values, ceiling)),
            lambda y: -np.log(y),
            "log",
            has_true_zero=False,
        )

    def undo(self, forecast: Forecast, y: Floats, context: Context) -> Forecast:
        ends = np.maximum(forecast.point, self.largest) + math.log(REACH)
        return super().undo(held_below(forecast, ends), y, context)
