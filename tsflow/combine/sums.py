"""The distribution of a sum of forecasts, which depends on how errors persist from lead to lead.

The prior is the persistence that the growth of the model's own spread implies: none for a flat spread, full
for a random walk's. The backtest's errors of sums then correct it, by the number of points summed.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tsflow.backtest.folds import Schedule
from tsflow.backtest.options import ForecastOptions
from tsflow.backtest.origins import Layout
from tsflow.backtest.predictions import Predictions
from tsflow.combine.calibrate import (
    ANCHORS,
    BINS,
    CENTRAL,
    COVERAGES,
    HALF_TAIL,
    HALF_WIDTH,
    WIDE,
    Calibration,
    Stretch,
    anchor_scores,
    lead_groups,
    log_ratios,
    ordinary_rows,
    size_bins,
    trust,
)
from tsflow.combine.counts import count_origins
from tsflow.combine.distributions import Distributions
from tsflow.core.arrays import Bools, Floats, Ints, ranges
from tsflow.engine.step import Tables

Persistence = list[list[float]]  # (groups of window lengths, anchors), as calibration's scores; may be empty


class Windows(NamedTuple):
    """Runs of one origin's rows, to be summed."""

    origin: Ints
    first: Ints  # counted from the origin's first row
    length: Ints
    weights: Floats  # of each window's rows, end to end


class Sums:
    """The sums over some windows. `distributions` has every row of the layout."""

    def __init__(
        self, distributions: Distributions, layout: Layout, windows: Windows, persistence: Persistence
    ) -> None:
        self.distributions, self.windows = distributions, windows
        self._rows = ranges(layout.row_offsets[windows.origin] + windows.first, windows.length)
        self._window = np.repeat(np.arange(windows.origin.size), windows.length)
        self._means = np.clip(distributions.marginals.mean, distributions.least, distributions.greatest)
        deviations = distributions.deviation
        self._share = _persistent_share(deviations, abs(self._means), layout, windows)
        self.point, self.mean = self.of(distributions.point), self.of(self._means)
        self.sd = self._share * self.of(deviations)
        groups = np.minimum(lead_groups(np.maximum(windows.length, 1)), len(persistence) - 1)
        self._stretch = Stretch(np.array(persistence), groups) if persistence else None
        self.least = self.of(distributions.least)
        self._greatest = self.of(np.full(self._means.size, distributions.greatest))
        self._is_gamma = (self.least == 0) & (self.sd > 1e-4 * self.mean) & (self.mean > 1e-4 * self.sd)
        mean, sd = self.mean[self._is_gamma], self.sd[self._is_gamma]
        self._shape, self._scale = (mean / sd) ** 2, sd**2 / mean
        self._median = self._limit(0.0)
        is_shared = np.bincount(self._window, windows.weights % 1, windows.origin.size) > 0
        self._is_count = count_origins(layout)[windows.origin] & ~is_shared

    def of(self, values: Floats) -> Floats:
        """From a value for each row."""
        weights = self.windows.weights
        terms = np.where(weights > 0, values[self._rows], 0.0) * weights  # a bound may be infinite
        return np.bincount(self._window, terms, self.windows.origin.size).astype(np.float64)

    def quantile(self, z: float) -> Floats:
        """Errors that persist keep their shape. Others tend to a Gaussian or, above a floor of 0, a gamma."""
        factor = self._stretch.forward(z) / z if self._stretch and z else np.ones(self.sd.size)
        # As in `Distributions`: a further quantile below the median, and the same one scaled above it.
        median = self._median
        limit = self._limit(z * factor) if z <= 0 else median + factor * (self._limit(z) - median)
        offsets = factor * (self.of(self.distributions.quantile(z)) - self.mean)
        values = limit + self._share**2 * (self.mean + self._share * offsets - limit)
        return np.clip(np.where(self._is_count, values.round(), values), self.least, self._greatest)

    def sizes(self, actual: Floats) -> Floats:
        """How far actual sums missed, as normal scores; NaN where the range has no width to scale."""
        from scipy.special import gammainc, ndtri

        median, is_gamma = self._median, self._is_gamma
        reach = self._limit(ANCHORS[WIDE]) - median
        reach = np.where(reach > self._is_count, reach, np.nan)  # a range of counts needs a whole unit
        actual = np.where(self._is_count, np.clip(median, actual - 0.5, actual + 0.5), actual)
        scores = (actual - median) / reach * ANCHORS[WIDE]
        own = scores.copy()
        own[is_gamma] = ndtri(gammainc(self._shape, np.maximum(actual[is_gamma], 0) / self._scale).clip(0, 1))
        return abs(np.where(scores <= ANCHORS[WIDE], own, scores))

    def _limit(self, z: Floats | float) -> Floats:
        """The quantile of the Gaussian, or the gamma, that a sum of errors tends to."""
        from scipy.special import gammaincinv, ndtr

        values, probability = self.mean + self.sd * z, np.broadcast_to(ndtr(z), self.mean.shape)
        values[self._is_gamma] = self._scale * gammaincinv(self._shape, probability[self._is_gamma])
        return values


def _persistent_share(deviations: Floats, levels: Floats, layout: Layout, windows: Windows) -> Floats:
    """The deviation of each sum over the sum of its deviations: from one over its length's root, to 1."""
    steps = layout.origins.steps
    index = layout.row_offsets[:-1, None] + np.minimum(np.arange(steps.max(initial=1)), steps[:, None] - 1)
    absolute = deviations[index]
    relative = np.divide(absolute, levels[index], out=np.zeros_like(absolute), where=levels[index] > 0)
    # A spread that follows the season says how errors build up only as a share of the level.
    (rising, falls), (relatively_rising, relative_falls) = _rising(absolute), _rising(relative)
    rising = np.where((relative_falls < falls)[:, None], relatively_rising, rising)
    # A shock moves the forecasts of the next j leads by `built[j]` in all.
    built = np.pad(np.cumsum(np.sqrt(np.diff(rising**2, prepend=0.0).clip(0)), axis=1), ((0, 0), (1, 0)))
    stops, count = windows.first + windows.length, windows.origin.size
    window, ago = np.repeat(np.arange(count), stops), ranges(np.ones(count, np.int64), stops)
    origin = windows.origin[window]
    loadings = built[origin, ago] - built[origin, np.maximum(ago - windows.length[window], 0)]
    summed = np.pad(np.cumsum(rising, axis=1), ((0, 0), (1, 0)))
    whole = summed[windows.origin, stops] - summed[windows.origin, windows.first]
    deviation = np.sqrt(np.bincount(window, loadings**2, count))
    return np.divide(deviation, whole, out=np.ones(count), where=whole > 0)


def _rising(spreads: Floats) -> tuple[Floats, Floats]:
    """A curve that never falls through each row's open periods, and how far from it the row is."""
    is_open = spreads > 0
    above = np.maximum.accumulate(spreads, axis=1)
    below = np.minimum.accumulate(np.where(is_open, spreads, np.inf)[:, ::-1], axis=1)[:, ::-1]
    above = np.where(above > 0, above, np.where(np.isfinite(below), below, 0.0))
    below = np.where(np.isfinite(below), below, above)
    distance = (above - below).clip(0).sum(axis=1)
    apart = np.divide(distance, above.sum(axis=1), out=np.full(len(above), np.inf), where=is_open.any(axis=1))
    return np.maximum.accumulate((above + below) / 2, axis=1), apart


def _lengths(schedule: Schedule) -> Ints:
    """The longest window of each group."""
    return np.cumsum(np.bincount(lead_groups(np.arange(1, schedule.horizon + 1))))


def count_sum_errors(
    tables: Tables,
    layout: Layout,
    calibration: Calibration | None,
    options: ForecastOptions,
    collapses: Bools | None,
) -> Tables:
    """Counts of (window lengths, bins): how far the sums of each forecast's first leads missed."""
    predictions, lengths = Predictions.from_tables(tables), _lengths(layout.schedule)
    latest = Calibration.from_learned(calibration.latest()) if calibration else None
    distributions = Distributions.of(predictions.marginals, layout, latest, options)
    fitted = np.flatnonzero(~predictions.failed)
    origin, length = np.repeat(fitted, lengths.size), np.tile(lengths, fitted.size)
    is_known = ~np.isnan(layout.actual) & ordinary_rows(layout, collapses)
    weights = is_known[ranges(layout.row_offsets[origin], length)].astype(np.float64)
    sums = Sums(distributions, layout, Windows(origin, 0 * origin, length, weights), [])
    sizes = sums.sizes(sums.of(np.nan_to_num(layout.actual)))
    usable = (sums.of(np.ones(layout.actual.size)) > 0.75 * length) & ~np.isnan(sizes)
    cells = lead_groups(length[usable]) * BINS + size_bins(sizes[usable])
    return {"errors": pa.table({"count": np.bincount(cells, minlength=lengths.size * BINS)})}


def learn_persistence(tables: Tables, schedule: Schedule) -> Persistence:
    counts = tables["errors"]["count"].to_numpy().reshape(-1, BINS)
    independent = (counts.sum(axis=1) / np.maximum(1, _lengths(schedule) / schedule.spacing))[:, None]
    ratios = log_ratios(counts)
    central = ratios[:, CENTRAL, None]
    tails = trust(independent * (1 - COVERAGES), HALF_TAIL) * (ratios - central)
    log_factors = trust(independent, HALF_WIDTH) * central + tails
    log_factors[0] = 0.0  # one point is no sum
    return anchor_scores(np.exp(schedule.maturity * log_factors)).tolist()
