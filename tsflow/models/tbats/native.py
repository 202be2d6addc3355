"""The native TBATS engine's fit, and forecasting with it."""

import math

import numpy as np

from tsflow.core.arrays import Floats
from tsflow.core.context import Context
from tsflow.core.forecast import Forecast, Mapped, Normal
from tsflow.kernels.loading import load_kernel
from tsflow.models.base import Fitted, Summary
from tsflow.models.tbats.search import FormSearch, Harmonics, TbatsChoices, TbatsForm
from tsflow.transforms.gaps import trailing_gap
from tsflow.transforms.safe_log import REACH, held_below

_WINDOW, _LONGEST_WINDOW = 4000, 50_000  # points to look at, unless two of the longest cycles need more


def fit_native(y: Floats, context: Context, choices: TbatsChoices) -> "FittedTbats":
    observed = np.flatnonzero(~np.isnan(y))
    span = min(observed[-1] + 1, 3 * observed.size, _LONGEST_WINDOW)  # closed nights may leave a third
    periods = tuple(period for period in context.seen_periods(span) if period >= 2)
    start = int(observed[-max(_WINDOW, math.ceil(2 * max(periods, default=0))) :][0])
    search = FormSearch(y[start : observed[-1] + 1], periods)
    return FittedTbats(search.best(choices), search.seasons, start + search.start, y, context.horizon)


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
            largest = np.maximum(scale.inverse(forecast.point, self.power), np.fmax.reduce(self.y))
            held = held_below(forecast, scale.forward(REACH * largest, self.power))
            return Mapped(held, lambda values: scale.inverse(values, self.power))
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
