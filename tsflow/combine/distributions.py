"""Forecasts as users get them: calibrated, then bounded."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from tsflow.backtest.marginals import KNOTS, Marginals, normal_score
from tsflow.backtest.options import ForecastOptions
from tsflow.backtest.origins import Layout
from tsflow.combine.calibrate import ANCHORS, CENTRAL, Calibration, Stretch
from tsflow.combine.counts import demand_above
from tsflow.core.arrays import Floats, Ints


def forecast_columns(
    point: Floats, quantile: Callable[[float], Floats], options: ForecastOptions
) -> dict[str, Floats]:
    """The point forecast, intervals and quantiles. `quantile` takes a normal score."""
    columns = {"forecast": point}
    for level in options.levels:
        z = normal_score(0.5 + level / 200)
        # A point forecast that is a mean may lie outside a narrow interval.
        columns[f"lo_{level:g}"] = np.minimum(quantile(-z), point)
        columns[f"hi_{level:g}"] = np.maximum(quantile(z), point)
    return columns | {f"q_{q:g}": quantile(normal_score(q)) for q in options.quantiles}


@dataclass(frozen=True)
class Distributions:
    """The distributions of some rows, with what rescales and clips them."""

    marginals: Marginals
    stretch: Stretch | None
    least: Floats  # possible value, for each row
    greatest: float
    demand_above: Floats | None  # for each row of intermittent demand, the chance of passing the threshold

    @classmethod
    def of(
        cls,
        marginals: Marginals,
        layout: Layout,
        calibration: Calibration | None,
        options: ForecastOptions,
        rows: Ints | None = None,
    ) -> "Distributions":
        rows = np.arange(layout.row_offsets[-1]) if rows is None else rows
        stretch = calibration.stretch(layout, rows) if calibration else None
        (least, greatest), own = layout.limits(options.bounds), marginals.take(rows)
        least = least[layout.row_origin[rows]]
        if layout.keeps_short and options.bounds == "auto":
            least = np.minimum(least, own.point)  # a total of parts that may be negative still adds up
        threshold, origins = options.threshold, layout.row_origin[rows]
        above = None if threshold is None else demand_above(threshold, own.point, layout, origins)
        return cls(own, stretch, least, greatest, above)

    @property
    def point(self) -> Floats:
        return self._bounded(self.marginals.point)

    @property
    def deviation(self) -> Floats:
        z = ANCHORS[CENTRAL]
        return self.marginals.deviation * (self.stretch.forward(z) / z if self.stretch else 1.0)

    def quantile(self, z: float) -> Floats:
        return self._bounded(self._calibrated(z))

    def columns(self, options: ForecastOptions, has_sigma: bool) -> dict[str, Floats]:
        """As in forecast.parquet."""
        columns = forecast_columns(self.point, self.quantile, options)
        if has_sigma:
            columns["sigma"] = self.deviation
        if options.threshold is not None:
            columns["p_above"] = self.chance_above(options.threshold)
        return columns

    def chance_above(self, threshold: float) -> Floats:
        from scipy.special import ndtr

        marginals = self.marginals
        if self.stretch:
            grid = np.column_stack([self._calibrated(z) for z in KNOTS])
            marginals = replace(marginals, has_grid=np.ones(len(grid), bool), grid=grid)
        chance = ndtr(-marginals.score(np.full(marginals.point.size, threshold), upper=True))
        if self.demand_above is not None:
            chance = np.where(np.isnan(self.demand_above), chance, self.demand_above)
        return np.where(threshold < self.least, 1.0, chance * (threshold < self.greatest))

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
        return np.clip(values, self.least, self.greatest)
