"""What a model or a transform knows about a series besides its values."""

from typing import NamedTuple

import numpy as np

from tsflow.core.arrays import Floats, Times


class Context(NamedTuple):
    """The setting of one fit on `n` training points. A tuple, because a fit can take microseconds."""

    periods: tuple[float, ...]  # ascending; may be fractional, and longer than the series
    horizon: int  # the furthest that this fit will be asked to forecast; may be 0
    times: Times  # (n + horizon,)
    unit: str  # the calendar's unit: "month", "hour", "step"...
    regressors: Floats  # (n + horizon, k), without gaps
    regressor_names: tuple[str, ...]
    past: Floats  # (n, j), without gaps
    past_names: tuple[str, ...]
    seed: int
    has_true_zero: bool = True  # false after a log or Box-Cox, where a change of units shifts the values

    @classmethod
    def plain(cls, n: int, horizon: int, periods: tuple[float, ...] = ()) -> "Context":
        """For a bare array: plain steps and no regressors."""
        rows = n + horizon
        return cls(
            periods, horizon, np.arange(rows), "step", np.empty((rows, 0)), (), np.empty((n, 0)), (), 0
        )

    def without_first(self, count: int) -> "Context":
        return self._replace(
            times=self.times[count:], regressors=self.regressors[count:], past=self.past[count:]
        )

    def seen_periods(self, n: int, cycles: float = 2) -> tuple[float, ...]:
        """The periods that `n` points cover at least `cycles` times."""
        return tuple(period for period in self.periods if period * cycles <= n)
