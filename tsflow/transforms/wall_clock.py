import numpy as np

from tsflow.core.arrays import Floats, Ints
from tsflow.core.context import Context
from tsflow.core.forecast import Forecast, Normal
from tsflow.transforms.base import FittedTransform, Transform


class WallClock(Transform):
    """Keeps seasons in step across clock changes. Hourly and finer data with a time zone get it unasked."""

    name = "wall_clock"
    keeps_values = True

    def fit(self, y: Floats, context: Context) -> "FittedWallClock":
        return FittedWallClock()


class FittedWallClock(FittedTransform):
    """Shows each clock time once: a skipped one is filled, and a repeat is left out."""

    def apply(self, y: Floats, context: Context) -> Floats:
        slots = _slots(context)[: y.size]
        return y[_rows(slots, slots.max() + 1)]

    def apply_to_context(self, context: Context) -> Context:
        slots, n = _slots(context), len(context.past)
        trained = int(slots[:n].max()) + 1
        horizon = int(_leads(context).max(initial=-1)) + 1
        rows = _rows(slots, trained + horizon)
        return context.take(rows, rows[:trained])

    def undo(self, forecast: Forecast, y: Floats, context: Context) -> Forecast:
        leads = _leads(context)
        leads = leads[leads < forecast.point.size]
        if isinstance(forecast, Normal):
            return Normal(forecast.point[leads], forecast.sd[leads], lambda: forecast.loadings()[leads])
        return _Picked(forecast, leads)

    def undo_fitted(self, fitted: Floats, y: Floats, context: Context) -> Floats:
        return fitted[_slots(context)[: y.size]]


class _Picked(Forecast):
    """Some steps of another forecast."""

    def __init__(self, inner: Forecast, leads: Ints) -> None:
        self.inner, self.leads = inner, leads
        self.point, self.sd = inner.point[leads], None if inner.sd is None else inner.sd[leads]

    def quantiles(self, z: Floats) -> Floats:
        return self.inner.quantiles(z)[self.leads]

    def paths(self, count: int, rng: np.random.Generator) -> Floats:
        return self.inner.paths(count, rng)[:, self.leads]


def _slots(context: Context) -> Ints:
    """Each time's place on a clock that skips and repeats nothing."""
    ticks = context.times.astype(np.int64)
    steps = np.diff(ticks)
    if not context.is_within_day or not (steps > 0).any():
        return np.arange(ticks.size)
    return np.maximum((ticks - ticks[0]) // steps[steps > 0].min(), 0)


def _rows(slots: Ints, count: int) -> Ints:
    """For each place on the clock, the first row to reach it."""
    return np.minimum(np.searchsorted(np.maximum.accumulate(slots), np.arange(count)), slots.size - 1)


def _leads(context: Context) -> Ints:
    slots, n = _slots(context), len(context.past)
    return np.maximum(slots[n:] - slots[:n].max() - 1, 0)
