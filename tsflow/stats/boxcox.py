"""The Box-Cox power transform."""

import numpy as np

from tsflow.core.arrays import Floats


def boxcox(y: Floats, power: float) -> Floats:
    logs = np.log(y)
    return np.expm1(power * logs) / power if power else logs


def inverse_boxcox(values: Floats, power: float, ceiling: float = np.inf) -> Floats:
    """Past the transform's range, a positive power gives 0 and a negative one `ceiling`."""
    if not power:
        return np.exp(values)
    return np.maximum(power * values + 1, 0.0 if power > 0 else ceiling**power) ** (1 / power)
