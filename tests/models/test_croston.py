import numpy as np
import pytest

from tsflow.core.context import Context
from tsflow.models.registry import parse_model

SALES = np.array([0, 4, 0, 0, 0, 6, 0, 0.0])


def fit(y, **options):
    return parse_model({"type": "croston", **options}).fit(y, Context.plain(y.size, 3))


@pytest.mark.parametrize(
    ("variant", "rate"),
    [("classic", 4.2 / 2.2), ("sba", 0.95 * 4.2 / 2.2), ("tsb", 4.2 * 0.1 * (0.9**6 + 0.9**2))],
)
def test_the_rate_by_hand(variant, rate):
    assert fit(SALES, variant=variant).forecast(3).point == pytest.approx(rate)
    assert fit(np.insert(SALES, [3, 8], np.nan), variant=variant).forecast(3).point == pytest.approx(rate)


def test_a_prediction_comes_from_earlier_sales():
    assert fit(SALES).fitted_values()[1:] == pytest.approx([0, 2, 2, 2, 2, 4.2 / 2.2, 4.2 / 2.2])


def test_demand_is_nothing_or_a_past_size_and_averages_the_rate():
    forecast = fit(SALES).forecast(3)
    paths = forecast.paths(20_000, np.random.default_rng(0))
    assert set(paths.ravel()) == {0, 4, 6}
    assert paths.mean() == pytest.approx(forecast.point[0], rel=0.02)
    assert forecast.quantiles(np.array([-1.96, 1.96]))[0].tolist() == [0, 6]


def test_quantiles_are_counts_whose_chances_are_the_observed_ones():
    rng = np.random.default_rng(0)
    y = rng.poisson(3, 3000) * (rng.random(3000) < 0.06) * 1.0

    forecast = fit(y, alpha=0.01, beta=0.01).forecast(3)

    assert forecast.point[0] == pytest.approx(y.mean(), rel=0.25)
    assert (
        forecast.quantiles(np.array([0, 1.2816, 1.96]))[0].tolist()
        == np.quantile(y, [0.5, 0.9, 0.975]).tolist()
    )
