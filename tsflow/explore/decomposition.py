"""Trend, seasons and remainder by STL or the classical method, and how strong each part is."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from tsflow.core.arrays import Floats
from tsflow.explore.neighbours import local_lines
from tsflow.kernels.loading import load_kernel
from tsflow.models import decomposition as loess
from tsflow.stats.means import centred_mean

Method = Literal["stl", "additive", "multiplicative"]
KERNELS = ("kpss", "seasons", "stl")


@dataclass(frozen=True)
class Components:
    """A series' trend and seasons. With the remainder they add up to it or, if multiplicative, multiply."""

    y: Floats
    method: Method
    trend: Floats
    seasons: dict[float, Floats]  # by period

    def _without(self, whole: Floats, part: Floats) -> Floats:
        return whole / part if self.method == "multiplicative" else whole - part

    @property
    def season(self) -> Floats:
        """All the seasons together."""
        stacked = np.reshape(list(self.seasons.values()), (-1, self.y.size))
        return stacked.prod(axis=0) if self.method == "multiplicative" else stacked.sum(axis=0)

    @property
    def adjusted(self) -> Floats:
        return self._without(self.y, self.season)

    @property
    def remainder(self) -> Floats:
        return self._without(self.adjusted, self.trend)

    def strength(self, part: Floats) -> float:
        """From 0 to 1: the share that a part explains of its own and the remainder's variance."""
        remainder = self.remainder
        if self.method == "multiplicative":
            part, remainder = np.log(part), np.log(remainder)
        known = ~np.isnan(part + remainder)
        if not known.any():
            return 0.0
        scale = 1.0 if self.method == "multiplicative" else np.nanmax(np.abs(self.y))
        total = np.var((part + remainder)[known] / scale)
        return max(0.0, float(1 - np.var(remainder[known] / scale) / total)) if total > 1e-24 else 0.0


def methods_for(y: Floats) -> tuple[Method, ...]:
    return ("stl", "additive", "multiplicative") if np.nanmin(y) > 0 else ("stl", "additive")


def decompose(y: Floats, periods: tuple[float, ...], method: Method) -> Components:
    """`y` covers each period twice, and has three values or more. The classical method rounds periods."""
    reach = max(y.size // 16, 2)  # of a trend that has no season to set its pace
    if method == "stl" and periods:
        found = loess.decompose(np.ascontiguousarray(y), periods)
        return Components(y, method, found.trend, dict(zip(periods, found.seasons, strict=True)))
    if method == "stl":
        trend = local_lines(y, ~np.isnan(y), np.array([reach]), leave_out=False)[0][0]
        return Components(y, method, trend, {})
    parts, whole = (
        Components(y, method, y, {}),
        sorted({min(round(period), y.size // 2) for period in periods}),
    )
    for period in whole:
        figure = load_kernel("seasons").seasonal_figure(parts.adjusted, period, method == "multiplicative")
        parts.seasons[period] = np.resize(figure, y.size)
    # Without gaps this is the series' own centred average. With them it spares the trend a missing season.
    trend = centred_mean(parts.adjusted if np.isnan(y).any() else y, whole[-1] if whole else 2 * reach + 1)
    return Components(y, method, trend, parts.seasons)
