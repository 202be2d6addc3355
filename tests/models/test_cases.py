"""What a fit is told of its series."""

from dataclasses import replace

import numpy as np

from tsflow.backtest.cases import Cutter, TrainingData
from tsflow.core.calendar import Calendar
from tsflow.core.panel import Panel

NAN = np.nan


def cutter():
    panel = replace(
        Panel.of({"north": np.arange(5.0)}, Calendar.regular("2024-01-01", "year", 8)),
        regressor_names=("promo",),
        regressors=np.array([[0.0], [0], [1], [0], [1]]),
        future=np.array([[[2.0], [NAN]]]),
        past_names=("visits",),
        past=np.array([[10.0], [20], [NAN], [90], [90]]),
        categories={"promo": ("none", "flyer", "display")},
        ids={"shop": ["north"]},
        static={"area": np.array([120.0])},
    )
    return Cutter(TrainingData(panel, {}, np.zeros(1, np.int64), np.ones(1, bool)), 0)


def test_text_becomes_flags_and_a_blank_is_the_usual_label():
    context = cutter().case(0, 0, 5, 2)[1]
    assert context.regressor_names == ("promo=none", "promo=flyer", "promo=display")
    assert context.regressors[-3:].tolist() == [[0, 1, 0], [0, 0, 1], [1, 0, 0]]
    assert (context.sources["promo=flyer"], context.static) == ("promo", {"shop": "north", "area": 120.0})


def test_a_past_regressors_gap_is_filled_from_before_the_cutoff_alone():
    assert cutter().case(0, 0, 3, 1)[1].past[:, 0].tolist() == [10, 20, 20]
