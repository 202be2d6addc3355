from typing import Literal

import numpy as np
from pydantic import Field

from tsflow.core.arrays import Floats, fill_linear
from tsflow.core.context import Context
from tsflow.core.frequency import season_length
from tsflow.stats.means import seasonal_pattern
from tsflow.transforms.base import FittedTransform, Transform
from tsflow.transforms.gaps import latest_observed, next_observed


class Impute(Transform):
    """Fills gaps from the training part's own values."""

    name = "impute"
    keeps_values = True

    method: Literal["linear", "nearest", "previous", "seasonal", "zero", "spline"] = Field(
        "linear", description="`seasonal` bridges a gap with the series' seasonal shape."
    )
    limit: int | None = Field(None, ge=1, description="A gap longer than this stays missing, all of it.")

    def fit(self, y: Floats, context: Context) -> "FittedImpute":
        return FittedImpute(self)


class FittedImpute(FittedTransform):
    """Fills the gaps of whatever series it is given."""

    def __init__(self, options: Impute) -> None:
        self.options, self.spec = options, f"impute({options.method})"

    def apply(self, y: Floats, context: Context) -> Floats:
        missing = np.isnan(y)
        if missing.all() or not missing.any():
            return y
        before, after = latest_observed(y), next_observed(y)
        fillable = missing & (before >= 0)
        if self.options.limit is not None:
            fillable &= after - before - 1 <= self.options.limit
        match self.options.method:
            case "linear":
                filled = fill_linear(y)
            case "previous":
                filled = y[before]
            case "nearest":
                at = np.arange(y.size)
                filled = y[np.where((after < y.size) & (after - at < at - before), after, before)]
            case "seasonal":
                filled = _fill_seasonal(y, context)
            case "spline":
                filled = _fill_spline(y)
            case "zero":
                filled = np.zeros(y.size)
        return np.where(fillable, filled, y)


def _fill_seasonal(y: Floats, context: Context) -> Floats:
    """Straight lines through the seasonally adjusted series, by the kind of season that suits it best."""
    if not context.seen_periods(int(np.isfinite(y).sum())):
        earlier = latest_observed(y, season_length(context.periods))
        return np.where(earlier >= 0, y[earlier], fill_linear(y))
    positive, fills = np.nanmin(y) > 0, []
    for logged in (False, True) if positive else (False,):
        values, restore = (np.log(y), np.exp) if logged else (y, np.asarray)
        pattern = seasonal_pattern(values, context.periods)
        level = fill_linear(values - pattern)
        filled, one_step = restore(level + pattern), restore(level[:-1] + pattern[1:])
        if not positive or filled.min() > 0:
            fills.append((np.nanstd(y[1:] - one_step), filled))
    return min(fills, key=lambda fill: fill[0])[1]


def _fill_spline(y: Floats) -> Floats:
    """A cubic that never overshoots its neighbours, so a positive series stays positive."""
    from scipy.interpolate import PchipInterpolator

    at = np.flatnonzero(~np.isnan(y))
    if at.size < 3:
        return fill_linear(y)
    return PchipInterpolator(at, y[at])(np.clip(np.arange(y.size), at[0], at[-1]))
