"""What a model or a transform knows about a series besides its values."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tsflow.core.arrays import Floats, Ints, Times
from tsflow.core.frequency import WEEK

Days = NDArray[np.int16]
FAR = 999  # days: the distance to a holiday that is nowhere near
HOLIDAY = "holiday"  # the source of the columns that all holidays share


class Context(NamedTuple):
    """The setting of one fit on `n` training points. A tuple, because a fit can take microseconds."""

    periods: tuple[float, ...]  # ascending; may be fractional, and longer than the series
    horizon: int  # the furthest that this fit will be asked to forecast; may be 0
    times: Times  # (n + horizon,)
    unit: str  # the calendar's unit: "month", "hour", "step"...
    regressors: Floats  # (n + horizon, k), without gaps; text comes as 0/1 columns named `name=label`
    regressor_names: tuple[str, ...]
    past: Floats  # (n, j), without gaps
    past_names: tuple[str, ...]
    seed: int
    has_true_zero: bool = True  # false after a log or Box-Cox, where a change of units shifts the values
    static: Mapping[str, str | float] = {}  # the series' id and static values
    sources: Mapping[str, str] = {}  # by column of `regressors` and `past`: the driver that it belongs to
    holidays: Days | None = None  # (n + horizon, names): days since the nearest one; negative before it
    holiday_names: tuple[str, ...] = ()
    # The log of the average series with these holidays, up to the cutoff, and its own context.
    peers: "tuple[Floats, Context] | None" = None
    closed_values: tuple[tuple[str, float], ...] = ()  # columns and values that have meant zero in all series

    @classmethod
    def plain(cls, n: int, horizon: int, periods: tuple[float, ...] = ()) -> "Context":
        """For a bare array: plain steps and no regressors."""
        rows = n + horizon
        return cls(
            periods, horizon, np.arange(rows), "step", np.empty((rows, 0)), (), np.empty((n, 0)), (), 0
        )

    @property
    def is_within_day(self) -> bool:
        return self.unit in ("second", "minute", "hour")

    @property
    def step_length(self) -> int:
        """The usual time from one point to the next, in microseconds; 0 for plain steps."""
        if self.times.dtype.kind != "M" or len(self.times) < 2:
            return 0
        ticks = self.times[:8].view(np.int64)
        steps = sorted((ticks[1:] - ticks[:-1]).tolist())
        return steps[len(steps) // 2]

    @property
    def rhythms(self) -> tuple[float, ...]:
        """The periods at which single points recur. Within a day, a year is too long for that."""
        if not self.is_within_day or not self.step_length:
            return self.periods
        return tuple(period for period in self.periods if period * self.step_length <= WEEK)

    def is_year_of_days(self, period: float) -> bool:
        return period > 360 and self.unit == "day" and self.times.dtype.kind == "M"

    def seen_periods(self, n: int, cycles: float = 2) -> tuple[float, ...]:
        """The periods that `n` points cover at least `cycles` times."""
        return tuple(period for period in self.periods if period * cycles <= n)

    def take(self, rows: Ints | slice, training_rows: Ints | slice) -> "Context":
        """Only these rows, of which `training_rows` are training points."""
        times, past = self.times[rows], self.past[training_rows]
        return self._replace(
            horizon=len(times) - len(past),
            times=times,
            regressors=self.regressors[rows],
            past=past,
            holidays=None if self.holidays is None else self.holidays[rows],
        )

    def without_first(self, count: int) -> "Context":
        return self.take(np.s_[count:], np.s_[count:]) if count else self

    def with_columns(self, names: Collection[str]) -> "Context":
        """Only these regressors and past regressors."""
        known = [i for i, name in enumerate(self.regressor_names) if name in names]
        past = [i for i, name in enumerate(self.past_names) if name in names]
        if len(known) + len(past) == len(self.regressor_names + self.past_names):
            return self
        return self._replace(
            regressors=self.regressors.take(known, axis=1),
            regressor_names=tuple(self.regressor_names[i] for i in known),
            past=self.past.take(past, axis=1),
            past_names=tuple(self.past_names[i] for i in past),
        )

    def without_coming_holidays(self, names: Collection[str]) -> "Context":
        """As if these holidays did not fall in the horizon. The shared columns go with the nearest one."""
        if self.holidays is None:
            return self
        n, named = len(self.past), np.array([name in names for name in self.holiday_names])
        shared = np.array([self.sources.get(name) == HOLIDAY for name in self.regressor_names], bool)
        holidays, regressors = self.holidays.copy(), self.regressors.copy()
        regressors[n:][np.ix_(named[np.abs(holidays[n:]).argmin(axis=1)], shared)] = 0.0
        holidays[n:, named] = FAR
        return self._replace(holidays=holidays, regressors=regressors)
