"""Is a difference in scores real? And does a quantile keep its promise?"""

import math

import numpy as np

from tsflow.core.arrays import Floats, Ints

LEAST_FOLDS = 3  # that do not overlap; a t-test of two has one degree of freedom, and next to no power
LEAST_SERIES = 5  # to pair losses by series; with fewer, the folds give more pairs
LEAST_FOR_CONFIDENCE_SET = 10


def diebold_mariano(differences: Floats, overlap: int = 1) -> float:
    """The p-value that mean loss differences are zero, with Harvey, Leybourne and Newbold's correction.

    Differences `overlap` or more apart are taken as uncorrelated. With 1 this is the paired t-test.
    The degrees of freedom count the differences that do not overlap: with n - 1 it rejects twice too often.
    """
    differences = differences[~np.isnan(differences)]
    n = differences.size
    if n < LEAST_FOLDS * overlap or not np.isfinite(differences).all():
        return math.nan
    if not differences.any():
        return 1.0
    centred = differences - differences.mean()
    covariances = [float((centred[lag:] * centred[: n - lag]).sum()) / n for lag in range(overlap)]
    # Overlap cannot add information, and a sample that says so would make the test reject too often.
    variance = max(covariances[0] + 2 * sum(covariances[1:]), covariances[0])
    if variance == 0:
        return 0.0
    correction = (n + 1 - 2 * overlap + overlap * (overlap - 1) / n) / n
    t = float(differences.mean()) * math.sqrt(n * correction / variance)
    from scipy.special import stdtr  # a quarter of the import time of scipy.stats

    return float(2 * stdtr(n // overlap - 1, -abs(t)))


def holm(p_values: Floats) -> Floats:
    """Adjusted for the number of tests; NaN is no test."""
    tested = np.flatnonzero(~np.isnan(p_values))
    order = tested[np.argsort(p_values[tested])]
    adjusted = p_values.copy()
    adjusted[order] = np.minimum(1, np.maximum.accumulate(p_values[order] * np.arange(order.size, 0, -1)))
    return adjusted


def confidence_set(losses: Floats, overlap: int, is_timed: bool, seed: int) -> Floats:
    """Each column's p-value of belonging to the model confidence set. Rows are folds in order, or series."""
    from arch.bootstrap import MCS

    losses = losses[np.isfinite(losses).all(axis=1)]
    if len(losses) < LEAST_FOR_CONFIDENCE_SET:
        return np.full(losses.shape[1], np.nan)
    distinct, which = np.unique(losses, axis=1, return_inverse=True)  # twins would divide by zero
    if distinct.shape[1] == 1:
        return np.ones(losses.shape[1])
    block = max(overlap, math.isqrt(len(losses))) if is_timed else 1
    test = MCS(distinct, size=0.1, block_size=block, method="max", seed=seed)
    test.compute()
    return test.pvalues["Pvalue"].sort_index().to_numpy()[which.ravel()]


def kupiec(breached: float, count: float, probability: float) -> float:
    """The p-value that breaches are as frequent as promised."""
    if not count:
        return math.nan
    promised = min(probability, 1 - probability)
    kept = count - breached
    return _chi_square_p(
        _best_loglik(breached, kept) - breached * math.log(promised) - kept * math.log1p(-promised)
    )


def christoffersen(transitions: Ints) -> float:
    """The p-value that breaches do not cluster. `transitions[i, j]` counts state i followed by state j."""
    if not transitions.sum():
        return math.nan
    return _chi_square_p(
        sum(_best_loglik(*row) for row in transitions) - _best_loglik(*transitions.sum(axis=0))
    )


def _best_loglik(*counts: float) -> float:
    return sum(count * math.log(count / sum(counts)) for count in counts if count)


def _chi_square_p(loglik_gain: float) -> float:
    """For a likelihood ratio with one degree of freedom."""
    from scipy.special import chdtrc

    return float(chdtrc(1, 2 * max(loglik_gain, 0.0)))
