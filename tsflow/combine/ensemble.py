"""An ensemble's predictions from its members'."""

from collections.abc import Mapping, Sequence
from itertools import compress

import numpy as np
import pyarrow as pa

from tsflow.backtest.marginals import KNOTS, Marginals
from tsflow.backtest.origins import Layout
from tsflow.backtest.predictions import FITS, Predictions, list_column, to_json
from tsflow.combine.weights import Evidence, member_weights, method_of
from tsflow.core.arrays import Bools, Floats, Ints, offsets_of, ranges
from tsflow.engine.step import Tables
from tsflow.models.ensemble import Ensemble

ROWS_AT_ONCE = 16_384  # bounds the memory that the members' quantiles take


def combine(
    ensemble: Ensemble, by_member: Mapping[str, Tables], layout: Layout, evidence: Evidence
) -> Tables:
    members = {name: Predictions.from_tables(tables) for name, tables in by_member.items()}
    method, weights = method_of(ensemble), member_weights(ensemble, members, layout, evidence)
    marginals = [member.marginals for member in members.values()]
    combined = _combine_marginals(method, marginals, weights[:, layout.row_origin])
    return Predictions(_fits(method, members, weights), combined).to_tables()


def _average(method: str, values: Floats, weights: Floats) -> Floats:
    """Over the first axis. The second is the one that `weights` vary along."""
    weights = weights.reshape(weights.shape + (1,) * (values.ndim - 2))
    used = weights > 0
    count = used.sum(axis=0)
    if method == "median":
        ordered = np.sort(np.where(used, values, np.inf), axis=0)
        lower, upper = (
            np.take_along_axis(ordered, rank[None], 0)[0] for rank in ((count - 1) // 2, count // 2)
        )
        return (lower + upper) / 2
    if method != "trimmed":
        return (np.where(used, values, 0.0) * weights).sum(axis=0)
    # Each value joins the sum only once it is known not to be an extreme, which may be huge.
    lowest, highest = np.full(values.shape[1:], np.inf), np.full(values.shape[1:], -np.inf)
    total, earlier = np.zeros(values.shape[1:]), np.zeros_like(count)
    for member, takes_part in zip(values, used, strict=True):
        np.add(
            total,
            np.minimum(np.maximum(member, lowest), highest),
            out=total,
            where=takes_part & (earlier >= 2),
        )
        np.minimum(lowest, member, out=lowest, where=takes_part)
        np.maximum(highest, member, out=highest, where=takes_part)
        earlier += takes_part
    return np.where(count > 2, total / np.maximum(count - 2, 1), (lowest + highest) / 2)


def _combine_marginals(method: str, members: Sequence[Marginals], weights: Floats) -> Marginals:
    in_use: Bools = np.any(weights > 0, axis=1) | (not weights.size)
    members, weights = list(compress(members, in_use)), weights[in_use]
    point = _average(method, np.array([member.point for member in members]), weights)
    # A mean of Gaussian quantiles is Gaussian; anything else needs the grid.
    has_grid = np.any(np.array([member.has_grid for member in members]) & (weights > 0), axis=0)
    has_grid |= method in ("median", "trimmed")
    rows, grids = np.flatnonzero(has_grid), [np.empty((0, KNOTS.size))]
    for first in range(0, rows.size, ROWS_AT_ONCE):
        some = rows[first : first + ROWS_AT_ONCE]
        quantiles = np.array([member.take(some).at_knots() for member in members])
        grids.append(_average(method, quantiles, weights[:, some]))
    sd = _average("mean", np.array([member.sd for member in members]), weights)
    return Marginals(point, np.where(has_grid, np.nan, sd), has_grid, np.concatenate(grids))


def _fits(method: str, members: Mapping[str, Predictions], weights: Floats) -> pa.Table:
    labels, count = list(members), weights.shape[1]
    distinct, which = np.unique(weights.T, axis=0, return_inverse=True)
    used = [
        {label: share for label, share in zip(labels, row, strict=True) if share} for row in distinct.tolist()
    ]
    failed = np.array([member.failed for member in members.values()]) & (weights > 0)
    messages: list[str | None] = [None] * count
    for member, origin in zip(*np.nonzero(failed), strict=True):
        messages[origin] = f"member {labels[member]}: {members[labels[member]].fits['message'][origin]}"
    columns = {
        "status": np.where(failed.any(axis=0), "failed", "ok"),
        "spec": pa.array(
            [
                f"{'trimmed mean' if method == 'trimmed' else method} of {', '.join(shares)}"
                for shares in used
            ],
            pa.string(),
        ).take(which),
        "params": pa.array([to_json(shares) for shares in used], pa.string()).take(which),
        "message": messages,
        "seconds": sum(member.fits["seconds"].to_numpy() for member in members.values()),
        "fitted": list_column(*_fitted(method, list(members.values()), weights)),
    }
    return pa.table([columns.get(field.name, pa.nulls(count, field.type)) for field in FITS], schema=FITS)


def _fitted(method: str, members: Sequence[Predictions], weights: Floats) -> tuple[Floats, Ints]:
    """As far back as every member in use has one-step predictions."""
    lengths = np.array([member.fitted[1] for member in members])
    common = np.where(weights > 0, lengths, lengths.max(axis=0)).min(axis=0)
    aligned = []
    for member in members:
        values, own = member.fitted
        index = ranges(offsets_of(own)[1:] - common, common)
        aligned.append(np.append(values, np.nan)[np.maximum(index, -1)])
    values, shares = np.array(aligned), np.repeat(weights, common, axis=1)
    return np.where(
        (np.isnan(values) & (shares > 0)).any(axis=0), np.nan, _average(method, values, shares)
    ), common
