from dataclasses import dataclass, replace

import numpy as np

from tsflow.core.arrays import Floats
from tsflow.core.context import Context
from tsflow.core.forecast import Normal
from tsflow.models.base import Fitted, Model, Summary


class Mean(Model):
    """Forecasts the mean of all observed values."""

    name = "mean"
    fit_seconds = 2e-5

    def fit(self, y: Floats, context: Context) -> "FittedMean":
        values = y[~np.isnan(y)]
        mean = float(values.sum()) / values.size
        errors = values - mean
        variance = float(errors @ errors) / max(values.size - 1, 1)
        return FittedMean(mean, variance, (variance / values.size) ** 0.5, y.size)


@dataclass(frozen=True, slots=True)
class FittedMean(Fitted):
    """A constant level, with its standard error."""

    mean: float
    variance: float
    mean_error: float
    length: int

    def forecast(self, horizon: int) -> Normal:
        weights = np.append(self.variance**0.5, np.zeros(horizon - 1))
        return Normal.from_weights(
            np.full(horizon, self.mean), weights, np.full((horizon, 1), self.mean_error)
        )

    def summary(self) -> Summary:
        return Summary("Mean", {"mean": self.mean, "sigma2": self.variance})

    def std_errors(self) -> dict[str, float]:
        return {"mean": self.mean_error}

    def fitted_values(self) -> Floats:
        return np.full(self.length, self.mean)

    def apply(self, y: Floats, context: Context) -> "FittedMean":
        return replace(self, length=y.size)
