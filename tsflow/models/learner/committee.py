"""Networks that each leave out some dates, on which their skill and their spread are then measured.

Rows repeat a few dates many times, and a network learns those dates' chance events by heart. Only dates
that it has not seen tell how much of what it adds to the first guess is real.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tsflow.core.arrays import Floats
from tsflow.models.learner.examples import Examples
from tsflow.models.learner.features import Matrix
from tsflow.models.learner.network import BATCH, MEDIAN, PROBABILITIES, Parameters, forward, train
from tsflow.stats.losses import pinball

# These were chosen on the windows before each business task's first cutoff; see docs/ensemble.md.
NETWORKS = 3
MANY_BLOCKS = 150  # with so many stretches of time, one network on all of them does better
PASSES = 4  # of each network over the series' points, within the limits below
LEAST_STEPS, STEPS, MOST_STEPS = 20, 200, 800
INDICATOR_STEPS = 60  # the least with a leading indicator, whose effect is not in the guess
POINTS_PER_STEP = 600  # past STEPS, a step more for so many points
MOST_CHECKED = 4000  # rows for each network
TRUSTS, WIDTHS = np.linspace(0, 1, 11).tolist(), np.geomspace(0.8, 4, 16).tolist()


class PrincipalAxes(NamedTuple):
    """Turns features onto their principal axes, along which Adam needs a third of the steps."""

    centres: Matrix
    axes: Matrix
    limits: tuple[Matrix, Matrix]  # what a network makes of values that it never saw is arbitrary

    @classmethod
    def of(cls, matrix: Matrix) -> "PrincipalAxes":
        sample = matrix[:: 1 + len(matrix) // MOST_CHECKED]
        centres = sample.mean(axis=0)
        axes = np.linalg.eigh((sample - centres).T @ (sample - centres))[1]
        return cls(centres, axes, (matrix.min(axis=0), matrix.max(axis=0)))

    def apply(self, matrix: Matrix) -> Matrix:
        limited = np.maximum(matrix, self.limits[0])
        np.minimum(limited, self.limits[1], out=limited)
        limited -= self.centres
        return limited @ self.axes


@dataclass(frozen=True)
class Committee:
    """The mean of the networks' quantiles, drawn back toward the first guess and widened."""

    inputs: PrincipalAxes
    networks: Parameters  # stacked
    trust: float = 1.0  # the share that is kept of the median's distance from the guess
    width: float = 1.0

    @classmethod
    def train(cls, examples: Examples, has_indicators: bool, rng: np.random.Generator) -> "Committee":
        inputs = PrincipalAxes.of(examples.matrix)
        examples = examples._replace(matrix=inputs.apply(examples.matrix))
        least = INDICATOR_STEPS if has_indicators else LEAST_STEPS
        most = int(np.clip(examples.points // POINTS_PER_STEP, STEPS, MOST_STEPS))
        steps = int(np.clip(PASSES * examples.points // BATCH, least, most))
        if not NETWORKS <= examples.blocks.max() + 1 < MANY_BLOCKS:
            network = train(examples, np.arange(examples.targets.size), NETWORKS * steps, rng)
            return cls(inputs, [part[None] for part in network])
        networks, checked, groups = [], [], examples.blocks % NETWORKS
        for group in range(NETWORKS):
            networks.append(train(examples, np.flatnonzero(groups != group), steps, rng))
            unseen = np.flatnonzero(groups == group)
            unseen = unseen[:: 1 + unseen.size // MOST_CHECKED]
            checked.append((np.sort(forward(networks[-1], examples.matrix[unseen])[-1]), unseen))
        quantiles, rows = map(np.concatenate, zip(*checked, strict=True))
        adjustments = _trust_and_width(quantiles, examples.targets[rows], examples.weights[rows])
        return cls(inputs, list(map(np.stack, zip(*networks, strict=True))), *adjustments)

    def predict(self, matrix: Matrix) -> Floats:
        """(rows, PROBABILITIES)."""
        quantiles = np.sort(forward(self.networks, self.inputs.apply(matrix))[-1]).mean(axis=0)
        medians = quantiles[:, MEDIAN, None]
        return self.trust * medians + self.width * (quantiles - medians)


def _trust_and_width(quantiles: Matrix, targets: Matrix, weights: Matrix) -> tuple[float, float]:
    """Those with the least absolute error, and then the least pinball loss."""
    medians = quantiles[:, MEDIAN]
    trust = min(TRUSTS, key=lambda share: weights @ np.abs(targets - share * medians))
    errors, spreads = (targets - trust * medians)[:, None], quantiles - medians[:, None]
    losses = [(weights @ pinball(errors, width * spreads, PROBABILITIES)).sum() for width in WIDTHS]
    return trust, WIDTHS[np.argmin(losses)]
