"""Fixed seasonal shapes for the periods that a smoothing model cannot hold as states: long, fractional, extra.

A profile is the average detrended cycle, with each harmonic shrunk by how much it varies between cycles.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tsflow.core.arrays import Floats, fill_linear
from tsflow.core.context import Context
from tsflow.core.forecast import Forecast
from tsflow.models.base import Fitted, Summary

MOST_CYCLES = 20
MEMORY = 0.9  # the weight of a cycle relative to the next
NEIGHBOURS = 2  # harmonics on each side that pool their noise
DOUBT = 1.5  # a harmonic counts once its power is this many times its noise


class Profile(NamedTuple):
    period: float
    origin: float  # a position at which a cycle starts
    shape: Floats  # at even steps through one cycle
    n_params: float  # effective, after shrinking

    def at(self, positions: Floats) -> Floats:
        phase = (positions - self.origin) % self.period * (self.shape.size / self.period)
        return np.interp(phase, np.arange(self.shape.size + 1), np.append(self.shape, self.shape[0]))


class Profiles(NamedTuple):
    parts: tuple[Profile, ...]
    multiplicative: bool  # then the shapes are logarithms

    def effect(self, start: int, stop: int) -> tuple[Floats | float, Floats | float]:
        """The factor and the term that the seasons bring to these positions."""
        positions = np.arange(start, stop, dtype=np.float64)
        total = sum((part.at(positions) for part in self.parts), np.zeros(positions.size))
        return (np.exp(total), 0.0) if self.multiplicative else (1.0, total)

    def remove(self, y: Floats) -> Floats:
        factor, term = self.effect(0, y.size)
        return (y - term) / factor


def fit_profiles(y: Floats, periods: tuple[float, ...], kind: str, but_first: bool) -> Profiles:
    """`kind: auto` takes logs where that leaves less unexplained. `but_first` leaves that season in."""
    candidates = []
    if kind != "multiplicative":
        candidates.append((*_fit_in_turn(y, periods), False))
    if kind != "additive" and np.nanmin(y) > 0:
        logs = np.log(y)
        misfit, parts = _fit_in_turn(logs, periods)
        typical = np.exp(np.nanmean(logs[-round(MOST_CYCLES * periods[-1]) :]))
        candidates.append((misfit * typical**2, parts, True))
    _, parts, multiplicative = min(candidates, key=lambda candidate: candidate[0])
    return Profiles(tuple(part for part in parts[but_first:] if part.n_params), multiplicative)


def _fit_in_turn(y: Floats, periods: tuple[float, ...]) -> tuple[float, list[Profile]]:
    """The profiles from the shortest period up, and the mean square that the last one leaves."""
    parts: list[Profile] = []
    for period in periods:
        if parts:
            y = y - parts[-1].at(np.arange(y.size, dtype=np.float64))
        misfit, profile = _fit_profile(y, period)
        parts.append(profile)
    return misfit, parts


def _fit_profile(y: Floats, period: float) -> tuple[float, Profile]:
    size, count = max(round(period), 2), min(int(y.size / period), MOST_CYCLES)
    origin = y.size - count * period
    first = max(int(origin) - size, 0)
    positions = origin + np.arange(count * size) * (period / size)
    cycles = np.interp(positions, np.arange(first, y.size), _detrended(y[first:], size)).reshape(count, size)

    seen = ~np.isnan(cycles)
    weights = MEMORY ** np.arange(count)[::-1, None] * seen
    totals = weights.sum(axis=0)
    if not totals.any():
        return 0.0, Profile(period, origin, np.zeros(size), 0.0)
    weights /= np.where(totals > 0, totals, np.nan)
    mean = fill_linear(np.sum(weights * np.where(seen, cycles, 0.0), axis=0))
    deviations = np.where(seen, cycles - mean, 0.0)

    # The variance of a weighted mean, from the cycles' spread around it.
    concentration = min(float(np.nanmean(np.sum(weights**2, axis=0))), 0.9)
    spread = np.mean(np.abs(np.fft.rfft(deviations)) ** 2, axis=0) / seen.mean()
    noise = _running_mean(spread, NEIGHBOURS) * concentration / (1 - concentration)
    harmonics = np.fft.rfft(mean)
    power = np.abs(harmonics) ** 2
    gain = np.maximum(1 - DOUBT * noise / np.maximum(power, 1e-300), 0.0) * (power > 0)
    gain[0] = 0.0
    profile = Profile(period, origin, np.fft.irfft(gain * harmonics, size), 2 * float(gain.sum()))
    return float(np.mean(deviations**2)), profile


def _detrended(y: Floats, size: int) -> Floats:
    """`y` less its centred mean over one cycle, which carries on at its average slope at both ends."""
    seen = ~np.isnan(y)
    if not seen.any():
        return y
    y = y - y[seen][0]
    sums = np.concatenate(([0.0], np.cumsum(fill_linear(y))))
    means = (sums[size:] - sums[:-size]) / size
    slope = (means[-1] - means[0]) / (means.size - 1)
    offsets = np.arange(y.size) - (size - 1) / 2
    beyond = offsets - np.clip(offsets, 0, means.size - 1)
    return y - np.interp(offsets, np.arange(means.size), means) - slope * beyond


def _running_mean(values: Floats, reach: int) -> Floats:
    window = np.ones(2 * reach + 1)
    return (np.convolve(values, window) / np.convolve(np.ones(values.size), window))[reach:-reach]


@dataclass(slots=True)
class FittedWithProfiles(Fitted):
    """A fit on the adjusted series, with the profiles put back."""

    inner: Fitted
    profiles: Profiles
    n: int

    def forecast(self, horizon: int) -> Forecast:
        return self.inner.forecast(horizon).affine(*self.profiles.effect(self.n, self.n + horizon))

    def fitted_values(self) -> Floats | None:
        factor, term = self.profiles.effect(0, self.n)
        fitted = self.inner.fitted_values()
        return None if fitted is None else fitted * factor + term

    def std_errors(self) -> dict[str, float]:
        return self.inner.std_errors()

    def apply(self, y: Floats, context: Context) -> Fitted:
        return FittedWithProfiles(self.inner.apply(self.profiles.remove(y), context), self.profiles, y.size)

    def summary(self) -> Summary:
        summary, (parts, multiplicative) = self.inner.summary(), self.profiles
        if not parts:
            return summary
        periods = ", ".join(f"{part.period:.5g}" for part in parts)
        # Factors average out over whole cycles, so the likelihood needs no Jacobian for them.
        return summary._replace(
            spec=f"{summary.spec} with {'multiplicative' if multiplicative else 'additive'} profile[{periods}]",
            n_params=summary.n_params + round(sum(part.n_params for part in parts)),
            comparable=f"{summary.comparable}, profile[{periods}]",
        )
