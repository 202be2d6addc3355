from tsflow.core.arrays import Floats
from tsflow.core.context import Context
from tsflow.models.base import Model
from tsflow.models.baselines.walk import FittedWalk, fit_walk


class Naive(Model):
    """Repeats the last observed value."""

    name = "naive"
    fit_seconds = 1e-5

    def fit(self, y: Floats, context: Context) -> FittedWalk:
        return fit_walk(y, 1)
