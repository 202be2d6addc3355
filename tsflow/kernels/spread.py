"""How a series' spread grows with its level."""

import numpy as np

from tsflow.kernels.compiling import kernel
from tsflow.kernels.linear import Floats, vector

LEAST_BLOCKS = 5
LEAST_RANGE = 1.3  # the highest level over the lowest; within less, no transform would change much
LEAST_T = 3.3  # standard errors of the slope, which chance passes once in a thousand
LEAST_PERSISTENCE = 0.3  # of the level from block to block


@kernel(cold=True)
def _level_and_spread(block: Floats) -> tuple[float, float]:
    """The mean, and the mean deviation of the steps, which a spike moves less than a standard deviation.

    Both are 0 where half of the steps are missing.
    """
    total, values, drift, steps, deviation = 0.0, 0, 0.0, 0, 0.0
    for t in range(block.size):
        if not np.isnan(block[t]):
            total, values = total + block[t], values + 1
        if t and not np.isnan(block[t] - block[t - 1]):
            drift, steps = drift + block[t] - block[t - 1], steps + 1
    if steps < block.size // 2:
        return 0.0, 0.0
    for t in range(1, block.size):
        if not np.isnan(block[t] - block[t - 1]):
            deviation += abs(block[t] - block[t - 1] - drift / steps)
    return total / values, deviation / steps


@kernel("f8(f8[::1], i8)")
def spread_slope(y: Floats, width: int) -> float:
    """Of log spread on log level, over blocks of `width` values, none negative. 0 if it may be chance."""
    levels, spreads, count = vector(y.size // width), vector(y.size // width), 0
    mean_level, mean_spread, lowest, highest = 0.0, 0.0, np.inf, 0.0
    for start in range(y.size % width, y.size, width):
        level, spread = _level_and_spread(y[start : start + width])
        if spread > 1e-9 * level:
            levels[count], spreads[count] = np.log(level), np.log(spread)
            mean_level, mean_spread = mean_level + levels[count], mean_spread + spreads[count]
            lowest, highest, count = min(lowest, level), max(highest, level), count + 1
    if count < LEAST_BLOCKS or highest < LEAST_RANGE * lowest:
        return 0.0
    of_levels, of_spreads, together, persisting, previous = 0.0, 0.0, 0.0, 0.0, 0.0
    for i in range(count):
        level, spread = levels[i] - mean_level / count, spreads[i] - mean_spread / count
        of_levels, of_spreads = of_levels + level * level, of_spreads + spread * spread
        together, persisting, previous = together + level * spread, persisting + level * previous, level
    slope = together / of_levels
    error = np.sqrt(max(of_spreads - slope * together, 0.0) / (count - 2) / of_levels)
    # Chance alone lifts a block's mean and spread together in skewed noise, so the level must really move.
    return slope if slope >= LEAST_T * error and persisting >= LEAST_PERSISTENCE * of_levels else 0.0
