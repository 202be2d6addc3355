"""The default ensemble's weights: the mix of its parts that would have erred least, pooled over series.

The statistical members are one part, and each learner or added model is another. The products of the parts'
errors are summed by date, so shards add up exactly, and a fold reads only those dated up to its cutoff.
"""

import numpy as np
import pyarrow as pa

from tsflow.backtest.actuals import naive_scales
from tsflow.backtest.origins import Layout
from tsflow.core.arrays import Bools, Floats, Ints
from tsflow.core.frequency import season_length

# These were chosen on the windows before each business task's first cutoff; see docs/ensemble.md.
PRIOR_STRENGTH = 0.25  # against the errors of one forecast of one series
SERIES_POWER = 0.3  # series share their shocks, so n of them count as n to this power
HALF_LIFE = 16  # of the evidence, in horizons
LEAST_SHARE = 0.05  # of the prior weights in the final ones: a part that stands alone must have some
WORST_ERROR = 10.0  # in MASE's scale; no series with a tiny scale decides the weights


def error_products(medians: Floats, usable: Bools, layout: Layout, dates: Ints) -> pa.Table:
    """A row for each of `dates` and one after them, with what first became known then.

    `medians` is (parts, rows), and `usable` (parts, origins). Each product is divided by the size of the
    errors, which makes their quadratic form stand for the mix's absolute error.
    """
    panel, origins = layout.panel, layout.origins
    first, lag = panel.offsets[origins.series], season_length(panel.calendar.periods)
    seasonal, plain = (
        naive_scales(panel.values, first + origins.start, first + origins.end, one)["abs_scale"]
        for one in (lag, 1)
    )
    scales = np.where(origins.end - origins.start > 2 * lag, seasonal, plain)
    is_counted = (scales > 0) & (usable.sum(axis=0) > 1)
    rows = np.flatnonzero(~np.isnan(layout.actual) & layout.row_in_data & is_counted[layout.row_origin])
    origin = layout.row_origin[rows]
    errors, usable = (medians[:, rows] - layout.actual[rows]) / scales[origin], usable[:, origin]
    errors = np.where(usable, errors, np.sum(errors * usable, axis=0) / usable.sum(axis=0))
    sizes = np.abs(errors).mean(axis=0) + 1e-9
    weighted, slots = (
        errors * np.minimum(1 / sizes, WORST_ERROR / sizes**2),
        np.searchsorted(dates, layout.row_position[rows]),
    )
    # In horizons: the forecasts that each row adds up to, and the time since the date before it.
    horizon = layout.schedule.horizon
    elapsed, each = (
        np.diff(dates, prepend=dates[0] - 1, append=dates[-1] + horizon),
        np.full(rows.size, 1 / horizon),
    )
    columns = {"forecasts": each, "forecasts times elapsed": each * elapsed[slots] / horizon} | {
        f"{i} {j}": weighted[i] * errors[j] for i, j in np.ndindex(len(errors), len(errors))
    }
    return pa.table({name: np.bincount(slots, terms, dates.size + 1) for name, terms in columns.items()})


def mixes(products: pa.Table, size: int) -> Floats:
    """(dates + 2, parts): the weights before any date, at each date, and after them all."""
    counts, elapsed, *columns = (column.to_numpy() for column in products.columns)
    start = np.full(size, 1 / size)
    gram, forecasts, weights = np.zeros((size, size)), 0.0, [start]
    for new, count, passed in zip(
        np.array(columns).T.reshape(-1, size, size), counts, elapsed / np.maximum(counts, 1e-9), strict=True
    ):
        kept, share = 0.5 ** (passed / HALF_LIFE), min(passed, 1.0, count)
        gram = kept * gram + new
        forecasts = kept * forecasts + (share * (count / share) ** SERIES_POWER if count else 0.0)
        if not gram.trace() > 0:
            weights.append(start)
            continue
        # Errors count in units of the best part's, so a part that is far off loses its weight at once.
        unit = max(gram.diagonal().min(), 1e-3 * gram.trace())
        best = _least_on_simplex(gram / unit, PRIOR_STRENGTH / forecasts, start)
        weights.append(best + LEAST_SHARE * (start - best) * unit / gram.diagonal().max())
    return np.array(weights)


def _least_on_simplex(gram: Floats, strength: float, prior: Floats) -> Floats:
    """The weights, none negative and adding up to 1, that minimise w'Gw + strength * |w - prior|²."""
    penalised, kept = gram + strength * np.eye(prior.size), np.ones(prior.size, bool)
    while True:
        pulled, ones = np.linalg.solve(
            penalised[np.ix_(kept, kept)], np.column_stack((strength * prior, kept))[kept]
        ).T
        weights = np.zeros(prior.size)
        weights[kept] = pulled + ones * (1 - pulled.sum()) / ones.sum()
        if weights.min() >= 0:
            return weights
        kept[weights.argmin()] = False
