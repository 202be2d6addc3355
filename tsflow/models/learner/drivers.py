"""Which drivers matter across a panel, and their effects: pooled first, then adjusted by each series."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tsflow.core.arrays import Floats, Ints
from tsflow.kernels.loading import load_kernel
from tsflow.models.learner.series import Cycles, Warped
from tsflow.models.learner.terms import DriverTerm, RegressorScale, candidate_terms, evaluate

MOST_TERMS = 40  # a series' regression costs their square at each point
MOST_LEADING = 6  # regressors that the learner sees one by one; the others only through their effects
# The squared t statistic that a term needs. A named regressor itself needs little, since one that means
# nothing costs little. One that drifts needs much more: it passes by chance, and then carries forecasts off.
EVIDENCE, DRIFT_EVIDENCE = 3.0, 18.0
LEAST_VARIETY = 0.3  # an effect differs between series, and over time, by at least this share of itself
MEMORY = 60  # in `recent` windows: a series' own effects forget at this pace
RIDGE = 0.1  # in points; keeps a term that a series never shows out of the divisions


class TermEvidence(NamedTuple):
    """What a sample of series says about some terms."""

    grams: Floats  # (series, 1 + terms, 1 + terms): cross products of innovations, the target first
    counts: Floats
    # By term: how many times errors that persist, and errors that series share, inflate a squared t.
    serial: Floats
    crosswise: Floats
    needed: Floats

    def take(self, terms: Ints) -> "TermEvidence":
        columns = np.append(0, terms + 1)
        grams = self.grams[:, columns][:, :, columns]
        return TermEvidence(grams, self.counts, self.serial[terms], self.crosswise[terms], self.needed[terms])


@dataclass(frozen=True)
class PooledEffects:
    """The terms of a regression that every series estimates for itself, starting from the panel's effects."""

    regressor_scale: RegressorScale
    terms: list[DriverTerm]  # the weightiest first
    effects: Floats
    penalties: Floats  # how many points' worth the panel's effects count for in a series

    @classmethod
    def choose(cls, sample: Sequence[Warped], cycles: Cycles) -> "PooledEffects":
        contexts = [series.context for series in sample]
        regressor_scale = RegressorScale.of([context.regressors for context in contexts])
        terms = candidate_terms(regressor_scale, contexts, cycles.recent)
        if not terms or not (evidence := _gather(sample, regressor_scale, terms, cycles)).counts.size:
            return cls(regressor_scale, [], np.empty(0), np.empty(0))
        chosen = _forward_selection(evidence)
        return cls(regressor_scale, [terms[i] for i in chosen], *_pool(evidence.take(chosen)))

    @property
    def leading(self) -> list[int]:
        return list(dict.fromkeys(term.column for term in self.terms if term.shape != "days"))[:MOST_LEADING]

    def own_effects(self, values: Floats, terms: Floats, origins: Ints, cycles: Cycles) -> Floats:
        """(origins, terms): a series' effects as the points before each ascending origin show them."""
        effects = np.empty((origins.size, len(terms)))
        if self.terms:
            errors, decay = cycles.innovations(values, terms), 1 - 1 / (MEMORY * cycles.recent)
            kernel = load_kernel("learner_drivers")
            kernel.running_effects(errors, origins, decay, self.effects, self.penalties, effects)
        return effects


def _gather(
    sample: Sequence[Warped], regressor_scale: RegressorScale, terms: list[DriverTerm], cycles: Cycles
) -> TermEvidence:
    dates, size = np.unique(np.concatenate([series.context.times for series in sample])), 1 + len(terms)
    grams, counts = [], []
    squares, lagged, by_date = np.full(size, 1e-300), np.zeros(size), np.zeros((dates.size, size))
    for values, _, context in sample:
        table = evaluate(terms, regressor_scale.apply(context.regressors, values.size), context)
        errors = cycles.innovations(values, table)
        if not (count := np.count_nonzero(np.abs(errors[:, 0]) > 1e-12)):
            continue
        grams.append(errors.T @ errors)
        counts.append(count)
        errors /= np.sqrt(grams[-1][0, 0] / count)
        squares += np.einsum("tj,tj->j", errors, errors)
        lagged += np.einsum("tj,tj->j", errors[1:], errors[:-1])
        by_date[np.searchsorted(dates, context.times)] += errors
    persistence = np.clip(lagged[0] / squares[0] * lagged[1:] / squares[1:], 0.0, 0.98)
    shared = np.maximum(np.einsum("tj,tj->j", by_date, by_date) / squares - 1, 0.0)
    crosswise = 1 + shared[0] * shared[1:] / max(len(grams) - 1, 1)
    is_further = np.array([term.shape != "itself" for term in terms])  # one of many shapes that are tried
    drift = np.maximum(lagged[1:] / squares[1:], 0.0) ** 2
    needed = EVIDENCE + DRIFT_EVIDENCE * drift + is_further * 2 * np.log(size)
    serial = (1 + persistence) / (1 - persistence)
    return TermEvidence(np.array(grams), np.array(counts, float), serial, crosswise, needed)


def _noise(squares: Floats, evidence: TermEvidence, estimated: int) -> Floats:
    """(series, 1): the variance of errors with these sums of squares. An exact fit still leaves a little."""
    least = 1e-6 * evidence.grams[:, 0, 0]
    return (np.maximum(squares, least) / np.maximum(evidence.counts - estimated, 1))[:, None]


def _forward_selection(evidence: TermEvidence) -> Ints:
    """Terms in the order of what they add, while either their shared effect or the series' own ones show."""
    grams, _, serial, crosswise, needed = evidence
    left, moments = grams[:, 0, 0].copy(), grams[:, 0, 1:].copy()
    squares = np.einsum("sjj->sj", grams)[:, 1:] + RIDGE
    # A mean of many series' squared t statistics stays near 1 by chance.
    own_evidence = 1.5 + (needed - 1.5) * np.sqrt(crosswise / len(grams))
    chosen: list[int] = []
    factor = np.zeros((len(grams), MOST_TERMS, serial.size))  # of each series' Cholesky decomposition
    for step in range(MOST_TERMS):
        noise = _noise(left, evidence, step)
        own = (moments**2 / squares / noise).mean(axis=0)
        shared = (moments / noise).sum(axis=0) ** 2 / (squares / noise).sum(axis=0)
        unexplained = np.maximum(1 - own / np.mean(left[:, None] / noise), 1e-6)  # with the term in
        passes = np.maximum(shared / (needed * crosswise), own / own_evidence) > serial * unexplained
        passes[chosen] = False
        if not passes.any():
            break
        chosen.append(best := int(np.argmax(own * passes)))
        size = np.sqrt(squares[:, best, None])
        factor[:, step] = (
            grams[:, best + 1, 1:] - np.einsum("sk,skj->sj", factor[:, :, best], factor)
        ) / size
        explained = moments[:, best, None] / size
        left -= explained[:, 0] ** 2
        moments -= explained * factor[:, step]
        squares = np.maximum(squares - factor[:, step] ** 2, RIDGE)
    return np.array(chosen, np.int64)


def _pool(evidence: TermEvidence) -> tuple[Floats, Floats]:
    """The panel's effects, and penalties that match how far series stray from them (empirical Bayes)."""
    grams, moments = evidence.grams[:, 1:, 1:], evidence.grams[:, 1:, 0]
    identity = np.eye(evidence.serial.size)

    def fit(penalties: Floats, prior: Floats) -> tuple[Floats, Floats, Floats]:
        inverse = np.linalg.inv(grams + penalties[:, :, None] * identity)
        own = np.einsum("sij,sj->si", inverse, moments + penalties * prior)
        left = evidence.grams[:, 0, 0] - np.einsum(
            "si,si->s", own, 2 * moments - np.einsum("sij,sj->si", grams, own)
        )
        return own, _noise(left, evidence, len(identity)), np.einsum("sjj->sj", inverse)

    own, noise, _ = fit(np.full(moments.shape, RIDGE), np.zeros(len(identity)))
    weights = np.minimum(np.median(noise) / noise[:, 0], 3.0)  # no quiet series decides alone
    pooled = np.einsum("s,sij->ij", weights, grams) + RIDGE * np.diag(evidence.serial * evidence.crosswise)
    effects = np.linalg.solve(pooled, weights @ moments)
    least = (LEAST_VARIETY * effects) ** 2 + 1e-12
    variety = np.maximum(np.mean((own - effects) ** 2, axis=0), least)
    for _ in range(6):
        own, _, doubt = fit(noise * evidence.serial / variety + 1e-6, effects)
        variety = np.maximum(np.mean((own - effects) ** 2 + doubt * noise * evidence.serial, axis=0), least)
    return effects, np.median(noise) * evidence.serial / variety + RIDGE
