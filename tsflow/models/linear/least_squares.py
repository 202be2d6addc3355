"""A regression on functions of time and on regressors, which `regression` and `fft` share."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tsflow.core.arrays import Floats, Ints
from tsflow.core.context import Context
from tsflow.core.errors import FitError
from tsflow.core.forecast import Forecast, Mapped, Normal
from tsflow.models.base import Fitted, Summary
from tsflow.models.harmonics import Wave
from tsflow.transforms.detrend import DEGREES

_DEPENDENT = 1e-9  # the share of a column's length that the columns before it may leave unexplained


class Terms(NamedTuple):
    """The columns of the regression. The trend counts from 1, and the first season is the base."""

    trend: str
    seasons: int  # with a dummy each, but for the first
    waves: tuple[Wave, ...]

    def names(self, context: Context) -> list[str]:
        return [
            *("intercept", "trend", "trend2", "trend3")[: DEGREES[self.trend] + 1],
            *(f"season{season}" for season in range(2, self.seasons + 1)),
            *(name for wave in self.waves for name in wave.names()),
            *context.regressor_names,
        ]

    def matrix(self, start: int, stop: int, context: Context) -> Floats:
        positions = np.arange(start, stop)
        columns = (
            np.vander(positions + 1.0, DEGREES[self.trend] + 1, increasing=True),
            (positions % self.seasons)[:, None] == np.arange(1, self.seasons),
            # At two steps a cycle the sine is zero, and its rounding must not pass for a column.
            *(wave.columns(start, stop).T.round(12) for wave in self.waves),
            context.regressors[start:stop],
        )
        return np.hstack(columns)


def independent_columns(matrix: Floats) -> Ints:
    """The columns that are no combination of those before them."""
    lengths = np.linalg.norm(matrix, axis=0)
    kept = np.flatnonzero(lengths)
    compact = np.asarray(np.linalg.qr(matrix, mode="r"))  # the same angles between columns, in few rows
    while True:
        new = np.abs(np.diagonal(np.linalg.qr(compact[:, kept], mode="r")))
        dependent = new < _DEPENDENT * lengths[kept[: new.size]]
        if not dependent.any():
            return kept[: new.size]
        kept = np.delete(kept, dependent.argmax())


def fit_terms(y: Floats, context: Context, terms: Terms, spec: str) -> "FittedTerms":
    at = np.flatnonzero(~np.isnan(y))
    values = y[at]
    if terms.trend == "exponential":
        if values.min() <= 0:
            raise FitError("An exponential trend needs positive values. Use trend: linear.")
        values = np.log(values)
    matrix = terms.matrix(0, y.size, context)[at]
    kept = independent_columns(matrix)
    if at.size <= kept.size:
        raise FitError(f"{at.size} observed points are too few for {matrix.shape[1]} terms. Use fewer terms.")
    basis, triangle = np.linalg.qr(matrix[:, kept])
    inverse = np.zeros((matrix.shape[1], kept.size))
    inverse[kept] = np.linalg.inv(triangle)
    coefficients = inverse @ (basis.T @ values)
    squares = float(np.sum((values - matrix @ coefficients) ** 2))
    sigma = math.sqrt(squares / (at.size - kept.size))
    names = terms.names(context)
    summary = Summary(
        spec,
        {names[i]: float(coefficients[i]) for i in kept} | {"sigma2": sigma**2},
        loglik=-at.size / 2 * (math.log(2 * math.pi * squares / at.size) + 1) if squares else math.nan,
        n_params=kept.size + 1,
        n_obs=at.size,
        comparable="regression",
        log_jacobian=-float(values.sum()) if terms.trend == "exponential" else 0.0,
    )
    return FittedTerms(terms, coefficients, sigma * inverse, sigma, summary, y.size, context)


@dataclass(frozen=True)
class FittedTerms(Fitted):
    """A regression with the covariance of its coefficients."""

    terms: Terms
    coefficients: Floats  # zero for a dependent column
    coefficient_loadings: Floats  # times its transpose, their covariance
    sigma: float
    outline: Summary
    length: int
    context: Context

    def forecast(self, horizon: int) -> Forecast:
        matrix = self.terms.matrix(self.length, self.length + horizon, self.context)
        weights = np.append(self.sigma, np.zeros(horizon - 1))
        forecast = Normal.from_weights(
            matrix @ self.coefficients, weights, matrix @ self.coefficient_loadings
        )
        return Mapped(forecast, np.exp) if self.terms.trend == "exponential" else forecast

    def summary(self) -> Summary:
        return self.outline

    def std_errors(self) -> dict[str, float]:
        errors = np.linalg.norm(self.coefficient_loadings, axis=1).tolist()
        named = zip(self.terms.names(self.context), errors, strict=True)
        return {name: error for name, error in named if name in self.outline.params}

    def fitted_values(self) -> Floats:
        line = self.terms.matrix(0, self.length, self.context) @ self.coefficients
        return np.exp(line) if self.terms.trend == "exponential" else line

    def apply(self, y: Floats, context: Context) -> "FittedTerms":
        return replace(self, length=y.size, context=context)
