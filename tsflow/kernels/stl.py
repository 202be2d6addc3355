"""Seasonal-trend decomposition by loess (Cleveland, Cleveland, McRae and Terpenning, 1990)."""

from tsflow.kernels.compiling import kernel
from tsflow.kernels.linear import Floats, matrix

PASSES = 2  # of the inner loop, as the paper advises
FLAT, SLOPED = False, True


@kernel(fastmath={"reassoc", "contract"})
def _loess_at(y: Floats, trust: Floats, at: int, window: int, sloped: bool) -> float:
    """The tricube-weighted constant or line through the `window` points nearest to position `at`."""
    n = y.size
    width = window if window < n else n
    left = at - window // 2
    left = 0 if left < 0 else n - width if left > n - width else left
    offset = left - at
    reach = (-offset if -offset > offset + width - 1 else offset + width - 1) + (window - width) // 2
    nearby, trusted, per_step = y[left:], trust[left:], 1.0 / reach
    total = first = second = level = product = 0.0
    for j in range(width):
        x = float(offset + j)
        distance = abs(x) * per_step
        weight = 1.0 - distance * distance * distance
        weight = weight * weight * weight * trusted[j]
        total += weight
        first += weight * x
        second += weight * x * x
        level += weight * nearby[j]
        product += weight * x * nearby[j]
    if total <= 1e-12:
        return y[0 if at < 0 else at if at < n else n - 1]
    centre, level = first / total, level / total
    variance = second / total - centre * centre
    if sloped and variance > 1e-9:
        return level - centre * (product / total - centre * level) / variance
    return level


@kernel()
def _smooth(y: Floats, trust: Floats, window: int, sloped: bool, smoothed: Floats) -> None:
    """Loess at every tenth of a window, joined by straight lines."""
    jump, last, at = (window + 9) // 10, y.size - 1, 0
    smoothed[0] = _loess_at(y, trust, at, window, sloped)
    while at < last:
        stop = at + jump if at + jump < last else last
        smoothed[stop] = _loess_at(y, trust, stop, window, sloped)
        slope = (smoothed[stop] - smoothed[at]) / (stop - at)
        for t in range(at + 1, stop):
            smoothed[t] = smoothed[at] + slope * (t - at)
        at = stop


@kernel(cold=True)
def _average(values: Floats, n: int, window: int) -> None:
    """Replace the first `n` values by the means of the `window` values that start at each."""
    total = 0.0
    for t in range(window - 1):
        total += values[t]
    for t in range(n):
        total += values[t + window - 1]
        leaving, values[t] = values[t], total / window
        total -= leaving


@kernel("f8[:, ::1](f8[::1], i8, i8, f8[::1], f8[::1])")
def stl(y: Floats, period: int, seasonal_window: int, trust: Floats, first_trend: Floats) -> Floats:
    """The season and the trend of at least two cycles without gaps: the method's inner loop.

    The window is odd and counts cycles. `trust` weighs each point, and `first_trend` starts the loop.
    """
    n = y.size
    trend_window = int(1.5 * period / (1.0 - 1.5 / seasonal_window) + 1.0 - 1e-9) | 1
    parts, work = matrix(2, n), matrix(4, n + 2 * period)
    season, trend = parts[0], parts[1]
    cycles, values, weights, smoothed = work[0], work[1], work[2], work[3]
    for done in range(PASSES):
        known_trend = trend if done else first_trend
        for phase in range(period):
            count = (n - 1 - phase) // period + 1
            for i in range(count):
                t = phase + i * period
                values[i], weights[i] = y[t] - known_trend[t], trust[t]
            subseries = values[:count]
            _smooth(subseries, weights, seasonal_window, FLAT, smoothed)
            for i in range(count):
                cycles[phase + (i + 1) * period] = smoothed[i]
            for beyond in range(-1, count + 1, count + 1):  # a cycle before the first, and one after the last
                cycles[phase + (beyond + 1) * period] = _loess_at(
                    subseries, weights, beyond, seasonal_window, FLAT
                )
        for t in range(n + 2 * period):
            values[t], weights[t] = cycles[t], 1.0
        length = n + 2 * period
        for stage in range(3):
            window = period if stage < 2 else 3
            length -= window - 1
            _average(values, length, window)
        _smooth(values[:n], weights, (period + 1) | 1, SLOPED, smoothed)
        for t in range(n):
            season[t] = cycles[t + period] - smoothed[t]
            values[t] = y[t] - season[t]
        _smooth(values[:n], trust, trend_window, SLOPED, trend)
    return parts
