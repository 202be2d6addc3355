"""What a transform is: options that fit, and a fitted object that applies and undoes."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from tsflow.core.arrays import Bools, Floats
from tsflow.core.context import Context
from tsflow.core.errors import FitError
from tsflow.core.forecast import Forecast
from tsflow.core.options import Options


class Transform(Options):
    """A transform's options. Its docstring's first line and its fields are its documentation."""

    name: ClassVar[str]  # as configs spell it
    kernels: ClassVar[tuple[str, ...]] = ()  # modules of tsflow.kernels to compile before workers start
    keeps_values: ClassVar[bool] = False  # it only drops or fills points, so the next one sees raw values
    takes_regressors: ClassVar[bool] = False  # it reads their future values
    domain_repair: ClassVar[str] = ""  # what to do about a value outside the domain

    def fit(self, y: Floats, context: Context) -> "FittedTransform":
        """Learn from the training part alone. `y` may have NaN anywhere."""
        raise NotImplementedError

    def renew(self, earlier: "FittedTransform", y: Floats, context: Context) -> "FittedTransform":
        """For the series of `earlier` with later points added. Parameters stay as they were."""
        return earlier

    def outside_domain(self, values: Floats) -> Bools | None:
        """Marks values that this transform can never take, so that the planner refuses them up front."""
        return None

    def check_domain(self, y: Floats) -> None:
        """Fail one fit. The planner sees only raw values, and an earlier transform may have moved them."""
        if (outside := self.outside_domain(y)) is not None and outside.any():
            raise FitError(f"{self.name} cannot take the value {y[outside][0]:g}. {self.domain_repair}")


class Screen(Transform):
    """A transform that picks points and estimates nothing, so that it looks afresh at a longer series."""

    def renew(self, earlier: "FittedTransform", y: Floats, context: Context) -> "FittedTransform":
        return self.fit(y, context)


class FittedTransform(ABC):
    """A transform with its parameters. In every method, `y` and `context` are its input.

    `y` is the series it was fitted on or, under `refit`, that series with later points added.
    """

    spec: str = ""  # shown in the fit's spec, such as "boxcox(0.15)"

    @abstractmethod
    def apply(self, y: Floats, context: Context) -> Floats:
        """The series that the model sees: as long as `y`, with NaN where it has no value."""

    def apply_to_context(self, context: Context) -> Context:
        """The context that the model sees."""
        return context

    def undo(self, forecast: Forecast, y: Floats, context: Context) -> Forecast:
        """The model's forecast, with its uncertainty, on the scale of `y`."""
        return forecast

    def undo_fitted(self, fitted: Floats, y: Floats, context: Context) -> Floats:
        """The model's one-step predictions on the scale of `y`."""
        return fitted

    def log_jacobian(self, y: Floats, context: Context) -> Floats | None:
        """log |d apply / d y| at each point of a one-to-one change of scale.

        None, for any other transform, gives its fits an AIC group of their own.
        """
        return None


class Unchanged(FittedTransform):
    """Leaves the values as they are."""

    def apply(self, y: Floats, context: Context) -> Floats:
        return y

    def log_jacobian(self, y: Floats, context: Context) -> Floats:
        return np.zeros(y.size)


UNCHANGED = Unchanged()  # what `fit` returns where it finds nothing to do
