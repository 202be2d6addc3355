"""The dynamic optimised Theta model (Fiorucci, Pellegrini, Louzada, Petropoulos and Koehler, 2016)."""

import math

import numpy as np

from tsflow.kernels.compiling import kernel
from tsflow.kernels.linear import Floats, dot
from tsflow.kernels.seasons import seasonal_figure
from tsflow.kernels.smoothing import (
    ADDITIVE,
    CENTRE,
    FILTER,
    LOGLIK,
    MEAN,
    MULTIPLICATIVE,
    N_PARAMS,
    NONE,
    PERIOD,
    PRECISION,
    SEASON,
    SETTINGS,
    SHOCK,
    SPREAD,
    VALUES,
    WEIGHT,
    estimator,
    free_rate,
    free_state,
    linear_forecaster,
    measure,
    mix,
    new_search,
)

TEST_SEASON = SETTINGS  # the season stays only if the series shows it
ALPHA, DRIFT_SHARE, LEVEL, FIGURE = range(4)  # the share of the fitted line's slope is 1 - 1 / theta

SEASONAL_SCORE = 1.645  # the autocorrelation test is at 90%, as in the method's M3 entry


@kernel(fastmath={"contract"})
def predict(y: Floats, form: Floats, lanes: Floats, predictions: Floats) -> None:
    """One-step predictions of an adjusted series: smoothing, plus a share of the line through the past."""
    width = lanes.shape[1]
    decay = np.empty(width)  # (1 - alpha) ** t
    for j in range(width):
        decay[j] = 1.0
    origin = y[0]  # the level is measured from here, so that a shift of the series changes nothing else
    mean = intercept = slope = 0.0
    for t in range(y.size):
        seen = not np.isnan(y[t])
        for j in range(width):
            alpha, level = lanes[ALPHA, j], lanes[LEVEL, j]
            line = intercept * decay[j] + slope * (1.0 - decay[j] * (1.0 - alpha)) / alpha
            predicted = level + lanes[DRIFT_SHARE, j] * line
            lanes[LEVEL, j] = level + alpha * ((y[t] - origin if seen else predicted) - level)
            decay[j] = decay[j] * (1.0 - alpha) if decay[j] > 1e-30 else 0.0  # subnormal numbers are slow
            predictions[t, j] = origin + predicted
        value = (y[t] if seen else predictions[t, 0]) - origin
        if t > 0:
            slope = ((t - 1.0) * slope + 6.0 * (value - mean) / (t + 1.0)) / (t + 2.0)
        mean += (value - mean) / (t + 1.0)
        intercept = mean - 0.5 * (t + 2.0) * slope


estimate = estimator(predict)
forecast = linear_forecaster(predict)


@kernel()
def _is_seasonal(y: Floats, period: int) -> bool:
    """Whether the autocorrelation at the period stands out, given those at shorter lags (Bartlett)."""
    count, mean = measure(y)[0], 0.0
    for value in y:
        mean += 0.0 if np.isnan(value) else value / count
    centred = np.empty(y.size)
    for t in range(y.size):
        centred[t] = 0.0 if np.isnan(y[t]) else y[t] - mean
    variance, shorter = dot(centred, centred, y.size), 0.0
    for lag in range(1, period):
        shorter += (dot(centred, centred[lag:], y.size - lag) / variance) ** 2
    correlation = dot(centred, centred[period:], y.size - period) / variance
    return abs(correlation) > SEASONAL_SCORE * math.sqrt((1.0 + 2.0 * shorter) / count)


@kernel()
def _fit_season(y: Floats, form: Floats) -> None:
    period = int(form[PERIOD])
    if form[TEST_SEASON]:
        form[SEASON] = MULTIPLICATIVE if measure(y)[1] > 0.0 else ADDITIVE
        if not _is_seasonal(y, period):
            form[SEASON], form[PERIOD] = NONE, 1.0
    if form[SEASON] != NONE:
        figure = seasonal_figure(y, period, form[SEASON] == MULTIPLICATIVE)
        for slot in range(period):
            form[VALUES + FIGURE + slot] = figure[slot]


@kernel()
def _fit_adjusted(y: Floats, form: Floats, priors: Floats) -> None:
    search = new_search(form, y)
    free_state(search, LEVEL)
    if np.isnan(form[VALUES + ALPHA]):
        form[VALUES + ALPHA] = 0.5
        free_rate(search, ALPHA, priors[4], 0.99)
    if np.isnan(form[VALUES + DRIFT_SHARE]):
        form[VALUES + DRIFT_SHARE] = 0.5
        free_rate(search, DRIFT_SHARE, 0.0, 1.0 - 1e-6)
    for i in range(LEVEL):
        search[CENTRE, i], search[PRECISION, i] = priors[i], priors[LEVEL + i]
    estimate(y, form, search, 1e-3)


@kernel("i8(f8[::1], f8[:, ::1], f8[:, ::1], i8, f8[::1])")
def run(y: Floats, forms: Floats, out: Floats, task: int, priors: Floats) -> int:
    """Estimate the one form if the task asks, then filter `y` and forecast into `out`."""
    form = forms[0]
    if task != FILTER:
        _fit_season(y, form)
    period, factors = int(form[PERIOD]), form[SEASON] == MULTIPLICATIVE
    seasons, adjusted = np.empty(out.shape[1]), np.empty(y.size)
    for t in range(seasons.size):
        seasons[t] = form[VALUES + FIGURE + t] if t < period else seasons[t - period]
    for t in range(y.size):
        adjusted[t] = y[t] / seasons[t] if factors else y[t] - seasons[t]
    if task != FILTER:
        _fit_adjusted(adjusted, form, priors)
        form[WEIGHT], form[N_PARAMS] = 1.0, form[N_PARAMS] + period - 1.0
        for t in range(y.size if factors else 0):
            form[LOGLIK] -= 0.0 if np.isnan(y[t]) else math.log(seasons[t])

    moments = np.empty((3, out.shape[1] - y.size))
    mix(out, forecast(adjusted, form, moments), moments, 1.0)
    for t in range(seasons.size):
        if factors:
            out[MEAN, t] *= seasons[t]
            out[SPREAD, t] *= seasons[t] ** 2
            out[SHOCK, t] *= seasons[t] ** 2
        else:
            out[MEAN, t] += seasons[t]
    return 0
