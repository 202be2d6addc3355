"""The stages from a source to a data set: table, rows, calendar, resampling, panel."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from tsflow.core.errors import InputError, listing
from tsflow.data.calendars import resampling
from tsflow.data.calendars.arranging import Arranged, arrange, default_periods
from tsflow.data.calendars.grid import Grid, derived, to_panel, with_zeros
from tsflow.data.calendars.zones import settle_clock
from tsflow.data.description import describe
from tsflow.data.future import with_future
from tsflow.data.options import DatasetOptions, ResampleOptions
from tsflow.data.reading_log import ReadingLog
from tsflow.data.result import Dataset
from tsflow.data.sources.source import TableSource
from tsflow.data.tables.columns import Columns, choose_columns
from tsflow.data.tables.rows import Rows, read_rows
from tsflow.data.tables.table import read_table
from tsflow.data.tables.thousands import refuse_split_thousands


def read_dataset(source: TableSource, options: DatasetOptions, resample: ResampleOptions | None) -> Dataset:
    columns = choose_columns(source, options)
    log = ReadingLog(dict(source.settled))
    arranged, described, cuts = _arranged(source, columns, options, resample, log)
    known, past = (tuple(map(source.title, positions)) for positions in (columns.known, columns.past))
    options = _resolved(options, source, columns, {**log.settled, "absent": arranged.absent})
    labels, shared = described.categories, columns.headers == "series"
    if options.future:
        grid, plan = with_future(arranged.grid, described, options, log)
        arranged, shared = arranged._replace(grid=grid), shared or len(plan.ids) < len(described.ids)
        labels = {index + 1: texts for index, texts in plan.categories.items()}
    categories = {(*known, *past)[index - 1]: texts for index, texts in labels.items()}
    grid, interpolation = arranged.grid, None
    if resample:
        resample = resampling.resolve(resample, arranged, (*known, *past), categories)
        interpolation = resample.how if resample.how in resampling.INTERPOLATIONS else None
        origin = "transactions" if arranged.transactions else f"data by {grid.calendar.frequency}"
        log.notes.insert(0, f"Resampled from {origin}: {resample.how} by {resample.every}.")
        grid = resampling.resample_grid(arranged, resample, cuts, log)
        repair = "Choose a shorter period, or lower resample.coverage."
        _require_values(grid, f"no {resample.every} is complete.", repair, "resample")
    elif arranged.absent == "zero":
        grid = with_zeros(grid, int(grid.observed_extents()[1].max()), [0])
    transactions = arranged.transactions
    del arranged
    pa.default_memory_pool().release_unused()
    if options.derive:
        grid = derived(grid, options.derive, bool(columns.mask))
        repair = "Remove it, or the upward resampling."
        _require_values(grid, "no two periods in a row have values.", repair, "dataset.derive")
    panel, kept = to_panel(grid, known, past)
    if kept.size < len(grid.names):
        empty = [repr(name) for name in np.delete(np.array(grid.names, object), kept) if name.strip("/")]
        if empty:
            log.warn(
                "empty_series",
                "Dropped {count:,} series with no value: {series}.",
                count=len(empty),
                series=empty,
            )
    ids = {name: [texts[series] for series in kept.tolist()] for name, texts in described.ids.items()}
    static = {name: values[kept] for name, values in described.static.items()}
    given = options.periods
    periods = (
        default_periods(panel.calendar, options.absent) if given is None else tuple(sorted({*given} - {1}))
    )
    panel = replace(
        panel,
        ids=ids,
        static=static,
        categories=categories,
        calendar=replace(panel.calendar, periods=periods),
    )
    options = options.model_copy(update={"periods": periods})
    reading = describe(source, columns, options, panel, log, interpolation)
    return Dataset(panel, options, resample, interpolation, reading, log.warnings, transactions, shared)


def _arranged(
    source: TableSource,
    columns: Columns,
    options: DatasetOptions,
    resample: ResampleOptions | None,
    log: ReadingLog,
) -> tuple[Arranged, Rows, list[int | None]]:
    """Also the series' description, as `Rows` without any, and where `start` and `end` cut the data."""
    counts = resample is not None and resample.how == "count"
    if columns.headers != "times" and not counts:
        refuse_split_thousands(source, columns.values[-1])
    table = read_table(source, columns, options.date_format, log)
    if columns.headers == "times" and options.target:
        table = table.labelled(str(options.target), log)
    rows, stamps, cuts = read_rows(table.as_events() if counts else table, options, log)
    del table
    pa.default_memory_pool().release_unused()
    if np.isnan(rows.columns[0]).all():
        name = listing([repr(source.title(column)) for column in columns.values])
        raise InputError(
            f"column {name} has no values.", "Check the export, or name another.", key="dataset.target"
        )
    if columns.headers == "times" and not rows.ids and options.target:
        rows = replace(rows, names=[str(options.target)])
    rows, moments = settle_clock(rows, stamps, options.timezone, log)
    del stamps
    return (
        arrange(rows, moments, options, resample, source.title(columns.values[0]), log),
        rows.take(np.empty(0, np.int64)),
        cuts,
    )


def _require_values(grid: Grid, problem: str, repair: str, key: str) -> None:
    if np.isnan(grid.columns[0]).all():
        raise InputError(problem, repair, key=key)


def _resolved(
    options: DatasetOptions, source: TableSource, columns: Columns, settled: dict[str, object]
) -> DatasetOptions:
    def references(positions: list[int]) -> tuple[str | int, ...]:
        return tuple(map(source.reference, positions))

    update = {key: value for key, value in settled.items() if getattr(options, key) is None} | {
        "time": references(columns.time),
        "target": options.target if columns.headers else source.reference(columns.values[0]),
        "id": references(columns.ids or []),
        "regressors": references(columns.known),
        "past_regressors": references(columns.past),
        "static": references(columns.static),
        "mask": source.reference(columns.mask[0]) if columns.mask else None,
        "layout": "wide" if columns.headers else "long",
    }
    return options.model_copy(update=update)
