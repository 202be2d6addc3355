"""A forecast that is known by some of its quantiles."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tsflow.core.arrays import Floats
from tsflow.core.forecast import Forecast, Normal, probabilities


@dataclass(eq=False)
class Tabulated(Forecast):
    """Quantiles at a few normal scores, linear between them and beyond, with a Gaussian dependence."""

    scores: Floats
    grid: Floats  # (horizon, scores)
    points_at_mean: bool = False  # otherwise at the median

    @cached_property
    def point(self) -> Floats:  # type: ignore[override]
        if not self.points_at_mean:
            return self.quantiles(np.zeros(1))[:, 0]
        # Each quantile stands for the scores that are nearer to it than to another.
        edges = probabilities((self.scores[1:] + self.scores[:-1]) / 2)
        return self.grid @ np.diff(edges, prepend=0.0, append=1.0)

    def quantiles(self, z: Floats) -> Floats:
        return self._at(z[:, None]).T

    def paths(self, count: int, rng: np.random.Generator) -> Floats:
        width = np.maximum(np.ptp(self.grid, axis=1), np.finfo(np.float32).tiny)
        return self._at(Normal(np.zeros_like(width), width).paths(count, rng) / width)

    def _at(self, z: Floats) -> Floats:
        """`z` has a column for each step, or one for all."""
        upper, steps = np.searchsorted(self.scores[1:-1], z) + 1, np.arange(len(self.grid))
        low, high = self.grid[steps, upper - 1], self.grid[steps, upper]
        return low + (high - low) * (
            (z - self.scores[upper - 1]) / (self.scores[upper] - self.scores[upper - 1])
        )
