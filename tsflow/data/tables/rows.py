"""A table's cells as series, times and numbers, without the rows that are not data."""

import re
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from tsflow.core.arrays import Bools, Floats, Ints
from tsflow.core.calendar import moment_bounds
from tsflow.core.clock import to_local
from tsflow.core.errors import InputError, listing
from tsflow.core.frequency import Frequency
from tsflow.core.notices import Notice
from tsflow.data.cells.dates import NO_TIME
from tsflow.data.cells.numerals import parse_numbers
from tsflow.data.cells.period_labels import as_local_days, as_period_starts
from tsflow.data.cells.spelling import Grain
from tsflow.data.cells.stamps import Stamps
from tsflow.data.cells.times import read_times
from tsflow.data.cells.words import mentions_time, mentions_total, name_key
from tsflow.data.coded import Coded, Codes, coded, combine, take
from tsflow.data.options import DatasetOptions
from tsflow.data.reading_log import ReadingLog, counted
from tsflow.data.tables.table import LongTable, SourceRows
from tsflow.data.tables.values import read_values

_MOST_UNDATED = 3  # rows with a value but no time, above or below the data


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
        _explain_undated(table, kept, options, log)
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


def _explain_undated(table: LongTable, dated: Bools, options: DatasetOptions, log: ReadingLog) -> None:
    """Titles, notes and totals may lack a time. Any other row without one stops the run."""
    rows = np.flatnonzero(~dated)
    codes, texts = coded(take(table.time, rows))
    if not dated.any():
        raise _unreadable(table, int(rows[codes.argmax()]), texts[codes.max()], options, "in a known form")
    name, cells = table.numbers[0]
    style = replace(table.origin.source.style, decimal=".")  # only whether there is a number matters
    values, unread, _ = parse_numbers(take(cells, rows), style, name, table.origin.locate)
    value_codes, value_texts = coded(take(cells, rows))
    valued = ~np.isnan(values) | (unread & _matching(value_texts, r"\W*\d[\d\W]*$")[value_codes])
    totals = np.array([mentions_total(text) for text in texts])[codes]
    for column in table.ids.values():
        seen = np.unique(column.codes[rows])
        totals |= (
            np.isin(column.codes[rows], seen[[mentions_total(column.labels[i]) for i in seen.tolist()]])
            & _matching(texts, r"\s*$")[codes]
        )
    lines, data = table.origin.of(rows), table.origin.of(np.flatnonzero(dated))
    inside = (lines > data.min()) & (lines < data.max())
    comments = _matching(texts, r"\s*#(?![A-Z/]+\d?[!?]?$|#)")[codes]
    mistyped = _matching(texts, r"\W*\d+[-/.]\w+([-/.]\w+.{0,20})?$")[codes] & ~unread
    suspects = valued & ~totals & ~comments
    too_many = np.unique(lines[suspects]).size > _MOST_UNDATED
    faulty = (mistyped & ~totals) | (suspects & (inside | too_many | _matching(texts, r".*\d")[codes]))
    if (unlabelled := suspects & _matching(texts, r"\s*$")[codes]).any():
        faulty |= unlabelled & _like_the_data(table, dated)[rows]
    if faulty.any():
        first = np.flatnonzero(faulty)[lines[faulty].argmin()]
        raise _unreadable(table, int(rows[first]), texts[codes[first]], options)
    _refuse_second_table(table, rows, inside & unread, Coded(codes, texts), Coded(value_codes, value_texts))
    if suspects.any():
        places = [table.origin.source.locate(line) for line in np.unique(lines[suspects]).tolist()]
        log.notes.append(f"Left out as totals, with a value but no time: {listing(places)}.")
    if said := [repr(text.strip()[:40]) for text in texts if text.strip()]:
        count = np.unique(lines[~_matching(texts, r"\s*$")[codes]]).size
        log.notes.append(f"Left out {counted(count, 'row')} without a time: {listing(said, 3)}.")


def _like_the_data(table: LongTable, dated: Bools) -> Bools:
    """The rows whose value is within the range of the dated ones, and neither their sum nor their mean."""
    name, cells = table.numbers[0]
    values = parse_numbers(cells, table.origin.source.style, name, table.origin.locate)[0]
    data = values[dated & ~np.isnan(values)]
    if not data.size or "column" in table.ids:  # a total of a small column is like a value of a large one
        return np.zeros(dated.size, bool)
    is_summary = np.isclose(values[:, None], [data.sum(), data.mean()], rtol=1e-3).any(axis=1)
    return (values >= data.min()) & (values <= data.max()) & ~is_summary


def _refuse_second_table(table: LongTable, rows: Ints, worded: Bools, times: Coded, values: Coded) -> None:
    """The header may come again among the data, but another header starts another table."""
    known = {name_key(name) for name in table.origin.source.names}
    heads = np.array([mentions_time(text) and len(text) < 30 for text in times.labels])[times.codes]
    is_new = np.array([name_key(text) not in known for text in values.labels])[values.codes]
    if (found := worded & heads & is_new).any():
        row = int(found.argmax())
        raise InputError(
            f"a second table starts here, headed {values.labels[values.codes[row]].strip()[:80]!r}.",
            "Keep one table a file.",
            key="dataset.path",
            where=table.origin.locate(int(rows[row])),
        )


def _matching(texts: list[str], pattern: str) -> Bools:
    return np.array([bool(re.match(pattern, text[:200])) for text in texts], bool)


def _unreadable(
    table: LongTable, row: int, text: str, options: DatasetOptions, how: str = "like the others"
) -> InputError:
    problem = f"{text.strip()[:80]!r} in column {table.time_name!r} is not a time {how}."
    if options.date_format:
        problem = f"{text.strip()[:80]!r} in column {table.time_name!r} does not fit {options.date_format!r}."
    if not text.strip():
        problem = f"this row has no time in column {table.time_name!r}."
    repair = "Correct the cell, or set dataset.date_format, such as '%d/%m/%Y'."
    return InputError(problem, repair, key="dataset.time", where=table.origin.locate(row))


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
