"""The passes over rows that work a block at a time, against pandas."""

import numpy as np
import pandas as pd
import pytest

from tsflow.data.grouping import extents, sizes_of


@pytest.mark.parametrize("order", [np.sort, np.asarray])
def test_extents_and_sizes_over_several_blocks(order):
    rng, size = np.random.default_rng(0), 150_000
    series, positions = order(rng.integers(0, 50, size)), rng.integers(0, 10**6, size)
    chosen = rng.random(size) < 0.5
    expected = pd.Series(positions[chosen]).groupby(series[chosen])
    first, last = extents(series, positions, 51, chosen)
    assert (first[:50].tolist(), last.tolist()) == (expected.min().tolist(), [*expected.max(), -1])
    assert sizes_of(series[chosen], 50).tolist() == expected.size().tolist()
