"""ARIMA's regression terms: waves for the periods outside its seasonal part, and which are estimable."""

import math

import numpy as np

from tsflow.core.arrays import Floats, Ints
from tsflow.models.arima.likelihood import Likelihood
from tsflow.models.harmonics import Spectrum, Wave, choose_waves, distinct_harmonics


def take_waves(
    rows: Floats, observed: int, others: list[float], period: int
) -> tuple[tuple[Wave, ...], Floats | None]:
    """Choose waves for the `others` by row 0, take them out of every row, and give each row's share.

    Regressing what is left gives the slopes of a joint fit, at a small part of its cost.
    """
    waves, coefficients = choose_waves(rows[0], others, (period,), observed=observed)
    shares = []
    for wave, of_series in zip(waves, coefficients, strict=True):
        shares.append(np.array([of_series, *(Spectrum(x, wave, (period,)).coefficients() for x in rows[1:])]))
        rows -= wave.sum(shares[-1], 0, rows.shape[1])
    return waves, np.concatenate(shares, axis=1) if waves else None


def given_waves(count: int, others: list[float], period: int) -> tuple[Wave, ...]:
    waves: list[Wave] = []
    for other in others:
        if harmonics := distinct_harmonics(other, count, [period, *(wave.period for wave in waves)]):
            waves.append(Wave(other, harmonics))
    return tuple(waves)


def without_regression(y: Floats, terms: Floats) -> Floats:
    """`y` less its least-squares fit on the terms, keeping its level and its linear trend."""
    if 2 * (len(terms) + 1) > y.size:
        return y
    columns = np.concatenate((terms, np.arange(float(y.size))[None]))
    columns -= columns.sum(axis=1, keepdims=True) / y.size
    columns /= np.maximum(np.abs(columns).max(axis=1, keepdims=True), 1e-300)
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
    rounding = np.maximum(2e-6 * np.linalg.norm(errors, axis=1), 1e-11 * sizes * math.sqrt(errors.shape[1]))
    basis = np.empty_like(errors)
    kept: list[int] = []
    for term in range(-constant, len(errors) - constant):
        known = basis[: len(kept)]
        fresh = errors[term] - (known @ errors[term]) @ known
        fresh -= (known @ fresh) @ known
        if len(kept) < constant + max(most, 0) and (norm := math.sqrt(fresh @ fresh)) > rounding[term]:
            basis[len(kept)] = fresh / norm
            kept.append(term % len(errors))
    return np.array(sorted(kept), np.int64)
