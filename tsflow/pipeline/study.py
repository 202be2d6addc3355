"""A config met with its data: every default resolved and every check made, before anything is fitted."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from tsflow.backtest.collapses import find_collapses
from tsflow.backtest.defaults import default_horizon, resolve_validation
from tsflow.backtest.events import event_scope, masked, place_events
from tsflow.backtest.folds import Schedule, make_schedule
from tsflow.backtest.life import LEAST_TRAINING, has_ended, is_short, series_states
from tsflow.backtest.options import ValidationOptions
from tsflow.backtest.shards import Scope, shard_size
from tsflow.backtest.what_ifs import WhatIfs
from tsflow.combine.borrowing import Loan, lend
from tsflow.combine.hierarchy import Hierarchy, add_aggregates, with_estimated_totals
from tsflow.combine.totals import total_mistakes
from tsflow.config.experiment import Experiment
from tsflow.core.arrays import Bools, Ints
from tsflow.core.calendar import Calendar
from tsflow.core.errors import InputError, InputErrors
from tsflow.core.frequency import HOUR
from tsflow.core.panel import Panel
from tsflow.data.dataset import Dataset
from tsflow.models.given import Given
from tsflow.pipeline.candidates import list_candidates
from tsflow.pipeline.checks import model_mistakes
from tsflow.pipeline.fold_summary import FoldSummary
from tsflow.pipeline.horizon import FutureRegressors, asked_horizon
from tsflow.pipeline.scenarios import Scenario
from tsflow.pipeline.taught import Taught
from tsflow.pipeline.training import gather_training_data
from tsflow.scoring.scorer import Scorer
from tsflow.transforms.base import Transform
from tsflow.transforms.registry import parse_transform

if TYPE_CHECKING:
    from pandas import DataFrame

    from tsflow.pipeline.given import GivenCandidate


class Study:
    """The series, models, folds and look ahead of one run. With `taught`, its model's look ahead alone."""

    def __init__(
        self,
        asked: Experiment,
        dataset: Dataset,
        taught: Taught | None = None,
        frame: "DataFrame | None" = None,
    ) -> None:
        self.asked, self.dataset = asked, dataset
        panel, gap = dataset.panel, asked.validation.gap
        self.horizon = asked_horizon(asked.forecast, gap, panel)  # None for no fit on all data
        ended = has_ended(
            panel, self.horizon or default_horizon(asked.validation, panel, None), not dataset.shared_future
        )
        self.validation = self._resolved_validation(panel, ended)
        by_date = self.validation.align == "date"
        self.hierarchy: Hierarchy | None = None
        if asked.hierarchy:
            panel, self.hierarchy = add_aggregates(panel, asked.hierarchy, ended)
            ended = self.hierarchy.of_totals(ended)
        self._ended = ended
        shared = *_clock_transforms(panel.calendar), *shared_transforms(asked, dataset)
        self.candidates = list_candidates(asked, shared, panel)
        self._has_volatility = any(map(self.candidates.has_volatility, self.candidates.listed))
        self._listed = self.candidates.listed
        if taught:
            self.candidates = self.candidates.only(taught.model)

        assert isinstance(self.validation.horizon, int)
        self.future = FutureRegressors(
            panel, (panel.end - panel.ends) * by_date, ~(ended & by_date), self.candidates
        )
        if self.horizon is None and asked.forecast.enabled:
            given = self.future.reach() - gap
            self.horizon = min(self.validation.horizon, given) if given > 0 else self.validation.horizon
        self.steps = gap + self.horizon if self.horizon else 0  # of the look ahead
        if self.steps:
            self.future.check(self.steps)
        held_out = gap + self.validation.horizon
        self.observed = replace(
            panel, calendar=panel.calendar.extended(panel.end + max(self.steps, held_out))
        )
        self.events = place_events(asked.events, self.observed.calendar)
        self.training = gather_training_data(asked, self.observed, self.events)
        if self.hierarchy:
            estimated = with_estimated_totals(self.training.panel, self.hierarchy, ended)
            self.training = replace(self.training, panel=estimated)
        mistakes = [
            *model_mistakes(self.candidates, self.training),
            *total_mistakes(asked.forecast, panel.calendar),
        ]
        if mistakes:
            raise InputErrors(mistakes)
        self.is_short = is_short(self.training.panel, held_out)
        self.states = series_states(panel, ended, self.is_short)

        self.scenarios = self._scenarios(by_date)
        ahead = Schedule.look_ahead(self.steps, panel.end if by_date and self.steps else None)
        self.backtest, self.fold_summary = (None, FoldSummary()) if taught else self._folds(ahead)
        size = self.backtest.shard_size if self.backtest else shard_size(self.steps)
        size = taught.shard_size if taught else size
        self.look_ahead = None
        if self.horizon is not None:
            left_out = ended if ahead.anchor else None
            self.look_ahead = Scope(
                " ahead", self.training, ahead, size, bool(self.hierarchy), left_out, self._what_ifs(ended)
            )
        self.event_scopes = {
            name: event_scope(name, self.events, self.observed, self.training)
            for name in asked.events
            if not taught
        }
        self.rank_by = self.fold_summary.rank_by(asked.rank_by) if self.backtest else asked.rank_by or "mape"
        self.given = self._given(frame)

    def _resolved_validation(self, panel: Panel, ended: Bools) -> ValidationOptions:
        asked, options = self.asked, self.asked.validation
        shares_dates = asked.hierarchy or options.cutoffs or ended.mean() <= 0.5
        align = options.align or ("date" if shares_dates else "end")
        events = place_events(asked.events, panel.calendar)
        has_mask = any(event.treat == "mask" and event.first < event.stop for event in events)
        options, among = options.model_copy(update={"align": align}), ~ended if align == "date" else None
        panel = masked(panel, events)
        self.collapses = find_collapses(panel) if align == "date" else None
        return resolve_validation(options, panel, self.horizon, among, has_mask, self.collapses)

    def _folds(self, ahead: Schedule) -> tuple[Scope | None, FoldSummary]:
        """No backtest where the data is too short for any, and the config asks for no particular folds."""
        asked, panel = self.asked.validation, self.training.panel
        is_optional = self.steps and not (
            asked.horizon or asked.folds or asked.initial or asked.cutoffs or asked.test_folds
        )
        if is_optional and self.is_short.all():
            return None, FoldSummary()
        needs_errors = self.asked.forecast.intervals != "model" or self.candidates.learns_weights()
        schedule = make_schedule(self.validation, panel, needs_errors)
        size = shard_size(schedule.backs.size * schedule.horizon + ahead.horizon)
        scope = Scope("", self.training, schedule, size, bool(self.hierarchy))
        if (summary := FoldSummary.of(scope)).has_choice:
            return scope, summary
        if is_optional:
            return None, FoldSummary()
        raise InputError(
            f"no fold has {LEAST_TRAINING} training points and an actual to score; "
            f"the longest series has {panel.lengths.max()} points.",
            "Use a shorter horizon, or more data.",
            key="validation",
        )

    def _given(self, frame: "DataFrame | None") -> dict[str, "GivenCandidate"]:
        listed = {label: one for label, one in self.candidates.listed.items() if isinstance(one, Given)}
        if not listed:
            return {}
        from tsflow.pipeline.given import GivenCandidate

        place = self.dataset, frame, self.hierarchy, self.backtest, self.look_ahead
        given = {label: GivenCandidate(label, options, *place) for label, options in listed.items()}
        signed = [self.asked.forecast.model] if self.asked.forecast.model else self.candidates.listed
        if self.steps and all(label in given and not given[label].has_future for label in signed):
            problem = f"{next(iter(signed))} lacks values for some of the {self.steps} periods ahead."
            raise InputError(problem, "Add them, or forecast with a model.", key="models")
        if all(label in given and given[label].is_partial for label in self.candidates.listed):
            raise InputError(
                "no candidate covers every point of the backtest.", "List a model too.", key="models"
            )
        return given

    def _scenarios(self, by_date: bool) -> list[Scenario]:
        asked, panel = self.asked, self.dataset.panel
        wanted = {
            "scenarios": asked.scenarios,
            "forecast.totals": asked.forecast.totals,
            "forecast.explain": asked.forecast.explain,
        }
        if not self.steps and (key := next((key for key, value in wanted.items() if value), None)):
            raise InputError(
                "there is no look ahead.", "Remove this, or forecast at least one period.", key=key
            )
        if not asked.scenarios:
            return []
        missed = (panel.end - panel.ends)[:, None] * by_date
        longest = self.steps + int(missed[~self._ended[-len(panel) :]].max(initial=0))
        leads = np.arange(1, max(panel.future.shape[1], longest) + 1) - missed
        self.scenarios = [
            Scenario(name, options, self.dataset, (leads > 0) & (leads <= self.steps))
            for name, options in asked.scenarios.items()
        ]
        self.check_scenarios([asked.forecast.model] if asked.forecast.model else list(self.candidates.listed))
        return self.scenarios

    def check_scenarios(self, labels: Sequence[str]) -> None:
        """Refuses one that names a regressor that none of these models uses."""
        for scenario in self.scenarios:
            for name in sorted(scenario.changes):
                if not any(self.candidates.reads(label, name) for label in labels):
                    chosen = f"{labels[0]}, the model of forecast.csv, does not use"
                    who = chosen if len(labels) == 1 else "no model uses"
                    repair = "Name one that does in forecast.model, such as arima or the default ensemble."
                    raise InputError(f"{who} {name!r}.", repair, key=scenario.key)

    def _what_ifs(self, ended: Bools) -> WhatIfs | None:
        panels = [scenario.in_place_of(self.dataset.panel) for scenario in self.scenarios]
        if options := self.asked.hierarchy:
            panels = [add_aggregates(panel, options, ended[-len(panel) :])[0] for panel in panels]
        drivers = self.drivers if self.explains else ()
        return WhatIfs(tuple(panel.future for panel in panels), drivers) if panels or drivers else None

    @cached_property
    def drivers(self) -> tuple[str, ...]:
        """The regressors, then the events that are regressors, then the holidays."""
        training = self.training
        events = [name for name in self.asked.events if name in training.calendar_columns]
        holidays = training.holidays.distances if training.holidays else ()
        return tuple(dict.fromkeys([*training.panel.regressor_names, *events, *holidays]))

    @property
    def explains(self) -> bool:
        asked = self.asked
        has_drivers = bool(self.observed.regressor_names or asked.holidays or asked.events)
        return bool(self.steps) and (
            has_drivers if asked.forecast.explain is None else asked.forecast.explain
        )

    @property
    def has_mask(self) -> bool:
        return self.observed.mask is not None or any(event.treat == "mask" for event in self.events)

    @cached_property
    def loan(self) -> Loan:
        return lend(self.training.panel, ~self.is_short & self.is_own, max(self.steps, 1))

    def is_calibrated(self, label: str) -> bool:
        intervals = self.asked.forecast.intervals
        return intervals == "calibrated" if intervals else not self.candidates.keeps_own_intervals(label)

    @cached_property
    def levels(self) -> Ints:
        """Each series' level in the hierarchy."""
        return self.hierarchy.level if self.hierarchy else np.zeros(len(self.observed), np.int64)

    @cached_property
    def is_own(self) -> Bools:
        """The series of the data, as against a hierarchy's aggregates."""
        return self.levels == self.levels.max()

    @property
    def scope(self) -> Scope:
        """The backtest or, without one, the look ahead. They have the same shards."""
        scope = self.backtest or self.look_ahead
        assert scope
        return scope

    @cached_property
    def scorer(self) -> Scorer:
        metrics = (*self.asked.metrics, self.rank_by)
        has_sigma = "qlike" in metrics or self._has_volatility
        levels = self.hierarchy.levels if self.hierarchy else ()
        return Scorer(self.asked.forecast, metrics, has_sigma, levels)

    @cached_property
    def experiment(self) -> Experiment:
        """With every default and inference filled in."""
        is_mixed = any(map(self.candidates.keeps_own_intervals, self.candidates.listed))
        intervals = self.asked.forecast.intervals or (None if is_mixed else "calibrated")
        horizon = None if self.asked.forecast.until else self.horizon
        forecast = self.asked.forecast.model_copy(update={"horizon": horizon, "intervals": intervals})
        return self.asked.model_copy(
            update={
                "dataset": self.dataset.options,
                "resample": self.dataset.resample,
                "models": self._listed,
                "validation": self.validation if self.backtest else self.asked.validation,
                "rank_by": self.rank_by,
                "forecast": forecast,
            }
        )


def _clock_transforms(calendar: Calendar) -> list[Transform]:
    follows_changes = (
        calendar.timezone not in (None, "UTC") and not calendar.skips and HOUR % calendar.step.length == 0
    )
    return [parse_transform("wall_clock")] if follows_changes and calendar.periods else []


def shared_transforms(experiment: Experiment, dataset: Dataset) -> tuple[Transform, ...]:
    """Upward resampling interpolates inside each fold, so that it cannot look past a cutoff."""
    first = [parse_transform({"impute": {"method": dataset.interpolation}})] if dataset.interpolation else []
    return (*first, *experiment.transforms)
