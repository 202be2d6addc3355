"""A config met with its data: every default resolved and every check made, before anything is fitted."""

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
from tsflow.pipeline.chosen_model import ChosenModel
from tsflow.pipeline.fold_summary import FoldSummary
from tsflow.pipeline.horizon import FutureRegressors, asked_horizon
from tsflow.pipeline.scenarios import Scenario
from tsflow.pipeline.training import gather_training_data
from tsflow.scoring.scorer import Scorer
from tsflow.transforms.base import Transform
from tsflow.transforms.registry import parse_transform

if TYPE_CHECKING:
    from pandas import DataFrame

    from tsflow.pipeline.given import GivenCandidate


class Study:
    """The series, models, folds and look ahead of one run. With a `chosen` model, its look ahead alone."""

    def __init__(
        self,
        asked: Experiment,
        dataset: Dataset,
        chosen: ChosenModel | None = None,
        frame: "DataFrame | None" = None,
    ) -> None:
        self.asked, self.dataset = asked, dataset
        panel = dataset.panel
        self.horizon = asked_horizon(asked.forecast, asked.validation.gap, panel)  # None: no fit on all data
        patience = self.horizon or default_horizon(asked.validation, panel, None)
        self._ended = has_ended(panel, patience, not dataset.shared_future)
        self.validation = self._resolved_validation(panel)
        self._by_date = self.validation.align == "date"
        self.hierarchy: Hierarchy | None = None
        if asked.hierarchy:
            panel, self.hierarchy = add_aggregates(panel, asked.hierarchy, self._ended)
            self._ended = self.hierarchy.of_totals(self._ended)
        shared = *_clock_transforms(panel.calendar), *shared_transforms(asked, dataset)
        self._every_candidate = list_candidates(asked, shared, panel)
        self.candidates = self._every_candidate.only(chosen.model) if chosen else self._every_candidate
        self._settle_horizon(panel)
        self._gather_data(panel)
        self.scenarios = self._scenarios()
        self.backtest, self.fold_summary = (None, FoldSummary()) if chosen else self._folds()
        self.look_ahead = None if self.horizon is None else self._look_ahead(chosen)
        self.event_scopes = {
            name: event_scope(name, self.events, self.observed, self.training)
            for name in (() if chosen else asked.events)
        }
        self.rank_by = self.fold_summary.rank_by(asked.rank_by) if self.backtest else asked.rank_by or "mape"
        self.given = self._given(frame)

    def _resolved_validation(self, panel: Panel) -> ValidationOptions:
        asked, options, ended = self.asked, self.asked.validation, self._ended
        shares_dates = asked.hierarchy or options.cutoffs or ended.mean() <= 0.5
        align = options.align or ("date" if shares_dates else "end")
        events = place_events(asked.events, panel.calendar)
        has_mask = any(event.treat == "mask" and event.first < event.stop for event in events)
        options, among = options.model_copy(update={"align": align}), ~ended if align == "date" else None
        panel = masked(panel, events)
        self.collapses = find_collapses(panel) if align == "date" else None
        return resolve_validation(options, panel, self.horizon, among, has_mask, self.collapses)

    def _settle_horizon(self, panel: Panel) -> None:
        """By default it is a fold's, or as far as the regressors reach."""
        gap, usual, by_date = self.validation.gap, self.validation.horizon, self._by_date
        assert isinstance(usual, int)
        self._missed = (panel.end - panel.ends) * by_date  # from each series' end to where its horizon starts
        self.future = FutureRegressors(panel, self._missed, ~(self._ended & by_date), self.candidates)
        if self.horizon is None and self.asked.forecast.enabled:
            given = self.future.reach() - gap
            self.horizon = min(usual, given) if given > 0 else usual
        self.periods_ahead, self._held_out = gap + self.horizon if self.horizon else 0, gap + usual
        if self.periods_ahead:
            self.future.check(self.periods_ahead)

    def _gather_data(self, panel: Panel) -> None:
        """What was observed and what fits may see, on a calendar that reaches past every forecast."""
        asked, calendar = self.asked, panel.calendar
        end = panel.end + max(self.periods_ahead, self._held_out)
        self.observed = replace(panel, calendar=calendar.extended(end))
        self.events = place_events(asked.events, self.observed.calendar)
        self.training = gather_training_data(asked, self.observed, self.events)
        if self.hierarchy:
            estimated = with_estimated_totals(self.training.panel, self.hierarchy, self._ended)
            self.training = replace(self.training, panel=estimated)
        mistakes = [
            *model_mistakes(self.candidates, self.training, end - panel.end),
            *total_mistakes(asked.forecast, calendar),
        ]
        if mistakes:
            raise InputErrors(mistakes)
        self.is_short = is_short(self.training.panel, self._held_out)
        self.states = series_states(panel, self._ended, self.is_short)

    def _folds(self) -> tuple[Scope | None, FoldSummary]:
        """No backtest where the data is too short for any, and the config asks for no particular folds."""
        asked, panel = self.asked.validation, self.training.panel
        is_placed = asked.horizon or asked.folds or asked.initial or asked.cutoffs or asked.test_folds
        is_optional = self.periods_ahead and not is_placed
        if is_optional and self.is_short.all():
            return None, FoldSummary()
        needs_errors = self.asked.forecast.intervals != "model" or self.candidates.learns_weights()
        schedule = make_schedule(self.validation, panel, needs_errors)
        size = shard_size(schedule.backs.size * schedule.horizon + self.periods_ahead)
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

    def _look_ahead(self, chosen: ChosenModel | None) -> Scope:
        anchor = self.observed.end if self._by_date and self.periods_ahead else None
        size = self.backtest.shard_size if self.backtest else shard_size(self.periods_ahead)
        schedule, size = (
            Schedule.look_ahead(self.periods_ahead, anchor),
            chosen.shard_size if chosen else size,
        )
        left_out = self._ended if anchor else None
        return Scope(
            " ahead", self.training, schedule, size, bool(self.hierarchy), left_out, self._what_ifs()
        )

    def _given(self, frame: "DataFrame | None") -> dict[str, "GivenCandidate"]:
        listed = {label: one for label, one in self.candidates.listed.items() if isinstance(one, Given)}
        if not listed:
            return {}
        from tsflow.pipeline.given import GivenCandidate

        place = self.dataset, frame, self.hierarchy, self.backtest, self.look_ahead
        given = {label: GivenCandidate(label, options, *place) for label, options in listed.items()}
        signed = self._may_be_chosen
        if self.periods_ahead and all(label in given and not given[label].has_future for label in signed):
            problem = f"{signed[0]} lacks values for some of the {self.periods_ahead} periods ahead."
            raise InputError(problem, "Add them, or forecast with a model.", key="models")
        if all(label in given and given[label].is_partial for label in self.candidates.listed):
            raise InputError(
                "no candidate covers every point of the backtest.", "List a model too.", key="models"
            )
        return given

    def _scenarios(self) -> list[Scenario]:
        asked, panel = self.asked, self.dataset.panel
        wanted = {
            "scenarios": asked.scenarios,
            "forecast.totals": asked.forecast.totals,
            "forecast.explain": asked.forecast.explain,
        }
        if not self.periods_ahead and (key := next((key for key, value in wanted.items() if value), None)):
            raise InputError(
                "there is no look ahead.", "Remove this, or forecast at least one period.", key=key
            )
        if not asked.scenarios:
            return []
        missed, is_live = self._missed[self.is_own], ~self._ended[self.is_own]
        longest = self.periods_ahead + int(missed[is_live].max(initial=0))
        leads = np.arange(1, max(panel.future.shape[1], longest) + 1) - missed[:, None]
        is_ahead = (leads > 0) & (leads <= self.periods_ahead)
        scenarios = [Scenario(name, one, self.dataset, is_ahead) for name, one in asked.scenarios.items()]
        for scenario in scenarios:
            scenario.check(self.candidates, self._may_be_chosen)
        return scenarios

    @property
    def _may_be_chosen(self) -> list[str]:
        """The models that forecast.csv may come to hold."""
        return [self.asked.forecast.model] if self.asked.forecast.model else list(self.candidates.listed)

    def _what_ifs(self) -> WhatIfs | None:
        panels = [replace(self.dataset.panel, future=scenario.future) for scenario in self.scenarios]
        if options := self.asked.hierarchy:
            panels = [add_aggregates(panel, options, self._ended[self.is_own])[0] for panel in panels]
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
        asked, explain = self.asked, self.asked.forecast.explain
        has_drivers = bool(self.observed.regressor_names or asked.holidays or asked.events)
        return self.periods_ahead > 0 and (has_drivers if explain is None else explain)

    @property
    def has_mask(self) -> bool:
        return self.observed.mask is not None or any(event.treat == "mask" for event in self.events)

    @cached_property
    def loan(self) -> Loan:
        return lend(self.training.panel, ~self.is_short & self.is_own, max(self.periods_ahead, 1))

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
        metrics, every = (*self.asked.metrics, self.rank_by), self._every_candidate
        has_sigma = "qlike" in metrics or any(map(every.has_volatility, every.listed))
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
                "models": self._every_candidate.listed,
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
