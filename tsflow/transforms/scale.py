from typing import Literal

import numpy as np
from pydantic import Field

from tsflow.core.arrays import Floats
from tsflow.core.context import Context
from tsflow.transforms.affine import FittedAffine, ScaleAndShift
from tsflow.transforms.base import Transform


class Scale(Transform):
    """Centres the series and divides it by its spread."""

    name = "scale"

    method: Literal["standard", "minmax", "robust"] = Field(
        "standard",
        description="Mean and standard deviation; minimum and range; or median and interquartile range.",
    )

    def fit(self, y: Floats, context: Context) -> "FittedScale":
        values = y[~np.isnan(y)]
        match self.method:
            case "standard":
                centre, spread = values.mean(), values.std()
            case "minmax":
                centre, spread = values.min(), np.ptp(values)
            case "robust":
                lower, centre, upper = np.quantile(values, [0.25, 0.5, 0.75])
                spread = upper - lower or values.std()
        if values.min() == values.max():
            spread = abs(centre) or 1.0
        return FittedScale(float(centre), float(spread))


class FittedScale(FittedAffine):
    """A centre and a spread."""

    spec = "scale"

    def __init__(self, centre: float, spread: float) -> None:
        self.centre, self.spread = centre, spread

    def at(self, context: Context, start: int, stop: int) -> ScaleAndShift:
        return self.spread, self.centre

    def log_jacobian(self, y: Floats, context: Context) -> Floats:
        return np.full(y.size, -np.log(self.spread))
