from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Annotated, Literal, cast

import numpy as np
from pydantic import Field

from tsflow.core.arrays import Floats
from tsflow.core.context import Context
from tsflow.core.errors import FitError
from tsflow.core.forecast import Normal
from tsflow.core.frequency import season_length
from tsflow.core.options import Auto, OneOrMore
from tsflow.models.base import Case, Fitted, Model, Summary
from tsflow.models.boosting.lag_features import CalendarField, LagFeatures, LagTable, typical_step
from tsflow.models.boosting.trees import Trees, train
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
_ROWS_THAT_RESIST_OVERFITTING = 30_000  # about ten for each leaf of the default trees
_TRIAL_ORIGINS = 300  # origins whose errors give the intervals
_TRIAL_ORIGINS_PER_SERIES = 24  # neighbouring origins repeat each other's errors


class LightGbm(Model):
    """Gradient-boosted trees on lag, rolling and calendar features: one model over all series."""

    name = "lightgbm"
    takes_regressors = True
    batched = True
    learns_across = True
    fit_seconds = 0.002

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
    trees: int = Field(100, ge=1, le=100_000, description="Boosting rounds.")
    learning_rate: float = Field(0.1, gt=0, le=1, description="How much each tree counts.")
    leaves: int = Field(31, ge=2, le=131_072, description="The most leaves in a tree.")
    objective: Literal["auto", "l2", "l1", "huber"] = Field(
        "auto",
        description="l2 aims at the mean, l1 at the median, huber between. auto: huber, but l2 where spikes "
        "are the signal: with regressors, or many zeros.",
    )

    def libraries(self) -> tuple[str, ...]:
        return ("lightgbm",)

    def fit_batch(self, cases: Sequence[Case]) -> list["FittedLightGbm"]:
        features, seed = self.features(cases), cases[0][1].seed
        table = LagTable(features, cases, np.array([typical_step(y) for y, _ in cases]))
        trees = self._train(table, seed)
        return _forecast(Forecaster(trees, self._spreads(trees, table, cases, seed)), table, cases)

    def apply_batch(self, fits: Sequence[Fitted], cases: Sequence[Case]) -> list["FittedLightGbm"]:
        results: list[FittedLightGbm] = []
        pairs = zip(cast(Sequence[FittedLightGbm], fits), cases, strict=True)
        for forecaster, group in groupby(pairs, lambda pair: pair[0].forecaster):
            earlier, later = zip(*group, strict=True)
            units = np.array(
                [fit.unit or typical_step(y) for fit, (y, _) in zip(earlier, later, strict=True)]
            )
            results += _forecast(forecaster, LagTable(forecaster.trees.features, later, units), later)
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

    def _train(self, table: LagTable, seed: int, speedup: int = 1) -> Trees:
        """With `speedup`, that many times fewer and bolder trees."""
        automatic = "l2" if table.features.spiky else "huber"
        settings = {
            "objective": automatic if self.objective == "auto" else self.objective,
            "learning_rate": min(self.learning_rate * speedup, 1.0),
            "num_leaves": self.leaves,
            "num_iterations": -(-self.trees // speedup),
            "seed": seed,
        }
        return train(table, settings)

    def _spreads(self, trees: Trees, table: LagTable, cases: Sequence[Case], seed: int) -> Floats:
        """The root mean square error at each lead, in recent steps, from origins late in the training part.

        Trees learn a small table by heart, so there a second model that has not seen those points forecasts.
        """
        reach, moving = int((table.gaps + table.horizons).max()), np.flatnonzero(table.units)
        if not table.horizons.any() or not moving.size:
            return np.zeros(1)
        kept = np.maximum(
            table.lengths - np.minimum(table.lengths // 4 + 1, reach + _TRIAL_ORIGINS_PER_SERIES), 1
        )
        if trees.rows < _ROWS_THAT_RESIST_OVERFITTING:
            earlier = [_cut(case, length, 0) for case, length in zip(cases, kept.tolist(), strict=True)]
            trees = self._train(LagTable(table.features, earlier, table.units), seed, speedup=3)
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
        trial.extend(trees.predict)
        errors, steps = np.full((len(origins), reach), np.nan), trial.last_steps()
        for row, (series, end) in enumerate(origins):
            actual = cases[series][0][end : end + reach]
            errors[row, : actual.size] = (actual - trial.ahead(row)) / steps[row]
        counts = np.isfinite(errors).sum(axis=0)
        if not counts.any():
            return np.ones(1)
        squares = np.nansum(errors**2, axis=0) / np.maximum(counts, 1)
        return np.sqrt(np.maximum.accumulate(squares[: np.flatnonzero(counts)[-1] + 1]))


@dataclass(frozen=True, eq=False)
class Forecaster:
    """What one estimate learns from all series: the trees, and the size of their errors."""

    trees: Trees
    spreads: Floats  # by lead, as far as they could be measured


@dataclass(frozen=True)
class FittedLightGbm(Fitted):
    """One series' recursive forecast."""

    forecaster: Forecaster
    case: Case
    unit: float  # the series' typical step, which its values are divided by
    step: float  # the recent one, in the data's units
    point: Floats

    def forecast(self, horizon: int) -> Normal:
        spreads, leads = self.forecaster.spreads, np.arange(1, horizon + 1) + trailing_gap(self.case[0])
        measured = np.minimum(leads, spreads.size)  # past them, variance grows as a random walk's does
        return Normal(self.point[:horizon], self.step * spreads[measured - 1] * np.sqrt(leads / measured))

    def summary(self) -> Summary:
        trees = self.forecaster.trees
        features = trees.booster.num_feature() if trees.booster else 0
        return Summary(f"LightGBM({features} features, {trees.rows} rows)", {})

    def fitted_values(self) -> Floats:
        trees = self.forecaster.trees
        table = LagTable(trees.features, [self.case], np.array([self.unit]))
        fitted = np.full(self.case[0].size, np.nan)
        if fitted.size > 1:
            fitted[1:] = table.in_data_units(0, table.predicted(np.arange(1, fitted.size), trees.predict))
        return fitted


def _forecast(forecaster: Forecaster, table: LagTable, cases: Sequence[Case]) -> list[FittedLightGbm]:
    table.extend(forecaster.trees.predict)
    units, steps = table.units.tolist(), table.last_steps().tolist()
    return [
        FittedLightGbm(forecaster, case, units[i], steps[i], table.ahead(i)) for i, case in enumerate(cases)
    ]


def _cut(case: Case, length: int, horizon: int) -> Case:
    y, context = case
    rows = length + horizon
    return y[:length], context._replace(
        horizon=horizon, times=context.times[:rows], regressors=context.regressors[:rows]
    )
