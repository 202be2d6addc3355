"""Every diagnostic of one series, as diagnostics.json holds it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from tsflow.config.explore import ExploreOptions
from tsflow.core.arrays import Floats, fill_linear
from tsflow.core.calendar import Calendar
from tsflow.exploration import hypotheses, wording
from tsflow.exploration.correlation import (
    Z95,
    Correlogram,
    correlogram,
    cross_correlation,
    default_lags,
    ljung_box,
    varies,
)
from tsflow.exploration.decomposition import Components, decompose, methods_for, settings
from tsflow.exploration.seasonality import Seasonality, expected_periods, find_seasonality, longest_season
from tsflow.exploration.spectrum import name_peaks
from tsflow.exploration.spread import steadied
from tsflow.exploration.verdict import Verdict, judge, squares_correlogram

CROSS_LAGS = 24  # either way: two years of months, or a day of hours


class Diagnosis(NamedTuple):
    """What was found in one series. `record` is its entry in diagnostics.json."""

    verdict: Verdict
    seasonality: Seasonality
    parts: Components | None
    record: dict[str, Any]


def diagnose(
    y: Floats, calendar: Calendar, regressors: Mapping[str, Floats], options: ExploreOptions
) -> Diagnosis:
    """`y` starts and ends with a value, unless it is empty. Each regressor is as long as `y`."""
    seasonality = find_seasonality(y, expected_periods(calendar), longest_season(calendar))
    verdict, seasons = judge(y, seasonality), seasonality.periods
    observed = y[~np.isnan(y)]
    record: dict[str, Any] = {
        "points": observed.size,
        "missing": y.size - observed.size,
        "verdict": wording.headline(verdict.kinds),
        "kinds": verdict.kinds,
        "findings": wording.findings(verdict, seasonality, calendar.step),
    }
    if observed.size:
        record |= {"mean": observed.mean(), "min": observed.min(), "max": observed.max()}
    if {"too_short", "constant"} & set(verdict.kinds):
        return Diagnosis(verdict, seasonality, None, record)

    lags = options.lags or default_lags(seasons or calendar.periods, y.size)
    parts = decompose(y, seasons, options.decompose if options.decompose in methods_for(y) else "stl")
    filled = fill_linear(y)
    peaks = name_peaks(filled, seasons, verdict.cycle)
    tests = {
        "adf": hypotheses.adf(filled),
        "kpss": hypotheses.kpss(filled),
        "ljung_box": ljung_box(y, seasons),
        "arch_lm": hypotheses.arch_lm(observed),
    }
    stationary = verdict.stationary
    record |= {
        "suggested": {
            "transform": seasonality.steadier,
            "order": verdict.order,
            "seasonal_order": verdict.seasonal_order,
            "period": verdict.period,
            "drift": bool(verdict.drifts),
            "garch": verdict.garch,
        },
        "seasons": seasons,
        "cycle": verdict.cycle,
        "strongest_period": peaks[0].period if peaks else None,
        "periods": [
            peak._asdict() | {"name": wording.duration(peak.period, calendar.step)} for peak in peaks
        ],
        "decomposition": parts.method,
        "decomposition_settings": settings(y.size, tuple(parts.seasons), parts.method),
        "trend_strength": parts.strength(parts.trend),
        "seasonal_strength": parts.strength(parts.season) if seasons else 0.0,
        **{name: outcome and outcome._asdict() for name, outcome in tests.items()},
        **_plots(correlogram(y, lags)),
        "differenced": None if stationary is None else _plots(correlogram(stationary, lags)),
        "squares": None if stationary is None else _plots(squares_correlogram(stationary, lags)) or None,
        "cross_correlation": {
            name: found
            for name, x in regressors.items()
            if (found := _cross_correlation(steadied(y, seasonality.steadier), x, verdict))
        },
    }
    return Diagnosis(verdict, seasonality, parts, record)


def _plots(plots: Correlogram | None) -> dict[str, Any]:
    if plots is None:
        return {}
    arrays = {"acf": plots.acf, "acf_band": plots.acf_band, "pacf": plots.pacf}
    return {name: values.round(6).tolist() for name, values in arrays.items()} | {"band": plots.band}


def _cross_correlation(y: Floats, x: Floats, verdict: Verdict) -> dict[str, Any] | None:
    """After the series' own differences: any two series that trend or share a season would look related."""
    for lag in [verdict.period] * verdict.seasonal_order[1] + [1] * verdict.order[1]:
        y, x = y[lag:] - y[:-lag], x[lag:] - x[:-lag]
    pairs = int(np.sum(~np.isnan(y + x)))
    if pairs < hypotheses.LEAST_POINTS or not (varies(y) and varies(x)):
        return None
    reach = min(CROSS_LAGS, y.size // 4)
    values = cross_correlation(y, x, reach)
    return {
        "lags": list(range(-reach, reach + 1)),
        "values": values.round(6).tolist(),
        "strongest_lag": int(np.abs(values).argmax()) - reach,
        "band": Z95 / np.sqrt(pairs),
    }
