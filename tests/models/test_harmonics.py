import numpy as np
import pytest

from tsflow.models.harmonics import Wave, choose_waves, distinct_harmonics


def test_columns_are_cosines_and_sines_of_the_position():
    angle = 2 * np.pi * np.arange(1_000_000, 1_000_050) / 52.18
    expected = [function(harmonic * angle) for harmonic in (1, 3) for function in (np.cos, np.sin)]
    assert Wave(52.18, (1, 3)).columns(1_000_000, 1_000_050) == pytest.approx(np.array(expected), abs=1e-8)


def test_a_week_leaves_out_the_harmonics_of_the_day():
    assert distinct_harmonics(168, 9, [24]) == (1, 2, 3, 4, 5, 6, 8, 9)
    assert distinct_harmonics(7, 9, []) == (1, 2, 3)


def test_the_chosen_harmonics_and_their_coefficients_are_the_true_ones():
    truth = np.array([3.0, -1, 0, 0, 0.5, 1])
    y = truth @ Wave(30.4, (1, 2, 3)).columns(0, 1000) + np.random.default_rng(0).normal(size=1000) / 2

    (wave,), (coefficients,) = choose_waves(y, [30.4])

    assert wave.harmonics[:3] == (1, 2, 3) and len(wave.harmonics) <= 4
    assert coefficients[:6] == pytest.approx(truth, abs=0.15)


def test_a_random_walk_rarely_gets_a_season():
    walks = np.random.default_rng(0).normal(size=(100, 260)).cumsum(axis=1)
    assert sum(bool(choose_waves(y, [52.18])[0]) for y in walks) < 15
