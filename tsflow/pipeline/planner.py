"""Turns a study into its DAG.

The backtest: predict, calibrate, score. The look ahead: predict, forecast; then, for the chosen model,
totals, scenarios and drivers. All that passes from the first to the second is each model's `Learned`.
"""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

from tsflow.backtest.impact import measure
from tsflow.backtest.shards import Scope, Shard
from tsflow.combine.calibrate import Calibration, checkpoints, count_errors
from tsflow.combine.learned import Learned
from tsflow.combine.sums import Persistence, count_sum_errors, learn_persistence
from tsflow.combine.weights import BacktestLosses, latest_losses
from tsflow.core.arrays import Bools
from tsflow.core.panel import Panel
from tsflow.engine.step import Deferred, Kept, Step, Tables
from tsflow.models.assemble import assemble
from tsflow.pipeline.chosen_model import ChosenModel
from tsflow.pipeline.fitting import Fitter
from tsflow.pipeline.graph import ByShard, Graph, actuals_of, layout_of
from tsflow.pipeline.planning_tables import drivers_shard, scenarios_shard, totals_shard
from tsflow.pipeline.predicting import PredictionSteps
from tsflow.pipeline.publishing import Outlook, forecast_shard, score_shard
from tsflow.pipeline.study import Study


class Planner:
    """The steps of one run. With a `chosen` model, those of the look ahead alone."""

    def __init__(self, study: Study, chosen: ChosenModel | None = None) -> None:
        self.study, self.chosen, self._graph = study, chosen, Graph()
        self.steps, candidates = self._graph.steps, study.candidates
        self.scores: dict[str, list[Step]] = {}  # by model, then by shard
        self.given_scores: dict[str, dict[str, list[Step]]] = {}  # the same, by partial given forecast
        self.forecasts: dict[str, list[Step]] = {}
        self.impacts: list[Step] = []
        self.learned: dict[str, Learned | Deferred] = dict.fromkeys(
            candidates.listed, chosen.learned if chosen else Learned()
        )
        self._calibrations: dict[str, Deferred | None] = {}
        columns = list(study.training.calendar_columns)
        pulses = [event.name for event in study.events if event.treat == "pulse"]
        fitters = {
            label: Fitter(
                label, assemble(model, candidates.shared, columns, pulses), candidates.may_be_shown(label)
            )
            for label, model in candidates.fitted.items()
        }
        predict = partial(PredictionSteps, self._graph, study, fitters, learned=self.learned)
        if study.backtest:
            self._backtest = predict(study.backtest)
            self._plan_backtest(study.backtest)
        if study.look_ahead:
            self._ahead = predict(study.look_ahead)
            self.forecasts = {label: self._forecasts(label) for label in self._ahead.by_model}
        for event, scope in study.event_scopes.items():
            if scope:
                self._plan_impact(event, scope, predict(scope))

    def plan_for(self, label: str) -> tuple[dict[str, list[Step]], Persistence | Deferred]:
        """The steps of the chosen model's totals, scenarios and drivers, and what its totals learned."""
        study, planned, by_shard = self.study, defaultdict(list), self._ahead.by_model[label]
        persistence = self.chosen.persistence if self.chosen else self._persistence(label)
        scenarios = [one.name for one in study.scenarios]

        def add(kind: str, function: Callable[..., Tables], shard: Shard, own: Any, *more: Any) -> None:
            outlook = self._outlook(label, shard)
            planned[kind].append(self._graph.add(kind, label, shard, function, own, outlook, *more))

        if study.asked.forecast.totals and study.look_ahead:
            summed: ByShard = {study.look_ahead.whole: self._ahead.whole[label]} if study.hierarchy else {}
            for shard, own in (summed or by_shard).items():
                observed = Deferred(Panel.take, study.observed, shard.series)
                add("totals", totals_shard, shard, own, observed, study.hierarchy, persistence, scenarios)
        for shard, own in by_shard.items():
            if scenarios:
                add("scenarios", scenarios_shard, shard, own, scenarios)
            if study.explains:
                add("drivers", drivers_shard, shard, own, study.drivers, len(study.observed.regressor_names))
        return planned, persistence

    def _plan_backtest(self, scope: Scope) -> None:
        study, dates = self.study, checkpoints(scope.cutoffs)
        for label in self._backtest.by_model:
            calibration = None
            if study.is_calibrated(label):
                counts = self._pooled("calibrate", label, count_errors, dates, study.collapses)
                learns_spread = study.candidates.learns_spread(label, study.training.panel)
                calibration = Kept(Calibration.from_counts, counts, dates, scope.schedule, learns_spread)
            members = list(study.candidates.members.get(label, ()))
            self.learned[label] = Kept(_learn, calibration, members, self._backtest.losses.get(label))
            self._calibrations[label] = calibration
        in_part = {label: given for label, given in study.given.items() if given.is_partial}
        self.scores = {
            label: self._scores(label) for label in study.candidates.listed if label not in in_part
        }
        for name, given in in_part.items():
            labels = [name, *self.scores] if given.covered_points else []
            self.given_scores[name] = {label: self._scores(label, given.covered) for label in labels}

    def _pooled(self, kind: str, label: str, function: Callable[..., Tables], *more: Any) -> Step:
        """A function of a model's predictions in the backtest and their layout, pooled over the shards."""
        steps = [
            self._graph.add(kind, label, shard, function, own, layout_of(shard), *more)
            for shard, own in self._backtest.by_model[label].items()
        ]
        return self._graph.pooled(steps, self.study.scope)

    def _scores(self, label: str, covered: Bools | None = None) -> list[Step]:
        """`covered` are the rows of all series that count, where not all do."""
        study, steps = self.study, []
        for shard, own in self._backtest.by_model[label].items():
            among = None if covered is None else covered[shard.places_in(shard.scope.whole)[1]]
            inputs = own, actuals_of(shard, among), self._calibrations[label], study.scorer
            level = study.levels[shard.series]
            steps.append(self._graph.add("score", label, shard, score_shard, *inputs, level))
        return steps

    def _forecasts(self, label: str) -> list[Step]:
        has_sigma, detailed, steps = self.study.scorer.has_sigma, self.study.training.detailed, []
        for shard, own in self._ahead.by_model[label].items():
            inputs = own, self._outlook(label, shard), has_sigma, detailed[shard.series]
            steps.append(self._graph.add("forecast", label, shard, forecast_shard, *inputs))
        return steps

    def _outlook(self, label: str, shard: Shard) -> Deferred:
        study, is_short = self.study, self.study.is_short[shard.series]
        loan = study.loan if is_short.any() else None
        calibration = Deferred(_calibration_of, self.learned[label])
        return Deferred(Outlook, layout_of(shard), calibration, study.asked.forecast, is_short, loan)

    def _persistence(self, label: str) -> Persistence | Deferred:
        study, scope = self.study, self.study.backtest
        if not (scope and study.asked.forecast.totals):
            return []
        shared = self._calibrations[label], study.asked.forecast, study.collapses
        counts = self._pooled("persistence", label, count_sum_errors, *shared)
        return Kept(learn_persistence, counts, scope.schedule)

    def _plan_impact(self, event: str, scope: Scope, predictions: PredictionSteps) -> None:
        for shard in scope.shards:
            by_model = {label: own[shard] for label, own in predictions.by_model.items()}
            arguments = event, by_model, layout_of(shard), self.study.asked.forecast.bounds
            self.impacts.append(self._graph.add("impact", None, shard, measure, *arguments))


def _calibration_of(learned: Learned) -> Calibration | None:
    return Calibration.from_learned(learned.calibration) if learned.calibration else None


def _learn(calibration: Calibration | None, members: list[str], losses: BacktestLosses | None) -> Learned:
    return Learned(
        calibration=calibration.latest() if calibration else None,
        losses=latest_losses(members, losses) if losses else None,
    )
