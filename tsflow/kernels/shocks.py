"""Finds shocks: stretches that leave a series' level by far more than its usual step, and come back."""

import math

from tsflow.kernels.compiling import kernel
from tsflow.kernels.linear import Floats, vector
from tsflow.kernels.ranks import ranked

# Sizes are in standard deviations of the step from one point to the next.
SHOCK = 6.0  # chosen on holdouts inside the training parts of M3 and M4
BACK = 2.0  # this near to the old level, a series has come back
SPIKE_POINTS = 3  # the most that a wild value lasts, and the least that a new level does
# Least sizes, as logarithms. Treating milder stretches, or a milder last value, made forecasts worse there.
COLLAPSE, BOOM, LAST, STEP = 0.5, 1.0, 1.0, 0.25
STEPS_A_LOG = 20.0  # standard deviations that stand for a logarithm of 1, where there are no logarithms
LEFT_OVER = 0.25  # the share of a shock's depth that may remain once it is over
ECHO = 0.4  # a jump is seasonal if one of this share of its size lies a cycle away
LOG_OFFSET = 0.1  # of the mean: keeps the zeros of small counts from passing for shocks
LEAST_STEP = 0.005  # relative: in a very smooth series, a blip of a percent or two is no shock
FEWEST_POINTS = 12  # for the usual step to be known


@kernel()
def _middle(a: float, b: float, c: float) -> float:
    low, high = (a, b) if a < b else (b, a)
    return low if c < low else high if c > high else c


@kernel(cold=True)
def _around(values: Floats, first: int) -> float:
    """The median of three values from `first` on."""
    return _middle(values[first], values[first + 1], values[first + 2])


@kernel(cold=True)
def _reaches(values: Floats, start: int, stop: int, level: float, other: float) -> bool:
    """Whether the values between `start` and `stop` ever get half way from `level` to `other`."""
    for first in range(start if start > 0 else 0, (stop if stop < values.size else values.size) - 2):
        if (_around(values, first) - level) / (other - level) > 0.5:
            return True
    return False


@kernel(cold=True)
def _adjust(y: Floats, season: int, has_true_zero: bool, adjusted: Floats) -> tuple[float, float]:
    """Fills `adjusted`: even in spread, without its season, and held through gaps.

    Returns the usual step, and what was added before taking logarithms: 0 if none were taken.
    """
    n, total, count, zeros, may_log = y.size, 0.0, 0, 0, has_true_zero
    for value in y:
        if not math.isnan(value):
            total, count, zeros = total + value, count + 1, zeros + (value == 0)
            may_log = may_log and value >= 0
    if count < FEWEST_POINTS:
        return math.inf, math.inf
    is_sparse = 4 * zeros > count
    steps, scratch, usual, before = vector(n), vector(n), vector(season), math.nan
    for t in range(n):
        value = math.log(y[t] + LOG_OFFSET * total / count) if may_log and not is_sparse else y[t]
        steps[t] = value - before
        adjusted[t] = before = before if math.isnan(value) else value
    drift = 0.0
    for phase in range(season):
        seen = 0
        for t in range(phase, n if season > 1 else 0, season):
            if not math.isnan(steps[t]):
                scratch[seen], seen = steps[t], seen + 1
        usual[phase] = 0.0
        if seen > 1:
            usual[phase] = (ranked(scratch, seen, seen // 2) + ranked(scratch, seen, (seen - 1) // 2)) / 2
        drift += usual[phase] / season
    effect, moves, phase = 0.0, 0, 0
    for t in range(n):
        effect += usual[phase] - drift
        adjusted[t] = adjusted[t - 1] if t and math.isnan(y[t]) else adjusted[t] - effect
        size = abs(steps[t] - usual[phase])
        if size > 0.0 or (size == 0.0 and not is_sparse):
            scratch[moves], moves = size, moves + 1
        phase = phase + 1 if phase + 1 < season else 0
    if moves < FEWEST_POINTS - 1:
        return math.inf, math.inf
    # A high quantile of the steps stays true to heavy tails, and lumpy demand has heavier ones still.
    spread = ranked(scratch, moves, int(0.85 * (moves - 1))) / 1.44 * (2.0 if is_sparse else 1.0)
    if may_log and not is_sparse:
        return spread + LEAST_STEP, LOG_OFFSET * total / count
    return spread + 1e-9 * abs(total / count), 0.0


@kernel(cold=True)
def _is_echoed(adjusted: Floats, t: int, jump: float, cycle: float) -> bool:
    slack = int(cycle / 50)  # a feast keeps its weekday: a week in daily data, a step in weekly data
    for side in range(-1, 2 if cycle > 1.0 else -1, 2):
        centre = t + side * int(cycle + 0.5)
        for at in range(centre - slack, centre + slack + 1):
            if 0 <= at < adjusted.size:
                level = _around(adjusted, at - 3 if at >= 3 else at + 1)
                if (adjusted[at] - level) / jump > ECHO:
                    return True
    return False


@kernel(cold=True)
def _end(
    adjusted: Floats, t: int, level: float, sign: float, spread: float, unit: float, longest: int
) -> int:
    """Where the shock that begins at `t` is over; `t` itself if it is a step to a new level."""
    n, depth = adjusted.size, 0.0
    for at in range(t, t + SPIKE_POINTS + 1 if t + SPIKE_POINTS < n else n):
        away = sign * (adjusted[at] - level)
        if away < BACK * spread or (away < LEFT_OVER * depth and sign > 0.0):
            return at
        depth = away if away > depth else depth
    stop = t + longest if t + longest < n else n
    if stop - t <= SPIKE_POINTS or t < FEWEST_POINTS:
        return t
    trough = t
    for at in range(t, stop):
        if sign * (adjusted[at] - level) >= depth:
            trough, depth = at, sign * (adjusted[at] - level)
    # A recovery may settle short of the old level.
    left = sign * (_around(adjusted, stop - 3) - level)
    left, depth = left if 0.0 < left < LEFT_OVER * depth and trough < stop - 3 else 0.0, 0.0
    for at in range(t, stop - 1):
        away, then = sign * (adjusted[at] - level), sign * (adjusted[at + 1] - level)
        depth = away if away > depth else depth
        if (away if away > then else then) < left + BACK * spread + 0.03 * depth:
            if depth < unit * (BOOM if sign > 0.0 else COLLAPSE) or at > 2 * t:
                return t
            # The fall from a boom is no collapse: a shock goes where the series has not lately been.
            if _reaches(adjusted, t - longest // 3, t - 1, level, _around(adjusted, t)):
                return t
            end = at  # the last of a slow recovery lies within the noise, and would pass for a trend
            while (
                end < stop - SPIKE_POINTS
                and 4 * (end - at) < at - t
                and sign * (adjusted[end] - level) > left
            ):
                end += 1
            return end
    return t


@kernel(cold=True)
def _new_level(adjusted: Floats, t: int, level: float, spread: float, cycle: float, longest: int) -> float:
    """The level after a step at `t` that has lasted an eighth of a cycle; else the old `level`."""
    n = adjusted.size
    if t + SPIKE_POINTS + int(cycle / 8) > n or t < FEWEST_POINTS:
        return level
    new = _around(adjusted, t)
    if abs(new - level) < STEP or abs(new - level) < SHOCK * spread:
        return level
    for at in range(t, t + SPIKE_POINTS):
        if abs(adjusted[at] - new) > LEFT_OVER * abs(new - level):
            return level  # it is still on its way
    if _reaches(adjusted, t - longest // 2, t, level, new) or _reaches(adjusted, t, t + longest, new, level):
        return level  # one side of a swing
    return new


@kernel("i8(f8[::1], i8, f8, i8, b1, f8[::1])")
def mark_shocks(
    y: Floats, season: int, cycle: float, longest: int, has_true_zero: bool, factors: Floats
) -> int:
    """Counts the shocks of up to `longest` points, and the steps. `y` starts and ends with an observed value.

    `factors` gets NaN during a shock, and a step's factor at its first point. `season` is adjusted for, and
    what recurs a `cycle` away is seasonal too.
    """
    n, adjusted = y.size, vector(y.size)
    spread, offset = _adjust(y, season, has_true_zero, adjusted)
    unit = 1.0 if offset else STEPS_A_LOG * spread
    if spread == math.inf:
        return 0
    a, b, c, t, count = adjusted[2], adjusted[1], adjusted[0], 0, 0
    while t < n:
        level, stop = _middle(a, b, c), t
        jump = adjusted[t] - level
        if abs(jump) > SHOCK * spread and not _is_echoed(adjusted, t, jump, cycle):
            if t < n - 1:
                stop = _end(adjusted, t, level, 1.0 if jump > 0.0 else -1.0, spread, unit, longest)
            elif abs(jump) > LAST * unit:  # else it may well be the first of a new level
                stop = n if abs(c - level) < SHOCK * spread else t
            new = _new_level(adjusted, t, level, spread, cycle, longest)
            if stop == t and offset and new != level:
                factors[t], count = (math.exp(new) - offset) / (math.exp(level) - offset), count + 1
                if abs(c - level) > LEFT_OVER * abs(new - level):  # the step came during the point before
                    factors[t - 1] = math.nan
                b = c = new
        if stop == t:
            a, b, c, t = b, c, adjusted[t], t + 1
        while t < stop:
            factors[t], adjusted[t], t, count = math.nan, level, t + 1, count + 1
    return count
