"""`volatility:`, a GARCH-family model for the variance of another model's errors."""

from typing import cast

import numpy as np

from tsflow.core.arrays import Floats
from tsflow.core.context import Context
from tsflow.core.errors import FitError
from tsflow.models.base import Fitted, Model, Summary
from tsflow.models.libraries.garch import Garch, Volatile
from tsflow.models.wrappers.second_stage import SecondStage, errors_of


def fit_volatility(base: Fitted, model: Model, y: Floats, context: Context) -> "FittedVolatility":
    if not isinstance(model, Garch):
        raise FitError(f"{model.name} is no model of volatility. Write volatility: garch.")
    errors, context = errors_of(base, y, context)
    second = model.model_copy(update={"mean": "zero"}).fit(errors, context)
    return FittedVolatility(base, second, errors, context.seed)


class FittedVolatility(SecondStage):
    """A fit whose errors have a changing variance."""

    def forecast(self, horizon: int) -> Volatile:
        point, response, other = self.carried(horizon)
        errors = cast(Volatile, self.second.forecast(horizon))

        def draw(count: int, rng: np.random.Generator) -> Floats:
            rest = rng.standard_normal((count, other.shape[1])) @ other.T
            return point + errors.paths(count, rng) @ response.T + rest

        variance = response**2 @ errors.sd**2 + (other**2).sum(axis=1)
        return Volatile(point, np.sqrt(variance), errors.standard_quantiles, draw)

    def summary(self) -> Summary:
        """The likelihood is the second stage's, given the first one's estimates."""
        first, second = self.base.summary(), self.second.summary()
        summary = Summary(
            f"{first.spec} with {second.spec} errors",
            _merged(first.params, second.params),
            converged=first.converged and second.converged,
        )
        if not first.n_obs:  # its parameters are not counted, so no AIC is fair
            return summary
        return summary._replace(
            loglik=second.loglik,
            n_params=first.n_params - 1 + second.n_params,
            n_obs=second.n_obs,
            comparable=f"{first.comparable} with garch",
        )

    def std_errors(self) -> dict[str, float]:
        return _merged(self.base.std_errors(), self.second.std_errors())

    def fitted_values(self) -> Floats | None:
        return self.base.fitted_values()


def _merged(mean: dict[str, float], variance: dict[str, float]) -> dict[str, float]:
    """The variance's parameters take the place of the constant one."""
    return {name: value for name, value in mean.items() if name != "sigma2"} | variance
