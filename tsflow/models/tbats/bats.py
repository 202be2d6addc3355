from typing import Self

import numpy as np
from pydantic import Field, model_validator

from tsflow.core.arrays import Floats
from tsflow.core.context import Context
from tsflow.core.errors import FitError
from tsflow.core.options import Auto, reject
from tsflow.models.base import Fitted, Model
from tsflow.models.tbats.package import fit_with_package
from tsflow.models.tbats.search import TbatsChoices

_LONGEST_PERIOD = 400  # the package multiplies matrices with a row for each step of each season


class Bats(Model):
    """Box-Cox, ARMA errors, trend and a state for each step of each season, by the tbats package. Slow."""

    name = "bats"
    fit_seconds = 5.0

    box_cox: bool | Auto = Field("auto", description="Estimate a Box-Cox power between 0 and 1.")
    trend: bool | Auto = Field("auto", description="Whether there is a trend.")
    damped: bool | Auto = Field("auto", description="Whether the trend levels off.")
    arma: bool | Auto = Field(
        "auto", description="ARMA errors. The tbats package keeps them only if they help."
    )

    @model_validator(mode="after")
    def _damps_a_trend(self) -> Self:
        if self.damped is True and self.trend is False:
            reject("damped needs a trend.", "Remove damped, or allow a trend.", at="damped")
        return self

    def allowed(self, y: Floats, context: Context) -> TbatsChoices:
        lowest = np.nanmin(y)
        if self.box_cox is True and lowest <= 0:
            raise FitError(f"box_cox needs values above 0, and the series has {lowest:g}")
        trends = ["none"] if self.trend is not True and self.damped is not True else []
        if self.trend is not False:
            trends += ["damped" if damped else "linear" for damped in _values(self.damped)]
        on_its_own_scale = lowest > 0 and context.has_true_zero
        box_cox = _values(self.box_cox) if on_its_own_scale else (self.box_cox is True,)
        return TbatsChoices(box_cox, tuple(trends), _values(self.arma))

    def fit(self, y: Floats, context: Context) -> Fitted:
        periods = sorted({round(period) for period in context.seen_periods(y.size)} - {1})
        if periods and periods[-1] > _LONGEST_PERIOD:
            raise FitError(
                f"bats takes periods up to {_LONGEST_PERIOD}, not {periods[-1]}: set `periods`, or use tbats"
            )
        return fit_with_package("BATS", y, [*periods], self.allowed(y, context))

    @property
    def is_automatic(self) -> bool:
        return True

    def libraries(self) -> tuple[str, ...]:
        return ("tbats",)


def _values(option: bool | Auto) -> tuple[bool, ...]:
    return (False, True) if option == "auto" else (option,)
