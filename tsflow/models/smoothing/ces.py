"""Complex exponential smoothing."""

from functools import lru_cache
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, Field

from tsflow.core.arrays import Floats
from tsflow.core.context import Context
from tsflow.kernels.loading import load_kernel
from tsflow.models.base import Fitted
from tsflow.models.smoothing.smoother import FittedSmoother, Smoother, spelled_out

FORMS = ("none", "simple", "partial", "full")  # in the order of the kernel's codes


def _spelled_out(value: Any) -> Any:
    return {"s": "simple", "p": "partial", "f": "full"}.get(str(value).lower()) or spelled_out(value)


class Ces(Smoother):
    """Complex exponential smoothing, which moves between a level and a trend without choosing either."""

    name = "ces"

    season: Annotated[Literal["auto", "none", "simple", "partial", "full"], BeforeValidator(_spelled_out)] = (
        Field(
            "auto",
            description="simple smooths each season apart; partial adds a plain season to the level, "
            "and full a complex one.",
        )
    )

    def season_kind(self) -> str:
        return self.season if self.season in ("auto", "none") else "additive"

    def fit_period(self, y: Floats, period: int, context: Context) -> Fitted:
        forms = _forms(self.season, period).copy()
        return FittedCes.estimate(y, forms, (), context.horizon)


@lru_cache(maxsize=64)
def _forms(season: str, period: int) -> Floats:
    from tsflow.kernels.ces import SEEDS
    from tsflow.kernels.smoothing import PERIOD, SEASON, VALUES

    kinds = ("none",) if period == 1 else FORMS if season == "auto" else (season,)
    forms = np.zeros((len(kinds), VALUES + SEEDS + period))
    forms[:, SEASON] = [FORMS.index(kind) for kind in kinds]
    forms[:, PERIOD] = np.where(forms[:, SEASON], period, 1)
    return forms


class FittedCes(FittedSmoother):
    kernel = "ces"

    def describe(self, form: list[float]) -> tuple[str, dict[str, float]]:
        k = load_kernel("smoothing")
        kind = FORMS[int(form[k.SEASON])]
        a0, a1, b0, b1, level = form[k.VALUES : k.VALUES + 5]
        plain = {"a0": a0, "a1": a1, "initial_level": level}
        if kind == "none":
            return "CES", plain
        seasonal = {"b": b0 - 1} if kind == "partial" else {"b0": b0, "b1": b1}
        return f"CES({kind})[{form[k.PERIOD]:.0f}]", seasonal if kind == "simple" else plain | seasonal
