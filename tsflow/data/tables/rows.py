"""A table's cells as series, times and numbers, without the rows that are not data."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from tsflow.core.arrays import Bools, Floats, Ints
from tsflow.core.calendar import moment_bounds
from tsflow.core.clock import to_local
from tsflow.core.errors import InputError
from tsflow.core.frequency import Frequency
from tsflow.core.notices import Notice
from tsflow.data.cells.dates import NO_TIME
from tsflow.data.cells.period_labels import as_local_days, as_period_starts
from tsflow.data.cells.spelling import Grain
from tsflow.data.cells.stamps import Stamps
from tsflow.data.cells.times import read_times
from tsflow.data.coded import Codes, combine
from tsflow.data.options import DatasetOptions
from tsflow.data.reading_log import ReadingLog
from tsflow.data.tables.table import LongTable, SourceRows
from tsflow.data.tables.undated import explain_undated
from tsflow.data.tables.values import read_values


@dataclass(frozen=True)
class Rows:
    """Parsed rows of data: the series and the numbers of each."""

    origin: SourceRows
    series: Codes  # an index into `names`
    names: list[str]  # sorted by id
    ids: dict[str, list[str]]  # each id column's value for each series
    columns: list[Floats]  # the target, the regressors, and any mask
    categories: dict[int, tuple[str, ...]]  # by index into `columns`: the labels that its codes stand for
    static: dict[str, np.ndarray]  # a value for each series

    def take(self, rows: Ints) -> "Rows":
        columns = [column[rows] for column in self.columns]
        return replace(self, origin=self.origin.take(rows), series=self.series[rows], columns=columns)


def read_rows(
    table: LongTable, options: DatasetOptions, log: ReadingLog
) -> tuple[Rows, Stamps, list[int | None]]:
    """Also the times at which `start` and `end` cut the data, where they did."""
    stamps = read_times(table.time, table.time_name, options.date_format)
    log.settled["date_format"] = options.date_format or stamps.date_format
    if options.timezone and stamps.offsets is not None:
        instants = np.where(stamps.ticks == NO_TIME, NO_TIME, stamps.ticks - stamps.offsets)
        local = to_local(instants, options.timezone)
        stamps = replace(stamps, ticks=local, offsets=local - instants)
    elif options.timezone != "UTC":
        stamps = as_local_days(stamps, log)
    stamps = as_period_starts(stamps, table.time_name, log)
    kept = stamps.ticks != NO_TIME
    if not kept.all():
        explain_undated(table, kept, options, log)
    if stamps.grains is not None:
        kept &= _one_grain(stamps.grains, kept, options, log)
    late, cuts = _window(stamps, kept, options)
    if not options.regressors:
        kept &= ~late
    if not kept.all():
        rows = np.flatnonzero(kept)
        table, stamps, late = table.take(rows), stamps.take(rows), late[rows]
    series, names, ids = _series(table)
    columns, categories, static = read_values(table, series, names, stamps.ticks, options, log)
    columns[0][late] = np.nan  # the regressors of these rows still serve as future values
    return Rows(table.origin, series, names, ids, columns, categories, static), stamps, cuts


def _series(table: LongTable) -> tuple[Codes, list[str], dict[str, list[str]]]:
    if not table.ids:
        return np.zeros(len(table.time), np.int32), [table.numbers[0][0]], {}
    codes, labels = combine([column.pruned() for column in table.ids.values()])
    names = labels[0] if len(labels) == 1 else ["/".join(parts) for parts in zip(*labels, strict=True)]
    if len(labels) > 1 and len(set(names)) < len(names):
        name = Counter(names).most_common(1)[0][0]
        first, second = [index for index, other in enumerate(names) if other == name][:2]
        spelled = [" + ".join(repr(column[index]) for column in labels) for index in (first, second)]
        raise InputError(
            f"the ids {spelled[0]} and {spelled[1]} would both be named {name!r}.",
            "Replace the '/' in one of them.",
            key="dataset.id",
            where=table.origin.locate(int(np.argmax(codes == second))),
        )
    return codes, names, dict(zip(table.ids, labels, strict=True))


def _one_grain(grains: Ints, dated: Bools, options: DatasetOptions, log: ReadingLog) -> Bools:
    """Statistical offices stack yearly, quarterly and monthly blocks in one column. One is read."""
    counts = np.bincount(grains[dated], minlength=len(Grain))
    grain = int(counts.argmax())
    if step := Frequency.parse(options.frequency or ""):
        asked = Grain.YEAR if step.months >= 12 else Grain.QUARTER if step.months >= 3 else Grain.FINE
        grain = asked if counts[asked] else grain
    kinds = ("monthly or finer", "quarterly", "yearly")
    others = [
        f"{count:,} {kind}"
        for kind, count in zip(kinds, counts, strict=True)
        if count and kind != kinds[grain]
    ]
    if others:
        notice = Notice(
            "mixed_frequencies",
            "Read the {read} times and left out {others} ones; dataset.frequency chooses among them.",
            read=kinds[grain],
            others=" and ".join(others),
        )
        if options.frequency:
            log.notes.append(str(notice))
        else:
            log.warnings.append(notice)
    return grains == grain


def _window(stamps: Stamps, kept: Bools, options: DatasetOptions) -> tuple[Bools, list[int | None]]:
    """Takes the rows before `start` out of `kept`, and returns those after `end`."""
    outside, cuts = [], list[int | None]()
    for edge, (key, moment) in enumerate((("start", options.start), ("end", options.end))):
        beyond, limit = np.zeros(kept.size, bool), 0
        if moment is not None:
            try:
                limit = moment_bounds(moment, stamps.steps)[edge]
            except InputError as error:
                raise InputError(error.problem, error.repair, key=f"dataset.{key}") from None
            beyond = kept & (stamps.ticks >= limit if edge else stamps.ticks < limit)
            if (beyond == kept).all():
                problem = f"no row is left {'up to' if edge else 'from'} {moment}."
                raise InputError(problem, "Move it to a time that the data covers.", key=f"dataset.{key}")
            kept &= ~beyond | bool(edge)
        outside.append(beyond)
        cuts.append(limit if beyond.any() else None)
    return outside[1], cuts
