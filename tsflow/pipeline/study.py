"""A config met with its data: every default resolved and every check made, before anything is fitted."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from tsflow.backtest.events import event_scope, place_events
from tsflow.backtest.folds import LEAST_TRAINING, Schedule, make_schedule, resolve_validation
from tsflow.backtest.impact import MOST_PERIODS
from tsflow.backtest.shards import Scope, shard_size
from tsflow.combine.hierarchy import Hierarchy, add_aggregates
from tsflow.config.experiment import Experiment
from tsflow.core.arrays import Ints
from tsflow.core.calendar import Calendar
from tsflow.core.errors import InputErrors
from tsflow.core.frequency import HOUR
from tsflow.core.notices import Notice
from tsflow.data.dataset import Dataset
from tsflow.pipeline.candidates import list_candidates
from tsflow.pipeline.checks import final_horizon, model_mistakes, unused_regressors
from tsflow.pipeline.fold_summary import FoldSummary
from tsflow.pipeline.training import gather_training_data
from tsflow.scoring.scorer import Scorer
from tsflow.transforms.base import Transform
from tsflow.transforms.registry import parse_transform


class Study:
    """The series, models, folds and look ahead of one run."""

    def __init__(self, asked: Experiment, dataset: Dataset) -> None:
        self.asked, self.dataset = asked, dataset
        panel = dataset.panel
        self.validation = resolve_validation(asked.validation, panel)
        self.hierarchy: Hierarchy | None = None
        if asked.hierarchy:
            panel, self.hierarchy = add_aggregates(panel, asked.hierarchy)
        self.candidates = list_candidates(
            asked, (*_clock_transforms(panel.calendar), *shared_transforms(asked, dataset)), panel
        )

        self.horizon = final_horizon(asked.forecast, self.validation, self.candidates, panel)
        needs_errors = asked.forecast.intervals != "model" or self.candidates.learns_weights()
        self.schedule = make_schedule(self.validation, panel, needs_errors)
        reach = max(self.horizon or 0, self.schedule.gap + self.schedule.horizon)
        self.observed = replace(panel, calendar=panel.calendar.extended(panel.end + reach))  # without masks
        self.events = place_events(asked.events, self.observed.calendar)
        self.training = gather_training_data(asked, self.observed, self.events)
        if mistakes := list(model_mistakes(self.candidates, self.training)):
            raise InputErrors(mistakes)

        ahead = None if self.horizon is None else Schedule.look_ahead(self.horizon)
        size, reconciles = shard_size(self.schedule, ahead), self.hierarchy is not None
        self.backtest = Scope("", self.training, self.schedule, size, reconciles)
        self.look_ahead = Scope(" ahead", self.training, ahead, size, reconciles) if ahead else None
        self.event_scopes = {
            event.name: event_scope(event, self.events, self.observed, self.training) for event in self.events
        }
        self.fold_summary = FoldSummary.of(self.backtest)
        self.rank_by = self.fold_summary.rank_by(asked.rank_by)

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
        has_sigma = "qlike" in metrics or any(map(self.candidates.has_volatility, self.candidates.listed))
        return Scorer(self.asked.forecast, metrics, has_sigma, int(self.levels.max()) + 1)

    @cached_property
    def experiment(self) -> Experiment:
        """With every default and inference filled in."""
        intervals = (
            "calibrated"
            if all(map(self.is_calibrated, self.candidates.listed))
            else self.asked.forecast.intervals
        )
        forecast = self.asked.forecast.model_copy(update={"horizon": self.horizon, "intervals": intervals})
        return self.asked.model_copy(
            update={
                "dataset": self.dataset.options,
                "resample": self.dataset.resample,
                "models": self.candidates.listed,
                "validation": self.validation,
                "rank_by": self.rank_by,
                "forecast": forecast,
            }
        )

    @cached_property
    def folds(self) -> list[dict[str, Any]]:
        """Each fold's times; under `align: end`, those of the series that ends last."""
        schedule, end, label = self.schedule, self.observed.end, self.observed.calendar.label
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

    def describe(self) -> list[str]:
        """Everything that was inferred, in a few lines."""
        validation, cutoffs = self.validation, [fold["cutoff"] for fold in self.folds]
        folds = f"{len(cutoffs):,} {validation.scheme} {'fold' if len(cutoffs) == 1 else 'folds'}"
        placed = (
            f"cut at {', '.join(cutoffs)}" if len(cutoffs) < 4 else f"cut from {cutoffs[0]} to {cutoffs[-1]}"
        )
        if validation.align == "end":
            placed = "back from each series' end"
        ahead = f"forecast {self.horizon} ahead" if self.horizon else "no look ahead"
        return [
            *self.dataset.reading,
            f"Validation: {folds} of {validation.horizon}, {placed}.",
            f"Ranked by {self.rank_by.upper()}; MASE at lag {validation.mase_period}; {ahead}.",
        ]

    def warnings(self) -> Iterator[Notice]:
        yield from self.dataset.warnings
        panel = self.dataset.panel
        if self.hierarchy and (
            early := [panel.names[series] for series in np.flatnonzero(panel.ends < panel.end)]
        ):
            yield Notice(
                "ended", "These series end early, and add nothing to later totals: {series}.", series=early
            )
        yield from self.fold_summary.warnings(self.asked.rank_by)
        if unused := unused_regressors(self.candidates, self.training):
            template = "No model in this run takes {columns}. `tsflow models` shows which types do."
            yield Notice("unused_regressors", template, columns=unused)
        for name, scope in self.event_scopes.items():
            if scope is None:
                template = (
                    "The event {event!r} is not measured: that takes {least} points before it, "
                    "and from 1 to {most:,} in it."
                )
                yield Notice(
                    "event_not_measured", template, event=name, least=LEAST_TRAINING, most=MOST_PERIODS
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
