"""Lays someone else's forecast over a layout, as if a model had made it."""

import numpy as np
import pyarrow as pa

from tsflow.backtest.actuals import naive_scales
from tsflow.backtest.life import LEAST_TRAINING
from tsflow.backtest.marginals import Marginals
from tsflow.backtest.origins import Layout
from tsflow.backtest.predictions import NO_VALUES, Predictions, fits_table, list_column
from tsflow.core.arrays import Floats, Ints, offsets_of, window_sums
from tsflow.core.frequency import season_length
from tsflow.data.given import GivenForecast
from tsflow.engine.step import Tables


def given_points(given: GivenForecast, layout: Layout, parents: Ints | None) -> Floats:
    """For each row, the latest value issued by its cutoff; NaN for none. `parents` are a hierarchy's."""
    span = max(layout.panel.calendar.times.size, int(given.positions.max(initial=0))) + 2
    issued = np.zeros_like(given.series) if given.cutoffs is None else np.minimum(given.cutoffs + 1, span - 1)
    keys = (given.series * span + given.positions) * span + issued
    order = np.argsort(keys, kind="stable")
    series, cutoffs = layout.row_series, layout.cutoffs[layout.row_origin]
    cells = series * span + layout.row_position
    latest = np.searchsorted(keys[order], cells * span + cutoffs + 1, "right") - 1
    is_given = np.append(keys[order] // span, -1)[latest] == cells
    points = np.where(is_given, np.append(given.values[order], np.nan)[latest], np.nan)
    if parents is None:
        return points
    # A total is given where all of its members are. Origins that end on one date are of one fold.
    ends = (layout.cutoffs + layout.origins.gap + layout.origins.steps)[layout.row_origin]
    bottom, totals = (np.flatnonzero((parents[series, 0] >= 0) == flag) for flag in (True, False))
    own = (series[totals] * span + ends[totals]) * span + layout.row_position[totals]
    sums = np.zeros(totals.size)
    for parent in parents[series[bottom]].T:
        wanted = (parent * span + ends[bottom]) * span + layout.row_position[bottom]
        place = np.minimum(np.searchsorted(own, wanted), own.size - 1)
        sums += np.bincount(place, np.where(own[place] == wanted, points[bottom], 0.0), own.size)
    points[totals] = sums
    return points


def given_predictions(given: GivenForecast, layout: Layout, parents: Ints | None) -> Tables:
    """Its spread is that of its own errors up to each cutoff or, with too few, the naive forecast's."""
    panel, parts, count = layout.panel, layout.training_parts, len(layout.origins)
    inside = (given.positions >= panel.starts[given.series]) & (given.positions < panel.ends[given.series])
    rows = ((panel.offsets[:-1] - panel.starts)[given.series] + given.positions)[inside]
    squares = ((given.values[inside] - panel.values[rows]) ** 2)[np.argsort(rows, kind="stable")]
    first, stop = np.searchsorted(np.sort(rows), parts)
    errors = np.subtract(*offsets_of(~np.isnan(squares))[[stop, first]])
    naive = naive_scales(panel.values, *parts, season_length(panel.calendar.periods))["square_scale"]
    own = window_sums(np.nan_to_num(squares), first, stop) / np.maximum(errors, 1)
    deviations = np.sqrt(np.where(errors >= LEAST_TRAINING, own, naive))[layout.row_origin]
    same = {"status": "ok", "spec": "given", "params": "{}", "seconds": 0.0}
    columns = {name: pa.repeat(value, count) for name, value in same.items()}
    fits = fits_table(count, **columns, fitted=list_column(NO_VALUES, np.zeros(count, np.int64)))
    return Predictions(fits, Marginals.gaussian(given_points(given, layout, parents), deviations)).to_tables()
