"""Forecast deviations from a model's own in-sample errors at each lead."""

import numpy as np

from tsflow.core.arrays import Floats


def deviations(variances: Floats, horizon: int) -> Floats:
    """Measured variances made non-decreasing, and continued at their later rate of growth to the horizon."""
    rising = np.fmax.accumulate(np.concatenate(([0.0], variances)))
    measured, half = variances.size, variances.size // 2
    growth = (rising[measured] - rising[half]) / max(measured - half, 1)
    leads = np.arange(1, horizon + 1)
    return np.sqrt(rising[np.minimum(leads, measured)] + growth * np.maximum(leads - measured, 0))


def walk_deviations(variances: Floats, horizon: int) -> Floats:
    """For rising variances measured on few errors: past the last, they grow as a random walk's do."""
    leads = np.arange(1, horizon + 1)
    measured = np.minimum(leads, variances.size)
    return np.sqrt(variances[measured - 1] * leads / measured)
