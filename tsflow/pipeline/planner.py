"""Turns a study into its DAG: fit, combine, reconcile, calibrate, score, and each event's impact."""

from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from tsflow.backtest.impact import measure
from tsflow.backtest.predictions import Predictions
from tsflow.backtest.shards import Scope, Shard
from tsflow.combine.calibrate import Calibration, checkpoints, count_errors
from tsflow.combine.ensemble import combine
from tsflow.combine.reconcile import reconciled_means
from tsflow.engine.executor import Executor
from tsflow.engine.step import Step, Tables, digest
from tsflow.models.assemble import assemble
from tsflow.models.ensemble import Ensemble
from tsflow.pipeline.fitting import Fitter
from tsflow.pipeline.publishing import Published, publish
from tsflow.pipeline.study import Study
from tsflow.scoring.scorer import Scorer

KEPT = ("reconcile", "calibrate")  # the other light steps take less time than storing their output would


class Source(NamedTuple):
    """A step that yields one model's predictions on a shard, and how to get at it."""

    step: Step
    predictions: Callable[[], Predictions]


Sources = dict[Shard, Source]  # of one model


class Planner:
    def __init__(self, study: Study, executor: Executor) -> None:
        self.study, self._output = study, executor.output
        self.scorer = _scorer(study)
        columns = list(study.training.calendar_columns)
        pulses = [event.name for event in study.events if event.treat == "pulse"]
        self._fitters = {
            label: Fitter(
                label,
                assemble(model, study.candidates.shared, columns, pulses),
                study.candidates.may_be_shown(label),
            )
            for label, model in study.candidates.fitted.items()
        }
        self._dates = checkpoints(np.array(sorted(study.fold_summary.cutoffs)))
        self.steps: list[Step] = []  # each after its inputs

        sources = self._forecasts(study.scope)
        if study.hierarchy:
            sources = {label: self._reconciled(label, own) for label, own in sources.items()}
        scores = [self._scores(label, own) for label, own in sources.items()]
        self.scores = [step for of_shard in zip(*scores, strict=True) for step in of_shard]
        self.impacts = [
            step for name, scope in study.event_scopes.items() if scope for step in self._impacts(name, scope)
        ]

    def _add(
        self, name: str, model: str | None, options: object, work: Callable[[], Any], inputs: Iterable[Step]
    ) -> Step:
        """A light step. Its kind is its name's first word."""
        kind = name.partition(" ")[0]
        step = Step(
            name,
            kind,
            model,
            {"options": digest(kind, options)},
            work,
            tuple(dict.fromkeys(inputs)),
            kind in KEPT,
        )
        self.steps.append(step)
        return step

    def _stored(self, step: Step) -> Predictions:
        return Predictions.from_tables(self._output(step))

    def _forecasts(self, scope: Scope) -> dict[str, Sources]:
        """For each listed model. Fits are added shard by shard, which is the order they run in."""
        sources: dict[str, Sources] = {label: {} for label in self._fitters}
        for label, fitter in self._fitters.items():
            if fitter.model.learns_across:
                self.steps.append(step := fitter.step(scope.whole))
                sources[label] = self._shares(step, scope)
        for shard in scope.shards:
            for label, fitter in self._fitters.items():
                if not fitter.model.learns_across:
                    self.steps.append(step := fitter.step(shard))
                    sources[label][shard] = Source(step, partial(self._stored, step))
        for label, members in self.study.candidates.members.items():
            own = {name: sources[member] for name, member in members.items()}
            sources[label] = {shard: self._combined(label, own, shard) for shard in scope.shards}
        return {label: sources[label] for label in self.study.candidates.listed}

    def _shares(self, step: Step, scope: Scope) -> Sources:
        """Each shard's share of a step that covers every series."""
        whole = cache(partial(self._stored, step))

        def share(shard: Shard) -> Predictions:
            return whole().part(*scope.places[shard])

        return {shard: Source(step, partial(share, shard)) for shard in scope.shards}

    def _combined(self, label: str, members: dict[str, Sources], shard: Shard) -> Source:
        ensemble = self.study.candidates.listed[label]
        assert isinstance(ensemble, Ensemble)

        def work() -> Predictions:
            return combine(
                ensemble,
                {name: own[shard].predictions() for name, own in members.items()},
                shard.loaded.layout,
            )

        inputs = [own[shard].step for own in members.values()]
        step = self._add(
            f"combine {label}{shard.suffix}", label, (ensemble.describe(), list(members)), work, inputs
        )
        return Source(step, partial(self._output, step))

    def _reconciled(self, label: str, sources: Sources) -> Sources:
        scope, hierarchy = self.study.scope, self.study.hierarchy
        assert hierarchy

        def work() -> Tables:
            shards = ((source.predictions(), shard.loaded.layout) for shard, source in sources.items())
            means = reconciled_means(shards, scope.whole.loaded.layout, hierarchy.take(scope.whole.series))
            return {"means": pa.table({"mean": means})}

        inputs = [source.step for source in sources.values()]
        step = self._add(
            f"reconcile {label}", label, (hierarchy.method, digest(hierarchy.parents)), work, inputs
        )
        means = cache(lambda: self._output(step)["means"]["mean"].to_numpy())

        def moved(shard: Shard) -> Predictions:
            predictions = sources[shard].predictions()
            return Predictions(
                predictions.fits, predictions.marginals.moved(means()[scope.places[shard].rows])
            )

        return {shard: Source(step, partial(moved, shard)) for shard in scope.shards}

    def _calibration(self, label: str, sources: Sources) -> Step:
        def work() -> Tables:
            counts = (
                count_errors(source.predictions(), shard.loaded.layout, self._dates)
                for shard, source in sources.items()
            )
            return {"errors": pa.table({"count": np.ravel(sum(counts))})}

        inputs = [source.step for source in sources.values()]
        return self._add(f"calibrate {label}", label, digest(self._dates), work, inputs)

    def _scores(self, label: str, sources: Sources) -> list[Step]:
        counting = [self._calibration(label, sources)] if self.study.is_calibrated(label) else []

        @cache
        def calibration() -> Calibration | None:
            if not counting:
                return None
            counts = self._output(counting[0])["errors"]["count"].to_numpy()
            return Calibration.from_counts(counts, self._dates, self.study.schedule)

        def work(shard: Shard) -> Published:
            return publish(self.study, self.scorer, label, shard, sources[shard].predictions(), calibration())

        return [
            self._add(
                f"score {label}{shard.suffix}", label, label, partial(work, shard), [source.step, *counting]
            )
            for shard, source in sources.items()
        ]

    def _impacts(self, event: str, scope: Scope) -> list[Step]:
        sources = self._forecasts(scope)

        def work(shard: Shard) -> Tables:
            predictions_of = {label: own[shard].predictions() for label, own in sources.items()}
            return measure(event, predictions_of, shard.loaded.layout, self.study.asked.forecast.bounds)

        return [
            self._add(
                f"impact from fits{shard.suffix}",
                None,
                event,
                partial(work, shard),
                [own[shard].step for own in sources.values()],
            )
            for shard in scope.shards
        ]


def _scorer(study: Study) -> Scorer:
    metrics = (*study.asked.metrics, study.rank_by)
    has_sigma = "qlike" in metrics or any(map(study.candidates.has_volatility, study.candidates.listed))
    return Scorer(
        study.asked.forecast, metrics, has_sigma, len(study.hierarchy.levels) if study.hierarchy else 1
    )
