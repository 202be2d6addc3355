"""Transforms that shift and scale each point by known amounts."""

from abc import abstractmethod

from tsflow.core.arrays import Floats
from tsflow.core.context import Context
from tsflow.core.forecast import Forecast
from tsflow.transforms.base import FittedTransform

ScaleAndShift = tuple[Floats | float, Floats | float]


def restoring(effects: Floats, multiplies: bool) -> ScaleAndShift:
    """The scale and the shift that put factors, or terms, back."""
    return (effects, 0.0) if multiplies else (1.0, effects)


class FittedAffine(FittedTransform):
    """Takes out effects that follow from a point's position or context."""

    @abstractmethod
    def at(self, context: Context, start: int, stop: int) -> ScaleAndShift:
        """The positive scale and the shift that put the effects back at these rows."""

    def apply(self, y: Floats, context: Context) -> Floats:
        scale, shift = self.at(context, 0, y.size)
        return (y - shift) / scale

    def undo(self, forecast: Forecast, y: Floats, context: Context) -> Forecast:
        return forecast.affine(*self.at(context, y.size, y.size + forecast.point.size))

    def undo_fitted(self, fitted: Floats, y: Floats, context: Context) -> Floats:
        scale, shift = self.at(context, 0, y.size)
        return fitted * scale + shift
