import numpy as np
import pytest

from tsflow.config.explore import ExploreOptions
from tsflow.exploration.anomalies import find_anomalies

THRESHOLD = ExploreOptions().anomaly_score
T = np.arange(500)
SHAPES = {
    "flat": (lambda rng: np.zeros(500), ()),
    "flat, on a monthly calendar": (lambda rng: np.full(500, 50.0), (12.0,)),
    "trend and wave": (lambda rng: 100 + 0.2 * T + 10 * np.sin(2 * np.pi * T / 12), (12.0,)),
    "ragged season": (lambda rng: 100 - 0.1 * T + rng.normal(0, 8, 12)[T % 12], (12.0,)),
    "week and year": (
        lambda rng: rng.normal(0, 5, 7)[T % 7] + 20 * np.sin(2 * np.pi * T / 365),
        (7.0, 365.25),
    ),
}


def found_in(y, periods=()):
    return find_anomalies(np.asarray(y, float), periods, THRESHOLD)


@pytest.mark.parametrize("shape", SHAPES)
def test_spikes_of_six_deviations_are_found_and_clean_points_are_not(shape):
    signal, periods = SHAPES[shape]
    hits = false_alarms = 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        y, spikes = signal(rng) + rng.normal(size=500), rng.choice(500, 10, replace=False)
        y[spikes] += 6 * rng.choice([-1, 1], 10)
        is_spike = np.isin(found_in(y, periods).rows, spikes)
        hits, false_alarms = hits + is_spike.sum(), false_alarms + (~is_spike).sum()

    assert hits / 400 >= 0.95
    assert false_alarms / (40 * 490) < 0.005


def test_a_huge_spike_does_not_drag_its_neighbours_or_its_season_in():
    clean = 100 + 10 * np.sin(2 * np.pi * T[:96] / 12) + np.random.default_rng(1).normal(size=96)
    y = clean.copy()
    y[40] = 1e6

    found = found_in(y, (12.0,))

    assert found.rows.tolist() == [40]
    assert found.expected[0] == pytest.approx(clean[40], abs=3)


def test_a_short_outage_and_the_last_point_are_found_among_gaps():
    y = 200 + np.random.default_rng(2).normal(size=200).cumsum()
    y[[50, 51, 52]], y[-1], y[[10, 100, 101]] = 0, 300, np.nan

    found = found_in(y)

    assert found.rows.tolist() == [50, 51, 52, 199]
    assert np.sign(found.score).tolist() == [-1, -1, -1, 1]


def test_a_yearly_peak_is_a_season_and_its_absence_is_an_anomaly():
    y = np.random.default_rng(3).normal(100, 1, 120) + 40 * (T[:120] % 12 == 11)
    y[59] -= 40

    assert found_in(y, (12.0,)).rows.tolist() == [59]


def test_swings_that_grow_with_the_level_are_not_anomalies():
    y = np.exp(0.01 * T + np.random.default_rng(4).normal(0, 0.05, 500))

    assert found_in(y).rows.size <= 2


def test_an_ordinary_sale_of_a_slow_item_is_no_anomaly():
    rng = np.random.default_rng(5)
    y = (rng.random(300) < 0.15) * rng.integers(1, 5, 300)
    y[150] = 60

    assert found_in(y, (7.0,)).rows.tolist() == [150]


@pytest.mark.parametrize("y", [[5.0] * 30, np.arange(30) * 0.1, [1.0, 9.0, 2.0], np.tile([1.0, 5, 2, 8], 10)])
def test_exact_and_tiny_series_have_none(y):
    assert found_in(y, (4.0,)).rows.size == 0
