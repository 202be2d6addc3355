"""Puts a model together with what its shared options ask for: regressors, transforms and second stages."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tsflow.core.arrays import Floats
from tsflow.core.context import Context
from tsflow.core.errors import FitError, attempt
from tsflow.core.forecast import Forecast
from tsflow.models.base import Case, Fitted, Model, Summary
from tsflow.transforms.base import FittedTransform, Transform
from tsflow.transforms.registry import describe_transform


class Layer(NamedTuple):
    """A fitted transform and its input."""

    transform: FittedTransform
    y: Floats
    context: Context


class Prepared(NamedTuple):
    """A series on its way to the bare method."""

    layers: tuple[Layer, ...]
    y: Floats  # transformed, from its first value on
    context: Context
    lost: int  # leading points that the transforms left without a value
    columns: frozenset[str]  # the regressors that the bare method gets

    @property
    def case(self) -> Case:
        return self.y, self.context.with_columns(self.columns)


@dataclass(frozen=True)
class Assembled:
    """A model with the transforms that run before it."""

    model: Model
    transforms: tuple[Transform, ...]
    calendar_columns: frozenset[str]
    pulses: frozenset[str]  # the calendar columns that mark a passing event

    def fit(self, y: Floats, context: Context) -> Fitted:
        if self._is_bare(context):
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
            bases = attempt(self.model.fit_batch, batch)
        else:
            bases = attempt(self.model.apply_batch, [earlier[i].stages[0] for i in ready], batch)
        for i, base in zip(
            ready, [bases] * len(ready) if isinstance(bases, Exception) else bases, strict=True
        ):
            results[i] = (
                base if isinstance(base, Exception) else attempt(self._finish, results[i], base, before[i])
            )
        return results

    @cached_property
    def _has_wrappers(self) -> bool:
        model = self.model
        return bool(self.transforms or model.residuals or model.volatility or model.periods is not None)

    def _is_bare(self, context: Context) -> bool:
        return not (self._has_wrappers or context.regressor_names or context.past_names)

    def _prepare(self, y: Floats, context: Context, earlier: "FittedAssembly | None") -> Prepared:
        model = self.model
        if model.periods is not None:
            context = context._replace(periods=tuple(sorted({p for p in model.periods if p > 1})))
        if model.regressors is not None:
            context = context.with_columns(self._chosen_columns(context))
        if self.pulses and not model.takes_regressors:
            y = self._without_pulses(y, context)
        layers = []
        for index, transform in enumerate(self.transforms):
            fitted = earlier.prepared.layers[index].transform if earlier else transform.fit(y, context)
            layers.append(Layer(fitted, y, context))
            y, context = fitted.apply(y, context), fitted.apply_to_context(context)
        lost = earlier.prepared.lost if earlier else _first_observed(y)
        y, context = np.ascontiguousarray(y[lost:], np.float64), context.without_first(lost)
        columns = earlier.prepared.columns if earlier else self._informative_columns(y, context)
        return Prepared(tuple(layers), y, context, lost, columns)

    def _without_pulses(self, y: Floats, context: Context) -> Floats:
        """A model that cannot regress on a passing event does not see it, so that it is not bent either."""
        during = context.with_columns(self.pulses).regressors[: y.size].any(axis=1)
        return y if np.isnan(y[~during]).all() else np.where(during, np.nan, y)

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
        observed = ~np.isnan(y)
        names: set[str] = set()
        for takes, columns, values in (
            (self.model.takes_regressors, context.regressor_names, context.regressors),
            (self.model.takes_past, context.past_names, context.past),
        ):
            if takes and columns:
                # Across series, a column that is constant in one may still tell in another.
                moves = (np.ptp(values[: y.size][observed], axis=0) > 0) | self.model.batched
                names.update(name for name, keep in zip(columns, moves, strict=True) if keep)
        return frozenset(names)

    def _finish(self, prepared: Prepared, base: Fitted, earlier: "FittedAssembly | None") -> "FittedAssembly":
        y, context, stages = prepared.y, prepared.context, [base]
        if earlier:
            for stage in earlier.stages[1:]:
                stages.append(stage.over(stages[-1], y, context))
            return FittedAssembly(self, prepared, stages)
        if self.model.residuals:
            from tsflow.models.wrappers.residuals import fit_residuals

            second = replace(assemble(self.model.residuals), calendar_columns=self.calendar_columns)
            stages.append(fit_residuals(stages[-1], second.fit, y, context))
        if self.model.volatility:
            from tsflow.models.wrappers.volatility import fit_volatility

            stages.append(fit_volatility(stages[-1], self.model.volatility, y, context))
        return FittedAssembly(self, prepared, stages)

    @cached_property
    def _transform_options(self) -> list[str]:
        return [json.dumps(describe_transform(transform)).replace('"', "") for transform in self.transforms]


class FittedAssembly(Fitted):
    """The one place that maps forecasts, fitted values and likelihoods back through the transforms."""

    def __init__(self, assembled: Assembled, prepared: Prepared, stages: list[Any]) -> None:
        self.assembled, self.prepared = assembled, prepared
        self.stages = stages  # the bare method's fit, then each second stage on top of the one before

    def forecast(self, horizon: int) -> Forecast:
        if layers := self.prepared.layers:  # `wall_clock` may add or drop a step
            horizon = max(1, horizon + self.prepared.context.horizon - layers[0].context.horizon)
        forecast = self.stages[-1].forecast(horizon)
        for transform, y, context in reversed(layers):
            forecast = transform.undo(forecast, y, context)
        return forecast

    def fitted_values(self) -> Floats | None:
        if (fitted := self.stages[-1].fitted_values()) is None:
            return None
        fitted = np.concatenate((np.full(self.prepared.lost, np.nan), fitted))
        for transform, y, context in reversed(self.prepared.layers):
            fitted = transform.undo_fitted(fitted, y, context)
        return fitted

    def std_errors(self) -> dict[str, float]:
        return self.stages[-1].std_errors()

    def apply(self, y: Floats, context: Context) -> Fitted:
        prepared = self.assembled._prepare(y, context, self)
        return self.assembled._finish(prepared, self.stages[0].apply(*prepared.case), self)

    def summary(self) -> Summary:
        summary, layers = self.stages[-1].summary(), self.prepared.layers
        if specs := [layer.transform.spec for layer in layers if layer.transform.spec]:
            summary = summary._replace(spec=f"{summary.spec} after {', '.join(specs)}")
        if not summary.n_obs:
            return summary
        counted = np.flatnonzero(~np.isnan(self.prepared.y))[-summary.n_obs :] + self.prepared.lost
        log_jacobian, cleaned = summary.log_jacobian, 0
        for index, (transform, y, context) in enumerate(layers):
            if (terms := transform.log_jacobian(y, context)) is None:
                cleaned = index + 1
            else:
                log_jacobian += float(np.nansum(terms[counted]))
        # Up to the last transform that is not one-to-one, a different chain means different data.
        comparable = ", ".join([summary.comparable, *self.assembled._transform_options[:cleaned]])
        return summary._replace(comparable=comparable, log_jacobian=log_jacobian)


def assemble(
    model: Model,
    shared: Sequence[Transform] = (),
    calendar_columns: Sequence[str] = (),
    pulses: Sequence[str] = (),
) -> Assembled:
    """`shared` transforms run before the model's own. `calendar_columns` name the holidays and events."""
    return Assembled(model, (*shared, *model.transforms), frozenset(calendar_columns), frozenset(pulses))


def _first_observed(y: Floats) -> int:
    missing = np.isnan(y)
    if missing.all():
        raise FitError("the transforms leave no training point")
    return int(missing.argmin())
