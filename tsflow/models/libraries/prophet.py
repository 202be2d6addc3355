from copy import copy
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from pydantic import Field

from tsflow.core.arrays import Floats, Times
from tsflow.core.context import Context
from tsflow.core.errors import FitError
from tsflow.core.forecast import Sampled
from tsflow.models.base import Fitted, Model, Summary
from tsflow.models.libraries.calling import global_seed, quiet

_BUILT_IN_DAYS = (1.0, 7.0, 365.25)  # the seasons that Prophet switches on by itself
_HARMONICS = 10


class Prophet(Model):
    """A trend with changepoints plus smooth seasons, by the prophet package."""

    name = "prophet"
    takes_regressors = True
    extra = "prophet"
    fit_seconds = 0.2

    growth: Literal["linear", "flat"] = Field("linear", description="The trend's shape between changepoints.")
    seasonality_mode: Literal["additive", "multiplicative"] = Field(
        "additive", description="Whether seasons and regressors add to the trend or scale it."
    )
    changepoint_prior_scale: float = Field(0.05, gt=0, description="Larger lets the trend bend more.")
    seasonality_prior_scale: float = Field(10.0, gt=0, description="Larger lets the seasons swing more.")

    def libraries(self) -> tuple[str, ...]:
        return ("prophet", "cmdstanpy")

    def fit(self, y: Floats, context: Context) -> "FittedProphet":
        if np.isfinite(y).sum() < 2:
            raise FitError("Prophet needs two observed points.")
        dates = _dates(context)[: y.size]
        days_a_step = (dates[-1] - dates[0]) / np.timedelta64(1, "D") / (y.size - 1)
        automatic = self.periods is None and context.unit != "step"
        with quiet():
            import prophet

            model = prophet.Prophet(
                growth=self.growth,
                seasonality_mode=self.seasonality_mode,
                changepoint_prior_scale=self.changepoint_prior_scale,
                seasonality_prior_scale=self.seasonality_prior_scale,
                uncertainty_samples=0,
                **{f"{name}_seasonality": automatic and "auto" for name in ("daily", "weekly", "yearly")},
            )
            for period in context.seen_periods(y.size):
                # Months and business days are uneven, so their mean step only comes near the true cycle.
                days = period * days_a_step
                built_in = [known for known in _BUILT_IN_DAYS if abs(days / known - 1) < 0.04]
                if built_in and context.unit != "step":
                    days = built_in[0]
                if period >= 2 and not (automatic and built_in):
                    model.add_seasonality(f"period {period:g}", days, min(int(period / 2), _HARMONICS))
            for column in range(len(context.regressor_names)):
                model.add_regressor(f"x{column}")  # Prophet reserves names such as cap and trend
            model.fit(_frame(context, 0, y.size).assign(y=y), seed=context.seed)
        return FittedProphet(model, y.size, y.size, context)


@dataclass(frozen=True)
class FittedProphet(Fitted):
    """Prophet has no state to filter: under `refit`, its curve is read at later times."""

    model: Any
    trained: int
    length: int
    context: Context

    def forecast(self, horizon: int) -> Sampled:
        # Its simulated trend starts to wander at the first row, which must therefore follow the fit.
        frame = _frame(self.context, self.trained, self.length + horizon)

        def draw(count: int, rng: np.random.Generator) -> Floats:
            model = copy(self.model)
            model.uncertainty_samples = count
            with global_seed(int(rng.integers(2**32))):
                return model.predictive_samples(frame)["yhat"][_ranks(frame)[-horizon:]].T

        return Sampled(self._predict(frame)[-horizon:], draw, self.context.seed)

    def summary(self) -> Summary:
        model = self.model
        spec = f"Prophet({', '.join([f'{model.growth} trend', *model.seasonalities])})"
        params = {"sigma2": float(np.ravel(model.params["sigma_obs"])[0] * model.y_scale) ** 2}
        if self.context.regressor_names:
            from prophet.utilities import regressor_coefficients

            params |= zip(
                self.context.regressor_names, regressor_coefficients(model)["coef"].tolist(), strict=True
            )
        return Summary(spec, params)

    def fitted_values(self) -> Floats:
        return self._predict(_frame(self.context, 0, self.length))

    def apply(self, y: Floats, context: Context) -> "FittedProphet":
        return replace(self, length=y.size, context=context)

    def _predict(self, frame: Any) -> Floats:
        return self.model.predict(frame)["yhat"].to_numpy()[_ranks(frame)]


def _dates(context: Context) -> Times:
    if context.unit == "step":
        return np.datetime64("2000-01-01", "us") + np.arange(context.times.size) * np.timedelta64(1, "D")
    return context.times


def _frame(context: Context, first: int, stop: int) -> Any:
    import pandas as pd

    columns = {f"x{i}": column for i, column in enumerate(context.regressors[first:stop].T)}
    return pd.DataFrame({"ds": _dates(context)[first:stop], **columns})


def _ranks(frame: Any) -> Any:
    """Prophet answers in order of time, which a clock change makes differ from the order of the rows."""
    return frame["ds"].to_numpy().argsort(kind="stable").argsort()
