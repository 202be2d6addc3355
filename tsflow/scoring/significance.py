"""Is a difference in scores real? And does a quantile keep its promise?"""

import math

import numpy as np

from tsflow.core.arrays import Floats, Ints

LEAST_FOLDS = 3  # that do not overlap; a t-test of two has one degree of freedom, and next to no power
LEAST_SERIES = 5  # to pair losses by series; with fewer, the folds give more pairs
LEAST_BLOCKS = 10  # for a confidence set; their signs then have a thousand patterns
MOST_BLOCKS = 200  # more would only cost time
DRAWS = 2000  # a p-value near 0.1 is then within 0.007 of its limit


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
    """Each column's p-value of belonging to the model confidence set. Rows are folds in order, or series.

    Hansen, Lunde and Nason's elimination by the largest t statistic, with that statistic's distribution
    from random signs. Their bootstrap, as in `arch`, drops an equal model in a quarter of ten-fold trials.
    """
    losses = losses[np.isfinite(losses).all(axis=1)]
    count = len(losses)
    # Folds are summed in blocks that are long enough to be nearly independent.
    length = max(2 * overlap - 1, min(math.isqrt(count), count // LEAST_BLOCKS)) if is_timed else 1
    if (blocks := min(count // max(length, 1), MOST_BLOCKS)) < LEAST_BLOCKS:
        return np.full(losses.shape[1], np.nan)
    distinct, which = np.unique(losses, axis=1, return_inverse=True)  # twins stay or go together
    sums = np.add.reduceat(distinct, np.arange(blocks) * count // blocks)
    signs = np.vstack((np.ones(blocks), np.random.default_rng(seed).choice([-1.0, 1.0], (DRAWS - 1, blocks))))
    p_values, left, p = np.ones(distinct.shape[1]), list(range(distinct.shape[1])), 0.0
    while len(left) > 1:
        excess = sums[:, left] - sums[:, left].mean(axis=1, keepdims=True)
        # No sign changes the sum of squares, so this ranks draws and models just as their t statistics do.
        statistics = signs @ (excess / np.maximum(np.linalg.norm(excess, axis=0), np.finfo(float).tiny))
        p = max(p, float(np.mean(statistics.max(axis=1) >= statistics[0].max() - 1e-9)))
        p_values[left.pop(int(statistics[0].argmax()))] = p
    return p_values[which.ravel()]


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
