import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from tsflow.core.arrays import Floats
from tsflow.core.context import Context
from tsflow.core.errors import FitError
from tsflow.core.forecast import PATHS, Forecast, probabilities
from tsflow.core.options import reject
from tsflow.models.base import Fitted, Model, Summary
from tsflow.transforms.gaps import trailing_gap

_POINTS_PER_PARAMETER = 3
_RENAMED = {"mu": "mean", "Const": "intercept", "eta": "nu", "lambda": "skew"}


class Garch(Model):
    """Volatility that clusters, as in financial returns, by the arch package."""

    name = "garch"
    models_volatility = True
    fit_seconds = 0.02

    kind: Literal["arch", "garch", "gjr", "egarch"] = Field(
        "garch", description="In gjr and egarch, a fall may raise volatility more than a rise does."
    )
    p: int = Field(1, ge=1, le=50, description="Lags of the shocks.")
    q: int | None = Field(None, ge=0, le=50, description="Lags of the variance. Default: 1, or 0 for arch.")
    distribution: Literal["normal", "t", "skewt"] = Field("normal", description="Of the standardised errors.")
    mean: Literal["constant", "zero", "ar"] = Field(
        "constant", description="ar is an AR(1). Under `volatility:` it is always zero."
    )

    @model_validator(mode="after")
    def _arch_has_no_variance_lags(self) -> Self:
        if self.kind == "arch" and self.q:
            reject("an ARCH model has no lags of the variance.", "Remove q, or use kind: garch.", at="q")
        return self

    def libraries(self) -> tuple[str, ...]:
        return ("arch",)

    def fit(self, y: Floats, context: Context) -> "FittedGarch":
        values = y[~np.isnan(y)]
        if values.min() == values.max():
            raise FitError("The series never moves, so it has no volatility to model.")
        # The optimiser finds the same answer in any units only if it always sees the same ones.
        unit = float(values.std())
        model = self.specify(values / unit)
        needed = _POINTS_PER_PARAMETER * (1 + model.volatility.num_params + model.distribution.num_params)
        if values.size < needed:
            raise FitError(f"{values.size} observed points are too few for {self.spec}: it needs {needed}.")
        with warnings.catch_warnings(action="ignore"):
            estimate = model.fit(disp="off", show_warning=False)
        return FittedGarch(self, unit, estimate, estimate, y, context.seed)

    def specify(self, values: Floats) -> Any:
        from arch import arch_model

        return arch_model(
            values,
            mean=self.mean,
            lags=int(self.mean == "ar"),
            vol="egarch" if self.kind == "egarch" else "garch",
            p=self.p,
            o=int(self.kind in ("gjr", "egarch")),
            q=self._variance_lags,
            dist=self.distribution,
            rescale=False,
        )

    @property
    def _variance_lags(self) -> int:
        return int(self.kind != "arch") if self.q is None else self.q

    @property
    def spec(self) -> str:
        name = "GJR-GARCH" if self.kind == "gjr" else self.kind.upper()
        order = self.p if self.kind == "arch" else f"{self.p},{self._variance_lags}"
        tails = "" if self.distribution == "normal" else f"-{self.distribution}"
        return f"{'AR(1)-' if self.mean == 'ar' else ''}{name}({order}){tails}"


class Volatile(Forecast):
    """Quantiles of the fitted error distribution, stretched to each step's standard deviation."""

    sd: Floats

    def __init__(
        self,
        point: Floats,
        sd: Floats,
        standard_quantiles: Callable[[Floats], Floats],
        draw: Callable[[int, np.random.Generator], Floats],
    ) -> None:
        self.point, self.sd, self.standard_quantiles, self.draw = point, sd, standard_quantiles, draw

    def quantiles(self, z: Floats) -> Floats:
        return self.point[:, None] + self.sd[:, None] * self.standard_quantiles(z)

    def paths(self, count: int, rng: np.random.Generator) -> Floats:
        return self.draw(count, rng)


@dataclass(frozen=True)
class FittedGarch(Fitted):
    """Gaps inside the series are skipped, as days without trading are."""

    options: Garch
    unit: float  # arch sees the series divided by this
    estimate: Any  # arch's result on the data of the fit
    filtered: Any  # and on `y`, with the same parameters
    y: Floats
    seed: int

    def forecast(self, horizon: int) -> Volatile:
        gap = trailing_gap(self.y)
        if self.options.kind == "egarch" and gap + horizon > 1:  # it has no closed form past one step
            ahead = self._simulate(gap + horizon, PATHS, np.random.default_rng(self.seed))
        else:
            ahead = self.filtered.forecast(horizon=gap + horizon)
        return Volatile(
            self.unit * ahead.mean.to_numpy()[0, gap:],
            self.unit * np.sqrt(ahead.variance.to_numpy()[0, gap:]),
            lambda z: self.filtered.model.distribution.ppf(probabilities(z), self._shape),
            lambda count, rng: (
                self.unit * self._simulate(gap + horizon, count, rng).simulations.values[0, :, gap:]
            ),
        )

    def summary(self) -> Summary:
        estimate, (matrix, shift) = self.estimate, self._to_data_units
        return Summary(
            self.options.spec,
            self._named(matrix @ estimate.params.to_numpy() + shift),
            loglik=float(estimate.loglikelihood - estimate.nobs * np.log(self.unit)),
            n_params=estimate.num_params,
            n_obs=estimate.nobs,
            comparable="garch",
            converged=not estimate.convergence_flag,
        )

    def std_errors(self) -> dict[str, float]:
        """Bollerslev and Wooldridge's, which hold even if the distribution is wrong."""
        matrix, _ = self._to_data_units
        try:
            with warnings.catch_warnings(action="ignore"):
                return self._named(np.sqrt(np.diag(matrix @ self.estimate.param_cov.to_numpy() @ matrix.T)))
        except np.linalg.LinAlgError:
            return {}

    def fitted_values(self) -> Floats:
        fitted = self.y.copy()
        fitted[~np.isnan(self.y)] -= self.unit * self.filtered.resid
        return fitted

    def apply(self, y: Floats, context: Context) -> "FittedGarch":
        model = self.options.specify(y[~np.isnan(y)] / self.unit)
        return replace(self, filtered=model.fix(self.estimate.params.to_numpy()), y=y)

    @cached_property
    def _shape(self) -> Floats:
        params = self.estimate.params.to_numpy()
        return params[params.size - self.filtered.model.distribution.num_params :]

    def _simulate(self, steps: int, count: int, rng: np.random.Generator) -> Any:
        shocks = type(self.filtered.model.distribution)(seed=rng).simulate(self._shape)
        return self.filtered.forecast(horizon=steps, method="simulation", simulations=count, rng=shocks)

    @cached_property
    def _names(self) -> list[str]:
        """From arch's mu, y[1], alpha[1]..."""
        names = [
            _RENAMED.get(name, name).replace("[", "").replace("]", "") for name in self.estimate.params.index
        ]
        return [names[0], "ar1", *names[2:]] if self.options.mean == "ar" else names

    def _named(self, values: Floats) -> dict[str, float]:
        return dict(zip(self._names, values.tolist(), strict=True))

    @property
    def _to_data_units(self) -> tuple[Floats, Floats]:
        """The matrix and the shift that turn arch's parameters into those of the unscaled series."""
        matrix = np.diag([self.unit if name in ("mean", "intercept") else 1.0 for name in self._names])
        shift, omega = np.zeros(len(matrix)), self._names.index("omega")
        if self.options.kind == "egarch":
            shift[omega] = 2 * np.log(self.unit)
            matrix[omega, [name.startswith("beta") for name in self._names]] = -shift[omega]
        else:
            matrix[omega, omega] = self.unit**2
        return matrix, shift
