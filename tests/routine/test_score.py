"""Scoring a run against files that differ from the one that it read."""

import json

import numpy as np
import pandas as pd
import pytest
from runner_support import MANY

import tsflow

MONTHS = pd.DataFrame({"date": pd.date_range("2018-01", periods=60, freq="MS"), "y": np.arange(60) + 0.5})


def scored(past, data):
    result = tsflow.score(past, data)
    return result.points, pytest.approx(result.rows[0]["mae"], abs=1e-6)


def test_a_total_waits_for_all_of_its_parts(run):
    both = pd.concat([MONTHS.assign(shop="a"), MONTHS.assign(shop="b")])
    config = {"dataset": {"id": "shop"}, "hierarchy": {"levels": [["shop"]]}, "models": ["drift"]}
    past = run(both[both.date < "2022"], **config)
    assert scored(past, both) == (36, 0)
    assert scored(past, both[(both.shop == "a") | (both.date < "2022-03")]) == (12 + 2 + 2, 0)
    assert scored(past, both[both.shop == "a"]) == (12, 0)


def test_days_before_the_first_new_sale_are_zeros(run):
    days = pd.date_range("2024-01-01", periods=67)
    sales = pd.concat(
        pd.DataFrame({"date": dates.repeat(2), "y": np.arange(2.0 * dates.size), "item": item})
        for item, dates in (("a", days), ("b", days[::4][:-2].append(days[-2:])))
    )
    config = {"dataset": {"id": "item"}, "resample": {"every": "day", "how": "sum"}, "models": ["mean"]}
    past = run(sales[sales.date < days[60]], **config)
    whole = tsflow.score(past, sales)
    assert scored(past, sales[sales.date >= days[60]]) == (14, whole.rows[0]["mae"])


def test_a_newer_file_may_be_written_another_way(run, tmp_path):
    MONTHS[:48].to_csv(tmp_path / "old.csv", index=False)
    past = run(dataset={"path": tmp_path / "old.csv"}, models=["drift"])
    ends = MONTHS.assign(date=MONTHS.date + pd.offsets.MonthEnd(0))
    ends.to_csv(tmp_path / "new.csv", index=False, sep=";", decimal=",")
    assert scored(past, tmp_path / "new.csv") == (12, 0)


def test_both_turns_of_a_repeated_hour_are_scored(run):
    times = pd.date_range("2024-10-20", "2024-10-28", freq="h", tz="Europe/Berlin")
    hours = pd.DataFrame({"time": times, "y": np.arange(1.0, times.size + 1)})
    config = {"dataset": {"periods": []}, "models": ["drift"], "forecast": {"horizon": 24}}
    for seen in (160, 171):  # the second history ends with the first turn
        assert scored(run(hours[:seen], **config), hours[: seen + 24]) == (min(24, times.size - seen), 0)


@pytest.mark.parametrize("derive", ["diff", "log_return", "pct_change"])
def test_under_derive_a_file_of_new_rows_alone_loses_no_point(run, derive):
    past = run(MONTHS[:48], dataset={"derive": derive}, models=["mean"], forecast={"horizon": 12})
    levels = MONTHS["y"].to_numpy()[47:]
    actual = {"diff": np.diff(levels), "log_return": np.diff(np.log(levels)), "pct_change": 1 / levels[:-1]}
    mae = np.abs(past.forecast["forecast"] - actual[derive]).mean()
    assert scored(past, MONTHS[48:]) == scored(past, MONTHS) == (12, mae)


def test_a_run_ranked_by_crps_says_what_ranks_it_now(run):
    result = tsflow.score(run(MONTHS[:48], models=["mean", "drift"], rank_by="crps"), MONTHS)
    assert any("CRPS" in warning and result.rank_by.upper() in warning for warning in result.warnings)


def noisy(count, n, walk, seed=0):
    steps = np.random.default_rng(seed).normal(size=(count, n))
    dates = pd.date_range("2015-01", periods=n, freq="MS")
    values = 100 + (steps.cumsum(axis=1) if walk else steps)
    return pd.DataFrame(
        {
            "id": np.repeat([f"s{i}" for i in range(count)], n),
            "date": np.tile(dates, count),
            "y": values.ravel(),
        }
    )


def test_many_runs_pool_by_lead_and_series_beside_the_promise(run, cli):
    data = noisy(3, 60, walk=True)
    config = {"dataset": MANY, "models": ["naive"], "rank_by": "mae", "forecast": {"horizon": 3}}
    runs = [run(data[data.date <= end], **config) for end in ("2019-06", "2019-07", "2019-10", "2019-12")]
    data.to_csv("all.csv", index=False)
    pooled = json.loads(cli("score", *(one.path for one in runs), "--data", "all.csv", "--json").out)
    y = data["y"].to_numpy().reshape(3, 60)
    errors = {
        lead: [abs(y[:, at + lead] - y[:, at]) for at in (53, 54, 57) if at + lead < 60] for lead in (1, 2, 3)
    }
    assert (pooled["points"], pooled["pending"], len(pooled["runs"])) == (24, 12, 3)
    assert {row["lead"]: row["mae"] for row in pooled["by_lead"]} == pytest.approx(
        {lead: np.mean(own) for lead, own in errors.items()}
    )
    by_series = np.concatenate(list(errors.values())).mean(axis=0)
    assert [row["mae"] for row in pooled["by_series"]] == pytest.approx(by_series)
    promised = runs[2].table("scores_by_lead.csv").to_pylist()[0]
    assert pooled["by_lead"][0]["backtest_coverage_80"] == promised["coverage_80"]
    assert "of 3 runs" in cli("score", *(one.path for one in runs), "--data", "all.csv").out


def test_runs_that_chose_differently_are_scored_as_issued(run):
    runs = [
        run(MONTHS[:48], models=["naive", "drift"], forecast={"model": model}) for model in ("naive", "drift")
    ]
    mae = tsflow.score(runs, MONTHS).leaderboard.set_index("model")["mae"]
    assert mae["forecast.csv"] == pytest.approx((mae["naive"] + mae["drift"]) / 2)


@pytest.mark.parametrize(("walk", "model"), [(False, "mean"), (True, "naive")])
def test_drifted_series_are_named_and_stable_ones_are_not(run, walk, model):
    data = noisy(60, 72, walk)
    past = run(data[data.date < "2020"], dataset=MANY, models=[model])
    stable = tsflow.score(past, data)
    assert (stable.drifted, stable.choose_again) == ([], [])
    later = data.date >= "2020"
    data.loc[later & (data.id == "s1"), "y"] += 15 if walk else 4
    data.loc[later & (data.id == "s2"), "y"] -= 15 if walk else 4
    data.loc[later & (data.id == "s3"), "y"] += np.tile([15, -15], 6)
    data.loc[(data.date == "2020-06") & (data.id == "s4"), "y"] += 500  # an outlier is no drift
    drift = {row["series"]: row["drift"] for row in tsflow.score(past, data).by_series if row["drift"]}
    assert drift == {"s1": "above", "s2": "below", "s3": "erratic"}


def test_a_better_model_is_a_reason_to_choose_again(run, cli):
    data = noisy(20, 72, walk=True)
    past = run(data[data.date < "2020"], dataset=MANY, models=["naive", "mean"], forecast={"model": "mean"})
    assert any(
        reason.startswith("naive did better than mean") for reason in tsflow.score(past, data).choose_again
    )


def test_runs_of_different_targets_are_not_pooled(run):
    past = run(MONTHS[:48], models=["drift"])
    with pytest.raises(tsflow.InputError, match="has the target"):
        tsflow.score([past, run(MONTHS.rename(columns={"y": "z"}), models=["drift"])])
