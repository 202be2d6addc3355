"""A small neural network that gives quantiles, trained by Adam on the pinball loss.

scikit-learn's has no quantile loss. LightGBM's trees were about as accurate, but took several times the CPU
for the median alone.
"""

from dataclasses import dataclass
from itertools import pairwise
from statistics import NormalDist

import numpy as np

from tsflow.models.learner.examples import Examples
from tsflow.models.learner.features import Matrix

_LOWER = (0.005, 0.025, 0.05, 0.1, 0.15, 0.25, 0.375)
PROBABILITIES = np.array([*_LOWER, 0.5, *(1 - p for p in reversed(_LOWER))], np.float32)
SCORES = np.array([NormalDist().inv_cdf(round(float(p), 3)) for p in PROBABILITIES])
MEDIAN = len(_LOWER)

# These were chosen on the windows before each business task's first cutoff; see docs/ensemble.md.
HIDDEN = (96, 48)
BATCH = 256
LEARNING_RATE, WARM_UP, WEIGHT_DECAY = 5e-3, 20, 1.0
NOISE = 0.15  # added to the features, so that the few distinct dates are not learned by heart


@dataclass(frozen=True)
class QuantileNetwork:
    """Two hidden layers, and a linear path from the features that shifts all quantiles alike."""

    parameters: list[Matrix]
    centres: Matrix
    limits: Matrix  # (2, features): what it makes of values that it never saw is arbitrary

    @classmethod
    def train(cls, examples: Examples, steps: int, rng: np.random.Generator) -> "QuantileNetwork":
        matrix, targets, weights, *_ = examples
        centres, limits = matrix.mean(axis=0), np.array([matrix.min(axis=0), matrix.max(axis=0)])
        width = matrix.shape[1]
        flat, gradient, momentum, squares, decay = np.zeros((5, _bounds(width)[-1]), np.float32)
        parameters, gradients = _views(flat, width), _views(gradient, width)
        first, _, second, _, _, offsets, _ = parameters
        first[:] = rng.normal(0, 0.5 / np.sqrt(width), first.shape)
        second[:] = rng.normal(0, 1 / np.sqrt(HIDDEN[0]), second.shape)
        offsets[:] = np.quantile(targets, PROBABILITIES)
        for weights_of_layer in _views(decay, width)[::2]:
            weights_of_layer[:] = WEIGHT_DECAY
        order = np.concatenate(
            [rng.permutation(targets.size) for _ in range(steps * BATCH // targets.size + 1)]
        )
        jitter = NOISE * rng.standard_normal((16 * BATCH, width), np.float32) - centres
        for step, start in enumerate(rng.integers(15 * BATCH, size=steps).tolist(), 1):
            rows = order[(step - 1) * BATCH : step * BATCH]
            inputs = matrix.take(rows, axis=0) + jitter[start : start + BATCH]
            pinball_gradients(parameters, inputs, targets[rows], weights[rows] / BATCH, gradients)
            momentum += 0.1 * (gradient - momentum)
            squares += 0.01 * (gradient * gradient - squares)
            rate = LEARNING_RATE * min(step / WARM_UP, 1 - (step - 1) / steps)
            flat -= rate * (momentum / (np.sqrt(squares / (1 - 0.99**step)) + 1e-8) + decay * flat)
        return cls(parameters, centres, limits)

    def predict(self, matrix: Matrix) -> Matrix:
        """(rows, PROBABILITIES)."""
        return np.sort(forward(self.parameters, np.clip(matrix, *self.limits) - self.centres)[-1], axis=1)


def forward(parameters: list[Matrix], inputs: Matrix) -> tuple[Matrix, Matrix, Matrix]:
    """The two hidden layers, and the quantiles."""
    first, first_offsets, second, second_offsets, last, offsets, linear = parameters
    lower = np.maximum(inputs @ first + first_offsets, 0)
    upper = np.maximum(lower @ second + second_offsets, 0)
    return lower, upper, upper @ last + offsets + inputs @ linear


def pinball_gradients(
    parameters: list[Matrix], inputs: Matrix, targets: Matrix, weights: Matrix, out: list[Matrix]
) -> None:
    """Of the weighted sum of the pinball losses, by backpropagation."""
    lower, upper, quantiles = forward(parameters, inputs)
    slopes = ((quantiles > targets[:, None]) - PROBABILITIES) * weights[:, None]
    out[6][:, 0] = slopes.sum(axis=1) @ inputs
    for at, layer in ((4, upper), (2, lower), (0, inputs)):
        np.matmul(layer.T, slopes, out=out[at])
        slopes.sum(axis=0, out=out[at + 1])
        if at:
            slopes = (slopes @ parameters[at].T) * (layer > 0)


def _shapes(width: int) -> list[tuple[int, ...]]:
    sizes = (width, *HIDDEN, PROBABILITIES.size)
    return [*(shape for pair in pairwise(sizes) for shape in (pair, pair[1:])), (width, 1)]


def _bounds(width: int) -> list[int]:
    return np.cumsum([0, *map(np.prod, _shapes(width))]).tolist()


def _views(flat: Matrix, width: int) -> list[Matrix]:
    """All parameters lie in one array, so that a step of Adam is a few array operations."""
    parts = zip(pairwise(_bounds(width)), _shapes(width), strict=True)
    return [flat[first:stop].reshape(shape) for (first, stop), shape in parts]
