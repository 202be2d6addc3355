"""A small neural network that gives quantiles, trained by Adam on the pinball loss.

scikit-learn's has no quantile loss. LightGBM's trees were about as accurate, but took several times the CPU
for the median alone.
"""

from itertools import pairwise
from statistics import NormalDist

import numpy as np

from tsflow.core.arrays import Ints
from tsflow.models.learner.examples import Examples
from tsflow.models.learner.features import Matrix

_LOWER = (0.005, 0.025, 0.05, 0.1, 0.15, 0.25, 0.375)
PROBABILITIES = np.array([*_LOWER, 0.5, *(1 - p for p in reversed(_LOWER))], np.float32)
SCORES = np.array([NormalDist().inv_cdf(round(float(p), 3)) for p in PROBABILITIES])
MEDIAN = len(_LOWER)

# These were chosen on the windows before each business task's first cutoff; see docs/ensemble.md.
HIDDEN = (64, 32)
BATCH = 256
LEARNING_RATE, WARM_UP, WEIGHT_DECAY = 1.7e-2, 20, 0.7
NOISE = 0.15  # added to the features, so that the few distinct dates are not learned by heart

# The weights and offsets of two hidden layers and of the quantiles, and a linear path that shifts them alike.
Parameters = list[Matrix]


def train(examples: Examples, rows: Ints, steps: int, rng: np.random.Generator) -> Parameters:
    """On some rows of examples whose features are centred."""
    matrix, targets, weights, *_ = examples
    width = matrix.shape[1]
    flat, gradient, momentum, squares, decay = np.zeros((5, _bounds(width)[-1]), np.float32)
    parameters, gradients = _views(flat, width), _views(gradient, width)
    first, _, second, _, _, offsets, _ = parameters
    first[:] = rng.normal(0, 0.5 / np.sqrt(width), first.shape)
    second[:] = rng.normal(0, 1 / np.sqrt(HIDDEN[0]), second.shape)
    offsets[:] = np.quantile(targets[rows], PROBABILITIES)
    for weights_of_layer in _views(decay, width)[::2]:
        weights_of_layer[:] = WEIGHT_DECAY
    order = np.concatenate([rng.permutation(rows) for _ in range(steps * BATCH // rows.size + 1)])
    jitter = NOISE * rng.standard_normal((16 * BATCH, width), np.float32)
    for step, start in enumerate(rng.integers(15 * BATCH, size=steps).tolist(), 1):
        batch = order[(step - 1) * BATCH : step * BATCH]
        inputs = matrix.take(batch, axis=0) + jitter[start : start + BATCH]
        pinball_gradients(parameters, inputs, targets[batch], weights[batch] / BATCH, gradients)
        momentum += 0.1 * (gradient - momentum)
        squares += 0.01 * (gradient * gradient - squares)
        rate = LEARNING_RATE * min(step / WARM_UP, 1 - (step - 1) / steps)
        flat -= rate * (momentum / (np.sqrt(squares / (1 - 0.99**step)) + 1e-8) + decay * flat)
    return parameters


def forward(parameters: Parameters, inputs: Matrix) -> tuple[Matrix, Matrix, Matrix]:
    """The two hidden layers, and the quantiles. Several networks' parameters may be stacked."""
    first, first_offsets, second, second_offsets, last, offsets, linear = parameters
    lower = _rectified(inputs @ first, first_offsets)
    upper = _rectified(lower @ second, second_offsets)
    return lower, upper, upper @ last + offsets + inputs @ linear


def _rectified(layer: Matrix, offsets: Matrix) -> Matrix:
    layer += offsets
    return np.maximum(layer, np.zeros_like(layer), out=layer)  # against a scalar, NumPy does not vectorise


def pinball_gradients(
    parameters: Parameters, inputs: Matrix, targets: Matrix, weights: Matrix, out: Parameters
) -> None:
    """Of the weighted sum of the pinball losses, by backpropagation."""
    lower, upper, quantiles = forward(parameters, inputs)
    slopes = ((quantiles > targets[:, None]) - PROBABILITIES) * weights[:, None]
    ones = np.ones_like(weights)  # a product with them is the quickest sum
    out[6][:, 0] = slopes @ np.ones_like(PROBABILITIES) @ inputs
    for at, layer in ((4, upper), (2, lower), (0, inputs)):
        np.matmul(layer.T, slopes, out=out[at])
        np.matmul(ones, slopes, out=out[at + 1][0])
        if at:
            slopes = slopes @ parameters[at].T
            slopes *= layer > 0


def _shapes(width: int) -> list[tuple[int, int]]:
    layers = pairwise((width, *HIDDEN, PROBABILITIES.size))
    return [*(shape for before, after in layers for shape in ((before, after), (1, after))), (width, 1)]


def _bounds(width: int) -> list[int]:
    return np.cumsum([0, *map(np.prod, _shapes(width))]).tolist()


def _views(flat: Matrix, width: int) -> Parameters:
    """All parameters lie in one array, so that a step of Adam is a few array operations."""
    parts = zip(pairwise(_bounds(width)), _shapes(width), strict=True)
    return [flat[first:stop].reshape(shape) for (first, stop), shape in parts]
