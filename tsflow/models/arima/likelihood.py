"""The ARIMA kernels, called from Python."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tsflow.core.arrays import Floats
from tsflow.kernels.loading import load_kernel

Form = tuple[int, ...]  # p, q, P, Q and the number of regression terms
NO_DIFFERENCES = np.empty(0)
_as_array = lru_cache(maxsize=4096)(np.array)


class Peak(NamedTuple):
    """Where a climb of one form's likelihood ended."""

    form: Form
    partials: Floats  # partial autocorrelations for each block of lags, then the regression slopes
    coefficients: Floats  # the same as lag polynomials, so with AR signs reversed
    deviance: float
    n_errors: int
    gain_left: float


class Likelihood(NamedTuple):
    """A series in row 0 and its regression terms below, either differenced or with `differences` to apply."""

    data: Floats
    period: int = 1
    differences: Floats = NO_DIFFERENCES

    def climb(
        self, form: Form, start: Floats, tolerance: float, iterations: int, to_beat: float = math.inf
    ) -> Peak:
        """Overwrites `start`. It gives up once the deviance `to_beat` is out of reach."""
        coefficients = np.empty(start.size)
        deviance, count, left = load_kernel("arima").estimate(
            *self, _as_array(form), start, coefficients, tolerance, iterations, to_beat
        )
        return Peak(form, start, coefficients, deviance, int(count), left)

    def predict(self, form: Form, coefficients: Floats) -> tuple[Floats, Floats, Floats]:
        """Each row's one-step predictions, their variances, and the filter's AR and MA weights."""
        predictions, variances = np.empty(self.data.shape), np.empty(self.data.shape[1])
        weights = load_kernel("arima").predict(*self, _as_array(form), coefficients, predictions, variances)
        return predictions, variances, weights
