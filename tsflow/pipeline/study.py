"""A config met with its data: every default resolved and every check made, before anything is fitted."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from tsflow.backtest.defaults import default_horizon, resolve_validation
from tsflow.backtest.events import event_scope, masked, place_events
from tsflow.backtest.folds import Schedule, make_schedule
from tsflow.backtest.impact import MOST_PERIODS
from tsflow.backtest.life import ENDED, LATE, LEAST_TRAINING, NEW, STATES, has_ended, is_short, series_states
from tsflow.backtest.options import ValidationOptions
from tsflow.backtest.shards import Scope, shard_size
from tsflow.combine.borrowing import Loan, lend
from tsflow.combine.hierarchy import Hierarchy, add_aggregates, with_estimated_totals
from tsflow.config.experiment import Experiment
from tsflow.core.arrays import Bools, Ints
from tsflow.core.calendar import Calendar
from tsflow.core.errors import InputError, InputErrors
from tsflow.core.frequency import HOUR
from tsflow.core.notices import Notice
from tsflow.core.panel import Panel
from tsflow.data.dataset import Dataset
from tsflow.pipeline.candidates import list_candidates
from tsflow.pipeline.checks import model_mistakes, unused_regressors
from tsflow.pipeline.fold_summary import FoldSummary
from tsflow.pipeline.horizon import FutureRegressors, asked_horizon
from tsflow.pipeline.taught import Taught
from tsflow.pipeline.training import gather_training_data
from tsflow.scoring.scorer import Scorer
from tsflow.transforms.base import Transform
from tsflow.transforms.registry import parse_transform


class Study:
    """The series, models, folds and look ahead of one run. With `taught`, its model's look ahead alone."""

    def __init__(self, asked: Experiment, dataset: Dataset, taught: Taught | None = None) -> None:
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
        shared = *_clock_transforms(panel.calendar), *shared_transforms(asked, dataset)
        self.candidates = list_candidates(asked, shared, panel)
        self._has_volatility = any(map(self.candidates.has_volatility, self.candidates.listed))
        self._listed = self.candidates.listed
        if taught:
            self.candidates = self.candidates.only(taught.model)

        assert isinstance(self.validation.horizon, int)
        self._future = FutureRegressors(
            panel, (panel.end - panel.ends) * by_date, ~(ended & by_date), self.candidates
        )
        if self.horizon is None and asked.forecast.enabled:
            given = self._future.reach() - gap
            self.horizon = min(self.validation.horizon, given) if given > 0 else self.validation.horizon
        self.steps = gap + self.horizon if self.horizon else 0  # of the look ahead
        if self.steps:
            self._future.check(self.steps)
        held_out = gap + self.validation.horizon
        self.observed = replace(
            panel, calendar=panel.calendar.extended(panel.end + max(self.steps, held_out))
        )
        self.events = place_events(asked.events, self.observed.calendar)
        self.training = gather_training_data(asked, self.observed, self.events)
        if self.hierarchy:
            estimated = with_estimated_totals(self.training.panel, self.hierarchy, ended)
            self.training = replace(self.training, panel=estimated)
        if mistakes := list(model_mistakes(self.candidates, self.training)):
            raise InputErrors(mistakes)
        self.is_short = is_short(self.training.panel, held_out)
        self.states = series_states(panel, ended, self.is_short)

        ahead = Schedule.look_ahead(self.steps, panel.end if by_date and self.steps else None)
        self.backtest, self.fold_summary = (None, FoldSummary()) if taught else self._folds(ahead)
        size = (
            self.backtest.shard_size
            if self.backtest
            else taught.shard_size
            if taught
            else shard_size(self.steps)
        )
        self.look_ahead = None
        if self.horizon is not None:
            left_out = ended if ahead.anchor else None
            self.look_ahead = Scope(" ahead", self.training, ahead, size, bool(self.hierarchy), left_out)
        self.event_scopes = {
            name: event_scope(name, self.events, self.observed, self.training)
            for name in asked.events
            if not taught
        }
        self.rank_by = self.fold_summary.rank_by(asked.rank_by) if self.backtest else asked.rank_by or "mape"

    def _resolved_validation(self, panel: Panel, ended: Bools) -> ValidationOptions:
        asked, options = self.asked, self.asked.validation
        shares_dates = asked.hierarchy or options.cutoffs or ended.mean() <= 0.5
        align = options.align or ("date" if shares_dates else "end")
        events = place_events(asked.events, panel.calendar)
        has_mask = any(event.treat == "mask" and event.first < event.stop for event in events)
        options, among = options.model_copy(update={"align": align}), ~ended if align == "date" else None
        return resolve_validation(options, masked(panel, events), self.horizon, among, has_mask)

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

    @cached_property
    def loan(self) -> Loan:
        return lend(
            self.training.panel, ~self.is_short & (self.levels == self.levels.max()), max(self.steps, 1)
        )

    def is_calibrated(self, label: str) -> bool:
        intervals = self.asked.forecast.intervals
        return intervals == "calibrated" if intervals else not self.candidates.has_volatility(label)

    @cached_property
    def levels(self) -> Ints:
        """Each series' level in the hierarchy."""
        return self.hierarchy.level if self.hierarchy else np.zeros(len(self.observed), np.int64)

    @cached_property
    def scorer(self) -> Scorer:
        metrics = (*self.asked.metrics, self.rank_by)
        has_sigma = "qlike" in metrics or self._has_volatility
        return Scorer(self.asked.forecast, metrics, has_sigma, int(self.levels.max()) + 1)

    @cached_property
    def experiment(self) -> Experiment:
        """With every default and inference filled in."""
        intervals = self.asked.forecast.intervals or (None if self._has_volatility else "calibrated")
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

    @cached_property
    def folds(self) -> list[dict[str, Any]]:
        """Each fold's times; under `align: end`, those of the series that ends last."""
        if self.backtest is None:
            return []
        schedule, end, label = self.backtest.schedule, self.observed.end, self.observed.calendar.label
        return [
            {
                "fold": fold + 1,
                "cutoff": label(end - back - 1),
                "first": label(end - back + schedule.gap),
                "last": label(min(end - back + schedule.gap + schedule.horizon, end) - 1),
                "test": fold >= schedule.choosing_folds,
            }
            for fold, back in enumerate(schedule.backs[schedule.folds >= 0].tolist())
        ]

    @cached_property
    def state_counts(self) -> dict[str, int]:
        """Of the data's own series."""
        counts = np.bincount(self.states[self.levels == self.levels.max()], minlength=len(STATES))
        return dict(zip(STATES, counts.tolist(), strict=True))

    def describe(self) -> list[str]:
        """Everything that was inferred, in a few lines."""
        lines, validation = list(self.dataset.reading), self.validation
        if self.state_counts["active"] < len(self.dataset.panel) > 1:
            lines.append(
                f"Series: {', '.join(f'{n:,} {state}' for state, n in self.state_counts.items() if n)}."
            )
        ahead = f"forecast {self.steps} ahead" if self.steps else "no look ahead"
        if not (cutoffs := [fold["cutoff"] for fold in self.folds]):
            return [*lines, f"No backtest; {ahead}."]
        folds = f"{len(cutoffs):,} {validation.scheme} {'fold' if len(cutoffs) == 1 else 'folds'}"
        placed = (
            f"cut at {', '.join(cutoffs)}" if len(cutoffs) < 4 else f"cut from {cutoffs[0]} to {cutoffs[-1]}"
        )
        if validation.align == "end":
            placed = "back from each series' end"
        elif validation.cutoffs and not self.asked.validation.cutoffs:
            placed += ", where there are actuals to score"
        return [
            *lines,
            f"Validation: {folds} of {validation.horizon}, {placed}.",
            f"Ranked by {self.rank_by.upper()}; MASE at lag {validation.mase_period}; {ahead}.",
        ]

    def warnings(self) -> Iterator[Notice]:
        yield from self.dataset.warnings
        yield from (states := list(self._state_warnings()))
        named = {name for notice in states if notice.kind == "new" for name in notice.values["series"]}
        if self.steps:
            yield from self._future.warnings(self.steps)
        if self.backtest:
            yield from self.fold_summary.warnings(self.asked.rank_by, named)
            if (judged := self.backtest.schedule.horizon) < (
                self.horizon or 0
            ) and not self.asked.validation.horizon:
                template = (
                    "The data allows folds of only {judged}, so the rest of {horizon} ahead is untested."
                )
                yield Notice("short_folds", template, judged=judged, horizon=self.horizon)
        if unused := unused_regressors(self.candidates, self.training):
            template = "No model in this run takes {columns}. `tsflow models` shows which types do."
            yield Notice("unused_regressors", template, columns=unused)
        for name, scope in self.event_scopes.items():
            is_planned = name in self.training.calendar_columns and all(
                one.first >= self.observed.end for one in self.events if one.name == name
            )
            if scope is None and not is_planned:
                template = (
                    "The event {event!r} is not measured: that takes {least} points before it, "
                    "and from 1 to {most:,} in it."
                )
                yield Notice(
                    "event_not_measured", template, event=name, least=LEAST_TRAINING, most=MOST_PERIODS
                )

    def _state_warnings(self) -> Iterator[Notice]:
        if not self.steps or len(self.dataset.panel) == 1:
            return
        if self.validation.align == "end":
            if not self.asked.validation.align:
                yield Notice(
                    "own_ends",
                    "Most series have ended, so each is tested and forecast from its own end. To forecast "
                    "only the live ones, from the data's last time, set validation.align: date.",
                )
            return
        templates = {
            ENDED: "{count:,} series ended, with no forecast: {series}.",
            LATE: "{count:,} series reported late, and the forecast covers the missing periods: {series}.",
            NEW: "{count:,} new series, with under {least} training points in any fold, and intervals from "
            "the others: {series}.",
        }
        for state, template in templates.items():
            named = np.flatnonzero((self.states == state) & (self.levels == self.levels.max()))
            if named.size and (state != NEW or self.backtest):
                names = [self.observed.names[series] for series in named.tolist()]
                yield Notice(STATES[state], template, count=len(names), series=names, least=LEAST_TRAINING)


def _clock_transforms(calendar: Calendar) -> list[Transform]:
    follows_changes = (
        calendar.timezone not in (None, "UTC") and not calendar.skips and HOUR % calendar.step.length == 0
    )
    return [parse_transform("wall_clock")] if follows_changes and calendar.periods else []


def shared_transforms(experiment: Experiment, dataset: Dataset) -> tuple[Transform, ...]:
    """Upward resampling interpolates inside each fold, so that it cannot look past a cutoff."""
    first = [parse_transform({"impute": {"method": dataset.interpolation}})] if dataset.interpolation else []
    return (*first, *experiment.transforms)
