"""Puts a model together with what its shared options ask for: regressors, transforms and second stages."""

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from tsflow.core.arrays import Floats
from tsflow.core.context import Context
from tsflow.core.errors import FitError, attempt
from tsflow.core.forecast import Forecast
from tsflow.models.base import Case, Fitted, Model, Summary
from tsflow.models.plausibility import check_plausible
from tsflow.stats.means import varying_columns
from tsflow.transforms.base import Transform
from tsflow.transforms.chain import Chain, Layers, plain_chain, regressing_chain, run_chain
from tsflow.transforms.registry import describe_transform


class Prepared(NamedTuple):
    """A series on its way to the bare method."""

    given: Case
    layers: Layers
    y: Floats  # transformed, from its first value on
    context: Context
    lost: int  # leading points that the transforms left without a value
    columns: frozenset[str]  # the regressors that the bare method gets

    @property
    def case(self) -> Case:
        if not (self.context.regressor_names or self.context.past_names):
            return self.y, self.context
        return self.y, self.context.with_columns(self.columns)


@dataclass(frozen=True)
class Assembled:
    """A model with the transforms that run before it."""

    model: Model
    transforms: tuple[Transform, ...]  # those that the config names
    calendar_columns: frozenset[str]
    pulses: frozenset[str]  # the calendar columns that mark a passing event
    cleans: bool  # whether it gets the steps of `Model.clean`

    @property
    def kernels(self) -> tuple[str, ...]:
        return tuple(name for transform in self._chains[False] for name in transform.kernels)

    def fit(self, y: Floats, context: Context) -> Fitted:
        if not (self._has_wrappers or context.regressor_names or context.past_names):
            return self.model.fit(y, context)
        prepared = self._prepare(y, context, None)
        return self._finish(prepared, self.model.fit(*prepared.case), None)

    def fit_batch(self, cases: Sequence[Case]) -> Sequence[Fitted | Exception]:
        """Each case's fit, or the error that stopped it alone."""
        if not self.model.batched:
            return [attempt(self.fit, *case) for case in cases]
        return self._run_batch(cases, None)

    def apply_batch(self, fits: Sequence[Any], cases: Sequence[Case]) -> Sequence[Fitted | Exception]:
        """Refilter. What cannot be carried over to the new points is estimated again."""
        if self.model.batched:
            return self._run_batch(cases, fits)
        return [attempt(self._apply, fit, *case) for fit, case in zip(fits, cases, strict=True)]

    def refilters(self, fit: Fitted) -> bool:
        """Whether one more origin costs less than a fit."""
        base = fit.stages[0] if isinstance(fit, FittedAssembly) else fit
        return self.model.learns_across or type(base).apply is not Fitted.apply

    def _apply(self, fit: Fitted, y: Floats, context: Context) -> Fitted:
        try:
            return fit.apply(y, context)
        except FitError:
            return self.fit(y, context)

    def _run_batch(self, cases: Sequence[Case], earlier: Sequence[Any] | None) -> list[Fitted | Exception]:
        before = earlier or [None] * len(cases)
        results: list[Any] = [
            attempt(self._prepare, *case, old) for case, old in zip(cases, before, strict=True)
        ]
        if earlier and any(isinstance(result, FitError) for result in results):
            return self._run_batch(cases, None)
        ready = [i for i, result in enumerate(results) if not isinstance(result, Exception)]
        if not ready:
            return results
        batch = [results[i].case for i in ready]
        if earlier is None:
            bases: Any = attempt(self.model.fit_batch, batch)
        else:
            bases = attempt(self.model.apply_batch, [earlier[i].stages[0] for i in ready], batch)
        if isinstance(bases, Exception):
            bases = [bases] * len(ready)
        for i, base in zip(ready, bases, strict=True):
            has_failed = isinstance(base, Exception)
            results[i] = base if has_failed else attempt(self._finish, results[i], base, before[i])
        return results

    @cached_property
    def _has_wrappers(self) -> bool:
        model = self.model
        return bool(
            self.cleans or self.transforms or model.residuals or model.volatility or model.periods is not None
        )

    @cached_property
    def _is_regressed(self) -> bool:
        """Whether a transform takes out the regressors' effects."""
        return any(transform.takes_regressors for transform in self.transforms)

    @cached_property
    def _takes_regressors(self) -> bool:
        """Whether the bare method gets them. A learner may find more in them than a transform did."""
        return self.model.takes_regressors and (self.model.batched or not self._is_regressed)

    @cached_property
    def _chains(self) -> dict[bool, Chain]:
        """Every transform, by whether the bare method has regressors."""
        exempt = tuple(sorted(self.calendar_columns)) if self.model.regressors is None else None
        return {
            False: plain_chain(self.transforms, self.cleans, tuple(sorted(self.pulses))),
            True: regressing_chain(self.transforms, self.cleans, self.model.batched, exempt),
        }

    @cached_property
    def _labels(self) -> dict[int, str]:
        """Each transform's options as text, by its `id`."""
        transforms = (one for chain in self._chains.values() for one in chain)
        return {id(one): json.dumps(describe_transform(one)).replace('"', "") for one in transforms}

    def _prepare(self, y: Floats, context: Context, earlier: "FittedAssembly | None") -> Prepared:
        model, given = self.model, (y, context)
        if model.periods is not None:
            context = context._replace(periods=tuple(sorted({p for p in model.periods if p > 1})))
        if model.regressors is not None:
            context = context.with_columns(self._chosen_columns(context))
            if not model.regressors:
                context = context._replace(holidays=None, holiday_names=(), peers=None)
        chain = self._chains[self._takes_regressors and bool(context.regressor_names)]
        layers, y, context = run_chain(chain, y, context, earlier.prepared.layers if earlier else None)
        lost = earlier.prepared.lost if earlier and not model.batched else _first_observed(y)
        if math.isnan(y[lost]):
            raise FitError("The point that the model began with has been set aside since.")
        y, context = np.ascontiguousarray(y[lost:], np.float64), context.without_first(lost)
        columns = earlier.prepared.columns if earlier else self._informative_columns(y, context)
        return Prepared(given, layers, y, context, lost, columns)

    def _chosen_columns(self, context: Context) -> frozenset[str]:
        """A list picks among the data's columns. Holidays and events stay unless it is empty."""
        if not self.model.regressors:
            return frozenset()
        return self.calendar_columns.union(
            name
            for name in context.regressor_names + context.past_names
            if self.model.selects(context.sources.get(name, name))
        )

    def _informative_columns(self, y: Floats, context: Context) -> frozenset[str]:
        """A column that never moves in training, such as an event still to come, has no coefficient."""
        names: list[str] = []
        for takes, columns, values in (
            (self._takes_regressors, context.regressor_names, context.regressors),
            (self.model.takes_past, context.past_names, context.past),
        ):
            if takes and self.model.batched:  # a column that is constant in one series may tell in another
                names += columns
            elif takes and columns:
                names += compress(columns, varying_columns(values[: y.size].compress(~np.isnan(y), axis=0)))
        return frozenset(names)

    def _finish(self, prepared: Prepared, base: Fitted, earlier: "FittedAssembly | None") -> "FittedAssembly":
        y, context, stages = prepared.y, prepared.context, [base]
        if earlier:
            for stage in earlier.stages[1:]:
                stages.append(stage.over(stages[-1], y, context))
            return FittedAssembly(self, prepared, stages)
        if self.model.residuals:
            from tsflow.models.wrappers.residuals import fit_residuals

            second = replace(assemble_inner(self.model.residuals), calendar_columns=self.calendar_columns)
            stages.append(fit_residuals(stages[-1], second.fit, y, context))
        if self.model.volatility:
            from tsflow.models.wrappers.volatility import fit_volatility

            stages.append(fit_volatility(stages[-1], self.model.volatility, y, context))
        return FittedAssembly(self, prepared, stages)


class FittedAssembly(Fitted):
    """The one place that maps forecasts, fitted values and likelihoods back through the transforms."""

    def __init__(self, assembled: Assembled, prepared: Prepared, stages: list[Any]) -> None:
        self.assembled, self.prepared = assembled, prepared
        self.stages = stages  # the bare method's fit, then each second stage on top of the one before

    def forecast(self, horizon: int) -> Forecast:
        assembled, (given, layers, _, inner, _, columns) = self.assembled, self.prepared
        # `wall_clock` may add or drop a step.
        forecast = self.stages[-1].forecast(max(1, horizon + inner.horizon - given[1].horizon))
        for _, transform, y, context in reversed(layers.values()):
            forecast = transform.undo(forecast, y, context)
        if assembled.cleans:
            has_effects = any(layer.options.takes_regressors for layer in layers.values())
            check_plausible(forecast, *given, has_effects or bool(columns) or assembled.model.learns_across)
        return forecast

    def fitted_values(self) -> Floats | None:
        fitted = self.stages[-1].fitted_values()
        return None if fitted is None else self._undone(fitted, lambda options: True)

    def residuals(self, y: Floats) -> Floats | None:
        errors = self.stages[-1].residuals(self.prepared.y)
        return None if errors is None else self._undone(errors, lambda options: options.keeps_values)

    def _undone(self, values: Floats, counts: Callable[[Transform], bool]) -> Floats:
        values = np.concatenate((np.full(self.prepared.lost, np.nan), values))
        for options, transform, y, context in reversed(self.prepared.layers.values()):
            values = transform.undo_fitted(values, y, context) if counts(options) else values
        return values

    def std_errors(self) -> dict[str, float]:
        return self.stages[-1].std_errors()

    def apply(self, y: Floats, context: Context) -> Fitted:
        prepared = self.assembled._prepare(y, context, self)
        return self.assembled._finish(prepared, self.stages[0].apply(*prepared.case), self)

    def summary(self) -> Summary:
        summary, layers = self.stages[-1].summary(), list(self.prepared.layers.values())
        if specs := [layer.transform.spec for layer in layers if layer.transform.spec]:
            summary = summary._replace(spec=f"{summary.spec} after {', '.join(specs)}")
        if self.prepared.given[1].regressor_names and not (
            self.assembled._is_regressed or self.assembled.model.reads_regressors
        ):
            summary = summary._replace(spec=f"{summary.spec} (takes no regressors)")
        if not summary.n_obs or not layers:
            return summary
        counted = np.flatnonzero(~np.isnan(self.prepared.y))[-summary.n_obs :] + self.prepared.lost
        log_jacobian, cleaned = summary.log_jacobian, 0
        for index, (_, transform, y, context) in enumerate(layers):
            if (terms := transform.log_jacobian(y, context)) is None:
                cleaned = index + 1
            else:
                log_jacobian += float(np.nansum(terms[counted]))
        # Up to the last transform that is not one-to-one, a different chain means different data.
        chain = (self.assembled._labels[id(layer.options)] for layer in layers[:cleaned])
        return summary._replace(comparable=", ".join([summary.comparable, *chain]), log_jacobian=log_jacobian)


def assemble(
    model: Model,
    shared: Sequence[Transform] = (),
    calendar_columns: Sequence[str] = (),
    pulses: Sequence[str] = (),
) -> Assembled:
    """`shared` transforms run before the model's own. `calendar_columns` name the holidays and events."""
    # To a model of volatility, the shocks are the very subject.
    cleans = model.is_automatic and not model.volatility if model.clean is None else model.clean
    return Assembled(
        model, (*shared, *model.transforms), frozenset(calendar_columns), frozenset(pulses), cleans
    )


def assemble_inner(model: Model) -> Assembled:
    """For a model inside another, whose input is no series of demand, and has been cleaned if at all."""
    return replace(assemble(model), cleans=bool(model.clean))


def _first_observed(y: Floats) -> int:
    if not math.isnan(y[0]):
        return 0
    missing = np.isnan(y)
    if missing.all():
        raise FitError("the transforms leave no training point")
    return int(missing.argmin())
