"""The weights of a trailing window, for `smooth` and the moving average model."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from tsflow.core.arrays import Floats
from tsflow.core.frequency import season_length
from tsflow.core.options import reject

Weights = (
    Literal["equal", "linear"] | Annotated[tuple[Annotated[float, Field(ge=0)], ...], Field(min_length=1)]
)


def check_weights(weights: Weights, window: int | None) -> None:
    if isinstance(weights, str):
        return
    if window not in (None, len(weights)):
        reject(
            f"there are {len(weights)} weights for a window of {window}.",
            "Remove `window`, or give one weight for each value.",
            at="weights",
        )
    if not any(weights):
        reject("every weight is zero.", "Make at least one positive.", at="weights")


def window_weights(weights: Weights, window: int | None, periods: tuple[float, ...]) -> Floats:
    """Oldest first."""
    if not isinstance(weights, str):
        return np.array(weights)
    window = window or (season_length(periods) if periods else 3)
    return np.ones(window) if weights == "equal" else np.arange(1.0, window + 1)
