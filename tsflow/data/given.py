"""Someone else's forecast, from a column of the data or a file, on the data's series and calendar."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tsflow.core.arrays import Floats, Ints
from tsflow.core.errors import InputError
from tsflow.core.frequency import DAY
from tsflow.data.calendars.spacing import commonest
from tsflow.data.cells.dates import NO_TIME
from tsflow.data.cells.times import read_times
from tsflow.data.dataset import Dataset, load_dataset
from tsflow.data.grouping import aggregate, cell_keys, run_starts
from tsflow.data.side_files import (
    CUTOFF,
    blamed_on,
    locate_rows,
    locate_times,
    match_series,
    read_side_file,
    refuse_conflicts,
)
from tsflow.data.tables.rows import Rows

if TYPE_CHECKING:
    import pandas as pd


class GivenForecast(NamedTuple):
    """Forecasts made elsewhere, one for each series, position and cutoff."""

    series: Ints  # into the data set's panel
    positions: Ints  # on its calendar, perhaps past its end
    values: Floats  # never NaN
    cutoffs: Ints | None  # the last position that each may have seen: -1 before the data. None if not said


def read_given_column(
    column: str | int, dataset: Dataset, key: str, frame: "pd.DataFrame | None" = None
) -> GivenForecast:
    """The column read and resampled as the target was, future rows included. `key` names it in the config."""
    options, panel = dataset.options, dataset.panel
    if options.layout == "wide" or options.derive:
        problem = (
            "the data has a column for each series or time"
            if options.layout == "wide"
            else "the target is derived"
        )
        raise InputError(f"{problem}, so no column holds its forecasts.", "Give them in `path`.", key=key)
    alone = {"regressors": (), "past_regressors": (), "static": (), "mask": None, "future": None, "end": None}
    resample = dataset.resample and dataset.resample.model_copy(update={"columns": {}})
    with blamed_on(key):
        given = load_dataset(options.model_copy(update={**alone, "target": column}), resample, frame).panel
    index_of = {name: index for index, name in enumerate(panel.names if panel.ids else given.names)}
    series = np.repeat([index_of.get(name, -1) for name in given.names], given.lengths)
    times = given.calendar.times
    if times[0] in panel.calendar.times and panel.calendar.timezone:  # local times may repeat, so count
        positions = given.positions + int(np.argmax(panel.calendar.times == times[0]))
    else:
        positions = locate_times(times.view(np.int64), panel.calendar)[1][given.positions]
    kept = (series >= 0) & (positions >= 0) & ~np.isnan(given.values)
    return GivenForecast(series[kept], positions[kept], given.values[kept], None)


def read_given_file(path: str, dataset: Dataset, key: str) -> GivenForecast:
    """A file with the id and time columns (or `series` and any time), `forecast` and perhaps `cutoff`."""
    panel, resample = dataset.panel, dataset.resample
    with blamed_on(key):
        rows, stamps = read_side_file(path, dataset.options, ["forecast"], {})
        calendar, positions = locate_rows(rows, stamps, panel.calendar)
        made = _cutoff_times(rows, stamps.date_format)
        kept = np.flatnonzero((positions >= 0) & ~np.isnan(rows.columns[0]))
        if not kept.size:
            raise InputError("it has no forecast for a time of the data, or a later one.", "Check its times.")
        kept = kept[np.argsort(stamps.ticks[kept], kind="stable")]
        rows, positions, ticks = rows.take(kept), positions[kept], stamps.ticks[kept]
        vintages, vintage = np.unique(ticks * 0 if made is None else made[kept], return_inverse=True)
        times = np.unique(ticks, return_inverse=True)[1] if resample else positions
        refuse_conflicts(rows, cell_keys(vintage, times), positions, calendar)
        series, paired = match_series(rows, panel.names, panel.ids)
        if np.unique(paired).size < paired.size:
            raise InputError("its rows do not say which series they are for.", "Add the data's id columns.")
    runs = cell_keys(series, vintage[paired])
    _, order = np.unique(cell_keys(runs, times[paired]), return_index=True)  # sorted, and without copies
    series, paired = series[order], paired[order]
    starts = run_starts(cell_keys(runs[order], positions[paired]))
    how = str(resample.how) if resample and not dataset.interpolation and resample.how != "count" else "sum"
    values = aggregate(rows.columns[0][paired], starts, how)
    leaders = paired[starts]
    begins, ends = (edge.view(np.int64) for edge in calendar.bounds())
    whole = np.ones(starts.size, bool)
    if how == "sum" and starts.size < paired.size:  # a sum needs rows from its period's start to its end
        step = commonest(np.diff(np.unique(ticks)).astype(np.int64))
        slack = step + 2 * DAY * (
            step == DAY and np.is_busday(ticks.view(calendar.times.dtype).astype("datetime64[D]")).all()
        )
        latest = np.maximum.reduceat(ticks[paired], starts)
        whole = (ticks[leaders] - begins[positions[leaders]] < slack) & (
            ends[positions[leaders]] - latest <= 1.1 * slack
        )
    seen = np.searchsorted(np.maximum.accumulate(begins), vintages, "right")[vintage[leaders]] - 1
    return GivenForecast(
        series[starts][whole], positions[leaders][whole], values[whole], None if made is None else seen[whole]
    )


def _cutoff_times(rows: Rows, date_format: str | None) -> Ints | None:
    source = rows.origin.source
    if not (found := source.matches(CUTOFF)):
        return None
    ticks = read_times(source.read({found[0]: "time"})[found[0]], CUTOFF, date_format).ticks
    ticks = ticks[rows.origin.of(np.arange(rows.series.size))]
    if (unread := (ticks == NO_TIME) & ~np.isnan(rows.columns[0])).any():
        where = rows.origin.locate(int(unread.argmax()))
        raise InputError("this row's cutoff is not a time.", "Correct the cell.", where=where)
    return ticks
