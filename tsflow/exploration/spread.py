"""Whether a series swings more as its level rises, and the transform that would even that out."""

from typing import Literal

import numpy as np

from tsflow.core.arrays import Floats

Steadier = Literal["log", "log1p", "sqrt"]


def steadying_transform(y: Floats, seasons: tuple[float, ...]) -> Steadier | None:
    """From the slope of log spread on log level over blocks: near 1 calls for a log, near 0.5 for a root."""
    if (y < 0).any():
        return None
    cycle = max((round(season) for season in seasons if season * 6 <= y.size), default=1)
    width = cycle * max(-(-6 // cycle), y.size // (30 * cycle))
    blocks = y[y.size % width :].reshape(-1, width)
    steps = np.diff(blocks)
    usable = (~np.isnan(steps)).sum(axis=1) >= width // 2
    if usable.sum() < 5:
        return None
    mean = np.nanmean if np.isnan(y).any() else np.mean  # the plain one takes a fifth of the time
    level = mean(blocks[usable], axis=1)
    steps = steps[usable] - mean(steps[usable], axis=1, keepdims=True)
    spread = mean(np.abs(steps), axis=1)  # a spike moves this less than a standard deviation
    lively = spread > 1e-9 * level
    if lively.sum() < 5 or np.ptp(np.log(level[lively])) < np.log(1.3):
        return None
    level, spread = np.log(level[lively]), np.log(spread[lively])
    level, spread = level - level.mean(), spread - spread.mean()
    slope = level @ spread / (level @ level)
    error = np.sqrt(np.sum((spread - slope * level) ** 2) / (level.size - 2) / (level @ level))
    # Chance alone lifts a block's mean and spread together in skewed noise, so the level must really move.
    persistence = level[1:] @ level[:-1] / (level @ level)
    if slope < 0.35 or slope < 3.3 * error or persistence < 0.3:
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
