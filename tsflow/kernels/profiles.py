"""Seasonal profiles: the average detrended cycle, with each harmonic shrunk by how much it varies.

A period may be fractional. A profile is a row: its effective number of parameters, then its values at
`round(period)` even steps through a cycle. Cycles are counted back from the end of the fitted series.
"""

import math

from tsflow.kernels.compiling import kernel
from tsflow.kernels.linear import Floats, dot, matrix, vector
from tsflow.kernels.seasons import detrend

MOST_CYCLES = 20  # older ones would weigh under a tenth of the newest
MOST_HARMONICS = 200  # every day of a year
LONG_PERIOD, LONG_HARMONICS = 5000, 40  # a year of hours gets a smooth shape: its days are another period's
MEMORY = 0.88  # the weight of a cycle relative to the next
DOUBT = 1.3  # a harmonic counts once its power is this many times its noise
EVIDENCE = 4.0  # standard deviations by which the harmonics together must exceed their noise
NEIGHBOURS = 2  # harmonics on each side that pool their noise
ROUNDING = 1e-24  # a harmonic with less than this share of the values' square is no season


@kernel()
def _cycles(y: Floats, period: float) -> Floats:
    """The last cycles of the detrended series, a row each, newest first."""
    size, count = int(period + 0.5), min(int(y.size / period), MOST_CYCLES)
    first = y.size - int((count + 1) * period)
    detrended, cycles = detrend(y[first if first > 0 else 0 :], size), matrix(count, size)
    for age in range(count):
        for step in range(size):
            position = detrended.size - (age + 1) * period + step * (period / size)
            t = int(position)
            cycles[age, step] = detrended[t]
            if position > t and t + 1 < detrended.size:
                cycles[age, step] += (position - t) * (detrended[t + 1] - detrended[t])
    return cycles


@kernel()
def _centre(cycles: Floats, mean: Floats) -> tuple[float, float]:
    """Turn the cycles into deviations from their `mean`, with 0 at gaps.

    Returns the deviations' mean square, and the factor from their sum of squares to the mean's variance.
    """
    count, size = cycles.shape
    squares = seen = concentration = 0.0
    for step in range(size):
        total = weights = squared_weights = 0.0
        weight = 1.0
        for age in range(count):
            if not math.isnan(cycles[age, step]):
                total += weight * cycles[age, step]
                weights, squared_weights, seen = weights + weight, squared_weights + weight**2, seen + 1.0
            weight *= MEMORY
        mean[step] = total / weights if weights else 0.0
        concentration += squared_weights / weights**2 if weights else 1.0
        for age in range(count):
            cycles[age, step] = 0.0 if math.isnan(cycles[age, step]) else cycles[age, step] - mean[step]
            squares += cycles[age, step] ** 2
    return squares / seen, size / seen * concentration / (size - concentration)


@kernel(fastmath={"contract"}, inline=True)
def _next_harmonic(circle: Floats, waves: Floats) -> None:
    """Turn a harmonic's cosines and sines into the next one's. `circle` holds those of the first."""
    for step in range(circle.shape[1]):
        cosine, sine = waves[0, step], waves[1, step]
        waves[0, step] = cosine * circle[0, step] - sine * circle[1, step]
        waves[1, step] = sine * circle[0, step] + cosine * circle[1, step]


@kernel()
def _fit_profile(y: Floats, period: float, insist: bool, profile: Floats) -> None:
    """Fills `profile`, which starts as zeros."""
    size = int(period + 0.5)
    cycles, mean = _cycles(y, period), vector(size)
    _, to_noise = _centre(cycles, mean)
    circle, waves, again = matrix(2, size), matrix(2, size), matrix(2, size)
    for step in range(size):
        angle = 2 * math.pi * step / size
        circle[0, step], circle[1, step] = math.cos(angle), math.sin(angle)
        waves[0, step] = again[0, step] = 1.0

    most = LONG_HARMONICS if size > LONG_PERIOD else MOST_HARMONICS
    top = size // 2 if size // 2 < most else most
    cosines, sines, noises, gains = vector(top), vector(top), vector(top), vector(top)
    for k in range(top):
        _next_harmonic(circle, waves)
        cosines[k], sines[k], noises[k] = dot(mean, waves[0], size), dot(mean, waves[1], size), 0.0
        for age in range(cycles.shape[0]):  # iterating would give rows that numba takes for strided
            cosine, sine = dot(cycles[age], waves[0], size), dot(cycles[age], waves[1], size)
            noises[k] += to_noise * (cosine * cosine + sine * sine)

    magnitude = 0.0
    for value in y:
        magnitude = abs(value) if abs(value) > magnitude else magnitude
    evidence, floor = 0.0, ROUNDING * (size * magnitude) ** 2 + 1e-300
    for k in range(top):
        noise = weights = 0.0
        for other in range(k - NEIGHBOURS, k + NEIGHBOURS + 1):
            if 0 <= other < top:
                weight = 0.5 ** abs(other - k)
                noise, weights = noise + weight * noises[other], weights + weight
        ratio = (cosines[k] ** 2 + sines[k] ** 2) / (noise / weights + floor)
        evidence += ratio - 1.0 if ratio > 0.0 else 0.0
        gains[k] = 1.0 - DOUBT / ratio if ratio > DOUBT else 0.0
    if insist or evidence > EVIDENCE * math.sqrt(top):
        for k in range(top):
            terms = 1.0 if 2 * (k + 1) == size else 2.0
            profile[0] += terms * gains[k]
            _next_harmonic(circle, again)
            for step in range(size if gains[k] else 0):
                profile[1 + step] += (
                    terms * gains[k] / size * (cosines[k] * again[0, step] + sines[k] * again[1, step])
                )


@kernel()
def _add(values: Floats, sign: float, profile: Floats, period: float, n: int) -> None:
    size = int(period + 0.5)
    phase = -n % period
    for t in range(values.size):
        place = phase * (size / period)
        step = int(place) if place < size else size - 1
        here, following = profile[1 + step], profile[1 + (step + 1 if step + 1 < size else 0)]
        values[t] += sign * (here + (place - step) * (following - here))
        phase += 1.0 - period if phase + 1.0 >= period else 1.0


@kernel("b1(f8[::1], f8[::1], b1, f8, b1, f8[:, :, ::1])")
def fit_profiles(
    y: Floats, periods: Floats, additive: bool, least_share: float, insist: bool, profiles: Floats
) -> bool:
    """Fill `profiles[0]` from the values and `profiles[1]` from their logs. Returns whether logs fit better.

    Logs need every value to be above `least_share` of the mean. Unless `insist`, a period that shows no
    season gets none.
    """
    rests, best, use_logs, last = matrix(2, y.size), math.inf, not additive, periods.size - 1
    lowest, total, seen = math.inf, 0.0, 0.0
    for value in y:
        if not math.isnan(value):
            lowest, total, seen = min(lowest, value), total + value, seen + 1.0
    may_log = lowest > least_share * abs(total) / seen
    for logs in range(0 if additive else 1, 2 if may_log else 1):
        rest, recent, total, seen = rests[logs], y.size - MOST_CYCLES * periods[last], 0.0, 0.0
        for t in range(y.size):
            rest[t] = math.log(y[t]) if logs else y[t]
            if logs and t >= recent and not math.isnan(y[t]):
                total, seen = total + rest[t], seen + 1.0
        for i in range(last):
            _fit_profile(rest, periods[i], insist, profiles[logs, i])
            _add(rest, -1.0, profiles[logs, i], periods[i], y.size)
        if additive and may_log:  # by what the longest period's average cycle leaves
            misfit, _ = _centre(_cycles(rest, periods[last]), vector(int(periods[last] + 0.5)))
            misfit *= math.exp(2.0 * total / seen) if logs else 1.0
            if misfit < best:
                best, use_logs = misfit, logs == 1
    _fit_profile(rests[int(use_logs)], periods[last], insist, profiles[int(use_logs), last])
    return use_logs


@kernel("void(f8[::1], f8[:, ::1], i8, f8[::1])")
def add_profiles(periods: Floats, profiles: Floats, n: int, values: Floats) -> None:
    """Add profiles that were fitted on `n` points to `values`, which start where that series does."""
    for i in range(periods.size):
        _add(values, 1.0, profiles[i], periods[i], n)
