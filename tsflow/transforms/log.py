import numpy as np

from tsflow.core.arrays import Bools, Floats
from tsflow.core.context import Context
from tsflow.transforms.base import Transform
from tsflow.transforms.monotone import FittedMonotone


class Log(Transform):
    """The natural logarithm, for positive series whose swings grow with their level."""

    name = "log"
    domain_repair = "Use log1p if the series has zeros, or no such transform if it has negative values."

    def outside_domain(self, values: Floats) -> Bools:
        return values <= 0

    def fit(self, y: Floats, context: Context) -> "FittedLog":
        return FittedLog(self)


class FittedLog(FittedMonotone):
    """The logarithm and its inverse."""

    shifts_with_units = True

    def forward(self, y: Floats) -> Floats:
        return np.log(y)

    def inverse(self, values: Floats) -> Floats:
        return np.exp(values)

    def log_jacobian(self, y: Floats, context: Context) -> Floats:
        return -np.log(y)
