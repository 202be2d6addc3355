"""Seasons as sums of sines and cosines, and which seasons and how many harmonics a series supports."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tsflow.core.arrays import Floats, Ints
from tsflow.core.context import Context
from tsflow.stats.means import fill_seasonal, seasonal_mean

MOST_HARMONICS = 30
_PENALTY = 5.0  # of a harmonic's two coefficients, in deviance: a little over AIC's
_ENTRY = 4.0  # of having the season at all, since the best of many counts often beats none by chance
_POINTS_PER_HARMONIC = 4  # observed ones: twice its coefficients
_VALUES_PER_PHASE = 1.5  # on average: two cycles of which a quarter is missing
_BLOCK = 64  # positions that share one exponential; about the root of a usual length
_NOISE_ORDER = 8  # lags of the autoregression that stands for the noise: enough for a week of days
_FEWEST_CYCLES, _ENOUGH_POINTS = 6, 5000  # the larger is how much of a long series is looked at


class Wave(NamedTuple):
    """Some harmonics of one period."""

    period: float
    harmonics: tuple[int, ...]

    def columns(self, start: int, stop: int) -> Floats:
        """(2 harmonics, stop - start): the cosine, then the sine, of each harmonic at these positions."""
        base = self._turns(start, stop)
        columns, power, reached = np.empty((2 * len(self.harmonics), base.size)), base, 1
        for row, harmonic in enumerate(self.harmonics):
            for _ in range(harmonic - reached):
                power = power * base
            columns[2 * row], columns[2 * row + 1], reached = power.real, power.imag, harmonic
        return columns

    def sum(self, coefficients: Floats, start: int, stop: int) -> Floats:
        """`coefficients @ columns(start, stop)`, by Horner's rule and over no more than one whole cycle."""
        amplitudes = np.zeros(self.harmonics[-1] + 1, np.complex128)
        amplitudes[list(self.harmonics)] = coefficients[::2] - 1j * coefficients[1::2]
        length = stop - start if self.period % 1 else min(stop - start, int(self.period))
        base, total = self._turns(start, start + length), np.zeros(length, np.complex128)
        for amplitude in amplitudes[:0:-1].tolist():
            total += amplitude
            total *= base
        return np.resize(total.real, stop - start)

    def _turns(self, start: int, stop: int) -> NDArray[np.complex128]:
        """The first harmonic's phase. A product of two tables costs a tenth of an exponential each."""
        first, angle = start // _BLOCK * _BLOCK, 2j * np.pi / self.period
        coarse = np.exp(angle * (np.arange(first, stop, _BLOCK) % self.period))[:, None]
        return (coarse * np.exp(angle * (np.arange(_BLOCK) % self.period))).ravel()[
            start - first : stop - first
        ]

    def names(self) -> list[str]:
        return [f"{kind}{harmonic}_{self.period:g}" for harmonic in self.harmonics for kind in ("cos", "sin")]


def distinct_harmonics(period: float, count: int, others: Sequence[float]) -> tuple[int, ...]:
    """The first `count` harmonics that can be seen, without those that are harmonics of `others` too."""
    return tuple(
        harmonic
        for harmonic in range(1, min(count, int(period / 2)) + 1)
        if all(
            abs(ratio - round(ratio)) > 1e-6 or ratio < 0.5
            for ratio in (harmonic * p / period for p in others)
        )
    )


_distinct_harmonics = lru_cache(maxsize=256)(distinct_harmonics)


def choose_waves(
    y: Floats, periods: Sequence[float], covered: tuple[float, ...] = (), most: int = MOST_HARMONICS
) -> tuple[tuple[Wave, ...], list[Floats]]:
    """For each period, the first harmonics that stand out of the noise near them, and their coefficients.

    `y` spans each period twice. The seasons of the `covered` periods are modelled elsewhere.
    """
    waves, coefficients, observed = [], [], int(np.count_nonzero(~np.isnan(y)))
    # Filling a gap from only a few other cycles would copy their noise, which then passes for a season.
    often_seen = sorted(period for period in (*covered, *periods) if 1 < period <= observed / _FEWEST_CYCLES)
    filled, spare = fill_seasonal(y, often_seen), observed // _POINTS_PER_HARMONIC
    for period in periods:
        harmonics = _distinct_harmonics(period, most, covered)[:spare]
        spectrum = Spectrum.of(filled, Wave(period, harmonics), covered)
        gains = spectrum.gains() * observed / y.size
        if count := int(np.argmax(np.concatenate(([0.0], np.cumsum(gains - _PENALTY) - _ENTRY)))):
            waves.append(Wave(period, harmonics[:count]))
            coefficients.append(spectrum.coefficients[: 2 * count])
            covered, spare = (*covered, period), spare - count
    return tuple(waves), coefficients


class Spectrum(NamedTuple):
    """The periodogram of a series' last whole cycles, which put each harmonic on one of its bins."""

    power: Floats
    cycles: int
    length: int
    bins: Ints
    coefficients: Floats  # of the wave's columns. They can never make it larger than the series.

    @classmethod
    def of(cls, y: Floats, wave: Wave, others: Sequence[float]) -> "Spectrum":
        """`y` has no gap. Its trend and the seasons of shorter `others` are taken out first."""
        period, harmonics = wave.period, np.array(wave.harmonics, np.int64)
        cycles = min(int(y.size / period), max(_FEWEST_CYCLES, int(_ENOUGH_POINTS / period)))
        n, cycle = round(cycles * period), round(period)
        # A least-squares line would take up part of the season; the means of whole cycles hold none of it.
        slope = (y[-cycle:].sum() - y[-n:][:cycle].sum()) / (cycle * (n - cycle))
        recent = y[-n:] - slope * np.arange(n)
        recent -= recent.sum() / n
        for other in others:
            if 1 < other < period:
                recent -= seasonal_mean(recent, other)
        transform = np.fft.rfft(recent)
        bins = np.minimum(harmonics * cycles, transform.size - 1)
        # A bin and its harmonic, which differ a little where the period is fractional, agree at the middle.
        turns = bins / n * (n - 1) / 2 - harmonics / period * (y.size - (n + 1) / 2)
        sides = np.where(2 * harmonics == period, 1, 2)  # a wave that only alternates has no mirror image
        amplitudes = transform[bins] * np.exp(2j * np.pi * turns) * sides / n
        return cls(transform.real**2 + transform.imag**2, cycles, n, bins, amplitudes.conj().view(np.float64))

    def gains(self) -> Floats:
        """The deviance that each harmonic saves, against an autoregression fitted between the peaks."""
        power, n = self.power, self.length
        between = np.flatnonzero(np.arange(power.size) % self.cycles)
        # The floor stands for rounding, which is all the noise that an exact pattern has.
        noise = np.interp(np.arange(power.size), between, power[between]) + 1e-12 * power.mean() + 1e-22
        lags = np.arange(min(_NOISE_ORDER, n // 10 + 1))
        covariances = np.fft.irfft(noise, n)[: lags.size + 1]
        weights = np.linalg.solve(covariances[np.abs(lags - lags[:, None])], covariances[1:])
        response = 1 - np.exp(np.outer(self.bins, lags + 1) * (-2j * np.pi / n)) @ weights
        return 2 * power[self.bins] * np.abs(response) ** 2 / (covariances[0] - weights @ covariances[1:])


def phase_counts(y: Floats, period: float) -> Ints:
    """How many values are observed at each step of a cycle."""
    return np.bincount((np.flatnonzero(~np.isnan(y)) % period).astype(np.int64), minlength=int(period))


def supported_periods(y: Floats, context: Context) -> tuple[float, ...]:
    """Those that `y` spans twice, and whose phases it has values enough to tell from noise.

    A phase that is never observed, such as a closed day, needs none.
    """
    periods = context.seen_periods(y.size)
    if not periods or not math.isnan(y.dot(y)):
        return periods
    counts = (phase_counts(y, period) for period in periods)
    return tuple(
        period
        for period, count in zip(periods, counts, strict=True)
        if count.sum() >= _VALUES_PER_PHASE * np.count_nonzero(count)
    )
