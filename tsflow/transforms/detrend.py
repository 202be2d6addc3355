from typing import Literal

import numpy as np
from pydantic import Field

from tsflow.core.arrays import Bools, Floats
from tsflow.core.context import Context
from tsflow.transforms.affine import FittedAffine, ScaleAndShift
from tsflow.transforms.base import Transform

TrendKind = Literal["linear", "quadratic", "cubic", "exponential"]
DEGREES = {"none": 0, "linear": 1, "quadratic": 2, "cubic": 3, "exponential": 1}


class Detrend(Transform):
    """Removes a trend fitted by least squares, and extends it over the forecast."""

    name = "detrend"
    domain_repair = "An exponential trend needs positive values: use kind: linear."

    kind: TrendKind = Field("linear", description="An exponential trend is divided out; others, subtracted.")

    def outside_domain(self, values: Floats) -> Bools | None:
        return values <= 0 if self.kind == "exponential" else None

    def fit(self, y: Floats, context: Context) -> "FittedDetrend":
        self.check_domain(y)
        at = np.flatnonzero(~np.isnan(y))
        values = np.log(y[at]) if self.kind == "exponential" else y[at]
        powers = np.vander(at / y.size, min(DEGREES[self.kind] + 1, at.size))
        return FittedDetrend(self.kind, np.linalg.pinv(powers) @ values, y.size)


class FittedDetrend(FittedAffine):
    """A polynomial trend, of the values or their logarithms."""

    def __init__(self, kind: TrendKind, coefficients: Floats, span: int) -> None:
        self.kind, self.coefficients, self.span, self.spec = kind, coefficients, span, f"detrend({kind})"

    def at(self, context: Context, start: int, stop: int) -> ScaleAndShift:
        trend = np.vander(np.arange(start, stop) / self.span, self.coefficients.size) @ self.coefficients
        return (np.exp(trend), 0.0) if self.kind == "exponential" else (1.0, trend)
