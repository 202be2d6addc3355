"""From one model's predictions on one shard to its published columns and its sums of losses."""

import operator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tsflow.backtest.actuals import Actuals
from tsflow.backtest.marginals import normal_nodes, normal_score
from tsflow.backtest.options import ForecastOptions
from tsflow.backtest.predictions import Predictions
from tsflow.combine.calibrate import Calibration
from tsflow.combine.distributions import Distributions
from tsflow.core.arrays import Bools, Floats, Ints
from tsflow.core.forecast import probabilities
from tsflow.scoring.metrics import STANDARD, Metric, Points, Tally, breaches, chosen_metrics, pinball


class Tallies(NamedTuple):
    """Only `test` and `by_fold` hold anything of the test folds."""

    by_level: Tally  # means over series; one level without a hierarchy
    test: Tally  # meaningless without test folds
    by_fold: Tally  # these two pool the points of all series
    by_lead: Tally
    transitions: Ints  # (quantiles, 2, 2): a breach or none at the first lead, then the same one fold later
    first_breaches: Floats  # (quantiles, 2): breaches and points at the first lead

    def plus(self, other: "Tallies") -> "Tallies":
        return Tallies(*map(operator.add, self, other))


class Scored(NamedTuple):
    backtest: dict[str, Floats]  # by `actuals.rows`
    forecast: dict[str, Floats]  # by `actuals.final_rows`
    by_series: Tally
    tallies: Tallies


@dataclass(frozen=True)
class Scorer:
    options: ForecastOptions
    named_metrics: tuple[str, ...]
    has_sigma: bool
    level_count: int

    @cached_property
    def metrics(self) -> dict[str, Metric]:
        return chosen_metrics(self.named_metrics, self.options)

    def score(
        self, predictions: Predictions, actuals: Actuals, calibration: Calibration | None, level: Ints
    ) -> Scored:
        def distributions(rows: Ints) -> Distributions:
            stretch = calibration.stretch(actuals.layout, rows) if calibration else None
            return Distributions(predictions.marginals.take(rows), stretch, self.options.bounds)

        backtest = self._columns(distributions(actuals.rows))
        points = actuals.points | {name: column[actuals.observed] for name, column in backtest.items()}
        if "crps" in self.metrics:
            points["crps"] = crps(distributions(actuals.rows[actuals.observed]), points["actual"])
        points["error"] = points["forecast"] - points["actual"]
        tally, schedule = Tally.of(self.metrics, points), actuals.layout.schedule
        by_series = _by_series(tally, actuals, actuals.chooses)
        leads = np.where(actuals.chooses, actuals.lead - schedule.gap - 1, schedule.horizon)
        tallies = Tallies(
            by_series.over_series().grouped(level, self.level_count),
            _by_series(tally, actuals, ~actuals.chooses).over_series().total()
            if schedule.test_folds
            else tally.total(),
            tally.grouped(actuals.layout.origins.fold[actuals.origin], schedule.fold_count),
            tally.grouped(leads, schedule.horizon),
            *self._breach_counts(points, actuals),
        )
        return Scored(backtest, self._columns(distributions(actuals.final_rows)), by_series, tallies)

    def score_baseline(self, actuals: Actuals, lag: int) -> Tally:
        """The naive forecast's point metrics, as a sum towards the mean over series."""
        forecast = actuals.baseline(lag)
        points = actuals.points | {"forecast": forecast, "error": forecast - actuals.points["actual"]}
        metrics = {name: metric for name, metric in self.metrics.items() if name in (*STANDARD, "wape")}
        return _by_series(Tally.of(metrics, points), actuals, actuals.chooses).over_series().total()

    def _columns(self, distributions: Distributions) -> dict[str, Floats]:
        options, point = self.options, distributions.point
        columns = {"forecast": point}
        for level in options.levels:
            z = normal_score(0.5 + level / 200)
            # A point forecast that is a mean may lie outside a narrow interval.
            columns[f"lo_{level:g}"] = np.minimum(distributions.quantile(-z), point)
            columns[f"hi_{level:g}"] = np.maximum(distributions.quantile(z), point)
        columns |= {f"q_{q:g}": distributions.quantile(normal_score(q)) for q in options.quantiles}
        if self.has_sigma:
            columns["sigma"] = distributions.deviation
        if options.threshold is not None:
            columns["p_above"] = distributions.chance_above(options.threshold)
        return columns

    def _breach_counts(self, points: Points, actuals: Actuals) -> tuple[Ints, Floats]:
        """The tests assume independent trials, which later leads of one forecast are not."""
        quantiles = self.options.quantiles
        transitions, totals = np.zeros((len(quantiles), 2, 2), np.int64), np.zeros((len(quantiles), 2))
        first = actuals.chooses & (actuals.lead == actuals.layout.schedule.gap + 1)
        for index, probability in enumerate(quantiles):
            breached = breaches(probability, points)[first].astype(np.int64)
            pairs = (2 * breached[:-1] + breached[1:])[np.diff(actuals.series[first]) == 0]
            transitions[index] = np.bincount(pairs, minlength=4).reshape(2, 2)
            totals[index] = breached.sum(), breached.size
        return transitions, totals


def _by_series(tally: Tally, actuals: Actuals, among: Bools) -> Tally:
    count = len(actuals.layout.panel)
    return tally.grouped(np.where(among, actuals.series, count), count)


def crps(distributions: Distributions, actual: Floats) -> Floats:
    """Twice the pinball loss, integrated over all probabilities."""
    scores, weights = normal_nodes()
    total = np.zeros_like(actual)
    for z, probability, weight in zip(scores, probabilities(scores), weights, strict=True):
        total += 2 * weight * pinball(actual, distributions.quantile(z), probability)
    return total
