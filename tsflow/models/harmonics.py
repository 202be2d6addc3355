"""Seasons as sums of sines and cosines, and how many of those a series supports."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tsflow.core.arrays import Floats
from tsflow.stats.means import seasonal_mean

MOST_HARMONICS = 30
_PENALTY = 5.0  # of a harmonic's two coefficients, in deviance: a little over AIC's
_ENTRY = 4.0  # of having the season at all, since the best of many counts often beats none by chance
_NOISE_ORDER = 8
_FEWEST_CYCLES, _ENOUGH_POINTS = 6, 20_000  # the larger is how much of a long series is looked at


class Wave(NamedTuple):
    """Some harmonics of one period."""

    period: float
    harmonics: tuple[int, ...]

    def columns(self, start: int, stop: int) -> Floats:
        """(2 harmonics, stop - start): the cosine, then the sine, of each harmonic at these positions."""
        base = np.exp(2j * np.pi / self.period * (np.arange(start, stop) % self.period))
        columns, power, reached = np.empty((2 * len(self.harmonics), base.size)), base, 1
        for row, harmonic in enumerate(self.harmonics):
            for _ in range(harmonic - reached):
                power = power * base
            columns[2 * row], columns[2 * row + 1], reached = power.real, power.imag, harmonic
        return columns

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


def choose_wave(
    y: Floats, period: float, others: Sequence[float], most: int = MOST_HARMONICS
) -> tuple[Wave, Floats]:
    """The harmonics that stand out of the noise near their frequency, and rough coefficients for them.

    `y` has no gap and covers the period twice. The seasons of `others` are modelled elsewhere.
    """
    cycles = min(int(y.size / period), max(_FEWEST_CYCLES, int(_ENOUGH_POINTS / period)))
    start = y.size - round(cycles * period)  # whole cycles put each harmonic on a bin of the transform
    recent = _without_line(y[start:])
    for other in others:
        if other < period:
            recent = recent - seasonal_mean(recent, other)
    harmonics = np.array(distinct_harmonics(period, most, others), np.int64)
    transform = np.fft.rfft(recent)
    bins = np.minimum(harmonics * cycles, transform.size - 1)
    power = np.abs(transform) ** 2
    gains = 2 * power[bins] / _noise_spectrum(power, cycles, recent.size)[bins]
    count = int(np.argmax(np.concatenate(([0.0], np.cumsum(gains - _PENALTY) - _ENTRY))))
    amplitudes = transform[bins] * np.exp(-2j * np.pi * harmonics * start / period) * 2 / recent.size
    return Wave(period, tuple(harmonics[:count].tolist())), _as_coefficients(amplitudes[:count])


def _without_line(y: Floats) -> Floats:
    time = np.arange(y.size) - (y.size - 1) / 2
    centred = y - y.mean()
    return centred - time * (time @ centred) / (time @ time)


def _noise_spectrum(power: Floats, cycles: int, n: int) -> Floats:
    """The spectrum of an autoregression fitted to the periodogram between the seasonal peaks."""
    between = np.flatnonzero(np.arange(power.size) % cycles)
    # The floor stands for rounding, which is all the noise that an exact pattern has.
    noise = np.interp(np.arange(power.size), between, power[between]) + 1e-12 * power.mean() + 1e-22
    order = min(_NOISE_ORDER, n // 10 + 1)
    covariances = np.fft.irfft(noise, n)[: order + 1]
    lags = np.abs(np.subtract.outer(np.arange(order), np.arange(order)))
    weights = np.linalg.solve(covariances[lags], covariances[1:])
    response = np.fft.rfft(np.concatenate(([1.0], -weights)), n)
    return (covariances[0] - weights @ covariances[1:]) / np.abs(response) ** 2


def _as_coefficients(amplitudes: NDArray[np.complex128]) -> Floats:
    return np.column_stack((amplitudes.real, -amplitudes.imag)).ravel()
