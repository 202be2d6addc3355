"""The one check of automatic models' forecasts: an absurd one is a failed fit."""

import numpy as np

from tsflow.core.arrays import Floats
from tsflow.core.context import Context
from tsflow.core.errors import FitError
from tsflow.core.forecast import Forecast, Normal, Sampled
from tsflow.core.frequency import season_length

_POINT_RATIO = 3.0  # to the largest value, before growth
_INTERVAL_RATIO = 100.0  # of a 95% bound: wide intervals are honest, and a log scale makes them far wider
_INFORMED_RATIO = 10.0  # more again where drivers or other series may know of something new
_SCORE = 1.96  # of a 95% bound


def check_plausible(forecast: Forecast, y: Floats, context: Context, is_informed: bool) -> None:
    """Raises FitError for a forecast far beyond what the series has been, and what its growth promises."""
    bound = point = max(map(abs, forecast.point.tolist()))  # on a usual horizon, NumPy is slower
    if type(forecast) is Normal:
        bound += _SCORE * max(forecast.sd.tolist())
    elif not isinstance(forecast, Sampled):
        bound = np.abs(forecast.quantiles(np.array([-_SCORE, _SCORE]))).max()
    excess = max(point / _POINT_RATIO, bound / _INTERVAL_RATIO)
    if excess <= abs(y[-1]) or not excess > (largest := np.fmax.reduce(np.abs(y))) > 0:
        return
    allowed = _growth(y, forecast.point.size, season_length(context.periods))
    if is_informed:
        sizes = np.abs(context.regressors)
        seen = sizes[: y.size].max(axis=0)
        allowed *= _INFORMED_RATIO * np.max(sizes.max(axis=0)[seen > 0] / seen[seen > 0], initial=1.0)
    if excess > allowed * largest:
        what, size = ("forecast", point) if point / _POINT_RATIO == excess else ("interval", bound)
        raise FitError(f"its {what} reaches {size:.3g}, where the series has never passed {largest:.3g}")


def _growth(y: Floats, horizon: int, season: int) -> float:
    """The factor by which the series may grow: its steepest steady pace, kept up to the horizon."""
    sizes = np.abs(y[~np.isnan(y)])
    most, horizon = max(1.0, horizon / sizes.size), horizon + y.size - 1 - np.flatnonzero(~np.isnan(y))[-1]
    for width in {unit * 2**power for unit in (1, season) for power in range(sizes.size.bit_length())}:
        # Steady: three blocks in a row rise, and the last one holds the record.
        if 3 * width <= sizes.size and sizes[-width:].max() == sizes.max():
            first, second, third = sizes[-3 * width :].reshape(3, width).mean(axis=1)
            if 0 < second < third:
                pace = min(third / second, second / first if first else np.inf)
                most = max(most, np.exp(min(np.log(pace) * horizon / width, 50.0)))
    return float(most)
