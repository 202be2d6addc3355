from typing import Annotated

import numpy as np
from pydantic import Field

from tsflow.core.arrays import Bools, Floats
from tsflow.core.context import Context
from tsflow.core.frequency import season_length
from tsflow.core.options import Auto
from tsflow.stats.boxcox import boxcox, inverse_boxcox
from tsflow.transforms.base import Transform
from tsflow.transforms.monotone import FittedMonotone, Log

# Below 0 a forecast's upper tail is infinite, and above 1 the transform adds skew.
_POWERS = np.arange(101) / 100
_LARGEST_RATIO = 1e6  # of a forecast to the series' mean, under a negative power


class BoxCox(Transform):
    """The Box-Cox power transform, which evens out swings that grow with the level."""

    name = "boxcox"
    domain_repair = Log.domain_repair

    power: Annotated[float, Field(ge=-2, le=2)] | Auto = Field(
        "auto", alias="lambda", description="0 is the logarithm. auto: Guerrero's choice between 0 and 1."
    )

    def outside_domain(self, values: Floats) -> Bools:
        return values <= 0

    def fit(self, y: Floats, context: Context) -> FittedMonotone:
        self.check_domain(y)
        power = guerrero(y, context.periods) if self.power == "auto" else self.power
        mean = float(y[~np.isnan(y)].mean())
        unit = mean if mean**power < 1e-4 else 1.0  # subtracting 1 from a tiny power would round it away
        return FittedMonotone(
            self.check_domain,
            lambda y: boxcox(y / unit, power),
            lambda values: unit * inverse_boxcox(values, power, _LARGEST_RATIO * mean / unit),
            lambda y: power * np.log(y / unit) - np.log(y),
            f"boxcox({power:g})",
            has_true_zero=False,
        )


def guerrero(y: Floats, periods: tuple[float, ...]) -> float:
    """The power under which the cycles' standard deviations vary least (Guerrero, 1993)."""
    size = max(season_length(periods), 2) if periods and 2 * periods[0] <= y.size else 2
    cycles = y[y.size % size :].reshape(-1, size)
    observed = ~np.isnan(cycles)
    if not observed.all():
        usable = observed.sum(axis=1) > size / 2
        cycles, observed = cycles[usable], observed[usable]
    if len(cycles) < 2:
        return 1.0
    means, spreads = cycles.mean(axis=1, where=observed), cycles.std(axis=1, where=observed)
    if np.ptp(means) <= 1e-9 * means[0] or not spreads.any():
        return 1.0
    ratios = spreads / means * np.exp(np.outer(_POWERS, np.log(means / means[0])))
    return float(_POWERS[np.argmin((ratios * ratios).sum(axis=1) / ratios.sum(axis=1) ** 2)])
