"""Forecasts a step at a time from lag features, with any regression: LightGBM's, or scikit-learn's."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Annotated, ClassVar, cast

import numpy as np
from pydantic import Field

from tsflow.core.arrays import Floats
from tsflow.core.context import Context
from tsflow.core.errors import FitError
from tsflow.core.forecast import Normal
from tsflow.core.frequency import season_length
from tsflow.core.options import Auto, OneOrMore
from tsflow.models.base import Case, Fitted, Model, Summary
from tsflow.models.boosting.lag_features import CalendarField, LagFeatures, LagTable, Predictor, typical_step
from tsflow.models.lead_errors import walk_deviations
from tsflow.stats.intermittency import is_intermittent
from tsflow.transforms.gaps import trailing_gap

Steps = OneOrMore[Annotated[int, Field(ge=1)]]

_RECENT_LAGS = 12  # a year of months; further lags come from the periods
_FIELDS_BY_UNIT: dict[str, tuple[CalendarField, ...]] = {
    "second": ("minute", "hour"),
    "minute": ("minute", "hour", "weekday"),
    "hour": ("hour", "weekday"),
    "day": ("weekday", "day", "dayofyear"),
    "business day": ("weekday", "day", "dayofyear"),
    "week": ("dayofyear",),
    "month": ("month",),
    "quarter": ("month",),
}
_TWO_YEARS = np.timedelta64(730, "D")  # with less, the day of the year only numbers the rows
_SHORTEST_RATE_WINDOW = 4  # a demand rate over fewer periods is mostly zero
_TRIAL_ORIGINS = 300  # origins whose errors give the intervals
_TRIAL_ORIGINS_PER_SERIES = 24  # neighbouring origins repeat each other's errors


class RecursiveModel(Model):
    """One regression for all series on lag, rolling and calendar features, fed its own forecasts."""

    takes_regressors = True
    batched = True
    learns_across = True
    rows_that_resist_overfitting: ClassVar[float] = np.inf

    lags: Auto | Steps = Field(
        "auto",
        description=f"Steps back. auto: the last {_RECENT_LAGS}, and for each period a cycle, a step more "
        "and two cycles; none for intermittent demand.",
    )
    rolling: Auto | Steps = Field(
        "auto",
        description="Windows of means that end at the step before. auto: 3, and two cycles of each period.",
    )
    expanding: bool = Field(False, description="Whether the mean of all earlier values is a feature.")
    calendar: bool | OneOrMore[CalendarField] = Field(
        True, description="Date parts to use. true: those that suit the frequency."
    )

    def fit_batch(self, cases: Sequence[Case]) -> list["FittedRecursive"]:
        features, seed = self.features(cases), cases[0][1].seed
        table = LagTable(features, cases, np.array([typical_step(y) for y, _ in cases]))
        learned = self.train(table, seed)
        return _forecast(Forecaster(learned, self._variances(learned, table, cases, seed)), table, cases)

    def apply_batch(self, fits: Sequence[Fitted], cases: Sequence[Case]) -> list["FittedRecursive"]:
        results: list[FittedRecursive] = []
        pairs = zip(cast(Sequence[FittedRecursive], fits), cases, strict=True)
        for forecaster, group in groupby(pairs, lambda pair: pair[0].forecaster):
            earlier, later = zip(*group, strict=True)
            units = np.array(
                [fit.unit or typical_step(y) for fit, (y, _) in zip(earlier, later, strict=True)]
            )
            results += _forecast(forecaster, LagTable(forecaster.learned.features, later, units), later)
        return results

    def features(self, cases: Sequence[Case]) -> LagFeatures:
        """The options with `auto` worked out from the longest series."""
        y, context = max(cases, key=lambda case: case[0].size)
        periods = context.seen_periods(y.size, 1.5)
        anchor = season_length(periods)
        intermittent = 2 * sum(is_intermittent(y, anchor) for y, _ in cases) > len(cases)
        if intermittent:  # a forecast rate fed back as a lag would pass for a sale every day
            anchor = max(anchor, _SHORTEST_RATE_WINDOW)
            lags, rolling = [], [2 * anchor, 4 * anchor, 8 * anchor]
        else:
            cycles = {round(lag) for period in periods for lag in (period, period + 1, 2 * period)}
            lags = sorted({*range(1, _RECENT_LAGS + 1), *cycles})
            rolling = [3, *(round(2 * period) for period in periods)]
        return LagFeatures(
            lags=tuple(lags) if self.lags == "auto" else self.lags,
            rolling=tuple(rolling) if self.rolling == "auto" else self.rolling,
            expanding=self.expanding,
            calendar=self._date_parts(y.size, context),
            cycles=periods if self.calendar and context.unit == "step" else (),
            anchor=anchor,
            spiky=intermittent or bool(context.regressor_names),
            intermittent=intermittent,
        )

    def _date_parts(self, length: int, context: Context) -> tuple[CalendarField, ...]:
        if self.calendar is not True:
            if self.calendar and context.unit == "step":
                raise FitError("The times are plain steps, with no date parts. Write calendar: true.")
            return self.calendar or ()
        fields = _FIELDS_BY_UNIT.get(context.unit, ())
        if fields and context.times[length - 1] - context.times[0] < _TWO_YEARS:
            return tuple(field for field in fields if field != "dayofyear")
        return fields

    def train(self, table: LagTable, seed: int, speedup: int = 1) -> Predictor:
        """With `speedup`, a rougher model that may take that many times less work."""
        raise NotImplementedError

    def _variances(self, learned: Predictor, table: LagTable, cases: Sequence[Case], seed: int) -> Floats:
        """The mean square error at each lead, in recent steps, from origins late in the training part.

        A model learns a small table by heart, so there a second one, blind to those points, forecasts.
        """
        reach, moving = int((table.gaps + table.horizons).max()), np.flatnonzero(table.units)
        if not table.horizons.any() or not moving.size:
            return np.zeros(1)
        kept = np.maximum(
            table.lengths - np.minimum(table.lengths // 4 + 1, reach + _TRIAL_ORIGINS_PER_SERIES), 1
        )
        if learned.rows < self.rows_that_resist_overfitting:
            earlier = [_cut(case, length, 0) for case, length in zip(cases, kept.tolist(), strict=True)]
            learned = self.train(LagTable(table.features, earlier, table.units), seed, speedup=3)
        chosen = moving[:: 1 + moving.size // _TRIAL_ORIGINS].tolist()
        count = min(-(-_TRIAL_ORIGINS // len(chosen)), _TRIAL_ORIGINS_PER_SERIES)
        origins = [
            (series, int(end))
            for series in chosen
            for end in np.unique(np.linspace(kept[series], table.lengths[series] - 1, count).round())
        ]
        trial = LagTable(
            table.features,
            [_cut(cases[series], end, min(reach, table.lengths[series] - end)) for series, end in origins],
            table.units[[series for series, _ in origins]],
        )
        trial.extend(learned.predict)
        errors, steps = np.full((len(origins), reach), np.nan), trial.last_steps()
        for row, (series, end) in enumerate(origins):
            actual = cases[series][0][end : end + reach]
            errors[row, : actual.size] = (actual - trial.ahead(row)) / steps[row]
        counts = np.isfinite(errors).sum(axis=0)
        if not counts.any():
            return np.ones(1)
        squares = np.nansum(errors**2, axis=0) / np.maximum(counts, 1)
        return np.maximum.accumulate(squares[: np.flatnonzero(counts)[-1] + 1])


@dataclass(frozen=True, eq=False)
class Forecaster:
    """What one estimate learns from all series: the regression, and the size of their errors."""

    learned: Predictor
    variances: Floats  # in squared recent steps, by lead, as far as they could be measured


@dataclass(frozen=True)
class FittedRecursive(Fitted):
    """One series' recursive forecast."""

    forecaster: Forecaster
    case: Case
    unit: float  # the series' typical step, which its values are divided by
    step: float  # the recent one, in the data's units
    point: Floats

    def forecast(self, horizon: int) -> Normal:
        gap = trailing_gap(self.case[0])
        sd = walk_deviations(self.forecaster.variances, gap + horizon)[gap:]
        return Normal(self.point[:horizon], self.step * sd)

    def summary(self) -> Summary:
        return Summary(self.forecaster.learned.spec, {})

    def fitted_values(self) -> Floats:
        learned = self.forecaster.learned
        table = LagTable(learned.features, [self.case], np.array([self.unit]))
        fitted = np.full(self.case[0].size, np.nan)
        if fitted.size > 1:
            fitted[1:] = table.in_data_units(0, table.predicted(np.arange(1, fitted.size), learned.predict))
        return fitted


def _forecast(forecaster: Forecaster, table: LagTable, cases: Sequence[Case]) -> list[FittedRecursive]:
    table.extend(forecaster.learned.predict)
    units, steps = table.units.tolist(), table.last_steps().tolist()
    return [
        FittedRecursive(forecaster, case, units[i], steps[i], table.ahead(i)) for i, case in enumerate(cases)
    ]


def _cut(case: Case, length: int, horizon: int) -> Case:
    y, context = case
    return y[:length], context.take(np.s_[: length + horizon], np.s_[:length])
