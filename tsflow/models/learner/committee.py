"""Networks that each leave out some dates, on which their skill and their spread are then measured.

Rows repeat a few dates many times, and a network learns those dates' chance events by heart. Only dates
that it has not seen tell how much of what it adds to the first guess is real.
"""

from dataclasses import dataclass

import numpy as np

from tsflow.core.arrays import Floats
from tsflow.models.learner.examples import Examples
from tsflow.models.learner.features import Matrix
from tsflow.models.learner.network import BATCH, MEDIAN, PROBABILITIES, QuantileNetwork

# These were chosen on the windows before each business task's first cutoff; see docs/ensemble.md.
NETWORKS = 3
MANY_BLOCKS = 150  # with so many stretches of time, one network on all of them does better
PASSES = 12  # of each network over the series' points, within the limits below
LEAST_STEPS, STEPS, MOST_STEPS = 30, 600, 1500
INDICATOR_STEPS = 150  # the least with a leading indicator, whose effect is not in the guess
POINTS_PER_STEP = 200  # past STEPS, a step more for so many points
MOST_CHECKED = 4000  # rows for each network
TRUSTS, WIDTHS = np.linspace(0, 1, 11), np.geomspace(0.8, 4, 16)


@dataclass(frozen=True)
class Committee:
    """The mean of the networks' quantiles, drawn back toward the first guess and widened."""

    networks: list[QuantileNetwork]
    trust: float = 1.0  # the share that is kept of the median's distance from the guess
    width: float = 1.0

    @classmethod
    def train(cls, examples: Examples, has_indicators: bool, rng: np.random.Generator) -> "Committee":
        groups = examples.blocks % NETWORKS
        least = INDICATOR_STEPS if has_indicators else LEAST_STEPS
        most = int(np.clip(examples.points // POINTS_PER_STEP, STEPS, MOST_STEPS))
        steps = int(np.clip(PASSES * examples.points // BATCH, least, most))
        if not NETWORKS <= examples.blocks.max() + 1 < MANY_BLOCKS:
            return cls([QuantileNetwork.train(examples, NETWORKS * steps, rng)])
        networks, checked = [], []
        for group in range(NETWORKS):
            networks.append(QuantileNetwork.train(examples.take(groups != group), steps, rng))
            rows = np.flatnonzero(groups == group)
            unseen = examples.take(rows[:: 1 + rows.size // MOST_CHECKED])
            checked.append((networks[-1].predict(unseen.matrix), unseen.targets, unseen.weights))
        quantiles, targets, weights = (np.concatenate(part) for part in zip(*checked, strict=True))
        medians = quantiles[:, MEDIAN]
        trust = TRUSTS[np.argmin([weights @ np.abs(targets - share * medians) for share in TRUSTS])]
        errors, spreads = (targets - trust * medians)[:, None], quantiles - medians[:, None]
        losses = (errors - width * spreads for width in WIDTHS)
        width = WIDTHS[
            np.argmin([weights @ np.sum(loss * (PROBABILITIES - (loss < 0)), axis=1) for loss in losses])
        ]
        return cls(networks, float(trust), float(width))

    def predict(self, matrix: Matrix) -> Floats:
        """(rows, PROBABILITIES)."""
        quantiles = np.mean([network.predict(matrix) for network in self.networks], axis=0)
        medians = quantiles[:, MEDIAN, None]
        return self.trust * medians + self.width * (quantiles - medians)
