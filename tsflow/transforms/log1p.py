import numpy as np

from tsflow.core.arrays import Bools, Floats
from tsflow.core.context import Context
from tsflow.transforms.base import Transform
from tsflow.transforms.monotone import FittedMonotone


class Log1p(Transform):
    """The logarithm of one plus the value, for counts that include zeros."""

    name = "log1p"
    domain_repair = "It takes values above -1: remove it, or use scale."

    def outside_domain(self, values: Floats) -> Bools:
        return values <= -1

    def fit(self, y: Floats, context: Context) -> "FittedLog1p":
        return FittedLog1p(self)


class FittedLog1p(FittedMonotone):
    """log(1 + y) and its inverse."""

    def forward(self, y: Floats) -> Floats:
        return np.log1p(y)

    def inverse(self, values: Floats) -> Floats:
        return np.expm1(values)

    def log_jacobian(self, y: Floats, context: Context) -> Floats:
        return -np.log1p(y)
