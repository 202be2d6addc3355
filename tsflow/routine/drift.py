"""Finds the series whose errors have become more than their forecasts' intervals allow for."""

import numpy as np
import pandas as pd

from tsflow.backtest.marginals import normal_score
from tsflow.core.arrays import Floats

FALSE_DISCOVERIES = 0.05  # where nothing has drifted, the chance that any series is named
# A forecast's spread is itself an estimate, so tails are taken to be those of this many degrees of freedom.
SPREAD_DEGREES = 20
LARGEST_ERROR = 6.0  # in deviations: one wild point counts for no more than this
# Until a backtest has shown otherwise, errors at two leads are as alike as a random walk's about are.
PRIOR_CORRELATION, PRIOR_FORECASTS = 0.6, 3
LEAST_POINTS = 2  # one odd value is an outlier, not a drift


def standard_errors(points: pd.DataFrame, least_spread: Floats | float = 0.0) -> pd.Series:
    """Actual minus forecast, in the deviations that the widest interval implies on that side."""
    errors, spread = points["actual"] - points["forecast"], np.zeros(len(points))
    if levels := [
        name.removeprefix("hi_") for name in points if name.startswith("hi_") and points[name].notna().all()
    ]:
        level = max(levels, key=float)
        end = np.where(errors > 0, points[f"hi_{level}"], points[f"lo_{level}"])
        spread = np.abs(end - points["forecast"]) / normal_score(0.5 + float(level) / 200)
    spread = np.fmax(spread, least_spread)
    return (errors / spread).where(errors != 0, 0.0).clip(-LARGEST_ERROR, LARGEST_ERROR)


def error_correlation(backtest: pd.DataFrame) -> float:
    """The mean correlation between the errors at two leads of one forecast."""
    errors = standard_errors(backtest)
    forecasts = pd.DataFrame({"total": errors, "squares": errors**2, "points": errors.notna()})
    sums = (
        forecasts.groupby([backtest["series"], backtest["cutoff"]]).sum().query("points > 1 and squares > 0")
    )
    if sums.empty:
        return PRIOR_CORRELATION
    seen = ((sums["total"] ** 2 - sums["squares"]) / (sums["points"] - 1)).sum() / sums["squares"].sum()
    mean = (len(sums) * seen + PRIOR_FORECASTS * PRIOR_CORRELATION) / (len(sums) + PRIOR_FORECASTS)
    return float(np.clip(mean, 0, 1))


def drift_by_series(points: pd.DataFrame, backtest_rmse: pd.Series, correlation: float) -> pd.Series:
    """For each series that has drifted, the surest first: `above` or `below` its forecasts, or `erratic`.

    Each time counts once, with its latest forecast. Errors of different runs then hardly overlap, and those
    of one run are `correlation` alike. Two tests follow: of the errors' mean, and of their size.
    """
    from scipy.special import fdtrc, stdtr

    points = points.sort_values("lead", kind="stable").drop_duplicates(["series", "point"])
    # An interval can be too narrow for one series, or of no width, so its own past errors set a floor.
    errors = standard_errors(points, points["series"].map(backtest_rmse).to_numpy(float))
    in_run = points.groupby(["series", "run"])["lead"].transform("size")
    terms = {"points": 1, "total": errors, "squares": errors**2, "pairs": in_run - 1}
    sums = pd.DataFrame(terms).groupby(points["series"]).sum().query("points >= @LEAST_POINTS")
    bias = sums["total"] / np.sqrt(sums["points"] + correlation * sums["pairs"])
    degrees = sums["points"] ** 2 / (sums["points"] + correlation**2 * sums["pairs"])  # Satterthwaite's
    of_bias = 2 * stdtr(SPREAD_DEGREES, -bias.abs())
    largest = (errors**2).groupby(points["series"]).max()[sums.index]  # it alone would be an outlier
    of_size = fdtrc(degrees, SPREAD_DEGREES, (sums["squares"] - largest) / (sums["points"] - 1))
    p_values = (2 * np.minimum(of_bias, of_size)).sort_values(kind="stable")
    # Benjamini and Hochberg's rule, over the series.
    passes = np.flatnonzero(p_values <= FALSE_DISCOVERIES * np.arange(1, len(sums) + 1) / max(len(sums), 1))
    drifted = sums.loc[p_values.index[: passes[-1] + 1 if passes.size else 0]]
    is_one_sided = drifted["total"] ** 2 >= drifted["points"] * drifted["squares"] / 2
    side = np.where(drifted["total"] > 0, "above", "below")
    return pd.Series(np.where(is_one_sided, side, "erratic"), drifted.index, object)
