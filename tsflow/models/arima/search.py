"""Choosing ARIMA orders: Hyndman and Khandakar's stepwise search, a leaner one, or every small form."""

import itertools
import math
from functools import lru_cache

import numpy as np

from tsflow.core.arrays import Ints
from tsflow.models.arima.likelihood import Form, Likelihood, Peak
from tsflow.models.arima.structure import Structure

ROOT_MARGIN = 1.01  # Hyndman and Khandakar's: a root nearer the unit circle makes a form unreliable
_REJECTED = 1e9  # added to a criterion, so that the least bad form wins if all are rejected
_TOLERANCE, _ITERATIONS = 0.02, 25  # enough to rank forms, whose criteria differ by about 2
_SLACK = 0.5  # of deviance, by which a form may look hopeless and still be climbed further

_ALL = 99  # the search clips each number to its limits
# Theirs starts at (2, 2, 1, 1). On M3's training parts this start was as accurate, and a fifth faster.
_OPENINGS = ((1, 1, 1, 1, _ALL), (0, 0, 0, 0, _ALL), (1, 0, 1, 0, _ALL), (0, 1, 0, 1, _ALL), (0, 0, 0, 0, 0))
_PAIRS = ((-1, 0), (0, -1), (1, 0), (0, 1), (-1, -1), (-1, 1), (1, -1), (1, 1))
_MOVES = (
    *((0, 0, *pair, 0) for pair in _PAIRS),
    *((*pair, 0, 0, 0) for pair in _PAIRS),
    *((0, 0, 0, 0, step) for step in (-1, 1)),
)
_UPWARD_MOVES = ((0, 0, 1, 0, 0), (1, 0, 0, 0, 0), (0, 1, 0, 0, 0), (0, 0, 0, 1, 0))
_USUAL_PARTIALS = np.array([-0.9, -0.5, 0, -0.9, 0])  # a slow level under noise, and a steady season
_UPWARD_TOLERANCE = 1.0  # a parameter whose first step promises less is not worth its cost of 2
_EVERY_FORM = tuple(
    form
    for form in itertools.product(range(6), range(6), range(3), range(3), (_ALL, 0))
    if sum(form[:4]) <= 5
)


class OrderSearch:
    """The best form so far, between the `lowest` and the `highest`."""

    def __init__(self, likelihood: Likelihood, lowest: Form, highest: Form, criterion: str) -> None:
        self.likelihood, self.lowest, self.highest, self.criterion = likelihood, lowest, highest, criterion
        self.best = Peak(
            (0,) * 5, np.empty(0), np.empty(0), math.inf, likelihood.data.shape[1], 0.0, np.empty(0)
        )
        self.score, self.tried = math.inf, set[Form]()
        self.tolerance = _TOLERANCE
        self.is_wary = True  # of roots near the unit circle, and of AR and MA roots that cancel

    def stepwise(self, exhaustive: bool) -> Peak:
        self._walk(_OPENINGS, _MOVES)
        for form in _within(self.lowest, _EVERY_FORM, self.lowest, self.highest) if exhaustive else ():
            self._improves(form)
        return self.best

    def upwards(self, structure: Structure) -> Peak:
        """For many cycles: add one lag at a time to a form that suits most such series, without a drift.

        On so many points a spare parameter costs nothing, and a root near the circle is a slow level.
        """
        self.is_wary, self.tolerance, terms = False, _UPWARD_TOLERANCE, 0 if structure.consumed else _ALL
        usual = int(not structure.d), 1, 0, structure.D, 0
        self.best = self.best._replace(form=usual, partials=_USUAL_PARTIALS.repeat(usual))
        self._walk(((1, 1, 0, structure.D, terms), (0, 0, 0, structure.D, terms)), _UPWARD_MOVES)
        return self.best

    def _walk(self, openings: tuple[Form, ...], moves: tuple[Form, ...]) -> None:
        for form in _within(self.lowest, openings, self.lowest, self.highest):
            self._improves(form)
        while any(map(self._improves, _within(self.best.form, moves, self.lowest, self.highest))):
            pass

    def _improves(self, form: Form) -> bool:
        if form in self.tried:
            return False
        self.tried.add(form)
        start, (there, here) = np.zeros(sum(form)), _shared(self.best.form, form, self.is_wary)
        start[here] = self.best.partials[there]
        cost = _cost(self.criterion, start.size + 1, self.best.n_errors)
        peak = self.likelihood.climb(form, start, self.tolerance, _ITERATIONS, self.score - cost + _SLACK)
        score = peak.deviance + _cost(self.criterion, start.size + 1, peak.n_errors)
        if score < self.score and self.is_wary and _has_near_unit_root(peak):
            score += _REJECTED
        if not score < self.score:
            return False
        self.best, self.score = peak, score
        return True


@lru_cache(maxsize=4096)
def _cost(criterion: str, k: int, count: int) -> float:
    """Of `k` parameters for `count` errors, in deviance."""
    if count <= k + 1:
        return _REJECTED * k
    if criterion == "aicc":
        return 2 * k * count / (count - k - 1)
    return k * (math.log(count) if criterion == "bic" else 2)


@lru_cache(maxsize=4096)
def _within(origin: Form, moves: tuple[Form, ...], lowest: Form, highest: Form) -> tuple[Form, ...]:
    forms = np.clip(np.add(origin, moves), lowest, highest)
    return tuple(dict.fromkeys(map(tuple, forms.tolist())))


@lru_cache(maxsize=4096)
def _shared(earlier: Form, form: Form, is_wary: bool) -> tuple[Ints, Ints]:
    """The parameters that `form` takes from an earlier one: their places there, and in it."""
    # AR and MA lags together start anew: from a neighbour they would stall where their roots cancel.
    blocks = range(2 if is_wary and form[0] and form[1] else 0, len(form))
    shared = [(block, i) for block in blocks for i in range(min(earlier[block], form[block]))]
    there, here = (np.array([sum(one[:block]) + i for block, i in shared], int) for one in (earlier, form))
    return there, here


def _has_near_unit_root(peak: Peak) -> bool:
    """The seasonal MA part is exempt: its unit root only says that a differenced season is fixed."""
    coefficients = iter(peak.coefficients.tolist())
    for degree in peak.form[:3]:
        stretched = [next(coefficients) * ROOT_MARGIN**lag for lag in range(1, degree + 1)]
        while stretched:  # Durbin-Levinson in reverse
            if not abs(partial := stretched.pop()) < 1:
                return True
            pairs = zip(stretched, reversed(stretched), strict=True)
            stretched = [(first - partial * last) / (1 - partial * partial) for first, last in pairs]
    return False
