"""Remembers costly fits, since each member of an ensemble asks for the same one."""

from collections.abc import Callable
from functools import lru_cache

from tsflow.core.arrays import Floats
from tsflow.core.context import Context
from tsflow.engine.step import digest
from tsflow.transforms.base import FittedTransform

_MOST_FITS = 16_384  # all the folds of a shard, at a few kilobytes each


def remembered(
    fit: Callable[[Floats, Context], FittedTransform], y: Floats, context: Context
) -> FittedTransform:
    """`fit(y, context)`, for a function that reads only the training rows and returns a small object."""
    n, holidays = y.size, context.holidays
    names = context.regressor_names, context.holiday_names, context.sources
    key = digest(
        y, context.times[:n], context.regressors[:n], None if holidays is None else holidays[:n],
        (context.periods, context.unit, context.has_true_zero, names),
    )  # fmt: skip
    if not (slot := _slot(fit, key)):
        slot.append(fit(y, context))
    return slot[0]


@lru_cache(maxsize=_MOST_FITS)
def _slot(fit: object, key: str) -> list[FittedTransform]:
    return []
