"""The direct learner's first guess: what is left of a series without its seasons, and the level of that.

`rest` holds the points before an origin, and `sums` its running totals and counts.
"""

import math

from tsflow.kernels.compiling import kernel
from tsflow.kernels.linear import Floats

PROFILE_CYCLES, PROFILE_DECAY = 30, 0.92  # a profile follows about a dozen cycles
OTHER_CYCLES = 4  # on each side of a point, that its long season is read from
LEVEL_TRIALS = 64  # points at which the windows of the level are compared
LEVEL_POWER = 6.0  # a window that errs a tenth more counts about half


@kernel()
def accumulate(rest: Floats, size: int, sums: Floats) -> None:
    for t in range(size):
        missing = math.isnan(rest[t])
        sums[t + 1, 0] = sums[t, 0] + (0.0 if missing else rest[t])
        sums[t + 1, 1] = sums[t, 1] + (0.0 if missing else 1.0)


@kernel()
def mean(sums: Floats, first: int, stop: int, default: float) -> float:
    """Over the part of `first` to `stop` that `sums` covers."""
    size = sums.shape[0] - 1
    first, stop = min(max(first, 0), size), min(max(stop, 0), size)
    count = sums[stop, 1] - sums[first, 1]
    return (sums[stop, 0] - sums[first, 0]) / count if count > 0.0 else default


@kernel()
def cycle_mean(sums: Floats, t: int, period: int) -> float:
    """Over the whole cycle that is nearest to centred on `t`."""
    first = max(min(t - period // 2, sums.shape[0] - 1 - period), 0)
    return mean(sums, first, first + period, 0.0)


@kernel()
def long_lag(cycles: int, short: int, long: float) -> int:
    """It keeps the short cycle's phase: 364 days for a year."""
    return short * int(cycles * long / short + 0.5)


@kernel()
def remove_profile(rest: Floats, size: int, sums: Floats, profile: Floats) -> float:
    """Estimates the short cycle's profile. Returns the share of it that is not noise, and takes that out."""
    period, signal, noise = profile.size, 0.0, 0.0
    for phase in range(period):
        total = squares = weights = weight_squares = 0.0
        weight, t = 1.0, size - 1 - (size - 1 - phase) % period
        for _ in range(PROFILE_CYCLES):
            if t >= 0 and not math.isnan(rest[t]):
                deviation = rest[t] - cycle_mean(sums, t, period)
                total, squares = total + weight * deviation, squares + weight * deviation * deviation
                weights, weight_squares = weights + weight, weight_squares + weight * weight
                weight *= PROFILE_DECAY
            t -= period
        profile[phase] = effect = total / weights if weights > 0.0 else 0.0
        signal += effect * effect
        if weights > 1.0:
            noise += (squares / weights - effect * effect) / (weights * weights / weight_squares - 1.0)
        else:
            noise += effect * effect / 2
    kept = max(1.0 - noise / signal, 0.0) if signal > 0.0 else 0.0
    for phase in range(period):
        for t in range(phase, size, period):
            rest[t] -= kept * profile[phase]
    return kept


@kernel()
def remove_long_season(
    rest: Floats, size: int, stop: int, sums: Floats, short: int, long: float, work: Floats
) -> float:
    """Puts what other cycles did at each point up to `stop` in `work[0]`.

    Returns the share of it that has come true, and takes that out. The other rows of `work` are scratch.
    """
    season, counts, deviations = work[0], work[1], work[2]
    half = short // 2 if 1 < short < 12 else max(short // 8, 1)  # a week of days, or a quarter of a day
    for t in range(stop):
        season[t] = counts[t] = 0.0
    for t in range(size):
        around = mean(sums, t - half, t + half + 1, math.nan)
        own = around if math.isnan(rest[t]) else rest[t]
        deviations[t] = (own + around) / 2 - cycle_mean(sums, t, int(long))
    for cycles in range(1, OTHER_CYCLES + 1 + int((stop - size) / long)):
        lag = long_lag(cycles, short, long)
        for t in range(size):
            if not math.isnan(deviations[t]):
                if t + lag < stop:
                    season[t + lag], counts[t + lag] = season[t + lag] + deviations[t], counts[t + lag] + 1.0
                if t >= lag:
                    season[t - lag], counts[t - lag] = season[t - lag] + deviations[t], counts[t - lag] + 1.0
    products = squares = pairs = 0.0
    for t in range(stop):
        season[t] /= max(counts[t], 1.0)
        if t < size and counts[t] > 0.0 and not math.isnan(rest[t]):
            products += season[t] * (rest[t] - cycle_mean(sums, t, int(long)))
            squares, pairs = squares + season[t] * season[t], pairs + 1.0
    kept = min(max(products / squares, 0.0), 1.0) * min(1.5 * pairs / long, 1.0) if squares > 0.0 else 0.0
    for t in range(size):
        rest[t] -= kept * season[t]
    return kept


@kernel()
def latest_level(rest: Floats, size: int, sums: Floats, recent: int, lead: int) -> float:
    """Means over four windows, each counting by how well it has foretold the points `lead` ahead."""
    total = weights = 0.0
    first, stride = max(size - 12 * recent, lead), 1 + 12 * recent // LEVEL_TRIALS | 1
    for window in (1, recent // 2, recent, 4 * recent):
        errors, count = 0.0, 0
        for t in range(size - 1, first - 1, -stride):
            error = rest[t] - mean(sums, t + 1 - lead - window, t + 1 - lead, math.nan)
            if not math.isnan(error):
                errors, count = errors + abs(error), count + 1
        weight = (count / (errors + 1e-12)) ** LEVEL_POWER if count > 4 else 1e-30
        total, weights = total + weight * mean(sums, size - window, size, rest[size - 1]), weights + weight
    return total / weights
