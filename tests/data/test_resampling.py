from itertools import count, repeat

import numpy as np
import pandas as pd
import pytest

DAYS = pd.date_range("2024-01-15", "2024-04-10")


def test_incomplete_edges_are_dropped_and_named(read, points):
    dataset = read((DAYS, repeat(1)), {"every": "M", "how": "sum"})
    assert points(dataset) == {"2024-02": 29, "2024-03": 31}
    assert "Dropped as incomplete: 2024-01, 2024-04." in dataset.reading


def test_each_series_has_its_own_edges(read, points):
    frame = pd.concat(
        pd.DataFrame({"series": name, "day": DAYS[skip:], "y": 1}) for name, skip in (("a", 0), ("b", 20))
    )
    assert points(read(frame, {"every": "month"}), "b") == {"2024-03": 31}


@pytest.mark.parametrize("how", ["sum", "mean", "median", "min", "max", "first", "last", "count"])
def test_aggregates_agree_with_pandas(read, how):
    series = pd.Series(
        np.random.default_rng(3).normal(size=24 * 9), pd.date_range("2024-01-01", periods=24 * 9, freq="h")
    )
    panel = read(series.sample(frac=1, random_state=0), {"every": "6 hours", "how": how}).panel
    np.testing.assert_allclose(panel.values, series.resample("6h").agg(how))
    assert panel.calendar.periods == (4, 28)


def test_a_sum_over_a_gap_is_null_unless_coverage_allows(read, points):
    days = pd.date_range("2024-01-01", "2024-03-31").delete(40)
    assert points(read((days, repeat(1)), {"every": "month"}))["2024-02"] is None
    assert points(read((days, repeat(1)), {"every": "month", "coverage": 0.9}))["2024-02"] == 28
    assert points(read((days, repeat(1)), {"every": "month", "how": "mean"}))["2024-02"] == 1
    assert points(read((days, repeat(1)), {"every": "month"}, absent="zero"))["2024-02"] == 28


@pytest.mark.parametrize(
    ("options", "first"),
    [
        ({"every": "week"}, "2024-01-15"),
        ({"every": "W", "week_start": "Sunday"}, "2024-01-21"),
        ({"every": "W-TUE"}, "2024-01-17"),
    ],
)
def test_the_first_day_of_the_week(read, points, options, first):
    weeks = points(read((DAYS, repeat(1)), options))
    assert (next(iter(weeks)), set(weeks.values())) == (first, {7})


def test_weekdays_make_whole_weeks_and_months(read, points):
    days = pd.bdate_range("2024-06-03", "2024-08-30")
    assert points(read((days, repeat(1)), {"every": "month"})) == {
        "2024-06": 20,
        "2024-07": 23,
        "2024-08": 22,
    }
    assert list(points(read((days, repeat(1)), {"every": "week"})).values()) == [5] * 13


def test_opening_hours_make_business_days(read):
    panel = read(
        (pd.date_range("2024-01-08 09:00", "2024-01-19 16:00", freq="bh"), repeat(1)), {"every": "day"}
    ).panel
    assert (panel.calendar.unit, panel.values.tolist()) == ("business day", [8] * 10)


def test_each_column_has_its_own_aggregate_and_future(read):
    frame = pd.DataFrame(
        {
            "day": pd.date_range("2024-01-01", periods=21),
            "y": [*[1] * 16, *[None] * 5],
            "price": range(21),
            "ads": 2,
        }
    )
    panel = read(frame, {"every": "week", "columns": {"ADS": "sum"}}, regressors=["price", "ads"]).panel
    assert (panel.regressors.tolist(), panel.future.tolist()) == ([[3, 14], [10, 14]], [[[17, 14]]])


ORDERS = """order,day,shop,amount
A1,2024-01-01,x,5
A2,2024-01-01,x,5
A3,2024-01-02,y,2
A4,2024-01-04,x,1
A4,2024-01-04,x,3
A5,2024-01-05,x,4
"""


def test_transactions_have_true_zeros(read):
    panel = read(ORDERS, {"every": "day"}, id="shop").panel
    assert (panel[0].tolist(), panel[1].tolist()) == ([10, 0, 0, 4, 4], [2, 0, 0, 0])
    assert read(ORDERS, {"every": "day", "how": "count"}, target="order").panel.values.tolist() == [
        2,
        1,
        0,
        2,
        1,
    ]
    np.testing.assert_array_equal(
        read(ORDERS, {"every": "day", "how": "mean"}).panel.values, [5, 2, np.nan, 2, 4]
    )


def test_equal_sales_count_but_a_copied_row_does_not(read):
    assert read(ORDERS.replace("A4,2024-01-04,x,1\n", ""), {"every": "day"}).panel.values[0] == 10
    days = pd.date_range("2024-01-01", periods=14)
    assert read(([*days, *days[:5]], [*range(14), *range(5)]), {"every": "week"}).panel.values.tolist() == [
        21,
        70,
    ]
    assert read(([*days, *days[:5]], repeat(1)), {"every": "week"}).panel.values.tolist() == [12, 7]


@pytest.mark.parametrize(("total", "expected"), [(3, 3), (9, 12)])
def test_subtotals_are_not_summed_again(read, total, expected):
    rows = [
        f"2020-0{month},{label},{y}\n"
        for month in (1, 2)
        for label, y in (("N", 1), ("S", 2), ("Total", total))
    ]
    assert read("month,who,y\n" + "".join(rows), {"every": "month"}).panel.values.tolist() == [expected] * 2


def test_transactions_drop_edges_that_nothing_vouches_for(read, points):
    days = pd.date_range("2024-01-03", "2024-04-12", freq="2D").repeat(2)
    content = (days, range(days.size))
    assert list(points(read(content, {"every": "month"}, frequency="day"))) == ["2024-02", "2024-03"]
    assert list(points(read(content, {"every": "month", "coverage": 0.9}))) == [
        "2024-01",
        "2024-02",
        "2024-03",
    ]
    assert list(points(read(content, {"every": "month"}, start="2024-02", end="2024-03"))) == [
        "2024-02",
        "2024-03",
    ]


def test_an_export_made_at_noon_is_no_slump(read, points):
    rng = np.random.default_rng(0)
    days = pd.date_range("2024-01-01", periods=10).repeat(60)
    stamps = days + pd.to_timedelta(rng.integers(9 * 3600, 18 * 3600, days.size), "s")
    assert list(points(read((stamps, repeat(1)), {"every": "day"})).values()) == [60] * 10
    assert (
        list(points(read((stamps[stamps < "2024-01-10 12:00"], repeat(1)), {"every": "day"})).values())
        == [60] * 9
    )


def test_upward_resampling_only_lays_out_the_calendar(read, points):
    dataset = read(
        "q,y,x\n2020-01-01,1,5\n2020-04-01,4,6\n2020-07-01,,7\n", {"every": "month"}, regressors="x"
    )
    assert points(dataset) == {"2020-01": 1, "2020-02": None, "2020-03": None, "2020-04": 4}
    assert (dataset.interpolation, dataset.panel.regressors.ravel().tolist()) == ("linear", [5, 5, 5, 6])
    assert dataset.panel.future.ravel().tolist() == [6, 6, 7, 7, 7]


@pytest.mark.parametrize(
    ("resample", "expected"),
    [
        ({"every": "hour", "how": "sum"}, "has no sum by hour"),
        ({"every": "month", "how": "linear"}, "towards shorter periods"),
        ({"every": "year"}, "no year is complete"),
        ({"every": "month", "columns": {"price": "max"}}, "not a regressor"),
        ({"every": "3 steps"}, "dates, not steps"),
    ],
)
def test_refusals(refusal, resample, expected):
    assert expected in refusal((DAYS, count()), resample)
