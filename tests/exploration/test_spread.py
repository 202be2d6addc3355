import numpy as np
import pandas as pd
import pytest
from scipy.stats import linregress

from tsflow.kernels.spread import spread_slope


@pytest.mark.parametrize(("power", "gaps"), [(1.0, 0), (0.5, 0), (1.0, 30)])
def test_the_slope_is_that_of_log_spread_on_log_level(power, gaps):
    rng, level = np.random.default_rng(0), np.geomspace(100, 10_000, 605)
    y = level + 10 * (level / 100) ** power * rng.normal(size=605)
    y[rng.choice(605, gaps)] = np.nan
    blocks = pd.DataFrame(y[5:].reshape(-1, 20).T)
    spreads = (blocks.diff() - blocks.diff().mean()).abs().mean()

    slope = spread_slope(y, 20)

    assert slope == pytest.approx(linregress(np.log(blocks.mean()), np.log(spreads)).slope, rel=1e-9)
    assert slope == pytest.approx(power, abs=0.15)


def test_skewed_noise_around_a_steady_level_has_none():
    noise = np.random.default_rng(0).lognormal(0, 1, (100, 180))

    assert sum(spread_slope(y, 6) != 0 for y in noise) <= 10
