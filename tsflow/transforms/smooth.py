from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from tsflow.core.arrays import Floats
from tsflow.core.context import Context
from tsflow.core.forecast import Forecast, Normal
from tsflow.core.options import reject
from tsflow.stats.means import weighted_trailing_mean
from tsflow.transforms.base import FittedTransform, Transform
from tsflow.transforms.uncertainty import independent_sum
from tsflow.transforms.windows import Weights, check_weights, window_weights

_DEFAULT_ALPHA = 0.3  # about as smooth as a mean of six values
_NEGLIGIBLE_WEIGHT = 1e-16  # below a float's precision


class Smooth(Transform):
    """Replaces each value by a mean of it and those before it."""

    name = "smooth"

    kind: Literal["trailing", "weighted", "exponential"] | None = Field(
        None, description="Default: weighted with `weights`, exponential with `alpha`, else trailing."
    )
    window: int | None = Field(
        None, ge=1, description="How many values to average. Default: the shortest period, else 3."
    )
    weights: Weights | None = Field(
        None, description="For weighted: one number a value, oldest first. Default: linear."
    )
    alpha: float | None = Field(
        None,
        ge=0.001,
        le=1,
        description=f"For exponential: the newest value's weight. Default: {_DEFAULT_ALPHA}.",
    )

    @model_validator(mode="after")
    def _options_suit_the_kind(self) -> Self:
        used = {"trailing": ["window"], "weighted": ["window", "weights"], "exponential": ["alpha"]}
        for option in ("window", "weights", "alpha"):
            if getattr(self, option) is not None and option not in used[self._kind]:
                reject(f"{self._kind} smoothing takes no {option}.", "Remove it, or change kind.", at=option)
        check_weights(self.weights or "linear", self.window)
        return self

    @property
    def _kind(self) -> str:
        return self.kind or ("weighted" if self.weights else "exponential" if self.alpha else "trailing")

    def fit(self, y: Floats, context: Context) -> "FittedSmooth":
        if self._kind == "exponential":
            alpha = self.alpha or _DEFAULT_ALPHA
            weights: Floats = (1 - alpha) ** np.arange(
                -np.log(_NEGLIGIBLE_WEIGHT) // alpha, dtype=np.float64
            )[::-1]
            spec = f"smooth(exponential {alpha:g})"
        else:
            shape = self.weights or ("linear" if self._kind == "weighted" else "equal")
            weights = window_weights(shape, self.window, context.periods)
            spec = f"smooth({self._kind} {weights.size})"
        noise = float(np.sqrt(np.nanmean((y - weighted_trailing_mean(y, weights)) ** 2)))
        return FittedSmooth(weights, noise, spec)


class FittedSmooth(FittedTransform):
    """The window's weights, and the noise that they remove."""

    def __init__(self, weights: Floats, noise: float, spec: str) -> None:
        self.weights, self.noise, self.spec = weights, noise, spec

    def apply(self, y: Floats, context: Context) -> Floats:
        return np.where(np.isnan(y), np.nan, weighted_trailing_mean(y, self.weights))

    def undo(self, forecast: Forecast, y: Floats, context: Context) -> Forecast:
        """Forecasts are scored on raw values, so what smoothing took out goes back into their spread."""
        sd = np.full(forecast.point.size, self.noise)
        return independent_sum(forecast, Normal(np.zeros_like(sd), sd, lambda: np.diag(sd)), context.seed)
