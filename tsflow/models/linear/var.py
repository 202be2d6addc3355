import math
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

from tsflow.core.arrays import Floats, Ints, fill_linear
from tsflow.core.context import Context
from tsflow.core.errors import FitError
from tsflow.core.forecast import Normal, shock_matrix
from tsflow.core.options import Auto
from tsflow.models.base import Fitted, Model, Summary
from tsflow.models.linear.least_squares import Terms, fit_terms, independent_columns
from tsflow.transforms.gaps import trailing_gap

_ROWS_PER_COEFFICIENT = 2  # at the longest lag that the automatic choice tries
_CHOOSING_ROWS = 5000  # the latest: the lags to try grow with the rows, and their cost with both


class Var(Model):
    """A vector autoregression of the target and its past regressors, by statsmodels."""

    name = "var"
    takes_regressors = True
    takes_past = True
    fit_seconds = 0.005

    lags: Annotated[int, Field(ge=0)] | Auto = Field("auto", description="How many lags of each variable.")
    criterion: Literal["aic", "bic", "hqic"] = Field("aic", description="Chooses the lags.")
    trend: Literal["none", "linear"] = Field(
        "none", description="A trend in each equation, beside its constant."
    )

    def libraries(self) -> tuple[str, ...]:
        return ("statsmodels",)

    def fit(self, y: Floats, context: Context) -> Fitted:
        terms = Terms(self.trend, 1, ())
        variables = _variables(y, context)
        known = terms.matrix(0, len(variables), context)
        # A column that repeats others would make the system singular.
        kept = independent_columns(np.hstack((known, variables)))
        known_columns, columns = kept[kept < known.shape[1]], kept[kept >= known.shape[1]] - known.shape[1]
        if 0 in columns:
            units = variables[:, columns].std(axis=0)
            known_units = np.abs(known[:, known_columns]).max(axis=0)
            system, exog = variables[:, columns] / units, known[:, known_columns] / known_units
            try:
                if lags := self._choose_lags(system, exog):
                    estimate = _estimate(system, exog, lags).in_units(units, known_units)
                    return FittedVar(estimate, terms, columns, known_columns, y, context)
            except np.linalg.LinAlgError:
                raise FitError(
                    "A variable follows exactly from the lags, so the system is singular."
                ) from None
        return fit_terms(y, context, terms, "VAR(0)")

    def _choose_lags(self, system: Floats, exog: Floats) -> int:
        from statsmodels.tsa.ar_model import ar_select_order
        from statsmodels.tsa.vector_ar.var_model import VAR

        if self.lags == "auto":
            system, exog = system[-_CHOOSING_ROWS:], exog[-_CHOOSING_ROWS:]
            exog = exog[:, independent_columns(exog)]
        rows, size = system.shape
        spare = rows - exog.shape[1] - size
        if self.lags != "auto":
            if self.lags * (size + 1) > spare:
                raise FitError(f"{rows} points are too few for {self.lags} lags of {size} variables.")
            return self.lags
        # Schwert's rule, as statsmodels has it.
        most = min(round(12 * (rows / 100) ** 0.25), spare // (_ROWS_PER_COEFFICIENT * size + 1))
        if most < 1:
            return 0
        if size == 1:
            return len(
                ar_select_order(system[:, 0], most, self.criterion, trend="n", exog=exog).ar_lags or ()
            )
        return int(VAR(system, _beyond_constant(exog)).select_order(most).selected_orders[self.criterion])


class VarEstimate(NamedTuple):
    """The least-squares coefficients of every equation, and their errors' covariance."""

    weights: Floats  # (known columns + lags * variables, variables): a column an equation
    errors: Floats  # standard errors of the target's column
    covariance: Floats
    loglik: float
    n_obs: int

    def in_units(self, units: Floats, known_units: Floats) -> "VarEstimate":
        ratios = (
            units / np.append(known_units, np.resize(units, len(self.weights) - known_units.size))[:, None]
        )
        loglik = self.loglik - self.n_obs * float(np.log(units).sum())
        covariance = self.covariance * np.outer(units, units)
        return VarEstimate(self.weights * ratios, self.errors * ratios[:, 0], covariance, loglik, self.n_obs)


def _estimate(system: Floats, exog: Floats, lags: int) -> VarEstimate:
    from statsmodels.tsa.ar_model import AutoReg
    from statsmodels.tsa.vector_ar.var_model import VAR

    if system.shape[1] > 1:
        result: Any = VAR(system, _beyond_constant(exog)).fit(lags)
        return VarEstimate(result.params, result.stderr[:, 0], result.sigma_u, result.llf, result.nobs)
    result = AutoReg(system[:, 0], lags, trend="n", exog=exog).fit()
    weights, errors = np.roll(result.params, -lags), np.roll(result.bse, -lags)
    return VarEstimate(weights[:, None], errors, np.array([[result.sigma2]]), result.llf, result.nobs)


def _beyond_constant(exog: Floats) -> Floats | None:
    return exog[:, 1:] if exog.shape[1] > 1 else None


def _variables(y: Floats, context: Context) -> Floats:
    """The target and its past regressors up to its last value, with its gaps bridged."""
    return np.column_stack((fill_linear(y), context.past))[: y.size - trailing_gap(y)]


@dataclass(frozen=True)
class FittedVar(Fitted):
    """An estimate with the series that it forecasts from."""

    estimate: VarEstimate
    terms: Terms
    columns: Ints  # of the variables, the target first
    known_columns: Ints  # of the terms
    y: Floats
    context: Context

    def forecast(self, horizon: int) -> Normal:
        from statsmodels.tsa.vector_ar.var_model import forecast, ma_rep

        history, gap = _variables(self.y, self.context)[:, self.columns], trailing_gap(self.y)
        steps, (known_weights, lag_weights) = gap + horizon, self._weights()
        known = self._known(len(history), len(history) + steps)
        point = forecast(history[-len(lag_weights) :], lag_weights, known_weights, steps, known)[gap:, 0]
        responses = ma_rep(lag_weights, steps - 1)[:, 0] @ np.linalg.cholesky(self.estimate.covariance)
        return Normal(
            point,
            np.sqrt(np.cumsum((responses**2).sum(axis=1)))[gap:],
            lambda: np.roll(
                np.hstack([shock_matrix(weights)[gap:] for weights in responses.T]), -gap, axis=1
            ),
        )

    def summary(self) -> Summary:
        estimate, size = self.estimate, self.columns.size
        others = ", ".join(self._variable_names()[1:])
        return Summary(
            f"VAR({len(self._weights()[1])})" + (f" with {others}" if others else " of the target alone"),
            self._named(estimate.weights[:, 0]) | {"sigma2": float(estimate.covariance[0, 0])},
            loglik=estimate.loglik,
            n_params=estimate.weights.size + math.comb(size + 1, 2),
            n_obs=estimate.n_obs,
            comparable=f"var {others}",
        )

    def std_errors(self) -> dict[str, float]:
        return self._named(self.estimate.errors)

    def fitted_values(self) -> Floats:
        history, (known_weights, lag_weights) = _variables(self.y, self.context), self._weights()
        at = np.arange(len(lag_weights), len(history))
        fitted = np.full(self.y.size, np.nan)
        fitted[at] = self._known(len(lag_weights), len(history)) @ known_weights[:, 0]
        for lag, weights in enumerate(lag_weights, 1):
            fitted[at] += history[at - lag][:, self.columns] @ weights[0]
        fitted[1:][np.isnan(self.y[:-1])] = np.nan  # a bridged value has seen the one after it
        return fitted

    def apply(self, y: Floats, context: Context) -> "FittedVar":
        return replace(self, y=y, context=context)

    def _weights(self) -> tuple[Floats, Floats]:
        """Of the known columns, and of the lags as (lag, equation, variable)."""
        known, lagged = np.split(self.estimate.weights, [self.known_columns.size])
        return known, lagged.reshape(-1, self.columns.size, self.columns.size).swapaxes(1, 2)

    def _known(self, start: int, stop: int) -> Floats:
        return self.terms.matrix(start, stop, self.context)[:, self.known_columns]

    def _variable_names(self) -> list[str]:
        return [("target", *self.context.past_names)[i] for i in self.columns]

    def _named(self, values: Floats) -> dict[str, float]:
        """The target's equation."""
        names = [self.terms.names(self.context)[i] for i in self.known_columns]
        for lag in range(1, len(self._weights()[1]) + 1):
            names += [f"ar{lag}", *(f"{name}_lag{lag}" for name in self._variable_names()[1:])]
        return dict(zip(names, values.tolist(), strict=True))
