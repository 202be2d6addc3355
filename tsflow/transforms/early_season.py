"""A yearly season before it has been seen twice, which is when models can first fit one."""

import numpy as np

from tsflow.core.arrays import Bools, Floats, Ints, fill_linear
from tsflow.core.context import Context
from tsflow.stats.means import group_means, median, seasonal_pattern
from tsflow.stats.stepwise import CandidateTerms, Stepwise, Whitener, logarithms
from tsflow.transforms.affine import FittedAffine, ScaleAndShift, restoring
from tsflow.transforms.base import UNCHANGED, FittedTransform, Transform
from tsflow.transforms.dates import DATE_PHASES, phases_by_date
from tsflow.transforms.memory import remembered
from tsflow.transforms.regress import Regress, trend_and_waves

_PEAK_CYCLES, _WAVE_CYCLES = 0.75, 1.4  # the least; a wave must begin to repeat, or it is only a hump
_HARMONICS = 6  # all that monthly data has
_PEAK, _SHOULDER = 4.0, 2.0  # standard deviations: of a peak's top, and of the points beside it
_ECHO = 0.4  # of a peak's size, for one a year away to be the same peak
# Logarithms of a peak seen once: lower ones did not recur in M4's weeks, and a taller one is a wild value.
_LOWEST, _TALLEST = np.log(1.4), np.log(10)


class EarlySeason(Transform):
    """Removes the waves that have begun to repeat, and the peaks that look yearly."""

    name = "early_season"

    beside_regressors: bool = False  # the model fits them itself, so only what they leave is a season

    def fit(self, y: Floats, context: Context) -> FittedTransform:
        year = context.periods[-1] if context.periods else 0.0
        if year < 12 or not _PEAK_CYCLES * year <= y.size < 2 * year or context.is_within_day:
            return UNCHANGED
        if self.beside_regressors:
            y = Regress().fit(y, context).apply(y, context)
        return remembered(_fit, y, context)


def _fit(y: Floats, context: Context) -> FittedTransform:
    year = context.periods[-1]
    observed = ~np.isnan(y)
    if observed.sum() < max(year / 2, 10) or 4 * np.count_nonzero(y == 0) > observed.sum():
        return UNCHANGED
    logs = logarithms(y, context.has_true_zero)
    values = y - y[observed.argmax()] if logs is None else logs
    values = values - seasonal_pattern(values, context.periods[:-1])
    heights, phases = _heights(values, year), _phases(context, 0, y.size)
    yearly, odd = _peaks(values, heights, phases, logs is not None, context)
    waves = _waves(values, observed & ~odd, year) if y.size >= _WAVE_CYCLES * year else np.zeros(0)
    if not yearly.any() and not waves.any():
        return UNCHANGED
    if yearly.any() and waves.any():
        heights = _heights(values - waves @ _wave_terms(y.size, year), year)
    # A phase that was not seen, such as a closed Sunday, belongs to a peak that lies on both its sides.
    seen, figure = np.bincount(phases[observed]).nonzero()[0], group_means(heights, phases, yearly.size)
    figure, inside = (np.interp(np.arange(yearly.size), seen, part[seen], 0, 0) for part in (figure, yearly))
    return FittedEarlySeason(year, figure * (inside == 1), waves, logs is not None)


def _phases(context: Context, start: int, stop: int) -> Ints:
    if context.is_year_of_days(year := context.periods[-1]):
        return phases_by_date(context.times[start:stop])
    return np.arange(start, stop) % round(year)


def _wave_terms(n: int, year: float) -> Floats:
    return trend_and_waves(n, (year,), _HARMONICS).values[1:]


def _waves(values: Floats, observed: Bools, year: float) -> Floats:
    """The coefficients of each harmonic's cosine and sine; 0 unless it stands out."""
    terms = trend_and_waves(values.size, (year,), _HARMONICS).values
    # The line stays. Waves face BIC's hurdle, and the search starts with the first two harmonics.
    order = np.arange(len(terms))
    candidates = CandidateTerms(terms, (order > 0) * np.log(values.size), order < 5)
    search = Stepwise(candidates, Whitener(observed, 1))
    search = Stepwise(candidates, search.whitener.tuned(values - search.rough(values)[0] @ terms))
    coefficients = search.refined(*search.rough(values))
    wave, rest = coefficients[1:] @ terms[1:], values - coefficients[0] * terms[0]
    # A step or a slump in one year makes waves too. A season shows in both years, where they overlap.
    for part in (np.s_[: values.size - round(year)], np.s_[round(year) :]):
        shape, seen = wave[part][observed[part]], rest[part][observed[part]]
        if shape.size < 3 or (shape := shape - shape.mean()) @ seen < _ECHO * shape @ shape:
            return np.zeros(0)
    return coefficients[1:]


def _peaks(
    values: Floats, heights: Floats, phases: Ints, is_logged: bool, context: Context
) -> tuple[Bools, Bools]:
    """The phases of the yearly peaks, and the points of all peaks, yearly or not."""
    year = context.periods[-1]
    sizes = np.fmax(np.abs(heights), 0.0)  # 0 at gaps
    spread = 1.4826 * median(sizes[~np.isnan(heights)]) + 1e-9 * sizes.max()
    signs = np.where(sizes > _SHOULDER * spread, np.sign(heights), 0.0)
    n, once, refuted = heights.size, [], 0.0
    edges = [0, *((signs[1:] != signs[:-1]).nonzero()[0] + 1).tolist(), n]  # of the runs of one sign
    tops = np.maximum.reduceat(sizes, edges[:-1])
    odd, yearly = np.zeros(n, bool), np.zeros(max(round(year), DATE_PHASES), bool)
    for run in np.flatnonzero(tops > _PEAK * spread).tolist():
        start, stop, top = edges[run], edges[run + 1], tops[run]
        at, sign = np.s_[start:stop], signs[start]
        peak = (sign * values[at]).max()
        if any(peak - sign * values[beside] < top / 2 for beside in (start - 1, stop) if 0 <= beside < n):
            continue  # the edge of a step
        odd[at] = True
        is_twin = np.bincount(phases[at], minlength=yearly.size)[phases] > 0
        is_twin[max(start - int(year / 2), 0) : start + int(year / 2) + 1] = False  # in this same year
        twins = sign * heights[is_twin]
        if (twins > _ECHO * top).any():
            yearly[phases[at]] = True
        elif 2 * np.isfinite(twins).sum() > stop - start:
            refuted = max(refuted, sign * top)
        elif not (is_logged and top > _TALLEST) and stop < n:
            # One odd period may be anything, but not at the year's end. A lasting dip may be a stock-out.
            is_rush = is_logged and sign * top > _LOWEST and stop - start > max(year // 100, 1) and start > 0
            once += [(at, top)] if is_rush or _is_year_end(context, at) else []
    for at, top in once:  # in a series with peaks that did not recur, only a far taller one will
        yearly[phases[at]] |= refuted < top / 2
    return yearly, odd


def _heights(values: Floats, year: float) -> Floats:
    """Above a level that peaks do not move: straight lines between the medians of overlapping quarters."""
    width = max(int(year / 4), 5)
    count = 2 * values.size // width
    starts = np.arange(count) * (values.size - width) // (count - 1)
    blocks = np.sort(values[starts[:, None] + np.arange(width)], axis=1)
    medians = blocks[np.arange(starts.size), np.isfinite(blocks).sum(axis=1) // 2]
    return values - np.interp(np.arange(values.size), starts + (width - 1) / 2, fill_linear(medians))


def _is_year_end(context: Context, at: slice) -> bool:
    """From Black Friday to New Year."""
    if context.times.dtype.kind != "M":
        return False
    times = context.times[at]
    days = (times.astype("datetime64[D]") - times.astype("datetime64[Y]")).astype(np.int64)
    return bool((days >= 300 if context.unit == "month" else (days >= 320) | (days < 2)).any())


class FittedEarlySeason(FittedAffine):
    """Yearly peaks by phase, and waves."""

    def __init__(self, year: float, figure: Floats, waves: Floats, multiplies: bool) -> None:
        self.year, self.figure, self.waves, self.multiplies = year, figure, waves, multiplies
        self.spec = f"early season[{year:.5g}]"

    def at(self, context: Context, start: int, stop: int) -> ScaleAndShift:
        effects = self.figure[_phases(context, start, stop)] if self.figure.any() else np.zeros(stop - start)
        if self.waves.any():
            effects += self.waves @ _wave_terms(stop, self.year)[:, start:]
        return restoring(np.exp(effects) if self.multiplies else effects, self.multiplies)
