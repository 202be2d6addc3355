from dataclasses import replace
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from tsflow.core.arrays import Bools, Floats
from tsflow.core.context import Context
from tsflow.core.options import Auto
from tsflow.models.base import Model
from tsflow.models.harmonics import Wave
from tsflow.models.linear.least_squares import FittedTerms, Terms, fit_terms
from tsflow.transforms.detrend import DEGREES, TrendKind

_MOST_AUTOMATIC = 12
_OVERSAMPLING = 8
_FEWEST_CYCLES = 1.5  # a slower wave cannot be told from the trend
_LEAST_APART = 0.7  # cycles over the series' length
_REFINEMENTS = 2


class Fft(Model):
    """Extends the strongest frequencies of the spectrum over a trend."""

    name = "fft"
    fit_seconds = 0.01

    components: Annotated[int, Field(ge=1, le=100)] | Auto = Field(
        "auto", description=f"How many frequencies. auto: up to {_MOST_AUTOMATIC}, by BIC."
    )
    trend: TrendKind | Literal["none"] = Field("linear", description="The shape of the trend under them.")

    def fit(self, y: Floats, context: Context) -> FittedTerms:
        """Takes one frequency at a time from what the others leave, so none is another's leakage."""
        observed = int(np.isfinite(y).sum())
        wanted = _MOST_AUTOMATIC if self.components == "auto" else self.components
        frequencies, seasonal = np.empty(0), np.empty(0, bool)
        fits = [self._fit_waves(y, context, frequencies)]
        for _ in range(min(wanted, (observed - DEGREES[self.trend] - 2) // 3)):
            if (peak := _strongest(_errors(y, fits[-1]), frequencies)) is None:
                break
            harmonic = _harmonic_near(peak, context.seen_periods(y.size), y.size)
            frequencies, seasonal = (
                np.append(frequencies, harmonic or peak),
                np.append(seasonal, bool(harmonic)),
            )
            fit = self._fit_waves(y, context, frequencies)
            for _ in range(0 if seasonal.all() else _REFINEMENTS):
                nudged = np.minimum(frequencies + _nudges(y, fit, ~seasonal), 0.5)
                if not _resolvable(nudged, y.size):
                    break
                if (refined := self._fit_waves(y, context, nudged)).sigma < fit.sigma:
                    fit, frequencies = refined, nudged
            # A frequency drawn from the data is a parameter too.
            n_params = fit.outline.n_params + int((~seasonal).sum())
            fits.append(replace(fit, outline=fit.outline._replace(n_params=n_params)))
        return min(fits, key=_bic) if self.components == "auto" else fits[-1]

    def _fit_waves(self, y: Floats, context: Context, frequencies: Floats) -> FittedTerms:
        waves = tuple(Wave(1 / frequency, (1,)) for frequency in frequencies.tolist())
        periods = ", ".join(f"{1 / frequency:.4g}" for frequency in frequencies) or "no cycle"
        spec = f"FFT({periods})" + (f" on {self.trend} trend" if self.trend != "none" else "")
        return fit_terms(y, context, Terms(self.trend, 1, waves), spec)


def _bic(fit: FittedTerms) -> float:
    summary = fit.summary()
    return summary.n_params * np.log(summary.n_obs) - 2 * summary.loglik if fit.sigma else -np.inf


def _errors(y: Floats, fit: FittedTerms) -> Floats:
    """On the scale of the fit; zero in gaps, and everywhere once only rounding is left."""
    values, line = y, fit.fitted_values()
    if fit.terms.trend == "exponential":
        values, line = np.log(values), np.log(line)
    return np.nan_to_num(values - line) * (fit.sigma > 1e-12 * np.abs(line).max())


def _strongest(errors: Floats, taken: Floats) -> float | None:
    """The highest peak of the spectrum that the series is long enough to tell from those taken."""
    size = 1 << (_OVERSAMPLING * errors.size).bit_length()
    frequencies, strength = np.fft.rfftfreq(size), np.abs(np.fft.rfft(errors, size))
    strength[frequencies * errors.size < _FEWEST_CYCLES] = 0.0
    for frequency in taken:
        strength[np.abs(frequencies - frequency) * errors.size < 1] = 0.0
    return float(frequencies[strength.argmax()]) if strength.any() else None


def _resolvable(frequencies: Floats, length: int) -> bool:
    """Waves that nearly coincide would fit with huge opposite sizes, and part in the forecast."""
    cycles = np.sort(frequencies) * length
    return bool(cycles[0] >= _FEWEST_CYCLES and (np.diff(cycles) > _LEAST_APART).all())


def _harmonic_near(frequency: float, periods: tuple[float, ...], length: int) -> float | None:
    """The harmonic of a seasonal period that a peak stands for, if any: it stays in phase for ever."""
    for period in periods:
        harmonic = round(frequency * period) / period
        if 0 < harmonic <= 0.5 and abs(harmonic - frequency) * length < 0.3:
            return harmonic
    return None


def _nudges(y: Floats, fit: FittedTerms, free: Bools) -> Floats:
    """A Gauss-Newton step in the free frequencies, at most a quarter of the spectrum's resolution."""
    at, count = np.flatnonzero(~np.isnan(y)), free.size
    matrix = fit.terms.matrix(0, y.size, fit.context)[at]
    cosine, sine = np.s_[-2 * count :: 2], np.s_[1 - 2 * count :: 2]
    turned = matrix[:, cosine] * fit.coefficients[sine] - matrix[:, sine] * fit.coefficients[cosine]
    slopes = 2 * np.pi * at[:, None] * turned
    columns = np.hstack((matrix, slopes[:, free]))
    lengths = np.linalg.norm(columns, axis=0)
    lengths[lengths == 0] = 1.0
    nudges = np.zeros(count)
    nudges[free] = (np.linalg.lstsq(columns / lengths, _errors(y, fit)[at])[0] / lengths)[matrix.shape[1] :]
    return np.clip(nudges, -0.25 / y.size, 0.25 / y.size)
