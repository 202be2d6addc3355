"""The direct learner's first guess: what is left of a series without its seasons, and the level of that.

`rest` holds the points before an origin. This runs for every origin of every series, so its passes over
them are written as loops that vectorise: over slices, and without branches.
"""

import math

from tsflow.kernels.compiling import kernel
from tsflow.kernels.linear import Floats

PROFILE_CYCLES, PROFILE_DECAY = 30, 0.92  # a profile follows about a dozen cycles
OTHER_CYCLES = 4  # on each side of a point, that its long season is read from
LEVEL_TRIALS = 64  # points at which the windows of the level are compared
LEVEL_POWER = 6.0  # a window that errs a tenth more counts about half

Sums = tuple[Floats, Floats]  # the running totals of `rest`, and the running counts of its observed points


@kernel()
def accumulate(rest: Floats, totals: Floats) -> None:
    total, later = 0.0, totals[1:]
    for t in range(later.size):
        total += 0.0 if math.isnan(rest[t]) else rest[t]
        later[t] = total


@kernel(inline=True)
def mean(sums: Sums, first: int, stop: int, default: float) -> float:
    """Over the part of `first` to `stop` that `sums` covers."""
    totals, counts = sums
    first, stop = min(max(first, 0), totals.size - 1), min(max(stop, 0), totals.size - 1)
    count = counts[stop] - counts[first]
    return (totals[stop] - totals[first]) / count if count > 0.0 else default


@kernel()
def _centred_means(sums: Sums, width: int, out: Floats) -> None:
    """Over the whole window that is nearest to centred on each point; NaN where it holds no value."""
    totals, counts = sums
    size = totals.size - 1
    width = min(width, size)
    later_totals, later_counts, inside = totals[width:], counts[width:], out[width // 2 : size]
    for t in range(later_totals.size):
        inside[t] = (later_totals[t] - totals[t]) / (later_counts[t] - counts[t])
    first, last, end = inside[0], inside[size - width], inside[size - width :]
    for t in range(width // 2):
        out[t] = first
    for t in range(end.size):
        end[t] = last


@kernel()
def _add_known(values: Floats, totals: Floats, counts: Floats) -> None:
    for t in range(min(values.size, totals.size)):
        is_known = not math.isnan(values[t])
        totals[t] += values[t] if is_known else 0.0
        counts[t] += 1.0 if is_known else 0.0


@kernel()
def long_lag(cycles: int, short: int, long: float) -> int:
    """It keeps the short cycle's phase: 364 days for a year."""
    return short * int(cycles * long / short + 0.5)


@kernel()
def remove_profile(rest: Floats, size: int, sums: Sums, profile: Floats, levels: Floats) -> float:
    """Estimates the short cycle's profile. Returns the share of it that is not noise, and takes that out."""
    period, signal, noise = profile.size, 0.0, 0.0
    _centred_means(sums, period, levels)
    for phase in range(period):
        total = squares = weights = weight_squares = 0.0
        weight, t = 1.0, size - 1 - (size - 1 - phase) % period
        for _ in range(PROFILE_CYCLES):
            if t >= 0 and not math.isnan(rest[t]):
                deviation = rest[t] - levels[t]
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


@kernel(fastmath={"reassoc", "contract"})
def remove_long_season(
    rest: Floats, size: int, stop: int, sums: Sums, short: int, long: float, work: Floats
) -> float:
    """Puts what other cycles did at each point up to `stop` in `work[0]`.

    Returns the share of it that has come true, and takes that out. The other rows of `work` are scratch.
    """
    season, counts, deviations, levels = work[0][:stop], work[1], work[2][:size], work[3]
    half = short // 2 if 1 < short < 12 else max(short // 8, 1)  # a week of days, or a quarter of a day
    for t in range(stop):
        season[t] = counts[t] = 0.0
    _centred_means(sums, 2 * half + 1, deviations)
    _centred_means(sums, int(long), levels)
    for t in range(size):
        own = deviations[t] if math.isnan(rest[t]) else rest[t]
        deviations[t] = (own + deviations[t]) / 2 - levels[t]
    for cycles in range(1, OTHER_CYCLES + 1 + int((stop - size) / long)):
        lag = long_lag(cycles, short, long)
        _add_known(deviations, season[lag:], counts[lag:])
        _add_known(deviations[lag:], season, counts)
    for t in range(stop):
        season[t] /= counts[t] if counts[t] > 1.0 else 1.0
    products = squares = pairs = 0.0
    for t in range(size):
        is_pair, deviation = (counts[t] > 0.0) & (not math.isnan(rest[t])), rest[t] - levels[t]
        products += season[t] * deviation if is_pair else 0.0
        squares += season[t] * season[t] if is_pair else 0.0
        pairs += 1.0 if is_pair else 0.0
    kept = min(max(products / squares, 0.0), 1.0) * min(1.5 * pairs / long, 1.0) if squares > 0.0 else 0.0
    for t in range(size):
        rest[t] -= kept * season[t]
    return kept


@kernel()
def latest_level(rest: Floats, size: int, sums: Sums, recent: int, lead: int) -> float:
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
