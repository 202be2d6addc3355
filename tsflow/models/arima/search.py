"""Choosing ARIMA orders: Hyndman and Khandakar's stepwise search, a leaner one, or every small form."""

import itertools
import math
from functools import lru_cache

import numpy as np

from tsflow.models.arima.likelihood import Form, Likelihood, Peak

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
_UPWARD_MOVES = ((0, 0, 1, 0, 0), (1, 0, 0, 0, 0), (0, 1, 0, 0, 0), (0, 0, 0, 1, 0), (0, 0, 0, 0, 1))
_EVERY_FORM = tuple(
    form
    for form in itertools.product(range(6), range(6), range(3), range(3), (_ALL, 0))
    if sum(form[:4]) <= 5
)


class OrderSearch:
    """The best form so far, between the `lowest` and the `highest`."""

    def __init__(self, likelihood: Likelihood, lowest: Form, highest: Form, criterion: str) -> None:
        self.likelihood, self.lowest, self.highest, self.criterion = likelihood, lowest, highest, criterion
        self.best = Peak((0,) * 5, np.empty(0), np.empty(0), math.inf, likelihood.data.shape[1], 0.0)
        self.score, self.tried = math.inf, set[Form]()
        self.is_wary = True  # of roots near the unit circle, and of AR and MA roots that cancel

    def stepwise(self, exhaustive: bool) -> Peak:
        self._walk(_OPENINGS, _MOVES)
        for form in _within(self.lowest, _EVERY_FORM, self.lowest, self.highest) if exhaustive else ():
            self._improves(form)
        return self.best

    def upwards(self, seasonal_d: int) -> Peak:
        """For many cycles: add one parameter at a time to a form that suits most such series.

        On so many points a spare parameter costs nothing, and a root near the circle is a slow level.
        """
        self.is_wary, terms = False, 0 if seasonal_d else _ALL
        self._walk(((1, 1, 0, seasonal_d, terms), (0, 0, 0, seasonal_d, terms)), _UPWARD_MOVES)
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
        known = [*self.best.partials.tolist(), 0.0]
        start = np.array([known[position] for position in _shared(self.best.form, form, self.is_wary)])
        to_beat = self.score - self._cost(start.size + 1, self.best.n_errors) + _SLACK
        peak = self.likelihood.climb(form, start, _TOLERANCE, _ITERATIONS, to_beat)
        score = peak.deviance + self._cost(start.size + 1, peak.n_errors)
        if score < self.score and self.is_wary and _has_near_unit_root(peak):
            score += _REJECTED
        if not score < self.score:
            return False
        self.best, self.score = peak, score
        return True

    def _cost(self, k: int, count: int) -> float:
        if count <= k + 1:
            return _REJECTED * k
        if self.criterion == "aicc":
            return 2 * k * count / (count - k - 1)
        return k * (math.log(count) if self.criterion == "bic" else 2)


@lru_cache(maxsize=4096)
def _within(origin: Form, moves: tuple[Form, ...], lowest: Form, highest: Form) -> tuple[Form, ...]:
    forms = np.clip(np.add(origin, moves), lowest, highest)
    return tuple(dict.fromkeys(map(tuple, forms.tolist())))


@lru_cache(maxsize=4096)
def _shared(earlier: Form, form: Form, is_wary: bool) -> list[int]:
    """Where each parameter of `form` lies in an earlier one, or -1 if it starts at zero."""
    first = (
        2 if is_wary and form[0] and form[1] else 0
    )  # from a neighbour they stall where their roots cancel
    return [
        sum(earlier[:block]) + i if i < earlier[block] and block >= first else -1
        for block, size in enumerate(form)
        for i in range(size)
    ]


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
