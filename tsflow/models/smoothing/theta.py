"""The dynamic optimised Theta model."""

from functools import lru_cache
from typing import Annotated

import numpy as np
from pydantic import Field

from tsflow.core.arrays import Floats
from tsflow.core.context import Context
from tsflow.core.options import Auto
from tsflow.kernels.loading import load_kernel
from tsflow.models.base import Fitted
from tsflow.models.smoothing.smoother import (
    FEWEST_FOR_TREND,
    FittedSmoother,
    FormTable,
    FreeValue,
    Kind,
    Smoother,
)

BOUNDS = (0.1, 0.99), (0.0, 0.999)  # of alpha, as in the paper, and of the slope's share


class Theta(Smoother):
    """Dynamic optimised Theta: simple smoothing plus a share of the long-run trend."""

    name = "theta"
    fit_seconds = 5e-5

    theta: Annotated[float, Field(ge=1, le=1e6)] | Auto = Field(
        "auto", description="The forecast keeps 1 - 1/theta of the trend's slope: 2 is the classic method."
    )
    alpha: Annotated[float, Field(ge=0.001, le=1)] | Auto = Field(
        "auto", description="The level's smoothing."
    )
    season: Kind = Field(
        "auto", description="The seasonal adjustment. auto: the kind that fits better, if a season shows."
    )

    def season_kind(self) -> str:
        return self.season

    def holds(self, period: float) -> bool:
        return False

    def fit_period(self, y: Floats, period: int, context: Context) -> Fitted:
        alpha = None if self.alpha == "auto" else self.alpha
        share = None if self.theta == "auto" else 1 - 1 / self.theta
        if share is None and np.count_nonzero(~np.isnan(y)) < FEWEST_FOR_TREND:
            share = 0.0
        return FittedTheta.estimate(y, _table(alpha, share), (alpha, share), context.horizon)


@lru_cache(maxsize=64)
def _table(alpha: float | None, share: float | None) -> FormTable:
    k = load_kernel("smoothing")
    row = np.zeros(k.VALUES + load_kernel("theta").LEVEL + 1)
    row[k.VALUES : k.VALUES + 2] = [0.5 if given is None else given for given in (alpha, share)]
    row[k.N_PARAMS] = 1  # the level, which starts at the first point
    free = [FreeValue(*BOUNDS[i], i) for i, given in enumerate((alpha, share)) if given is None]
    return FormTable.of([(row, free)])


class FittedTheta(FittedSmoother):
    """The one form of the Theta model, filtered over a series."""

    kernel = "theta"

    def describe(self, form: list[float]) -> tuple[str, dict[str, float]]:
        alpha, drift_share, _ = form[-3:]
        return "Theta", {"alpha": alpha, "theta": 1 / (1 - drift_share)}

    def std_errors(self) -> dict[str, float]:
        """A parameter that was given, or ended on its bound, has none and counts as known."""
        first, form = load_kernel("smoothing").VALUES, self.forms[0]
        free = {
            name: first + i
            for i, (name, given) in enumerate(zip(("alpha", "theta"), self.given, strict=True))
            if given is None and BOUNDS[i][0] < form[first + i] < BOUNDS[i][1]
        }
        errors = dict(zip(free, self.gauss_newton_errors(form, list(free.values())), strict=False))
        if "theta" in errors:
            errors["theta"] /= (1 - float(form[free["theta"]])) ** 2
        return errors
