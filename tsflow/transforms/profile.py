import math
from functools import lru_cache
from itertools import compress
from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field

from tsflow.core.arrays import Bools, Floats
from tsflow.core.context import Context
from tsflow.kernels.loading import load_kernel
from tsflow.stats.boxcox import LEAST_SHARE
from tsflow.transforms.affine import FittedAffine, ScaleAndShift, restoring
from tsflow.transforms.base import FittedTransform, Transform


class Profile(Transform):
    """Removes a fixed shape for every seasonal period, keeping only the part that repeats reliably."""

    name = "profile"
    kernels = ("profiles",)
    domain_repair = "A multiplicative profile needs values above 0: use kind: auto."

    kind: Literal["auto", "additive", "multiplicative"] = Field(
        "auto", description="auto: the kind that fits better, and no profile where no season shows."
    )

    def outside_domain(self, values: Floats) -> Bools | None:
        return values <= 0 if self.kind == "multiplicative" else None

    def fit(self, y: Floats, context: Context) -> FittedTransform:
        self.check_domain(y)
        return FittedProfile(fit_profiles(np.array(y), context.seen_periods(y.size), self.kind, context))


class Profiles(NamedTuple):
    """A seasonal shape for each period."""

    periods: Floats
    rows: Floats  # for each period: its effective number of parameters, then its shape
    multiplicative: bool  # then the shapes are logarithms
    n: int  # the points that they were fitted on
    n_params: float
    spec: str

    def effects(self, length: int) -> Floats:
        """The factor or the term that the seasons bring to each position."""
        total = np.zeros(length)
        load_kernel("profiles").add_profiles(self.periods, self.rows, self.n, total)
        return np.exp(total) if self.multiplicative else total

    def restoring(self, effects: Floats) -> ScaleAndShift:
        return restoring(effects, self.multiplicative)


def fit_profiles(
    y: Floats, periods: tuple[float, ...], kind: str, context: Context, held: int = 0
) -> Profiles | None:
    """None where no season shows. The first `held` periods are left to a model's own states."""
    if not periods:
        return None
    lengths, both = np.array(periods, np.float64), np.zeros((2, len(periods), int(periods[-1]) + 2))
    # The kernel applies the rule of `suits_logarithm`, which in NumPy would cost a tenth of a short fit.
    share = LEAST_SHARE if kind == "auto" and context.has_true_zero else math.inf
    is_additive = kind != "multiplicative"
    logs = load_kernel("profiles").fit_profiles(
        y, lengths, is_additive, share if is_additive else 0.0, kind != "auto", both
    )
    rows = both[int(logs), held:]
    if not any(sizes := rows[:, 0].tolist()):
        return None
    spec = _spec(tuple(compress(periods[held:], sizes)), logs)
    return Profiles(lengths[held:], rows, logs, y.size, sum(sizes), spec)


@lru_cache(maxsize=64)
def _spec(periods: tuple[float, ...], multiplicative: bool) -> str:
    shown = ", ".join(f"{period:.5g}" for period in periods)
    return f"{'multiplicative' if multiplicative else 'additive'} profile[{shown}]"


class FittedProfile(FittedAffine):
    """Removes the profiles, if there are any."""

    def __init__(self, profiles: Profiles | None) -> None:
        self.profiles, self.spec = profiles, profiles.spec if profiles else ""

    def at(self, context: Context, start: int, stop: int) -> ScaleAndShift:
        if self.profiles is None:
            return 1.0, 0.0
        return self.profiles.restoring(self.profiles.effects(stop)[start:])
