from dataclasses import dataclass
from itertools import accumulate
from typing import Literal

import numpy as np
from pydantic import Field

from tsflow.core.arrays import Floats
from tsflow.core.context import Context
from tsflow.core.errors import FitError
from tsflow.core.forecast import Forecast, probabilities
from tsflow.models.base import Fitted, Model, Summary


class Croston(Model):
    """Smooths the size of intermittent demand and how often it comes, and forecasts its rate."""

    name = "croston"
    fit_seconds = 1e-4

    variant: Literal["classic", "sba", "tsb"] = Field(
        "classic", description="sba removes the classic rate's upward bias; tsb decays while nothing sells."
    )
    alpha: float = Field(0.1, gt=0, le=1, description="Smoothing of the sizes.")
    beta: float = Field(
        0.1, gt=0, le=1, description="Smoothing of the intervals, or for tsb the chance of demand."
    )

    def fit(self, y: Floats, context: Context) -> "FittedCroston":
        if (y < 0).any():
            raise FitError(f"Croston's method forecasts demand, which cannot be {np.nanmin(y):g}.")
        return FittedCroston(self, y)


@dataclass(frozen=True)
class FittedCroston(Fitted):
    """A series with the options that smooth it; nothing is estimated."""

    options: Croston
    y: Floats

    def forecast(self, horizon: int) -> "PastSizes":
        return PastSizes(self._rates()[-1], self.y[self.y > 0], self.options.alpha, horizon)

    def summary(self) -> Summary:
        options = self.options
        spec = "Croston" if options.variant == "classic" else f"Croston({options.variant.upper()})"
        return Summary(spec, {"alpha": options.alpha, "beta": options.beta})

    def fitted_values(self) -> Floats:
        latest = np.cumsum(~np.isnan(self.y)) - 1
        return np.concatenate(([np.nan], self._rates()[latest[:-1]]))

    def apply(self, y: Floats, context: Context) -> "FittedCroston":
        return self.options.fit(y, context)

    def _rates(self) -> Floats:
        """Demand a period, as estimated after each observed point. A gap is neither demand nor waiting."""
        options, values = self.options, self.y[~np.isnan(self.y)]
        sold = values > 0
        sales = sold.cumsum()
        sizes = np.append(0.0, _smoothed(values[sold], options.alpha))[sales]
        if options.variant == "tsb":
            return sizes * _smoothed(sold.astype(np.float64), options.beta)
        waits = np.diff(np.flatnonzero(sold), prepend=-1).astype(np.float64)
        rates = sizes / np.append(1.0, _smoothed(waits, options.beta))[sales]
        return rates * (1 - options.beta / 2) if options.variant == "sba" else rates


def _smoothed(values: Floats, weight: float) -> Floats:
    levels = accumulate(values.tolist(), lambda level, value: level + weight * (value - level))
    return np.fromiter(levels, np.float64, values.size)


class PastSizes(Forecast):
    """In each period nothing, or one of the past sizes. The point is the mean; the quantiles are counts."""

    def __init__(self, rate: float, sizes: Floats, alpha: float, horizon: int) -> None:
        # Each size is as likely as its weight in the smoothed size.
        weights = (1 - alpha) ** np.arange(sizes.size - 1, -1, -1.0)
        weights[1:] *= alpha
        chance, order = rate / (weights @ sizes) if sizes.size else 0.0, np.argsort(sizes)
        self.point, self.values = np.full(horizon, rate), np.append(0.0, sizes[order])
        self.steps = 1 - chance * np.cumsum(weights[order][::-1])[::-1]  # the chance of less than each size

    def quantiles(self, z: Floats) -> Floats:
        return np.tile(self.values[np.searchsorted(self.steps, probabilities(z))], (self.point.size, 1))

    def paths(self, count: int, rng: np.random.Generator) -> Floats:
        return self.values[np.searchsorted(self.steps, rng.random((count, self.point.size)))]
