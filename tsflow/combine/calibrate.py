"""Rescales a model's distributions by how its earlier errors compared with what it had promised.

An error's size is its normal score under its own forecast. Sizes are counted into histograms by date and
lead, so shards add up exactly, and a fold reads only the counts dated up to its cutoff.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from tsflow.backtest.folds import Schedule
from tsflow.backtest.marginals import Marginals, normal_score
from tsflow.backtest.origins import Layout
from tsflow.backtest.predictions import Predictions
from tsflow.combine.learned import LearnedCalibration
from tsflow.core.arrays import Bools, Floats, Ints, offsets_of
from tsflow.core.frequency import season_length
from tsflow.engine.step import Tables

COVERAGES = np.array([0.5, 0.8, 0.9, 0.95, 0.99])  # each gets its own factor, so heavy tails widen alone
ANCHORS = np.array([normal_score(0.5 + coverage / 2) for coverage in COVERAGES])
CENTRAL, WIDE = 1, 3  # the anchors of the 80% and 95% intervals
LEAST_ERRORS = 12  # with fewer, even the 80% factor is mostly noise
MOST_CHECKPOINTS = 512  # bounds the histograms' memory
FACTOR_RANGE = (0.25, 6.0)  # beyond it the errors come from a break, not from a wrong spread
BINS = 96
_LOG_EDGES = np.linspace(np.log(0.05), np.log(50.0), BINS + 1)  # of the histograms' bins

# The independent errors at which the evidence counts half: for the overall width, the tails and one lead.
# Chosen on holdouts inside the training parts of M1, M3 and Tourism.
HALF_WIDTH, HALF_TAIL, HALF_LEAD = 4.0, 4.0, 8.0
# The network has learned its spread from the whole history, which counts as so many errors. Without this, a
# few calm or wild weeks undid it, and cost up to 2% of quantile loss on 24 development sets.
LEARNED_SPREAD = 250.0
MOST_LEAD_TRUST = 0.6  # one lead is few dates, and a shock on a date hits many series at once
# A fit on n points, fewer than this, errs (FEW_POINTS / n) ** FEW_POWER times as far as longer ones that
# promise the same. Measured inside the training parts of the yearly and quarterly M1, M3 and Tourism series.
FEW_POINTS, FEW_POWER, MOST_FEW_FACTOR = 12, 1.3, 1.8


def _small_sample_factors(layout: Layout) -> Floats:
    """For each row. Calibration learns from errors without this factor, and puts it back."""
    lengths = layout.origins.end - layout.origins.start
    return np.clip((FEW_POINTS / lengths) ** FEW_POWER, 1, MOST_FEW_FACTOR)[layout.row_origin]


def checkpoints(cutoffs: Ints) -> Ints:
    """When calibration is brought up to date: at these distinct cutoffs, or an even sample of them."""
    return cutoffs[:: -(-cutoffs.size // MOST_CHECKPOINTS)]


def lead_groups(leads: Ints) -> Ints:
    """Leads 1, 2, 3, 4, 5-6, 7-8, 9-12...: far leads differ less."""
    return np.where(leads <= 4, leads - 1, np.ceil(np.log2(leads) * 2 - 0.2).astype(np.int64) - 1)


def _row_groups(layout: Layout, gap: int, horizon: int) -> Ints:
    """A lead outside the backtest's takes the nearest one's place."""
    return lead_groups(np.arange(1, horizon + 1))[np.clip(layout.row_lead - gap, 1, horizon) - 1]


def count_errors(tables: Tables, layout: Layout, dates: Ints, collapses: Bools | None) -> Tables:
    """Counts of (dates + 1, lead groups, bins): each error under the first date on which it was known.

    `ordinary` leaves out those that a collapse has a part in.
    """
    predictions, schedule = Predictions.from_tables(tables), layout.schedule
    usable = ~np.isnan(layout.actual) & ~predictions.failed[layout.row_origin]
    marginals = predictions.marginals
    rows = np.flatnonzero(usable & (marginals.quantile(ANCHORS[-1]) > marginals.quantile(-ANCHORS[-1])))
    sizes = _sizes(marginals.take(rows), layout.actual[rows]) / _small_sample_factors(layout)[rows]
    shape = (dates.size + 1, int(lead_groups(np.array(schedule.horizon))) + 1, BINS)
    groups = _row_groups(layout, schedule.gap, schedule.horizon)[rows]
    cells = np.ravel_multi_index(
        (np.searchsorted(dates, layout.row_position[rows]), groups, size_bins(sizes)), shape
    )
    counts = {"count": cells, "ordinary": cells[ordinary_rows(layout, collapses)[rows]]}
    return {
        "errors": pa.table({name: np.bincount(own, minlength=np.prod(shape)) for name, own in counts.items()})
    }


def ordinary_rows(layout: Layout, collapses: Bools | None) -> Bools:
    """Those with no collapse between a season before the cutoff and their own time."""
    if collapses is None:
        return np.ones(layout.row_origin.size, bool)
    collapsed, season = offsets_of(collapses), season_length(layout.panel.calendar.periods)
    before = collapsed[np.clip(layout.cutoffs + 1 - season, 0, collapses.size)][layout.row_origin]
    return collapsed[np.minimum(layout.row_position + 1, collapses.size)] == before


def size_bins(sizes: Floats) -> Ints:
    scaled = (np.log(np.maximum(sizes, 1e-9)) - _LOG_EDGES[0]) / (_LOG_EDGES[1] - _LOG_EDGES[0])
    return np.clip(scaled, 0, BINS - 1).astype(np.int64)


def anchor_scores(factors: Floats) -> Floats:
    """The anchors times their factors, in the last axis, such that wider intervals stay wider."""
    return (
        np.maximum.accumulate(np.clip(factors, *FACTOR_RANGE) * ANCHORS - ANCHORS / 10, axis=-1)
        + ANCHORS / 10
    )


def _sizes(marginals: Marginals, actual: Floats) -> Floats:
    """Far above the median, in proportion to the 95% interval, which is how it is made up for."""
    scores, median = marginals.score(actual), marginals.quantile(0.0)
    reach = marginals.quantile(ANCHORS[WIDE]) - median
    is_far = (scores > ANCHORS[WIDE]) & (reach > 0)
    return np.abs(np.divide((actual - median) * ANCHORS[WIDE], reach, out=scores, where=is_far))


@dataclass(frozen=True)
class Calibration:
    """The factors as they stood at each date.

    The last entry, from every ordinary error, serves the look ahead.
    """

    dates: Ints
    scores: Floats  # (dates + 2, lead groups, anchors): the model's score that stands for each anchor
    is_learned: Bools  # (dates + 2,); the first entry is for a cutoff before any date
    gap: int  # of the backtest
    horizon: int

    @classmethod
    def from_counts(
        cls, tables: Tables, dates: Ints, schedule: Schedule, has_learned_spread: bool
    ) -> "Calibration":
        counts, ordinary = (
            column.to_numpy().reshape(dates.size + 1, -1, BINS) for column in tables["errors"].columns
        )
        counts = np.concatenate(
            (np.zeros_like(counts[:1]), np.cumsum(counts, axis=0)[:-1], [ordinary.sum(axis=0)])
        )
        leads = np.arange(1, schedule.horizon + 1)
        groups = lead_groups(leads)
        # The leads of one forecast, and overlapping forecasts, tell much the same thing.
        overlap = np.maximum(1, np.bincount(groups, leads) / np.bincount(groups) / schedule.spacing)
        by_lead = counts.sum(axis=2) / np.bincount(groups) / overlap
        overall = by_lead.sum(axis=1, keepdims=True) / np.sqrt(by_lead.shape[1])
        lead_ratios, ratios = log_ratios(counts), log_ratios(counts.sum(axis=1, keepdims=True))
        central, tail = ratios[..., CENTRAL, None], 1 - COVERAGES
        # Fits on less data overstate how wide later errors will be, but not how heavy their tails.
        log_factors = trust(overall[..., None] * tail, HALF_TAIL) * (ratios - central) + schedule.maturity * (
            trust(overall[..., None], HALF_WIDTH) * central
            + trust(by_lead[..., None] * tail, HALF_LEAD) * MOST_LEAD_TRUST * (lead_ratios - ratios)
        )
        if has_learned_spread:
            log_factors *= trust(overall[..., None], LEARNED_SPREAD)
        is_learned = counts.sum(axis=(1, 2)) >= LEAST_ERRORS
        scores = anchor_scores(np.where(is_learned[:, None, None], np.exp(log_factors), 1.0))
        return cls(dates, scores, is_learned, schedule.gap, schedule.horizon)

    def latest(self) -> LearnedCalibration:
        return LearnedCalibration(
            scores=self.scores[-1].tolist(),
            is_learned=self.is_learned[-1],
            gap=self.gap,
            horizon=self.horizon,
        )

    @classmethod
    def from_learned(cls, learned: LearnedCalibration) -> "Calibration":
        scores, is_learned = np.array([learned.scores]), np.array([learned.is_learned])
        return cls(np.empty(0, np.int64), scores, is_learned, learned.gap, learned.horizon)

    def stages(self, layout: Layout) -> Ints:
        """For each origin, the entry that holds nothing dated after its cutoff."""
        return np.searchsorted(self.dates, layout.cutoffs, "right")

    def stretch(self, layout: Layout, rows: Ints) -> "Stretch":
        stages, groups = self.stages(layout)[layout.row_origin], _row_groups(layout, self.gap, self.horizon)
        factors = np.where(self.is_learned[stages], _small_sample_factors(layout), 1.0)[rows]
        return Stretch(
            self.scores.reshape(-1, ANCHORS.size), (stages * self.scores.shape[1] + groups)[rows], factors
        )


@dataclass(frozen=True)
class Stretch:
    """For each row, an increasing map from calibrated normal scores to the model's own."""

    scores: Floats  # (cells, anchors)
    cells: Ints
    factors: Floats | float = 1.0

    def forward(self, z: float) -> Floats:
        share = [np.interp(abs(z), [0, *ANCHORS], [0, *unit]) for unit in np.eye(ANCHORS.size)]
        by_cell = np.einsum("ca,a->c", self.scores, share) * np.sign(z) * max(1, abs(z) / ANCHORS[-1])
        return by_cell[self.cells] * self.factors


def trust(errors: Floats, half: float) -> Floats:
    return errors / (errors + half)


def log_ratios(counts: Ints) -> Floats:
    """log(size that this share of the errors stayed under / size that was promised), for each coverage."""
    below = np.cumsum(counts, axis=-1)[..., None, :]
    wanted = below[..., -1:] * COVERAGES[:, None]
    bins = (below < wanted).sum(axis=-1, keepdims=True)
    inside = np.take_along_axis(counts[..., None, :], bins, -1)
    share = 1 - (np.take_along_axis(below, bins, -1) - wanted) / np.maximum(inside, 1)
    log_sizes = _LOG_EDGES[0] + (bins + share)[..., 0] * (_LOG_EDGES[1] - _LOG_EDGES[0])
    return np.where(below[..., -1] > 0, log_sizes - np.log(ANCHORS), 0.0)
