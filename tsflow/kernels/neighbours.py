"""Predicts each point from the others, so that a spike cannot explain itself."""

import numpy as np
from numpy.typing import NDArray

from tsflow.kernels.compiling import kernel
from tsflow.kernels.linear import Floats, matrix, vector
from tsflow.kernels.ranks import ranked
from tsflow.kernels.seasons import detrend

Bools = NDArray[np.bool_]

REACHES = (1, 3, 8, 20, 50)  # of the trend: a random walk picks the first, and white noise the last
NEAR_CYCLES = (5, 2)  # either side: the memories tried for a season, besides that of all its cycles
FAR_REACH = 40  # the least for a second, slow trend: two days of hours pass, two years of months do not
ROUNDING = 1e-7  # of the series' range
BULK, BULK_SCORE = 0.8, 1.2816  # a quantile of the errors' sizes: the median is zero on coarse or sticky data
FAR_OUT = 3.5  # standard deviations; cutting a normal there takes 0.3% off its spread


@kernel("f8[:, ::1](f8[::1], b1[::1], i8, b1)")
def local_line(y: Floats, trusted: Bools, reach: int, leave_out: bool) -> Floats:
    """Each point on the line through `reach` trusted points either side; at an end, twice as many on one.

    The second row says how much wider than the noise its error is. Needs three trusted points.
    """
    n, count = y.size, 0
    # Running sums over the trusted points. Those of times are integers, so their differences stay exact.
    times, values, result = np.zeros((2, n + 1), np.int64), matrix(2, n + 1), matrix(2, n)
    for t in range(n):
        if trusted[t]:
            times[0, count + 1], times[1, count + 1] = times[0, count] + t, times[1, count] + t * t
            values[0, count + 1], values[1, count + 1] = values[0, count] + y[t], values[1, count] + t * y[t]
            count += 1
    before = 0
    for t in range(n):
        width = min(2 * reach + int(trusted[t]), count)
        first = min(max(before - reach, 0), count - width)
        last, before = first + width, before + int(trusted[t])
        sum_t, sum_y = times[0, last] - times[0, first], values[0, last] - values[0, first]
        # Time counts from the point itself, whose own term then drops out of all but two of the sums.
        sum_tt = float(times[1, last] - times[1, first] - t * (2 * sum_t - width * t))
        sum_ty, lean = values[1, last] - values[1, first] - t * sum_y, float(sum_t - width * t)
        if leave_out and trusted[t]:
            width, sum_y = width - 1, sum_y - y[t]
        determinant = width * sum_tt - lean * lean
        result[0, t] = (sum_tt * sum_y - lean * sum_ty) / determinant
        result[1, t] = np.sqrt(1 + sum_tt / determinant)
    return result


@kernel()
def _spread(errors: Floats, counted: Bools) -> float:
    """The standard deviation of the counted errors, without those far beyond the bulk of them."""
    sizes, count = vector(errors.size), 0
    for t in range(errors.size):
        if counted[t]:
            sizes[count], count = abs(errors[t]), count + 1
    bulk, total, usual = ranked(sizes, count, int(BULK * count)) / BULK_SCORE, 0.0, 0
    for i in range(count):
        if sizes[i] <= FAR_OUT * bulk or bulk < ROUNDING:
            total, usual = total + sizes[i] * sizes[i], usual + 1
    return max(np.sqrt(total / usual), ROUNDING)


@kernel()
def _without_season(y: Floats, trusted: Bools, period: float) -> Floats:
    """Less each point's seasonal effect in other cycles: a row for all of them, and one for each memory."""
    n, cycles = y.size, int(np.ceil(y.size / period))
    known, adjusted = vector(n), matrix(1 + len(NEAR_CYCLES), n)
    for t in range(n):
        known[t] = y[t] if trusted[t] else np.nan
    detrended = detrend(known, round(period))
    totals, counts = vector(cycles + 1), vector(cycles + 1)
    for phase in range(int(np.ceil(period)) - 1, -1, -1):  # where two cycles overlap, the later one wins
        for cycle in range(cycles):
            t = round(cycle * period) + phase
            counts[cycle + 1] = counts[cycle] + (1.0 if t < n and trusted[t] else 0.0)
            totals[cycle + 1] = totals[cycle] + (detrended[t] if t < n and trusted[t] else 0.0)
        for cycle in range(cycles):
            t, effect = round(cycle * period) + phase, 0.0
            for row in range(len(adjusted) if t < n else 0):
                reach = NEAR_CYCLES[row - 1] if row else cycles
                width = min(2 * reach + 1, cycles)
                first = min(max(cycle - reach, 0), cycles - width)
                # Where no near cycle has a trusted value, the mean from further afield stands.
                others = counts[first + width] - counts[first] - counts[cycle + 1] + counts[cycle]
                if others > 0:
                    effect = (
                        totals[first + width] - totals[first] - totals[cycle + 1] + totals[cycle]
                    ) / others
                adjusted[row, t] = y[t] - effect
    return adjusted


@kernel()
def _roughness(y: Floats, trusted: Bools) -> float:
    """Steps do not see the trend. Their sum counts a rare but regular peak, which a median would not."""
    total, previous = 0.0, -1
    for t in range(y.size):
        if trusted[t]:
            total, previous = total + (abs(y[t] - y[previous]) if previous >= 0 else 0.0), t
    return total


@kernel("f8[:, ::1](f8[::1], b1[::1], b1[::1], f8[::1])")
def scores(y: Floats, trusted: Bools, counted: Bools, periods: Floats) -> Floats:
    """Expected values and scores, by the seasons, memories and reach of trend that predict `y` best.

    Only `trusted` points predict others, and only `counted` ones set the scale of the scores.
    """
    n, adjusted, longest, least = y.size, y, 0.0, _roughness(y, trusted)
    for period in periods:
        # A week holds its days' pattern too, and may do better without that taken out first.
        so_far = adjusted
        for builds_on in range(2 if longest else 1):
            options = _without_season(so_far if builds_on else y, trusted, period)
            for row in range(len(options)):
                roughness = _roughness(options[row], trusted)
                if roughness < least:
                    adjusted, longest, least = options[row], period, roughness
    result, errors, judges, near, least = matrix(2, n), vector(n), np.empty(n, np.bool_), 0, np.inf
    for reach in REACHES:
        line = local_line(adjusted, trusted, reach, True)
        for t in range(n):
            errors[t], judges[t] = adjusted[t] - line[0, t], trusted[t] and counted[t]
        spread = _spread(errors, judges)
        if spread < least:
            near, least = reach, spread
    # Within a whole odd day of hourly data every hour agrees with its neighbours, so look from afar too.
    far = int(min(2 * longest, n / 8))
    for is_far in range(2 if far >= FAR_REACH and far > 2 * near else 1):
        line = local_line(adjusted, trusted, far if is_far else near, True)
        for t in range(n):
            errors[t] = (adjusted[t] - line[0, t]) / line[1, t]
        spread = _spread(errors, counted)
        for t in range(n):
            if not is_far or abs(errors[t]) / spread > abs(result[1, t]):
                result[0, t], result[1, t] = y[t] - adjusted[t] + line[0, t], errors[t] / spread
    return result
