"""Trend lines to draw over a series."""

import numpy as np

from tsflow.core.arrays import Floats
from tsflow.core.context import Context
from tsflow.transforms.detrend import Detrend, TrendKind


def trend_lines(y: Floats) -> dict[str, Floats]:
    """Least-squares lines by kind. The exponential one needs positive values."""
    kinds: list[TrendKind] = ["linear", "exponential", "cubic"] if np.nanmin(y) > 0 else ["linear", "cubic"]
    lines, context = {}, Context.plain(y.size, 0)
    for kind in kinds:
        on_trend = np.full(y.size, 1.0 if kind == "exponential" else 0.0)
        lines[str(kind)] = Detrend(kind=kind).fit(y, context).undo_fitted(on_trend, y, context)
    return lines
