"""Complex exponential smoothing."""

from functools import lru_cache
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, Field

from tsflow.core.arrays import Floats
from tsflow.core.context import Context
from tsflow.kernels.loading import load_kernel
from tsflow.models.base import Fitted
from tsflow.models.smoothing.smoother import (
    FEWEST_FOR_TREND,
    FittedSmoother,
    FormTable,
    FreeValue,
    Smoother,
    spelled_out,
)

FORMS = ("none", "simple", "partial", "full")  # in the order of the kernel's codes
LARGEST_RATE = 1.9  # the filter is unstable from 2 on
LIKELY_RATE, RATE_PRECISION = 1.5, 10.0  # a weak prior, around a smoothing weight of one half
GROWTH_PRECISION = 1000.0  # of a prior that keeps imaginary parts near 1: away from it, growth is exponential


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
        grows = np.count_nonzero(~np.isnan(y)) >= FEWEST_FOR_TREND
        return FittedCes.estimate(y, _table(self.season, period, bool(grows)), (), context.horizon)


@lru_cache(maxsize=64)
def _table(season: str, period: int, grows: bool) -> FormTable:
    c, k = load_kernel("ces"), load_kernel("smoothing")
    rows = []
    for kind in ("none",) if period == 1 else FORMS if season == "auto" else (season,):
        row, free = np.zeros(k.VALUES + c.SEEDS + period), []
        row[k.SEASON], row[k.PERIOD] = FORMS.index(kind), 1 if kind == "none" else period
        row[k.N_PARAMS] = row[k.PERIOD] - 1
        real_parts = {"none": (1.3, 1.0), "simple": (1.0, 1.3)}.get(kind, (1.3, 1.1))
        row[k.VALUES : k.VALUES + c.LEVEL] = real_parts[0], 1.0, real_parts[1], 1.0
        if kind != "simple":
            free.append(FreeValue(0.01, LARGEST_RATE, c.A_REAL, LIKELY_RATE, RATE_PRECISION))
            free += [FreeValue(0.01, LARGEST_RATE, c.A_IMAGINARY, 1.0, GROWTH_PRECISION * period)] * grows
            free.append(FreeValue.state(c.LEVEL))
        if kind != "none":
            free.append(FreeValue(1.0, LARGEST_RATE, c.B_REAL))
        if kind in ("simple", "full"):
            free.append(FreeValue(0.01, LARGEST_RATE, c.B_IMAGINARY, 1.0, 3 * GROWTH_PRECISION))
        rows.append((row, free))
    return FormTable.of(rows)


class FittedCes(FittedSmoother):
    """The chosen CES form, filtered over a series."""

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
