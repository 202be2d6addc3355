import numpy as np

from tsflow.core.arrays import Floats
from tsflow.core.context import Context
from tsflow.transforms.monotone import FittedMonotone, Restricted


class Log(Restricted):
    """The natural logarithm, for positive series whose swings grow with their level."""

    name = "log"
    domain_repair = "Use log1p if the series has zeros, or no such transform if it has negative values."

    def fit(self, y: Floats, context: Context) -> "FittedLog":
        return FittedLog(self)


class FittedLog(FittedMonotone):
    def forward(self, y: Floats) -> Floats:
        return np.log(y)

    def inverse(self, values: Floats) -> Floats:
        return np.exp(values)

    def log_jacobian(self, y: Floats, context: Context) -> Floats:
        return -np.log(y)
