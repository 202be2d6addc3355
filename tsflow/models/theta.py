"""The dynamic optimised Theta model."""

from functools import lru_cache
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from tsflow.core.arrays import Floats
from tsflow.core.context import Context
from tsflow.core.options import Auto
from tsflow.models.base import Fitted
from tsflow.models.smoother import KINDS, FittedSmoother, Kind, Smoother, load_kernel


class Theta(Smoother):
    """Dynamic optimised Theta: simple smoothing plus a share of the long-run trend, after seasonal adjustment."""

    name: ClassVar[str] = "theta"
    fit_seconds: ClassVar[float] = 4e-5

    theta: Annotated[float, Field(ge=1)] | Auto = Field(
        "auto", description="The forecast keeps 1 - 1/theta of the trend's slope: 2 is the classic method."
    )
    alpha: Annotated[float, Field(ge=0.001, le=1)] | Auto = Field(
        "auto", description="The level's smoothing."
    )
    season: Kind = Field(
        "auto",
        description="The seasonal adjustment. auto: tested for, and multiplicative on positive values.",
    )

    def season_kind(self) -> str:
        return self.season

    def fit_period(self, y: Floats, period: int, context: Context) -> Fitted:
        forms = _forms(self.theta, self.alpha, self.season, period).copy()
        return FittedTheta.estimate(y, forms, context.horizon, load_kernel("smoothing").CHOOSE)


@lru_cache(maxsize=256)
def _forms(theta: float | Auto, alpha: float | Auto, season: str, period: int) -> Floats:
    from tsflow.kernels.smoothing import PERIOD, SEASON, VALUES
    from tsflow.kernels.theta import ALPHA, DRIFT_SHARE, FIGURE, TEST_SEASON

    form = np.zeros(VALUES + FIGURE + period)
    form[PERIOD] = period
    if period > 1:
        form[TEST_SEASON], form[SEASON] = (True, 0) if season == "auto" else (False, KINDS.index(season))
    form[VALUES + ALPHA] = np.nan if alpha == "auto" else alpha
    form[VALUES + DRIFT_SHARE] = np.nan if theta == "auto" else 1 - 1 / theta
    return form[None]


class FittedTheta(FittedSmoother):
    kernel = "theta"

    def describe(self, form: list[float]) -> tuple[str, dict[str, float]]:
        k = load_kernel("smoothing")
        alpha, drift_share = form[k.VALUES : k.VALUES + 2]
        spec = f"Theta({KINDS[int(form[k.SEASON])]})[{form[k.PERIOD]:.0f}]" if form[k.SEASON] else "Theta"
        return spec, {"alpha": alpha, "theta": 1 / max(1 - drift_share, 1e-16)}
