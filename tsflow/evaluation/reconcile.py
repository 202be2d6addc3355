"""Makes a hierarchy's forecasts add up, with sparse algebra: no matrix is series by series."""

from typing import Any

import numpy as np

from tsflow.core.arrays import Floats, Ints, offsets_of
from tsflow.evaluation.backtest import RECENT_FITTED
from tsflow.evaluation.hierarchy import Hierarchy
from tsflow.evaluation.origins import FINAL, Layout
from tsflow.evaluation.outcome import Outcome

LEAST_SHRINKAGE = 0.01  # keeps the covariance invertible


def reconcile(outcome: Outcome, layout: Layout, hierarchy: Hierarchy) -> Outcome:
    """Each distribution moves to its reconciled mean, one cutoff at a time. Medians would not add."""
    method = hierarchy.method
    origins, means = layout.origins, outcome.marginals.mean.copy()
    occasions = 2 * layout.cutoffs + (origins.fold == FINAL)
    for occasion in np.unique(occasions[origins.steps > 0]):
        group = np.flatnonzero(occasions == occasion)
        is_bottom, summing = _summing_matrix(hierarchy, origins.series[group])
        # A series that ended earlier is forecast from its own end, and is no part of these totals.
        if is_bottom.all() or (occasion % 2 and occasion != occasions.max()):
            continue
        group = np.concatenate((group[~is_bottom], group[is_bottom]))
        rows = layout.row_offsets[group, None] + np.arange(np.diff(layout.row_offsets)[group[0]])
        errors = (
            _recent_errors(outcome, layout, group) if method in ("wls", "mint") else np.empty((group.size, 0))
        )
        variances = _variances(errors, outcome.marginals.take(rows[:, 0]).deviation)
        means[rows] = coherent(means[rows], summing, method, variances, errors)
    return Outcome(outcome.fits, outcome.marginals.moved(means))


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
    correlations_squared = (
        (np.einsum("st,su->tu", unit, unit) ** 2).sum() - (squares.sum(axis=1) ** 2).sum()
    ) / n**2
    noise = (products_squared - n * correlations_squared) / (n * (n - 1))
    return (
        float(np.clip(noise / correlations_squared, LEAST_SHRINKAGE, 1)) if correlations_squared > 0 else 1.0
    )


def _summing_matrix(hierarchy: Hierarchy, series: Ints) -> tuple[Any, Any]:
    from scipy import sparse

    is_bottom = hierarchy.parents[series, 0] >= 0
    place = np.full(hierarchy.level.size, -1)
    place[series[~is_bottom]] = np.arange((~is_bottom).sum())
    parents = place[hierarchy.parents[series[is_bottom]]]
    columns, levels = np.nonzero(parents >= 0)
    shape = (int((~is_bottom).sum()), len(parents))
    return is_bottom, sparse.csr_array((np.ones(columns.size), (parents[columns, levels], columns)), shape)


def _recent_errors(outcome: Outcome, layout: Layout, group: Ints) -> Floats:
    """(origins, times): one-step errors up to the shared cutoff, at the times when most series have one."""
    (fitted, lengths), panel, origins = outcome.fitted, layout.panel, layout.origins
    ago = np.arange(min(RECENT_FITTED, int(lengths[group].max())), 0, -1)
    exists = ago <= lengths[group, None]
    predicted = fitted[np.where(exists, offsets_of(lengths)[group + 1, None] - ago, 0)]
    actual = panel.values[
        np.where(exists, (panel.offsets[origins.series[group]] + origins.end[group])[:, None] - ago, 0)
    ]
    errors = np.where(exists, actual - predicted, np.nan)
    return errors[:, np.isnan(errors).mean(axis=0) < 0.5]


def _variances(errors: Floats, first_step_sd: Floats) -> Floats:
    """The errors' mean square or, with too few errors, the model's own one-step variance. Never zero."""
    known = (~np.isnan(errors)).sum(axis=1)
    variances = np.where(known > 2, np.nansum(errors**2, axis=1) / np.maximum(known, 1), first_step_sd**2)
    return np.maximum(variances, 1e-12 * variances.max() or 1.0)
