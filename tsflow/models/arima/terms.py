"""ARIMA's regression terms: waves for the periods outside its seasonal part, and which are estimable."""

import math

import numpy as np

from tsflow.core.arrays import Floats, Ints
from tsflow.core.context import Context
from tsflow.models.arima.likelihood import Likelihood
from tsflow.models.harmonics import Spectrum, Wave, choose_waves, distinct_harmonics


def take_waves(rows: Floats, context: Context, period: int) -> tuple[tuple[Wave, ...], Floats]:
    """Choose waves for the other periods by row 0, take them out of every row, and give each row's share.

    Regressing what is left gives the slopes of a joint fit, at a small part of its cost.
    """
    others = [other for other in context.seen_periods(rows.shape[1]) if round(other) != period]
    waves, coefficients = choose_waves(rows[0], others, (period,)) if others else ((), [])
    shares = [np.empty((len(rows), 0))]
    for wave, of_series in zip(waves, coefficients, strict=True):
        shares.append(
            np.array([of_series, *(Spectrum.of(x, wave, (period,)).coefficients for x in rows[1:])])
        )
        rows -= [wave.sum(share, 0, rows.shape[1]) for share in shares[-1]]
    return waves, np.hstack(shares)


def given_waves(count: int, context: Context, n: int, period: int) -> tuple[Wave, ...]:
    waves: list[Wave] = []
    for other in context.seen_periods(n, 1):
        harmonics = distinct_harmonics(other, count, [period, *(wave.period for wave in waves)])
        waves += [Wave(other, harmonics)] if harmonics and round(other) != period else []
    return tuple(waves)


def without_regression(y: Floats, terms: Floats) -> Floats:
    """`y` less its least-squares fit on the terms, keeping its level and its linear trend."""
    time = np.arange(y.size) / y.size
    columns = np.vstack((terms, time))
    columns -= columns.mean(axis=1, keepdims=True)
    columns /= np.maximum(np.abs(columns).max(axis=1, keepdims=True), 1e-300)
    if 2 * len(columns) > y.size:
        return y
    slopes = np.linalg.lstsq(columns @ columns.T, columns @ y, rcond=1e-12)[0]
    return y - slopes[:-1] @ columns[:-1]


def estimable_terms(likelihood: Likelihood, sizes: Floats, constant: bool, most: int) -> Ints:
    """The constant, and up to `most` other terms that are no combination of it and of earlier ones.

    The constant is the last term. `sizes` are the terms' magnitudes before differencing.
    """
    errors = likelihood.data[1:]
    if likelihood.differences.size:  # across gaps, a white noise model's errors stand for the differences
        predictions, variances, _ = likelihood.predict((0,) * 5, np.empty(0))
        errors = (errors - predictions[1:])[:, np.isfinite(variances + likelihood.data[0])]
    order = np.roll(np.arange(len(errors)), int(constant)).tolist()
    basis = np.empty_like(errors)
    kept: list[int] = []
    for term in order:
        known = basis[: len(kept)]
        fresh = errors[term] - (known @ errors[term]) @ known
        fresh -= (known @ fresh) @ known
        norm = np.linalg.norm(fresh)
        rounding = 1e-11 * sizes[term] * math.sqrt(fresh.size)
        if len(kept) < constant + max(most, 0) and norm > max(2e-6 * np.linalg.norm(errors[term]), rounding):
            basis[len(kept)] = fresh / norm
            kept.append(term)
    return np.sort(np.array(kept, np.int64))
