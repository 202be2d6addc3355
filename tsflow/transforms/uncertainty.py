"""Sums of forecasts: exact where they are Gaussian, by simulation where they are not."""

from collections.abc import Callable

import numpy as np

from tsflow.core.arrays import Floats
from tsflow.core.forecast import Forecast, Normal, Sampled


def linear_map(forecast: Forecast, function: Callable[[Floats], Floats], seed: int) -> Forecast:
    """The forecast through a linear function, which gets arrays whose last axis is the horizon."""
    point = function(forecast.point)
    if isinstance(forecast, Normal):
        loadings = function(forecast.loadings().T).T
        return Normal(point, np.linalg.norm(loadings, axis=1), lambda: loadings)
    return Sampled(point, lambda count, rng: function(forecast.paths(count, rng)), seed)


def independent_sum(first: Forecast, second: Forecast, seed: int) -> Forecast:
    point = first.point + second.point
    if isinstance(first, Normal) and isinstance(second, Normal):
        sd = np.hypot(first.sd, second.sd)
        return Normal(point, sd, lambda: np.hstack((first.loadings(), second.loadings())))
    return Sampled(point, lambda count, rng: first.paths(count, rng) + second.paths(count, rng), seed)
