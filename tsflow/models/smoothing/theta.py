"""The dynamic optimised Theta model."""

from typing import Annotated

import numpy as np
from pydantic import Field

from tsflow.core.arrays import Floats
from tsflow.core.context import Context
from tsflow.core.options import Auto
from tsflow.kernels.loading import load_kernel
from tsflow.models.base import Fitted
from tsflow.models.smoothing.smoother import FittedSmoother, Kind, Smoother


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
        k = load_kernel("theta")
        forms = np.zeros((1, k.VALUES + k.LEVEL + 1))
        alpha = None if self.alpha == "auto" else self.alpha
        share = None if self.theta == "auto" else 1 - 1 / self.theta
        forms[0, k.VALUES + k.ALPHA] = np.nan if alpha is None else alpha
        forms[0, k.VALUES + k.DRIFT_SHARE] = np.nan if share is None else share
        return FittedTheta.estimate(y, forms, (alpha, share), context.horizon)


class FittedTheta(FittedSmoother):
    kernel = "theta"

    def describe(self, form: list[float]) -> tuple[str, dict[str, float]]:
        alpha, drift_share, _ = form[-3:]
        return "Theta", {"alpha": alpha, "theta": 1 / (1 - drift_share)}

    def std_errors(self) -> dict[str, float]:
        """A parameter that was given, or ended on its bound, has none and counts as known."""
        k, form = load_kernel("theta"), self.forms[0]
        rates = ("alpha", k.ALPHA, k.ALPHA_BOUNDS), ("theta", k.DRIFT_SHARE, k.SHARE_BOUNDS)
        free = {
            name: k.VALUES + value
            for (name, value, (lower, upper)), given in zip(rates, self.given, strict=True)
            if given is None and lower < form[k.VALUES + value] < upper
        }
        errors = dict(zip(free, self.gauss_newton_errors(form, list(free.values())), strict=False))
        if "theta" in errors:
            errors["theta"] /= (1 - float(form[free["theta"]])) ** 2
        return errors
