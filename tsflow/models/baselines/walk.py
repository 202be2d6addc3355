"""The random walk at any lag, which naive and seasonal naive share. It takes every series."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from tsflow.core.arrays import Floats, Ints
from tsflow.core.context import Context
from tsflow.core.forecast import Normal
from tsflow.models.base import Fitted, Summary
from tsflow.transforms.gaps import last_cycle, latest_observed


def fit_walk(y: Floats, lag: int) -> "FittedWalk":
    return FittedWalk(y, lag, _step_variance(y, lag))


@dataclass(slots=True)
class FittedWalk(Fitted):
    """Repeats the last `lag` values."""

    y: Floats
    lag: int
    variance: float  # of the change over one lag

    def forecast(self, horizon: int) -> Normal:
        y, lag = self.y, self.lag
        phase, cycles = _cycle_ahead(horizon, lag)
        point = y[-lag:][phase]
        if math.isnan(point.dot(point)):
            source, missed = last_cycle(y, lag)
            point, cycles = y[source[phase]], cycles + missed[phase]
        sd = np.sqrt(self.variance * cycles)
        return Normal(point, sd, lambda: _loadings(sd, lag))

    def summary(self) -> Summary:
        return Summary("Naive" if self.lag == 1 else f"SeasonalNaive[{self.lag}]", {"sigma2": self.variance})

    def fitted_values(self) -> Floats:
        source = latest_observed(self.y, self.lag)[: -self.lag]
        return np.concatenate((np.full(self.lag, np.nan), np.where(source >= 0, self.y[source], np.nan)))

    def apply(self, y: Floats, context: Context) -> "FittedWalk":
        return FittedWalk(y, self.lag, self.variance)


def _step_variance(y: Floats, lag: int) -> float:
    steps = y[lag:] - y[:-lag]
    total = float(steps.dot(steps))
    if math.isnan(total):
        earlier = latest_observed(y, lag)[:-lag]
        at = np.flatnonzero((earlier >= 0) & ~np.isnan(y[lag:]))
        steps = (y[at + lag] - y[earlier[at]]) / np.sqrt((at - earlier[at]) / lag + 1)
        total = float(steps.dot(steps))
    if steps.size:
        return total / steps.size
    return _step_variance(y, 1) if lag > 1 else 0.0


@lru_cache(maxsize=64)
def _cycle_ahead(horizon: int, lag: int) -> tuple[Ints, Floats]:
    """Each step's place in the last cycle, and how many cycles ahead of it the step lies."""
    whole, phase = np.divmod(np.arange(horizon), lag)
    return phase, whole + 1.0


def _loadings(sd: Floats, lag: int) -> Floats:
    added = sd**2
    added[lag:] -= sd[:-lag] ** 2
    apart = np.subtract.outer(np.arange(sd.size), np.arange(sd.size))
    return np.where((apart >= 0) & (apart % lag == 0), np.sqrt(added), 0.0)
