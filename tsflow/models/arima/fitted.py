"""An estimated ARIMA model, filtered over a series."""

import math
from functools import lru_cache

import numpy as np

from tsflow.core.arrays import Floats, fill_linear
from tsflow.core.context import Context
from tsflow.core.errors import FitError
from tsflow.core.forecast import Normal, Responses
from tsflow.models.arima.estimation import ArimaEstimate
from tsflow.models.arima.likelihood import Form, Likelihood
from tsflow.models.arima.structure import Structure
from tsflow.models.base import Fitted, Summary
from tsflow.models.harmonics import phase_counts
from tsflow.transforms.gaps import trailing_gap

_ROUNDING = 1e-27  # the least variance of the scaled series that a likelihood counts


class FittedArima(Fitted):
    """An estimate, filtered over one series and on to the horizon."""

    def __init__(
        self, estimate: ArimaEstimate, y: Floats, context: Context, variance: float | None = None
    ) -> None:
        """`variance` is that of an earlier fit's shocks, which `apply` keeps."""
        structure, start, y = estimate.structure, estimate.start, y[estimate.start :]
        self.estimate, self.n = estimate, y.size
        self.target = np.full(y.size + context.horizon, np.nan)
        self.target[: y.size] = (anchored(y, structure) - structure.shift) / structure.scale
        effect = structure.effect(estimate.slopes, context, start, start + self.target.size)
        likelihood = Likelihood((self.target - effect)[None], structure.period, structure.differences)
        predictions, self.variances, self.weights = likelihood.predict(estimate.form, estimate.coefficients)
        self.predictions = predictions[0] + effect

        squares = (self.target - self.predictions) ** 2
        counted = np.isfinite(squares + self.variances)
        variances = self.variances[counted]
        self.count, self.squares = variances.size, float(squares[counted] @ (1 / variances))
        self.log_variances = float(np.log(variances).sum())
        if not self.count or not math.isfinite(self.variances[y.size :].sum()):
            raise FitError("too few points are observed to difference the series this often")
        self.variance = self.squares / self.count if variance is None else variance

    def forecast(self, horizon: int) -> Normal:
        structure, ahead = self.estimate.structure, slice(self.n, self.n + horizon)
        unbiased = self.variance * self.count / max(self.count - self.estimate.n_coefficients, 1)
        sd = np.sqrt(self.variances[ahead] * unbiased) * structure.scale
        mean = self.predictions[ahead] * structure.scale + structure.shift
        return Normal(mean, sd, lambda: self._loadings(sd), lambda: Responses(self._effects(horizon)))

    def _effects(self, steps: int) -> Floats:
        """Of a unit shock, after 0, 1, 2... steps."""
        feedback, shock = self.weights
        effects = np.zeros(steps + shock.size + 1)
        effects[: shock.size] = shock
        for step in range(steps):
            effects[step + 1 : step + 1 + shock.size] += feedback * effects[step]
        return effects[:steps]

    def _loadings(self, sd: Floats) -> Floats:
        """Shocks since the last observed value, stretched to cover what else is unknown of the state."""
        unseen = trailing_gap(self.target[: self.n])
        loadings = Responses(self._effects(unseen + sd.size)).matrix()[unseen:]
        return loadings * (sd / np.linalg.norm(loadings, axis=1))[:, None]

    def summary(self) -> Summary:
        estimate, scale = self.estimate, self.estimate.structure.scale
        variance = max(self.variance, _ROUNDING)
        deviance = (
            self.count * math.log(2 * math.pi * variance) + self.log_variances + self.squares / variance
        )
        values = [
            *(estimate.coefficients * _lags(estimate.form)[1]).tolist(),
            *(estimate.slopes * scale).tolist(),
        ]
        loglik = -deviance / 2 - self.count * math.log(scale)
        return summarise(estimate, "native", [*values, self.variance * scale * scale], loglik, self.count)

    def fitted_values(self) -> Floats:
        structure = self.estimate.structure
        fitted = self.predictions[: self.n] * structure.scale + structure.shift
        fitted[~np.isfinite(self.variances[: self.n])] = np.nan
        return np.concatenate((np.full(self.estimate.start, np.nan), fitted))

    def apply(self, y: Floats, context: Context) -> "FittedArima":
        return FittedArima(self.estimate, y, context, self.variance)

    def std_errors(self) -> dict[str, float]:
        """From the curvature of the likelihood. One at a boundary, where there is none, is left out."""
        if self.variance <= _ROUNDING:
            return {}
        estimate, scale = self.estimate, self.estimate.structure.scale
        try:
            with np.errstate(all="ignore"):
                errors = np.sqrt(estimate.covariance().diagonal())
        except np.linalg.LinAlgError:
            return {}
        arma, names = estimate.coefficients.size, parameter_names(estimate)
        errors[arma:] *= scale
        listed = [*names[:arma], *(names[arma + term] for term in estimate.estimated), "sigma2"]
        values = [*errors.tolist(), self.variance * scale * scale * math.sqrt(2 / self.count)]
        return {name: value for name, value in zip(listed, values, strict=True) if math.isfinite(value)}


def anchored(y: Floats, structure: Structure) -> Floats:
    """`y` with interpolated values for any season too rarely observed to difference, such as closed Sundays.

    Differencing consumes those values, so they change no likelihood, and only give that season a forecast.
    """
    if not structure.D or not (missing := np.isnan(y)).any():
        return y
    period = structure.period
    lacking = structure.D - phase_counts(y, period)
    if lacking.max() <= 0:
        return y
    filled, y = fill_linear(y), y.copy()
    for phase in np.flatnonzero(lacking > 0):
        latest = phase + period * np.flatnonzero(missing[phase::period])[-lacking[phase] :]
        y[latest] = filled[latest]
    return y


@lru_cache(maxsize=1024)
def _lags(form: Form) -> tuple[tuple[str, ...], Floats]:
    """The ARMA coefficients' names, and the signs that turn the lag polynomials' into the usual ones."""
    blocks = zip(("ar", "ma", "sar", "sma"), form, strict=False)
    names = tuple(f"{block}{lag + 1}" for block, order in blocks for lag in range(order))
    return names, np.array([-1.0, 1.0, -1.0, 1.0]).repeat(form[:4])


def parameter_names(estimate: ArimaEstimate) -> list[str]:
    """ARMA coefficients, every regression term, then the variance."""
    names, first = (
        [*_lags(estimate.form)[0], *estimate.structure.term_names(), "sigma2"],
        estimate.coefficients.size,
    )
    for index in range(first, first + len(estimate.structure.regressors)):
        if names.count(names[index]) > 1:
            names[index] += " (regressor)"
    return names


def summarise(
    estimate: ArimaEstimate, engine: str, values: list[float], loglik: float, count: int
) -> Summary:
    """`values` go with `parameter_names`."""
    structure, names = estimate.structure, parameter_names(estimate)
    params = dict(zip(names, values, strict=True))
    for term in estimate.dropped.tolist():
        del params[names[estimate.coefficients.size + term]]

    p, q, seasonal_p, seasonal_q, _ = estimate.form
    spec = f"ARIMA({p},{structure.d},{q})"
    if seasonal_p or structure.D or seasonal_q:
        spec += f"({seasonal_p},{structure.D},{seasonal_q})[{structure.period}]"
    extras = [names[-2]] if structure.constant else []
    extras += [f"Fourier[{wave.period:g}]({wave.harmonics[-1]})" for wave in structure.waves]
    left_out = [
        structure.regressors[term] for term in estimate.dropped.tolist() if term < len(structure.regressors)
    ]
    if used := len(structure.regressors) - len(left_out):
        extras.append(f"{used} regressor{'s' * (used > 1)}")
    if extras:
        spec += f" with {', '.join(extras)}"
    if left_out:
        spec += f"; cannot estimate {', '.join(left_out)}"
    differencing = f"d={structure.d}" + (f" D={structure.D}[{structure.period}]" if structure.D else "")
    comparable = f"arima {engine} {differencing}"
    return Summary(spec, params, loglik, estimate.n_coefficients + 1, count, comparable, estimate.converged)
