"""Turns a study into its DAG.

The backtest: fit, combine, reconcile, calibrate, score. The look ahead: fit, combine, reconcile, forecast.
All that passes from the first to the second is each model's `Learned`.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from tsflow.backtest.actuals import Actuals
from tsflow.backtest.impact import measure
from tsflow.backtest.predictions import take_places
from tsflow.backtest.shards import Scope, Shard
from tsflow.combine.calibrate import Calibration, checkpoints, count_errors
from tsflow.combine.learned import Learned
from tsflow.combine.reconcile import reconcile
from tsflow.combine.sums import Persistence, count_sum_errors, learn_persistence
from tsflow.combine.weights import BacktestLosses, latest_losses, learns_weights, member_losses
from tsflow.combine.what_ifs import combine_with_what_ifs
from tsflow.core.arrays import Bools
from tsflow.engine.step import Call, Deferred, Step, Tables, digest
from tsflow.models.assemble import assemble
from tsflow.models.ensemble import Ensemble
from tsflow.pipeline.fitting import Fitter
from tsflow.pipeline.planning_tables import drivers_shard, scenarios_shard, totals_shard
from tsflow.pipeline.publishing import Outlook, forecast_shard, score_shard
from tsflow.pipeline.study import Study
from tsflow.pipeline.taught import Taught

if TYPE_CHECKING:
    from tsflow.pipeline.given import GivenCandidate

ROW_SECONDS = 1e-6  # the rough cost of one forecast point in a step after the fits

Output = Step | Deferred  # tables that a step gives, or a part of them
ByShard = dict[Shard, Output]


class Planner:
    """The steps of one run. With `taught`, those of the look ahead alone."""

    def __init__(self, study: Study, taught: Taught | None = None) -> None:
        self.study, self.taught = study, taught
        self.steps: list[Step] = []  # each after its inputs
        self.scores: dict[str, list[Step]] = {}  # by model, then by shard
        self.given_scores: dict[str, dict[str, list[Step]]] = {}  # the same on each partial forecast's points
        self.forecasts: dict[str, list[Step]] = {}
        self.learned: dict[str, Learned | Deferred] = {taught.model: taught.learned} if taught else {}
        self.impacts: list[Step] = []
        columns, candidates = list(study.training.calendar_columns), study.candidates
        pulses = [event.name for event in study.events if event.treat == "pulse"]
        self._fitters = {
            label: Fitter(
                label, assemble(model, candidates.shared, columns, pulses), candidates.may_be_shown(label)
            )
            for label, model in candidates.fitted.items()
        }
        self._by_scope: dict[Scope, dict[str, ByShard]] = {}
        self._calibrations: dict[str, Deferred | None] = {}
        self._wholes: dict[tuple[Scope, str], Step] = {}  # a hierarchy's predictions, of all series
        self._losses: dict[tuple[Scope, str], Deferred] = {}
        if study.backtest:
            self._plan_backtest(study.backtest)
        if study.look_ahead:
            self._plan_look_ahead(study.look_ahead)
        for event, scope in study.event_scopes.items():
            if scope:
                self._plan_impact(event, scope)

    def _add(
        self,
        kind: str,
        model: str | None,
        shard: Shard,
        options: object,
        function: Callable[..., Tables],
        *arguments: Any,
    ) -> Step:
        """`options` holds whatever decides the output, besides the shard and the steps among `arguments`."""
        parts = {"options": digest(function.__name__, options)} | shard.parts
        name = f"{kind} {model or 'from fits'}{shard.suffix}"
        self.steps.append(Step(name, kind, model, parts, Call(function, arguments), shard.rows * ROW_SECONDS))
        return self.steps[-1]

    def _plan_backtest(self, scope: Scope) -> None:
        study, dates = self.study, checkpoints(scope.cutoffs)
        for label, predictions in self._predictions(scope).items():
            calibration, key = None, digest(dates, study.collapses)
            if study.is_calibrated(label):
                counts = [
                    self._add(
                        "calibrate",
                        label,
                        shard,
                        key,
                        count_errors,
                        own,
                        _layout(shard),
                        dates,
                        study.collapses,
                    )
                    for shard, own in predictions.items()
                ]
                calibration = Deferred(
                    Calibration.from_counts, self._pooled(counts, scope), dates, scope.schedule
                )
            members = list(study.candidates.members.get(label, ()))
            self.learned[label] = Deferred(_learn, calibration, members, self._losses.get((scope, label)))
            self._calibrations[label] = calibration
        partial = {label: given for label, given in study.given.items() if given.is_partial}
        self.scores = {
            label: self._scores(label, scope) for label in study.candidates.listed if label not in partial
        }
        for name, given in partial.items():
            labels = [name, *self.scores] if given.covered_points else []
            self.given_scores[name] = {label: self._scores(label, scope, given.covered) for label in labels}

    def _scores(self, label: str, scope: Scope, covered: Bools | None = None) -> list[Step]:
        """`covered` are the rows of all series that count, where not all do."""
        study, steps = self.study, []
        for shard, own in self._by_scope[scope][label].items():
            level, among = (
                study.levels[shard.series],
                None if covered is None else covered[shard.places_in(scope.whole)[1]],
            )
            key = study.scorer, scope.schedule.scoring, digest(level, among)
            arguments = own, _actuals(shard, among), self._calibrations[label], study.scorer, level
            steps.append(self._add("score", label, shard, key, score_shard, *arguments))
        return steps

    def _plan_look_ahead(self, scope: Scope) -> None:
        has_sigma = self.study.scorer.has_sigma
        for label, predictions in self._predictions(scope).items():
            self.forecasts[label] = []
            for shard, own in predictions.items():
                outlook, key = self._outlook(label, shard)
                arguments = own, outlook, has_sigma, scope.training.detailed[shard.series]
                self.forecasts[label].append(
                    self._add("forecast", label, shard, (key, has_sigma), forecast_shard, *arguments)
                )

    def plan_for(self, label: str) -> tuple[list[tuple[Shard, Step]], Persistence | Deferred]:
        """The steps of the chosen model's totals, scenarios and drivers, and what its totals learned."""
        study, scope = self.study, self.study.look_ahead
        assert scope
        predictions, scenarios, planned = (
            self._by_scope[scope][label],
            [one.name for one in study.scenarios],
            [],
        )

        def add(
            kind: str, function: Callable[..., Tables], by_shard: ByShard, key: object, *arguments: Any
        ) -> None:
            for shard, own in by_shard.items():
                outlook, part = self._outlook(label, shard)
                observed = [Deferred(study.observed.take, shard.series)] if kind == "totals" else []
                options = (
                    part,
                    key,
                    observed and study.has_mask and digest(study.observed.take(shard.series).values),
                )
                planned.append(
                    (
                        shard,
                        self._add(kind, label, shard, options, function, own, outlook, *observed, *arguments),
                    )
                )

        persistence = self.taught.persistence if self.taught else self._persistence(label)
        if study.asked.forecast.totals:
            by_shard: ByShard = {scope.whole: self._wholes[scope, label]} if study.hierarchy else predictions
            key = scenarios, self.taught and self.taught.persistence
            add("totals", totals_shard, by_shard, key, study.hierarchy, persistence, scenarios)
        if scenarios:
            add("scenarios", scenarios_shard, predictions, scenarios, scenarios)
        if study.explains:
            add(
                "drivers",
                drivers_shard,
                predictions,
                study.drivers,
                study.drivers,
                len(study.observed.regressor_names),
            )
        return planned, persistence

    def _persistence(self, label: str) -> Persistence | Deferred:
        scope, options, collapses = self.study.backtest, self.study.asked.forecast, self.study.collapses
        if not (scope and options.totals):
            return []
        key, calibration = (
            (options.bounds, scope.schedule.scoring, digest(collapses)),
            self._calibrations[label],
        )
        counts = [
            self._add(
                "persistence",
                label,
                shard,
                key,
                count_sum_errors,
                own,
                _layout(shard),
                calibration,
                options,
                collapses,
            )
            for shard, own in self._by_scope[scope][label].items()
        ]
        return Deferred(learn_persistence, self._pooled(counts, scope), scope.schedule)

    def _outlook(self, label: str, shard: Shard) -> tuple[Deferred, str]:
        """With its part of a key."""
        study, learned = self.study, self.learned.setdefault(label, Learned())
        is_short = study.is_short[shard.series]
        loan = study.loan if is_short.any() else None
        key = digest(study.asked.forecast, self._taught(label), is_short, *(loan or ()))
        return Deferred(Outlook, _layout(shard), learned, study.asked.forecast, is_short, loan), key

    def _taught(self, label: str) -> object:
        """For a key: what was learned or, where steps learn it, the schedule that they go by."""
        learned, backtest = self.learned[label], self.study.backtest
        return backtest.schedule.scoring if backtest else digest(learned)

    def _plan_impact(self, event: str, scope: Scope) -> None:
        predictions, bounds = self._predictions(scope), self.study.asked.forecast.bounds
        for shard in scope.shards:
            by_model = {label: own[shard] for label, own in predictions.items()}
            options = event, list(by_model), bounds
            self.impacts.append(
                self._add("impact", None, shard, options, measure, event, by_model, _layout(shard), bounds)
            )

    def _predictions(self, scope: Scope) -> dict[str, ByShard]:
        """Of each listed model: fitted or combined, then reconciled."""
        candidates, predictions = self.study.candidates, self._fits(scope)
        for label, members in candidates.members.items():
            predictions[label] = self._combined(
                label, {name: predictions[own] for name, own in members.items()}, scope
            )
        listed = self._by_scope[scope] = {}
        for label in candidates.listed:
            if given := self.study.given.get(label):
                if scope is self.study.backtest or (scope is self.study.look_ahead and given.has_future):
                    listed[label] = self._given(given, scope)
            else:
                listed[label] = (
                    self._reconciled(label, predictions[label], scope)
                    if scope.reconciles
                    else predictions[label]
                )
        return listed

    def _given(self, given: "GivenCandidate", scope: Scope) -> ByShard:
        from tsflow.backtest.given import given_predictions

        key, arguments = (
            digest(*given.forecast, given.parents),
            (given.forecast, _layout(scope.whole), given.parents),
        )
        step = self._wholes[scope, given.label] = self._add(
            "given", given.label, scope.whole, key, given_predictions, *arguments
        )
        return _shares(step, scope.whole)

    def _fits(self, scope: Scope) -> dict[str, ByShard]:
        """Steps run in the order that they are added: the longest first, then shard by shard."""
        fits: dict[str, ByShard] = {label: {} for label in self._fitters}
        for label, fitter in self._fitters.items():
            for cohort in scope.split(fitter.cohort_size) if fitter.model.learns_across else ():
                self.steps.append(fitter.step(cohort))
                fits[label] |= _shares(self.steps[-1], cohort)
        for shard in scope.shards:
            for label, fitter in self._fitters.items():
                if not fitter.model.learns_across:
                    self.steps.append(fitter.step(shard))
                    fits[label][shard] = self.steps[-1]
        return fits

    def _combined(self, label: str, members: dict[str, ByShard], scope: Scope) -> ByShard:
        ensemble = self.study.candidates.listed[label]
        assert isinstance(ensemble, Ensemble)
        by_shard = {shard: {name: own[shard] for name, own in members.items()} for shard in scope.shards}
        options: list[object] = [ensemble.describe(), list(members)]
        evidence = None
        if learns_weights(ensemble, members) and scope.schedule.looks_ahead:
            evidence = Deferred(getattr, self.learned.setdefault(label, Learned()), "losses")
            options.append(self._taught(label))
        elif learns_weights(ensemble, members):
            dates = checkpoints(scope.cutoffs)
            options.append(digest(dates))
            losses = [
                self._add("weigh", label, shard, options, member_losses, ensemble, own, _layout(shard), dates)
                for shard, own in by_shard.items()
            ]
            evidence = self._losses[scope, label] = Deferred(
                BacktestLosses, self._pooled(losses, scope), dates
            )
        return {
            shard: self._add(
                "combine",
                label,
                shard,
                options,
                combine_with_what_ifs,
                ensemble,
                own,
                _layout(shard),
                evidence,
            )
            for shard, own in by_shard.items()
        }

    def _reconciled(self, label: str, predictions: ByShard, scope: Scope) -> ByShard:
        hierarchy, whole = self.study.hierarchy, scope.whole
        assert hierarchy
        series = np.concatenate([shard.series for shard in predictions])
        bounds = self.study.asked.forecast.bounds
        options = hierarchy.method, digest(hierarchy.parents), bounds
        arguments = list(predictions.values()), series, _layout(whole), hierarchy, bounds
        step = self._wholes[scope, label] = self._add(
            "reconcile", label, whole, options, reconcile, *arguments
        )
        return _shares(step, whole)

    def _pooled(self, steps: Sequence[Step], scope: Scope) -> Step:
        if len(steps) > 1:
            kind, model = steps[0].kind, steps[0].model
            name = f"{kind} {model}{scope.name}, all shards"
            self.steps.append(
                Step(name, kind, model, {"options": digest("pool")}, Call(pool, (list(steps),)), 0.0)
            )
        return self.steps[-1] if len(steps) > 1 else steps[0]


def pool(shards: Sequence[Tables]) -> Tables:
    """Tables with a `series` column are stacked, and the others added up."""
    pooled = {}
    for name, first in shards[0].items():
        tables = [shard[name] for shard in shards]
        pooled[name] = (
            pa.concat_tables(tables)
            if "series" in first.column_names
            else pa.table(
                {column: sum(table[column].to_numpy() for table in tables) for column in first.column_names}
            )
        )
    return pooled


def _learn(calibration: Calibration | None, members: list[str], losses: BacktestLosses | None) -> Learned:
    return Learned(
        calibration=calibration.latest() if calibration else None,
        losses=latest_losses(members, losses) if losses else None,
    )


def _shares(step: Step, larger: Shard) -> ByShard:
    """Each shard's part of a step that covers several."""
    inside = [shard for shard in larger.scope.shards if shard.prefix.startswith(larger.prefix)]
    return {shard: step if shard is larger else Deferred(_share, step, shard, larger) for shard in inside}


def _share(tables: Tables, shard: Shard, larger: Shard) -> Tables:
    return take_places(tables, *shard.places_in(larger))


def _layout(shard: Shard) -> Deferred:
    return Deferred(lambda: shard.loaded.layout)


def _actuals(shard: Shard, among: Bools | None) -> Deferred:
    return Deferred(lambda: shard.loaded.actuals if among is None else Actuals(shard.loaded.layout, among))
