"""The Box-Cox power transform."""

import math

import numpy as np

from tsflow.core.arrays import Floats

LEAST_SHARE = 0.01  # of the mean: the logarithm of a smaller value would be the series' worst outlier


def suits_logarithm(y: Floats) -> bool:
    """Whether every observed value lies well above zero."""
    values = y[~np.isnan(y)] if math.isnan(y.dot(y)) else y
    return bool(
        values.size and np.minimum.reduce(values) > LEAST_SHARE * abs(np.add.reduce(values)) / values.size
    )


def boxcox(y: Floats, power: float) -> Floats:
    logs = np.log(y)
    return np.expm1(power * logs) / power if power else logs


def inverse_boxcox(values: Floats, power: float, ceiling: float = np.inf) -> Floats:
    """Past the transform's range, a positive power gives 0 and a negative one `ceiling`."""
    if not power:
        return np.exp(values)
    return np.maximum(power * values + 1, 0.0 if power > 0 else ceiling**power) ** (1 / power)
