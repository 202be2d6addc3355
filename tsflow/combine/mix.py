"""The default ensemble's weights: the mix of its parts that would have erred least, pooled over series.

The statistical members are one part, and each learner or added model is another. Every mix on a grid has
its absolute errors summed by date, so shards add up exactly, and a fold reads only those up to its cutoff.
"""

import math
from functools import cache
from itertools import combinations_with_replacement

import numpy as np
import pyarrow as pa

from tsflow.backtest.actuals import naive_scales
from tsflow.backtest.origins import Layout
from tsflow.core.arrays import Bools, Floats, Ints
from tsflow.core.frequency import season_length

# These were chosen on the windows before each business task's first cutoff; see docs/ensemble.md.
PRIOR_STRENGTH = 0.2  # of the pull toward equal weights, against the errors of one forecast of one series
SERIES_POWER = 0.3  # series share their shocks, so n of them count as n to this power
HALF_LIFE = 16  # of the evidence, in horizons
FAR_OFF = 3.0  # times the best part's errors: a little of such a part would only offset a passing bias
LEAST_WEIGHT = 1e-6  # a part must be able to stand alone where the others fail
WORST_ERROR = 10.0  # in MASE's scale; no series with a tiny scale decides the weights
FINEST_STEPS, MOST_MIXES = 20, 300  # finer weights gain nothing, and each mix is a pass over the errors


@cache
def candidate_mixes(parts: int) -> Floats:
    """(mixes, parts): equal weights, then all weights in whole steps that add up to 1."""
    steps = max(n for n in range(1, FINEST_STEPS + 1) if n == 1 or math.comb(n + parts - 1, n) <= MOST_MIXES)
    grid = [
        np.bincount(picks, minlength=parts) for picks in combinations_with_replacement(range(parts), steps)
    ]
    return np.vstack((np.full(parts, 1 / parts), np.array(grid) / steps))


def mix_losses(medians: Floats, usable: Bools, layout: Layout, dates: Ints) -> pa.Table:
    """A row for each of `dates` and one after them, with the scaled errors that first became known then.

    `medians` is (parts, rows), and `usable` (parts, origins).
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
    errors = np.where(usable, errors, np.sum(errors, axis=0, where=usable) / usable.sum(axis=0))
    errors /= np.maximum(np.abs(errors).mean(axis=0) / WORST_ERROR, 1.0)
    slots, horizon = np.searchsorted(dates, layout.row_position[rows]), layout.schedule.horizon
    forecasts = np.bincount(slots, minlength=dates.size + 1) / horizon
    # The horizons since the date before; times the forecasts, so that it survives the sum over shards.
    elapsed = np.diff(dates, prepend=dates[0] - 1, append=dates[-1] + horizon) / horizon * forecasts
    losses = {
        str(index): np.bincount(slots, np.abs(np.einsum("p,pr->r", mix, errors)), dates.size + 1)
        for index, mix in enumerate(candidate_mixes(len(errors)))
    }
    return pa.table({"forecasts": forecasts, "elapsed": elapsed, **losses})


def best_mixes(losses: pa.Table, parts: int) -> Floats:
    """(dates + 2, parts): the weights before any date, at each date, and after them all."""
    counts, elapsed, *columns = (column.to_numpy() for column in losses.columns)
    mixes = candidate_mixes(parts)
    distances, alone = np.sum((mixes - mixes[0]) ** 2, axis=1), mixes.argmax(axis=0)
    totals, evidence, chosen = np.zeros(len(mixes)), 0.0, [0]
    for new, count, passed in zip(
        np.array(columns).T, counts, elapsed / np.maximum(counts, 1e-9), strict=True
    ):
        if count:
            kept, share = 0.5 ** (passed / HALF_LIFE), min(passed, 1.0, count)
            totals, evidence = kept * totals + new, kept * evidence + share * (count / share) ** SERIES_POWER
        is_barred = mixes @ (totals[alone] > FAR_OFF * totals[alone].min()) > 0
        chosen.append(
            int(np.argmin(np.where(is_barred, np.inf, totals * (evidence + PRIOR_STRENGTH * distances))))
        )
    return np.maximum(mixes[chosen], LEAST_WEIGHT)
