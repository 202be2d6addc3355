"""How much each member of an ensemble counts at each origin, from errors dated up to its cutoff."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tsflow.backtest.folds import INNER
from tsflow.backtest.origins import Layout
from tsflow.backtest.predictions import Predictions
from tsflow.combine.learned import LearnedLosses
from tsflow.core.arrays import Bools, Floats, Ints, window_sums
from tsflow.engine.step import Tables
from tsflow.models.ensemble import Ensemble
from tsflow.models.recipe import taking_part


class BacktestLosses(NamedTuple):
    """`member_losses` of every shard together, and the dates that they were summed by."""

    tables: Tables
    dates: Ints


Evidence = BacktestLosses | LearnedLosses | None  # in the backtest, in the look ahead, or with fixed weights


def method_of(ensemble: Ensemble) -> str:
    return ensemble.combine or ("median" if ensemble.members else "trimmed")


def learns_weights(ensemble: Ensemble) -> bool:
    return method_of(ensemble) in ("weighted", "best")


def member_losses(ensemble: Ensemble, by_member: Mapping[str, Tables], layout: Layout, dates: Ints) -> Tables:
    """One shard's evidence. Over shards, a table with a `series` column is stacked, any other added up."""
    members = {name: Predictions.from_tables(tables) for name, tables in by_member.items()}
    series = np.arange(len(layout.panel))
    losses = _losses_up_to(
        members, _taking_part(ensemble, members, layout), layout, series, layout.panel.ends
    )
    return {"by_series": pa.table([layout.panel.names, *losses], ["series", *map(str, range(len(members)))])}


def latest_losses(members: list[str], losses: BacktestLosses) -> LearnedLosses:
    """What the whole backtest leaves for the look ahead."""
    names, *columns = losses.tables["by_series"].to_pydict().values()
    by_series = dict(zip(names, map(list, zip(*columns, strict=True)), strict=True))
    return LearnedLosses(members=members, by_series=by_series)


def member_weights(
    ensemble: Ensemble, members: Mapping[str, Predictions], layout: Layout, evidence: Evidence
) -> Floats:
    """(members, origins), adding up to 1. With no errors yet, members count equally."""
    usable, series = _taking_part(ensemble, members, layout), layout.origins.series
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
    panel, origins = layout.panel, layout.origins
    if ensemble.members:
        return np.ones((len(members), len(origins)), bool)
    first = panel.offsets[origins.series]
    return taking_part(
        list(members), panel.values, first + origins.start, first + origins.end, panel.calendar
    )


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
