"""A series as the learner reads it: on a scale that all series share, and with its cycles."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tsflow.core.arrays import Floats
from tsflow.core.context import Context
from tsflow.kernels.loading import load_kernel
from tsflow.models.base import Case

LEVEL_RATE = 0.15  # of the smoother, for each `recent` points: a slow one shows what drivers do to the level


class Cycles(NamedTuple):
    """The lengths, in points, that features are measured over."""

    short: int  # the cycle that gets a profile; 1 for none
    long: float  # the cycle whose earlier rounds are features, such as the year; 0 for none
    recent: int  # the window of the level
    span: int  # how far back features look

    @classmethod
    def of(cls, periods: Sequence[float]) -> "Cycles":
        # The 52 weeks of a year are seen too few times to have a profile.
        has_short = bool(periods) and periods[0] == round(periods[0]) and periods[0] not in (52, 365)
        short = round(periods[0]) if has_short else 1
        long = float(periods[min(has_short, len(periods) - 1)]) if periods else 0.0
        recent = 2 * short if 4 < short < 12 else max(short, 6)
        return cls(short, long, recent, int(max(24 * recent, (3.2 if long > 20 * short else 8) * long)))

    def innovations(self, values: Floats, terms: Floats) -> Floats:
        """(times, 1 + terms): what level and season do not foretell of `values` and of each term."""
        period = round(self.long) if 1 < self.short < self.long <= 8 * self.short else self.short
        columns = np.empty((values.size, 1 + len(terms)))
        columns[:, 0], columns[:, 1:] = values, terms[:, : values.size].T
        errors = np.zeros_like(columns)
        load_kernel("learner_drivers").innovations(columns, period, LEVEL_RATE / self.recent, errors)
        return errors


class Warped(NamedTuple):
    """A series as asinh(y / unit): a logarithm for large values that also takes zeros and negative ones."""

    values: Floats
    unit: float  # the mean size of the values that are not zero
    context: Context

    @classmethod
    def of(cls, case: Case) -> "Warped":
        y, context = case
        sizes = np.abs(y)
        sizes = sizes[sizes > 0]
        unit = float(sizes.sum()) / sizes.size if sizes.size else 1.0
        return cls(np.arcsinh(y / unit), unit, context)

    def latest(self, count: int) -> "Warped":
        """The last `count` training points, without the horizon."""
        rows = np.s_[max(self.values.size - count, 0) : self.values.size]
        return Warped(self.values[rows], self.unit, self.context.take(rows, rows))

    def restore(self, values: Floats) -> Floats:
        return self.unit * np.sinh(values)
