"""A config met with its data: every default resolved and every check made, before anything is fitted."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from tsflow.config.experiment import Experiment
from tsflow.config.loading import Config
from tsflow.core.arrays import Floats, Ints
from tsflow.core.errors import InputError, InputErrors, listing, suggest
from tsflow.core.panel import Panel
from tsflow.data.dataset import Dataset
from tsflow.engine.step import digest
from tsflow.evaluation.cases import Material
from tsflow.evaluation.folds import LEAST_TRAINING, make_schedule, resolve_validation
from tsflow.evaluation.hierarchy import Hierarchy, add_aggregates
from tsflow.pipeline.events import Event, event_columns, event_scope, masked, place_events
from tsflow.pipeline.lineup import Lineup, check_models, final_horizon, line_up
from tsflow.pipeline.shards import Scope, name_hashes
from tsflow.transforms.base import Transform
from tsflow.transforms.registry import parse_transform

DETAILED_SERIES = 1000
SCALED_METRICS = ("mase", "rmsse", "msis")


@dataclass(frozen=True)
class Survey:
    """What the folds hold, over all shards."""

    counts: Counter[str]  # of scored points: all, and those that MAPE and the scaled metrics can take
    left_out: list[str]
    has_small_actual: bool
    cutoffs: Ints
    points_digest: str
    scales_digest: str


@dataclass(frozen=True)
class Study:
    config: Config
    experiment: Experiment  # resolved
    dataset: Dataset
    observed: Panel  # as read, with a hierarchy's aggregates
    hierarchy: Hierarchy | None
    lineup: Lineup
    transforms: tuple[Transform, ...]
    scope: Scope
    events: dict[Event, Scope | None]
    survey: Survey
    warnings: list[str]

    @property
    def rank_by(self) -> str:
        assert self.experiment.rank_by
        return self.experiment.rank_by

    @cached_property
    def data_digest(self) -> str:
        return data_digest(self.dataset.panel)

    @cached_property
    def folds(self) -> list[dict[str, Any]]:
        """Each fold's times; under `align: end`, those of the series that ends last."""
        schedule, panel = self.scope.schedule, self.scope.material.panel
        end, label = int((panel.starts + panel.lengths).max()), panel.calendar.label
        return [
            {
                "fold": fold + 1,
                "cutoff": label(end - back - 1),
                "first": label(end - back + schedule.gap),
                "last": label(min(end - back + schedule.gap + schedule.horizon, end) - 1),
                "test": fold >= schedule.fold_count - self.experiment.validation.test_folds,
            }
            for fold, back in enumerate(schedule.backs[schedule.folds >= 0].tolist())
            if back < end
        ]

    def describe(self) -> list[str]:
        """Everything that was inferred, in a few lines."""
        validation, folds, ahead = self.experiment.validation, self.folds, self.scope.schedule.final_horizon
        cutoffs = [fold["cutoff"] for fold in folds]
        placed = (
            "from each series' end"
            if validation.align == "end"
            else f"cut at {', '.join(cutoffs) if len(folds) < 4 else f'{cutoffs[0]} ... {cutoffs[-1]}'}"
        )
        return [
            *self.dataset.reading,
            f"Validation: {len(folds):,} {validation.scheme} fold{'s' * (len(folds) > 1)} of {validation.horizon}, {placed}.",
            f"Ranked by {self.rank_by.upper()}; MASE at lag {validation.mase_period}; "
            + (f"forecast {ahead} ahead." if ahead else "no look ahead."),
        ]


def data_digest(panel: Panel) -> str:
    columns = panel.regressor_names, panel.regressors, panel.future, panel.past_names, panel.past
    return digest(panel.names, panel.values, panel.offsets, panel.starts, panel.calendar.times, *columns)


def shared_transforms(experiment: Experiment, dataset: Dataset) -> tuple[Transform, ...]:
    """Upward resampling interpolates inside each fold, so that it cannot look past a cutoff."""
    first = [parse_transform({"impute": {"method": dataset.interpolation}})] if dataset.interpolation else []
    return (*first, *experiment.transforms)


def prepare(config: Config, dataset: Dataset) -> Study:
    experiment, observed, hierarchy = config.experiment, dataset.panel, None
    validation, warnings = resolve_validation(experiment.validation, observed), list(dataset.warnings)
    assert isinstance(validation.horizon, int) and validation.mase_period
    if experiment.hierarchy:
        ends = observed.starts + observed.lengths
        if early := [observed.names[i] for i in np.flatnonzero(ends < ends.max())]:
            warnings.append(f"These series end early, and add nothing to later totals: {listing(early)}.")
        observed, hierarchy = add_aggregates(observed, dataset.ids, experiment.hierarchy)
    treats = {event.treat for event in experiment.events.values()}
    lineup = line_up(
        experiment.models,
        observed,
        bool(observed.regressor_names or experiment.holidays or treats & {"pulse", "step"}),
    )
    forecast = experiment.forecast
    ahead = (
        final_horizon(lineup, observed, forecast.horizon, validation.horizon) if forecast.enabled else None
    )
    schedule = make_schedule(validation, observed, forecast.intervals != "model", ahead)
    reach = max(ahead or 0, validation.gap + validation.horizon)
    observed = replace(
        observed, calendar=observed.calendar.extended(int((observed.starts + observed.lengths).max()) + reach)
    )
    events = place_events(experiment.events, observed.calendar)
    material = _material(experiment, observed, events)
    transforms = shared_transforms(experiment, dataset)
    if mistakes := list(check_models(lineup, transforms, material.panel, list(material.calendar_columns))):
        raise InputErrors(mistakes)
    if forecast.model is not None and forecast.model not in lineup.listed:
        raise InputError(
            f"{forecast.model!r} does not run on this data.",
            suggest(forecast.model, lineup.listed),
            key="forecast.model",
        )
    scope = Scope("", material, schedule, validation.mase_period, hierarchy is not None)
    survey = _survey(scope, validation.test_folds)
    scopes = {event: event_scope(event, events, observed, material) for event in events}
    rank_by = _rank_by(experiment, survey, warnings)
    warnings += [
        *_remarks(survey, lineup, material),
        *(
            f"The event {event.name!r} is not measured: it needs actuals, and {LEAST_TRAINING} points before it."
            for event, scope in scopes.items()
            if scope is None
        ),
    ]
    intervals = forecast.intervals or (
        None if any(map(lineup.has_volatility, lineup.listed)) else "calibrated"
    )
    resolved = {
        "dataset": dataset.options,
        "resample": dataset.resample,
        "models": lineup.listed,
        "validation": validation,
        "rank_by": rank_by,
        "forecast": forecast.model_copy(update={"horizon": ahead, "intervals": intervals}),
    }
    return Study(
        config,
        experiment.model_copy(update=resolved),
        dataset,
        observed,
        hierarchy,
        lineup,
        transforms,
        scope,
        scopes,
        survey,
        warnings,
    )


def _material(experiment: Experiment, observed: Panel, events: Sequence[Event]) -> Material:
    columns: dict[str, Floats] = {}
    if experiment.holidays:
        from tsflow.data.holidays import holiday_columns

        columns = holiday_columns(experiment.holidays, observed.calendar)
    taken = {*observed.regressor_names, *observed.past_names}
    columns = {
        f"{name}_{experiment.holidays}" if name in taken else name: column for name, column in columns.items()
    }
    for name, column in event_columns(events, observed.calendar).items():
        if name in taken or name in columns:
            raise InputError("a regressor has this name already.", "Rename the event.", key=f"events.{name}")
        columns[name] = column
    panel = masked(observed, events)
    if (
        panel is not observed
        and (empty := np.flatnonzero(np.isnan(np.fmax.reduceat(panel.values, panel.offsets[:-1])))).size
    ):
        problem = f"the masks hide all of series {listing([panel.names[i] for i in empty])}."
        raise InputError(
            problem, "Shorten the event, or leave the series out with dataset.where.", key="events"
        )
    hashes = name_hashes(panel.names)
    is_sampled = hashes <= np.partition(hashes, last := min(DETAILED_SERIES, hashes.size) - 1)[last]
    seeds = hashes.view(np.int64) ^ int(digest(experiment.seed)[:8], 16)
    return Material(panel, columns, seeds, is_sampled | (experiment.details == "all"))


def _survey(scope: Scope, test_folds: int) -> Survey:
    counts: Counter[str] = Counter()
    left_out, cutoffs, points, scales, has_small_actual = [], [], [], [], False
    for shard in scope.shards:
        _, layout, truth = shard.loaded
        assert shard.parts and shard.effort  # worked out now, while the shard is in memory
        actual, scale, times = truth.points["actual"], truth.points["abs_scale"], layout.panel.calendar.times
        chooses = layout.origins.fold[truth.origin] < scope.schedule.fold_count - test_folds
        counts.update(
            all=actual.size,
            chosen=int(chooses.sum()),
            mape=np.count_nonzero(actual),
            scaled=np.count_nonzero(scale),
        )
        counts.update(
            chosen_mape=np.count_nonzero(actual[chooses]), chosen_scaled=np.count_nonzero(scale[chooses])
        )
        left_out += [layout.panel.names[i] for i in layout.left_out]
        has_small_actual = has_small_actual or truth.has_small_actual(chooses)
        cutoffs.append(np.unique(layout.cutoffs[layout.origins.fold >= 0]))
        dates = layout.cutoffs[truth.origin]
        points.append(
            digest(layout.panel.names, truth.series, times[dates], times[dates + truth.lead], actual, chooses)
        )
        scales.append(digest(scale))
    if not counts["chosen"]:
        longest = int(scope.material.panel.lengths.max())
        problem = f"no fold has {LEAST_TRAINING} training points and an actual to score; the longest series has {longest} points."
        raise InputError(problem, "Use a shorter horizon, or more data.", key="validation")
    return Survey(
        counts, left_out, has_small_actual, np.concatenate(cutoffs), digest(*points), digest(*scales)
    )


def _rank_by(experiment: Experiment, survey: Survey, warnings: list[str]) -> str:
    name = experiment.rank_by or ("rmsse" if survey.has_small_actual else "mape")
    needs = (
        "chosen_scaled"
        if name in SCALED_METRICS
        else "chosen_mape"
        if name in ("mape", "wape", "bias")
        else "chosen"
    )
    if survey.counts[needs]:
        return name
    warnings.append(f"{name.upper()} has a zero denominator at every point, so models are ranked by RMSE.")
    return "rmse"


def _remarks(survey: Survey, lineup: Lineup, material: Material) -> list[str]:
    remarks, total = [], survey.counts["all"]
    if survey.left_out:
        count = len(survey.left_out)
        remarks.append(
            f"{count:,} series left a fold with under {LEAST_TRAINING} training points, for all models: {listing(survey.left_out)}."
        )
    if zeros := total - survey.counts["mape"]:
        remarks.append(f"MAPE leaves out {zeros:,} of {total:,} points, whose actual is zero.")
    if unscaled := total - survey.counts["scaled"]:
        remarks.append(
            f"MASE and RMSSE leave out {unscaled:,} of {total:,} points, whose training part has a zero scale."
        )
    parts = [part for model in lineup.fitted.values() for part in model.parts()]
    for names, is_used in (
        (
            [*material.panel.regressor_names, *material.calendar_columns],
            any(part.takes_regressors for part in parts),
        ),
        (material.panel.past_names, any(part.takes_past for part in parts)),
    ):
        if names and not is_used:
            remarks.append(
                f"No model in this run takes {listing(names)}. `tsflow models` shows which types do."
            )
    return remarks
