"""The periodogram, and the seasons and cycles that stand out in it. Series here have no gaps."""

from typing import Literal, NamedTuple

import numpy as np

from tsflow.core.arrays import Floats
from tsflow.exploration.correlation import Z95, acf, varies
from tsflow.models.harmonics import Wave, distinct_harmonics

PADDING = 8  # frequencies between Fourier bins, which place a peak more finely
LOBE = 2  # bins either side of a peak that the taper spreads it over
MOST_HARMONICS = 6  # enough for any monthly pattern; more would cost the F test its power
MOST_PEAKS = 6  # that are named; harmonics make way for seasons and the cycle
LEAST_REPEATS = 5  # of a period that no calendar vouches for


class SpectralPeak(NamedTuple):
    """A named peak of the periodogram."""

    period: float  # in points
    share: float  # of the variance around the trend line
    kind: Literal["season", "harmonic", "cycle"]


def around_line(y: Floats) -> Floats:
    time = np.linspace(-1, 1, y.size)
    return y - y.mean() - time * (time @ y) / (time @ time)


class Periodogram:
    """Each frequency's share of the variance around a straight line, with a Hann taper."""

    def __init__(self, y: Floats) -> None:
        self.points = y.size
        tapered = around_line(y / np.abs(y).max()) * np.hanning(y.size + 2)[1:-1]
        self._fine = np.abs(np.fft.rfft(tapered, PADDING * y.size)) ** 2
        self._fine /= self._fine[::PADDING].sum() or 1.0
        self.shares = self._fine[::PADDING]  # bin k repeats k times over the series

    def share_near(self, repeats: float, reach: float = LOBE) -> float:
        return float(self.shares[max(round(repeats - reach), 0) : round(repeats + reach) + 1].sum())

    def summits(self, most: int) -> list[float]:
        """The highest local maxima that repeat at least three times, in repeats over the series."""
        padded = np.append(self._fine, 0.0)
        tops = np.flatnonzero((padded[1:-1] > padded[:-2]) & (padded[1:-1] >= padded[2:])) + 1
        tops = tops[tops >= 3 * PADDING]
        return (tops[np.argsort(-self._fine[tops])[:most]] / PADDING).tolist()

    def height(self, repeats: float) -> float:
        return float(self._fine[round(repeats * PADDING)])

    def is_line(self, repeats: float) -> bool:
        """A season keeps its phase, so its peak is a line far above its neighbours. A cycle's is a hump."""
        distance = np.abs(np.arange(self.shares.size) - repeats)
        neighbours = self.shares[(distance > LOBE) & (distance <= min(max(repeats / 2, 12), repeats))]
        if neighbours.size < 8:
            return False
        sharp = self.share_near(repeats) > 0.7 * self.share_near(repeats, np.clip(repeats / 5, 5, 12))
        return sharp and self.height(repeats) > 25 * neighbours.mean()


def _is_multiple(value: float, base: float, tolerance: float) -> bool:
    return round(value / base) >= 1 and abs(value - round(value / base) * base) <= tolerance


def _waves(points: int, period: float, shorter: list[float]) -> Floats:
    """Sines and cosines at a period's first harmonics, without those that a shorter season already has."""
    return Wave(period, distinct_harmonics(period, MOST_HARMONICS, shorter)).columns(0, points).T


def _least_squares(design: Floats, y: Floats) -> tuple[Floats, int]:
    """The residuals, and the rank of the design."""
    weights, _, rank, _ = np.linalg.lstsq(design, y, rcond=1e-9)
    return y - design @ weights, int(rank)


def _season_p_value(y: Floats, period: float, shorter: list[float]) -> float:
    """An F test of the period's waves, beside a trend, the shorter seasons and the last few values."""
    from scipy.special import fdtrc

    lags = min(3, y.size // 20)
    y = (y - y.mean()) / np.ptp(y)
    lagged = [y[lags - lag : y.size - lag] for lag in range(1, lags + 1)]
    y = y[lags:]
    known = [_waves(y.size, other, []) for other in shorter]
    base = np.column_stack([np.vander(np.linspace(-1, 1, y.size), 3), *lagged, *known])
    without, base_rank = _least_squares(base, y)
    remainder, rank = _least_squares(np.hstack((base, _waves(y.size, period, shorter))), y)
    if rank == base_rank or rank >= y.size:
        return 1.0
    noise = max(remainder @ remainder / (y.size - rank), 1e-18)
    explained = (without @ without - remainder @ remainder) / (rank - base_rank)
    return float(fdtrc(rank - base_rank, y.size - rank, max(float(explained / noise), 0.0)))


def _fundamental(spectrum: Periodogram, lines: list[float]) -> float:
    """The shortest whole period that has every line as a harmonic, or else the strongest line's period."""
    longest = min(spectrum.points // 3, MOST_HARMONICS * spectrum.points / min(lines))
    for period in range(2, int(longest) + 1):
        if all(_is_multiple(line, spectrum.points / period, 0.25) for line in lines):
            return float(period)
    return round(spectrum.points / lines[0], 2)


def find_seasons(y: Floats, expected: tuple[float, ...], longest: float) -> tuple[float, ...]:
    """Those `expected` periods that the series really has, and one more up to `longest` if it shows one."""
    seasons: list[float] = []
    strictness = 0.01 if y.size < 200 else 0.001  # a long series has power to spare
    for period in sorted(expected):
        if 2 <= period <= y.size / 2 and _season_p_value(y, period, seasons) < strictness:
            seasons.append(period)
    spectrum = Periodogram(y)
    lines = [
        repeats
        for repeats in spectrum.summits(2 * MOST_HARMONICS)
        if repeats >= LEAST_REPEATS
        and y.size / repeats <= longest
        and spectrum.share_near(repeats) > 0.02
        and not any(_is_multiple(repeats, y.size / period, LOBE) for period in seasons)
        and spectrum.is_line(repeats)
    ]
    if lines:
        found = _fundamental(spectrum, lines)
        if found not in seasons and _season_p_value(y, found, seasons) < strictness:
            seasons.append(found)
    return tuple(sorted(seasons))


def find_cycle(adjusted: Floats) -> float | None:
    """The period of a swing in a seasonally adjusted series that recurs, though not on a fixed beat."""
    if not varies(adjusted) or np.ptp(swings := around_line(adjusted)) < 1e-9 * np.ptp(adjusted):
        return None
    spectrum = Periodogram(adjusted)
    for repeats in spectrum.summits(1):
        period = adjusted.size / repeats
        if period < 3 or repeats < LEAST_REPEATS:
            return None
        correlations = acf(swings, round(period))
        # A series that merely wanders has long swings too, so measure against red noise with its memory.
        memory = correlations[1]
        red = 1 / (1 + memory**2 - 2 * memory * np.cos(np.linspace(0, np.pi, spectrum.shares.size)))
        chance = red[round(repeats)] / red.sum() * np.log(spectrum.shares.size / 0.01)
        clear = max(0.2, 1.5 * Z95 / np.sqrt(adjusted.size))
        if spectrum.height(repeats) > chance and correlations[-1] > clear > correlations.min() + clear:
            return period
    return None


def name_peaks(y: Floats, seasons: tuple[float, ...], cycle: float | None) -> list[SpectralPeak]:
    """The seasons, the cycle and the seasons' strongest harmonics, strongest first."""
    spectrum = Periodogram(y)

    def peak(period: float, kind: Literal["season", "harmonic", "cycle"]) -> SpectralPeak:
        repeats = y.size / period
        return SpectralPeak(period, spectrum.share_near(repeats, min(LOBE, repeats / 3)), kind)

    peaks = [peak(period, "season") for period in seasons] + ([peak(cycle, "cycle")] if cycle else [])
    overtones = {
        round(season / k, 2)
        for season in seasons
        for k in range(2, min(int(season // 2), MOST_HARMONICS) + 1)
    }
    harmonics = [peak(period, "harmonic") for period in overtones - {round(season, 2) for season in seasons}]
    harmonics = sorted((one for one in harmonics if one.share >= 0.02), key=lambda one: -one.share)
    return sorted(peaks + harmonics[: max(MOST_PEAKS - len(peaks), 0)], key=lambda one: -one.share)
