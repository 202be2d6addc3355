"""ETS through statsmodels, for a form that is already chosen."""

import math
import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tsflow.core.arrays import Floats
from tsflow.core.context import Context
from tsflow.core.errors import FitError
from tsflow.core.forecast import Forecast, Normal, Sampled, mirrored_shocks
from tsflow.models.base import Fitted, Summary
from tsflow.models.ets.forms import EtsForm

RATES = {
    "smoothing_level": "alpha",
    "smoothing_trend": "beta",
    "smoothing_seasonal": "gamma",
    "damping_trend": "phi",
}
NAMES = RATES | {"initial_level": "initial_level", "initial_trend": "initial_trend"}


def fit_statsmodels(y: Floats, form: EtsForm, given: tuple[float | None, ...], seed: int) -> Fitted:
    model = _model(y, form)
    fixed = {name: rate for name, rate in zip(RATES, given, strict=True) if rate is not None}
    with warnings.catch_warnings(action="ignore"), model.fix_params(fixed):
        result = model.fit(disp=False)
    converged = bool(result.mle_retvals["converged"])
    return FittedStatsmodels(result, result, form, len(fixed), converged, seed)


def _model(y: Floats, form: EtsForm) -> Any:
    import pandas as pd
    from statsmodels.tsa.exponential_smoothing.ets import ETSModel

    if np.isnan(y).any():
        raise FitError("statsmodels' ETS takes no gaps: add the impute transform, or use engine: native")
    error, trend, season = (
        None if kind == "none" else kind[:3] for kind in (form.error, form.trend, form.season)
    )
    return ETSModel(pd.Series(y), error, trend, form.damped, season, form.period if season else None)


@dataclass(slots=True)
class FittedStatsmodels(Fitted):
    """statsmodels' results, read as a tsflow fit."""

    estimated: Any
    filtered: Any  # the same parameters over the latest data
    form: EtsForm
    n_fixed: int
    converged: bool
    seed: int

    def forecast(self, horizon: int) -> Forecast:
        result, n = self.filtered, self.filtered.nobs
        if "multiplicative" not in (self.form.error, self.form.trend, self.form.season):
            prediction = result.get_prediction(n, n + horizon - 1)
            return Normal(
                np.asarray(prediction.predicted_mean), np.sqrt(np.asarray(prediction.var_pred_mean))
            )

        def draw(count: int, rng: np.random.Generator) -> Floats:
            errors = mirrored_shocks(count, horizon, rng).T * math.sqrt(np.mean(result.resid**2))
            paths = result.simulate(horizon, anchor="end", repetitions=count, random_errors=errors)
            return np.asarray(paths).reshape(horizon, count).T

        return Sampled(np.asarray(result.forecast(horizon)), draw, self.seed)

    def _named(self, values: Any) -> dict[str, float]:
        pairs = zip(self.estimated.model.param_names, np.asarray(values).tolist(), strict=True)
        return {NAMES[name]: value for name, value in pairs if name in NAMES and math.isfinite(value)}

    def summary(self) -> Summary:
        result = self.estimated
        params = self._named(result.params) | {"sigma2": float(np.mean(result.resid**2))}
        # One seasonal seed follows from the others, though statsmodels counts it.
        n_params = len(result.params) - self.n_fixed - (self.form.period > 1) + 1
        return Summary(
            self.form.spec,
            params,
            float(result.llf),
            n_params,
            result.nobs,
            "ets statsmodels",
            self.converged,
        )

    def fitted_values(self) -> Floats:
        return np.asarray(self.filtered.fittedvalues)

    def std_errors(self) -> dict[str, float]:
        with warnings.catch_warnings(action="ignore"):
            return self._named(self.estimated.bse)

    def apply(self, y: Floats, context: Context) -> Fitted:
        with warnings.catch_warnings(action="ignore"):
            return replace(self, filtered=_model(y, self.form).smooth(self.estimated.params))
