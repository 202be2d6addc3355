"""Scoring a run against files that differ from the one that it read."""

import numpy as np
import pandas as pd
import pytest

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
    assert scored(run(hours[:160], **config), hours) == (24, 0)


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
