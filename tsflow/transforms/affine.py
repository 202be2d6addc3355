from abc import abstractmethod

import numpy as np

from tsflow.core.arrays import Floats, Ints
from tsflow.core.context import Context
from tsflow.core.forecast import Forecast
from tsflow.transforms.base import FittedTransform

ScaleAndShift = tuple[Floats | float, Floats | float]


def restoring(effects: Floats, multiplies: bool) -> ScaleAndShift:
    """The scale and the shift that put factors, or terms, back."""
    return (effects, 0.0) if multiplies else (1.0, effects)


class FittedAffine(FittedTransform):
    """Shifts and scales each position by known amounts."""

    @abstractmethod
    def at(self, positions: Ints) -> ScaleAndShift:
        """The positive scale and the shift that undo the transform at these positions."""

    def apply(self, y: Floats, context: Context) -> Floats:
        scale, shift = self.at(np.arange(y.size))
        return (y - shift) / scale

    def undo(self, forecast: Forecast, y: Floats, context: Context) -> Forecast:
        return forecast.affine(*self.at(np.arange(y.size, y.size + forecast.point.size)))

    def undo_fitted(self, fitted: Floats, y: Floats, context: Context) -> Floats:
        scale, shift = self.at(np.arange(y.size))
        return fitted * scale + shift
