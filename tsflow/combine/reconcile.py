"""Makes a hierarchy's forecasts add up, with sparse algebra: no matrix is series by series."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from tsflow.backtest.loop import RECENT_FITTED
from tsflow.backtest.marginals import Marginals
from tsflow.backtest.options import Bounds
from tsflow.backtest.origins import Layout
from tsflow.backtest.predictions import Predictions, take_places
from tsflow.backtest.what_ifs import WITHOUT, points_of, points_table, scenario_tables
from tsflow.combine.hierarchy import Hierarchy
from tsflow.core.arrays import Floats, Ints, offsets_of
from tsflow.engine.step import Tables

LEAST_SHRINKAGE = 0.01  # keeps the covariance invertible


def reconcile(
    shards: Sequence[Tables], series: Ints, layout: Layout, hierarchy: Hierarchy, bounds: Bounds
) -> Tables:
    """All series' predictions, moved to means that add up. `series` are those of the shards, end to end."""
    shards = [shard for shard in shards if shard["fits"].num_rows] or shards
    tables = {name: pa.concat_tables([shard[name] for shard in shards]) for name in shards[0]}
    tables = take_places(tables, *map(np.argsort, layout.places(series)))
    reconciled = {
        name: _reconciled(
            Predictions.from_tables(tables | {"forecasts": tables[name]}), layout, hierarchy, bounds
        ).to_table()
        for name in ("forecasts", *scenario_tables(tables))
    }
    if WITHOUT in tables:  # reconciling moves the baseline, and leaves the drivers' effects as they are
        moved = reconciled["forecasts"]["point"].to_numpy() - tables["forecasts"]["point"].to_numpy()
        reconciled[WITHOUT] = points_table(points_of(tables[WITHOUT]) + moved[:, None])
    return tables | reconciled


def _reconciled(base: Predictions, layout: Layout, hierarchy: Hierarchy, bounds: Bounds) -> Marginals:
    origins, method = layout.origins, hierarchy.method
    times = min(RECENT_FITTED, int(origins.end.max())) if method in ("wls", "mint") else 0
    errors, deviations = _recent_errors(base, layout, times), base.marginals.deviation
    least = layout.limits(bounds)[0]
    means = np.maximum(base.marginals.mean, least[layout.row_origin])  # medians would not add
    horizon, last = layout.schedule.horizon, layout.cutoffs + origins.gap + origins.steps
    for position in np.unique(last[origins.steps > 0]):
        group = np.flatnonzero(last == position)
        is_bottom, summing = _summing_matrix(hierarchy, origins.series[group])
        if is_bottom.all():
            continue
        group = np.concatenate((group[~is_bottom], group[is_bottom]))
        # A late series is forecast through its missing periods first, and its errors are from other times.
        rows = layout.row_offsets[group + 1, None] + np.arange(-horizon, 0)
        recent = np.where(origins.steps[group, None] > horizon, np.nan, errors[group])
        recent = recent[:, np.isnan(recent).mean(axis=0) < 0.5]  # the times at which most series have one
        variances = _variances(recent, _first_positive(deviations[rows]))
        is_closed = (means[rows] == 0) & (deviations[rows] == 0)
        totals = summing.shape[0]
        is_closed = is_closed[totals:] | (summing.T @ is_closed[:totals] > 0)  # also where a total of it is
        bottom = np.where(is_closed, 0.0, coherent(means[rows], summing, method, variances, recent)[totals:])
        bottom = np.maximum(bottom, least[group[totals:], None])
        means[rows] = np.vstack((summing @ bottom, bottom))
    return base.marginals.moved(means)


def _recent_errors(predictions: Predictions, layout: Layout, times: int) -> Floats:
    """(origins, times): one-step errors up to each cutoff, NaN where there is none."""
    (fitted, lengths), ago = predictions.fitted, np.arange(times, 0, -1)
    origin, column = np.nonzero(ago <= lengths[:, None])
    actual = layout.panel.values[layout.training_parts[1][origin] - ago[column]]
    errors = np.full((len(layout.origins), times), np.nan)
    errors[origin, column] = actual - fitted[offsets_of(lengths)[origin + 1] - ago[column]]
    return errors


def coherent(base: Floats, summing: Any, method: str, variances: Floats, errors: Floats) -> Floats:
    """Rows are the aggregates, then the bottom series; `summing` is the sparse matrix from these to those."""
    if method != "bottom_up":
        base = _projected(base, summing, *_covariance(method, variances, errors))
    bottom = base[summing.shape[0] :]
    return np.vstack((summing @ bottom, bottom))


def _covariance(method: str, variances: Floats, errors: Floats) -> tuple[Floats, Floats]:
    """The errors' covariance, as a diagonal plus `factors @ factors.T`."""
    if method != "mint" or errors.shape[1] <= 2:
        return np.ones_like(variances) if method == "ols" else variances, errors[:, :0]
    known = ~np.isnan(errors)
    means = np.nansum(errors, axis=1) / np.maximum(known.sum(axis=1), 1)
    centred = np.where(known, errors - means[:, None], 0.0)
    share, factors = shrinkage(centred), centred / np.sqrt(errors.shape[1])
    explained = (factors**2).sum(axis=1)
    # Errors that are missing or constant leave the rest of a series' variance to the diagonal.
    unexplained = np.where(known.all(axis=1) & (explained > 1e-9 * variances), 0.0, variances - explained)
    return share * explained + np.maximum(unexplained, 0), factors * np.sqrt(1 - share)


def _projected(base: Floats, summing: Any, diagonal: Floats, factors: Floats) -> Floats:
    """The nearest forecasts that add up. Woodbury's identity keeps the one large solve sparse."""
    from scipy import sparse
    from scipy.sparse.linalg import splu
    from threadpoolctl import threadpool_limits

    gaps = sparse.hstack((sparse.eye_array(summing.shape[0]), -summing)).tocsr()  # aggregate minus its parts
    with threadpool_limits(1):  # a sum split over threads would round differently
        solve = splu((gaps @ sparse.diags_array(diagonal) @ gaps.T).tocsc(), permc_spec="MMD_AT_PLUS_A").solve
        loadings, multipliers = gaps @ factors, solve(gaps @ base)
        if factors.size:
            solved = solve(loadings)
            small = np.eye(factors.shape[1]) + loadings.T @ solved
            multipliers -= solved @ np.linalg.solve(small, loadings.T @ multipliers)
        return base - diagonal[:, None] * (gaps.T @ multipliers) - factors @ (loadings.T @ multipliers)


def shrinkage(centred: Floats) -> float:
    """Schäfer and Strimmer's weight on the diagonal, from sums over times, not over pairs of series."""
    n, spread = centred.shape[1], np.sqrt((centred**2).mean(axis=1, keepdims=True))
    unit = np.divide(centred, spread, out=np.zeros_like(centred), where=spread > 0)
    squares = unit**2
    products_squared = (squares.sum(axis=0) ** 2).sum() - (squares**2).sum()
    between_times = (np.einsum("st,su->tu", unit, unit) ** 2).sum()
    correlations_squared = (between_times - (squares.sum(axis=1) ** 2).sum()) / n**2
    if not correlations_squared > 0:
        return 1.0
    noise = (products_squared - n * correlations_squared) / (n * (n - 1))
    return float(np.clip(noise / correlations_squared, LEAST_SHRINKAGE, 1))


def _summing_matrix(hierarchy: Hierarchy, series: Ints) -> tuple[Any, Any]:
    from scipy import sparse

    is_bottom = hierarchy.is_bottom[series]
    place = np.full(hierarchy.level.size, -1)
    place[series[~is_bottom]] = np.arange((~is_bottom).sum())
    parents = place[hierarchy.parents[series[is_bottom]]]
    columns, levels = np.nonzero(parents >= 0)
    shape = (int((~is_bottom).sum()), len(parents))
    return is_bottom, sparse.csr_array((np.ones(columns.size), (parents[columns, levels], columns)), shape)


def _first_positive(deviations: Floats) -> Floats:
    """Of each row: the first lead may be a closed day."""
    return deviations[np.arange(len(deviations)), (deviations > 0).argmax(axis=1)]


def _variances(errors: Floats, first_step_sd: Floats) -> Floats:
    """The errors' mean square or, with too few errors, the model's own one-step variance. Never zero."""
    known = (~np.isnan(errors)).sum(axis=1)
    variances = np.where(known > 2, np.nansum(errors**2, axis=1) / np.maximum(known, 1), first_step_sd**2)
    return np.maximum(variances, 1e-12 * variances.max() or 1.0)
