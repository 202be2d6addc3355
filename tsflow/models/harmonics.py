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

Complexes = NDArray[np.complex128]

MOST_HARMONICS = 30
_PENALTY = 5.0  # of a harmonic's two coefficients, in deviance: a little over AIC's
_ENTRY = 4.0  # of having the season at all, since the best of many counts often beats none by chance
_POINTS_PER_HARMONIC = 4  # observed ones: twice its coefficients
_VALUES_PER_PHASE = 1.5  # on average: two cycles of which a quarter is missing
_LONG_PERIOD = 300  # its fraction no longer matters, and 4 x 365 points transform far faster than 1,461
_NOISE_ORDER = 8  # lags of the autoregression that stands for the noise: enough for a week of days
_FEWEST_CYCLES, _ENOUGH_POINTS = 6, 5000  # the larger is how much of a long series is looked at


class Wave(NamedTuple):
    """Some harmonics of one period."""

    period: float
    harmonics: tuple[int, ...]

    def columns(self, start: int, stop: int) -> Floats:
        """(2 harmonics, stop - start): the cosine, then the sine, of each harmonic at these positions."""
        blocks, within = self._turns(start, stop - start)
        turns = (blocks.T[:, :, None] * within[:, None]).reshape(len(within), -1)[:, : stop - start]
        return np.stack((turns.real, turns.imag), axis=1).reshape(2 * len(within), -1)

    def sum(self, coefficients: Floats, start: int, stop: int) -> Floats:
        """`coefficients @ columns(start, stop)`, without the columns and over at most one whole cycle."""
        length = stop - start if self.period % 1 else min(stop - start, int(self.period))
        blocks, within = self._turns(start, length)
        amplitudes = coefficients[..., None, ::2] - 1j * coefficients[..., None, 1::2]
        values = ((amplitudes * blocks) @ within).real.reshape(*coefficients.shape[:-1], -1)[..., :length]
        if length < stop - start:
            values = np.tile(values, (stop - start) // length + 1)[..., : stop - start]
        return values

    def _turns(self, start: int, length: int) -> tuple[Complexes, Complexes]:
        """Each harmonic's phase at every block's start, and within a block. Products cost less than `exp`."""
        block, angles = math.isqrt(length) + 1, np.multiply(self.harmonics, 2j * np.pi / self.period)
        starts = np.arange(start, start + length, block) % self.period
        return np.exp(starts[:, None] * angles), np.exp(angles[:, None] * np.arange(block))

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


def often_seen(periods: Sequence[float], observed: int) -> list[float]:
    """Those that may fill gaps. A few cycles would lend a gap their noise, which then passes for a season."""
    return sorted(period for period in periods if 1 < period <= observed / _FEWEST_CYCLES)


def choose_waves(
    y: Floats,
    periods: Sequence[float],
    covered: tuple[float, ...] = (),
    most: int = MOST_HARMONICS,
    observed: int | None = None,
) -> tuple[tuple[Wave, ...], list[Floats]]:
    """For each period, the first harmonics that stand out of the noise near them, and their coefficients.

    `y` spans each period twice. The seasons of the `covered` periods are modelled elsewhere.
    A caller that has filled the gaps says how many points were `observed`.
    """
    if observed is None:
        observed = y.size - int(np.count_nonzero(np.isnan(y)))
        y = fill_seasonal(y, often_seen((*covered, *periods), observed))
    waves, coefficients, spare = [], [], observed // _POINTS_PER_HARMONIC
    for period in periods:
        harmonics = _distinct_harmonics(period, most, covered)[:spare]
        spectrum = Spectrum(y, Wave(period, harmonics), covered)
        surplus = (spectrum.gains() * (observed / y.size) - _PENALTY).cumsum()
        if harmonics and surplus[count := int(surplus.argmax())] > _ENTRY:
            waves.append(Wave(period, harmonics[: count + 1]))
            coefficients.append(spectrum.coefficients()[: 2 * count + 2])
            covered, spare = (*covered, period), spare - count - 1
    return tuple(waves), coefficients


class Spectrum:
    """The Fourier transform of a series' last whole cycles, which put each harmonic on one of its bins."""

    def __init__(self, y: Floats, wave: Wave, others: Sequence[float]) -> None:
        """`y` has no gap. Its trend and the seasons of shorter `others` are taken out first."""
        period, self.wave, self.size = wave.period, wave, y.size
        self.cycles = min(int(y.size / period), max(_FEWEST_CYCLES, int(_ENOUGH_POINTS / period)))
        cycle = round(period)
        self.n = round(self.cycles * (cycle if _LONG_PERIOD < cycle <= period else period))
        recent = y[-self.n :]
        # A least-squares line would take up part of the season; the means of whole cycles hold none of it.
        slope = (recent[-cycle:].sum() - recent[:cycle].sum()) / (cycle * (self.n - cycle))
        recent = recent - slope * np.arange(self.n)
        recent -= recent.sum() / self.n
        for other in others:
            if 1 < other < period:
                recent -= seasonal_mean(recent, other)
        self.transform = np.fft.rfft(recent)
        self.bins = np.minimum(np.array(wave.harmonics, np.int64) * self.cycles, self.n // 2)

    def coefficients(self) -> Floats:
        """Of the wave's columns. They can never make it larger than the series."""
        n, speeds = self.n, np.divide(self.wave.harmonics, self.wave.period)
        # A bin and its harmonic, which differ a little where the period is fractional, agree at the middle.
        turns = self.bins * ((n - 1) / 2 / n) - speeds * (self.size - (n + 1) / 2)
        sides = 2 - (speeds == 0.5)  # a wave that only alternates has no mirror image
        return (self.transform[self.bins] * np.exp(2j * np.pi * turns) * sides / n).conj().view(np.float64)

    def gains(self) -> Floats:
        """The deviance that each harmonic saves, against an autoregression fitted between the peaks."""
        power, cycles = self.transform.real**2 + self.transform.imag**2, self.cycles
        noise = np.concatenate((power[1:2], power, power[-2:-1]))  # mirrored at both ends
        noise[1:-1:cycles] = (noise[:-2:cycles] + noise[2::cycles]) / 2
        to_covariances, delays, apart = _noise_tables(self.n)
        # The floor stands for rounding, which is all the noise that an exact pattern has.
        covariances = to_covariances @ (noise[1:-1] + (1e-12 * power.sum() / power.size + 1e-22))
        weights = np.linalg.solve(covariances[apart], covariances[1:])
        response = np.abs(1 - delays[self.bins] @ weights)
        return power[self.bins] * response**2 * (2 / (covariances[0] - weights @ covariances[1:]))


@lru_cache(maxsize=8)
def _noise_tables(n: int) -> tuple[Floats, Complexes, Ints]:
    """From a periodogram to autocovariances; each bin's turn by each lag; and the lags' distances."""
    lags, bins = np.arange(min(_NOISE_ORDER, n // 10 + 1) + 1), np.arange(n // 2 + 1)
    delays = np.exp(np.outer(bins, lags) * (-2j * np.pi / n))
    sides = 2 - (2 * bins % n == 0)
    return delays.real.T * (sides / n), delays[:, 1:], np.abs(lags[1:] - lags[1:, None])


def phase_counts(y: Floats, period: float) -> Ints:
    """How many values are observed at each step of a cycle."""
    return np.bincount((np.flatnonzero(~np.isnan(y)) % period).astype(np.int64), minlength=int(period))


def supported_periods(y: Floats, context: Context) -> tuple[float, ...]:
    """Those that `y` spans twice, and whose phases it has values enough to tell from noise.

    A phase that is never observed, such as a closed day, needs none.
    """
    periods = context.seen_periods(y.size)
    observed = y.size - np.count_nonzero(np.isnan(y)) if periods else 0
    return tuple(
        period
        for period in periods
        if observed >= _VALUES_PER_PHASE * math.ceil(period)  # which spares the count
        or observed >= _VALUES_PER_PHASE * np.count_nonzero(phase_counts(y, period))
    )
