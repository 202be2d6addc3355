"""Averages of members' values and distributions."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from tsflow.backtest.marginals import KNOTS, Marginals
from tsflow.core.arrays import Bools, Floats

ROWS_AT_ONCE = 2048  # keeps the members' quantiles in the processor's cache


def average(method: str, values: Floats, weights: Floats) -> Floats:
    """Over the first axis. The second is the one that `weights` vary along."""
    weights = weights.reshape(weights.shape + (1,) * (values.ndim - 2))
    used = weights > 0
    count = used.sum(axis=0)
    if method == "median":
        ordered = np.sort(np.where(used, values, np.inf), axis=0)
        middle = np.take_along_axis(ordered, np.array([(count - 1) // 2, count // 2]), 0)
        return (middle[0] + middle[1]) / 2
    if method != "trimmed":
        return (np.where(used, values, 0.0) * weights).sum(axis=0)
    # Each value joins the sum only once it is known not to be an extreme, which may be huge.
    lowest, highest = np.full(values.shape[1:], np.inf), np.full(values.shape[1:], -np.inf)
    total, earlier = np.zeros(values.shape[1:]), np.zeros_like(count)
    for member, takes_part in zip(values, used, strict=True):
        inner = np.minimum(np.maximum(member, lowest), highest)
        np.add(total, inner, out=total, where=takes_part & (earlier >= 2))
        np.minimum(lowest, member, out=lowest, where=takes_part)
        np.maximum(highest, member, out=highest, where=takes_part)
        earlier += takes_part
    return np.where(count > 2, total / np.maximum(count - 2, 1), (lowest + highest) / 2)


def average_marginals(method: str, members: Sequence[Marginals], weights: Floats) -> Marginals:
    in_use: Bools = np.any(weights > 0, axis=1) | (not weights.size)
    members, weights = list(compress(members, in_use)), weights[in_use]
    point = average(method, np.array([member.point for member in members]), weights)
    # A mean of Gaussian quantiles is Gaussian; anything else needs the grid.
    has_grid = np.any(np.array([member.has_grid for member in members]) & (weights > 0), axis=0)
    has_grid |= method in ("median", "trimmed")
    rows, grids = np.flatnonzero(has_grid), [np.empty((0, KNOTS.size))]
    for first in range(0, rows.size, ROWS_AT_ONCE):
        some = rows[first : first + ROWS_AT_ONCE]
        quantiles = np.array([member.take(some).at_knots() for member in members])
        grids.append(average(method, quantiles, weights[:, some]))
    sd = average("mean", np.array([member.sd for member in members]), weights)
    return Marginals(point, np.where(has_grid, np.nan, sd), has_grid, np.concatenate(grids))
