import numpy as np
import pytest

from tsflow.stats.stepwise import CandidateTerms, Stepwise, Whitener
from tsflow.stats.usual import fill_regressor

NAN = np.nan


def test_without_a_moving_level_it_is_least_squares_with_seasonal_dummies():
    rng = np.random.default_rng(0)
    columns, dummies = rng.normal(size=(60, 5)), np.eye(4)[np.arange(60) % 4]
    y, observed = (
        columns @ [2, 0, -1, 0, 0] + dummies @ [5, 9, 1, 3] + rng.normal(0, 0.3, 60),
        rng.random(60) > 0.1,
    )
    design = CandidateTerms(columns.T.copy(), np.full(5, 9.0), np.array([False, True, False, True, False]))
    coefficients, _ = Stepwise(design, Whitener(observed, 4, 0.0)).rough(y)
    first, third = np.linalg.lstsq(np.hstack((columns[:, [0, 2]], dummies))[observed], y[observed])[0][:2]
    assert coefficients == pytest.approx([first, 0, third, 0, 0], rel=1e-9)


@pytest.mark.parametrize(
    ("column", "filled"),
    [
        ([0, 0, 1, 0, 0, 0, 1, NAN, NAN], [0, 0]),  # a promotion that is not planned yet
        ([1, 1, 0] * 4 + [NAN] * 3, [1, 1, 0]),  # closed every third day
        ([0, 0, 20, 0, 0, 0, 30, NAN], [0]),  # a discount
        ([9.0] * 8 + [10.0] * 11 + [7.0, NAN], [10]),  # a price on offer
        ([3, 5, NAN, 9], [7, 9]),
    ],
)
def test_a_regressors_gaps_take_what_is_usual(column, filled):
    assert fill_regressor(np.array(column, float), (3.0,))[-len(filled) :].tolist() == filled
