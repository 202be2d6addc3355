"""Transforms that map each value through one increasing function."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tsflow.core.arrays import Bools, Floats
from tsflow.core.context import Context
from tsflow.core.forecast import Forecast, Mapped
from tsflow.transforms.base import FittedTransform, Transform


@dataclass
class FittedMonotone(FittedTransform):
    """An increasing function, with its inverse and the logarithm of its slope."""

    check_domain: Callable[[Floats], None]
    forward: Callable[[Floats], Floats]
    inverse: Callable[[Floats], Floats]  # defined, and never decreasing, for all that a model may forecast
    log_slope: Callable[[Floats], Floats | None]
    spec: str = ""
    has_true_zero: bool = True  # false where a change of units adds a constant, so that ratios mean nothing

    def apply(self, y: Floats, context: Context) -> Floats:
        self.check_domain(y)
        return self.forward(y)

    def apply_to_context(self, context: Context) -> Context:
        return context if self.has_true_zero else context._replace(has_true_zero=False)

    def undo(self, forecast: Forecast, y: Floats, context: Context) -> Forecast:
        return Mapped(forecast, self.inverse)

    def undo_fitted(self, fitted: Floats, y: Floats, context: Context) -> Floats:
        return self.inverse(fitted)

    def log_jacobian(self, y: Floats, context: Context) -> Floats | None:
        return self.log_slope(y)


class Log(Transform):
    """The natural logarithm, for positive series whose swings grow with their level."""

    name = "log"
    domain_repair = "Use log1p if the series has zeros, or no such transform if it has negative values."

    def outside_domain(self, values: Floats) -> Bools:
        return values <= 0

    def fit(self, y: Floats, context: Context) -> FittedMonotone:
        return FittedMonotone(self.check_domain, np.log, np.exp, lambda y: -np.log(y), self.name, False)


class Log1p(Transform):
    """The logarithm of one plus the value, for counts that include zeros."""

    name = "log1p"
    domain_repair = "It takes values above -1: remove it, or use scale."

    def outside_domain(self, values: Floats) -> Bools:
        return values <= -1

    def fit(self, y: Floats, context: Context) -> FittedMonotone:
        return FittedMonotone(self.check_domain, np.log1p, np.expm1, lambda y: -np.log1p(y), self.name)


class Sqrt(Transform):
    """The square root, for counts whose variance grows with their level."""

    name = "sqrt"
    domain_repair = "It takes no negative values: remove it, or use scale."

    def outside_domain(self, values: Floats) -> Bools:
        return values < 0

    def fit(self, y: Floats, context: Context) -> FittedMonotone:
        return FittedMonotone(
            self.check_domain,
            np.sqrt,
            lambda values: np.maximum(values, 0.0) ** 2,
            lambda y: None if (y == 0).any() else -0.5 * np.log(4 * y),  # at zero the slope is infinite
            self.name,
        )
