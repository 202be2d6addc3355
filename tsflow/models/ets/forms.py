"""The ETS forms that the options allow, with the bounds, priors and starts of their parameters."""

import math
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

from tsflow.core.arrays import Floats
from tsflow.kernels.loading import load_kernel
from tsflow.models.smoothing.smoother import KINDS, FormTable, FreeValue

MARGIN = 1e-4  # how near 0 and 1 a smoothing parameter may come, as in R's forecast package
PHI_BOUNDS = (0.8, 0.98)  # likewise
MOST_SEEDS = 60  # a longer season keeps the initial states that the decomposition gives
# Up to this many forms are each climbed from every start, to a tight optimum. More get the first, loosely.
FEW_FORMS = 4
TIGHT, LOOSE = 1e-8, 0.02  # gains in deviance at which a climb stops
# Of alpha, beta's share of it, and gamma's share of the rest: a usual one, then towards the corners.
STARTS = ((0.3, 0.1, 0.05), (0.9, 0.02, 0.5), (0.05, 0.02, 0.01), (0.5, 0.7, 0.4), (0.25, 0.01, 0.95))

# For averaging, chosen on the training parts of the M1, M3 and Tourism competitions. Precisions are of normal
# priors: on beta's share around 0, on gamma's share, and on the initial slope in units of the mean change.
# They pull an undamped trend towards a steady drift at the average slope. A damped one may wander more.
DRIFT_PRECISION, DAMPED_PRECISION, SLOPE_PRECISION = 2000.0, 30.0, 100.0
LIKELY_GAMMA, GAMMA_PRECISION = 0.1, 20.0


class EtsChoices(NamedTuple):
    """The options that decide the forms, with what one option implies for another filled in."""

    errors: tuple[str, ...]
    trends: tuple[tuple[str, bool], ...]  # kind, damped
    seasons: tuple[str, ...]
    given: tuple[float | None, ...]  # alpha, beta, gamma, phi


class EtsForm(NamedTuple):
    """The kind of each component."""

    error: str
    trend: str
    damped: bool
    season: str
    period: int

    @classmethod
    def of(cls, row: list[float]) -> "EtsForm":
        """From a row of the kernel's table."""
        e = load_kernel("ets")
        error, trend, season = (
            KINDS[1 + int(row[e.RELATIVE])],
            KINDS[int(row[e.TREND])],
            KINDS[int(row[e.SEASON])],
        )
        return cls(error, trend, row[e.VALUES + e.PHI] < 1, season, int(row[e.PERIOD]))

    @property
    def spec(self) -> str:
        letters = (
            f"{self.error[0]},{self.trend[0]}".upper() + "d" * self.damped + f",{self.season[0].upper()}"
        )
        return f"ETS({letters})[{self.period}]" if self.period > 1 else f"ETS({letters})"


@lru_cache(maxsize=256)
def allowed_forms(choices: EtsChoices, period: int, has_true_zero: bool) -> tuple[EtsForm, ...]:
    """Simplest first."""
    errors, seasons = choices.errors, choices.seasons if period > 1 else ("none",)
    if not has_true_zero:  # ratios mean nothing, so only what was asked for by name may multiply
        errors, seasons = errors[:1], seasons[: -1 if len(seasons) > 1 else None]
    return tuple(
        EtsForm(error, trend, damped, season, 1 if season == "none" else period)
        for season, (trend, damped), error in product(seasons, choices.trends, errors)
        # This pair's variance is unstable, so it runs only where it is asked for.
        if (error, season) != ("additive", "multiplicative") or len(errors) == 1 or len(seasons) == 1
    )


@lru_cache(maxsize=256)
def lean_forms(forms: tuple[EtsForm, ...]) -> tuple[EtsForm, ...]:
    """Without damped trends, and with errors that multiply only where the season does, if others remain."""
    undamped = tuple(form for form in forms if not form.damped) or forms
    if len({form.season for form in forms}) < len(KINDS) or forms[0].error == forms[-1].error:
        return undamped
    return tuple(form for form in undamped if form.error == "additive" or form.season == "multiplicative")


@lru_cache(maxsize=256)
def form_table(
    forms: tuple[EtsForm, ...], given: tuple[float | None, ...], average: bool, holds_seeds: bool
) -> FormTable:
    thorough = not average and len(forms) <= FEW_FORMS
    table = FormTable.of(
        [
            _row(form, given, forms[-1].period, start, average, holds_seeds)
            for form, start in product(forms, STARTS if thorough else STARTS[:1])
        ]
    )
    table.forms[:, load_kernel("ets").TOLERANCE] = TIGHT if thorough else LOOSE
    return table


def _row(
    form: EtsForm,
    given: tuple[float | None, ...],
    width: int,
    start: tuple[float, ...],
    priors: bool,
    holds_seeds: bool,
) -> tuple[Floats, list[FreeValue]]:
    e, k = load_kernel("ets"), load_kernel("smoothing")
    alpha, beta, gamma, phi = given
    row, free = np.zeros(k.VALUES + e.SEEDS + width), []
    row[k.RELATIVE], row[e.TREND] = form.error == "multiplicative", KINDS.index(form.trend)
    row[k.SEASON], row[k.PERIOD] = KINDS.index(form.season), form.period
    row[e.GIVEN_BETA], row[e.GIVEN_GAMMA] = beta or 0.0, (gamma or 0.0) * (form.period > 1)
    row[k.VALUES + e.ALPHA], row[k.VALUES + e.PHI] = alpha or 0.0, (phi or 1.0) if form.damped else 1.0

    if alpha is None:
        lowest, highest = row[e.GIVEN_BETA], 1.0 - row[e.GIVEN_GAMMA]
        margin = MARGIN * (highest - lowest)
        free.append(FreeValue(lowest + margin, highest - margin + 1e-12, e.ALPHA))
    if form.trend != "none" and beta is None:
        precision = priors * (DAMPED_PRECISION if form.damped else DRIFT_PRECISION)
        free.append(FreeValue(MARGIN, 1 - MARGIN, e.BETA_SHARE, 0.0, precision))
    if form.season != "none" and gamma is None:
        free.append(FreeValue(MARGIN, 1 - MARGIN, e.GAMMA_SHARE, LIKELY_GAMMA, priors * GAMMA_PRECISION))
    if form.damped and phi is None:
        free.append(FreeValue(*PHI_BOUNDS, e.PHI))
    for rate in free:
        row[k.VALUES + rate.position] = np.clip((*start, 0.95)[rate.position], rate.lower, rate.upper)

    free.append(FreeValue.state(e.LEVEL))
    if form.trend == "multiplicative":
        free.append(FreeValue(MARGIN, math.inf, e.SLOPE))
    elif form.trend == "additive":
        free.append(FreeValue.state(e.SLOPE, priors * SLOPE_PRECISION))
    seeds = range(e.SEEDS, e.SEEDS + form.period - 1)  # the last one follows from the others
    if holds_seeds:
        row[k.N_PARAMS] = len(seeds)
    elif form.season == "multiplicative":
        free += [FreeValue(0.0, math.inf, slot) for slot in seeds]
    else:
        free += map(FreeValue.state, seeds)
    return row, free
