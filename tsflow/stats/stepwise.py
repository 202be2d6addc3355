"""Finds the few terms that move a series, beside a level and a season that both drift.

Target and terms go through the same exponential smoothing. Least squares on its errors is then generalised
least squares, in which a shared trend or season cannot pass for an effect.
"""

import math
from typing import NamedTuple

import numpy as np

from tsflow.core.arrays import Bools, Floats
from tsflow.kernels.loading import load_kernel
from tsflow.stats.boxcox import LEAST_SHARE

RATES = (0.02, 0.1, 0.25, 0.5, 0.9)  # of the level: from noise around a line to a random walk
_OUTLIER = 5.0  # mean absolute errors, about four standard deviations
_LONE_DOUBT = 3.0  # under heavy tails, a term that rests on one point needs twice the t statistic
_TAIL_ROWS = 200  # with far fewer errors, heavy tails cannot be ruled out
_SHRINKAGE = 1.5  # an effect loses about this many times its variance over its square
_FLOORED_SHARE = 0.1  # with more zeros than this, effects are additive


class CandidateTerms(NamedTuple):
    """Candidate terms, and what each needs to be chosen."""

    values: Floats  # (terms, rows)
    hurdles: Floats  # the squared t statistic; 0 for a term that always stays
    initial: Bools  # the search starts with these

    def joined(self, other: "CandidateTerms") -> "CandidateTerms":
        return CandidateTerms._make(map(np.concatenate, zip(self, other, strict=True)))


def hurdle(base: float, tried: int) -> float:
    """The squared t statistic that a term needs: the more are tried, the larger the best is by chance."""
    return base + 2 * math.log(max(tried, 1))


def clipped(errors: Floats, count: float) -> Floats:
    """With the outliers among the `count` real ones pulled in."""
    limit = _OUTLIER * np.abs(errors).sum() / max(count, 1.0)
    return np.minimum(np.maximum(errors, -limit), limit)


def logarithms(y: Floats, has_true_zero: bool) -> Floats | None:
    """For a series whose effects may be multiplicative."""
    values = y[~np.isnan(y)]
    floor = LEAST_SHARE * values.sum() / values.size
    if not has_true_zero or floor <= 0 or (lowest := values.min()) < 0:
        return None
    if lowest < floor and (values < floor).mean() < _FLOORED_SHARE:
        return np.log(np.maximum(y, floor))
    return np.log(y) if lowest > 0 else None


class Whitener(NamedTuple):
    """The exponential smoothing that takes a series' own level and season out of a regression."""

    observed: Bools
    season: int
    rate: float = RATES[2]

    def errors(self, series: Floats) -> Floats:
        """The one-step errors of each row."""
        return load_kernel("stepwise").innovations(series, self.observed, self.season, self.rate)

    def tuned(self, rest: Floats, rates: tuple[float, ...] = RATES) -> "Whitener":
        """With the best rate for `rest`. Large errors count little: they may be effects."""
        options = [Whitener(self.observed, self.season, rate) for rate in rates]
        return min(options, key=lambda option: np.sqrt(np.abs(option.errors(rest[None]))).sum())


class Stepwise:
    """A search among candidate terms, for any target. Coefficients are 0 for terms that are not chosen."""

    def __init__(self, candidates: CandidateTerms, whitener: Whitener) -> None:
        self.candidates, self.whitener = candidates, whitener
        self.terms = whitener.errors(candidates.values)
        self.gram, self.sizes = self.terms @ self.terms.T, np.vecdot(candidates.values, candidates.values)
        self.rows = max(float(np.count_nonzero(whitener.observed) - whitener.season), 1.0)

    def _select(self, target: Floats, hurdles: Floats, initial: Bools) -> Floats:
        select, products = load_kernel("stepwise").select, self.terms @ target
        return select(self.gram, products, target @ target, self.sizes, hurdles, self.rows, initial)

    def rough(self, y: Floats) -> tuple[Floats, Floats]:
        """The coefficients of plain stepwise least squares, and its smoothed errors."""
        target = self.whitener.errors(y[None])[0]
        coefficients = self._select(target, self.candidates.hurdles, self.candidates.initial)
        return coefficients, target - coefficients @ self.terms

    def refined(self, coefficients: Floats, errors: Floats) -> Floats:
        """A `rough` fit again: with outliers pulled in, and each term judged and shrunk by its own doubt."""
        hurdles = self.candidates.hurdles
        if not errors.any() or not coefficients[hurdles > 0].any():
            return coefficients
        kept = clipped(errors, self.rows)
        target, doubts = coefficients @ self.terms + kept, self._doubts(errors, kept)
        coefficients = self._select(target, hurdles * doubts, coefficients != 0)
        at = coefficients.nonzero()[0]
        variance = kept @ kept / max(self.rows - at.size, 1.0)
        ridge = _SHRINKAGE * variance * (doubts * (hurdles > 0))[at] / coefficients[at] ** 2
        coefficients[at] = np.linalg.solve(self.gram[at][:, at] + np.diag(ridge), self.terms[at] @ target)
        return coefficients

    def _doubts(self, errors: Floats, kept: Floats) -> Floats:
        """By how much least squares understates each term's variance: for uneven or lasting errors."""
        terms, squares, total = self.terms, self.gram.diagonal() + 1e-300, kept @ kept
        squared, losses = terms * terms, errors * errors
        uneven = squared @ losses / squares / (total / self.rows)
        # The share of a term that rests on one point: there, a stray value cannot be told from an effect.
        lone = np.vecdot(squared, squared) / squares / squares
        shares = losses / losses.sum()
        tails = max(self.rows * (shares @ shares) - 3, 0.0) + _TAIL_ROWS / self.rows  # by the excess kurtosis
        lasting = np.vecdot(terms[:, 1:], terms[:, :-1]) / squares * (kept[1:] @ kept[:-1]) / total
        return np.maximum(uneven, 1.0) * (1 + min(tails, _LONE_DOUBT) * lone) * inflation(lasting, 0.99)


def inflation(autocorrelation: Floats, most: float) -> Floats:
    """The factor by which autocorrelation, taken between 0 and `most`, raises the variance of a mean."""
    held = np.minimum(np.maximum(autocorrelation, 0.0), most)
    return (1 + held) / (1 - held)
