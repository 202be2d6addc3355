"""A forecast as a distribution over the horizon, with its joint behaviour.

Quantiles are addressed by normal score `z`: the quantile at probability `Phi(z)`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from tsflow.core.arrays import Floats

PATHS = 2000  # simulated where there is no closed form: 50 lie beyond each end of a 95% interval
LONGEST_MATRIX = 500  # steps: the matrix of loadings grows with their square


class Forecast(ABC):
    """The distribution of the coming steps."""

    point: Floats  # (horizon,): the median, unless the model says otherwise
    sd: Floats | None = None  # (horizon,), where it is known exactly

    @abstractmethod
    def quantiles(self, z: Floats) -> Floats:
        """(horizon, len(z)): each step's quantiles at the ascending normal scores `z`."""

    @abstractmethod
    def paths(self, count: int, rng: np.random.Generator) -> Floats:
        """(count, horizon): futures drawn with the right dependence between steps."""

    def affine(self, scale: Floats | float, shift: Floats | float) -> "Forecast":
        """This forecast times a positive `scale`, plus `shift`; each a number or one value a step."""
        scaled = Mapped(self, lambda values: values * scale + shift)
        scaled.sd = None if self.sd is None else self.sd * scale
        return scaled


class Responses(NamedTuple):
    """Loadings in a size that grows only with the horizon, for errors that build up alike from every step."""

    weights: Floats  # (horizon,): the effect of one shock after 0, 1, 2... steps
    shared: Floats | None = None  # (horizon, k): of errors that all steps share, such as a slope's

    @property
    def sd(self) -> Floats:
        variance = np.cumsum(self.weights * self.weights)
        return np.sqrt(variance if self.shared is None else variance + (self.shared**2).sum(axis=1))

    def matrix(self) -> Floats:
        own = shock_matrix(self.weights)
        return own if self.shared is None else np.hstack((own, self.shared))

    def errors(self, count: int, rng: np.random.Generator) -> Floats:
        """(count, horizon): drawn by convolution, without the matrix."""
        size = self.weights.size
        spectra = np.fft.rfft(mirrored_shocks(count, size, rng), 2 * size) * np.fft.rfft(
            self.weights, 2 * size
        )
        own = np.fft.irfft(spectra)[:, :size]
        if self.shared is None:
            return own
        return own + mirrored_shocks(count, self.shared.shape[1], rng) @ self.shared.T


class Normal(Forecast):
    """Jointly Gaussian. `loadings()` is the matrix that turns independent unit shocks into its errors.

    Without `loadings`, they are the `responses`, stretched to `sd`. Without those, errors build up as the
    growth of `sd` implies, which is exact for random walks and additive exponential smoothing.
    """

    sd: Floats

    def __init__(
        self,
        mean: Floats,
        sd: Floats,
        loadings: Callable[[], Floats] | None = None,
        responses: Callable[[], Responses] | None = None,
    ) -> None:
        self.point, self.sd, self._loadings, self._responses = mean, sd, loadings, responses

    @classmethod
    def from_weights(cls, mean: Floats, weights: Floats, shared: Floats | None = None) -> "Normal":
        """`weights[j]` is the effect of a one-deviation shock `j` steps later."""
        responses = Responses(weights, shared)
        return cls(mean, responses.sd, None, lambda: responses)

    def responses(self) -> Responses:
        """Up to a scale for each step."""
        if self._responses is not None:
            return self._responses()
        return Responses(np.sqrt(np.maximum(np.diff(self.sd**2, prepend=0.0), 0.0)))

    def loadings(self) -> Floats:
        """(horizon, shocks). Its product with its transpose is the covariance."""
        if self._loadings is not None:
            return self._loadings()
        return (responses := self.responses()).matrix() * self._stretch(responses)[:, None]

    def _stretch(self, responses: Responses) -> Floats:
        implied = responses.sd
        return np.divide(self.sd, implied, out=np.zeros_like(implied), where=implied > 0)

    def quantiles(self, z: Floats) -> Floats:
        return self.point[:, None] + self.sd[:, None] * z

    def paths(self, count: int, rng: np.random.Generator) -> Floats:
        if self.point.size > LONGEST_MATRIX:
            return self.point + (responses := self.responses()).errors(count, rng) * self._stretch(responses)
        loadings = self.loadings()
        return self.point + mirrored_shocks(count, loadings.shape[1], rng) @ loadings.T

    def affine(self, scale: Floats | float, shift: Floats | float) -> "Normal":
        return Normal(
            self.point * scale + shift,
            self.sd * scale,
            lambda: self.loadings() * np.reshape(scale, (-1, 1)),
            self.responses,
        )


class Mapped(Forecast):
    """Another forecast through an increasing function, which gets arrays whose last axis is the horizon."""

    def __init__(self, inner: Forecast, function: Callable[[Floats], Floats]) -> None:
        self.inner, self.function = inner, function
        self.point = function(inner.point)

    def quantiles(self, z: Floats) -> Floats:
        return self.function(self.inner.quantiles(z).T).T

    def paths(self, count: int, rng: np.random.Generator) -> Floats:
        return self.function(self.inner.paths(count, rng))


class Sampled(Forecast):
    """Known only through simulation: `draw(count, rng)` gives (count, horizon) paths."""

    def __init__(self, point: Floats, draw: Callable[[int, np.random.Generator], Floats], seed: int) -> None:
        self.point, self.draw, self.seed = point, draw, seed

    def quantiles(self, z: Floats) -> Floats:
        ordered = np.sort(self.draw(PATHS, np.random.default_rng(self.seed)), axis=0)
        return ordered[np.minimum((probabilities(z) * PATHS).astype(np.int64), PATHS - 1)].T

    def paths(self, count: int, rng: np.random.Generator) -> Floats:
        return self.draw(count, rng)


def probabilities(z: Floats) -> Floats:
    """The standard normal distribution function, for a handful of scores."""
    return np.array([NormalDist().cdf(score) for score in z])


def shock_matrix(weights: Floats) -> Floats:
    """The lower triangular Toeplitz matrix whose first column is `weights`."""
    lag = np.subtract.outer(np.arange(weights.size), np.arange(weights.size))
    return np.where(lag >= 0, weights[lag], 0.0)


def mirrored_shocks(count: int, size: int, rng: np.random.Generator) -> Floats:
    """Standard normal draws in opposite pairs, which centres a simulation exactly."""
    half = rng.standard_normal(((count + 1) // 2, size))
    return np.concatenate((half, -half))[:count]
