"""`engine: statsmodels`: the same form and regression terms, estimated by SARIMAX."""

import math
import warnings
from typing import Any

import numpy as np

from tsflow.core.arrays import Floats
from tsflow.core.context import Context
from tsflow.core.forecast import Normal
from tsflow.models.arima.estimation import ArimaEstimate
from tsflow.models.arima.fitted import anchored, parameter_names, summarise
from tsflow.models.base import Fitted, Summary

_DIFFUSE = 1e5  # statsmodels gives an unknown state a variance of 1e6, beside shocks of about 1


def fit_with_statsmodels(estimate: ArimaEstimate, y: Floats, context: Context) -> "FittedSarimax":
    # Its optimiser and its diffuse start both assume shocks of about 1.
    steps = estimate.structure.differenced(y)
    steps = steps[~np.isnan(steps)]
    spread = float(np.std(steps)) if steps.size else 0.0
    unit = spread if spread > 1e-12 * estimate.structure.scale else estimate.structure.scale
    terms = estimate.structure.terms(context, 0, y.size)[estimate.estimated]
    return FittedSarimax(estimate, unit, np.abs(terms).max(axis=1), y, context, None)


class FittedSarimax(Fitted):
    """statsmodels' results, read in the units and the order of the native engine."""

    def __init__(
        self,
        estimate: ArimaEstimate,
        unit: float,
        term_units: Floats,
        y: Floats,
        context: Context,
        earlier: Any,
    ) -> None:
        """With the results of an `earlier` fit, it only filters."""
        from statsmodels.tsa.statespace.sarimax import SARIMAX

        self.estimate, self.unit, self.term_units, self.n = estimate, unit, term_units, y.size
        structure = estimate.structure
        terms = structure.terms(context, 0, y.size + context.horizon)
        self.held = estimate.slopes * structure.scale
        self.held[estimate.estimated] = 0.0
        self.offset = structure.shift + self.held @ terms
        self.exog = terms[estimate.estimated].T / term_units
        p, q, seasonal_p, seasonal_q, _ = estimate.form
        seasonal = (seasonal_p, structure.D, seasonal_q)
        model = SARIMAX(
            (anchored(y, structure) - self.offset[: y.size]) / unit,
            self.exog[: y.size] if term_units.size else None,
            order=(p, structure.d, q),
            seasonal_order=(*seasonal, structure.period if any(seasonal) else 0),
        )
        with warnings.catch_warnings(action="ignore"):  # convergence is reported in the summary
            self.results = model.filter(earlier.params) if earlier else model.fit(disp=False, maxiter=300)
        self.converged = bool(earlier or self.results.mle_retvals["converged"])
        self.informed = self.results.forecasts_error_cov[0, 0] < _DIFFUSE
        self.counted = self.informed & ~np.isnan(y)

    def forecast(self, horizon: int) -> Normal:
        ahead = slice(self.n, self.n + horizon)
        forecast = self.results.get_forecast(horizon, exog=self.exog[ahead] if self.term_units.size else None)
        return Normal(forecast.predicted_mean * self.unit + self.offset[ahead], forecast.se_mean * self.unit)

    def _in_our_order(self, values: Floats, others: Floats) -> list[float]:
        """statsmodels lists the regression terms first. `others` stand for the terms that it did not get."""
        terms, slopes = self.term_units.size, others.copy()
        slopes[self.estimate.estimated] = values[:terms] * self.unit / self.term_units
        return [*values[terms:-1].tolist(), *slopes.tolist(), float(values[-1]) * self.unit**2]

    def summary(self) -> Summary:
        count = int(self.counted.sum())
        loglik = float(self.results.llf_obs[self.counted].sum()) - count * math.log(self.unit)
        values = self._in_our_order(self.results.params, self.held)
        return summarise(self.estimate, "statsmodels", values, loglik, count)._replace(
            converged=self.converged
        )

    def std_errors(self) -> dict[str, float]:
        errors = self._in_our_order(self.results.bse, np.full(self.held.size, np.nan))
        named = zip(parameter_names(self.estimate), errors, strict=True)
        return {name: error for name, error in named if math.isfinite(error)}

    def fitted_values(self) -> Floats:
        return np.where(self.informed, self.results.fittedvalues * self.unit + self.offset[: self.n], np.nan)

    def apply(self, y: Floats, context: Context) -> "FittedSarimax":
        return FittedSarimax(self.estimate, self.unit, self.term_units, y, context, self.results)
