"""The direct learner's view of a series: for an origin and a lead, a first guess and features around it.

The guess is the recent level, plus the seasonal profile, plus the drivers' effects. Features are
distances from it in units of the series' recent errors, so series of any size share one model.
"""

import math

from tsflow.kernels.compiling import kernel
from tsflow.kernels.learner_guess import (
    Sums,
    accumulate,
    latest_level,
    long_lag,
    mean,
    remove_long_season,
    remove_profile,
)
from tsflow.kernels.linear import Floats, Ints, matrix, vector

WINDOWS = 7  # trailing means, from 2 points to the whole span in equal ratios
SORTED = 48  # recent points whose quantiles are features
SAME_PHASE = 7  # earlier cycles in the mean and the median at the target's phase
ANALOGUES = 60  # earlier points at the target's phase, weighted by how like its drivers theirs were
PRIOR_ERRORS = 2.0  # the weight of the panel's typical error in a series' scale
SALE_SCALE = 0.3  # of a series of zeros, whose next sale would otherwise be hundreds of errors away
FAR_ZERO = 8.0  # in recent errors; a zero further from the guess does not bound the forecast
AT_ORIGIN = 3 + WINDOWS + 12
FEATURES = AT_ORIGIN + 29
PER_DRIVER = 8


@kernel(inline=True)
def _insert(ordered: Floats, size: int, value: float) -> None:
    while size > 0 and ordered[size - 1] > value:
        ordered[size] = ordered[size - 1]
        size -= 1
    ordered[size] = value


@kernel()
def _describe_origin(
    y: Floats, rest: Floats, size: int, sums: Sums, recent: int, span: int,
    level: float, typical: float, ordered: Floats, out: Floats,
) -> float:  # fmt: skip
    """The features that all leads share, and the scale."""
    last = rest[size - 1]
    latest = overall = latest_weights = slow = slow_weights = zeros = recent_zeros = 0.0
    fast_weight, slow_weight, seen, since_sale = 1.0, 1.0, 0, -1
    for t in range(size - 1, max(size - 24 * recent, 0), -1):
        if math.isnan(rest[t]):
            continue
        error = abs(rest[t] - mean(sums, t - recent, t, rest[t]))
        latest, latest_weights = latest + fast_weight * error, latest_weights + fast_weight
        slow, slow_weights = slow + slow_weight * error, slow_weights + slow_weight
        overall, seen = overall + error, seen + 1
        if y[t] == 0.0:
            zeros, recent_zeros = zeros + 1.0, recent_zeros + fast_weight
        elif since_sale < 0:
            since_sale = seen - 1
        fast_weight, slow_weight = fast_weight * (1 - 1 / recent), slow_weight * (1 - 1 / (6 * recent))
    overall = (overall + PRIOR_ERRORS * typical) / (seen + PRIOR_ERRORS)
    scale = 0.7 * (slow + PRIOR_ERRORS * overall) / (slow_weights + PRIOR_ERRORS) + 0.3 * overall
    scale = max(scale, SALE_SCALE * (zeros / max(seen, 1)) ** 2)
    for lag in range(3):
        out[lag] = (mean(sums, size - 1 - lag, size - lag, last) - level) / scale
    for i in range(WINDOWS):
        window = int(2.0 * (span / 2.0) ** (i / (WINDOWS - 1.0)) + 0.5)
        out[3 + i] = (mean(sums, size - window, size, last) - level) / scale
    count = 0
    for t in range(size - 1, max(size - 4 * recent, 0) - 1, -(1 + 4 * recent // (SORTED + 1))):
        if not math.isnan(rest[t]):
            _insert(ordered, count, rest[t])
            count += 1
    at = 3 + WINDOWS
    for i in range(5):
        out[at + i] = (ordered[int((0.1 + 0.2 * i) * count)] - level) / scale
    out[at + 5] = 2 * math.log((latest + overall) / (latest_weights + 1.0) / scale + 0.05)
    out[at + 6] = 2 * math.log(overall / scale)
    out[at + 7] = math.log(scale / typical)
    out[at + 8] = 3 * zeros / max(seen, 1)
    out[at + 9] = 3 * recent_zeros / max(latest_weights, 1.0)
    out[at + 10] = math.log(1.0 + (since_sale if since_sale >= 0 else seen))
    out[at + 11] = math.log(min((sums[1][size] - sums[1][0]) / (8.0 * recent), 1.0))
    return scale


@kernel()
def _same_phase(
    rest: Floats, size: int, target: int, period: int, level: float, scale: float,
    ordered: Floats, out: Floats,
) -> None:  # fmt: skip
    """The latest values at the target's phase; their mean, median and spread; and the latest's neighbours."""
    latest = target - period * ((target - size) // period + 1)
    count, total, spread = 0, 0.0, 0.0
    for t in range(latest, max(latest - 3 * SAME_PHASE * period, -1), -period):
        if count < SAME_PHASE and not math.isnan(rest[t]):
            value = (rest[t] - level) / scale
            if count < 3:
                out[count] = value
            _insert(ordered, count, value)
            count, total = count + 1, total + value
    if count:
        out[3], out[4] = total / count, (ordered[(count - 1) // 2] + ordered[count // 2]) / 2
        for i in range(count):
            spread += abs(ordered[i] - out[4])
        out[5] = math.log((spread + 1.0) / count)
    for i in range(2):
        t = latest + 2 * i - 1
        if 0 <= t < size and not math.isnan(rest[t]):
            out[6 + i] = (rest[t] - level) / scale


@kernel()
def _long_cycles(
    sums: Sums, size: int, target: int, short: int, long: float, recent: int,
    level: float, scale: float, out: Floats,
) -> None:  # fmt: skip
    """How earlier long cycles went from the origin's place in them to the target's."""
    cycles, half = 0, max(short // 2, 1)
    first = int((target - size) / long) + 1
    for cycle in range(first, first + 5):
        lag = long_lag(cycle, short, long)
        t = target - lag
        around = mean(sums, t - half, t + half + 1, math.nan)
        if t < 0:
            break
        if math.isnan(around):
            continue
        then = mean(sums, t, t + 1, around)
        wide = mean(sums, t - 2 * recent, t + 2 * recent + 1, around)
        before = mean(sums, size - lag - recent, max(size - lag, recent // 2), around)
        if cycles == 0:
            exact = target - int(cycle * long + (0.5 if short > 1 else 1.0))  # the same date
            out[0], out[1] = (then - level) / scale, (then - wide) / scale
            out[2], out[3] = (around - before) / scale, (around - level) / scale
            out[4] = (mean(sums, exact, exact + 1, around) - wide) / scale
        out[5] += (then - wide) / scale
        out[6] += (around - before) / scale
        out[7] += (wide - before) / scale
        out[8] += (then - level) / scale
        cycles += 1
    for i in range(5, 9):
        out[i] /= max(cycles, 1)
    out[9] = min(cycles, 3)


@kernel(fastmath={"reassoc", "contract"})
def _analogue(rest: Floats, drivers: Floats, size: int, target: int, period: int, level: float) -> float:
    total = weights = 0.0
    age, latest = 1.0, target - period * ((target - size) // period + 1)
    for t in range(latest, max(latest - ANALOGUES * period, -1), -period):
        if not math.isnan(rest[t]):
            distance = 0.1
            for j in range(drivers.shape[1]):
                distance += (drivers[t, j] - drivers[target, j]) ** 2
            weight = age / distance**2
            total, weights, age = total + weight * (rest[t] - level), weights + weight, age * 0.95
    return total / (weights + 1.0)


@kernel()
def _describe_drivers(
    drivers: Floats, totals: Floats, origin: int, target: int, short: int, recent: int, out: Floats
) -> None:
    """Each driver at the target, around it, and against its values before the origin."""
    last, back = drivers.shape[0] - 1, short * ((target - origin) // short + 1)
    before, reach = max(origin - recent, 0), max(short // 4, 2)
    for j in range(drivers.shape[1]):
        at, value = PER_DRIVER * j, drivers[target, j]
        near, cycle, ahead = max(target - reach, 0), max(target - recent, 0), min(target + reach, last) + 1
        out[at] = value
        out[at + 1] = drivers[target - 1, j] - value
        out[at + 2] = drivers[min(target + 1, last), j] - value
        out[at + 3] = (totals[target, j] - totals[near, j]) / (target - near) - value
        out[at + 4] = (totals[target, j] - totals[cycle, j]) / (target - cycle)
        out[at + 5] = (totals[ahead, j] - totals[target, j]) / (ahead - target) - value
        out[at + 6] = (totals[origin, j] - totals[before, j]) / (origin - before)
        out[at + 7] = drivers[max(target - back, 0), j] - value


@kernel()
def _sum_effects(terms: Floats, effects: Floats, start: int, stop: int, out: Floats) -> None:
    for t in range(stop):
        out[t] = 0.0
    for j in range(terms.shape[0]):
        term, slope = terms[j, start:], effects[j]
        for t in range(stop):
            out[t] += slope * term[t]


@kernel(
    "void(float64[::1], float64[:, ::1], float64[:, ::1], float64[:, ::1], float64[:, ::1], int64[::1], "
    "int64[::1], int64[:, ::1], int64, float64, int64, int64, int64, float64, float32[:, ::1], "
    "float64[:, ::1])"
)
def describe(
    y: Floats, terms: Floats, effects: Floats, drivers: Floats, driver_totals: Floats, origins: Ints,
    spans: Ints, targets: Ints, short: int, long: float, recent: int, span: int, reach: int, typical: float,
    out: Floats, frames: Floats,
) -> None:  # fmt: skip
    """For each of `targets` (origins, leads), fills the start of a row of `out`, and the guess and scale in
    `frames`.

    An origin is the number of points seen, the last of them observed; its `spans` latest are read.
    `terms` is (terms, times), and `effects` (origins, terms).
    """
    length, leads = terms.shape[1], targets.shape[1]
    effect, rest, ordered, profile = vector(length), vector(span), vector(SORTED + 1), vector(short)
    totals, counts, work = vector(span + 1), vector(y.size + 1), matrix(4, length)
    for t in range(y.size):
        counts[t + 1] = counts[t] + (0.0 if math.isnan(y[t]) else 1.0)
    shared, row = vector(AT_ORIGIN), vector(FEATURES + PER_DRIVER * drivers.shape[1])
    for i in range(origins.size):
        start = max(origins[i] - spans[i], 0)
        size, stop = origins[i] - start, min(targets[i, leads - 1] + 2, length) - start
        seen, sums, season = y[start:], (totals[: size + 1], counts[start:]), work[0]
        _sum_effects(terms, effects[i], start, stop, effect)
        usual_effect = kept = long_kept = 0.0
        for t in range(size):
            rest[t] = seen[t] - effect[t]
        for t in range(max(size - recent, 0), size):
            usual_effect += effect[t] / min(recent, size)
        accumulate(rest, sums[0])
        if short > 1:
            kept = remove_profile(rest, size, sums, profile, work[3])
            accumulate(rest, sums[0])
        if long > short:
            long_kept = remove_long_season(rest, size, stop, sums, short, long, work)
            accumulate(rest, sums[0])
        level = latest_level(rest, size, sums, recent, 1 + min(reach // 3, 2 * recent))
        scale = _describe_origin(seen, rest, size, sums, recent, span, level, typical, ordered, shared)
        for lead in range(leads):
            target, at = targets[i, lead] - start, i * leads + lead
            guess = level + kept * profile[target % short] + long_kept * season[target] + effect[target]
            frames[0, at], frames[1, at] = guess, scale
            for j in range(row.size):
                row[j] = shared[j] if j < AT_ORIGIN else 0.0
            own = row[AT_ORIGIN:]
            own[0] = min(max(-guess / scale, -FAR_ZERO), FAR_ZERO)
            own[1], own[2] = profile[target % short] / scale, 2 * kept
            own[3], own[4] = season[target] / scale, 2 * long_kept
            own[5] = (effect[target] - usual_effect) / scale
            own[6] = (effect[target - 1] - effect[target]) / scale
            own[7] = (effect[min(target + 1, stop - 1)] - effect[target]) / scale
            own[8] = (effect[size - 1] - usual_effect) / scale
            own[9] = kept * profile[(size - 1) % short] / scale
            own[10] = _analogue(rest, drivers[start:], size, target, short, level) / scale
            _same_phase(rest, size, target, short, level, scale, ordered, own[11:])
            if long > 0.0:
                _long_cycles(sums, size, target, short, long, recent, level, scale, own[19:])
            _describe_drivers(
                drivers, driver_totals, origins[i], start + target, short, recent, row[FEATURES:]
            )
            for j in range(row.size):
                out[at, j] = row[j]
