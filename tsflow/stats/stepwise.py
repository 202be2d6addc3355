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

    columns: Floats  # (rows, terms)
    hurdles: Floats  # the squared t statistic; 0 for a term that always stays
    initial: Bools  # the search starts with these

    def joined(self, other: "CandidateTerms") -> "CandidateTerms":
        if not other.hurdles.size:
            return self
        return CandidateTerms(*(np.concatenate(pair, axis=-1) for pair in zip(self, other, strict=True)))


class Effects(NamedTuple):
    """A regression's result."""

    coefficients: Floats  # 0 for a term that was not chosen
    error: float  # the mean absolute one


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

    def errors(self, columns: Floats, rates: Floats | None = None) -> Floats:
        out = np.empty(columns.shape)
        rates = np.full(columns.shape[1], self.rate) if rates is None else rates
        load_kernel("stepwise").innovations(columns, self.observed, self.season, rates, out)
        return out

    def tuned(self, rest: Floats, rates: tuple[float, ...] = RATES) -> tuple["Whitener", Floats]:
        """With the best rate for `rest`, and its errors. Large ones count little: they may be effects."""
        errors = self.errors(np.repeat(rest[:, None], len(rates), axis=1), np.array(rates))
        best = int((np.ones(rest.size) @ np.sqrt(np.abs(errors))).argmin())
        return self._replace(rate=rates[best]), errors[:, best]

    def regress(self, design: CandidateTerms, targets: list[Floats], careful: bool = True) -> list[Effects]:
        """For each target. Without `careful`, plain stepwise least squares."""
        count, raw = design.hurdles.size, np.empty((self.observed.size, design.hurdles.size + len(targets)))
        raw[:, :count], raw[:, count:] = design.columns, np.array(targets).T
        errors = self.errors(raw)
        gram = errors.T @ errors
        sizes = np.einsum("tk,tk->k", design.columns, design.columns)
        rows = float(np.count_nonzero(self.observed) - self.season)
        results = []
        for target in range(count, raw.shape[1]):
            own = np.append(np.arange(count), target)
            problem = _Problem(errors[:, :count], errors[:, target], gram[own][:, own], sizes, rows)
            results.append(problem.solve(design, careful))
        return results


class _Problem(NamedTuple):
    """One target's regression, after smoothing."""

    terms: Floats
    target: Floats
    gram: Floats  # of the terms, then the target
    sizes: Floats
    rows: float

    def _select(self, hurdles: Floats, initial: Bools) -> Floats:
        swept, chosen = self.gram.copy(), initial.copy()
        hurdles = hurdles * (1 + np.minimum(hurdles / (2 * max(self.rows, 1.0)), 1.0))  # Student's tails
        load_kernel("stepwise").select(swept, self.sizes, hurdles, self.rows, chosen)
        return np.where(chosen, swept[-1, :-1], 0.0)

    def solve(self, design: CandidateTerms, careful: bool) -> Effects:
        coefficients = self._select(design.hurdles, design.initial)
        errors = self.target - self.terms @ coefficients
        typical = float(np.abs(errors).sum()) / max(self.rows, 1.0)
        if not careful or not typical or not coefficients[design.hurdles > 0].any():
            return Effects(coefficients, typical)
        # Again, with outliers pulled in, and with each term's own uncertainty.
        kept = clipped(errors, self.rows)
        target = self.target - errors + kept
        self.gram[-1, :-1] = self.gram[:-1, -1] = target @ self.terms
        self.gram[-1, -1] = target @ target
        doubts = self._doubts(errors, kept)
        coefficients = self._select(design.hurdles * doubts, coefficients != 0)
        at = np.flatnonzero(coefficients)
        variance = kept @ kept / max(self.rows - at.size, 1.0)
        ridge = _SHRINKAGE * variance * (doubts * (design.hurdles > 0))[at] / coefficients[at] ** 2
        coefficients[at] = np.linalg.solve(self.gram[at][:, at] + np.diag(ridge), self.gram[-1, at])
        errors = self.target - self.terms @ coefficients
        return Effects(coefficients, float(np.abs(errors).sum()) / max(self.rows - at.size / 2, 1.0))

    def _doubts(self, errors: Floats, kept: Floats) -> Floats:
        """By how much least squares understates each term's variance: for uneven or lasting errors."""
        terms, squares, total = self.terms, self.gram.diagonal()[:-1] + 1e-300, kept @ kept
        squared = terms * terms
        uneven = (errors * errors) @ squared / squares / (total / self.rows)
        # The share of a term that rests on one point: there, a stray value cannot be told from an effect.
        lone = np.einsum("tk,tk->k", squared, squared) / squares / squares
        kurtosis = self.rows * np.sum(np.square(errors * errors / (errors @ errors)))
        tails = max(kurtosis - 3, 0.0) + _TAIL_ROWS / self.rows
        lasting = np.einsum("tk,tk->k", terms[1:], terms[:-1]) / squares * (kept[1:] @ kept[:-1]) / total
        lasting = np.clip(lasting, 0.0, 0.99)
        return np.maximum(uneven, 1.0) * (1 + min(tails, _LONE_DOUBT) * lone) * (1 + lasting) / (1 - lasting)
