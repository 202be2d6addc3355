from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from tsflow.core.arrays import Floats
from tsflow.core.context import Context
from tsflow.core.forecast import Normal
from tsflow.models.base import Fitted, Model, Summary
from tsflow.models.lead_errors import walk_deviations
from tsflow.stats.means import weighted_trailing_mean
from tsflow.transforms.gaps import latest_observed, trailing_gap
from tsflow.transforms.windows import Weights, check_weights, window_weights

_FEWEST_ERRORS = 5  # for a lead to have a spread of its own
_RECENT = 10_000  # observed values that measure the spread well enough


class MovingAverage(Model):
    """Forecasts the mean, plain or weighted, of the latest values."""

    name = "moving_average"
    fit_seconds = 2e-4

    window: int | None = Field(
        None, ge=1, description="How many values to average. Default: the shortest period, else 3."
    )
    weights: Weights = Field(
        "equal", description="equal, linear (the newest counts most), or one number a value, oldest first."
    )

    @model_validator(mode="after")
    def _weights_fit_the_window(self) -> Self:
        check_weights(self.weights, self.window)
        return self

    def fit(self, y: Floats, context: Context) -> "FittedMovingAverage":
        return FittedMovingAverage(y, window_weights(self.weights, self.window, context.periods))


@dataclass(frozen=True, slots=True)
class FittedMovingAverage(Fitted):
    """A series and the weights of its window."""

    y: Floats
    weights: Floats

    def forecast(self, horizon: int) -> Normal:
        """The spread at each lead is that of the method's own past errors at that lead."""
        first = np.flatnonzero(~np.isnan(self.y))[-(_RECENT + horizon + self.weights.size) :][0]
        y = self.y[first:]
        levels, gap, variances = self._levels(y), trailing_gap(y), []
        for lead in range(1, gap + horizon + 1):
            errors = y[lead:] - levels[:-lead]
            errors = errors[~np.isnan(errors)]
            if errors.size < (_FEWEST_ERRORS if lead > 1 else 1):
                break
            variances.append(float(errors @ errors) / errors.size)
        sd = walk_deviations(np.maximum.accumulate(variances or [0.0]), gap + horizon)
        return Normal(np.full(horizon, levels[-1]), sd[gap:])

    def summary(self) -> Summary:
        return Summary(f"MovingAverage({self.weights.size})", {})

    def fitted_values(self) -> Floats:
        return np.concatenate(([np.nan], self._levels(self.y)[:-1]))

    def apply(self, y: Floats, context: Context) -> "FittedMovingAverage":
        return replace(self, y=y)

    def _levels(self, y: Floats) -> Floats:
        """The mean of the window that ends at each point; through a gap, the last one before it."""
        means = weighted_trailing_mean(y, self.weights)
        return means[latest_observed(y)]
