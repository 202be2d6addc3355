"""A regression for each time of day, on earlier days and the regressors: the day-ahead literature's LEAR.

As there, values are squashed by asinh and several training lengths are averaged. A ridge on few inputs
takes the place of the lasso on hundreds, and numeric regressors may bend.
"""

from dataclasses import dataclass, replace

import numpy as np

from tsflow.core.arrays import Floats, Ints
from tsflow.core.context import Context
from tsflow.core.errors import FitError
from tsflow.core.forecast import Forecast, Mapped, Normal
from tsflow.core.frequency import season_length
from tsflow.models.base import Fitted, Model, Summary
from tsflow.stats.means import fill_seasonal, trailing_mean
from tsflow.transforms.gaps import trailing_gap

# A day is a cycle of the shortest period. The constants were chosen on price and load series, on windows
# before the business tasks' first cutoffs.
LEAST_PERIOD = 8  # the last day's shape enters as the means of this many parts
WEEK, LEAST_DAYS = 7, 35  # each weekday must have a few days to learn from
MOST_POINTS = 728 * 24  # two years of hours
HALF_LIVES = (500, 120, 30)  # in days, of the fits that are averaged
RIDGE = 3.0  # the prior precision of each coefficient
BENDS = (-0.8, 0.0, 0.8)  # in standard deviations
MOST_NUMERIC, MOST_FLAGS = 3, 8  # regressors: a numeric one brings 17 inputs, and a flag 3
FITTED_DAYS = (0, 1, 3)  # ahead; any other day takes the last fit before it, since far days differ little
SPIKE = 6.0  # in spreads. Without one, a series is squashed less: that bends effects which add up
RECENT_DAYS = 120  # that set the centre and spread of the squashing, and a quarter of them the errors' size


class Lear(Model):
    """For data within the day: a regression for each time of day on earlier days and the regressors."""

    name = "lear"
    takes_regressors = True
    fit_seconds = 4e-4

    @property
    def is_automatic(self) -> bool:
        return True

    def fit(self, y: Floats, context: Context) -> "FittedLear":
        period = season_length(context.periods)
        if period < LEAST_PERIOD:
            raise FitError(f"lear needs a shortest period of at least {LEAST_PERIOD}, such as a day of hours")
        if np.count_nonzero(~np.isnan(y[-MOST_POINTS:])) < LEAST_DAYS * period:
            raise FitError(f"lear needs {LEAST_DAYS} cycles of {period} points")
        scaling = Scaling.of(y, context, period)
        days = DayTables(scaling, y, context)
        fits = [_regress(days, ahead) for ahead in FITTED_DAYS if ahead < max(days.ahead, 1)]
        coefficients, deviations = (np.array(part) for part in zip(*fits, strict=True))
        return FittedLear(days, coefficients, deviations)


@dataclass(frozen=True)
class Scaling:
    """How a series and its regressors are scaled, and which of those are used."""

    period: int
    phase: int  # of the origin: days are counted back from it
    centre: float
    spread: float
    numeric: int  # how many of `columns` come before the flags
    columns: Ints
    means: Floats
    deviations: Floats
    has_years: bool

    @classmethod
    def of(cls, y: Floats, context: Context, period: int) -> "Scaling":
        recent = y[~np.isnan(y)][-RECENT_DAYS * period :]
        centre = float(np.median(recent))
        sizes = np.abs(recent - centre)
        spread = max(1.48 * float(np.median(sizes)), float(sizes.mean())) or 1.0
        spread *= np.clip((SPIKE * spread / max(sizes.max(), spread)) ** 2, 1, 4)
        # Column by column, NumPy reduces a tall table far faster.
        values, regressors = y[-MOST_POINTS:], np.asfortranarray(context.regressors[: y.size][-MOST_POINTS:])
        is_flag = ((regressors == 0) | (regressors == 1)).all(axis=0)
        # Regressors are ranked by how their changes from day to day go with the series'.
        changes = np.nan_to_num(values[period:] - values[:-period])
        moves = regressors[period:] - regressors[:-period]
        norms = np.linalg.norm(moves, axis=0)
        order = np.argsort(-np.abs(changes @ moves) / np.where(norms > 0, norms, 1.0), kind="stable")
        order = order[norms[order] > 0]
        numeric, flags = order[~is_flag[order]][:MOST_NUMERIC], order[is_flag[order]][:MOST_FLAGS]
        columns = np.concatenate((numeric, flags))
        deviations = np.where(is_flag, 0.5, regressors.std(axis=0))[columns]
        means, has_years = regressors.mean(axis=0)[columns], values.size > 500 * period
        return cls(
            period, y.size % period, centre, spread, numeric.size, columns, means, deviations, has_years
        )


class DayTables:
    """A series and its regressors as tables with a row a day, ending at the origin or running on past it."""

    def __init__(self, scaling: Scaling, y: Floats, context: Context) -> None:
        period = scaling.period
        self.scaling, self.count = scaling, min(y.size, max(MOST_POINTS, 2 * LEAST_DAYS * period)) // period
        self.ahead, self.first_day = -(-context.horizon // period), y.size // period - self.count
        y = y[-self.count * period :]
        if trailing_gap(y) > WEEK * period:
            raise FitError("the last week of the series is missing")
        self.observed = ~np.isnan(y).reshape(-1, period)
        squashed = np.arcsinh((fill_seasonal(y, context.periods[:2]) - scaling.centre) / scaling.spread)
        self.values = squashed.reshape(-1, period)
        self.weekly = trailing_mean(squashed, WEEK, period).reshape(-1, period)
        regressors = context.regressors[-y.size - context.horizon :, scaling.columns]
        regressors = (regressors - scaling.means) / scaling.deviations
        regressors = np.pad(regressors, ((0, -context.horizon % period), (0, 0)), "edge").T
        # Each regressor as it is, over the last hours, over the last day, and at its time over the last week.
        windows = ((1, 1), (max(period // 6, 2), 1), (period, 1), (WEEK, period))
        self.regressors = [
            [trailing_mean(column, *window).reshape(-1, period) for window in windows]
            for column in regressors
        ]

    def inputs(self, origins: Ints, ahead: int) -> tuple[Floats, Floats]:
        """(times of day, inputs, origins) for the day that is `ahead` after each origin, and their levels."""
        values, last, target = self.values, origins - 1, origins + ahead
        week_ago, level = target - WEEK * (ahead // WEEK + 1), self.weekly[last].mean(axis=1)
        latest, means = values[last], values.mean(axis=1)
        earlier_days = latest, values[last - 1], values[week_ago], self.weekly[last]
        own = [day - level[:, None] for day in earlier_days]
        shape = [part.mean(axis=1) for part in np.array_split(latest, LEAST_PERIOD, axis=1)]
        shape += [latest[:, -1], latest.min(axis=1), latest.max(axis=1)]
        shape += [means[last - 1], trailing_mean(means, 4 * WEEK)[last]]
        # The ridge shrinks a halved input more, and the large constant hardly at all.
        shared = [(column - level) / 2 for column in shape]
        shared += [level / 2, (latest[:, -1] - latest[:, -2]) / 2, means[week_ago] - level]
        shared.append(np.full(last.size, 10.0))
        shared += list(np.eye(WEEK)[:, (self.first_day + target) % WEEK])
        if self.scaling.has_years:
            shared += [wave(2 * np.pi * (self.first_day + target) / 365.25) / 2 for wave in (np.sin, np.cos)]
        for index, (plain, hours, day, week) in enumerate(self.regressors):
            own += [plain[target], plain[last], plain[week_ago] / 2]
            if index < self.scaling.numeric:
                own += [week[last], hours[target], day[target]]
                shared += [day[target, -1] / 2, day[last, -1] / 2]
                bent = plain[target], day[target], plain[last]
                own += [np.maximum(table - bend, 0.0) for bend in BENDS for table in bent]
        table = np.empty((len(own) + len(shared), self.scaling.period, origins.size))
        for row, column in zip(table, [*(one.T for one in own), *shared], strict=True):
            row[:] = column
        return table.transpose(1, 0, 2), level


def _regress(days: DayTables, ahead: int) -> tuple[Floats, Floats]:
    """Each time of day's coefficients, and the deviation of its recent errors."""
    origins = np.arange(WEEK, days.count - ahead)
    inputs, level = days.inputs(origins, ahead)
    targets, weights = days.values[origins + ahead].T - level, days.observed[origins + ahead].T * 1.0

    def solve(half_life: int, noise: Floats) -> Floats:
        rows = np.s_[..., -5 * half_life :]
        roots = np.sqrt(weights * np.exp2((origins - origins[-1]) / half_life))[rows]
        weighted = inputs[rows] * roots[:, None]
        gram = weighted @ weighted.mT + RIDGE * noise[:, :, None] * np.eye(inputs.shape[1])
        return np.linalg.solve(gram, weighted @ (targets[rows] * roots)[:, :, None]).mT

    # A first fit finds the outliers, which then count as they would under absolute errors.
    errors = np.abs(targets - (solve(HALF_LIVES[0], np.full((1, 1), 0.15)) @ inputs)[:, 0]) * weights
    typical = errors.sum(axis=1, keepdims=True) / np.maximum(weights.sum(axis=1, keepdims=True), 1) + 1e-4
    lately = np.s_[:, -RECENT_DAYS // 4 :]
    recent = (errors[lately].sum(axis=1) + 5 * typical[:, 0]) / (weights[lately].sum(axis=1) + 5)
    weights = weights * typical / np.maximum(errors, typical)
    coefficients = np.mean([solve(half_life, 1.5 * typical**2)[:, 0] for half_life in HALF_LIVES], axis=0)
    # From a mean absolute error to a deviation, and from fitted days to new ones.
    return coefficients, 1.25 * recent * (1 + inputs.shape[1] / (2 * origins.size))


@dataclass(frozen=True)
class FittedLear(Fitted):
    """The regressions for the days ahead, with the series that they continue."""

    days: DayTables
    coefficients: Floats  # (FITTED_DAYS, times of day, inputs)
    deviations: Floats

    def forecast(self, horizon: int) -> Forecast:
        days, scaling, means, deviations = self.days, self.days.scaling, [], []
        for ahead in range(-(-horizon // scaling.period)):
            fit = min(int(np.searchsorted(FITTED_DAYS, ahead, "right")), len(self.coefficients)) - 1
            inputs, level = days.inputs(np.array([days.count]), ahead)
            means.append(level + np.sum(inputs[:, :, 0] * self.coefficients[fit], axis=1))
            deviations.append(self.deviations[fit] * ((ahead + 1) / (FITTED_DAYS[fit] + 1)) ** 0.15)
        limit = np.abs(days.values).max() + 2.0  # sinh would turn a wild regressor into an absurd forecast
        squashed = Normal(np.concatenate(means)[:horizon], np.concatenate(deviations)[:horizon])
        return Mapped(
            squashed, lambda values: scaling.centre + scaling.spread * np.sinh(np.clip(values, -limit, limit))
        )

    def summary(self) -> Summary:
        return Summary(f"LEAR[{self.days.scaling.period}]({self.coefficients.shape[2]} inputs)", {})

    def apply(self, y: Floats, context: Context) -> "FittedLear":
        scaling = self.days.scaling
        if y.size % scaling.period != scaling.phase:
            raise FitError("the origin is at another time of day")
        return replace(self, days=DayTables(scaling, y, context))
