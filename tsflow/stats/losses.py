"""Losses of one forecast point."""

import numpy as np

from tsflow.core.arrays import Floats


def pinball(actual: Floats, quantile: Floats, probability: np.ndarray | float) -> Floats:
    return (actual - quantile) * (probability - (actual < quantile))
