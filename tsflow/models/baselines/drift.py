from dataclasses import dataclass, replace

import numpy as np

from tsflow.core.arrays import Floats
from tsflow.core.context import Context
from tsflow.core.forecast import Normal, Responses
from tsflow.models.base import Fitted, Model, Summary
from tsflow.models.baselines.walk import FittedWalk
from tsflow.transforms.gaps import trailing_gap


class Drift(Model):
    """Extends the line from the first observed value to the last."""

    name = "drift"
    fit_seconds = 3e-5

    def fit(self, y: Floats, context: Context) -> "FittedDrift":
        at = np.flatnonzero(~np.isnan(y))
        span = max(int(at[-1]), 1)
        slope = float(y[at[-1]] - y[0]) / span
        apart = np.diff(at)
        errors = (np.diff(y[at]) - slope * apart) / np.sqrt(apart)
        return FittedDrift(y, slope, float(errors @ errors) / max(errors.size - 1, 1), span)


@dataclass(frozen=True, slots=True)
class FittedDrift(Fitted):
    """A random walk with a slope."""

    y: Floats
    slope: float
    variance: float
    span: int  # the steps that the slope was measured over

    def forecast(self, horizon: int) -> Normal:
        steps = np.arange(1, horizon + 1) + trailing_gap(self.y)
        walk = FittedWalk(self.y, 1, self.variance).forecast(horizon)
        slope_error = steps.astype(np.float64) * self.std_errors()["drift"]
        return Normal(
            walk.point + self.slope * steps,
            np.hypot(walk.sd, slope_error),
            lambda: np.column_stack((walk.loadings(), slope_error)),
            lambda: Responses(walk.responses().weights, slope_error[:, None]),
        )

    def summary(self) -> Summary:
        return Summary("Drift", {"drift": self.slope, "sigma2": self.variance})

    def std_errors(self) -> dict[str, float]:
        return {"drift": (self.variance / self.span) ** 0.5}

    def fitted_values(self) -> Floats:
        line = self.slope * np.arange(self.y.size)
        return FittedWalk(self.y - line, 1, self.variance).fitted_values() + line

    def apply(self, y: Floats, context: Context) -> "FittedDrift":
        return replace(self, y=y)
