"""Series as a supervised problem: a row a point, with features of the points before it.

Values enter as distances from the series' recent mean, in units of its recent steps. Series of any size
then share one model, and neither a trend nor growing swings lead to values that the trees have not seen.
"""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from tsflow.core.arrays import Bools, Floats, Ints, Times, offsets_of, ranges
from tsflow.models.base import Case
from tsflow.transforms.gaps import trailing_gap

CalendarField = Literal["minute", "hour", "weekday", "day", "dayofyear", "month"]
_PLACES = {  # each field counts one unit within another
    "minute": ("m", "h"),
    "hour": ("h", "D"),
    "weekday": ("D", "W"),
    "day": ("D", "M"),
    "dayofyear": ("D", "Y"),
    "month": ("M", "Y"),
}
_FEWEST_STEPS = 8  # changes in the recent step: a mean of fewer is too noisy to divide by
_PRIOR_STEPS = 2  # the weight in it of the series' typical step, which keeps it above zero
_LEAST_IRREGULARITY = 0.02  # an exactly periodic series still needs a scale above zero
_DECIMALS = 6  # running sums leave rounding, which trees would split on


class LagFeatures(NamedTuple):
    """Which features a row has."""

    lags: tuple[int, ...]
    rolling: tuple[int, ...]  # windows of means that end at the point before
    expanding: bool
    calendar: tuple[CalendarField, ...]
    cycles: tuple[float, ...]  # periods whose phase is a feature, where times are plain steps
    anchor: int  # the window of the recent mean
    spiky: bool  # spikes are the signal, so they must not set the scale of the points after them
    intermittent: bool  # features count from zero, which has a meaning of its own there

    @property
    def relative_columns(self) -> int:
        """How many of the first columns are distances from the recent mean."""
        return 0 if self.intermittent else len(self.lags) + len(self.rolling) + self.expanding


class Predictor(NamedTuple):
    """A trained regression of the next value on rows of these features."""

    features: LagFeatures
    predict: Callable[[Floats], Floats]
    rows: int  # that it learned from
    spec: str


def calendar_field(times: Times, field: CalendarField) -> Ints:
    unit, within = (f"datetime64[{code}]" for code in _PLACES[field])
    if field == "weekday":
        times = times + np.timedelta64(3, "D")  # NumPy's weeks start on Thursday
    return (times.astype(unit) - times.astype(within).astype(unit)).astype(np.int64)


class LagTable:
    """Series end to end, each followed by room for its forecast, which `extend` fills."""

    def __init__(self, features: LagFeatures, cases: Sequence[Case], units: Floats) -> None:
        self.features, self.units = features, units
        self.lengths = np.array([y.size for y, _ in cases])
        self.gaps = np.array([trailing_gap(y) for y, _ in cases])
        self.horizons = np.array([context.horizon for _, context in cases])
        sizes = self.lengths + self.horizons
        self.starts = offsets_of(sizes)[:-1]
        self.series = np.repeat(np.arange(len(cases)), sizes)
        self.first_values = np.array([y[0] for y, _ in cases])
        self.zeros = -self.first_values / np.where(units > 0, units, 1.0)  # where zero lies among `values`
        self.values = np.full(sizes.sum(), np.nan)
        self.values[ranges(self.starts, self.lengths)] = np.concatenate([y for y, _ in cases])
        self.values -= self.first_values[self.series]
        self.values /= np.where(units > 0, units, 1.0)[self.series]
        # Row t holds the sum of the rows before it, so no window can include its own point.
        self.totals, self.counts = _running(np.nan_to_num(self.values)), _running(~np.isnan(self.values))
        steps = np.abs(np.diff(self.values, prepend=np.nan))
        steps[self.starts] = np.nan
        self.step_totals, self.step_counts = _running(np.nan_to_num(steps)), _running(~np.isnan(steps))
        self.irregularities = np.array(
            [_irregularity(y, unit, features.anchor) for (y, _), unit in zip(cases, units, strict=True)]
        )
        self.times = np.concatenate([context.times for _, context in cases])
        self.regressors = np.concatenate([context.regressors for _, context in cases])
        self.regressor_totals = _running(self.regressors)

    def training_rows(self) -> tuple[Floats, Floats]:
        """Features and targets of the observed points that have a recent mean."""
        at = np.flatnonzero(~np.isnan(self.values) & (self.units > 0)[self.series])
        if not self.features.spiky:  # the mean of part of a cycle is off by the season
            at = at[at - self.starts[self.series[at]] >= self.features.anchor]
        at = at[~np.isnan(self._mean_before(at, self.features.anchor))]
        matrix, anchors, scales = self.rows(at)
        return matrix, (self.values[at] - anchors) / scales

    def predicted(self, at: Ints, predict: Callable[[Floats], Floats]) -> Floats:
        matrix, anchors, scales = self.rows(at)
        return anchors + scales * predict(matrix)

    def rows(self, at: Ints) -> tuple[Floats, Floats, Floats]:
        """The features of these points, their recent means and their recent steps."""
        features, age = self.features, at - self.starts[self.series[at]]
        anchors, scales = self._mean_before(at, features.anchor), self._recent_step(at, self.series[at])
        columns = [
            np.where(age >= lag, self.values.take(at - lag, mode="clip"), np.nan) for lag in features.lags
        ]
        columns += [self._mean_before(at, window) for window in features.rolling]
        if features.expanding:
            columns.append(self._mean_before(at, self.values.size))
        zeros = self.zeros[self.series[at]]
        centres = zeros if features.intermittent else anchors
        columns = [column - centres for column in columns] + [anchors - zeros]  # the last is the level
        columns = [(column / scales).round(_DECIMALS) for column in columns]
        columns += [calendar_field(self.times[at], field).astype(np.float64) for field in features.calendar]
        columns += [self.times[at] % period for period in features.cycles]
        if self.regressors.size:
            window = np.minimum(age, features.anchor)
            recent = (self.regressor_totals[at] - self.regressor_totals[at - window]) / window[:, None]
            columns += [*self.regressors[at].T, *(self.regressors[at] - recent).T]
        return np.array(columns).T, anchors, scales

    def extend(self, predict: Callable[[Floats], Floats]) -> None:
        """Forecast every series a step at a time from its last value, each step seeing those before it."""
        steps = np.where(self.horizons > 0, self.gaps + self.horizons, 0)
        first = self.starts + self.lengths - self.gaps
        for step in range(steps.max()):
            at = first[steps > step] + step
            if step:
                self.totals[at] = self.totals[at - 1] + self.values[at - 1]
                self.counts[at] = self.counts[at - 1] + 1
            self.values[at] = self.predicted(at, predict)

    def in_data_units(self, series: int, values: Floats) -> Floats:
        return self.first_values[series] + self.units[series] * values

    def ahead(self, series: int) -> Floats:
        end = self.starts[series] + self.lengths[series]
        return self.in_data_units(series, self.values[end : end + self.horizons[series]])

    def last_steps(self) -> Floats:
        """Each series' recent step at its end, in the data's units."""
        return self.units * self._recent_step(
            self.starts + self.lengths - self.gaps, np.arange(self.units.size)
        )

    def _recent_step(self, at: Ints, series: Ints) -> Floats:
        """Measured on observed values alone: forecasts are smoother, and would shrink it."""
        if self.features.spiky:
            return np.ones(at.size)
        stop = np.minimum(at, self.starts[series] + self.lengths[series])
        first = np.maximum(stop - max(2 * self.features.anchor, _FEWEST_STEPS), self.starts[series])
        total, count = (sums[stop] - sums[first] for sums in (self.step_totals, self.step_counts))
        return self.irregularities[series] * (total + _PRIOR_STEPS) / (count + _PRIOR_STEPS)

    def _mean_before(self, at: Ints, window: int) -> Floats:
        first = np.maximum(at - window, self.starts[self.series[at]])
        counts = self.counts[at] - self.counts[first]
        return (self.totals[at] - self.totals[first]) / np.where(counts > 0, counts, np.nan)


def typical_step(y: Floats) -> float:
    """The mean absolute change between observed values: zero only for a constant."""
    values = y[~np.isnan(y)]
    return float(np.abs(values[1:] - values[:-1]).sum()) / max(values.size - 1, 1)


def _irregularity(y: Floats, step: float, period: int) -> float:
    """The share of a typical step that the last cycle does not foretell. Regular series need finer work."""
    changes = np.abs(y[period:] - y[:-period])
    changes = changes[~np.isnan(changes)]
    if changes.size <= period or not step:
        return 1.0
    return min(max(float(changes.sum()) / changes.size / step, _LEAST_IRREGULARITY), 1.0)


def _running(values: Floats | Bools) -> Floats:
    return np.cumulative_sum(values, axis=0, dtype=np.float64, include_initial=True)
