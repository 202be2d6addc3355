"""The steps that give each listed model's predictions under one schedule: fit, combine and reconcile."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from tsflow.backtest.origins import Layout
from tsflow.backtest.shards import Scope, Shard
from tsflow.combine.calibrate import checkpoints
from tsflow.combine.learned import Learned, LearnedLosses
from tsflow.combine.reconcile import reconcile
from tsflow.combine.weights import BacktestLosses, learns_weights, member_losses
from tsflow.combine.what_ifs import combine_with_what_ifs
from tsflow.engine.step import Deferred, Kept, Step
from tsflow.models.ensemble import Ensemble
from tsflow.pipeline.fitting import Fitter
from tsflow.pipeline.graph import ByShard, Graph, layout_of, shares
from tsflow.pipeline.study import Study


class PredictionSteps:
    """Adds them to the graph. The look ahead takes ensembles' weights from `learned`."""

    def __init__(
        self,
        graph: Graph,
        study: Study,
        fitters: Mapping[str, Fitter],
        scope: Scope,
        learned: Mapping[str, Learned | Deferred],
    ) -> None:
        self._graph, self._study, self._scope, self._learned = graph, study, scope, learned
        self.by_model: dict[str, ByShard] = {}
        self.whole: dict[str, Step] = {}  # of all series at once: in a hierarchy, or given
        self.losses: dict[str, Deferred] = {}  # of each ensemble's members
        fits = self._fits(fitters)
        for label, candidate in study.candidates.listed.items():
            if label in study.given:
                self._add_given(label)
                continue
            predictions = (
                self._combined(label, candidate, fits) if isinstance(candidate, Ensemble) else fits[label]
            )
            self.by_model[label] = self._reconciled(label, predictions) if scope.reconciles else predictions

    def _fits(self, fitters: Mapping[str, Fitter]) -> dict[str, ByShard]:
        fits: dict[str, ByShard] = {label: {} for label in fitters}
        for label, fitter in fitters.items():
            is_across, scope = fitter.model.learns_across, self._scope
            for shard in scope.split(fitter.cohort_size) if is_across else scope.shards:
                self._graph.steps.append(step := fitter.step(shard))
                fits[label] |= shares(step, shard) if is_across else {shard: step}
        return fits

    def _combined(self, label: str, ensemble: Ensemble, fits: Mapping[str, ByShard]) -> ByShard:
        scope, members, add = self._scope, self._study.candidates.members[label], self._graph.add
        by_shard = {
            shard: {name: fits[own][shard] for name, own in members.items()} for shard in scope.shards
        }
        evidence: dict[Shard, Deferred | None] = dict.fromkeys(scope.shards)
        if learns_weights(ensemble, members) and scope.schedule.looks_ahead:
            learned = self._learned[label]
            evidence = {shard: Deferred(_losses_of, learned, layout_of(shard)) for shard in scope.shards}
        elif learns_weights(ensemble, members):
            dates = checkpoints(scope.cutoffs)
            losses = [
                add("weigh", label, shard, member_losses, ensemble, own, layout_of(shard), dates)
                for shard, own in by_shard.items()
            ]
            self.losses[label] = Kept(BacktestLosses, self._graph.pooled(losses, scope), dates)
            evidence = dict.fromkeys(scope.shards, Kept(_without_series, self.losses[label]))
        combine = partial(add, "combine", label)
        return {
            shard: combine(shard, combine_with_what_ifs, ensemble, own, layout_of(shard), evidence[shard])
            for shard, own in by_shard.items()
        }

    def _reconciled(self, label: str, predictions: ByShard) -> ByShard:
        study, whole = self._study, self._scope.whole
        series = np.concatenate([shard.series for shard in predictions])
        inputs = list(predictions.values()), series, layout_of(whole), study.hierarchy
        bounds = study.asked.forecast.bounds
        self.whole[label] = self._graph.add("reconcile", label, whole, reconcile, *inputs, bounds)
        return shares(self.whole[label], whole)

    def _add_given(self, label: str) -> None:
        from tsflow.backtest.given import given_predictions

        study, scope, given = self._study, self._scope, self._study.given[label]
        if scope is study.backtest or (scope is study.look_ahead and given.has_future):
            arguments = given.forecast, layout_of(scope.whole), given.parents
            self.whole[label] = self._graph.add("given", label, scope.whole, given_predictions, *arguments)
            self.by_model[label] = shares(self.whole[label], scope.whole)


def _without_series(losses: BacktestLosses) -> BacktestLosses:
    """In the backtest a shard works out its own series' losses, up to each cutoff."""
    return losses._replace(tables={name: one for name, one in losses.tables.items() if name != "by_series"})


def _losses_of(learned: Learned, layout: Layout) -> LearnedLosses | None:
    """Of these series alone: sending every series' to every shard would take quadratic time."""
    if not (losses := learned.losses):
        return None
    own = {name: losses.by_series[name] for name in layout.panel.names if name in losses.by_series}
    return losses.model_copy(update={"by_series": own})
