"""The ARIMA kernels, called from Python."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tsflow.core.arrays import Floats
from tsflow.kernels.loading import load_kernel

Form = tuple[int, ...]  # p, q, P, Q and the number of regression terms
_NUDGE = 5e-5  # for differences of gradients; less than a partial may come to the unit circle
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
    columns: Floats  # the errors at the last point tried, then their derivatives


class Likelihood(NamedTuple):
    """A series in row 0 and its regression terms below, either differenced or with `differences` to apply."""

    data: Floats
    period: int = 1
    differences: Floats = NO_DIFFERENCES

    def climb(
        self, form: Form, start: Floats, tolerance: float, iterations: int, to_beat: float = math.inf
    ) -> Peak:
        """Overwrites `start`. It gives up once the deviance `to_beat` is out of reach."""
        coefficients, columns = np.empty(start.size), np.empty((start.size + 1, self.data.shape[1]))
        deviance, count, left = load_kernel("arima").estimate(
            *self, _as_array(form), start, coefficients, columns, tolerance, iterations, to_beat
        )
        return Peak(form, start, coefficients, deviance, int(count), left, columns)

    def covariance(self, peak: Peak) -> Floats:
        """Of the peak's coefficients. The curvature is numerical in the lags, and exact in the slopes."""

        def near(nudge: Floats) -> tuple[Floats, Floats]:
            """The errors and their derivatives in units of their deviation, and the coefficients."""
            there = self.climb(peak.form, peak.partials + nudge, 0.0, 1)
            columns = there.columns[:, : there.n_errors]
            return columns * np.sqrt(there.n_errors / (columns[0] @ columns[0])), there.coefficients

        derivatives, to_coefficients = near(np.zeros(peak.partials.size))[0][1:], np.eye(peak.partials.size)
        curvature = derivatives @ derivatives.T
        for i, nudge in enumerate(_NUDGE * to_coefficients[: sum(peak.form[:4])]):
            (above, higher), (below, lower) = near(nudge), near(-nudge)
            curvature[i] = curvature[:, i] = (above[1:] @ above[0] - below[1:] @ below[0]) / (2 * _NUDGE)
            to_coefficients[:, i] = (higher - lower) / (2 * _NUDGE)
        units = np.sqrt(np.abs(curvature.diagonal()))
        to_coefficients /= units
        return to_coefficients @ np.linalg.solve(curvature / np.outer(units, units), to_coefficients.T)

    def predict(self, form: Form, coefficients: Floats) -> tuple[Floats, Floats, Floats]:
        """Each row's one-step predictions, their variances, and the filter's AR and MA weights."""
        predictions, variances = np.empty(self.data.shape), np.empty(self.data.shape[1])
        weights = load_kernel("arima").predict(*self, _as_array(form), coefficients, predictions, variances)
        return predictions, variances, weights
