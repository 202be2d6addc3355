"""What `residuals` and `volatility` share: a model of another's one-step errors, and how those carry on."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from tsflow.core.arrays import Floats
from tsflow.core.context import Context
from tsflow.core.errors import FitError
from tsflow.core.forecast import PATHS, Forecast, Mapped, Normal
from tsflow.models.base import Case, Fitted


def errors_of(base: Fitted, y: Floats, context: Context) -> Case:
    """The one-step errors from the first that there is, as a series for the second model."""
    if (fitted := base.fitted_values()) is None:
        raise FitError("This model has no one-step errors for `residuals` or `volatility` to fit.")
    errors = y - fitted
    missing = np.isnan(errors)
    if missing.all():
        raise FitError("The series is too short to leave errors for `residuals` or `volatility` to fit.")
    first = int(missing.argmin())
    return errors[first:], context.without_first(first)


class Carried(NamedTuple):
    """A forecast as `point + response @ coming one-step errors + other @ independent unit shocks`."""

    point: Floats
    response: Floats  # lower triangular with a unit diagonal: all ones below it for a random walk
    other: Floats  # from estimated coefficients, other variables, and errors that fell into a final gap


@dataclass(frozen=True)
class SecondStage(Fitted):
    """A fit, and a second one of its one-step errors."""

    base: Fitted
    second: Fitted
    errors: Floats
    seed: int

    def over(self, base: Fitted, y: Floats, context: Context) -> Self:
        """The same second-stage parameters on top of a base that is already filtered over `y`."""
        errors, context = errors_of(base, y, context)
        return type(self)(base, self.second.apply(errors, context), errors, self.seed)

    def carried(self, horizon: int) -> Carried:
        forecast = self.base.forecast(horizon)
        shocks, other = np.hsplit(self._loadings(forecast), [horizon])
        sizes = shocks.diagonal()
        response = np.divide(shocks, sizes, out=np.eye(horizon), where=sizes != 0)
        if np.isnan(self.errors[-1]):
            missed = np.sqrt(np.maximum(sizes**2 - np.nanmean(self.errors**2), 0.0))
            other = np.hstack((other, response * missed))
        return Carried(forecast.point, response, other)

    def _loadings(self, forecast: Forecast) -> Floats:
        """Loadings whose first columns are the coming one-step errors, in order."""
        horizon = forecast.point.size
        if isinstance(forecast, Mapped):
            narrow = np.array([-1e-3, 1e-3])
            outer, inner = (np.diff(each.quantiles(narrow)) for each in (forecast, forecast.inner))
            return self._loadings(forecast.inner) * np.divide(
                outer, inner, out=np.ones_like(inner), where=inner > 0
            )
        if isinstance(forecast, Normal):
            loadings = forecast.loadings()
            if loadings.shape[1] >= horizon and not np.triu(loadings[:, :horizon], 1).any():
                return loadings
        else:
            paths = forecast.paths(max(PATHS, 10 * horizon), np.random.default_rng(self.seed))
            loadings = (paths - paths.mean(axis=0)).T / np.sqrt(len(paths))
        return np.transpose(np.linalg.qr(np.pad(loadings, ((0, 0), (0, horizon))).T, mode="r"))
