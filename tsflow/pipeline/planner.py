"""Turns a study into its DAG: fit, combine, reconcile, calibrate, score, and each event's impact."""

import json
from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from tsflow.analysis.impact import measure
from tsflow.engine.executor import Executor
from tsflow.engine.step import Step, Tables, digest
from tsflow.evaluation.calibrate import Calibration, checkpoints, count_errors
from tsflow.evaluation.combine import combine
from tsflow.evaluation.outcome import Outcome
from tsflow.evaluation.reconcile import reconcile
from tsflow.evaluation.scoring import Scorer
from tsflow.models.assemble import assemble
from tsflow.models.ensemble import Ensemble
from tsflow.pipeline.fitting import Fitter
from tsflow.pipeline.publishing import Published, publish
from tsflow.pipeline.shards import Block, Scope
from tsflow.pipeline.study import Study


class Source(NamedTuple):
    """A step that yields one model's outcome on a shard, and how to get at it."""

    step: Step
    outcome: Callable[[], Outcome]


class Planner:
    def __init__(self, study: Study, executor: Executor) -> None:
        self.study, self._output = study, executor.output
        experiment, lineup = study.experiment, study.lineup
        columns = list(study.scope.material.calendar_columns)
        pulses = [event.name for event in study.events if event.treat == "pulse"]
        self._fitters = {
            label: Fitter(label, assemble(model, study.transforms, columns, pulses))
            for label, model in lineup.fitted.items()
        }
        self._dates = checkpoints(study.survey.cutoffs)
        metrics = (*experiment.metrics, study.rank_by)
        has_sigma = "qlike" in metrics or any(map(lineup.has_volatility, lineup.listed))
        level_count = len(study.hierarchy.levels) if study.hierarchy else 1
        self.scorer = Scorer(
            experiment.forecast, metrics, experiment.validation.test_folds, has_sigma, level_count
        )

        self.steps: list[Step] = []  # each after its inputs
        sources = self._sources(study.scope)
        if study.hierarchy:
            sources = {label: self._reconciled(label, sources[label]) for label in lineup.listed}
        calibrations = {label: self._calibration(label, sources[label]) for label in lineup.listed}
        self.scores = [
            self._score(label, shard, sources[label][shard], *calibrations[label])
            for shard in study.scope.shards
            for label in lineup.listed
        ]
        self.impacts = [
            step
            for event, scope in study.events.items()
            if scope
            for step in self._impacts(event.name, scope)
        ]

    def _add(
        self,
        kind: str,
        label: str,
        block: Block | None,
        options: Any,
        work: Callable[[], Any],
        inputs: Iterable[Step],
        keep: bool,
    ) -> Step:
        name, parts = (
            f"{kind} {label}{block.suffix if block else ''}",
            {"options": digest(kind, json.dumps(options))},
        )
        self.steps.append(
            Step(
                name,
                kind,
                None if kind == "impact" else label,
                parts,
                work,
                tuple(dict.fromkeys(inputs)),
                keep,
            )
        )
        return self.steps[-1]

    def _stored(self, step: Step) -> Outcome:
        return Outcome.from_tables(self._output(step))

    def _sources(self, scope: Scope) -> dict[str, dict[Block, Source]]:
        sources: dict[str, dict[Block, Source]] = {label: {} for label in self._fitters}
        for label, fitter in self._fitters.items():
            if fitter.model.learns_across:
                self.steps.append(fitter.step(scope.whole))
                sources[label] = self._by_shard(self.steps[-1], scope)
        for shard in scope.shards:
            for label, fitter in self._fitters.items():
                if not fitter.model.learns_across:
                    self.steps.append(step := fitter.step(shard))
                    sources[label][shard] = Source(step, partial(self._stored, step))
        for label, members in self.study.lineup.members.items():
            sources[label] = {
                shard: self._combined(
                    label, shard, {name: sources[member][shard] for name, member in members.items()}
                )
                for shard in scope.shards
            }
        return sources

    def _by_shard(self, step: Step, scope: Scope) -> dict[Block, Source]:
        """Shares of a step that covers every series."""
        whole = cache(lambda: (self._stored(step), scope.whole.loaded.layout))

        def share(shard: Block) -> Outcome:
            (outcome, layout), first = whole(), scope.first_series[shard]
            origins = np.searchsorted(layout.origins.series, [first, first + shard.series.size])
            return outcome.part(slice(*origins), slice(*layout.row_offsets[origins]))

        return {shard: Source(step, partial(share, shard)) for shard in scope.shards}

    def _combined(self, label: str, shard: Block, members: dict[str, Source]) -> Source:
        ensemble = self.study.lineup.listed[label]
        assert isinstance(ensemble, Ensemble)

        def work() -> Outcome:
            return combine(
                ensemble, {name: member.outcome() for name, member in members.items()}, shard.loaded.layout
            )

        options, inputs = [ensemble.describe(), list(members)], [member.step for member in members.values()]
        step = self._add("combine", label, shard, options, work, inputs, keep=False)
        return Source(step, partial(self._output, step))

    def _reconciled(self, label: str, sources: dict[Block, Source]) -> dict[Block, Source]:
        scope, hierarchy, options = self.study.scope, self.study.hierarchy, self.study.experiment.hierarchy
        assert hierarchy and options

        def work() -> Tables:
            shares = [source.outcome().to_tables() for source in sources.values()]
            whole = Outcome.from_tables(
                {name: pa.concat_tables(share[name] for share in shares) for name in shares[0]}
            )
            return reconcile(
                whole, scope.whole.loaded.layout, hierarchy.take(scope.whole.series), options.method
            ).to_tables()

        inputs = [source.step for source in sources.values()]
        return self._by_shard(
            self._add(
                "reconcile", label, None, [options.method, digest(hierarchy.parents)], work, inputs, keep=True
            ),
            scope,
        )

    def _calibration(
        self, label: str, sources: dict[Block, Source]
    ) -> tuple[list[Step], Callable[[], Calibration | None]]:
        """The step, if the model is calibrated, and how to get its result."""
        intervals, schedule = self.study.experiment.forecast.intervals, self.study.scope.schedule
        if intervals == "model" or (intervals is None and self.study.lineup.has_volatility(label)):
            return [], lambda: None

        def work() -> Tables:
            counts = sum(
                count_errors(source.outcome(), shard.loaded.layout, self._dates)
                for shard, source in sources.items()
            )
            return {"counts": pa.table({"count": np.ravel(counts)})}

        step = self._add(
            "calibrate",
            label,
            None,
            digest(self._dates),
            work,
            [source.step for source in sources.values()],
            keep=True,
        )
        return [step], cache(
            lambda: Calibration.from_counts(
                self._output(step)["counts"]["count"].to_numpy(), self._dates, schedule
            )
        )

    def _score(
        self,
        label: str,
        shard: Block,
        source: Source,
        steps: list[Step],
        calibration: Callable[[], Calibration | None],
    ) -> Step:
        def work() -> Published:
            return publish(self.study, self.scorer, label, shard, source.outcome(), calibration())

        return self._add("score", label, shard, label, work, [source.step, *steps], keep=False)

    def _impacts(self, event: str, scope: Scope) -> list[Step]:
        sources, lineup = self._sources(scope), self.study.lineup

        def work(shard: Block) -> Tables:
            outcomes = {label: sources[label][shard].outcome() for label in lineup.listed}
            return measure(event, outcomes, shard.loaded.layout, self.study.experiment.forecast.bounds)

        return [
            self._add(
                "impact",
                "of the event",
                shard,
                event,
                partial(work, shard),
                [sources[label][shard].step for label in lineup.listed],
                keep=False,
            )
            for shard in scope.shards
        ]
