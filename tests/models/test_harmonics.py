import numpy as np
import pytest

from tsflow.core.context import Context
from tsflow.models.harmonics import Wave, choose_waves, distinct_harmonics, supported_periods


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


@pytest.mark.parametrize("period", [168.0, 365.25])
def test_a_waves_sum_is_that_of_its_columns(period):
    wave, coefficients = Wave(period, (1, 2, 5)), np.array([1.0, -2, 0.5, 3, -1, 0.25])
    assert wave.sum(coefficients, 77, 900) == pytest.approx(coefficients @ wave.columns(77, 900))


def test_a_trend_takes_nothing_from_the_season_of_two_cycles():
    y = 5 * Wave(52.0, (1,)).columns(0, 104)[1] + np.arange(104) / 3
    assert choose_waves(y, [52.0])[1][0][:2] == pytest.approx([0, 5], abs=1e-6)


def test_gaps_do_not_pass_for_a_season():
    rng = np.random.default_rng(0)
    noise = np.where(rng.random((100, 130)) < 0.35, np.nan, rng.normal(size=(100, 130)))
    assert sum(bool(choose_waves(y, [52.18])[0]) for y in noise) < 15


def test_a_season_needs_values_at_its_phases_but_not_at_closed_ones():
    context, day = Context.plain(28, 7, (7.0,)), np.arange(28)
    assert supported_periods(np.where(day % 7 < 3, 1.0, np.nan), context) == (7.0,)
    assert supported_periods(np.where(day % 3 == 0, 1.0, np.nan), context) == ()
