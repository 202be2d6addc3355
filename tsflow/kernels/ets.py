"""Exponential smoothing in state space form (Hyndman, Koehler, Ord and Snyder, 2008).

A multiplicative season is updated against the new level, as in Winters' method and in statsmodels.
"""

import numpy as np

from tsflow.kernels.compiling import kernel
from tsflow.kernels.linear import Floats
from tsflow.kernels.seasons import seasonal_figure
from tsflow.kernels.smoothing import (
    AVERAGE,
    CENTRE,
    FILTER,
    LOGLIK,
    LOWER,
    MEAN,
    MULTIPLICATIVE,
    N_PARAMS,
    NONE,
    PERIOD,
    PRECISION,
    RELATIVE,
    SEASON,
    SETTINGS,
    SHOCK,
    SPREAD,
    UPPER,
    VALUES,
    VARIANCE,
    WEIGHT,
    corrected_aic,
    estimator,
    free_rate,
    free_state,
    measure,
    mix,
    new_search,
    one_lane,
    weigh,
    weightiest,
)

TREND, GIVEN_BETA, GIVEN_GAMMA = range(SETTINGS, SETTINGS + 3)
# An estimated beta is held as its share of alpha, and gamma as its share of 1 - alpha: the bounds are a box.
ALPHA, BETA_SHARE, GAMMA_SHARE, PHI, LEVEL, SLOPE, SEEDS = range(7)

MARGIN = 1e-4  # how near 0 and 1 a smoothing parameter may come
TIGHT, LOOSE = 1e-7, 0.05  # gains in -2 log-likelihood at which a search stops
FEW_FORMS = 4
MOST_SEEDS = 60  # a longer season keeps the seeds that the decomposition gives
STARTS = ((0.3, 0.1, 0.05), (0.9, 0.02, 0.5), (0.05, 0.02, 0.01), (0.5, 0.7, 0.4), (0.25, 0.01, 0.95))

# For averaging, chosen on the training parts of the M1, M3 and Tourism competitions. Precisions are of normal
# priors: on beta's share around 0, on gamma's share, and on the seed slope in units of the typical change.
DRIFT_PRECISION, DAMPED_PRECISION, SLOPE_PRECISION = 2000.0, 30.0, 100.0
LIKELY_GAMMA, GAMMA_PRECISION = 0.1, 20.0
TEMPERATURE = 4.0  # one-step likelihoods overstate which form will forecast far ahead best


@kernel(fastmath={"contract"})
def predict(y: Floats, form: Floats, lanes: Floats, predictions: Floats) -> None:
    """One-step predictions for each lane. The lanes' seed states end as the final states."""
    period, width = int(form[PERIOD]), lanes.shape[1]
    factors, given_beta, given_gamma = form[SEASON] == MULTIPLICATIVE, form[GIVEN_BETA], form[GIVEN_GAMMA]
    last = SEEDS + period - 1
    for j in range(width):
        lanes[BETA_SHARE, j] = given_beta + lanes[BETA_SHARE, j] * lanes[ALPHA, j]
        lanes[GAMMA_SHARE, j] = given_gamma + lanes[GAMMA_SHARE, j] * (1.0 - lanes[ALPHA, j])
        lanes[last, j] = period if factors else 0.0
        for slot in range(SEEDS, last):
            lanes[last, j] -= lanes[slot, j]

    slot, growing, before = last, form[TREND] == MULTIPLICATIVE, np.empty(width)
    for t in range(y.size):
        slot = SEEDS if slot == last else slot + 1
        seen = 0.0 if np.isnan(y[t]) else 1.0
        value = y[t] if seen else 0.0
        if growing:  # turn the growth factor into the slope that has the same effect on this step
            for j in range(width):
                before[j] = lanes[LEVEL, j]
                lanes[SLOPE, j] = before[j] * (lanes[SLOPE, j] ** lanes[PHI, j] - 1.0) / lanes[PHI, j]
        for j in range(width):
            slope, season = lanes[PHI, j] * lanes[SLOPE, j], lanes[slot, j]
            base = lanes[LEVEL, j] + slope
            predicted = base * season if factors else base + season
            error = seen * (value - predicted)
            adjusted = error / season if factors else error
            level = base + lanes[ALPHA, j] * adjusted
            lanes[slot, j] = season + lanes[GAMMA_SHARE, j] * (error / level if factors else error)
            lanes[LEVEL, j], lanes[SLOPE, j] = level, slope + lanes[BETA_SHARE, j] * adjusted
            predictions[t, j] = predicted
        if growing:
            for j in range(width):
                lanes[SLOPE, j] = 1.0 + lanes[SLOPE, j] / before[j]


estimate = estimator(predict)


@kernel()
def _seed(y: Floats, form: Floats, figure: Floats, flat: bool) -> None:
    """Seed states from a seasonal figure and a line through the first adjusted points.

    `flat` leaves out what could take a prediction below 0, where relative errors have no likelihood.
    """
    period, factors = int(form[PERIOD]), form[SEASON] == MULTIPLICATIVE
    for slot in range(period):
        form[VALUES + SEEDS + slot] = figure[slot] if factors or (form[SEASON] != NONE and not flat) else 0.0
    count = times = squares = total = products = 0.0
    for t in range(y.size):
        if not np.isnan(y[t]):
            season = form[VALUES + SEEDS + t % period]
            value = y[t] / season if factors else y[t] - season
            count, times, squares = count + 1.0, times + t + 1.0, squares + (t + 1.0) ** 2
            total, products = total + value, products + value * (t + 1.0)
            if count == (4.0 if form[TREND] == NONE else 10.0):
                break
    slope = 0.0
    if form[TREND] != NONE and count > 1.0 and not flat:
        slope = (count * products - times * total) / (count * squares - times * times)
    level = (total - slope * times) / count
    if level <= 0.0 and (factors or form[RELATIVE] or form[TREND] == MULTIPLICATIVE):
        level, slope = y[0], 0.0
    form[VALUES + LEVEL] = level
    form[VALUES + SLOPE] = 1.0 + slope / (total / count) if form[TREND] == MULTIPLICATIVE else slope


@kernel()
def _search(y: Floats, form: Floats) -> Floats:
    """Frees the seed states, and the parameters that the form leaves as NaN."""
    search = new_search(form, y)
    if np.isnan(form[VALUES + ALPHA]):
        lowest, highest = form[GIVEN_BETA], 1.0 - form[GIVEN_GAMMA]
        margin = MARGIN * (highest - lowest)
        free_rate(search, ALPHA, lowest + margin, highest - margin + 1e-12)
    for i in range(BETA_SHARE, PHI):
        if np.isnan(form[VALUES + i]):
            free_rate(search, i, MARGIN, 1.0 - MARGIN)
    if np.isnan(form[VALUES + PHI]):
        free_rate(search, PHI, 0.8, 0.98)
    free_state(search, LEVEL)
    if form[TREND] == MULTIPLICATIVE:
        free_rate(search, SLOPE, MARGIN, np.inf)
    elif form[TREND] != NONE:
        free_state(search, SLOPE)
    for slot in range(SEEDS, SEEDS + (int(form[PERIOD]) - 1 if form[PERIOD] <= MOST_SEEDS else 0)):
        if form[SEASON] == MULTIPLICATIVE:
            free_rate(search, slot, 0.0, np.inf)
        else:
            free_state(search, slot)
    return search


@kernel()
def _add_priors(y: Floats, form: Floats, figure: Floats, search: Floats) -> None:
    """Pull an undamped trend towards a steady drift at the average slope. A damped one may wander more."""
    search[CENTRE, GAMMA_SHARE], search[PRECISION, GAMMA_SHARE] = LIKELY_GAMMA, GAMMA_PRECISION
    search[PRECISION, BETA_SHARE] = DRIFT_PRECISION if form[VALUES + PHI] == 1.0 else DAMPED_PRECISION
    change = measure(y)[3]
    if change > 0.0 and form[TREND] != MULTIPLICATIVE:
        first, last = y[0], y[-1]
        if form[SEASON] == MULTIPLICATIVE:
            first, last = first / figure[0], last / figure[(y.size - 1) % figure.size]
        elif form[SEASON] != NONE:
            first, last = first - figure[0], last - figure[(y.size - 1) % figure.size]
        search[CENTRE, SLOPE] = (last - first) / (y.size - 1)
        search[PRECISION, SLOPE] = SLOPE_PRECISION / change**2


@kernel(inline="always")
def _fit_form(y: Floats, form: Floats, figure: Floats, search: Floats, thorough: bool) -> None:
    """Thorough: a tight optimum from every start. Otherwise a loose one from the first start that works."""
    attempt, best, failed = np.empty(form.size), np.inf, False
    for alpha, beta_share, gamma_share in STARTS:
        for i in range(form.size):
            attempt[i] = form[i]
        for i, start in enumerate((alpha, beta_share, gamma_share, 0.95)):
            lower, upper = search[LOWER, i], search[UPPER, i]
            if lower < upper:
                attempt[VALUES + i] = lower if start < lower else upper if start > upper else start
        _seed(y, attempt, figure, failed)
        height = estimate(y, attempt, search, TIGHT if thorough else LOOSE)
        failed = height == np.inf
        if height < best:
            best = height
            for i in range(form.size):
                form[i] = attempt[i]
            if not thorough:
                break


@kernel()
def _differs_only_in_error(form: Floats, fitted: Floats) -> bool:
    """Forms come in such pairs, additive errors first."""
    return form[RELATIVE] > fitted[RELATIVE] and form[SEASON] == fitted[SEASON] and fitted[WEIGHT] < np.inf


@kernel(inline="always")
def _fit_from(y: Floats, form: Floats, fitted: Floats, search: Floats) -> None:
    for i in range(VALUES, form.size):
        form[i] = fitted[i]
    estimate(y, form, search, LOOSE)


@kernel(inline="always")
def _fit_forms(y: Floats, forms: Floats, average: bool) -> None:
    """Fit the forms that the series can carry, and the simplest in any case. Then weigh them."""
    count, lowest, _, change = measure(y)
    period = forms.shape[1] - VALUES - SEEDS
    figure, figure_kind, best = np.empty(period), NONE, np.inf
    for row in range(forms.shape[0]):
        form = forms[row]
        form[WEIGHT] = np.inf  # until the end, its criterion
        if lowest <= 0.0 and (form[RELATIVE] or form[SEASON] == MULTIPLICATIVE):
            continue
        if best < np.inf and (change == 0.0 or count <= form[N_PARAMS]):
            continue
        if form[SEASON] != NONE and form[SEASON] != figure_kind:
            figure_kind = int(form[SEASON])
            figure = seasonal_figure(y, period, figure_kind == MULTIPLICATIVE)
        search = _search(y, form)
        if average:
            _add_priors(y, form, figure, search)
        form[LOGLIK] = -np.inf
        if average and row and _differs_only_in_error(form, forms[row - 1]):
            _fit_from(y, form, forms[row - 1], search)
        if form[LOGLIK] == -np.inf:
            _fit_form(y, form, figure, search, not average and forms.shape[0] <= FEW_FORMS)
        if form[LOGLIK] > -np.inf:
            form[N_PARAMS] += form[PERIOD] - 1.0 if form[PERIOD] > MOST_SEEDS else 0.0
            # The priors already do what AICc's small-sample correction is for.
            form[WEIGHT] = 2.0 * (form[N_PARAMS] - form[LOGLIK]) if average else corrected_aic(form)
            best = form[WEIGHT] if form[WEIGHT] < best else best
    weigh(forms, best, TEMPERATURE if average else 0.0)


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
    of_season, with_level, with_slope = np.empty(period), np.empty(period), np.empty(period)
    for slot in range(period):
        of_season[slot] = with_level[slot] = with_slope[slot] = 0.0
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
        carried = by_level**2 * of_level + by_season * (
            by_season * of_season[slot] + 2.0 * by_level * with_level[slot]
        )
        fresh = form[VARIANCE] * (mean * mean + carried) if form[RELATIVE] else form[VARIANCE]
        moments[MEAN, step], moments[SPREAD, step], moments[SHOCK, step] = mean, carried + fresh, fresh

        to_level, to_slope, to_season = alpha / by_level, beta / by_level, gamma / by_season
        of_level += fresh * to_level * to_level
        of_both += fresh * to_level * to_slope
        of_slope += fresh * to_slope * to_slope
        of_season[slot] += fresh * to_season * to_season
        with_level[slot] += fresh * to_season * to_level
        with_slope[slot] += fresh * to_season * to_slope
        slot = slot + 1 if slot + 1 < period else 0


@kernel("i8(f8[::1], f8[:, ::1], f8[:, ::1], i8)")
def run(y: Floats, forms: Floats, out: Floats, task: int) -> int:
    """Estimate the forms if the task asks, then filter `y` and forecast into `out`. Returns the best row."""
    if task != FILTER:
        _fit_forms(y, forms, task == AVERAGE)
    predictions, moments, total = np.empty((y.size, 1)), np.empty((3, out.shape[1] - y.size)), 0.0
    for row in range(forms.shape[0]):
        form = forms[row]
        if form[WEIGHT] > 0.0:
            state = one_lane(form)
            predict(y, form, state, predictions)
            _project(form, state, y.size % int(form[PERIOD]), moments)
            total += form[WEIGHT]
            mix(out, predictions, moments, form[WEIGHT] / total)
    return weightiest(forms)
