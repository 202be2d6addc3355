"""The shapes that the effect of a regressor or a holiday may take."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from tsflow.core.arrays import Bools, Floats
from tsflow.core.context import Context
from tsflow.core.frequency import DAY

KNOTS = (0.3, 0.7)  # the quantiles at which a numeric effect may bend
LEAST_RANGE = 1e-9  # of a column that moves, after rounding in its mean
DAYS_AROUND = ((1, 1), (2, 2), (3, 7), (8, 14), (15, 21))  # on each side of a holiday
WEEKS_AROUND = ((1, 7), (8, 14), (15, 21))


class DriverTerm(NamedTuple):
    """One column of a regression on the drivers."""

    column: int  # among the regressors, or for `days` among the holidays
    shape: Literal["itself", "before", "after", "above", "trailing", "days"]
    low: float = 0.0  # the knot of `above`, the window of `trailing`, or the first of `days`
    high: float = 0.0


@dataclass(frozen=True)
class RegressorScale:
    """Puts regressors on a scale on which one effect can serve every series."""

    is_flag: Bools
    is_relative: Bools  # a positive one, such as a price, counts as a share of its series' mean
    spreads: Floats
    limits: Floats  # (2, columns): no effect is carried far past the values that it was seen at

    @classmethod
    def of(cls, tables: Sequence[Floats]) -> "RegressorScale":
        stacked = np.concatenate(tables)
        is_flag, size = ((stacked == 0) | (stacked == 1)).all(axis=0), stacked.shape[1]
        plain = cls(
            is_flag, np.min(stacked, axis=0) > 0, np.ones(size), np.outer([-np.inf, np.inf], [1] * size)
        )
        centred = np.hstack([plain.apply(table, len(table)) for table in tables])
        low, high = centred.min(axis=1), centred.max(axis=1)
        # Two deviations match a flag's step from 0 to 1. A column that rarely moves goes by its range.
        spreads = np.maximum(2 * centred.std(axis=1), (high - low) / 6)
        spreads[is_flag | (spreads <= LEAST_RANGE * np.where(plain.is_relative, 1, np.abs(stacked[0])))] = 1.0
        return replace(
            plain, spreads=spreads, limits=np.array([3 * low - high, 3 * high - low]) / 2 / spreads
        )

    def apply(self, table: Floats, seen: int) -> Floats:
        """(columns, times), from (times, columns) of which `seen` rows are training points."""
        values = np.array(table.T, order="C")
        means = values[:, :seen].sum(axis=1) / seen * ~self.is_flag
        values -= means[:, None]
        values /= (np.where(self.is_relative & (means > 0), means, 1.0) * self.spreads)[:, None]
        return np.clip(values, self.limits[0, :, None], self.limits[1, :, None], out=values)


def period_days(context: Context) -> int:
    """The days that one point covers, at least 1. Months differ in length, and count alike."""
    days = max(round(context.step_length / DAY), 1)
    return 30 if 28 <= days <= 31 else 1 if "day" in context.unit and days < 7 else days


def candidate_terms(
    regressor_scale: RegressorScale, contexts: Sequence[Context], recent: int
) -> list[DriverTerm]:
    values = np.hstack([regressor_scale.apply(one.regressors, len(one.regressors)) for one in contexts])
    terms = []
    for column in np.flatnonzero(np.ptp(values, axis=1) > LEAST_RANGE).tolist():
        terms += [DriverTerm(column, "itself"), DriverTerm(column, "before"), DriverTerm(column, "after")]
        if not regressor_scale.is_flag[column]:
            terms += [
                DriverTerm(column, "above", knot) for knot in np.quantile(values[column], KNOTS).tolist()
            ]
            terms.append(DriverTerm(column, "trailing", recent))
    days = period_days(contexts[0])
    around = {1: DAYS_AROUND, 7: WEEKS_AROUND}.get(days, ())
    # A period's distance is that of its first day.
    windows = [(1 - days, 0), *around, *((1 - days - last, 1 - days - first) for first, last in around)]
    holidays = range(len(contexts[0].holiday_names))
    return terms + [DriverTerm(holiday, "days", *window) for holiday in holidays for window in windows]


def evaluate(terms: Sequence[DriverTerm], regressors: Floats, context: Context) -> Floats:
    """(terms, times), from the standardised regressors."""
    table = np.empty((len(terms), len(context.times)))
    for row, (column, shape, low, high) in zip(table, terms, strict=True):
        if shape == "days":
            assert context.holidays is not None
            days = context.holidays[:, column]
            row[:] = (low <= days) & (days <= high)
            continue
        row[:] = values = regressors[column]
        if shape == "before":
            row[1:] = values[:-1]
        elif shape == "after":
            row[:-1] = values[1:]
        elif shape == "above":
            np.maximum(values - low, 0.0, out=row)
        elif shape == "trailing":
            totals, window = np.cumsum(values), int(low)
            totals[window:] -= totals[:-window].copy()
            np.divide(totals, np.minimum(np.arange(1, values.size + 1), window), out=row)
    return table
