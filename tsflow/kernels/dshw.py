"""Double seasonal smoothing with an autoregressive error (Taylor, 2010), for many sets of rates at once.

The last axis of `rates` and of the states runs over those sets, so the innermost loops vectorise.
"""

import math

from tsflow.kernels.compiling import kernel
from tsflow.kernels.linear import Floats, Ints, dot, matrix, vector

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


@kernel(fastmath={"contract"})
def _update(states: Floats, rates: Floats, value: float, t: int, short: int, long: int) -> None:
    first, second = SEASONS + t % short, SEASONS + short + t % long
    least = 1.0 / (t // short + 1.0) if short > 1 else 0.0  # early on, a season is the mean of its cycles
    for j in range(states.shape[1]):
        level = states[LEVEL, j] + states[SLOPE, j]
        error = value - level - states[first, j] - states[second, j]
        rest = (1.0 - rates[ALPHA, j]) * error
        gamma = rates[GAMMA, j] if rates[GAMMA, j] > least else least
        states[LEVEL, j] = level + rates[ALPHA, j] * error
        states[SLOPE, j] += rates[BETA, j] * (rates[ALPHA, j] + gamma / short) * error
        states[first, j] += gamma * rest
        states[second, j] += rates[OMEGA, j] * (1.0 - gamma) * rest
        states[ERROR, j] = rest


@kernel(fastmath={"contract"})
def _ahead(states: Floats, t: int, slope_steps: float, short: int, long: int, out: Floats) -> None:
    """Each set's forecast for time `t`, without the error's share."""
    first, second = SEASONS + t % short, SEASONS + short + t % long
    for j in range(out.size):
        out[j] = states[LEVEL, j] + slope_steps * states[SLOPE, j] + states[first, j] + states[second, j]


@kernel("f8[:, ::1](f8[::1], i8, i8, f8[:, ::1], f8[::1], i8[::1], f8[:, ::1])", fastmath={"contract"})
def losses(
    y: Floats, short: int, long: int, rates: Floats, origins: Floats, leads: Ints, by_lead: Floats
) -> Floats:
    """The weighted absolute errors at these `leads`, for each decay of the error and each set of rates.

    `origins` has each time's weight. `by_lead` has each lead's slope steps, then each decay's share.
    """
    width = rates.shape[1]
    states, ahead = _seeded(y, short, long, width), vector(width)
    total = matrix(by_lead.shape[1] - 1, width)
    for t in range(short, y.size):
        if math.isnan(y[t]):
            continue
        _update(states, rates, y[t], t, short, long)
        for i in range(leads.size if origins[t] else 0):
            target = t + leads[i]
            if target < y.size and not math.isnan(y[target]):
                _ahead(states, target, by_lead[i, 0], short, long, ahead)
                weight, actual = origins[t], y[target]
                for decay in range(total.shape[0]):
                    share = by_lead[i, 1 + decay]
                    for j in range(width):
                        total[decay, j] += weight * abs(actual - ahead[j] - share * states[ERROR, j])
    return total


@kernel("void(f8[::1], i8, i8, f8[:, ::1], f8[::1], f8[::1], f8[::1], f8[:, ::1], f8[::1], f8[:, ::1])")
def blend(
    y: Floats,
    short: int,
    long: int,
    rates: Floats,
    weights: Floats,
    origins: Floats,
    slope_steps: Floats,
    shares: Floats,
    predictions: Floats,
    squares: Floats,
) -> None:
    """The weighted sets' one-step `predictions` for `y` and then their forecasts.

    `shares[lead - 1]` is each set's weight times what is left of its error at that lead. For the first
    leads, `squares` sums the weighted squared errors from `origins` and, in its second row, those weights.
    """
    width = rates.shape[1]
    states, ahead, last = _seeded(y, short, long, width), vector(width), short - 1
    for t in range(short - 1, y.size):
        if t >= short and not math.isnan(y[t]):
            _update(states, rates, y[t], t, short, long)
            last = t
        reach = predictions.size - y.size if t == y.size - 1 else squares.shape[1] if origins[t] else 1
        for target in range(t + 1, t + 1 + reach):
            lead = target - last - 1 if target - last - 1 < slope_steps.size else slope_steps.size - 1
            _ahead(states, target, slope_steps[lead], short, long, ahead)
            forecast = dot(weights, ahead, width) + dot(shares[lead], states[ERROR], width)
            if target == t + 1 or t == y.size - 1:
                predictions[target] = forecast
            if origins[t] and last == t and target < y.size and not math.isnan(y[target]):
                squares[0, lead] += origins[t] * (y[target] - forecast) * (y[target] - forecast)
                squares[1, lead] += origins[t]
