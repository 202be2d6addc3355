"""Double seasonal smoothing with an autoregressive error (Taylor, 2010), for many sets of rates at once.

The last axis of `rates` and of the states runs over those sets, so the innermost loops vectorise.
"""

import math

from tsflow.kernels.compiling import kernel
from tsflow.kernels.linear import Floats, Ints, matrix, vector

ALPHA, BETA, GAMMA, OMEGA = range(4)  # the rates of the level, the slope, the short and the long season
LEVEL, SLOPE, ERROR, SEASONS = range(4)


@kernel(cold=True)
def _seeded(y: Floats, short: int, long: int, width: int) -> Floats:
    """States from the first short cycle, which may have gaps."""
    states, total, count = matrix(SEASONS + short + long, width), 0.0, 0.0
    for t in range(short):
        if not math.isnan(y[t]):
            total, count = total + y[t], count + 1.0
    for row in range(states.shape[0]):
        seed = total / count if row == LEVEL else 0.0
        if SEASONS <= row < SEASONS + short and not math.isnan(y[row - SEASONS]):
            seed = y[row - SEASONS] - total / count
        for j in range(width):
            states[row, j] = seed
    return states


@kernel(fastmath={"contract"}, inline=True)
def _update(states: Floats, shorts: Floats, longs: Floats, rates: Floats, value: float, t: int) -> None:
    short, first, second = shorts.shape[0], t % shorts.shape[0], t % longs.shape[0]
    least = 1.0 / (t // short + 1.0) if short > 1 else 0.0  # early on, a season is the mean of its cycles
    per_phase = 1.0 / short
    for j in range(states.shape[1]):
        level = states[LEVEL, j] + states[SLOPE, j]
        error = value - level - shorts[first, j] - longs[second, j]
        rest = (1.0 - rates[ALPHA, j]) * error
        gamma = rates[GAMMA, j] if rates[GAMMA, j] > least else least
        states[LEVEL, j] = level + rates[ALPHA, j] * error
        states[SLOPE, j] += rates[BETA, j] * (rates[ALPHA, j] + gamma * per_phase) * error
        shorts[first, j] += gamma * rest
        longs[second, j] += rates[OMEGA, j] * (1.0 - gamma) * rest
        states[ERROR, j] = rest


@kernel(fastmath={"contract"}, inline=True)
def _add_losses(
    states: Floats, missed: Floats, by_lead: Floats, lead: int, weight: float, total: Floats
) -> None:
    """`missed` has the errors of one forecast by each set, before the last error's share."""
    for decay in range(total.shape[0]):
        for j in range(missed.size):
            total[decay, j] += weight * abs(missed[j] - by_lead[lead, 1 + decay] * states[ERROR, j])


@kernel("f8[:, ::1](f8[::1], i8, i8, f8[:, ::1], f8[::1], i8[::1], f8[:, ::1])")
def losses(
    y: Floats, short: int, long: int, rates: Floats, origins: Floats, leads: Ints, by_lead: Floats
) -> Floats:
    """The weighted absolute errors at these `leads`, for each decay of the error and each set of rates.

    `origins` has each time's weight. `by_lead` has each lead's slope steps, then each decay's share.
    """
    states, total = _seeded(y, short, long, rates.shape[1]), matrix(by_lead.shape[1] - 1, rates.shape[1])
    shorts, longs = states[SEASONS : SEASONS + short], states[SEASONS + short :]
    missed = vector(rates.shape[1])
    for t in range(short, y.size):
        if math.isnan(y[t]):
            continue
        _update(states, shorts, longs, rates, y[t], t)
        for i in range(leads.size if origins[t] else 0):
            target = t + leads[i]
            if target < y.size and not math.isnan(y[target]):
                first, second, actual, steps = target % short, target % long, y[target], by_lead[i, 0]
                for j in range(missed.size):
                    ahead = states[LEVEL, j] + steps * states[SLOPE, j] + shorts[first, j] + longs[second, j]
                    missed[j] = actual - ahead
                _add_losses(states, missed, by_lead, i, origins[t], total)
    return total


@kernel(fastmath={"reassoc", "contract"}, inline=True)
def _fade(errors: Floats, decays: Floats) -> float:
    """Let each set's error decay for a step, and return their sum."""
    total = 0.0
    for j in range(errors.size):
        errors[j] *= decays[j]
        total += errors[j]
    return total


@kernel(fastmath={"reassoc", "contract"}, inline=True)
def _mix(states: Floats, weights: Floats, row: int) -> float:
    """`dot` with one row, without the cost of taking that out."""
    total = 0.0
    for j in range(weights.size):
        total += weights[j] * states[row, j]
    return total


@kernel("f8[:, ::1](f8[::1], i8, i8, f8[:, ::1], f8[::1], f8[::1], f8, f8[::1], i8, f8[::1])")
def blend(
    y: Floats,
    short: int,
    long: int,
    rates: Floats,
    decays: Floats,
    weights: Floats,
    slope_life: float,
    origins: Floats,
    measured: int,
    predictions: Floats,
) -> Floats:
    """Writes the weighted sets' one-step `predictions` for `y`, and then their forecasts.

    Returns for the first `measured` leads the weighted squared errors from `origins`, and those weights.
    """
    states, squares = _seeded(y, short, long, weights.size), matrix(2, measured)
    shorts, longs = states[SEASONS : SEASONS + short], states[SEASONS + short :]
    mixed, errors = vector(states.shape[0]), vector(weights.size)  # the forecast is linear in the states
    for row in range(mixed.size):
        mixed[row] = states[row, 0]
    kept = math.exp(-1.0 / slope_life)  # of the slope, each step
    for t in range(short - 1, y.size):
        if t >= short:
            if math.isnan(y[t]):
                continue
            _update(states, shorts, longs, rates, y[t], t)
        first, second = t % short, t % long
        for row in (LEVEL, SLOPE, SEASONS + first, SEASONS + short + second):
            mixed[row] = _mix(states, weights, row)
        for j in range(weights.size):
            errors[j] = weights[j] * states[ERROR, j]
        level, slope = mixed[LEVEL], mixed[SLOPE] * slope_life * (1.0 - kept)
        is_latest = True  # no point has been observed between `t` and the target
        for target in range(t + 1, predictions.size):
            lead, is_seen = target - t - 1, target < y.size and not math.isnan(y[target])
            is_measured = origins[t] > 0.0 and lead < measured
            if not (is_latest or is_measured):
                break
            level, slope = level + slope, slope * kept
            first, second = first + 1 if first + 1 < short else 0, second + 1 if second + 1 < long else 0
            forecast = (
                level + mixed[SEASONS + first] + mixed[SEASONS + short + second] + _fade(errors, decays)
            )
            if is_latest:
                predictions[target], is_latest = forecast, not is_seen
            if is_measured and is_seen:
                squares[0, lead] += origins[t] * (y[target] - forecast) * (y[target] - forecast)
                squares[1, lead] += origins[t]
    return squares
