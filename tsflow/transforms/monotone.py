from abc import abstractmethod

from tsflow.core.arrays import Floats
from tsflow.core.context import Context
from tsflow.core.forecast import Forecast, Mapped
from tsflow.transforms.base import FittedTransform, Transform
from tsflow.transforms.domain import check_domain


class FittedMonotone(FittedTransform):
    """Maps each value through one increasing function."""

    shifts_with_units = False  # a change of units adds a constant, so that ratios mean nothing

    def __init__(self, options: Transform) -> None:
        self.options, self.spec = options, options.name

    @abstractmethod
    def forward(self, y: Floats) -> Floats: ...

    @abstractmethod
    def inverse(self, values: Floats) -> Floats:
        """Defined, and never decreasing, for every value that a model may forecast."""

    def apply(self, y: Floats, context: Context) -> Floats:
        check_domain(self.options, y)
        return self.forward(y)

    def apply_to_context(self, context: Context) -> Context:
        return context._replace(has_true_zero=False) if self.shifts_with_units else context

    def undo(self, forecast: Forecast, y: Floats, context: Context) -> Forecast:
        return Mapped(forecast, self.inverse)

    def undo_fitted(self, fitted: Floats, y: Floats, context: Context) -> Floats:
        return self.inverse(fitted)
