"""Trend lines to draw over a series."""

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
