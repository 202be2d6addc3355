from collections.abc import Callable
from functools import cached_property
from typing import Annotated

import numpy as np
from pydantic import AfterValidator, Field

from tsflow.core.arrays import Floats
from tsflow.core.context import Context
from tsflow.core.forecast import Forecast
from tsflow.core.options import OneOrMore, reject
from tsflow.models.assemble import Assembled, assemble_inner
from tsflow.models.base import Fitted, Model, NestedModel, Summary
from tsflow.models.decomposition import decompose
from tsflow.models.harmonics import supported_periods
from tsflow.transforms.gaps import trailing_gap


def _odd(window: int) -> int:
    if window % 2 == 0:
        reject(f"{window} is even.", f"A window is centred on a cycle: use {window - 1} or {window + 1}.")
    return window


class Mstl(Model):
    """Takes out each period's season by STL, forecasts the rest with `model`, and adds the seasons back."""

    name = "mstl"
    fit_seconds = 5e-4

    model: NestedModel = Field(
        {"type": "ets", "season": "none"},
        validate_default=True,
        description="Forecasts the series without its seasons.",
    )
    windows: OneOrMore[Annotated[int, Field(ge=3, le=9999), AfterValidator(_odd)]] = Field(
        (9, 15, 19),
        min_length=1,
        description="Cycles to smooth each season over, shortest period first. The last serves the rest.",
    )
    robust: bool = Field(False, description="Keep outliers from shaping the seasons.")

    @property
    def takes_regressors(self) -> bool:  # type: ignore[override]
        return self.model.takes_regressors

    @cached_property
    def _inner(self) -> Assembled:
        return assemble_inner(self.model)

    def fit(self, y: Floats, context: Context) -> Fitted:
        periods = tuple(
            period for period in supported_periods(y[: y.size - trailing_gap(y)], context) if period >= 2
        )
        return FittedMstl(self, periods, y, context, self._inner.fit)

    @property
    def is_automatic(self) -> bool:
        return True

    def kernels(self) -> tuple[str, ...]:
        return ("stl",)


class FittedMstl(Fitted):
    """A series' seasons, and the inner model's fit of the rest."""

    def __init__(
        self,
        options: Mstl,
        periods: tuple[float, ...],
        y: Floats,
        context: Context,
        fit_rest: Callable[[Floats, Context], Fitted],
    ) -> None:
        self.options, self.periods, self.n = options, periods, y.size
        observed, length = y.size - trailing_gap(y), y.size + context.horizon
        self.seasonal = self._seasons(y[:observed], length)
        # The seasons take up part of each regressor's effect, so the regressors lose theirs too.
        regressors = context.regressors.copy()
        for column in regressors.T:
            column -= self._seasons(column[:observed].copy(), column.size)
        self.rest = fit_rest(y - self.seasonal[: y.size], context._replace(periods=(), regressors=regressors))

    def _seasons(self, y: Floats, length: int) -> Floats:
        total = np.zeros(length)
        if self.periods:
            windows = self.options.windows + self.options.windows[-1:] * len(self.periods)
            seasons = decompose(y, self.periods, windows, self.options.robust).seasons
            for period, season in zip(self.periods, seasons, strict=True):
                total += _continued(season, period, length)
        return total

    def forecast(self, horizon: int) -> Forecast:
        return self.rest.forecast(horizon).affine(1.0, self.seasonal[self.n : self.n + horizon])

    def summary(self) -> Summary:
        """Without a likelihood: the inner model's is that of a series from which much was fitted away."""
        rest, periods = self.rest.summary(), ",".join(f"{period:g}" for period in self.periods)
        spec = f"MSTL[{periods}] + {rest.spec}" if periods else f"{rest.spec} without a season"
        return Summary(spec, rest.params, converged=rest.converged)

    def fitted_values(self) -> Floats | None:
        fitted = self.rest.fitted_values()
        return None if fitted is None else fitted + self.seasonal[: self.n]

    def std_errors(self) -> dict[str, float]:
        return self.rest.std_errors()

    def apply(self, y: Floats, context: Context) -> "FittedMstl":
        return FittedMstl(self.options, self.periods, y, context, self.rest.apply)


def _continued(season: Floats, period: float, length: int) -> Floats:
    """The season with its last cycle repeated up to `length`."""
    ahead = np.arange(1, length - season.size + 1)
    source = season.size - 1 + ahead - np.ceil(ahead / period) * period
    return np.concatenate((season, np.interp(source, np.arange(season.size), season)))
