"""What the ETS, Theta and CES models share around their kernels: gaps, long series and long seasons.

Each fit is one kernel call, which estimates a table of forms, filters and forecasts.
"""

import math
from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from pydantic import BeforeValidator

from tsflow.core.arrays import Floats
from tsflow.core.context import Context
from tsflow.core.errors import FitError
from tsflow.core.forecast import Normal, Responses
from tsflow.kernels.loading import load_kernel
from tsflow.models.base import Fitted, Model, Summary
from tsflow.models.harmonics import supported_periods
from tsflow.models.seasonal_profile import fit_with_profiles
from tsflow.transforms.gaps import trailing_gap

LONGEST_STATE = 24  # a longer season is a fixed profile, unless the options ask for it by name
WINDOW = 2000  # the observed points that estimation looks back over
FEWEST_FOR_TREND = 5  # observed points: one more than a trend's model has parameters
MOST_STRETCH = 4  # how much further gaps may make it look
_NOTHING_FREE = np.empty((0, 0, 0))

KINDS = ("none", "additive", "multiplicative")  # in the order of the kernels' codes
_SPELLINGS = {"n": "none", "a": "additive", "add": "additive", "m": "multiplicative", "mul": "multiplicative"}


def spelled_out(value: Any) -> Any:
    """Accept the letters of R and the short words of statsmodels for a component's kind."""
    if value is None or value is False:
        return "none"
    if not isinstance(value, str):
        return value
    return (_SPELLINGS | {"z": "auto", "mult": "multiplicative"}).get(value.lower(), value.lower())


Kind = Annotated[Literal["auto", "none", "additive", "multiplicative"], BeforeValidator(spelled_out)]


class FreeValue(NamedTuple):
    """A parameter or initial state to estimate: a column of a kernel's `free` table."""

    lower: float
    upper: float
    position: int
    centre: float = 0.0
    precision: float = 0.0  # of a normal prior around the centre
    step: float = 1e-7  # for finite differences; 0 for a state, whose step follows the series' units

    @classmethod
    def state(cls, position: int, precision: float = 0.0) -> "FreeValue":
        return cls(-math.inf, math.inf, position, 0.0, precision, 0.0)


class FormTable(NamedTuple):
    """Candidate forms with their starting values, and what is free in each, as the kernels take them."""

    forms: Floats
    frees: Floats

    @classmethod
    def of(cls, rows: list[tuple[Floats, list[FreeValue]]]) -> "FormTable":
        """Adds the free values and the variance to each row's count of parameters."""
        k, forms = load_kernel("smoothing"), np.array([row for row, _ in rows])
        forms[:, k.N_FREE] = counts = [len(free) for _, free in rows]
        forms[:, k.N_PARAMS] += forms[:, k.N_FREE] + 1
        frees = np.zeros((len(rows), len(FreeValue._fields), max(counts)))
        for table, (_, free) in zip(frees, rows, strict=True):
            table[:, : len(free)] = np.transpose(free)
        return cls(forms, frees)


class Smoother(Model):
    """What decides how ETS, Theta and CES treat each season."""

    fit_seconds: ClassVar[float] = 1e-4

    @property
    def is_automatic(self) -> bool:
        return True

    def kernels(self) -> tuple[str, ...]:
        return ("seasons", "profiles", self.name)

    @abstractmethod
    def season_kind(self) -> str:
        """`auto`, `none`, or the kind of season that the options insist on: `some` for either."""

    def holds(self, period: float) -> bool:
        """Whether the shortest season is smoothed as states, rather than a fixed profile like the rest."""
        return period == int(period) and (period <= LONGEST_STATE or self.season_kind() != "auto")

    @abstractmethod
    def fit_period(self, y: Floats, period: int, context: Context) -> Fitted:
        """Fit with at most one whole season; `period` is 1 for none."""

    def fit(self, y: Floats, context: Context) -> Fitted:
        if (kind := self.season_kind()) == "none":
            return self.fit_period(y, 1, context)
        periods = supported_periods(y, context) if kind == "auto" else context.seen_periods(y.size)
        if not periods:
            if kind != "auto":
                raise FitError(_why_no_season(y.size, context.periods))
            return self.fit_period(y, 1, context)
        if kind == "multiplicative":
            require_positive(y, "season")
        held = self.holds(periods[0])
        period = int(periods[0]) if held else 1
        if held and len(periods) == 1:
            return self.fit_period(y, period, context)
        inner = context
        if np.fmin.reduce(y) <= 0:  # removing a profile may hide that
            inner = context._replace(has_true_zero=False)
        return fit_with_profiles(
            lambda rest: self.fit_period(rest, period, inner), y, context, periods, kind, held
        )


def _why_no_season(n: int, periods: tuple[float, ...]) -> str:
    if not periods:
        return "a season was asked for, but the data has no seasonal period: set periods"
    return f"a season of {periods[0]:g} needs {math.ceil(2 * periods[0])} points, and the series has {n}"


def require_positive(y: Floats, component: str) -> None:
    if (lowest := np.nanmin(y)) <= 0:
        raise FitError(f"a multiplicative {component} needs values above 0, and the series has {lowest:g}")


@dataclass(slots=True)
class FittedSmoother(Fitted):
    """A table of fitted forms, and its predictions from `start` to the horizon."""

    kernel: ClassVar[str]

    y: Floats
    start: int  # where the seed states stand
    forms: Floats
    best: int
    out: Floats
    stop: int  # after the last observed point
    given: tuple[float | None, ...]  # the parameters that the options fix

    @classmethod
    def estimate(
        cls,
        y: Floats,
        table: FormTable,
        given: tuple[float | None, ...],
        horizon: int,
        average: bool = False,
        window: int = WINDOW,
    ) -> Self:
        start, stop, forms = 0, y.size - trailing_gap(y), table.forms.copy()
        window = max(window, 4 * forms.shape[1])  # a form has a column for each season
        if stop > window:
            earliest = max(stop - MOST_STRETCH * window, 0)
            start = earliest + int(np.flatnonzero(~np.isnan(y[earliest:stop]))[-window:][0])
        out = np.zeros((3, y.size - start + horizon))
        k = load_kernel("smoothing")
        task = k.AVERAGE if average else k.CHOOSE
        best = load_kernel(cls.kernel).run(y[start:stop], forms, table.frees.copy(), out, task)
        return cls(y, start, forms, best, out, stop, given)

    def apply(self, y: Floats, context: Context) -> Fitted:
        stop = y.size - trailing_gap(y)
        out = self._filtered(y[self.start : stop], self.forms, y.size - self.start + context.horizon)
        return replace(self, y=y, out=out, stop=stop)

    def forecast(self, horizon: int) -> Normal:
        first = self.y.size - self.start
        ahead = self.out[:, first : first + horizon]
        return Normal(
            ahead[0],
            np.sqrt(ahead[1]),
            lambda: self._loadings(horizon),
            lambda: Responses(self._response(first, horizon)),
        )

    def _filtered(self, y: Floats, forms: Floats, length: int) -> Floats:
        out = np.zeros((3, length))
        load_kernel(self.kernel).run(y, forms, _NOTHING_FREE, out, load_kernel("smoothing").FILTER)
        return out

    def _response(self, t: int, horizon: int) -> Floats:
        """Of the forecast, to a typical shock at `t`, which counts from `start`."""
        length = self.y.size - self.start + horizon
        mean, size = self.out[0, :length], math.sqrt(self.out[2, t])
        y = np.append(self.y[self.start :], np.full(horizon, np.nan))
        response = self._filtered(np.append(y[:t], mean[t] + size), self.forms, length)[0] - mean
        response[:t], response[t] = 0.0, size
        return response[-horizon:]

    def _loadings(self, horizon: int) -> Floats:
        """The forecast's response to a shock at each step, stretched to its exact deviations."""
        first, length = self.stop - self.start, self.y.size - self.start + horizon
        variance = self.out[1, :length]
        matrix = np.column_stack([self._response(t, horizon) for t in range(first, length)])
        implied = np.linalg.norm(matrix, axis=1)
        return matrix * (np.sqrt(variance[-horizon:]) / np.where(implied > 0, implied, 1.0))[:, None]

    def fitted_values(self) -> Floats:
        return np.concatenate((np.full(self.start, np.nan), self.out[0, : self.y.size - self.start]))

    @abstractmethod
    def describe(self, form: list[float]) -> tuple[str, dict[str, float]]:
        """The spec and the parameters of one row."""

    def summary(self) -> Summary:
        form = self.forms[self.best].tolist()
        weight, loglik, variance, n_params, n_obs, converged = form[:6]
        spec, params = self.describe(form)
        if weight < 1:
            spec += f", averaged over {np.count_nonzero(self.forms[:, 0])} forms"
        params["sigma2"] = variance
        return Summary(spec, params, loglik, int(n_params), int(n_obs), self.kernel, bool(converged))

    def gauss_newton_errors(self, form: Floats, columns: list[int]) -> list[float]:
        """Standard errors of these columns of a form, from the derivatives of its errors."""
        if not columns:
            return []
        k, y = load_kernel("smoothing"), self.y[self.start : self.stop]
        seen = ~np.isnan(y)

        def errors(forms: Floats) -> Floats:
            predicted = np.array([self._filtered(y, one[None], y.size)[0] for one in forms])[:, seen]
            if form[k.RELATIVE]:
                return (y[seen] / predicted - 1) * np.exp(np.log(predicted).mean(axis=1, keepdims=True))
            return y[seen] - predicted

        (at_estimate,) = errors(form[None])
        deviation = math.sqrt(at_estimate @ at_estimate / at_estimate.size)
        nudges = 1e-6 * np.where(form[columns], np.abs(form[columns]), deviation)
        changes = errors(form + np.eye(form.size)[columns] * nudges[:, None]) - at_estimate
        products = changes @ changes.T
        if not (sizes := np.sqrt(products.diagonal())).min() > 0:
            return []
        # The pseudo-inverse's diagonal: directions that the errors do not tell apart count as known.
        strengths, directions = np.linalg.eigh(products / sizes / sizes[:, None])
        told = strengths > 1e-15 * strengths[-1]
        return (
            deviation * np.sqrt(directions[:, told] ** 2 @ (1 / strengths[told])) * nudges / sizes
        ).tolist()
