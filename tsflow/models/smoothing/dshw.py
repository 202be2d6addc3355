"""Double seasonal Holt-Winters, with rates chosen by their errors over a whole cycle ahead."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import count, product
from typing import NamedTuple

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
# Samples of the errors, which bound the cost of a long series. On daily and hourly data, half the origins
# chose rates as well as all, but made the intervals worse.
MOST_ORIGINS, TUNING_ORIGINS, MOST_LEADS = 250, 125, 24
SHARPNESS = 30  # a set of rates with 2% more loss than the best has about half its weight
KEPT = 32  # sets that are averaged; later ones would have next to no weight
SLOPE_LIFE = 8  # the slope fades over this many reaches


class Dshw(Model):
    """Double seasonal Holt-Winters with a fading error correction, tuned on forecasts a cycle ahead."""

    name = "dshw"
    fit_seconds = 2e-4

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


@lru_cache(maxsize=32)
def _leads(short: int, reach: int) -> tuple[Ints, Floats]:
    """The leads to tune for, and for each the steps of slope and what each decay leaves of an error."""
    # Out of step with the season, so that a sample of leads covers all its phases.
    stride = next(stride for stride in count(math.ceil(reach / MOST_LEADS)) if math.gcd(stride, short) == 1)
    leads, life = np.arange(1, reach + 1, stride), SLOPE_LIFE * reach
    return leads, np.column_stack((-life * np.expm1(-leads / life), DECAYS ** leads[:, None]))


@lru_cache(maxsize=64)
def _origin_weights(n: int, short: int, long: int, most: int) -> Floats:
    """The origins after a warm-up, recent ones counting more. Of many, old ones are thinned out instead."""
    half_life = max(2.0 * long, 8.0 * short, 200.0)
    span = min(n - min(max(2 * short, long), n // 2), int(6 * half_life))
    weights = np.zeros(n)
    by_age = weights[-2::-1][: span - 1]
    by_age[:] = 0.5 ** (np.arange(1, span) / half_life)
    if span > most:
        by_age[:] = np.diff(np.ceil(by_age.cumsum() * (most / by_age.sum())), prepend=0)
    return weights


def _tuned(y: Floats, short: int, long: int, reach: int, horizon: int) -> "FittedDshw":
    start, window = 0, max(WINDOW, 4 * long, 4 * short)
    if y.size > window:
        seen = np.flatnonzero(~np.isnan(y))
        start = int(seen[np.searchsorted(seen, seen[-1] - window)])
        start = start if y.size - start >= max(short, 2) else 0
    recent, rates = y[start:], _candidates(short, long)
    origins = _origin_weights(recent.size, short, long, TUNING_ORIGINS)
    by_decay = load_kernel("dshw").losses(recent, short, long, rates, origins, *_leads(short, reach))
    loss = by_decay.min(axis=0) + (1e-12 * abs(recent[0]) + 1e-300)  # exact fits tie
    chosen = loss.argsort(kind="stable")[:KEPT]
    weights, decay = (loss[chosen[0]] / loss[chosen]) ** SHARPNESS, by_decay.argmin(axis=0)[chosen]
    sets = RateSets(short, long, rates.take(chosen, axis=1), DECAYS[decay], weights / weights.sum(), reach)
    return FittedDshw(sets, start, y.size, *sets.run(recent, horizon))


class RateSets(NamedTuple):
    """The best sets of rates, whose forecasts are averaged."""

    short: int
    long: int
    rates: Floats
    decays: Floats
    weights: Floats
    reach: int

    def run(self, y: Floats, horizon: int) -> tuple[Floats, Floats]:
        """The predictions up to the horizon, and the deviations of the forecasts."""
        gap, measured = trailing_gap(y), max(min(y.size // 3, 4 * self.reach, 400), 1)
        origins = _origin_weights(y.size, self.short, self.long, MOST_ORIGINS)
        predictions = np.full(y.size + horizon, np.nan)
        squares, counts = load_kernel("dshw").blend(
            y, *self[:-1], SLOPE_LIFE * self.reach, origins, measured, predictions
        )
        variances = squares / np.where(counts, counts, np.nan)
        if not counts.any():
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
