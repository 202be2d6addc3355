from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import special

from tsflow.core.calendar import Calendar
from tsflow.core.panel import Panel
from tsflow.stats import peers
from tsflow.stats.boxcox import boxcox, inverse_boxcox
from tsflow.stats.intermittency import is_intermittent
from tsflow.stats.means import seasonal_mean, trailing_mean

RNG = np.random.default_rng(0)
GAPPY = pd.Series(np.where(RNG.random(61) < 0.3, np.nan, RNG.normal(50, 5, 61)))


@pytest.mark.parametrize(("window", "lag"), [(1, 1), (4, 1), (3, 7), (100, 1)])
def test_trailing_means_match_pandas(window, lag):
    expected = GAPPY.groupby(GAPPY.index % lag).transform(lambda part: part.rolling(window, 1).mean())
    np.testing.assert_allclose(trailing_mean(GAPPY.to_numpy(), window, lag), expected)


def test_seasonal_means_match_pandas():
    expected = GAPPY.groupby(GAPPY.index % 7).transform("mean")
    np.testing.assert_allclose(seasonal_mean(GAPPY.to_numpy(), 7), expected)


@pytest.mark.parametrize("power", [-1.0, 0.0, 0.3])
def test_boxcox_matches_scipy(power):
    y = np.array([0.2, 1.0, 40.0])
    np.testing.assert_allclose(boxcox(y, power), special.boxcox(y, power))
    np.testing.assert_allclose(inverse_boxcox(special.boxcox(y, power), power), y)


def test_only_zeros_that_cannot_be_foreseen_are_intermittent():
    assert is_intermittent(RNG.poisson(0.5, 240).astype(float), 24)
    assert not is_intermittent(np.resize([0.0] * 12 + [5.0] * 12, 240), 24)
    assert not is_intermittent(np.repeat([5.0, 0.0], 120))


def test_a_value_means_closed_from_its_tenth_zero_in_any_blocks_of_series(monkeypatch):
    monkeypatch.setattr(peers, "_BLOCK_SERIES", 2)
    is_open = np.tile([1.0, 1, 1, 0], 5)
    panel = replace(
        Panel.of(dict.fromkeys("abc", 9 * is_open), Calendar.regular("2024-01-01", "day", 20)),
        regressor_names=("open", "price"),
        regressors=np.column_stack((np.tile(is_open, 3), np.full(60, 2.5))),
    )
    ((key, is_closed),) = peers.closed_values(panel).items()
    assert (key, is_closed.tolist()) == (("open", 0.0), [False] * 15 + [True] * 5)  # three zeros a cycle
