import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field

from tsflow.core.arrays import Bools, Floats
from tsflow.core.context import Context
from tsflow.core.options import Auto
from tsflow.models.base import Model
from tsflow.models.harmonics import Wave
from tsflow.models.linear.least_squares import FittedTerms, Terms, fit_terms
from tsflow.transforms.detrend import DEGREES, TrendKind

_MOST_AUTOMATIC = 12  # each costs a refit of all
_OVERSAMPLING = 2  # enough for a parabola to place a peak within a twentieth of a cycle
_FEWEST_CYCLES = 1.5  # a slower wave cannot be told from the trend
_LEAST_APART = 0.7  # cycles over the series' length, for two waves to be told apart
_SETTLED = 0.05  # cycles, times the errors' share of the series: a smaller step is lost in the noise
_PATIENCE = 2  # frequencies tried past the best so far; more fitted noise on holdouts inside M3 and M4
_REFINEMENTS = 2  # Gauss-Newton steps after each new frequency


class Fft(Model):
    """Extends the strongest frequencies of the spectrum over a trend."""

    name = "fft"
    fit_seconds = 0.01

    components: Annotated[int, Field(ge=1, le=100)] | Auto = Field(
        "auto", description=f"How many frequencies. auto: up to {_MOST_AUTOMATIC}, by BIC."
    )
    trend: TrendKind | Literal["none"] = Field("linear", description="The shape of the trend under them.")

    def fit(self, y: Floats, context: Context) -> FittedTerms:
        trend = fit_terms(y, context, Terms(self.trend, 1, ()), self._spec(np.empty(0)))
        search = WaveSearch(np.log(y) if self.trend == "exponential" else y, DEGREES[self.trend])
        wanted, best = _MOST_AUTOMATIC if self.components == "auto" else self.components, search.plain
        for fit in islice(search.growing_fits(context.seen_periods(y.size)), wanted):
            if self.components != "auto" or search.bic(fit) < search.bic(best):
                best = fit
            elif fit.free.size >= best.free.size + _PATIENCE:
                break
        if not best.frequencies.size:
            return trend
        fitted = fit_terms(
            y, context, Terms(self.trend, 1, _waves(best.frequencies)), self._spec(best.frequencies)
        )
        n_params = fitted.outline.n_params + int(best.free.sum())
        return replace(fitted, outline=fitted.outline._replace(n_params=n_params))

    def _spec(self, frequencies: Floats) -> str:
        periods = ", ".join(f"{1 / frequency:.4g}" for frequency in frequencies) or "no cycle"
        return f"FFT({periods})" + (f" on {self.trend} trend" if self.trend != "none" else "")


def _waves(frequencies: Floats) -> tuple[Wave, ...]:
    return tuple(Wave(1 / frequency, (1,)) for frequency in frequencies.tolist())


class WaveFit(NamedTuple):
    """The least-squares fit of a trend and some frequencies."""

    frequencies: Floats
    free: Bools  # those that are drawn from the data, and so are parameters too
    errors: Floats  # zero in gaps
    squares: float
    nudges: Floats  # a Gauss-Newton step in the free frequencies


class WaveSearch:
    """Fits by the normal equations, which serve here since resolvable waves are nearly orthogonal."""

    def __init__(self, y: Floats, degree: int) -> None:
        self.observed = ~np.isnan(y)
        self.count, self.time = int(self.observed.sum()), np.linspace(-1, 1, y.size)
        self.y = np.where(self.observed, y - y[0], 0.0)
        self.trend = np.vander(self.time, degree + 1).T
        self.rounding = self.count * (1e-12 * np.fmax.reduce(np.abs(y))) ** 2 + 1e-300
        self.plain = self.fit(np.empty(0), np.empty(0, bool))  # the trend alone

    def growing_fits(self, periods: tuple[float, ...]) -> Iterator[WaveFit]:
        """Takes one frequency at a time from what the others leave, so none is another's leakage."""
        fit = self.plain
        for _ in range((self.count - len(self.trend) - 1) // 3):
            if fit.squares <= self.rounding or (peak := _strongest(fit.errors, fit.frequencies)) is None:
                return
            harmonic = _harmonic_near(peak, periods, self.y.size)
            fit = self.fit(np.append(fit.frequencies, harmonic or peak), np.append(fit.free, not harmonic))
            yield (fit := self._refined(fit))

    def _refined(self, fit: WaveFit) -> WaveFit:
        for _ in range(_REFINEMENTS):
            nudged = np.minimum(fit.frequencies + fit.nudges, 0.5)
            settled = _SETTLED * math.sqrt(fit.squares / self.plain.squares) / self.y.size
            if np.abs(fit.nudges).max() <= settled or not _resolvable(nudged, self.y.size):
                break
            if (refined := self.fit(nudged, fit.free)).squares >= fit.squares:
                break
            fit = refined
        return fit

    def fit(self, frequencies: Floats, free: Bools) -> WaveFit:
        n, first = self.y.size, len(self.trend)
        columns = np.concatenate((self.trend, *(wave.columns(0, n) for wave in _waves(frequencies))))
        if self.count < n:
            columns *= self.observed
        inverse = np.linalg.pinv(columns @ columns.T, 1e-12, hermitian=True)
        coefficients = inverse @ (columns @ self.y)
        errors = self.y - coefficients @ columns
        slopes = np.empty((int(free.sum()), n))  # of the fit, by each free frequency times pi n
        for row, at in zip(slopes, first + 2 * np.flatnonzero(free), strict=True):
            np.multiply([coefficients[at + 1], -coefficients[at]] @ columns[at : at + 2], self.time, out=row)
        crossed, nudges = slopes @ columns.T, np.zeros(free.size)
        step = np.linalg.lstsq(slopes @ slopes.T - crossed @ inverse @ crossed.T, slopes @ errors)[0]
        nudges[free] = np.clip(step / np.pi, -0.25, 0.25) / n  # at most a quarter of the resolution
        return WaveFit(frequencies, free, errors, float(errors @ errors), nudges)

    def bic(self, fit: WaveFit) -> float:
        size = 2 * fit.free.size + int(fit.free.sum())
        return size * math.log(self.count) + self.count * math.log(max(fit.squares, self.rounding))


def _strongest(errors: Floats, taken: Floats) -> float | None:
    """The highest peak of the spectrum that the series is long enough to tell from those taken."""
    size = 1 << max(_OVERSAMPLING * errors.size, 4096).bit_length()
    strength, per_cycle = np.abs(np.fft.rfft(errors, size)), size / errors.size
    strength[: math.ceil(_FEWEST_CYCLES * per_cycle)] = 0.0
    for centre in (taken * size).tolist():
        strength[max(math.floor(centre - per_cycle) + 1, 0) : math.ceil(centre + per_cycle)] = 0.0
    if not strength[at := int(strength.argmax())]:
        return None
    before, peak, after = np.append(strength[at - 1 : at + 2], 0.0)[:3].tolist()
    shift = (
        (after - before) / (4 * peak - 2 * (before + after)) if before and after and before < peak else 0.0
    )
    return (at + shift) / size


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
