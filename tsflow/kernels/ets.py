"""Exponential smoothing in state space form (Hyndman, Koehler, Ord and Snyder, 2008).

A multiplicative season is updated against the new level, as in Winters' method and in statsmodels.
"""

import math

from tsflow.kernels.compiling import kernel
from tsflow.kernels.linear import Floats, copy_into, matrix, vector
from tsflow.kernels.seasons import seasonal_figure
from tsflow.kernels.smoothing import (
    AVERAGE,
    CENTRE,
    FILTER,
    LOGLIK,
    MEAN,
    MULTIPLICATIVE,
    N_FREE,
    N_PARAMS,
    NONE,
    PERIOD,
    POSITION,
    PRECISION,
    RELATIVE,
    SEASON,
    SETTINGS,
    SHOCK,
    SPREAD,
    VALUES,
    VARIANCE,
    WEIGHT,
    corrected_aic,
    estimate,
    measure,
    one_lane,
    weigh,
)

TREND, GIVEN_BETA, GIVEN_GAMMA, TOLERANCE = range(SETTINGS, VALUES)
# An estimated beta is held as its share of alpha, and gamma as its share of 1 - alpha: the bounds are a box.
ALPHA, BETA_SHARE, GAMMA_SHARE, PHI, LEVEL, SLOPE, SEEDS = range(7)

# One-step likelihoods overstate which form will forecast far ahead best, so Akaike weights are flattened.
# Chosen on the training parts of the M1, M3 and Tourism competitions.
TEMPERATURE = 4.0
# Of relative errors. Beyond it one value in forty would be negative, so additive ones take over if allowed.
NOISIEST_RATIO = 0.25
# Noisy relative errors pull the slope up, with a force that grows with the series. From this many points on
# its prior tightens faster than that, or a shop's level daily sales would be forecast to double in a month.
STEADY_AFTER = 125


@kernel(fastmath={"contract"}, inline=True)
def _step(
    y: Floats, t: int, slot: int, factors: bool, lanes: Floats, seasons: Floats, predictions: Floats
) -> None:
    """Predict `y[t]` and take it in. Both divisions are off the level's path, which sets the pace."""
    seen = 0.0 if math.isnan(y[t]) else 1.0
    value = y[t] if seen else 0.0
    for j in range(lanes.shape[1]):
        slope, season = lanes[PHI, j] * lanes[SLOPE, j], seasons[slot, j]
        base = lanes[LEVEL, j] + slope
        error = (value / season if factors else value - season) - base
        level = base + seen * lanes[ALPHA, j] * error
        seasons[slot, j] += seen * lanes[GAMMA_SHARE, j] * (error * season / level if factors else error)
        lanes[LEVEL, j], lanes[SLOPE, j] = level, slope + seen * lanes[BETA_SHARE, j] * error
        predictions[t, j] = base * season if factors else base + season


@kernel(fastmath={"contract"})
def predict(y: Floats, form: Floats, lanes: Floats, predictions: Floats) -> None:
    """One-step predictions for each lane. The lanes' seed states end as the final states."""
    period, width = int(form[PERIOD]), lanes.shape[1]
    factors, given_beta, given_gamma = form[SEASON] == MULTIPLICATIVE, form[GIVEN_BETA], form[GIVEN_GAMMA]
    seasons, last = lanes[SEEDS:], period - 1
    for j in range(width):
        lanes[BETA_SHARE, j] = given_beta + lanes[BETA_SHARE, j] * lanes[ALPHA, j]
        lanes[GAMMA_SHARE, j] = given_gamma + lanes[GAMMA_SHARE, j] * (1.0 - lanes[ALPHA, j])
        seasons[last, j] = period if factors else 0.0
        for slot in range(last):
            seasons[last, j] -= seasons[slot, j]

    slot, growing, before = last, form[TREND] == MULTIPLICATIVE, vector(width)
    for t in range(y.size):
        slot = 0 if slot == last else slot + 1
        if growing:  # turn the growth factor into the slope that has the same effect on this step
            for j in range(width):
                before[j] = lanes[LEVEL, j]
                lanes[SLOPE, j] = before[j] * (lanes[SLOPE, j] ** lanes[PHI, j] - 1.0) / lanes[PHI, j]
        _step(y, t, slot, factors, lanes, seasons, predictions)
        if growing:
            for j in range(width):
                lanes[SLOPE, j] = 1.0 + lanes[SLOPE, j] / before[j]


@kernel(cold=True)
def _seed(y: Floats, form: Floats, figure: Floats, flat: bool) -> None:
    """Seed states from a seasonal figure and a line through the first adjusted points.

    `flat` leaves out what could take a prediction below 0, where relative errors have no likelihood.
    """
    period, factors = int(form[PERIOD]), form[SEASON] == MULTIPLICATIVE
    for slot in range(period):
        form[VALUES + SEEDS + slot] = figure[slot] if factors or (form[SEASON] != NONE and not flat) else 0.0
    count = times = squares = total = products = 0.0
    for t in range(y.size):
        if not math.isnan(y[t]):
            season = form[VALUES + SEEDS + t % period]
            value = y[t] / season if factors else y[t] - season
            count, times, squares = count + 1.0, times + t + 1.0, squares + (t + 1.0) * (t + 1.0)
            total, products = total + value, products + value * (t + 1.0)
            if count == (4.0 if form[TREND] == NONE else 10.0):  # a line needs more points than a level
                break
    slope = 0.0
    if form[TREND] != NONE and count > 1.0 and not flat:
        slope = (count * products - times * total) / (count * squares - times * times)
    level = (total - slope * times) / count
    if level <= 0.0 and (factors or form[RELATIVE] or form[TREND] == MULTIPLICATIVE):
        level, slope = y[0], 0.0
    form[VALUES + LEVEL] = level
    form[VALUES + SLOPE] = 1.0 + slope / (total / count) if form[TREND] == MULTIPLICATIVE else slope


@kernel(cold=True)
def _centre_slope(y: Floats, form: Floats, figure: Floats, change: float, free: Floats) -> None:
    """Centre the initial slope's prior on the average slope. Its precision comes in units of `change`."""
    first, last, start, end = y[0], y[y.size - 1], figure[0], figure[(y.size - 1) % figure.size]
    rise = last - first
    if form[SEASON] != NONE:
        rise = last / end - first / start if form[SEASON] == MULTIPLICATIVE else rise - (end - start)
    for k in range(int(form[N_FREE])):
        if free[POSITION, k] == SLOPE and free[PRECISION, k]:
            free[CENTRE, k] = rise / (y.size - 1) if change else 0.0
            free[PRECISION, k] /= change * change if change else math.inf
            if y.size > STEADY_AFTER:
                free[PRECISION, k] *= (y.size / STEADY_AFTER) ** 4.0


@kernel(cold=True)
def _fit_forms(y: Floats, forms: Floats, frees: Floats, average: bool) -> None:
    """Fit the forms that the series can carry, and the simplest in any case. WEIGHT gets each criterion."""
    count, lowest, _, change = measure(y)
    period = forms.shape[1] - VALUES - SEEDS
    figure, figure_kind, start, any_fitted = vector(period), 0.0, vector(forms.shape[1]), False
    for row in range(forms.shape[0]):
        form, before = forms[row], forms[row - 1]
        form[WEIGHT] = math.inf
        if lowest <= 0.0 and (form[RELATIVE] or form[SEASON] == MULTIPLICATIVE):
            continue
        if any_fitted and form[N_PARAMS] > forms[0, N_PARAMS] and (change == 0.0 or count <= form[N_PARAMS]):
            continue
        if form[SEASON] != NONE and form[SEASON] != figure_kind:
            figure_kind = form[SEASON]
            figure = seasonal_figure(y, period, figure_kind == MULTIPLICATIVE)
        _centre_slope(y, form, figure, change, frees[row])
        copy_into(start, form)
        # A form that only adds relative errors or a drift to the one before starts from that one's estimate.
        adds_drift = form[TREND] > before[TREND] and form[VALUES + PHI] == 1.0
        has_twin = form[SEASON] == before[SEASON] and form[RELATIVE] + adds_drift > before[RELATIVE]
        for attempt in range(0 if average and row and has_twin and before[WEIGHT] < math.inf else 1, 3):
            if attempt:
                copy_into(form, start)
                _seed(y, form, figure, attempt == 2)
            else:
                copy_into(form[VALUES:], before[VALUES:])
            estimate(predict, y, form, frees[row], form[TOLERANCE])
            if form[LOGLIK] > -math.inf:
                if form[RELATIVE] and form[VARIANCE] > NOISIEST_RATIO and not forms[0, RELATIVE]:
                    break
                # The priors already do what AICc's small-sample correction is for.
                form[WEIGHT] = 2.0 * (form[N_PARAMS] - form[LOGLIK]) if average else corrected_aic(form)
                any_fitted = True
                break


@kernel(fastmath={"contract"})
def _project(form: Floats, state: Floats, first: int, moments: Floats) -> None:
    """The forecast's moments from the final states, where the next point has season `first`.

    The states' covariance is carried forward, which is exact without a multiplicative trend or season
    and holds to first order with them. Seasons never meet in one prediction, so theirs is left out.
    """
    period, factors = int(form[PERIOD]), form[SEASON] == MULTIPLICATIVE
    alpha, beta, gamma, phi = state[ALPHA, 0], state[BETA_SHARE, 0], state[GAMMA_SHARE, 0], state[PHI, 0]
    level, slope = state[LEVEL, 0], state[SLOPE, 0]
    of_level = of_slope = of_both = 0.0
    of_season, with_level, with_slope = vector(period), vector(period), vector(period)
    slot = first
    for step in range(moments.shape[1]):
        if form[TREND] == MULTIPLICATIVE:
            slope = slope**phi
            level *= slope
        else:
            slope *= phi
            level += slope
        of_level += phi * (2.0 * of_both + phi * of_slope)
        of_both = phi * (of_both + phi * of_slope)
        of_slope *= phi * phi
        for other in range(period):
            with_slope[other] *= phi
            with_level[other] += with_slope[other]

        season = state[SEEDS + slot, 0]
        by_level, by_season = (season, level) if factors else (1.0, 1.0)
        mean = level * season if factors else level + season
        carried = by_level * by_level * of_level + by_season * (
            by_season * of_season[slot] + 2.0 * by_level * with_level[slot]
        )
        # Relative errors compound. Past a spread as large as the mean that only stretches a tail which a
        # normal forecast cannot show, and exponentially, so the compounding stops there.
        squared = mean * mean + (carried if carried < mean * mean else mean * mean)
        fresh = form[VARIANCE] * (squared if form[RELATIVE] else 1.0)
        moments[MEAN, step], moments[SPREAD, step], moments[SHOCK, step] = mean, carried + fresh, fresh

        to_level, to_slope, to_season = alpha / by_level, beta / by_level, gamma / by_season
        of_level += fresh * to_level * to_level
        of_both += fresh * to_level * to_slope
        of_slope += fresh * to_slope * to_slope
        of_season[slot] += fresh * to_season * to_season
        with_level[slot] += fresh * to_season * to_level
        with_slope[slot] += fresh * to_season * to_slope
        slot = slot + 1 if slot + 1 < period else 0


@kernel(cold=True)
def _mix(out: Floats, predictions: Floats, moments: Floats, share: float) -> None:
    """Give one more form this share of the output. A mixture's variance includes the spread of its means."""
    n = predictions.shape[0]
    for t in range(n):
        out[MEAN, t] += share * (predictions[t, 0] - out[MEAN, t])
    for t in range(n, out.shape[1]):
        apart = moments[MEAN, t - n] - out[MEAN, t]
        out[MEAN, t] += share * apart
        out[SPREAD, t] += share * (moments[SPREAD, t - n] + (1.0 - share) * apart * apart - out[SPREAD, t])
        out[SHOCK, t] += share * (moments[SHOCK, t - n] - out[SHOCK, t])


@kernel("i8(f8[::1], f8[:, ::1], f8[:, :, ::1], f8[:, ::1], i8)")
def run(y: Floats, forms: Floats, frees: Floats, out: Floats, task: int) -> int:
    """Estimate the forms if the task asks, then filter `y` and forecast into `out`. Returns the best row."""
    best, total = 0, 0.0
    if task != FILTER:
        _fit_forms(y, forms, frees, task == AVERAGE)
        best = weigh(forms, TEMPERATURE if task == AVERAGE else 0.0)
    predictions, moments = matrix(y.size, 1), matrix(3, out.shape[1] - y.size)
    for row in range(forms.shape[0]):
        form = forms[row]
        if form[WEIGHT] > 0.0:
            state = one_lane(form)
            predict(y, form, state, predictions)
            _project(form, state, y.size % int(form[PERIOD]), moments)
            total += form[WEIGHT]
            _mix(out, predictions, moments, form[WEIGHT] / total)
    return best
