from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from tsflow.core.arrays import Floats
from tsflow.core.context import Context
from tsflow.core.errors import FitError
from tsflow.core.forecast import Forecast, Normal
from tsflow.core.frequency import season_length
from tsflow.transforms.base import FittedTransform, Transform
from tsflow.transforms.gaps import last_cycle
from tsflow.transforms.uncertainty import independent_sum, running_sum


class Difference(Transform):
    """Models the change from an earlier value, in the regressors too."""

    name = "difference"

    lag: Annotated[int, Field(ge=1)] | Literal["seasonal"] = Field(
        1, description="How many steps back that value lies. seasonal: the shortest period."
    )

    def fit(self, y: Floats, context: Context) -> "FittedDifference":
        if self.lag != "seasonal":
            lag = self.lag
        elif context.periods:
            lag = season_length(context.periods)
        else:
            raise FitError("A seasonal difference needs a period. Set dataset.periods, or a number as lag.")
        changes = y[lag:] - y[:-lag]
        changes = changes[~np.isnan(changes)]
        if not changes.size:
            raise FitError(f"No two observed values lie {lag} apart, so there is nothing to difference.")
        return FittedDifference(lag, float(changes.mean()), float(changes.std()))


class FittedDifference(FittedTransform):
    """A lag, and the typical change over it."""

    def __init__(self, lag: int, mean_change: float, spread: float) -> None:
        self.lag, self.mean_change, self.spread, self.spec = lag, mean_change, spread, f"difference({lag})"

    def apply(self, y: Floats, context: Context) -> Floats:
        return y - self._earlier(y)

    def apply_to_context(self, context: Context) -> Context:
        regressors, past = (np.nan_to_num(x - self._earlier(x)) for x in (context.regressors, context.past))
        return context._replace(regressors=regressors, past=past)

    def undo(self, forecast: Forecast, y: Floats, context: Context) -> Forecast:
        phase = np.arange(forecast.point.size) % self.lag
        # Within one lag nothing adds up, and any distribution stays exact.
        summed = running_sum(forecast, self.lag, context.seed) if phase.size > self.lag else forecast
        source, missed = last_cycle(y, self.lag)
        start = (y[source] + missed * self.mean_change)[phase]
        if not missed.any():
            return summed.affine(1.0, start)
        # The changes that fell into a gap at the end are unknown: each counts as one more typical change.
        sd = self.spread * np.sqrt(missed)
        unknown = Normal(start, sd[phase], lambda: np.diag(sd)[phase])
        return independent_sum(summed, unknown, context.seed)

    def undo_fitted(self, fitted: Floats, y: Floats, context: Context) -> Floats:
        return fitted + self._earlier(y)

    def log_jacobian(self, y: Floats, context: Context) -> Floats:
        return np.zeros(y.size)

    def _earlier(self, values: Floats) -> Floats:
        return np.concatenate((np.full_like(values[: self.lag], np.nan), values[: -self.lag]))
