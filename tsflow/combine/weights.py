"""How much each member of an ensemble counts at each origin, from errors dated up to its cutoff."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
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
# A series' own errors tilt the panel's mix. So many points at which its parts erred alike keep a few from
# deciding. Chosen on 17 development panels, where the tilt gained up to 1.7%, and 0.2% in the mean.
EVEN_POINTS = 6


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
    parts, panel = Parts(ensemble, members, layout), layout.panel
    losses = parts.losses_up_to(np.arange(len(panel)), panel.ends)
    tables = {"by_series": pa.table([panel.names, *losses], ["series", *map(str, range(len(losses)))])}
    if parts.is_mix:
        tables["mixes"] = mix_losses(parts.points, parts.usable, layout, dates)
        tables["parts"] = pa.table({name: np.zeros(1) for name in parts.names})
    return tables


def latest_losses(members: list[str], losses: BacktestLosses) -> LearnedLosses:
    """What the whole backtest leaves for the look ahead."""
    names, *columns = losses.tables["by_series"].to_pydict().values()
    by_series, mix = dict(zip(names, map(list, zip(*columns, strict=True)), strict=True)), {}
    if "mixes" in losses.tables:
        mix = dict(zip(losses.tables["parts"].column_names, _mixes(losses)[-1].tolist(), strict=True))
    return LearnedLosses(members=members, mix=mix, by_series=by_series)


def member_weights(
    ensemble: Ensemble, members: Mapping[str, Predictions], layout: Layout, evidence: Evidence
) -> Floats:
    """(members, origins), adding up to 1. With no errors yet, members, or a mix's parts, count equally."""
    parts = Parts(ensemble, members, layout)
    losses = np.where(parts.usable, _own_losses(parts, evidence), np.inf)
    least = losses.min(axis=0)
    relative = np.divide(least, losses, out=np.ones_like(losses), where=losses > least)
    weights = relative == 1 if method_of(ensemble) == "best" else relative**2
    if parts.is_mix:
        weights = parts.for_members(_help_the_young(weights * _pooled_shares(parts, evidence), parts))
    return weights / weights.sum(axis=0)


@dataclass(frozen=True)
class Parts:
    """What gets a weight from earlier errors: each member, but in a mix the statistical ones together."""

    ensemble: Ensemble
    members: Mapping[str, Predictions]
    layout: Layout

    @property
    def is_mix(self) -> bool:
        return method_of(self.ensemble) == "mix"

    @cached_property
    def _is_grouped(self) -> Bools:
        return statistical_members(self.ensemble, self.members) & self.is_mix

    @property
    def names(self) -> list[str]:
        return [STATISTICAL] * self.is_mix + list(compress(self.members, ~self._is_grouped))

    @cached_property
    def _failed(self) -> Bools:
        return np.array([member.failed for member in self.members.values()])

    @cached_property
    def _taking_part(self) -> Bools:
        """(members, origins). Among the default members, a failed fit stays out, unless all have failed."""
        origins, labels = self.layout.origins, list(self.members)
        if self.ensemble.members:
            return np.ones_like(self._failed)
        chosen = taking_part(labels, self.layout.panel, origins.series, origins.start, origins.end)
        chosen[np.isin(labels, self.ensemble.add)] = True
        usable = chosen & ~self._failed
        return usable | (chosen & ~usable.any(axis=0))

    @cached_property
    def usable(self) -> Bools:
        """(parts, origins)."""
        members, is_grouped = self._taking_part, self._is_grouped
        return np.vstack((members[is_grouped].any(axis=0), members[~is_grouped])) if self.is_mix else members

    @cached_property
    def points(self) -> Floats:
        """(parts, rows): what each part is judged by. In a mix, that is its median."""
        marginals, layout = [member.marginals for member in self.members.values()], self.layout
        points = np.array([one.point for one in marginals])
        if not self.is_mix:
            return points
        weights = among_themselves(self._taking_part[self._is_grouped].astype(np.float64))
        points = average("trimmed", points[self._is_grouped], weights[:, layout.row_origin])
        statistical = Marginals.gaussian(points, np.zeros(points.size))
        statistical = as_demand(statistical, layout, intermittent_origins(layout))
        medians = [one.quantile(0.0) for one in (statistical, *compress(marginals, ~self._is_grouped))]
        return np.maximum(medians, layout.limits("auto")[0][layout.row_origin])

    def losses_up_to(self, series: Ints, positions: Ints) -> Floats:
        """(parts, len(series)): each of these series' absolute errors, summed up to its position."""
        layout = self.layout
        # A member that cannot refilter skips some inner origins, and has a stand-in there.
        skipped = (self._failed & self._taking_part).any(axis=0) & (layout.origins.fold == INNER)
        if self.is_mix:
            skipped |= ~self.usable.all(axis=0)
        rows = np.flatnonzero(~np.isnan(layout.actual) & layout.row_in_data & ~skipped[layout.row_origin])
        span = layout.panel.calendar.times.size + 1
        dates = layout.origins.series[layout.row_origin[rows]] * span + layout.row_position[rows]
        order = np.argsort(dates, kind="stable")
        rows, dates = rows[order], dates[order]
        first = np.searchsorted(dates, series * span)
        stop = np.searchsorted(dates, series * span + positions, "right")
        errors = np.abs(self.points[:, rows] - layout.actual[rows])
        sums = np.array([window_sums(error, first, stop) for error in errors])
        if self.is_mix:
            sums += EVEN_POINTS * sums.mean(axis=0) / np.maximum(stop - first, 1)
        return sums

    def for_members(self, shares: Floats) -> Floats:
        """(members, origins), from a mix's (parts, origins). The statistical members share theirs equally."""
        weights, is_grouped = self._taking_part.astype(np.float64), self._is_grouped
        weights[is_grouped] *= shares[0] / np.maximum(weights[is_grouped].sum(axis=0), 1)
        weights[~is_grouped] *= shares[1:]
        return weights


def _own_losses(parts: Parts, evidence: Evidence) -> Floats:
    """(parts, origins): what each origin's series had lost by its cutoff; 0 where nothing is known."""
    layout, names = parts.layout, parts.layout.panel.names
    if isinstance(evidence, BacktestLosses):
        return parts.losses_up_to(layout.origins.series, layout.cutoffs)
    losses = np.zeros((len(names), len(parts.names)))
    if evidence and list(evidence.mix or evidence.members) == parts.names:
        for series, name in enumerate(names):
            losses[series] = evidence.by_series.get(name, 0.0)
    return losses[layout.origins.series].T


def _mixes(losses: BacktestLosses) -> Floats:
    return best_mixes(losses.tables["mixes"], losses.tables["parts"].num_columns)


def _pooled_shares(parts: Parts, evidence: Evidence) -> Floats:
    """(parts, origins or 1): the mix that would have served the whole panel best."""
    if isinstance(evidence, BacktestLosses):
        return _mixes(evidence)[np.searchsorted(evidence.dates, parts.layout.cutoffs, "right")].T
    learned = evidence.mix if evidence else {}
    return np.array([[learned.get(name, 1 / len(parts.names))] for name in parts.names])


def _help_the_young(shares: Floats, parts: Parts) -> Floats:
    """Much younger than the panel, a series is better told by the others than by its own few points."""
    if "network" in parts.names:
        layout, panel = parts.layout, parts.layout.panel
        two_seasons = 2 * max(season_length(panel.calendar.periods), 7)
        enough = np.minimum(two_seasons, (layout.cutoffs - panel.starts.min() + 1) / 2)
        kept = np.minimum(layout.origins.end / enough, 1.0) ** 2
        shares[parts.names.index("network")] += shares[0] * (1 - kept)
        shares[0] *= kept
    return shares
