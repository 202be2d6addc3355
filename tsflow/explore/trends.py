"""Trend lines and moving averages to draw over a series."""

import numpy as np

from tsflow.core.arrays import Floats
from tsflow.core.context import Context
from tsflow.transforms.detrend import Detrend, TrendKind


def trend_lines(y: Floats) -> dict[str, Floats]:
    """Least-squares lines by kind. The exponential one needs positive values."""
    kinds: list[TrendKind] = ["linear", "exponential", "cubic"] if np.nanmin(y) > 0 else ["linear", "cubic"]
    lines = {}
    for kind in kinds:
        scale, shift = Detrend(kind=kind).fit(y, Context.plain(y.size, 0)).at(np.arange(y.size))
        lines[str(kind)] = np.asarray(scale if kind == "exponential" else shift)
    return lines


def trailing_average(y: Floats, window: int) -> Floats:
    """The mean of what is observed in each full window, at the window's end."""
    level, observed = np.nanmean(y), ~np.isnan(y)
    totals, counts = (np.cumsum(np.append(0.0, part)) for part in (np.nan_to_num(y - level), observed))
    totals, counts = totals[window:] - totals[:-window], counts[window:] - counts[:-window]
    average = np.full(y.size, np.nan)
    np.divide(totals, counts, out=average[window - 1 :], where=counts > 0)
    return average + level


def centred_average(y: Floats, window: int) -> Floats:
    """At each window's middle. An even window has none, so two neighbouring windows are averaged."""
    trailing = np.append(trailing_average(y, window), np.full(window, np.nan))
    return (trailing[window // 2 :][: y.size] + trailing[(window - 1) // 2 :][: y.size]) / 2
