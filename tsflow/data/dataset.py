"""From options to a data set, in stages: source, columns, table, rows, calendar, resampling, panel."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from tsflow.core.arrays import Ints
from tsflow.core.errors import InputError, listing
from tsflow.core.panel import Panel
from tsflow.data.calendars import resampling
from tsflow.data.calendars.arranging import arrange, default_periods
from tsflow.data.calendars.grid import Grid, derived, to_panel, with_zeros
from tsflow.data.calendars.zones import TimedRows, settle_clock
from tsflow.data.description import describe
from tsflow.data.examples import EXAMPLES, example_path
from tsflow.data.future import with_future
from tsflow.data.options import DatasetOptions, ResampleOptions
from tsflow.data.reading_log import ReadingLog
from tsflow.data.result import Dataset
from tsflow.data.sources.files import open_path
from tsflow.data.sources.source import TableSource
from tsflow.data.sources.typed import open_frame
from tsflow.data.tables.columns import Columns, choose_columns
from tsflow.data.tables.rows import Rows, read_rows
from tsflow.data.tables.table import read_table
from tsflow.data.tables.thousands import refuse_split_thousands

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["Dataset", "load_dataset"]


def load_dataset(
    options: DatasetOptions, resample: ResampleOptions | None = None, frame: "pd.DataFrame | None" = None
) -> Dataset:
    """Read `frame` or, without one, `options.path` (absolute by now) or `options.example`."""
    if frame is not None:
        return _read(open_frame(frame, options), options, resample)
    path = options.path
    if options.example:
        defaults = {
            key: value for key, value in EXAMPLES[options.example].items() if getattr(options, key) is None
        }
        if options.layout == "wide":
            defaults.pop("target", None)
        path, options = str(example_path(options.example)), options.model_copy(update=defaults)
    if path is None:
        raise InputError("there is no data.", "Set dataset.path or dataset.example.", key="dataset")
    return _read(open_path(path, options), options, resample)


def _read(source: TableSource, options: DatasetOptions, resample: ResampleOptions | None) -> Dataset:
    columns, log = choose_columns(source, options), ReadingLog(dict(source.settled))
    rows = _timed_rows(source, columns, options, resample, log)
    arranged = arrange(rows, options, resample, source.title(columns.values[0]), log)
    rows = rows.take(np.empty(0, np.int64))  # frees the values: only what describes the series is needed now
    pa.default_memory_pool().release_unused()
    known, past = (tuple(map(source.title, positions)) for positions in (columns.known, columns.past))
    options = _resolved(options, source, columns, {**log.settled, "absent": arranged.absent})
    labels, shared_future = rows.categories, columns.headers == "series"
    if options.future:
        grid, plan = with_future(arranged.grid, rows, options, log)
        arranged = arranged._replace(grid=grid)
        shared_future |= len(plan.ids) < len(rows.ids)
        labels = {index + 1: texts for index, texts in plan.categories.items()}
    categories = {(*known, *past)[index - 1]: texts for index, texts in labels.items()}
    grid, transactions, interpolation = arranged.grid, arranged.transactions, None
    if resample:
        resample = resampling.resolve(resample, arranged, (*known, *past), categories)
        interpolation = resample.how if resample.how in resampling.INTERPOLATIONS else None
        grid = resampling.resample_grid(arranged, resample, rows.cuts, log)
        repair = "Choose a shorter period, or lower resample.coverage."
        _require_values(grid, f"no {resample.every} is complete.", repair, "resample")
    elif arranged.absent == "zero":
        grid = with_zeros(grid, int(grid.observed_extents()[1].max()), [0])
    del arranged
    if options.derive:
        grid = derived(grid, options.derive, bool(columns.mask))
        repair = "Remove it, or the upward resampling."
        _require_values(grid, "no two periods in a row have values.", repair, "dataset.derive")
    panel = _described(*to_panel(grid, known, past), rows, log)
    periods = default_periods(panel.calendar, options.absent)
    if options.periods is not None:
        periods = tuple(sorted({*options.periods} - {1}))
    panel = replace(panel, categories=categories, calendar=replace(panel.calendar, periods=periods))
    options = options.model_copy(update={"periods": periods})
    reading = describe(source, columns, options, panel, log, interpolation)
    return Dataset(
        panel, options, resample, interpolation, reading, log.warnings, transactions, shared_future
    )


def _timed_rows(
    source: TableSource,
    columns: Columns,
    options: DatasetOptions,
    resample: ResampleOptions | None,
    log: ReadingLog,
) -> TimedRows:
    counts = resample is not None and resample.how == "count"
    if columns.headers != "times" and not counts:
        refuse_split_thousands(source, columns, may_be_events=resample is not None)
    table = read_table(source, columns, options.date_format, log)
    if columns.headers == "times" and options.target:
        table = table.labelled(str(options.target), log)
    rows, stamps = read_rows(table.as_events() if counts else table, options, log)
    del table
    pa.default_memory_pool().release_unused()
    name = listing([repr(source.title(column)) for column in columns.values])
    _require_values(
        rows, f"column {name} has no values.", "Check the export, or name another.", "dataset.target"
    )
    if columns.headers == "times" and not rows.ids and options.target:
        rows = replace(rows, names=[str(options.target)])
    return settle_clock(rows, stamps, options.timezone, log)


def _described(panel: Panel, kept: Ints, rows: Rows, log: ReadingLog) -> Panel:
    """With the ids and static values of the `kept` series. The others are named."""
    if empty := [repr(name) for name in np.delete(np.array(rows.names, object), kept) if name.strip("/")]:
        template = "Dropped {count:,} series with no value: {series}."
        log.warn("empty_series", template, count=len(empty), series=empty)
    ids = {name: [texts[series] for series in kept.tolist()] for name, texts in rows.ids.items()}
    return replace(panel, ids=ids, static={name: values[kept] for name, values in rows.static.items()})


def _require_values(rows: Rows | Grid, problem: str, repair: str, key: str) -> None:
    if np.isnan(rows.target).all():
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
