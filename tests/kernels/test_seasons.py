import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.tsa.seasonal import seasonal_decompose

from tsflow.kernels.seasons import seasonal_figure


@given(st.integers(2, 13), st.integers(0, 30), st.booleans(), st.integers(0, 99))
def test_the_figure_is_that_of_the_classical_decomposition(period, extra, multiplicative, seed):
    y = np.random.default_rng(seed).uniform(1, 9, 2 * period + extra)
    expected = seasonal_decompose(y, "multiplicative" if multiplicative else "additive", period=period)
    assert seasonal_figure(y, period, multiplicative) == pytest.approx(expected.seasonal[:period])


def test_gaps_do_not_bend_a_repeated_pattern():
    pattern = np.array([3.0, -1, 4, -6])
    y = 20 + np.resize(pattern, 30)
    y[[1, 9, 10, 11, 29]] = np.nan
    assert seasonal_figure(y, 4, False) == pytest.approx(pattern)
