import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.diagnostic import acorr_ljungbox
from statsmodels.tsa import stattools

from tsflow.exploration.correlation import correlogram, cross_correlation, ljung_box

SEEDS = st.integers(0, 10_000)


def wandering(seed, n=120):
    rng = np.random.default_rng(seed)
    return 50 + 0.3 * rng.normal(size=n).cumsum() + rng.normal(size=n)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@given(SEEDS, st.sampled_from([1e-150, 1.0, 1e150]))
def test_correlogram_and_its_bands_match_statsmodels_in_any_units(seed, unit):
    y = wandering(seed)
    expected, interval = tuple(stattools.acf(y, nlags=20, alpha=0.05))[:2]

    plots = correlogram(y * unit, 20)

    assert plots.acf == pytest.approx(expected, abs=1e-10)
    assert plots.acf_band[1:] == pytest.approx((interval[:, 1] - expected)[1:], abs=1e-6)
    assert plots.pacf == pytest.approx(stattools.pacf(y, 20, method="ywm"), abs=1e-9)


def test_a_gap_adds_to_no_product():
    y = wandering(1)
    y[[5, 6, 40]] = np.nan

    assert correlogram(y, 10).acf == pytest.approx(stattools.acf(y, nlags=10, missing="conservative"))


@given(SEEDS, st.sampled_from([(), (12.0,)]), st.integers(0, 3))
def test_ljung_box_matches_statsmodels(seed, periods, fitted):
    y = np.diff(wandering(seed, 200))

    found = ljung_box(y, periods, fitted)

    assert found.lags == (24 if periods else 10)
    expected = acorr_ljungbox(y, [found.lags], model_df=fitted).iloc[0]
    assert found[:2] == pytest.approx((expected["lb_stat"], expected["lb_pvalue"]))


def test_a_regressor_that_leads_peaks_at_a_positive_lag():
    x = np.random.default_rng(0).normal(size=300)
    y = np.roll(x, 3) + 0.3 * np.random.default_rng(1).normal(size=300)

    found = cross_correlation(y, x, 8)

    assert found.argmax() - 8 == 3
    assert found[8:] == pytest.approx(stattools.ccf(y, x, adjusted=False)[:9])
