"""From one model's predictions on one shard to its published columns and its sums of losses."""

import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tsflow.backtest.actuals import Actuals
from tsflow.backtest.marginals import Marginals, normal_nodes
from tsflow.backtest.options import ForecastOptions
from tsflow.backtest.predictions import list_column
from tsflow.combine.calibrate import Calibration
from tsflow.combine.distributions import Distributions
from tsflow.core.arrays import Bools, Floats, Ints
from tsflow.core.forecast import probabilities
from tsflow.scoring.metrics import STANDARD, Metric, Points, Tally, breaches, chosen_metrics, rootless
from tsflow.scoring.points import score_points
from tsflow.stats.losses import pinball


class Tallies(NamedTuple):
    """A model's losses, summed in each way that is reported. Only `test` and `by_fold` hold test folds."""

    by_level: Tally  # means over series; one level without a hierarchy
    test: Tally  # meaningless without test folds
    by_fold: Tally  # these two pool the points of all series
    by_lead: Tally
    transitions: Ints  # (quantiles, 2, 2): a breach or none at the first lead, then the same one fold later
    first_breaches: Floats  # (quantiles, 2): breaches and points at the first lead

    def plus(self, other: "Tallies") -> "Tallies":
        return Tallies(*map(operator.add, self, other))

    def to_table(self) -> pa.Table:
        """One row, with each array flattened."""
        arrays = [np.array([part.losses, part.weights]) if isinstance(part, Tally) else part for part in self]
        columns = [list_column(one.ravel(), np.array([one.size])) for one in arrays]
        return pa.table(columns, self._fields)

    @classmethod
    def from_table(cls, table: pa.Table, metrics: Mapping[str, Metric]) -> "Tallies":
        by_level, test, by_fold, by_lead, transitions, first_breaches = (
            column[0].values.to_numpy() for column in table.columns
        )

        def tally(metrics: Mapping[str, Metric], values: Floats) -> Tally:
            return Tally(metrics, *values.reshape(2, len(metrics), values.size // (2 * len(metrics))))

        return cls(
            tally(rootless(metrics), by_level),
            tally(rootless(metrics), test),
            tally(metrics, by_fold),
            tally(metrics, by_lead),
            transitions.reshape(-1, 2, 2),
            first_breaches.reshape(-1, 2),
        )


@dataclass(frozen=True)
class Scorer:
    """Which columns and metrics a run reports."""

    options: ForecastOptions
    named_metrics: tuple[str, ...]
    has_sigma: bool
    levels: Sequence[str]  # of the hierarchy; empty without one

    @property
    def metrics(self) -> dict[str, Metric]:
        return chosen_metrics(self.named_metrics, self.options)

    def score(
        self, marginals: Marginals, actuals: Actuals, calibration: Calibration | None, level: Ints
    ) -> tuple[dict[str, Floats], Tally, Tallies]:
        """The backtest's columns for `actuals.rows`, the losses by series, and their other sums."""
        layout, schedule, metrics = actuals.layout, actuals.layout.schedule, self.metrics
        distributions = Distributions.of(marginals, layout, calibration, self.options, actuals.rows)
        columns = distributions.columns(self.options, self.has_sigma)
        forecasts = {name: column[actuals.observed] for name, column in columns.items()}
        if "crps" in metrics:
            forecasts["crps"] = crps(distributions, layout.actual[actuals.rows])[actuals.observed]
        tally = score_points(metrics, forecasts, actuals.points)
        by_series = _by_series(tally, actuals, actuals.chooses)
        leads = np.where(actuals.chooses, actuals.lead - schedule.gap - 1, schedule.horizon)
        test = _by_series(tally, actuals, ~actuals.chooses).over_series() if schedule.test_folds else tally
        tallies = Tallies(
            by_series.over_series().grouped(level, len(self.levels) or 1),
            test.total(),
            tally.grouped(layout.origins.fold[actuals.origin], schedule.fold_count),
            tally.grouped(leads, schedule.horizon),
            *self._breach_counts(forecasts | actuals.points, actuals),
        )
        return columns, by_series, tallies

    def score_baseline(self, actuals: Actuals, lag: int) -> Tally:
        """The naive forecast's point metrics, as a sum towards the mean over series."""
        metrics = {name: metric for name, metric in self.metrics.items() if name in (*STANDARD, "wape")}
        tally = score_points(metrics, {"forecast": actuals.baseline(lag)}, actuals.points)
        return _by_series(tally, actuals, actuals.chooses).over_series().total()

    def _breach_counts(self, points: Points, actuals: Actuals) -> tuple[Ints, Floats]:
        """The tests assume independent trials: not later leads, nor forecasts that overlap across a gap."""
        quantiles = self.options.quantiles
        transitions, totals = np.zeros((len(quantiles), 2, 2), np.int64), np.zeros((len(quantiles), 2))
        schedule, folds = actuals.layout.schedule, actuals.layout.origins.fold[actuals.origin]
        apart = schedule.folds_within(schedule.gap + 1)
        first = actuals.chooses & (actuals.lead == schedule.gap + 1) & (folds % apart == 0)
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
