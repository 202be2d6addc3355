"""Each metric as a loss for one point. Sums of losses are reduced by series, fold or lead, roots last."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from tsflow.backtest.options import ForecastOptions
from tsflow.core.arrays import Floats, Ints
from tsflow.stats.losses import pinball

Points = Mapping[str, Floats]  # the backtest's columns, with `error`, `abs_scale` and `square_scale`

STANDARD = ("mape", "smape", "mase", "rmsse", "rmse", "mae")
OPTIONAL = ("wape", "bias", "pinball", "crps", "msis", "qlike", "brier")
# The column of the points that a metric divides by, where that can be zero.
DENOMINATORS = dict.fromkeys(("mape", "wape", "bias"), "actual") | dict.fromkeys(
    ("mase", "rmsse", "msis"), "abs_scale"
)


class Metric(NamedTuple):
    """A loss for each point, and how its sums become a score."""

    loss: Callable[[Points], Floats]  # NaN drops the point
    root: bool = False
    pooled: bool = False  # summed over all series and divided by the sum of the absolute actuals


def rootless(metrics: Mapping[str, Metric]) -> dict[str, Metric]:
    """For means over series, whose roots have been taken."""
    return {name: metric._replace(root=False) for name, metric in metrics.items()}


def badness(metric: str, value: float) -> float:
    """The sort key of a score."""
    return math.inf if math.isnan(value) else abs(value) if metric == "bias" else value


def _ratio(numerator: Floats, denominator: Floats, otherwise: float = np.nan) -> Floats:
    return np.divide(numerator, denominator, out=np.full(numerator.shape, otherwise), where=denominator > 0)


def _mean_pinball(options: ForecastOptions, p: Points) -> Floats:
    """Over the requested quantiles or, with none, over the interval ends and the point forecast."""
    columns = {f"q_{q:g}": q for q in options.quantiles}
    if not columns:
        columns["forecast"] = 0.5
        for level in options.levels:
            columns |= {f"lo_{level:g}": 0.5 - level / 200, f"hi_{level:g}": 0.5 + level / 200}
    return np.mean([pinball(p["actual"], p[name], share) for name, share in columns.items()], axis=0)


def _msis(options: ForecastOptions, p: Points) -> Floats:
    level = 95 if 95 in options.levels else max(options.levels)
    low, high, actual = p[f"lo_{level:g}"], p[f"hi_{level:g}"], p["actual"]
    outside = np.maximum(low - actual, 0) + np.maximum(actual - high, 0)
    return _ratio(high - low + outside * 200 / (100 - level), p["abs_scale"])


def _qlike(p: Points) -> Floats:
    variance = np.maximum(p["sigma"] ** 2, np.finfo(np.float64).tiny)
    with np.errstate(over="ignore"):
        return np.log(variance) + p["error"] ** 2 / variance


def _brier(options: ForecastOptions, p: Points) -> Floats:
    assert options.threshold is not None
    return (p["p_above"] - (p["actual"] > options.threshold)) ** 2


def _covered(level: float, p: Points) -> Floats:
    return np.where((p[f"lo_{level:g}"] <= p["actual"]) & (p["actual"] <= p[f"hi_{level:g}"]), 100.0, 0.0)


def breaches(probability: float, p: Points) -> Floats:
    """1 where the actual lies beyond the quantile, on the side of its nearer tail."""
    quantile = p[f"q_{probability:g}"]
    return (p["actual"] < quantile if probability <= 0.5 else p["actual"] > quantile).astype(np.float64)


def chosen_metrics(names: tuple[str, ...], options: ForecastOptions) -> dict[str, Metric]:
    """The standard metrics, those named, and each interval's and quantile's hit rate."""
    every = {
        "mape": Metric(lambda p: 100 * _ratio(abs(p["error"]), abs(p["actual"]))),
        "smape": Metric(lambda p: 200 * _ratio(abs(p["error"]), abs(p["actual"]) + abs(p["forecast"]), 0.0)),
        "mase": Metric(lambda p: _ratio(abs(p["error"]), p["abs_scale"])),
        "rmsse": Metric(lambda p: _ratio(p["error"] ** 2, p["square_scale"]), root=True),
        "rmse": Metric(lambda p: p["error"] ** 2, root=True),
        "mae": Metric(lambda p: abs(p["error"])),
        "wape": Metric(lambda p: abs(p["error"]), pooled=True),
        "bias": Metric(lambda p: p["error"], pooled=True),
        "pinball": Metric(partial(_mean_pinball, options)),
        "crps": Metric(lambda p: p["crps"]),
        "msis": Metric(partial(_msis, options)),
        "qlike": Metric(_qlike),
        "brier": Metric(partial(_brier, options)),
    }
    return (
        {name: metric for name, metric in every.items() if name in STANDARD or name in names}
        | {f"coverage_{level:g}": Metric(partial(_covered, level)) for level in options.levels}
        | {f"breach_{q:g}": Metric(partial(breaches, q)) for q in options.quantiles}
    )


@dataclass(frozen=True)
class Tally:
    """For each metric and group of points: the sum of the losses, and what it is to be divided by."""

    metrics: Mapping[str, Metric]
    losses: Floats  # (metrics, groups)
    weights: Floats

    @classmethod
    def of(cls, metrics: Mapping[str, Metric], points: Points) -> "Tally":
        """Every point as a group of its own."""
        losses = np.array([metric.loss(points) for metric in metrics.values()])
        dropped = np.isnan(losses)
        losses[dropped] = 0.0
        weights = 1.0 - dropped
        weights[[metric.pooled for metric in metrics.values()]] = abs(points["actual"])
        return cls(metrics, losses, weights)

    def grouped(self, groups: Ints, count: int) -> "Tally":
        """A group number of `count` leaves its points out."""
        losses, weights = (
            [np.bincount(groups, row, count + 1)[:count] for row in rows]
            for rows in (self.losses, self.weights)
        )
        return Tally(self.metrics, np.array(losses, np.float64), np.array(weights, np.float64))

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.metrics, self.losses + other.losses, self.weights + other.weights)

    def mean_losses(self) -> dict[str, Floats]:
        return dict(zip(self.metrics, _ratio(self.losses, self.weights), strict=True))

    def values(self) -> dict[str, Floats]:
        """Each metric for each group; NaN where it has no point."""
        return {
            name: np.sqrt(mean) if self.metrics[name].root else mean
            for name, mean in self.mean_losses().items()
        }

    def shares(self, name: str) -> Floats:
        """What each group adds to one metric: its value or, for a pooled metric, its sum of losses."""
        return (
            self.losses[list(self.metrics).index(name)] if self.metrics[name].pooled else self.values()[name]
        )

    def over_series(self) -> "Tally":
        """From a tally by series, one that adds up to their mean value, unless a metric pools them."""
        values = np.array(list(self.values().values()))
        pooled = np.array([[metric.pooled] for metric in self.metrics.values()])
        losses = np.where(pooled, self.losses, np.where(np.isnan(values), 0.0, values))
        return Tally(rootless(self.metrics), losses, np.where(pooled, self.weights, ~np.isnan(values)))

    def total(self) -> "Tally":
        return Tally(
            self.metrics, self.losses.sum(axis=1, keepdims=True), self.weights.sum(axis=1, keepdims=True)
        )

    def totals(self) -> dict[str, float]:
        return {name: float(value[0]) for name, value in self.total().values().items()}
