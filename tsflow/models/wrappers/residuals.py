"""`residuals:`, a second model that corrects the first one's errors."""

from collections.abc import Callable

import numpy as np

from tsflow.core.arrays import Floats
from tsflow.core.context import Context
from tsflow.core.forecast import Forecast, Normal
from tsflow.models.base import Fitted, Summary
from tsflow.models.wrappers.second_stage import SecondStage, errors_of
from tsflow.transforms.uncertainty import independent_sum, linear_map


def fit_residuals(
    base: Fitted, second: Callable[[Floats, Context], Fitted], y: Floats, context: Context
) -> "FittedResiduals":
    errors, context = errors_of(base, y, context)
    return FittedResiduals(base, second(errors, context), errors, context.seed)


class FittedResiduals(SecondStage):
    """A fit whose errors a second model forecasts."""

    def forecast(self, horizon: int) -> Forecast:
        """A forecast error carries on as a real one would, so naive with AR(1) errors is ARIMA(1,1,0)."""
        point, response, other = self.carried(horizon)
        correction = linear_map(self.second.forecast(horizon), lambda errors: errors @ response.T, self.seed)
        uncorrected = Normal(point, np.linalg.norm(other, axis=1), lambda: other)
        return independent_sum(correction, uncorrected, self.seed)

    def summary(self) -> Summary:
        first, second = self.base.summary(), self.second.summary()
        return Summary(
            f"{first.spec} with {second.spec} residuals",
            first.params | _prefixed(second.params),
            converged=first.converged and second.converged,
        )

    def std_errors(self) -> dict[str, float]:
        return self.base.std_errors() | _prefixed(self.second.std_errors())

    def fitted_values(self) -> Floats | None:
        fitted, corrections = self.base.fitted_values(), self.second.fitted_values()
        if fitted is None or corrections is None:
            return None
        return fitted + np.concatenate((np.full(fitted.size - corrections.size, np.nan), corrections))


def _prefixed(values: dict[str, float]) -> dict[str, float]:
    return {f"residual_{name}": value for name, value in values.items()}
