"""What `regress` can do for an automatic model that fits the regressors itself."""

from dataclasses import replace
from itertools import compress
from typing import ClassVar

import numpy as np

from tsflow.core.arrays import Floats
from tsflow.core.context import Context
from tsflow.core.errors import listing
from tsflow.stats.means import varying_columns
from tsflow.transforms.base import UNCHANGED, FittedTransform, Screen, Transform, Unchanged
from tsflow.transforms.regress import SHARED, FittedPooled, FittedRegress, Regress
from tsflow.transforms.shocks import FittedShocks, find_shocks

_WILD = 3.0  # times the largest ordinary value
_COLLAPSE_CYCLES = 1 / 8  # the least that one lasts


class UnexplainedShocks(Screen):
    """Sets aside the gravest shocks that no regressor explains. The model may yet explain milder ones."""

    name = "unexplained_shocks"

    def fit(self, y: Floats, context: Context) -> FittedTransform:
        if (marked := find_shocks(y, context)) is None:
            return UNCHANGED
        runs = np.cumsum(~marked)
        least = max(_COLLAPSE_CYCLES * max(context.rhythms, default=0), 3)
        is_long = (np.bincount(runs, marked)[runs] > least) & (not context.is_within_day)
        marked &= is_long | (np.abs(y) > _WILD * np.fmax.reduce(np.abs(y[~marked])))
        left = find_shocks(Regress().fit(y, context).apply(y, context), context) if marked.any() else None
        if left is None or not (marked & left).any():
            return UNCHANGED
        return FittedShocks(marked & left, np.ones(y.size))


class RegressorSelection(Transform):
    """Leaves out the regressors in which `regress` finds nothing."""

    name = "selection"

    exempt: tuple[str, ...]

    def fit(self, y: Floats, context: Context) -> FittedTransform:
        found = Regress().fit(y, context)
        kept = {*self.exempt, *(found.names if isinstance(found, FittedRegress | FittedPooled) else ())}
        moving = compress(context.regressor_names, varying_columns(context.regressors[: y.size]))
        sources = {name: context.sources.get(name, name) for name in moving}
        idle = {name: source for name, source in sources.items() if not {name, source} & kept}
        return FittedRegressorSelection(idle) if idle else UNCHANGED


class FittedRegressorSelection(Unchanged):
    """The columns to leave out, with their drivers."""

    def __init__(self, idle: dict[str, str]) -> None:
        self.idle, self.spec = idle, f"leaving out {listing(list(dict.fromkeys(idle.values())))}"

    def apply_to_context(self, context: Context) -> Context:
        return context.with_columns({*context.regressor_names, *context.past_names} - self.idle.keys())


class NamedHolidays(Regress):
    """Takes out what each holiday does of its own."""

    name = "named_holidays"
    takes_regressors: ClassVar[bool] = False

    def fit(self, y: Floats, context: Context) -> FittedTransform:
        return UNCHANGED if context.holidays is None else super().fit(y, context)

    def _own(self, y: Floats, context: Context) -> FittedTransform:
        if not isinstance(whole := super()._own(y, context), FittedRegress):
            return whole
        kept = np.isin(whole.names, [*context.holiday_names, SHARED])
        return replace(whole.only(kept), centre=0.0, limits=(-np.inf, np.inf)) if kept.any() else UNCHANGED
