import numpy as np
import pytest
from pydantic import ValidationError

from tsflow.core.context import Context
from tsflow.models.assemble import assemble
from tsflow.models.decomposition import decompose
from tsflow.models.smoothing.mstl import Mstl

TIME = np.arange(900)
SHAPE = 20 + 5 * np.sin(2 * np.pi * TIME / 24) + 3 * (TIME % 168 < 48)
NOISE = np.random.default_rng(0).normal(size=900) / 5


def test_two_seasons_continue_in_phase_past_gaps():
    y = (SHAPE + NOISE)[:800]
    y[[100, 101, 500, 797, 798, 799]] = np.nan

    fitted = Mstl().fit(y, Context.plain(800, 100, (24.0, 168.0)))

    assert fitted.summary().spec.startswith("MSTL[24,168] + ETS(")
    assert fitted.forecast(100).point == pytest.approx(SHAPE[800:], abs=0.6)


def test_the_forecast_is_the_inner_models_plus_the_last_cycle():
    y = (SHAPE + NOISE)[:200]
    season = decompose(y, [24], [7]).seasons[0]

    forecast = Mstl(model="naive", windows=7).fit(y, Context.plain(200, 48, (24.0,))).forecast(48)

    assert forecast.point == pytest.approx(y[-1] - season[-1] + np.tile(season[-24:], 2))


def test_a_fractional_period_stays_in_phase_far_ahead():
    wave = np.sin(2 * np.pi * TIME / 52.4)
    forecast = Mstl(model="mean").fit(wave[:600], Context.plain(600, 300, (52.4,))).forecast(300)
    assert forecast.point == pytest.approx(wave[600:], abs=0.1)


def test_a_period_seen_less_than_twice_is_left_out():
    specs = [
        Mstl(model="naive").fit(SHAPE[:n], Context.plain(n, 1, (24.0, 168.0))).summary().spec
        for n in (200, 40)
    ]
    assert specs[0].startswith("MSTL[24] + ")
    assert specs[1].endswith("without a season")


def test_regressors_reach_an_inner_model_that_takes_them():
    x = np.random.default_rng(1).normal(size=900)
    context = Context.plain(800, 100, (24.0,))._replace(regressors=x[:, None], regressor_names=("x",))
    model = Mstl(model={"type": "arima", "order": [0, 1, 1]})

    params = assemble(model).fit((SHAPE + NOISE + 2 * x)[:800], context).summary().params

    assert params["x"] == pytest.approx(2, abs=0.15)
    assert not Mstl().takes_regressors


def test_an_even_window_is_refused():
    with pytest.raises(ValidationError, match="use 9 or 11"):
        Mstl(windows=[10])
