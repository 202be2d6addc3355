"""Remembers costly fits, since each member of an ensemble asks for the same one."""

from collections.abc import Callable
from functools import lru_cache

from tsflow.core.arrays import Floats
from tsflow.core.context import Context
from tsflow.engine.step import digest
from tsflow.transforms.base import FittedTransform

_MOST_FITS = 16_384  # all the folds of a shard, at a few kilobytes each


def remembered(
    fit: Callable[[Floats, Context], FittedTransform], y: Floats, context: Context, *inputs: object
) -> FittedTransform:
    """`fit(y, context)`, a small object. Of the context it reads only the training calendar and `inputs`."""
    key = digest(y, context.times[: y.size], (context.periods, context.unit, context.has_true_zero), *inputs)
    if not (slot := _slot(fit, key)):
        slot.append(fit(y, context))
    return slot[0]


@lru_cache(maxsize=_MOST_FITS)
def _slot(fit: object, key: str) -> list[FittedTransform]:
    return []
