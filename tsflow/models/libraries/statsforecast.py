import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, cached_property
from importlib.util import find_spec
from statistics import NormalDist
from typing import Any

import numpy as np
from pydantic import Field, JsonValue, model_validator

from tsflow.core.arrays import Floats
from tsflow.core.context import Context
from tsflow.core.errors import FitError
from tsflow.core.forecast import Normal
from tsflow.core.frequency import season_length
from tsflow.models.base import Fitted, Model, Summary
from tsflow.models.libraries.calling import check_call, global_seed, quiet
from tsflow.stats.means import fill_seasonal

_LEVEL = 80  # the interval whose width gives the deviation
_TAKE_SEVERAL_SEASONS = ("MSTL", "TBATS", "AutoTBATS")


class Statsforecast(Model):
    """One of the statsforecast package's models, on these folds and this leaderboard."""

    name = "statsforecast"
    extra = "statsforecast"

    model: str = Field(description="The bare name of a class in statsforecast.models, such as AutoETS.")
    params: dict[str, JsonValue] = Field(
        default_factory=dict, description="Its arguments. `season_length` defaults to the data's."
    )

    @model_validator(mode="after")
    def _known_model(self) -> "Statsforecast":
        if _models():  # without the package, the planner says how to install it
            check_call("statsforecast", _models(), "model", self.model, self.params, ("season_length",))
        return self

    @property
    def takes_regressors(self) -> bool:  # type: ignore[override]
        return getattr(_models().get(self.model), "uses_exog", False)

    def libraries(self) -> tuple[str, ...]:
        return ("statsforecast",)

    def fit(self, y: Floats, context: Context) -> "FittedStatsforecast":
        cls, season = _models()[self.model], season_length(context.periods)
        seasons = [round(period) for period in context.periods] or 1
        given = {"season_length": seasons if self.model in _TAKE_SEVERAL_SEASONS else season}
        model = cls(**(given if "season_length" in inspect.signature(cls).parameters else {}) | self.params)
        y = _without_gaps(y, context)
        with _calling(model, context):
            model.fit(y, _regressors(context, 0, y.size))
        return FittedStatsforecast(model, y.size, y, context)


@dataclass(frozen=True)
class FittedStatsforecast(Fitted):
    """The package's model, and the series to run it over: that of its fit, or a longer one."""

    model: Any
    trained: int
    y: Floats
    context: Context

    def forecast(self, horizon: int) -> Normal:
        mean, sd = self._forecast
        return Normal(mean[:horizon], sd[:horizon])

    @cached_property
    def _forecast(self) -> tuple[Floats, Floats]:
        try:
            result = self._predict(level=[_LEVEL])
        except FitError:  # some of its models have no intervals of their own
            mean = np.asarray(self._predict()["mean"], float)
            return mean, np.full(mean.size, np.std(self.y))
        width = np.abs(np.asarray(result[f"hi-{_LEVEL}"], float) - np.asarray(result[f"lo-{_LEVEL}"]))
        return np.asarray(result["mean"], float), width / 2 / NormalDist().inv_cdf(0.5 + _LEVEL / 200)

    def _predict(self, **options: Any) -> Any:
        size, horizon = self.y.size, self.context.horizon
        future = _regressors(self.context, size, size + horizon)
        with _calling(self.model, self.context):
            if size == self.trained:
                return self.model.predict(horizon, future, **options)
            return self.model.forward(self.y, horizon, _regressors(self.context, 0, size), future, **options)

    def summary(self) -> Summary:
        return Summary(type(self.model).__name__, {})

    def fitted_values(self) -> Floats | None:
        try:
            return (
                np.asarray(self.model.predict_in_sample()["fitted"], float)
                if self.y.size == self.trained
                else None
            )
        except NotImplementedError:
            return None

    def apply(self, y: Floats, context: Context) -> "FittedStatsforecast":
        if y.size != self.trained and not hasattr(self.model, "forward"):
            raise FitError(f"{type(self.model).__name__} cannot run over new points.")
        return replace(self, y=_without_gaps(y, context), context=context)


@contextmanager
def _calling(model: Any, context: Context) -> Iterator[None]:
    """The package refuses a series with errors of every kind, down to a KeyError."""
    try:
        with quiet(), global_seed(context.seed % 2**32):
            yield
    except (MemoryError, OSError, ImportError):  # these may go away, and so are never cached
        raise
    except Exception as error:
        raise FitError(f"{type(model).__name__} raised {type(error).__name__}: {error}") from error


def _without_gaps(y: Floats, context: Context) -> Floats:
    """The package takes no missing values."""
    return fill_seasonal(y, context.periods).copy()


def _regressors(context: Context, first: int, stop: int) -> Floats | None:
    return context.regressors[first:stop] if context.regressor_names else None


@cache
def _models() -> dict[str, type]:
    if not find_spec("statsforecast"):
        return {}
    with quiet():
        from statsforecast import models

    return {name: getattr(models, name) for name in models.__all__}
