"""Losses of one forecast point."""

from tsflow.core.arrays import Floats


def pinball(actual: Floats, quantile: Floats, probability: float) -> Floats:
    return (actual - quantile) * (probability - (actual < quantile))
