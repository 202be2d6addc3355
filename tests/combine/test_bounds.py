import numpy as np
import pytest
from runner_support import series

FALLING = np.linspace(40, 1, 40) + np.tile([0.5, -0.5], 20)
CONFIG = {"models": ["drift"], "validation": {"horizon": 8, "folds": 2}}
COLUMNS = ["forecast", "lo_95", "q_0.01"]


def test_a_series_without_negative_values_is_floored_at_zero(run):
    result = run(series(FALLING), **CONFIG, forecast={"quantiles": [0.01], "threshold": -1})
    assert result.forecast[COLUMNS].min().tolist() == [0, 0, 0]
    assert result.backtest[COLUMNS].min().min() == 0
    assert set(result.forecast["p_above"]) == {1}


def test_the_floor_goes_by_each_fits_own_training_part(run):
    result = run(series([*FALLING[:-1], -1]), **CONFIG)
    assert result.backtest["lo_95"].min() == 0
    assert result.forecast["forecast"].max() < 0


@pytest.mark.parametrize(("bounds", "least"), [([None, None], -7.7), ([-2, 5], -2)])
def test_a_pair_means_just_what_it_says(run, bounds, least):
    forecast = run(series(FALLING), **CONFIG, forecast={"bounds": bounds}).forecast
    assert forecast["forecast"].min() == pytest.approx(least, abs=0.1)
