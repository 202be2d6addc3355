"""Double seasonal Holt-Winters, with rates chosen by their errors over a whole cycle ahead."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import count, product

import numpy as np
from pydantic import Field

from tsflow.core.arrays import Floats, Ints
from tsflow.core.context import Context
from tsflow.core.forecast import Normal
from tsflow.kernels.loading import load_kernel
from tsflow.models.base import Fitted, Model, Summary
from tsflow.models.harmonics import supported_periods
from tsflow.models.lead_errors import deviations
from tsflow.models.seasonal_profile import fit_with_profiles
from tsflow.transforms.gaps import trailing_gap

# The grid is about even in the logarithm of each rate's memory. Averaging the best sets fills in between.
ALPHAS = (0.002, 0.01, 0.03, 0.1, 0.25, 0.5, 0.75, 0.95)
GAMMAS = (0.02, 0.08, 0.2, 0.45, 0.9)
OMEGAS = (0.0, 0.15, 0.35, 0.7)
DECAYS = np.array([0.0, 0.5, 0.8, 0.92, 0.97])  # of the last error, each step

LONGEST_STATE = 5000  # a week of five-minute steps fits; a year of hours becomes a profile
WINDOW = 4000  # points, or four long cycles if that is more
MOST_ORIGINS, MOST_LEADS = 250, 24  # samples of the errors, which bound the cost of a long series
SHARPNESS = 30  # a set of rates with 2% more loss than the best has about half its weight
KEPT = 32  # sets that are averaged; later ones would have next to no weight
SLOPE_LIFE = 8  # the slope fades over this many reaches


class Dshw(Model):
    """Double seasonal Holt-Winters with a fading error correction, tuned on forecasts a cycle ahead."""

    name = "dshw"
    fit_seconds = 4e-4

    reach: int | None = Field(
        None, ge=1, le=10_000, description="The leads to tune for. Default: the shortest period, at least 12."
    )

    @property
    def is_automatic(self) -> bool:
        return True

    def kernels(self) -> tuple[str, ...]:
        return ("seasons", "profiles", "dshw")

    def fit(self, y: Floats, context: Context) -> Fitted:
        periods = supported_periods(y, context)
        held = []
        for period in periods[:2]:
            if period != int(period) or period > LONGEST_STATE:
                break
            held.append(int(period))

        def fit_states(adjusted: Floats) -> Fitted:
            short, long = (*held, 1, 1)[:2]
            return _tuned(adjusted, short, long, self.reach or max(short, 12), context.horizon)

        if len(held) == len(periods):
            return fit_states(y)
        return fit_with_profiles(fit_states, y, context, periods, "auto", len(held))


@lru_cache(maxsize=32)
def _candidates(short: int, long: int) -> Floats:
    betas = (0.0, 0.2 / short if short > 1 else 0.02)
    sets = product(ALPHAS, betas, GAMMAS if short > 1 else (0.0,), OMEGAS if long > 1 else (0.0,))
    return np.array(list(sets)).T.copy()


def _stride(wanted: float, short: int) -> int:
    """At least this long, and out of step with the season, so that samples cover all its phases."""
    return next(stride for stride in count(max(math.ceil(wanted), 1)) if math.gcd(stride, short) == 1)


def _origin_weights(n: int, short: int, long: int) -> Floats:
    """Evenly spaced origins after a warm-up, recent ones counting more."""
    span = n - min(max(2 * short, long), n // 2)
    half_life = max(2.0 * long, 8.0 * short, 200.0)
    span = min(span, int(6 * half_life))
    ages = np.arange(1, span, _stride(span / MOST_ORIGINS, short))
    weights = np.zeros(n)
    weights[n - 1 - ages] = 0.5 ** (ages / half_life)
    return weights


def _slope_steps(leads: Floats | Ints, reach: int) -> Floats:
    return -SLOPE_LIFE * reach * np.expm1(-leads / (SLOPE_LIFE * reach))


def _tuned(y: Floats, short: int, long: int, reach: int, horizon: int) -> "FittedDshw":
    seen = np.flatnonzero(~np.isnan(y))
    start = int(seen[np.searchsorted(seen, seen[-1] - max(WINDOW, 4 * long, 4 * short))])
    if y.size - start < max(short, 2):
        start = 0
    recent, rates = y[start:], _candidates(short, long)
    leads = np.arange(1, reach + 1, _stride(reach / MOST_LEADS, short))
    by_lead = np.column_stack((_slope_steps(leads, reach), DECAYS ** leads[:, None]))
    origins = _origin_weights(recent.size, short, long)
    by_decay = load_kernel("dshw").losses(recent, short, long, rates, origins, leads, by_lead)
    loss = by_decay.min(axis=0) + (1e-12 * abs(recent[0]) + 1e-300)  # exact fits tie
    chosen = np.argsort(loss, kind="stable")[:KEPT]
    weights, decay = (loss[chosen[0]] / loss[chosen]) ** SHARPNESS, by_decay.argmin(axis=0)[chosen]
    sets = RateSets(short, long, reach, rates.take(chosen, axis=1), DECAYS[decay], weights / weights.sum())
    return FittedDshw(sets, start, y.size, *sets.run(recent, horizon))


@dataclass(frozen=True)
class RateSets:
    """The best sets of rates, whose forecasts are averaged."""

    short: int
    long: int
    reach: int
    rates: Floats
    decays: Floats
    weights: Floats

    def run(self, y: Floats, horizon: int) -> tuple[Floats, Floats]:
        """The predictions up to the horizon, and the deviations of the forecasts."""
        gap = trailing_gap(y)
        measured = max(min(y.size // 3, 4 * self.reach, 400), 1)
        leads = np.arange(1.0, min(max(gap + horizon, measured), 5 * SLOPE_LIFE * self.reach + 200) + 1)
        predictions, squares = np.full(y.size + horizon, np.nan), np.zeros((2, measured))
        origins = _origin_weights(y.size, self.short, self.long)
        load_kernel("dshw").blend(
            y,
            self.short,
            self.long,
            self.rates,
            self.weights,
            origins,
            _slope_steps(leads, self.reach),
            self.weights * self.decays ** leads[:, None],
            predictions,
            squares,
        )
        variances = squares[0] / np.where(squares[1] > 0, squares[1], np.nan)
        if not squares[1].any():
            variances[:] = np.nanvar(y)
        return predictions, deviations(variances, gap + horizon)[gap:]


@dataclass(slots=True)
class FittedDshw(Fitted):
    """The blended predictions of the best rates for one series."""

    sets: RateSets
    start: int  # where the states were seeded
    n: int
    predictions: Floats
    sd: Floats

    def forecast(self, horizon: int) -> Normal:
        return Normal(self.predictions[self.n - self.start :][:horizon], self.sd[:horizon])

    def summary(self) -> Summary:
        sets = self.sets
        periods = [period for period in (sets.short, sets.long) if period > 1]
        names = ("alpha", "beta", "gamma", "omega")[: 2 + len(periods)]
        params = dict(zip(names, (sets.rates @ sets.weights).tolist(), strict=False))
        return Summary(f"DSHW{periods or ''}", params | {"phi": float(sets.decays @ sets.weights)})

    def fitted_values(self) -> Floats:
        return np.concatenate((np.full(self.start, np.nan), self.predictions[: self.n - self.start]))

    def apply(self, y: Floats, context: Context) -> "FittedDshw":
        predictions, sd = self.sets.run(y[self.start :], context.horizon)
        return replace(self, n=y.size, predictions=predictions, sd=sd)
