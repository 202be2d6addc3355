"""Reads the `given` forecasts of a run, and finds how much of it each covers."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from tsflow.backtest.given import given_points
from tsflow.backtest.shards import Scope
from tsflow.combine.hierarchy import Hierarchy
from tsflow.core.arrays import Bools
from tsflow.core.notices import Notice
from tsflow.data.dataset import Dataset
from tsflow.data.given import read_given_column, read_given_file
from tsflow.models.given import Given

if TYPE_CHECKING:
    from pandas import DataFrame


class GivenCandidate:
    """One given forecast, on the run's series."""

    def __init__(
        self,
        label: str,
        options: Given,
        dataset: Dataset,
        frame: "DataFrame | None",
        hierarchy: Hierarchy | None,
        backtest: Scope | None,
        look_ahead: Scope | None,
    ) -> None:
        key = f"models.{label}"
        if options.column is None:
            forecast = read_given_file(str(options.path), dataset, f"{key}.path")
        else:
            forecast = read_given_column(options.column, dataset, f"{key}.column", frame)
        self.label, self.parents = label, hierarchy.parents if hierarchy else None
        aggregates = int((~hierarchy.is_bottom).sum()) if hierarchy else 0
        self.forecast = forecast._replace(series=forecast.series + aggregates)
        self.has_future = bool(look_ahead and self._covers(look_ahead).all())
        self.covered, self.points, self.covered_points = np.empty(0, bool), 0, 0  # `covered` is by row
        if backtest:
            self.covered, actuals = self._covers(backtest), backtest.whole.loaded.actuals
            scored = self.covered[actuals.rows[actuals.observed]]
            self.points, self.covered_points = scored.size, int(scored.sum())

    @property
    def is_partial(self) -> bool:
        return self.covered_points < self.points

    def _covers(self, scope: Scope) -> Bools:
        return ~np.isnan(given_points(self.forecast, scope.whole.loaded.layout, self.parents))

    def warnings(self) -> Iterator[Notice]:
        if self.is_partial:
            template = "{model} covers {count:,} of the backtest's {points:,} points, so it has no rank: "
            compared = "leaderboard_given.csv compares every model on those."
            template += compared if self.covered_points else "there is nothing to compare."
            counts = {"count": self.covered_points, "points": self.points}
            yield Notice("given_partial", template, model=self.label, **counts)
