import numpy as np
import pytest
from runner_support import AIR, MANY, OWN_INTERVALS, board, fit_steps, panel, seasonal, series
from scipy.stats import trim_mean

from tsflow.core.calendar import Calendar
from tsflow.core.panel import Panel
from tsflow.models.recipe import members_for, taking_part

MEMBERS = ["naive", "seasonal_naive", "drift", "mean", "theta"]


def by_model(table, column):
    return table.pivot(index=["series", "cutoff", "lead"], columns="model", values=column)


@pytest.mark.parametrize(
    ("combine", "oracle"),
    [(None, np.median), ("mean", np.mean), ("trimmed", lambda values, axis: trim_mean(values, 0.2, axis))],
)
def test_members_are_combined_quantile_by_quantile(run, combine, oracle):
    models = dict.fromkeys(MEMBERS) | {"ensemble": {"members": MEMBERS, "combine": combine}}
    backtest = run(panel(3), dataset=MANY, models=models, forecast=OWN_INTERVALS).backtest
    for column in ("forecast", "lo_80", "hi_95"):
        table = by_model(backtest, column)
        assert table["ensemble"].to_numpy() == pytest.approx(oracle(table[MEMBERS].to_numpy(), axis=1))


@pytest.mark.parametrize("combine", ["weighted", "best"])
def test_learned_weights_use_only_earlier_errors(run, combine):
    """Drift is right up to the last cutoff, and far more wrong than naive after it."""
    y = np.concatenate((np.arange(12.0), np.full(60, 11.0)))
    models = {"naive": None, "drift": None, "ensemble": {"members": ["naive", "drift"], "combine": combine}}
    result = run(series(y, freq="YS"), models=models, validation={"horizon": 60, "folds": 1})
    last_fold, ahead = (
        by_model(result.backtest, "forecast"),
        result.forecast.groupby("model")["forecast"].last(),
    )
    assert last_fold["ensemble"].to_numpy() == pytest.approx(last_fold["drift"].to_numpy())
    assert ahead["ensemble"] == pytest.approx(ahead["naive"], rel=0.01)


@pytest.mark.parametrize("combine", ["weighted", "best"])
def test_how_intervals_are_made_moves_no_point_forecast(run, combine):
    models = {"ensemble": {"members": MEMBERS, "combine": combine}}
    own, calibrated = (run(dataset=AIR, models=models, forecast=forecast) for forecast in (OWN_INTERVALS, {}))
    assert own.backtest["forecast"].equals(calibrated.backtest["forecast"])
    assert own.forecast["forecast"].equals(calibrated.forecast["forecast"])
    assert not own.forecast["hi_95"].equals(calibrated.forecast["hi_95"])


def test_the_default_shares_listed_fits_and_names_its_members(run):
    result = run(dataset=AIR)
    fitted = [step["name"] for step in fit_steps(result)]
    assert [name for name in fitted if name.startswith("fit arima")] == ["fit arima", "fit arima ahead"]
    specs = set(result.fits.query("model == 'ensemble'")["spec"])
    assert specs == {"trimmed mean of arima, theta, adjusted ets, log ets, log arima, log dshw"}
    assert board(result)["mape"]["ensemble"] < 0.8 * board(result)["mape"]["seasonal_naive"]


@pytest.mark.parametrize("transforms", [[], ["scale"], ["difference"]])
def test_the_default_never_fails_on_awkward_series(run, transforms):
    y, rng = seasonal(48), np.random.default_rng(0)
    kinds = [y, y - 110, y * 0, y * 0 + 3, rng.poisson(0.5, 48), np.where(np.arange(48) < 44, np.nan, y)]
    data = panel(len(kinds)).assign(y=np.concatenate(kinds))
    result = run(data, dataset=MANY, models=["ensemble"], transforms=transforms)
    assert board(result)["failed"]["ensemble"] == 0
    assert np.isfinite(result.forecast[["lo_95", "forecast", "hi_95"]]).all(axis=None)


@pytest.mark.parametrize("transforms", [[], ["difference"]])
def test_the_default_uses_regressors(run, transforms):
    promotion = np.random.default_rng(0).random(120) < 0.2
    data = series(seasonal(120) + 40 * promotion, promotion=promotion.astype(float))
    scores = [
        board(
            run(
                data,
                dataset={"target": "y", **extra},
                models=["ensemble"],
                transforms=transforms,
                forecast=False,
            )
        )["mae"].item()
        for extra in ({}, {"regressors": ["promotion"]})
    ]
    assert scores[1] < 0.4 * scores[0]


def taking(y, unit, seen=None):
    one = Panel.of({"a": np.array(y, float)}, Calendar.regular("2020-01-06", unit, len(y)))
    labels, first = list(members_for(one, False)), np.array([0])
    return set(np.array(labels)[taking_part(labels, one, first, first, np.array([seen or len(y)]))[:, 0]])


def test_members_follow_the_calendar_and_the_training_part():
    rng = np.random.default_rng(0)
    assert "direct" in taking(rng.random(99), "hour")
    assert taking(rng.random(9), "month") == {"arima", "theta", "adjusted ets"}
    assert "slow level" in taking(rng.poisson(0.5, 99), "month")
    closed_in_winter, launched_late = np.resize([5, 6, 4, 0], 99), [0] * 50 + [9] * 49
    assert "slow level" not in taking(closed_in_winter, "quarter") | taking(launched_late, "month")


def test_later_values_do_not_change_who_takes_part():
    values = np.random.default_rng(0).poisson(0.5, 900) + 1.0 * (np.arange(900) < 40)
    for unit in ("month", "day"):
        assert taking(values, unit, seen=40) == taking(values[:40], unit)
