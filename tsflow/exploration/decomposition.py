"""Trend, seasons and remainder by STL or the classical method, and how strong each part is."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from tsflow.core.arrays import Floats
from tsflow.kernels.loading import load_kernel
from tsflow.models import decomposition as loess
from tsflow.stats.means import centred_mean

Method = Literal["stl", "additive", "multiplicative"]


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


def _reach(points: int) -> int:
    """Either side, of a trend that has no season to set its pace: it then spans an eighth of the series."""
    return max(points // 16, 2)


def _windows(periods: tuple[float, ...]) -> list[int]:
    """In cycles, as MSTL has them by default."""
    return [11 + 4 * index for index in range(len(periods))]


def settings(points: int, periods: tuple[float, ...], method: Method) -> str:
    """What a reader needs to repeat a decomposition."""
    if not periods:
        line = "a line through" if method == "stl" else "the mean of"
        return f"With no season, the trend is {line} the {2 * _reach(points) + 1} points around each."
    if method != "stl":
        return f"Classical: the trend is a centred average of {max(periods):g} points."
    each = "; ".join(
        f"period {period:g}, seasonal window {window}, trend window "
        f"{math.ceil(1.5 * math.ceil(period) / (1 - 1.5 / window) - 1e-9) | 1}"
        for period, window in zip(periods, _windows(periods), strict=True)
    )
    return (
        f"{'MSTL, in two rounds' if len(periods) > 1 else 'STL'}: {each}. Seasonal degree 0, trend degree 1, "
        "two inner passes, not robust, and jumps of a tenth of each window, as in R's stl."
    )


def decompose(y: Floats, periods: tuple[float, ...], method: Method) -> Components:
    """`y` covers each period twice, and has three values or more. The classical method rounds periods."""
    reach = _reach(y.size)
    if method == "stl" and periods:
        found = loess.decompose(np.ascontiguousarray(y), periods, _windows(periods))
        return Components(y, method, found.trend, dict(zip(periods, found.seasons, strict=True)))
    if method == "stl":
        trend = load_kernel("neighbours").local_line(np.ascontiguousarray(y), ~np.isnan(y), reach, False)[0]
        return Components(y, method, trend, {})
    parts = Components(y, method, y, {})
    whole = sorted({min(round(period), y.size // 2) for period in periods})
    for period in whole:
        figure = load_kernel("seasons").seasonal_figure(parts.adjusted, period, method == "multiplicative")
        parts.seasons[period] = np.resize(figure, y.size)
    # Without gaps this is the series' own centred average. With them it spares the trend a missing season.
    trend = centred_mean(parts.adjusted if np.isnan(y).any() else y, whole[-1] if whole else 2 * reach + 1)
    return Components(y, method, trend, parts.seasons)
