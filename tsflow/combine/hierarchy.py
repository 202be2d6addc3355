"""Adds a hierarchy's aggregates to a panel."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tsflow.backtest.life import has_ended
from tsflow.backtest.options import HierarchyOptions
from tsflow.combine.holes import estimate_gaps, until_the_end
from tsflow.core.arrays import Bools, Floats, Ints, offsets_of
from tsflow.core.errors import InputError, find_name
from tsflow.core.panel import Panel

TOTAL = "Total"


@dataclass(frozen=True)
class Hierarchy:
    """Which series are sums of which, and how their forecasts are reconciled."""

    method: str
    levels: list[str]  # from the total down to the series of the data
    level: Ints  # for each series
    parents: Ints  # (series, levels - 1): the aggregates that a bottom series is part of; -1 for an aggregate

    @property
    def is_bottom(self) -> Bools:
        return self.parents[:, 0] >= 0

    def of_totals(self, flags: Bools) -> Bools:
        """From flags of the data's series, those of all: a total has it if all of its members do."""
        lacking = np.bincount(self.parents[self.is_bottom][~flags].ravel(), minlength=self.level.size)
        return np.concatenate((lacking[~self.is_bottom] == 0, flags))


def add_aggregates(
    panel: Panel, options: HierarchyOptions, ended: Bools | None = None
) -> tuple[Panel, Hierarchy]:
    """The aggregates, then the series. A total has a gap wherever a member has one, or is late."""
    ids = panel.ids
    levels = _levels(ids, options)
    members = until_the_end(panel, ~(has_ended(panel, 0) if ended is None else ended))
    parts, parents = [], []
    keys: list[tuple[tuple[str, ...], tuple[str, ...]]] = []  # each aggregate's id columns, and their values
    for columns in levels:
        labels = list(zip(*(ids[column] for column in columns), strict=True)) or [()] * len(panel)
        number = {key: i for i, key in enumerate(sorted(set(labels)))}
        groups = np.array([number[key] for key in labels])
        parents.append(groups + len(keys))
        parts.append(_sums(members, groups))
        keys += [(columns, key) for key in number]
    parts.append(panel)
    joined: dict[str, Any] = {
        name: np.concatenate([getattr(part, name) for part in parts])
        for name in ("values", "starts", "regressors", "future", "past")
    }
    offsets = offsets_of(np.concatenate([part.lengths for part in parts]))
    if panel.mask is not None:
        joined["mask"] = np.concatenate([part.mask for part in parts if part.mask is not None])
    joined["ids"] = {
        column: [dict(zip(*key, strict=True)).get(column, "") for key in keys] + labels
        for column, labels in ids.items()
    }
    joined["static"] = {name: np.concatenate([part.static[name] for part in parts]) for name in panel.static}
    hierarchy = Hierarchy(
        options.method,
        ["/".join(columns) or "total" for columns in [*levels, tuple(ids)]],
        np.repeat(np.arange(len(parts)), [part.starts.size for part in parts]),
        np.vstack((np.full((len(keys), len(levels)), -1), np.column_stack(parents))),
    )
    return replace(panel, names=_names(keys, panel.names) + panel.names, offsets=offsets, **joined), hierarchy


def with_estimated_totals(training: Panel, hierarchy: Hierarchy, ended: Bools) -> Panel:
    """Fills the totals' gaps with sums in which the missing members are estimated, and marks those."""
    bottom = np.flatnonzero(hierarchy.is_bottom)
    members = until_the_end(training.take(bottom), ~ended[bottom])
    if not np.isnan(members.values).any():
        return training
    estimates, sums, positions = estimate_gaps(members), np.zeros(training.values.size), members.positions
    for parents in hierarchy.parents[bottom].T:
        rows = np.repeat(training.offsets[parents] - training.starts[parents], members.lengths) + positions
        sums += np.bincount(rows, estimates, sums.size)
    is_estimated = np.isnan(training.values) & np.repeat(~hierarchy.is_bottom, training.lengths)
    unscored = is_estimated if training.mask is None else is_estimated | training.mask
    return replace(training, values=np.where(is_estimated, sums, training.values), mask=unscored)


def _levels(ids: Mapping[str, Sequence[str]], options: HierarchyOptions) -> list[tuple[str, ...]]:
    if not ids:
        raise InputError(
            "the data is one series.", "Name the columns that split it in dataset.id.", key="hierarchy"
        )
    names = list(ids)
    levels: dict[frozenset[str], tuple[str, ...]] = {frozenset(): ()}
    for level in options.levels:
        columns = tuple(
            names[find_name(one, names, f"{one!r} is not in dataset.id.", "hierarchy.levels")]
            for one in level
        )
        levels.setdefault(frozenset(columns), columns)
    return [columns for distinct, columns in levels.items() if len(distinct) < len(ids)]


def _names(keys: Sequence[tuple[tuple[str, ...], tuple[str, ...]]], bottom: Sequence[str]) -> list[str]:
    """Ids joined as the series' are, with their columns' names where two would read the same."""
    plain = ["/".join(key) if columns else TOTAL for columns, key in keys]
    uses = Counter([*plain, *bottom])
    return [
        name
        if uses[name] == 1
        else "/".join(map("=".join, zip(columns, key, strict=True))) or f"{TOTAL} (all)"
        for name, (columns, key) in zip(plain, keys, strict=True)
    ]


def _sums(panel: Panel, groups: Ints) -> Panel:
    """Values are summed and regressors averaged; a text regressor takes its commonest value."""
    count = int(groups.max()) + 1
    starts, stops = np.full(count, np.iinfo(np.int64).max), np.zeros(count, np.int64)
    np.minimum.at(starts, groups, panel.starts)
    np.maximum.at(stops, groups, panel.ends)
    offsets = offsets_of(stops - starts)
    rows = np.repeat(offsets[groups] - starts[groups], panel.lengths) + panel.positions
    size = int(offsets[-1])
    values: Any = np.bincount(rows, panel.values, size)  # 0 between one member's end and the next's start
    reaches_end = panel.ends == stops[groups]

    def known(columns: Floats, names: Sequence[str], rows: Ints, size: int) -> Floats:
        means = _means(columns, rows, size)
        for column in np.flatnonzero([name in panel.categories for name in names]).tolist():
            codes = np.arange(len(panel.categories[names[column]]))
            own = columns[..., column, None]
            is_code = np.where(np.isnan(own), np.nan, own == codes)
            commonest = np.nan_to_num(_means(is_code, rows, size)).argmax(axis=-1)
            means[..., column] = np.where(np.isnan(means[..., column]), np.nan, commonest)
        return means

    return replace(
        panel,
        values=values,
        offsets=offsets,
        starts=starts,
        regressors=known(panel.regressors, panel.regressor_names, rows, size),
        future=known(panel.future[reaches_end], panel.regressor_names, groups[reaches_end], count),
        past=known(panel.past, panel.past_names, rows, size),
        static={name: _shared(values, groups) for name, values in panel.static.items()},
        mask=None if panel.mask is None else np.bincount(rows, panel.mask, size) > 0,
    )


def _shared(values: np.ndarray, groups: Ints) -> np.ndarray:
    """Each group's value where all of its members have the same, and otherwise none."""
    first = values[np.unique(groups, return_index=True)[1]]
    is_mixed = np.bincount(groups, values != first[groups]) > 0
    return np.where(is_mixed, "" if values.dtype == object else np.nan, first)


def _means(values: Floats, groups: Ints, count: int) -> Floats:
    sums, known = np.zeros((count, *values.shape[1:])), np.zeros((count, *values.shape[1:]))
    np.add.at(sums, groups, np.nan_to_num(values))
    np.add.at(known, groups, ~np.isnan(values))
    return np.divide(sums, known, out=np.full_like(sums, np.nan), where=known > 0)
