import numpy as np
import pytest
from scipy.signal import lfilter

from tsflow.core.context import Context
from tsflow.models.registry import parse_model


def test_leads_that_share_a_regression_keep_the_season_and_the_spread_of_an_autoregression():
    season, leads = 10 * np.sin(2 * np.pi * np.arange(3100) / 24), np.arange(1, 101)
    noise = lfilter([1], [1, -0.9], np.random.default_rng(0).normal(size=3000))
    fit = parse_model("direct").fit(season[:3000] + noise, Context.plain(3000, 100, (24.0,)))
    forecast = fit.forecast(100)
    sd = np.sqrt((1 - 0.81**leads) / (1 - 0.81))
    assert forecast.sd == pytest.approx(sd, rel=0.2)
    assert np.abs(forecast.point - season[3000:] - noise[-1] * 0.9**leads).mean() < 0.5 * sd.mean()
