"""Sums of forecasts: exact where they are Gaussian, by simulation where they are not."""

from collections.abc import Callable

import numpy as np

from tsflow.core.arrays import Floats
from tsflow.core.forecast import LONGEST_MATRIX, Forecast, Normal, Responses, Sampled


def linear_map(forecast: Forecast, function: Callable[[Floats], Floats], seed: int) -> Forecast:
    """The forecast through a linear function, which gets arrays whose last axis is the horizon."""
    point = function(forecast.point)
    if isinstance(forecast, Normal):
        loadings = function(forecast.loadings().T).T
        return Normal(point, np.linalg.norm(loadings, axis=1), lambda: loadings)
    return Sampled(point, lambda count, rng: function(forecast.paths(count, rng)), seed)


def running_sum(forecast: Forecast, lag: int, seed: int) -> Forecast:
    """The forecast of each step plus those whole lags before it."""

    def accumulate(values: Floats) -> Floats:
        totals = values.copy()
        for phase in range(min(lag, values.shape[-1])):
            totals[..., phase::lag] = values[..., phase::lag].cumsum(axis=-1)
        return totals

    if not isinstance(forecast, Normal) or forecast.point.size <= LONGEST_MATRIX:
        return linear_map(forecast, accumulate, seed)
    weights, shared = responses = forecast.responses()
    # The steps' own scales come in as their mean, which is exact where they are all alike.
    scales = np.sqrt(accumulate(forecast.sd**2) / np.maximum(accumulate(responses.sd**2), 1e-300))
    summed = Responses(accumulate(weights), None if shared is None else accumulate(shared.T).T)
    return Normal(accumulate(forecast.point), summed.sd * scales, None, lambda: summed)


def independent_sum(first: Forecast, second: Forecast, seed: int) -> Forecast:
    point = first.point + second.point
    if isinstance(first, Normal) and isinstance(second, Normal):
        sd = np.hypot(first.sd, second.sd)
        return Normal(point, sd, lambda: np.hstack((first.loadings(), second.loadings())))
    return Sampled(point, lambda count, rng: first.paths(count, rng) + second.paths(count, rng), seed)
