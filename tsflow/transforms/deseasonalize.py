from typing import Literal

import numpy as np
from pydantic import Field

from tsflow.core.arrays import Bools, Floats
from tsflow.core.context import Context
from tsflow.core.errors import FitError
from tsflow.transforms.affine import FittedAffine, ScaleAndShift, restoring
from tsflow.transforms.base import Transform


class Deseasonalize(Transform):
    """Removes the seasonal pattern of a classical decomposition, and puts it back into the forecast."""

    name = "deseasonalize"
    kernels = ("seasons",)
    domain_repair = "A multiplicative season takes no negative values: use kind: additive."

    kind: Literal["additive", "multiplicative"] = Field(
        "additive", description="Whether the pattern is subtracted or divided out."
    )
    period: float | None = Field(None, ge=2, description="Default: the shortest period.")

    def outside_domain(self, values: Floats) -> Bools | None:
        return values < 0 if self.kind == "multiplicative" else None

    def fit(self, y: Floats, context: Context) -> "FittedDeseasonalize":
        from tsflow.kernels.seasons import seasonal_figure

        self.check_domain(y)
        period = self.period or (context.periods[0] if context.periods else 1)
        if period < 2 or y.size < 2 * period:
            return FittedDeseasonalize(np.zeros(1), 1, False, "deseasonalize(no season)")
        seasons, multiplicative = round(period), self.kind == "multiplicative"
        if seasons != period:  # stretched to whole cycles, the pattern stays in phase
            y = np.interp(np.arange(0, y.size - 1, period / seasons), np.arange(y.size), y)
        figure = seasonal_figure(y.copy(), seasons, multiplicative)
        if multiplicative and not figure.min() > 0:
            raise FitError("A season or a whole cycle is all zeros. Use deseasonalize: {kind: additive}.")
        return FittedDeseasonalize(figure, period, multiplicative, f"deseasonalize({self.kind} {period:g})")


class FittedDeseasonalize(FittedAffine):
    """One cycle of seasonal effects."""

    def __init__(self, figure: Floats, period: float, multiplicative: bool, spec: str) -> None:
        self.figure, self.period, self.multiplicative, self.spec = figure, period, multiplicative, spec

    def at(self, context: Context, start: int, stop: int) -> ScaleAndShift:
        seasons, positions = self.figure.size, np.arange(start, stop)
        if seasons == self.period:
            effects = self.figure[positions % seasons]
        else:
            phases = np.arange(seasons) * (self.period / seasons)
            effects = np.interp(positions, phases, self.figure, period=self.period)
        return restoring(effects, self.multiplicative)
