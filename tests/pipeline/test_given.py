"""Someone else's forecast on the leaderboard."""

import numpy as np
import pandas as pd
import pytest
from runner_support import MANY, board, panel

from tsflow import InputError

PLAN = {"plan": {"type": "given", "column": "plan"}, "naive": None, "theta": None}


def planned(ahead=0):
    """The plan is always 1 too high."""
    data = panel(6, 48 + ahead)
    data["plan"] = data["y"] + 1
    return data.assign(y=data["y"].where(data["date"] < "2004"))


def test_it_is_ranked_and_tested_on_the_same_points(run):
    result = run(planned(12), dataset=MANY, models=PLAN)
    assert board(result).loc["plan", "mae"] == pytest.approx(1)
    assert board(result).loc["theta", "p_vs_best"] < 0.01
    assert result.backtest.groupby("model").size().nunique() == 1
    signed = result.table("forecast.csv").to_pandas()
    np.testing.assert_allclose(signed["forecast"], planned(12).query("date >= '2004'")["plan"])
    assert (signed["hi_80"] > signed["forecast"]).all()


def test_without_future_values_the_best_model_that_has_them_is_signed(run):
    result = run(planned(), dataset=MANY, models=PLAN)
    assert (result.winner, result.info["forecast_model"]) == ("plan", "theta")
    assert "plan lacks values for the periods ahead" in result.info["verdict"]
    with pytest.raises(InputError, match="plan lacks values"):
        run(planned(), dataset=MANY, models=PLAN, forecast={"model": "plan"})


def test_a_partial_one_gets_a_table_of_its_own(run, cli):
    data = planned()
    data.loc[data["date"] < "2003-07", "plan"] = None
    result = run(data, dataset=MANY, models=PLAN)
    alone = run(data, dataset=MANY, models=["naive", "theta"])
    pd.testing.assert_frame_equal(board(result).drop(columns="seconds"), board(alone).drop(columns="seconds"))
    table = result.table("leaderboard_given.csv").to_pandas().set_index("model")
    rows = alone.backtest.query("model == 'naive' and time >= '2003-07'")
    assert table.loc["naive", "mae"] == pytest.approx((rows["forecast"] - rows["actual"]).abs().mean())
    assert table.loc["plan", ["rank", "points"]].tolist() == [1, 36]
    assert any("covers 36 of the backtest's 144 points" in warning for warning in result.warnings)
    assert "On the 36 points that plan covers" in cli("show", result.path).out


def test_a_fold_takes_the_latest_forecast_issued_by_its_cutoff(run, tmp_path):
    data = panel(2, 48)
    issues = {"2001-06-01": 5, "2002-12-01": 2, "2003-01-01": 0}
    vintages = [
        data.assign(cutoff=day, forecast=data["y"] + error).query("date > @day")
        for day, error in issues.items()
    ]
    pd.concat(vintages).drop(columns="y").to_csv(tmp_path / "plans.csv", index=False)
    models = {"plan": {"type": "given", "path": str(tmp_path / "plans.csv")}, "naive": None}
    backtest = run(data, dataset=MANY, models=models).backtest.query("model == 'plan'")
    errors = (backtest["forecast"] - backtest["actual"]).groupby(backtest["cutoff"]).mean()
    assert errors.tolist() == pytest.approx([5, 2])


def test_in_a_hierarchy_its_totals_are_its_sums(run):
    result = run(planned(12), dataset=MANY, models=PLAN, hierarchy={}, forecast={"totals": "all"})
    assert result.scores.query("model == 'plan' and series == 'Total'")["mae"].item() == pytest.approx(6)
    totals = result.totals.set_index("series")["forecast"]
    assert totals["Total"] == pytest.approx(planned(12).query("date >= '2004'")["plan"].sum())
