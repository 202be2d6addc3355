"""Whether a series swings more as its level rises, and the transform that would even that out."""

from typing import Literal

import numpy as np

from tsflow.core.arrays import Floats
from tsflow.kernels.loading import load_kernel

Steadier = Literal["log", "log1p", "sqrt"]


def steadying_transform(y: Floats, seasons: tuple[float, ...]) -> Steadier | None:
    """From the slope of log spread on log level over blocks: near 1 calls for a log, near 0.5 for a root."""
    if (y < 0).any():
        return None
    # Blocks are whole cycles, so that a season is no change of level: about 30, of at least 6 points.
    cycle = max((round(season) for season in seasons if season * 6 <= y.size), default=1)
    width = cycle * max(-(-6 // cycle), y.size // (30 * cycle))
    slope = load_kernel("spread").spread_slope(np.ascontiguousarray(y), width)
    if slope < 0.35:
        return None
    if slope < 0.7:
        return "sqrt"
    return "log" if np.nanmin(y) > 0 else "log1p"


def steadied(y: Floats, transform: Steadier | None) -> Floats:
    return y if transform is None else getattr(np, transform)(y)


def unsteadied(y: Floats, transform: Steadier | None) -> Floats:
    if transform == "sqrt":
        return np.maximum(y, 0.0) ** 2
    return y if transform is None else np.exp(y) if transform == "log" else np.expm1(y)
