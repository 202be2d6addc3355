"""A table's cells as series, times and numbers, without the rows that are not data."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tsflow.core.arrays import Bools, Floats, Ints
from tsflow.core.calendar import moment_bounds
from tsflow.core.clock import to_local
from tsflow.core.errors import InputError
from tsflow.core.notices import Notice
from tsflow.data.cells.categories import Categories
from tsflow.data.cells.dates import NO_TIME
from tsflow.data.cells.period_labels import as_local_days, as_period_starts
from tsflow.data.cells.spelling import Grain
from tsflow.data.cells.stamps import Stamps
from tsflow.data.cells.times import read_times
from tsflow.data.coded import Codes, combine
from tsflow.data.options import DatasetOptions
from tsflow.data.reading_log import ReadingLog
from tsflow.data.sources.source import TableSource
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
    categories: Categories
    static: dict[str, np.ndarray]  # a value for each series
    cuts: tuple[int | None, int | None]  # the times at which `start` and `end` left rows out, if they did

    @property
    def source(self) -> TableSource:
        return self.origin.source

    @property
    def target(self) -> Floats:
        return self.columns[0]

    def valued(self) -> Bools:
        """The rows that have a target value."""
        return ~np.isnan(self.target)

    def lines(self) -> Ints:
        """Each row's index in the source."""
        return self.origin.of(np.arange(self.series.size))

    def locate(self, row: int) -> str:
        return self.origin.locate(row)

    def of_series(self, row: int) -> str:
        """Words that name a row's series in a message, where there are ids."""
        return f" of series {self.names[self.series[row]]!r}" if self.ids else ""

    def take(self, rows: Ints) -> Self:
        columns = [column[rows] for column in self.columns]
        return replace(self, origin=self.origin.take(rows), series=self.series[rows], columns=columns)


def read_rows(table: LongTable, options: DatasetOptions, log: ReadingLog) -> tuple[Rows, Stamps]:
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
    early, start = _beyond(stamps, kept, "start", options.start)
    kept &= ~early
    late, end = _beyond(stamps, kept, "end", options.end)
    if not options.regressors:
        kept &= ~late
    if not kept.all():
        rows = np.flatnonzero(kept)
        table, stamps, late = table.take(rows), stamps.take(rows), late[rows]
    series, names, ids = _series(table)
    columns, categories, static = read_values(table, series, names, stamps.ticks, options, log)
    columns[0][late] = np.nan  # the regressors of these rows still serve as future values
    return Rows(table.origin, series, names, ids, columns, categories, static, (start, end)), stamps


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
            where=table.locate(int(np.argmax(codes == second))),
        )
    return codes, names, dict(zip(table.ids, labels, strict=True))


def _one_grain(grains: Ints, dated: Bools, options: DatasetOptions, log: ReadingLog) -> Bools:
    """Statistical offices stack yearly, quarterly and monthly blocks in one column. One is read."""
    counts = np.bincount(grains[dated], minlength=len(Grain))
    grain = int(counts.argmax())
    if step := options.step:
        asked = Grain.YEAR if step.months >= 12 else Grain.QUARTER if step.months >= 3 else Grain.FINE
        grain = asked if counts[asked] else grain
    kinds = ("monthly or finer", "quarterly", "yearly")
    others = [f"{counts[other]:,} {kinds[other]}" for other in Grain if counts[other] and other != grain]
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


def _beyond(stamps: Stamps, kept: Bools, key: str, moment: str | None) -> tuple[Bools, int | None]:
    """The kept rows before `start` or after `end` and, if there are any, the time of that cut."""
    if moment is None:
        return np.zeros(kept.size, bool), None
    try:
        begins, ends = moment_bounds(moment, stamps.steps)
    except InputError as error:
        raise InputError(error.problem, error.repair, key=f"dataset.{key}") from None
    beyond = kept & (stamps.ticks >= ends if key == "end" else stamps.ticks < begins)
    if (beyond == kept).all():
        problem = f"no row is left {'up to' if key == 'end' else 'from'} {moment}."
        raise InputError(problem, "Move it to a time that the data covers.", key=f"dataset.{key}")
    return beyond, (ends if key == "end" else begins) if beyond.any() else None
