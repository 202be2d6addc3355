"""What the transforms that map each value through one increasing function share."""

from abc import abstractmethod
from typing import ClassVar

from tsflow.core.arrays import Bools, Floats
from tsflow.core.context import Context
from tsflow.core.errors import FitError
from tsflow.core.forecast import Forecast, Mapped
from tsflow.transforms.base import FittedTransform, Transform


class Restricted(Transform):
    """A transform that takes only the values above a limit."""

    limit: ClassVar[float] = 0.0

    def outside_domain(self, values: Floats) -> Bools:
        return values <= self.limit

    def check(self, y: Floats) -> None:
        """The planner sees only raw values, and an earlier transform may have moved them."""
        if (outside := self.outside_domain(y)).any():
            raise FitError(f"{self.name} cannot take the value {y[outside][0]:g}. {self.domain_repair}")


class FittedMonotone(FittedTransform):
    def __init__(self, options: Restricted) -> None:
        self.options, self.spec = options, options.name

    @abstractmethod
    def forward(self, y: Floats) -> Floats: ...

    @abstractmethod
    def inverse(self, values: Floats) -> Floats:
        """Defined, and never decreasing, for every value that a model may forecast."""

    def apply(self, y: Floats, context: Context) -> Floats:
        self.options.check(y)
        return self.forward(y)

    def undo(self, forecast: Forecast, y: Floats, context: Context) -> Forecast:
        return Mapped(forecast, self.inverse)

    def undo_fitted(self, fitted: Floats, y: Floats, context: Context) -> Floats:
        return self.inverse(fitted)
