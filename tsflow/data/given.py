"""Someone else's forecast, from a column of the data or a file, on the data's series and calendar."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tsflow.core.arrays import Bools, Floats, Ints
from tsflow.core.calendar import days_of
from tsflow.core.errors import InputError
from tsflow.core.frequency import DAY
from tsflow.data.calendars.spacing import commonest
from tsflow.data.cells.dates import NO_TIME
from tsflow.data.cells.times import read_times
from tsflow.data.dataset import Dataset, load_dataset
from tsflow.data.grouping import aggregate, cell_keys, run_starts
from tsflow.data.side_files import (
    CUTOFF,
    SideRows,
    blamed_on,
    locate_times,
    match_series,
    read_side_file,
    series_ids,
)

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
        problem = "the target is derived"
        if options.layout == "wide":
            problem = "the data has a column for each series or time"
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
        positions = locate_times(given.calendar.ticks, panel.calendar)[1][given.positions]
    kept = (series >= 0) & (positions >= 0) & ~np.isnan(given.values)
    return GivenForecast(series[kept], positions[kept], given.values[kept], None)


def read_given_file(path: str, dataset: Dataset, key: str) -> GivenForecast:
    """A file with the id and time columns (or `series` and any time), `forecast` and perhaps `cutoff`."""
    panel, resample = dataset.panel, dataset.resample
    ids = series_ids(panel.names, panel.ids)
    with blamed_on(key):
        side = read_side_file(path, dataset.options, panel.calendar, ids, ["forecast"], {})
        side = side.take(np.flatnonzero(side.rows.valued()))
        if not side.ticks.size:
            raise InputError("it has no forecast for a time of the data, or a later one.", "Check its times.")
        made = _cutoff_times(side)
        cutoffs, vintage = np.unique(np.zeros_like(side.ticks) if made is None else made, return_inverse=True)
        times = side.periods(finer=resample is not None)
        side.refuse_conflicts(cell_keys(vintage, times))
        series, paired = match_series(side.rows, ids)
        if np.unique(paired).size < paired.size:
            raise InputError("its rows do not say which series they are for.", "Add the data's id columns.")
    runs = cell_keys(series, vintage[paired])
    _, order = np.unique(cell_keys(runs, times[paired]), return_index=True)  # sorted, and without copies
    series, paired = series[order], paired[order]
    starts = run_starts(cell_keys(runs[order], side.positions[paired]))
    how = str(resample.how) if resample and not dataset.interpolation and resample.how != "count" else "sum"
    values = aggregate(side.rows.target[paired], starts, how)
    is_summed = how == "sum" and starts.size < paired.size
    whole = _span_their_periods(side, paired, starts) if is_summed else np.ones(starts.size, bool)
    leaders = paired[starts][whole]
    seen = np.searchsorted(side.calendar.edges()[0], cutoffs, "right")[vintage[leaders]] - 1
    return GivenForecast(
        series[starts][whole], side.positions[leaders], values[whole], None if made is None else seen
    )


def _span_their_periods(side: SideRows, rows: Ints, starts: Ints) -> Bools:
    """Whether each run of these rows reaches from its period's start to its end, as a sum needs."""
    slack = commonest(np.diff(np.unique(side.ticks)).astype(np.int64))
    if slack == DAY and np.is_busday(days_of(side.ticks)).all():
        slack += 2 * DAY
    begins, ends = (edge[side.positions[rows[starts]]] for edge in side.calendar.edges())
    first, last = side.ticks[rows[starts]], np.maximum.reduceat(side.ticks[rows], starts)
    return (first - begins < slack) & (ends - last <= 1.1 * slack)  # months differ in length by a tenth


def _cutoff_times(side: SideRows) -> Ints | None:
    source = side.rows.source
    if not (found := source.matches(CUTOFF)):
        return None
    cells = source.read({found[0]: "time"})[found[0]]
    ticks = read_times(cells, CUTOFF, side.date_format).ticks[side.rows.lines()]
    if (unread := ticks == NO_TIME).any():
        where = side.rows.locate(int(unread.argmax()))
        raise InputError("this row's cutoff is not a time.", "Correct the cell.", where=where)
    return ticks
