"""The native TBATS engine: choosing a form by AICc, and forecasting with it."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tsflow.core.arrays import Floats, Ints
from tsflow.core.context import Context
from tsflow.core.forecast import Forecast, Mapped, Normal
from tsflow.kernels.loading import load_kernel
from tsflow.models.base import Fitted, Summary
from tsflow.models.harmonics import Wave, choose_waves
from tsflow.stats.boxcox import boxcox, inverse_boxcox
from tsflow.stats.means import fill_seasonal
from tsflow.transforms.gaps import trailing_gap

_WINDOW, _LONGEST_WINDOW = 4000, 50_000  # points to estimate on, unless two of the longest cycles need more
_MOST_HARMONICS = 60
_FEW_HARMONICS = 12  # the seeds of more are held while trend and ARMA orders are chosen
_ARMA_LADDER = ((1, 0), (0, 1), (2, 0), (1, 1), (2, 1), (3, 1), (3, 2))
_CALL_BUDGET = 1e9  # multiplications in one kernel call, roughly
_TOLERANCE, _ITERATIONS = 0.05, 40
_LAG_PENALTY = 3.0  # on top of AICc's: lags that only just pay for themselves forecast worse


class TbatsChoices(NamedTuple):
    """The values that each choice may take, simplest first."""

    box_cox: tuple[bool, ...]
    trends: tuple[str, ...]  # of none, damped and linear
    arma: tuple[bool, ...]


class Standardiser(NamedTuple):
    """Brings a series to around zero, in steps of about one. Box-Cox works on y / centre."""

    box_cox: bool
    centre: float
    unit: float

    @classmethod
    def of(cls, observed: Floats, box_cox: bool) -> "Standardiser":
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
        waves, _ = choose_waves(y / (np.nanmax(np.abs(y)) or 1.0), periods, (), _MOST_HARMONICS)
        angles = [2 * math.pi * harmonic / wave.period for wave in waves for harmonic in wave.harmonics]
        owners = [index for index, wave in enumerate(waves) for _ in wave.harmonics]
        return cls(tuple(waves), np.array(angles, np.float64), np.array(owners, np.int64))


@dataclass(frozen=True)
class TbatsForm:
    """One candidate, with its parameters and its AICc."""

    scale: Standardiser
    trend: str
    arma: tuple[int, int]
    parameters: Floats  # as the kernel lays them out
    n_params: int = 0
    score: float = math.inf
    converged: bool = True


class _FormSearch:
    """Chooses Box-Cox, then the trend, then the ARMA orders, each starting from the best form so far."""

    def __init__(self, y: Floats, seasons: Harmonics) -> None:
        self.y, self.seasons, self.k = y, seasons, load_kernel("tbats")
        self.observed = y[~np.isnan(y)]
        self.level = self.k.GAINS + len(seasons.waves)  # where the seeds start
        # A slope that moved within a cycle would follow the season, and be extrapolated far beyond it.
        self.fastest_trend = 1 / max((wave.period for wave in seasons.waves), default=2)

    def start(self, box_cox: bool, trend: str) -> TbatsForm:
        parameters = np.zeros(self.level + 2 + 2 * self.seasons.angles.size)
        parameters[self.k.POWER], parameters[self.k.ALPHA] = 0.5, 0.3
        parameters[self.k.GAINS : self.level] = [self._gamma_limits(wave)[0] for wave in self.seasons.waves]
        form = self.with_trend(
            TbatsForm(Standardiser.of(self.observed, box_cox), "none", (0, 0), parameters), trend
        )
        return self.fit(form, seeds_only=True)

    def with_trend(self, form: TbatsForm, trend: str) -> TbatsForm:
        parameters = form.parameters.copy()
        parameters[self.k.PHI] = {"none": 0.0, "damped": 0.95, "linear": 1.0}[trend]
        parameters[self.k.BETA], parameters[self.level + 1] = (
            0.0 if trend == "none" else 0.2 * self.fastest_trend,
            0.0,
        )
        return replace(form, trend=trend, parameters=parameters)

    def with_arma(self, form: TbatsForm, arma: tuple[int, int]) -> TbatsForm:
        k, parameters = self.k, form.parameters.copy()
        parameters[k.AR + arma[0] : k.MA] = parameters[k.MA + arma[1] : k.GAINS] = 0.0
        if arma[0] and not form.arma[0]:  # let the autoregression take over most of the level's work
            parameters[k.AR], parameters[k.ALPHA] = -0.9 * parameters[k.ALPHA], 0.1 * parameters[k.ALPHA]
        return replace(form, arma=arma, parameters=parameters)

    def _gamma_limits(self, wave: Wave) -> tuple[float, float]:
        """From a season that remembers the whole window to one that remembers a cycle.

        Free seeds make a fixed season look better than it forecasts, so zero is not allowed.
        """
        return min(3 / self.y.size, 2 / wave.period), 2 / wave.period

    def _limits(self, form: TbatsForm) -> dict[int, tuple[float, float]]:
        """Every parameter that the form has, by position."""
        k, unbounded = self.k, (-math.inf, math.inf)
        limits = {k.POWER: (0.0, 1.0)} if form.scale.box_cox else {}
        limits[k.ALPHA], limits[self.level] = (1e-4, 1.0), unbounded
        if form.trend != "none":
            limits[k.BETA], limits[self.level + 1] = (0.0, self.fastest_trend), unbounded
        if form.trend == "damped":
            limits[k.PHI] = (0.8, 0.98)
        for lag in (*range(k.AR, k.AR + form.arma[0]), *range(k.MA, k.MA + form.arma[1])):
            limits[lag] = (-0.99, 0.99)
        for index, wave in enumerate(self.seasons.waves):
            limits[k.GAINS + index] = self._gamma_limits(wave)
        for index, angle in enumerate(self.seasons.angles.tolist()):
            limits[self.level + 2 + index] = unbounded
            if angle < math.pi - 1e-9:  # a wave that only alternates has no conjugate
                limits[self.level + 2 + self.seasons.angles.size + index] = unbounded
        return limits

    def fit(self, form: TbatsForm, seeds_only: bool = False, hold_seasons: bool = False) -> TbatsForm:
        limits, scale, count = self._limits(form), form.scale, self.observed.size
        first, last = self.level if seeds_only else 0, self.level + 1 if hold_seasons else math.inf
        free = [position for position in limits if first <= position <= last]
        data = np.log(self.y / scale.centre) if scale.box_cox else scale.forward(self.y, 1.0)
        parameters = form.parameters.copy()
        problem = (data, scale.unit * scale.box_cox, self.seasons.angles, self.seasons.owners, parameters)
        box = np.array([limits[position] for position in free]).T.copy()
        batch = int(min(max(_CALL_BUDGET / (data.size * len(free) * parameters.size), 3), _ITERATIONS))
        for _ in range(0, _ITERATIONS, batch):
            deviance, left = self.k.estimate(*problem, np.array(free), box, _TOLERANCE, batch)
            if left < _TOLERANCE:
                break
        k = len(limits) + 1
        deviance += 2 * count * math.log(scale.step)
        score = deviance + 2 * k * count / (count - k - 1) if count > k + 1 else 1e9 * k
        score += _LAG_PENALTY * sum(form.arma)
        return replace(
            form, parameters=parameters, n_params=k, score=score, converged=left < 1 + count / 1000
        )

    def best(self, allowed: TbatsChoices) -> TbatsForm:
        def lowest(forms: list[TbatsForm]) -> TbatsForm:
            return min(forms, key=lambda form: form.score)

        hold = self.seasons.angles.size > _FEW_HARMONICS
        best = lowest([self.fit(self.start(box_cox, allowed.trends[0])) for box_cox in allowed.box_cox])
        trends = [self.fit(self.with_trend(best, trend), hold_seasons=hold) for trend in allowed.trends[1:]]
        plain = best = lowest([best, *trends])
        if True in allowed.arma:
            best, failures = self.fit(self.with_arma(plain, _ARMA_LADDER[0]), hold_seasons=hold), 0
            for arma in _ARMA_LADDER[1:]:
                form = self.fit(self.with_arma(best if arma[0] else plain, arma), hold_seasons=hold)
                best, failures = (form, 0) if form.score < best.score else (best, failures + 1)
                if failures == 3:
                    break
            best = lowest([plain, best]) if False in allowed.arma else best
        return self.fit(best) if hold else best


def fit_native(y: Floats, context: Context, allowed: TbatsChoices) -> "FittedTbats":
    observed = np.flatnonzero(~np.isnan(y))
    periods = tuple(p for p in context.seen_periods(min(observed.size, _LONGEST_WINDOW)) if p >= 2)
    start = int(observed[-max(_WINDOW, math.ceil(2 * max(periods, default=0))) :][0])
    recent = y[start : observed[-1] + 1]
    seasons = Harmonics.choose(recent, periods)
    return FittedTbats(_FormSearch(recent, seasons).best(allowed), seasons, start, y, context.horizon)


class FittedTbats(Fitted):
    """A form, filtered over one series and on to the horizon."""

    def __init__(
        self,
        form: TbatsForm,
        seasons: Harmonics,
        start: int,
        y: Floats,
        horizon: int,
        variance: float | None = None,
    ) -> None:
        """The seed state stands at `start`. `variance` is that of an earlier fit, which `apply` keeps."""
        k = load_kernel("tbats")
        self.form, self.seasons, self.start, self.y = form, seasons, start, y
        self.power = float(form.parameters[k.POWER])
        self.system = k.build_system(form.parameters, seasons.angles, seasons.owners)
        self.target = form.scale.forward(y[start:], self.power)
        self.predictions = self._run(self.target, horizon, form.parameters[k.GAINS + len(seasons.waves) :])
        errors = self.target - self.predictions[: self.target.size]
        self.errors = errors[~np.isnan(errors)]
        self.variance = float(np.mean(self.errors**2)) if variance is None else variance

    def _run(self, values: Floats, ahead: int, seeds: Floats) -> Floats:
        padded, predictions = np.concatenate((values, np.full(ahead, np.nan))), np.empty(values.size + ahead)
        load_kernel("tbats").predict(padded, self.seasons.angles, self.system, seeds, predictions)
        return predictions

    def forecast(self, horizon: int) -> Forecast:
        n, scale, count = self.target.size, self.form.scale, self.errors.size
        unseen = trailing_gap(self.target)
        weights = self._run(np.ones(1), unseen + horizon - 1, np.zeros(2 + 2 * self.seasons.angles.size))
        weights[0] = 1.0
        weights *= math.sqrt(self.variance * count / max(count - self.form.n_params + 1, 1))
        forecast = after_gap(self.predictions[n - unseen : n + horizon], weights, unseen)
        if scale.box_cox:
            return Mapped(forecast, lambda values: scale.inverse(values, self.power))
        return forecast.affine(scale.unit, scale.centre)

    def fitted_values(self) -> Floats:
        fitted = self.form.scale.inverse(self.predictions[: self.target.size], self.power)
        return np.concatenate((np.full(self.start, np.nan), fitted))

    def apply(self, y: Floats, context: Context) -> "FittedTbats":
        return FittedTbats(self.form, self.seasons, self.start, y, context.horizon, self.variance)

    def summary(self) -> Summary:
        k, form, scale, system = load_kernel("tbats"), self.form, self.form.scale, self.system.tolist()
        params = {"lambda": self.power} if scale.box_cox else {}
        params["alpha"] = system[k.ALPHA]
        if form.trend != "none":
            params["beta"] = system[k.BETA]
        if form.trend == "damped":
            params["phi"] = system[k.PHI]
        for index, wave in enumerate(self.seasons.waves):
            params[f"gamma_{wave.period:g}"] = float(form.parameters[k.GAINS + index])
        for name, first, order in (("ar", k.AR, form.arma[0]), ("ma", k.MA, form.arma[1])):
            params |= {f"{name}{lag + 1}": system[first + lag] for lag in range(order)}
        params["sigma2"] = (
            self.variance * (scale.unit * scale.centre**self.power if scale.box_cox else scale.unit) ** 2
        )

        variance, count = max(self.variance, k.ROUNDING), self.errors.size
        deviance = count * math.log(2 * math.pi * variance) + float(self.errors @ self.errors) / variance
        loglik = -deviance / 2 - count * math.log(scale.step)
        if scale.box_cox:
            loglik += (self.power - 1) * float(
                np.log(self.y[self.start :][~np.isnan(self.target)] / scale.centre).sum()
            )
        seasons = [f"<{wave.period:g},{wave.harmonics[-1]}>" for wave in self.seasons.waves]
        spec = describe_form("TBATS", params, form.arma, seasons)
        return Summary(spec, params, loglik, form.n_params, count, "tbats native", form.converged)


def after_gap(mean: Floats, weights: Floats, unseen: int) -> Normal:
    """The forecast from the last observed point, without the `unseen` steps that end the series."""
    whole = Normal.from_weights(mean, weights)
    return Normal(mean[unseen:], whole.sd[unseen:], lambda: whole.loadings()[unseen:])


def describe_form(family: str, params: dict[str, float], arma: tuple[int, int], seasons: list[str]) -> str:
    """The paper's notation: Box-Cox power, ARMA orders, damping (1 undamped, - for no trend) and seasons."""
    damping = f"{params.get('phi', 1):.3g}" if "beta" in params else "-"
    periods = f"{{{', '.join(seasons)}}}" if seasons else "-"
    return f"{family}({round(params.get('lambda', 1), 3):g}, {{{arma[0]},{arma[1]}}}, {damping}, {periods})"
