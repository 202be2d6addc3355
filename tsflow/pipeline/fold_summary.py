"""What an experiment's folds hold, found in one pass over the shards before anything is fitted."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from tsflow.backtest.actuals import Actuals
from tsflow.backtest.life import LEAST_TRAINING
from tsflow.backtest.shards import Scope
from tsflow.core.arrays import Floats
from tsflow.core.notices import Notice
from tsflow.engine.step import digest
from tsflow.scoring.metrics import DENOMINATORS
from tsflow.scoring.significance import LEAST_SERIES

RULING_MAPE = 2.0  # as a share: the actuals have fallen to under a third of the naive forecast


@dataclass
class FoldSummary:
    """The points that will be scored, and what they mean for the choice of metric."""

    points: int = 0
    zeros: dict[str, int] = field(default_factory=lambda: dict.fromkeys(DENOMINATORS.values(), 0))
    usable: set[str] = field(default_factory=set)  # denominators that are not always zero in choosing folds
    has_choice: bool = False
    has_small_actual: bool = False
    left_out: list[str] = field(default_factory=list)
    unscaled: list[str] = field(default_factory=list)  # the series with a zero scale in some fold
    naive_mapes: list[Floats] = field(default_factory=list)  # of each series, by shard
    points_digest: str = ""
    scales_digest: str = ""

    @classmethod
    def of(cls, scope: Scope) -> "FoldSummary":
        fold_summary = cls()
        for shard in scope.shards:
            fold_summary._add(shard.summarise().loaded.actuals)
        return fold_summary

    def _add(self, actuals: Actuals) -> None:
        layout, names = actuals.layout, actuals.layout.panel.names
        self.points += actuals.origin.size
        for name in self.zeros:
            self.zeros[name] += int((actuals.points[name] == 0).sum())
            if actuals.points[name][actuals.chooses].any():
                self.usable.add(name)
        self.has_choice |= bool(actuals.chooses.any())
        self.has_small_actual = self.has_small_actual or actuals.has_small_actual()
        if not self.has_small_actual:
            self.naive_mapes.append(_naive_mapes(actuals))
        self.left_out += [names[series] for series in layout.left_out]
        self.unscaled += [names[i] for i in np.unique(actuals.series[actuals.points["abs_scale"] == 0])]
        times, cutoffs = layout.panel.calendar.times, layout.cutoffs[actuals.origin]
        dates = times[cutoffs], times[cutoffs + actuals.lead]
        scored = names, actuals.series, *dates, actuals.points["actual"], actuals.chooses
        self.points_digest = digest(self.points_digest, *scored)
        self.scales_digest = digest(self.scales_digest, actuals.points["abs_scale"])

    def preferred_metric(self, asked: str | None) -> str:
        return asked or ("rmsse" if self.has_small_actual or self._one_series_rules_mape() else "mape")

    def _one_series_rules_mape(self) -> bool:
        mapes = np.concatenate([np.empty(0), *self.naive_mapes])
        return mapes.size >= LEAST_SERIES and mapes.max() > max(RULING_MAPE, mapes.sum() - mapes.max())

    def rank_by(self, asked: str | None) -> str:
        metric = self.preferred_metric(asked)
        return "rmse" if metric in DENOMINATORS and DENOMINATORS[metric] not in self.usable else metric

    def warnings(self, asked: str | None, new: set[str]) -> Iterator[Notice]:
        """The `new` series have been named already."""
        if left_out := [name for name in self.left_out if name not in new]:
            template = (
                "{count:,} series left a fold, for all models, with under {least} training points: {series}."
            )
            yield Notice("left_out", template, count=len(left_out), least=LEAST_TRAINING, series=left_out)
        if zeros := self.zeros["actual"]:
            template = "MAPE leaves out {count:,} of {points:,} points, whose actual is zero."
            yield Notice("zero_actuals", template, count=zeros, points=self.points)
        if zeros := self.zeros["abs_scale"]:
            template = (
                "MASE and RMSSE leave out {count:,} of {points:,} points, "
                "whose training part shows no change over the MASE period, or next to none beside what "
                "followed. Series: {series}."
            )
            yield Notice("zero_scales", template, count=zeros, points=self.points, series=self.unscaled)
        if (metric := self.preferred_metric(asked)) != self.rank_by(asked):
            template = "{metric} has a zero denominator at every point, so models are ranked by RMSE."
            yield Notice("ranked_by_rmse", template, metric=metric.upper())


def _naive_mapes(actuals: Actuals) -> Floats:
    """For each series that has a point in the choosing folds. No actual is zero."""
    naive, chooses = actuals.baseline(actuals.layout.schedule.mase_period), actuals.chooses
    errors = abs(naive[chooses] / actuals.points["actual"][chooses] - 1)
    counts = np.bincount(actuals.series[chooses])
    return np.bincount(actuals.series[chooses], errors)[counts > 0] / counts[counts > 0]
