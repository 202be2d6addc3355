"""Choosing a TBATS form by AICc."""

import math
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from tsflow.core.arrays import Floats, Ints
from tsflow.kernels.loading import load_kernel
from tsflow.models.harmonics import Spectrum, Wave, choose_waves
from tsflow.stats.boxcox import boxcox, inverse_boxcox
from tsflow.stats.means import fill_seasonal

_MOST_HARMONICS = 60  # of one period: enough for the shape of a week of hours
_ARMA_LADDER = ((1, 0), (0, 1), (2, 0), (1, 1), (2, 1), (3, 1), (3, 2))
_TOLERANCE, _ITERATIONS = 0.05, 40  # enough to rank forms, whose criteria differ by about 2
_NEAR_ZERO = 0.05  # of the mean
_LAG_PENALTY = 3.0  # on top of AICc's: lags that only just pay for themselves forecast worse

# The lean search, for long or gappy series, takes the harmonics' initial states from the Fourier transform.
# Its settings were as accurate as the full search on daily sales and on hourly prices and loads.
_LEAN_POINTS, _LEAN_GAPS = 300, 0.1
_LEAN_WINDOW, _LEAN_CYCLES = 600, 10  # the larger is estimated on; cycles of the longest period seen so often
_LONGEST_FOLLOWED = 400  # a longer period does not stretch that window
_LEAN_LADDER = ((1, 0), (2, 0), (2, 1), (3, 1))
_LEAN_POWERS = (0.0, 0.5)  # those states hold for one power only, so a few are tried
_LEAN_TOLERANCE = 0.3


class TbatsChoices(NamedTuple):
    """The values that each choice may take, simplest first."""

    box_cox: tuple[bool, ...]
    trends: tuple[str, ...]  # of none, damped and linear
    arma: tuple[bool, ...]


class SeriesUnits(NamedTuple):
    """Brings a series to around zero, in steps of about one. Box-Cox works on y / centre."""

    box_cox: bool
    centre: float
    unit: float

    @classmethod
    def of(cls, observed: Floats, box_cox: bool) -> "SeriesUnits":
        values = np.log(observed) if box_cox else observed
        middle, spread = float(values.mean()), float(values.std())
        size = 1.0 if box_cox else abs(middle) or 1.0
        return cls(
            box_cox, math.exp(middle) if box_cox else middle, spread if spread > 1e-13 * size else size
        )

    @property
    def step(self) -> float:
        """What one unit is worth in the series' own units, at its centre."""
        return self.unit * self.centre if self.box_cox else self.unit

    def forward(self, y: Floats, power: float) -> Floats:
        if not self.box_cox:
            return (y - self.centre) / self.unit
        return boxcox(np.where(y > 0, y, np.nan) / self.centre, power) / self.unit

    def inverse(self, values: Floats, power: float) -> Floats:
        if not self.box_cox:
            return values * self.unit + self.centre
        return inverse_boxcox(values * self.unit, power) * self.centre


class Harmonics(NamedTuple):
    """The waves of every period, laid out for the kernel."""

    waves: tuple[Wave, ...]
    angles: Floats  # of each harmonic, a step
    owners: Ints  # each harmonic's wave

    @classmethod
    def choose(cls, y: Floats, periods: tuple[float, ...]) -> "Harmonics":
        waves, _ = choose_waves(y / (np.fmax.reduce(np.abs(y)) or 1.0), periods, (), _MOST_HARMONICS)
        angles = [2 * math.pi * harmonic / wave.period for wave in waves for harmonic in wave.harmonics]
        owners = [index for index, wave in enumerate(waves) for _ in wave.harmonics]
        return cls(waves, np.array(angles, np.float64), np.array(owners, np.int64))

    def states(self, y: Floats, at: int) -> Floats:
        """Each harmonic's value and then its conjugate at one position, by the transform of all of `y`."""
        periods = [wave.period for wave in self.waves]
        pairs = np.concatenate(
            [np.empty(0), *(Spectrum(y, wave, periods).coefficients() for wave in self.waves)]
        )
        turned = pairs.view(np.complex128) * np.exp(-1j * self.angles * at)
        return np.concatenate((turned.real, turned.imag))


@dataclass(frozen=True)
class TbatsForm:
    """One candidate, with its parameters and its AICc."""

    scale: SeriesUnits
    trend: str
    arma: tuple[int, int]
    parameters: Floats  # as the kernel lays them out
    n_params: int = 0
    score: float = math.inf
    converged: bool = True


class FormSearch:
    """Chooses Box-Cox, then the trend, then the ARMA orders, each starting from the best form so far."""

    def __init__(self, y: Floats, periods: tuple[float, ...]) -> None:
        """`y` starts and ends with an observed value."""
        self.k, self.seasons = load_kernel("tbats"), Harmonics.choose(y, periods)
        seen = np.flatnonzero(~np.isnan(y))
        self.is_lean = seen.size >= _LEAN_POINTS or seen.size < (1 - _LEAN_GAPS) * y.size
        periods = tuple(wave.period for wave in self.seasons.waves)
        often_seen = [
            period for period in periods if _LEAN_CYCLES * period <= y.size and period <= _LONGEST_FOLLOWED
        ]
        self.start = int(seen[-max(_LEAN_WINDOW, int(_LEAN_CYCLES * max(often_seen, default=0))) :][0])
        self.whole, self.y, self.observed = y, y[self.start :], y[seen[seen >= self.start]]
        self.filled = fill_seasonal(y, often_seen) if self.is_lean else y
        # In logarithms a value near zero is the largest error of all, and the intervals would run away.
        self.least_power = 0.5 if self.observed.min() < _NEAR_ZERO * self.observed.mean() else 0.0
        self.level = self.k.GAINS + len(periods)  # where the initial states start
        # A slope that moved within a cycle would follow the season, and be extrapolated far beyond it.
        self.fastest_trend = 1 / max(periods, default=2)
        # From a season that remembers the whole series to one that remembers a cycle. Fitted initial states
        # make a fixed season look better than it forecasts, so zero is not allowed.
        self.gammas = [(min(3 / y.size, 2 / period), 2 / period) for period in periods]

    def best(self, choices: TbatsChoices) -> TbatsForm:
        ladder = (_LEAN_LADDER if self.is_lean else _ARMA_LADDER) if True in choices.arma else ()
        first = ladder[0] if ladder and self.is_lean else (0, 0)  # a long series nearly always needs a lag
        powers = [power for power in (_LEAN_POWERS if self.is_lean else (0.5,)) if power >= self.least_power]
        starts = [
            self._with_arma(self._first_form(box_cox, power, choices.trends[0]), first)
            for box_cox in choices.box_cox
            for power in (powers if box_cox else (1.0,))
        ]
        simplest = reduce(self._better, starts[1:], self._fit(starts[0]))
        plain = reduce(
            self._better, (self._with_trend(simplest, trend) for trend in choices.trends[1:]), simplest
        )
        if not ladder:
            return plain
        best, failures = plain if self.is_lean else self._fit(self._with_arma(plain, ladder[0])), 0
        for arma in ladder[1:]:
            before, best = best, self._better(best, self._with_arma(best if arma[0] else plain, arma))
            if (failures := (failures + 1) * (best is before)) == (1 if self.is_lean else 3):
                break
        if False not in choices.arma:
            return best
        if self.is_lean and best is plain:
            return self._better(best, self._with_arma(plain, (0, 0)))
        return min(plain, best, key=lambda form: form.score)

    def _first_form(self, box_cox: bool, power: float, trend: str) -> TbatsForm:
        scale = SeriesUnits.of(self.observed, box_cox)
        parameters = np.zeros(self.level + 2 + 2 * self.seasons.angles.size)
        parameters[self.k.POWER], parameters[self.k.ALPHA] = power, 0.3
        parameters[self.k.GAINS : self.level] = [lowest for lowest, _ in self.gammas]
        form = self._with_trend(TbatsForm(scale, "none", (0, 0), parameters), trend)
        if not self.is_lean:
            return self._fit(form, states_only=True)
        values = scale.forward(np.maximum(self.filled, np.fmin.reduce(self.whole)), power)
        form.parameters[self.level + 2 :] = states = self.seasons.states(values, self.start)
        form.parameters[self.level] = values[self.start] - states[: states.size // 2].sum()
        return form

    def _with_trend(self, form: TbatsForm, trend: str) -> TbatsForm:
        k, parameters = self.k, form.parameters.copy()
        parameters[k.PHI] = {"none": 0.0, "damped": 0.95, "linear": 1.0}[trend]
        parameters[k.BETA], parameters[self.level + 1] = 0.2 * self.fastest_trend * (trend != "none"), 0.0
        return TbatsForm(form.scale, trend, form.arma, parameters)

    def _with_arma(self, form: TbatsForm, arma: tuple[int, int]) -> TbatsForm:
        k, parameters = self.k, form.parameters.copy()
        parameters[k.AR + arma[0] : k.MA] = parameters[k.MA + arma[1] : k.GAINS] = 0.0
        if arma[0] and not form.arma[0]:  # let the autoregression take over most of the level's work
            parameters[k.AR], parameters[k.ALPHA] = -0.9 * parameters[k.ALPHA], 0.1 * parameters[k.ALPHA]
        return TbatsForm(form.scale, form.trend, arma, parameters)

    def _better(self, best: TbatsForm, start: TbatsForm) -> TbatsForm:
        form = self._fit(start, best.score)
        return form if form.score < best.score else best

    def _free(self, form: TbatsForm) -> dict[int, tuple[float, float]]:
        """The bounds of each parameter and initial state to estimate, by position."""
        k, unbounded, angles = self.k, (-math.inf, math.inf), self.seasons.angles
        free = {k.POWER: (self.least_power, 1.0)} if form.scale.box_cox and not self.is_lean else {}
        free[k.ALPHA], free[self.level] = (1e-4, 1.0), unbounded
        if form.trend != "none":
            free[k.BETA], free[self.level + 1] = (0.0, self.fastest_trend), unbounded
        if form.trend == "damped":
            free[k.PHI] = (0.8, 0.98)
        for lag in (*range(k.AR, k.AR + form.arma[0]), *range(k.MA, k.MA + form.arma[1])):
            free[lag] = (-0.99, 0.99)
        for index, wave in enumerate(self.seasons.waves):
            if 2 * wave.period <= self.y.size:
                free[k.GAINS + index] = self.gammas[index]
        for index, angle in enumerate(() if self.is_lean else angles.tolist()):
            free[self.level + 2 + index] = unbounded
            if angle < math.pi - 1e-9:  # a wave that only alternates has no conjugate
                free[self.level + 2 + angles.size + index] = unbounded
        return free

    def _fit(self, form: TbatsForm, to_beat: float = math.inf, states_only: bool = False) -> TbatsForm:
        free, scale, count, seasons = self._free(form), form.scale, self.observed.size, self.seasons
        k = len(free) + 1 + (2 * seasons.angles.size + scale.box_cox) * self.is_lean
        cost = 2 * k * count / (count - k - 1) if count > k + 1 else 1e9 * k
        cost += _LAG_PENALTY * sum(form.arma) + 2 * count * math.log(scale.step)
        positions = [position for position in free if position >= self.level or not states_only]
        box = np.array([free[position] for position in positions]).T.copy()
        data = np.log(self.y / scale.centre) if scale.box_cox else scale.forward(self.y, 1.0)
        problem = data, scale.unit * scale.box_cox, seasons.angles, seasons.owners, form.parameters
        tolerance = _LEAN_TOLERANCE if self.is_lean else _TOLERANCE
        deviance, left = self.k.estimate(
            *problem, np.array(positions), box, tolerance, _ITERATIONS, to_beat - cost
        )
        return replace(form, n_params=k, score=deviance + cost, converged=left < 1 + count / 1000)
