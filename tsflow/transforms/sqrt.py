import numpy as np

from tsflow.core.arrays import Bools, Floats
from tsflow.core.context import Context
from tsflow.transforms.base import Transform
from tsflow.transforms.monotone import FittedMonotone


class Sqrt(Transform):
    """The square root, for counts whose variance grows with their level."""

    name = "sqrt"
    domain_repair = "It takes no negative values: remove it, or use scale."

    def outside_domain(self, values: Floats) -> Bools:
        return values < 0

    def fit(self, y: Floats, context: Context) -> "FittedSqrt":
        return FittedSqrt(self)


class FittedSqrt(FittedMonotone):
    """The square root and its inverse."""

    def forward(self, y: Floats) -> Floats:
        return np.sqrt(y)

    def inverse(self, values: Floats) -> Floats:
        return np.maximum(values, 0.0) ** 2

    def log_jacobian(self, y: Floats, context: Context) -> Floats | None:
        """None with a zero, where the slope is infinite."""
        return None if (y == 0).any() else -0.5 * np.log(4 * y)
