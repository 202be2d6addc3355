from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import Field

from tsflow.core.arrays import Bools, Floats, Ints
from tsflow.core.context import Context
from tsflow.core.frequency import season_length
from tsflow.stats.intermittency import is_intermittent
from tsflow.stats.means import median
from tsflow.transforms.base import FittedTransform, Transform

_FEWEST_POINTS = 8  # for a spread that means something
_FEWEST_CYCLES = 3  # for a median to tell a season from an outlier
_QUANTILE, _NORMAL_SCORE = 0.8, 1.2816  # of absolute errors: their median is zero on coarse or sticky data
_ECHO = 0.4  # a jump is seasonal if one of this share of its size lies a cycle away


class Outliers(Transform):
    """Turns brief spikes and dips into gaps. Trends, seasonal peaks and level shifts stay."""

    name = "outliers"
    keeps_values = True

    threshold: float = Field(4.0, gt=0, description="Robust standard deviations that make an outlier.")
    longest: int = Field(3, ge=1, le=50, description="A longer run of unusual values is a level shift.")

    def fit(self, y: Floats, context: Context) -> "FittedOutliers":
        intermittent = is_intermittent(y, season_length(context.periods))
        values = _judged(y, intermittent, logged=False)
        observed = values[~np.isnan(values)]
        if observed.size < max(_FEWEST_POINTS, 2 * self.longest + 2):
            return FittedOutliers(self, intermittent, False, (), np.inf)
        periods = () if intermittent else context.seen_periods(observed.size, _FEWEST_CYCLES)
        spread = self._spread(values, periods)
        if observed.min() > 0:
            relative = self._spread(np.log(values), periods)
            if relative * np.exp(np.log(observed).mean()) < spread:  # swings grow with the level
                return FittedOutliers(self, intermittent, True, periods, relative)
        return FittedOutliers(self, intermittent, False, periods, spread)

    def _spread(self, values: Floats, periods: tuple[float, ...]) -> float:
        """The typical distance of a value from the median of its neighbours."""
        adjusted = _adjusted(values, periods)
        windows = sliding_window_view(adjusted[~np.isnan(adjusted)], 2 * self.longest + 1)
        errors = np.abs(windows[:, self.longest] - median(np.delete(windows, self.longest, 1)))
        rounding = 1e-9 * median(np.abs(values[~np.isnan(values)]))
        bulk = np.interp(_QUANTILE * (errors.size - 1), np.arange(errors.size), np.sort(errors))
        spread = bulk / _NORMAL_SCORE
        if spread <= rounding:
            spread = max(np.sqrt(np.mean(errors**2)), rounding)
        # A seasonal pattern drawn from few cycles has taken in part of the noise.
        return float(spread * (1 + sum(periods) / len(windows)))


@dataclass(frozen=True)
class FittedOutliers(FittedTransform):
    """The scale and the spread that values are judged by."""

    options: Outliers
    intermittent: bool
    logged: bool
    periods: tuple[float, ...]
    spread: float

    spec = "outliers"

    def apply(self, y: Floats, context: Context) -> Floats:
        if self.spread == np.inf:
            return y
        values = _judged(y, self.intermittent, self.logged)
        jumps, shifts = _jumps(_adjusted(values, self.periods), self.options.longest)
        unusual = np.abs(jumps) > np.maximum(self.options.threshold * self.spread, np.abs(shifts))
        unusual[np.flatnonzero(~np.isnan(values))[-1]] = False  # it may be the first of a new level
        if not unusual.any():
            return y
        raw_jumps, _ = _jumps(values, self.options.longest)
        for period in context.periods:
            unusual &= ~_echoed(raw_jumps, jumps, period)
        return np.where(unusual, np.nan, y)


def _judged(y: Floats, intermittent: bool, logged: bool) -> Floats:
    """In intermittent demand a sale is no outlier for being a sale: only sizes are compared."""
    values = np.where(y == 0, np.nan, y) if intermittent else y
    return np.log(np.where(values > 0, values, np.nan)) if logged else values


def _adjusted(values: Floats, periods: tuple[float, ...]) -> Floats:
    """Without seasons and slope. By medians, so that an outlier does not spread to other points."""
    at = np.flatnonzero(~np.isnan(values))
    adjusted = values.copy()
    for period in periods:
        cycle = _numbered(np.minimum((at // period).astype(np.int64), int(values.size // period) - 1))
        season = _numbered(np.rint(at % period).astype(np.int64) % round(period))
        level = np.interp(at, _medians(at.astype(np.float64), cycle), _medians(adjusted[at], cycle))
        adjusted[at] -= _medians(adjusted[at] - level, season)[season]
    return adjusted - np.arange(values.size) * median(np.diff(adjusted[at]) / np.diff(at))


def _numbered(labels: Ints) -> Ints:
    """From 0 up, without the numbers that no label has."""
    return (np.bincount(labels) > 0).cumsum()[labels] - 1


def _medians(values: Floats, groups: Ints) -> Floats:
    order, sizes = np.argsort(values), np.bincount(groups)
    # On small integers a stable sort is a radix sort.
    ordered = values[order[np.argsort(groups[order].astype(np.min_scalar_type(sizes.size)), kind="stable")]]
    starts = sizes.cumsum() - sizes
    return (ordered[starts + (sizes - 1) // 2] + ordered[starts + sizes // 2]) / 2


def _jumps(values: Floats, half: int) -> tuple[Floats, Floats]:
    """Each value less its running median, and how far that median moves around it.

    The median follows a step exactly. Its windows narrow toward the ends, so that holds there too.
    """
    at = np.flatnonzero(~np.isnan(values))
    observed = values[at]
    medians = np.empty(at.size)
    medians[half:-half] = median(sliding_window_view(observed, 2 * half + 1))
    for i in range(1, half):
        medians[i], medians[-1 - i] = median(observed[: 2 * i + 1]), median(observed[-2 * i - 1 :])
    medians[0] = sorted([observed[0], medians[1], 3 * medians[1] - 2 * medians[2]])[1]  # Tukey's end rule
    medians[-1] = medians[-2]
    padded = np.concatenate((medians[:1], medians, medians[-1:]))
    jumps, shifts = np.full((2, values.size), np.nan)
    jumps[at], shifts[at] = observed - medians, padded[2:] - padded[:-2]
    return jumps, shifts


def _echoed(raw_jumps: Floats, jumps: Floats, period: float) -> Bools:
    """Marks jumps that recur a cycle away: peaks of a season too rare or changeable to adjust for."""
    echoed = np.zeros(jumps.size, bool)
    for lag in {int(period), int(np.ceil(period))}:
        for own, other in ((np.s_[lag:], np.s_[:-lag]), (np.s_[:-lag], np.s_[lag:])):
            size = np.maximum(np.abs(raw_jumps[own]), np.abs(jumps[own]))
            alike = raw_jumps[own] * jumps[own] > 0
            echoed[own] |= alike & (raw_jumps[other] * np.sign(jumps[own]) > _ECHO * size)
    return echoed
