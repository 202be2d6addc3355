"""The classical decomposition: each season's average distance from a centred moving average."""

import math

from tsflow.kernels.compiling import kernel
from tsflow.kernels.linear import Floats, vector


@kernel()
def centred_means(y: Floats, period: int) -> Floats:
    """The mean over one cycle around each point, and NaN within half a cycle of the ends.

    A gap would leave its season out of the mean, so it takes the value a cycle away.
    """
    n, half = y.size, period // 2
    filled, means = vector(n), vector(n)
    for t in range(n):
        filled[t] = filled[t - period] if math.isnan(y[t]) and t >= period else y[t]
        means[t] = math.nan
    for t in range(n - period - 1, -1, -1):
        if math.isnan(filled[t]):
            filled[t] = filled[t + period]

    end_weight = 1.0 if period % 2 else 0.5
    total = weight = 0.0  # of the window's points but its two ends
    for t in range(1 - half, n - half):
        if t + half > 1 and not math.isnan(filled[t + half - 1]):
            total += filled[t + half - 1]
            weight += 1.0
        if t > half and not math.isnan(filled[t - half]):
            total -= filled[t - half]
            weight -= 1.0
        if t >= half:
            window_total, window_weight = total, weight
            for end in (t - half, t + half):
                if not math.isnan(filled[end]):
                    window_total += end_weight * filled[end]
                    window_weight += end_weight
            means[t] = window_total / window_weight
    return means


@kernel()
def detrend(y: Floats, size: int) -> Floats:
    """`y` less its centred means, which carry on at their average slope towards both ends."""
    trend, first, last = centred_means(y, size), size // 2, y.size - 1 - size // 2
    slope = (trend[last] - trend[first]) / (last - first) if last > first else 0.0
    start, end = trend[first], trend[last]
    for t in range(y.size):
        trend[t] = y[t] - (
            start + slope * (t - first) if t < first else end + slope * (t - last) if t > last else trend[t]
        )
    return trend


@kernel("f8[::1](f8[::1], i8, b1)")
def seasonal_figure(y: Floats, period: int, multiplicative: bool) -> Floats:
    """One cycle of effects: `figure[t % period]` belongs to `y[t]`. They average 0, or 1 as factors."""
    trend, figure, mean = centred_means(y, period), vector(period), 0.0
    for season in range(period):
        total = count = 0.0
        for t in range(season, y.size, period):
            effect = y[t] / trend[t] - 1.0 if multiplicative else y[t] - trend[t]
            if not math.isnan(effect):
                total, count = total + effect, count + 1.0
        figure[season] = total / count if count else 0.0
        mean += figure[season] / period
    for season in range(period):
        figure[season] = (1.0 + figure[season]) / (1.0 + mean) if multiplicative else figure[season] - mean
    return figure
