"""An ensemble's predictions from its members'."""

from collections.abc import Mapping, Sequence
from itertools import compress

import numpy as np
import pyarrow as pa

from tsflow.backtest.marginals import Marginals
from tsflow.backtest.origins import Layout
from tsflow.backtest.predictions import Predictions, fits_table, list_column, to_json
from tsflow.combine.averaging import average, average_marginals
from tsflow.combine.counts import as_demand, intermittent_origins, with_whole_medians
from tsflow.combine.weights import Evidence, among_themselves, member_weights, method_of, statistical_members
from tsflow.core.arrays import Bools, Floats, Ints, offsets_of, ranges
from tsflow.engine.step import Tables
from tsflow.models.ensemble import Ensemble


def combine(
    ensemble: Ensemble, by_member: Mapping[str, Tables], layout: Layout, evidence: Evidence
) -> Tables:
    members = {name: Predictions.from_tables(tables) for name, tables in by_member.items()}
    method, weights = method_of(ensemble), member_weights(ensemble, members, layout, evidence)
    marginals = [member.marginals for member in members.values()]
    by_row = weights[:, layout.row_origin]
    if method == "mix":
        combined = _mix(marginals, by_row, statistical_members(ensemble, members), layout)
    else:
        combined = average_marginals(method, marginals, by_row)
    return Predictions(_fits(ensemble, members, weights), combined).to_tables()


def combine_points(ensemble: Ensemble, labels: Sequence[str], points: Floats, weights: Floats) -> Floats:
    """From the members' points, and their `member_weights` for each. Both are (members, points)."""
    if (method := method_of(ensemble)) != "mix":
        return average(method, points, weights)
    is_statistical = statistical_members(ensemble, labels)
    statistical = average("trimmed", points[is_statistical], among_themselves(weights[is_statistical]))
    return average(
        "mean", np.array([statistical, *points[~is_statistical]]), _part_weights(weights, is_statistical)
    )


def _part_weights(weights: Floats, is_statistical: Bools) -> Floats:
    return np.vstack((weights[is_statistical].sum(axis=0), weights[~is_statistical]))


def _mix(members: Sequence[Marginals], weights: Floats, is_statistical: Bools, layout: Layout) -> Marginals:
    mixed = average_marginals(
        "trimmed", list(compress(members, is_statistical)), among_themselves(weights[is_statistical])
    )
    mixed = as_demand(mixed, layout, intermittent_origins(layout))
    if others := list(compress(members, ~is_statistical)):
        mixed = average_marginals("mean", [mixed, *others], _part_weights(weights, is_statistical))
    return with_whole_medians(mixed, layout)


def _spec(ensemble: Ensemble, shares: dict[str, float]) -> str:
    method, labels = method_of(ensemble), list(shares)
    if method not in ("mix", "trimmed"):
        return f"{method} of {', '.join(labels)}"
    is_trimmed = statistical_members(ensemble, labels) | (method == "trimmed")
    own = [f"{shares[label]:.0%} {label}" for label in compress(labels, ~is_trimmed)]
    rest = sum(compress(shares.values(), is_trimmed))
    trimmed = "trimmed mean of " * (is_trimmed.sum() > 1).item() + ", ".join(compress(labels, is_trimmed))
    return " + ".join(own + [f"{rest:.0%} {trimmed}"] * bool(rest)) if own else trimmed


def _fits(ensemble: Ensemble, members: Mapping[str, Predictions], weights: Floats) -> pa.Table:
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
        "spec": pa.array([_spec(ensemble, shares) for shares in used], pa.string()).take(which),
        "params": pa.array([to_json(shares) for shares in used], pa.string()).take(which),
        "message": messages,
        "seconds": sum(member.fits["seconds"].to_numpy() for member in members.values()),
        "fitted": list_column(*_fitted(ensemble, members, weights)),
    }
    return fits_table(count, **columns)


def _fitted(ensemble: Ensemble, members: Mapping[str, Predictions], weights: Floats) -> tuple[Floats, Ints]:
    """As far back as every member in use has one-step predictions. A mix goes by its statistical members."""
    if method_of(ensemble) == "mix":
        is_statistical, weights = statistical_members(ensemble, members), weights.copy()
        weights[is_statistical], weights[~is_statistical] = among_themselves(weights[is_statistical]), 0.0
    lengths = np.array([member.fitted[1] for member in members.values()])
    common = np.where(weights > 0, lengths, lengths.max(axis=0)).min(axis=0)
    aligned = []
    for member in members.values():
        values, own = member.fitted
        index = ranges(offsets_of(own)[1:] - common, common)
        aligned.append(np.append(values, np.nan)[np.maximum(index, -1)])
    values, shares = np.array(aligned), np.repeat(weights, common, axis=1)
    is_lacking = (np.isnan(values) & (shares > 0)).any(axis=0)
    return np.where(is_lacking, np.nan, combine_points(ensemble, list(members), values, shares)), common
