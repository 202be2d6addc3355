"""The one rule for intermittent demand: many zeros, at times that cannot be foreseen."""

import numpy as np

from tsflow.core.arrays import Bools, Floats, Ints, offsets_of

LEAST_ZERO_SHARE = 0.25  # about Syntetos and Boylan's mean interval of 1.32 between demands


def are_intermittent(values: Floats, starts: Ints, stops: Ints, season: int) -> Bools:
    """For each `values[start:stop]`. Zeros at the same time of every season, or in one long run, are not."""
    seen = ~np.isnan(values)

    def count(flags: Bools, first: Ints) -> Ints:
        running = offsets_of(flags)
        return running[stops] - running[np.minimum(first, stops)]

    zeros = count(values == 0, starts) / np.maximum(count(seen, starts), 1)
    pairs, flips = np.zeros((2, values.size), bool)
    pairs[season:] = seen[season:] & seen[:-season]
    flips[season:] = pairs[season:] & ((values[season:] == 0) != (values[:-season] == 0))
    # Independent zeros would flip twice this often from one season to the next.
    is_random = count(flips, starts + season) >= zeros * (1 - zeros) * count(pairs, starts + season)
    return (zeros >= LEAST_ZERO_SHARE) & is_random


def is_intermittent(y: Floats, season: int = 1) -> bool:
    return bool(are_intermittent(y, np.array([0]), np.array([y.size]), season)[0])
