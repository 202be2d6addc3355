"""Turns a study into its DAG.

The backtest: fit, combine, reconcile, calibrate, score. The look ahead: fit, combine, reconcile, forecast.
All that passes from the first to the second is each model's `Learned`.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from tsflow.backtest.impact import measure
from tsflow.backtest.predictions import take_places
from tsflow.backtest.shards import Scope, Shard
from tsflow.combine.calibrate import Calibration, checkpoints, count_errors
from tsflow.combine.ensemble import combine
from tsflow.combine.learned import Learned
from tsflow.combine.reconcile import reconcile
from tsflow.combine.weights import BacktestLosses, latest_losses, learns_weights, member_losses
from tsflow.engine.step import Call, Deferred, Step, Tables, digest
from tsflow.models.assemble import assemble
from tsflow.models.ensemble import Ensemble
from tsflow.pipeline.fitting import Fitter
from tsflow.pipeline.publishing import Outlook, forecast_shard, score_shard
from tsflow.pipeline.study import Study
from tsflow.pipeline.taught import Taught

ROW_SECONDS = 1e-6  # the rough cost of one forecast point in a step after the fits

Output = Step | Deferred  # tables that a step gives, or a part of them
ByShard = dict[Shard, Output]


class Planner:
    """The steps of one run. With `taught`, those of the look ahead alone."""

    def __init__(self, study: Study, taught: Taught | None = None) -> None:
        self.study, self.taught = study, taught
        self.steps: list[Step] = []  # each after its inputs
        self.scores: dict[str, list[Step]] = {}  # by model, then by shard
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
            calibration = None
            if study.is_calibrated(label):
                counts = [
                    self._add(
                        "calibrate", label, shard, digest(dates), count_errors, own, _layout(shard), dates
                    )
                    for shard, own in predictions.items()
                ]
                calibration = Deferred(
                    Calibration.from_counts, self._pooled(counts, scope), dates, scope.schedule
                )
            self.scores[label] = []
            for shard, own in predictions.items():
                level = study.levels[shard.series]
                options = study.scorer, scope.schedule.scoring, digest(level)
                step = self._add(
                    "score",
                    label,
                    shard,
                    options,
                    score_shard,
                    own,
                    _actuals(shard),
                    calibration,
                    study.scorer,
                    level,
                )
                self.scores[label].append(step)
            members = list(study.candidates.members.get(label, ()))
            self.learned[label] = Deferred(_learn, calibration, members, self._losses.get((scope, label)))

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
        return {
            label: self._reconciled(label, predictions[label], scope)
            if scope.reconciles
            else predictions[label]
            for label in candidates.listed
        }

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
        if learns_weights(ensemble) and scope.schedule.looks_ahead:
            evidence = Deferred(getattr, self.learned.setdefault(label, Learned()), "losses")
            options.append(self._taught(label))
        elif learns_weights(ensemble):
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
                "combine", label, shard, options, combine, ensemble, own, _layout(shard), evidence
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
        return _shares(self._add("reconcile", label, whole, options, reconcile, *arguments), whole)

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


def _actuals(shard: Shard) -> Deferred:
    return Deferred(lambda: shard.loaded.actuals)
