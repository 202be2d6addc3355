"""Forecasts as users get them: calibrated, then bounded."""

from dataclasses import dataclass, replace

import numpy as np

from tsflow.backtest.marginals import KNOTS, Marginals
from tsflow.combine.calibrate import ANCHORS, CENTRAL, Stretch
from tsflow.core.arrays import Floats


@dataclass(frozen=True)
class Distributions:
    marginals: Marginals
    stretch: Stretch | None
    bounds: tuple[float | None, float | None]

    @property
    def point(self) -> Floats:
        return self._bounded(self.marginals.point)

    @property
    def deviation(self) -> Floats:
        z = ANCHORS[CENTRAL]
        return self.marginals.deviation * (self.stretch.forward(z) / z if self.stretch else 1.0)

    def quantile(self, z: float) -> Floats:
        return self._bounded(self._calibrated(z))

    def chance_above(self, threshold: float) -> Floats:
        from scipy.special import ndtr

        (least, greatest), marginals = self.bounds, self.marginals
        if least is not None and threshold < least:
            return np.ones_like(marginals.point)
        if greatest is not None and threshold >= greatest:
            return np.zeros_like(marginals.point)
        if self.stretch:
            grid = np.column_stack([self._calibrated(z) for z in KNOTS])
            marginals = replace(marginals, has_grid=np.ones(len(grid), bool), grid=grid)
        return ndtr(-marginals.score(np.full(marginals.point.size, threshold), upper=True))

    def _calibrated(self, z: float) -> Floats:
        """Below the median, another of the model's quantiles, so that a positive forecast stays positive.

        Above it, the same quantile scaled, since further ones explode after a log.
        For a Gaussian the two agree.
        """
        marginals = self.marginals
        if self.stretch is None:
            return marginals.quantile(z)
        own = self.stretch.forward(z)
        if z <= 0 or not marginals.grid.size:
            return marginals.quantile(own)
        quantile, median = marginals.quantile(z), marginals.quantile(0.0)
        scaled = quantile + (quantile - median) * (own / z - 1)
        return np.where(marginals.has_grid, scaled, marginals.point + marginals.sd * own)

    def _bounded(self, values: Floats) -> Floats:
        return values if self.bounds == (None, None) else np.clip(values, *self.bounds)
