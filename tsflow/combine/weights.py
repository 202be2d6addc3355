"""How much each member of an ensemble counts at each origin, from errors dated up to its cutoff."""

from collections.abc import Iterable, Mapping
from itertools import compress
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tsflow.backtest.folds import INNER
from tsflow.backtest.marginals import Marginals
from tsflow.backtest.origins import Layout
from tsflow.backtest.predictions import Predictions
from tsflow.combine.averaging import average
from tsflow.combine.counts import as_demand, intermittent_origins
from tsflow.combine.learned import LearnedLosses
from tsflow.combine.mix import best_mixes, mix_losses
from tsflow.core.arrays import Bools, Floats, Ints, window_sums
from tsflow.core.frequency import season_length
from tsflow.engine.step import Tables
from tsflow.models.ensemble import Ensemble
from tsflow.models.recipe import LEARNERS, taking_part

STATISTICAL = "statistical members"  # the name of their part in a mix


class BacktestLosses(NamedTuple):
    """`member_losses` of every shard together, and the dates that they were summed by."""

    tables: Tables
    dates: Ints


Evidence = BacktestLosses | LearnedLosses | None  # in the backtest, in the look ahead, or with fixed weights


def method_of(ensemble: Ensemble) -> str:
    return ensemble.combine or ("median" if ensemble.members else "mix")


def statistical_members(ensemble: Ensemble, labels: Iterable[str]) -> Bools:
    """The members of a mix that count together, as their trimmed mean. Each other is a part of its own."""
    return np.array([label not in (*LEARNERS, *ensemble.add) for label in labels])


def among_themselves(weights: Floats) -> Floats:
    """Some members' weights, adding up to 1. They are equal where none has any, and go unused."""
    weights = np.where(weights.any(axis=0), weights, 1.0)
    return weights / weights.sum(axis=0)


def learns_weights(ensemble: Ensemble, labels: Iterable[str]) -> bool:
    if method_of(ensemble) == "mix":
        return not statistical_members(ensemble, labels).all()
    return method_of(ensemble) in ("weighted", "best")


def member_losses(ensemble: Ensemble, by_member: Mapping[str, Tables], layout: Layout, dates: Ints) -> Tables:
    """One shard's evidence. Over shards, a table with a `series` column is stacked, any other added up."""
    members = {name: Predictions.from_tables(tables) for name, tables in by_member.items()}
    usable = _taking_part(ensemble, members, layout)
    if method_of(ensemble) == "mix":
        return _mix_evidence(ensemble, members, usable, layout, dates)
    losses = _losses_up_to(members, usable, layout, np.arange(len(layout.panel)), layout.panel.ends)
    return {"by_series": pa.table([layout.panel.names, *losses], ["series", *map(str, range(len(members)))])}


def latest_losses(members: list[str], losses: BacktestLosses) -> LearnedLosses:
    """What the whole backtest leaves for the look ahead."""
    if "mixes" in losses.tables:
        parts = losses.tables["parts"].column_names
        return LearnedLosses(members=members, mix=dict(zip(parts, _mixes(losses)[-1].tolist(), strict=True)))
    names, *columns = losses.tables["by_series"].to_pydict().values()
    by_series = dict(zip(names, map(list, zip(*columns, strict=True)), strict=True))
    return LearnedLosses(members=members, by_series=by_series)


def member_weights(
    ensemble: Ensemble, members: Mapping[str, Predictions], layout: Layout, evidence: Evidence
) -> Floats:
    """(members, origins), adding up to 1. With no errors yet, members, or a mix's parts, count equally."""
    usable, series = _taking_part(ensemble, members, layout), layout.origins.series
    if method_of(ensemble) == "mix":
        return _mix_weights(ensemble, list(members), usable, layout, evidence)
    if evidence is None:
        return usable / usable.sum(axis=0)
    if isinstance(evidence, LearnedLosses):
        names, unknown = layout.panel.names, [0.0] * len(members)
        loss = np.array([evidence.by_series.get(names[i], unknown) for i in series.tolist()]).T
    else:
        loss = _losses_up_to(members, usable, layout, series, layout.cutoffs)
    loss = np.where(usable, loss, np.inf)
    least = loss.min(axis=0)
    relative = np.divide(least, loss, out=np.ones_like(loss), where=loss > least)
    weights = relative**2 if method_of(ensemble) == "weighted" else (relative == 1).astype(np.float64)
    return weights / weights.sum(axis=0)


def _taking_part(ensemble: Ensemble, members: Mapping[str, Predictions], layout: Layout) -> Bools:
    """Among the default members, a failed fit stays out, unless all have failed."""
    origins = layout.origins
    if ensemble.members:
        return np.ones((len(members), len(origins)), bool)
    chosen = taking_part(list(members), layout.panel, origins.series, origins.start, origins.end)
    chosen[np.isin(list(members), ensemble.add)] = True
    usable = chosen & ~np.array([member.failed for member in members.values()])
    return usable | (chosen & ~usable.any(axis=0))


def _mix_evidence(
    ensemble: Ensemble, members: Mapping[str, Predictions], usable: Bools, layout: Layout, dates: Ints
) -> Tables:
    is_statistical = statistical_members(ensemble, members)
    marginals = [one.marginals for one in members.values()]
    points = np.array([one.point for one in compress(marginals, is_statistical)])
    points = average(
        "trimmed", points, among_themselves(usable[is_statistical].astype(np.float64))[:, layout.row_origin]
    )
    statistical = as_demand(
        Marginals.gaussian(points, np.zeros(points.size)), layout, intermittent_origins(layout)
    )
    medians = np.array([one.quantile(0.0) for one in (statistical, *compress(marginals, ~is_statistical))])
    medians = np.maximum(medians, layout.limits("auto")[0][layout.row_origin])
    parts = [STATISTICAL, *compress(members, ~is_statistical)]
    usable = np.vstack((usable[is_statistical].any(axis=0), usable[~is_statistical]))
    return {
        "mixes": mix_losses(medians, usable, layout, dates),
        "parts": pa.table({part: np.zeros(1) for part in parts}),
    }


def _mixes(losses: BacktestLosses) -> Floats:
    return best_mixes(losses.tables["mixes"], losses.tables["parts"].num_columns)


def _mix_weights(
    ensemble: Ensemble, labels: list[str], usable: Bools, layout: Layout, evidence: Evidence
) -> Floats:
    is_statistical = statistical_members(ensemble, labels)
    parts = [STATISTICAL, *compress(labels, ~is_statistical)]
    if isinstance(evidence, BacktestLosses):
        shares = _mixes(evidence)[np.searchsorted(evidence.dates, layout.cutoffs, "right")].T
    else:
        learned = evidence.mix if evidence else {}
        shares = np.outer([learned.get(part, 1 / len(parts)) for part in parts], np.ones(len(layout.origins)))
    # Much younger than the panel, a series is better told by the others than by its own few points.
    origins, panel = layout.origins, layout.panel
    enough = np.minimum(
        2 * max(season_length(panel.calendar.periods), 7), (layout.cutoffs - panel.starts.min() + 1) / 2
    )
    kept = np.minimum(origins.end / enough, 1.0) ** 2
    if "network" in parts:
        shares[parts.index("network")] += shares[0] * (1 - kept)
        shares[0] *= kept
    weights = usable.astype(np.float64)
    weights[is_statistical] *= shares[0] / np.maximum(usable[is_statistical].sum(axis=0), 1)
    weights[~is_statistical] *= shares[1:]
    return weights / weights.sum(axis=0)


def _losses_up_to(
    members: Mapping[str, Predictions], usable: Bools, layout: Layout, series: Ints, positions: Ints
) -> Floats:
    """(members, len(series)): the sums of each of these series' absolute errors dated up to its position."""
    # A member that cannot refilter skips some inner origins, and has a stand-in there.
    failed = np.any(np.array([member.failed for member in members.values()]) & usable, axis=0)
    skipped = (failed & (layout.origins.fold == INNER))[layout.row_origin]
    rows = np.flatnonzero(~np.isnan(layout.actual) & layout.row_in_data & ~skipped)
    span = layout.panel.calendar.times.size + 1
    dates = layout.origins.series[layout.row_origin[rows]] * span + layout.row_position[rows]
    order = np.argsort(dates, kind="stable")
    rows, dates = rows[order], dates[order]
    first, stop = (
        np.searchsorted(dates, series * span),
        np.searchsorted(dates, series * span + positions, "right"),
    )
    errors = (np.abs(member.marginals.point[rows] - layout.actual[rows]) for member in members.values())
    return np.array([window_sums(error, first, stop) for error in errors])
