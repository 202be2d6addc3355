"""Frequencies, anchors, gaps, repeats and clock changes."""

import pickle
from itertools import count, repeat

import numpy as np
import pandas as pd
import pytest

from tsflow.core.calendar import Calendar
from tsflow.core.errors import InputError
from tsflow.core.frequency import Frequency
from tsflow.data.dataset import load_dataset
from tsflow.data.examples import EXAMPLES
from tsflow.data.options import DatasetOptions


def ahead(dataset, steps=1):
    calendar = dataset.panel.calendar
    return calendar.extended(calendar.times.size + steps).label(-1)


@pytest.mark.parametrize(
    ("alias", "frequency", "periods"),
    [
        ("s", "second", (3600, 86400)),
        ("30min", "30 minutes", (48, 336)),
        ("h", "hour", (24, 168)),
        ("D", "day", (7, 365.25)),
        ("B", "business day", (5,)),
        (pd.offsets.CustomBusinessDay(weekmask="1111110"), "business day", (6,)),
        (pd.offsets.CustomBusinessDay(weekmask="1111001"), "business day", (5,)),
        ("W-WED", "week", (52.18,)),
        ("4W", "4 weeks", (13.04,)),
        ("MS", "month", (12,)),
        ("ME", "month", (12,)),
        ("BME", "month", (12,)),
        ("BMS", "month", (12,)),
        (pd.DateOffset(months=1), "month", (12,)),
        ("QE", "quarter", (4,)),
        ("QS-FEB", "quarter", (4,)),
        ("YE-JUN", "year", ()),
    ],
)
def test_a_calendar_continues_as_pandas_does(read, alias, frequency, periods):
    times = pd.date_range("2020-01-15", periods=70, freq=alias)
    calendar = read((times[:40].delete(9), count()), absent="missing").panel.calendar
    assert (calendar.frequency, calendar.periods) == (frequency, periods)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(calendar)).extended(70).times, times.to_numpy())


@pytest.mark.parametrize(
    ("text", "expected"),
    [("M", "month"), ("H", "hour"), ("T", "minute"), ("A", "year"), ("MS", "month"), ("60min", "hour"),
     ("3 months", "quarter"), ("W-SUN", "week"), ("half-hourly", "30 minutes"), ("ms", "None")],
)  # fmt: skip
def test_frequency_names(text, expected):
    assert str(Frequency.parse(text)) == expected


def test_span_covers_the_periods_that_overlap():
    ends = Calendar.regular("2020-01-31", "month", 24)
    assert [ends.span(moment) for moment in (2020, "2020-03-01", "2020-Q2", "1999", "2030")] == [
        (0, 12), (2, 3), (3, 6), (0, 0), (24, 24)
    ]  # fmt: skip
    assert Calendar.regular("2020-01-01", "hour", 72).span("2020-01-02") == (24, 48)
    assert Calendar.regular("5", "step", 9).span(7) == (2, 3)
    with pytest.raises(InputError, match="not a time"):
        ends.span("soon")


def test_after_a_friday_comes_monday(read):
    assert ahead(read((pd.bdate_range("2024-01-08", "2024-01-19"), count()))) == "2024-01-22"


def test_trading_days_skip_their_holidays(read):
    days = pd.bdate_range("2023-11-01", "2024-01-31").drop(["2023-11-23", "2023-12-25", "2024-01-01"])
    dataset = read((days, count()))
    assert (dataset.options.absent, dataset.panel.calendar.periods) == ("skip", ())
    assert dataset.panel.values.tolist() == list(range(days.size))
    assert np.isnan(read((days, count()), absent="missing").panel.values).sum() == 3


def test_opening_hours_continue_the_next_morning(read):
    hours = pd.date_range("2024-01-08 09:00", "2024-01-19 16:00", freq="bh")
    dataset = read((hours, count()))
    assert (ahead(dataset), dataset.panel.calendar.periods) == ("2024-01-22 09:00", (8,))


def test_an_absent_period_is_a_gap_a_zero_or_skipped(read, points):
    content = (["2020-04", "2020-05", "2020-07", "2020-08"], count(1))
    assert [
        points(read(content, absent=absent)).get("2020-06", "no") for absent in (None, "zero", "skip")
    ] == [None, 0, "no"]


def test_zeros_run_to_the_end_of_the_file(read):
    panel = read("series,t,y\na,1,5\na,4,5\nb,2,7\n", absent="zero").panel
    assert (panel[0].tolist(), panel[1].tolist()) == ([5, 0, 0, 5], [7, 0, 0])


def test_the_order_of_rows_does_not_matter(read):
    frame = pd.DataFrame(
        {"series": np.repeat(["b", "a", "c"], 20), "t": np.tile(range(20), 3), "y": range(60)}
    )
    frame = frame.drop([0, 1, 25, 59])
    for rows in (frame, frame[::-1], frame.sample(frac=1, random_state=1)):
        panel = read(rows).panel
        assert (panel.names, panel.starts.tolist(), panel.lengths.tolist()) == (
            ["a", "b", "c"],
            [0, 2, 0],
            [20, 18, 19],
        )
        np.testing.assert_array_equal(panel[1], range(2, 20))


def test_series_on_different_weekdays_share_weeks(read):
    weeks = [pd.date_range(start, periods=9, freq="7D") for start in ("2024-01-01", "2024-01-04")]
    panel = read(
        pd.DataFrame({"series": np.repeat(["a", "b"], 9), "at": np.concatenate(weeks), "y": 1.5})
    ).panel
    assert (panel.calendar.frequency, panel.lengths.tolist()) == ("week", [9, 9])


def test_repeats_are_refused_unless_identical(read, refusal):
    days = ["2024-01-01", "2024-01-02", "2024-01-03", "2024-01-02"]
    assert read((days, [1, 2, 3, 2])).panel.values.tolist() == [1, 2, 3]
    message = refusal((days, [1, 2, 3, 9]))
    assert all(part in message for part in ("data.csv:3", "data.csv:5", "resample"))


@pytest.mark.parametrize(
    ("time", "key"), [("2204-01-02 05:00", "dataset.end"), ("2024-01-02 05:17", "resample")]
)
def test_one_mistyped_time_is_named(refusal, time, key):
    hours = list(pd.date_range("2024-01-01", periods=100, freq="h").strftime("%Y-%m-%d %H:%M"))
    hours[29] = time
    message = refusal((hours, count()))
    assert "data.csv:31" in message
    assert key in message


def test_irregular_times_name_their_repairs(read, refusal):
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.cumsum([3, 8, 1, 5, 13, 2, 9, 4]), "D")
    assert "resample" in refusal((days, range(8)))
    assert read((days, range(8)), absent="skip").panel.values.tolist() == list(range(8))


BERLIN = pd.date_range("2024-03-29", "2024-10-29 23:00", freq="h", tz="Europe/Berlin")
CLOCKS = {
    "offsets": (BERLIN, {}),
    "local": (BERLIN.tz_localize(None), {}),
    "local with a zone": (BERLIN.tz_localize(None), {"timezone": "Europe/Berlin"}),
    "utc with a zone": (BERLIN.tz_convert("UTC"), {"timezone": "Europe/Berlin"}),
}


@pytest.mark.parametrize("kind", CLOCKS)
def test_clock_changes(read, points, kind):
    times, options = CLOCKS[kind]
    for direction in (1, -1):
        panel = read((times[::direction], range(times.size)[::direction]), **options).panel
        np.testing.assert_array_equal(panel.values, range(times.size))
        np.testing.assert_array_equal(panel.calendar.times, BERLIN.tz_localize(None).to_numpy())
    days = points(read((times, repeat(1)), {"every": "day"}, **options))
    assert (days.pop("2024-03-31"), days.pop("2024-10-27"), set(days.values())) == (23, 25, {24})


def test_forecast_times_follow_a_coming_clock_change(read):
    assert ahead(read(pd.DataFrame({"y": 1.0}, BERLIN[:50]))) == "2024-03-31 03:00"


def test_an_hour_ending_repeat_is_averaged(read, points):
    hours = list(pd.date_range("2017-11-04", periods=48, freq="h"))
    found = points(read(([*hours, hours[26]], [*[1] * 48, 3])))
    assert (found["2017-11-05 02:00"], len(found)) == (2, 48)


def test_a_time_that_never_happened_is_refused(refusal):
    hours = pd.date_range("2024-03-31", periods=5, freq="h")
    assert "data.csv:4" in refusal((hours, count()), timezone="Europe/Berlin")


@pytest.mark.parametrize(
    ("kind", "expected"), [("diff", [2, -1]), ("pct_change", [1, -0.25]), ("log_return", np.log([2, 0.75]))]
)
def test_derive(read, kind, expected):
    panel = read(([1, 2, 3], [2, 4, 3]), derive=kind).panel
    np.testing.assert_allclose(panel.values, expected)
    assert panel.calendar.times.tolist() == [2, 3]


def test_a_log_return_of_zero_is_refused(refusal):
    assert "is 0 at 2" in refusal(([1, 2, 3], [2, 0, 3]), derive="log_return")


SHOPS = "shop,month,y,price,visits\n" + "".join(
    f"{shop},2020-0{month},{month if month <= last else ''},{month * 10},{month * 100}\n"
    for shop, last in (("a", 4), ("b", 3))
    for month in range(1, 6)
)
SHOP_OPTIONS = {"id": "shop", "target": "y", "regressors": "price", "past_regressors": "visits"}


def test_rows_after_the_last_value_are_the_future(read):
    panel = read(SHOPS, start="2020-02", **SHOP_OPTIONS).panel
    np.testing.assert_array_equal(panel.future[:, :, 0], [[50, np.nan], [40, 50]])
    assert (panel.past.ravel().tolist(), panel.calendar.label(-1)) == ([200, 300, 400, 200, 300], "2020-04")
    assert read(SHOPS, end="2020-02", **SHOP_OPTIONS).panel.future[0, :, 0].tolist() == [30, 40, 50]


@pytest.mark.parametrize(
    ("plan", "expected"),
    [
        ("Month,Price\n2020-04,1\n2020-06,2\n", [[50, 2, np.nan], [1, 50, 2]]),
        ("shop;month;price\nb;Jun 2020;2,5\nz;Jun 2020;9\n", [[50, np.nan, np.nan], [40, 50, 2.5]]),
    ],
)
def test_a_plan_file_adds_and_overrides(tmp_path, read, plan, expected):
    (tmp_path / "plan.csv").write_text(plan)
    panel = read(SHOPS, future=tmp_path / "plan.csv", **SHOP_OPTIONS).panel
    np.testing.assert_array_equal(panel.future[:, :, 0], expected)
    assert panel.regressors.ravel().tolist() == [10, 20, 30, 40, 10, 20, 30]


def test_a_short_plan_takes_the_order_of_the_data(tmp_path, read):
    (tmp_path / "plan.csv").write_text("day,x\n01/02/2024,8\n02/02/2024,9\n")
    content = "day,y,x\n30/01/2024,1,6\n31/01/2024,2,7\n"
    assert read(content, regressors="x", future=tmp_path / "plan.csv").panel.future.ravel().tolist() == [8, 9]


@pytest.mark.parametrize("name", EXAMPLES)
def test_examples_load_without_gaps_or_warnings(name):
    dataset = load_dataset(DatasetOptions(example=name))
    assert np.isfinite(dataset.panel.values).all()
    assert not dataset.warnings


@pytest.mark.parametrize("start", ["2023-03-20", "2023-08-25"])
def test_clocks_that_change_at_midnight(read, start):
    times = pd.date_range(start, periods=500, freq="h", tz="America/Santiago").tz_localize(None)
    dataset = read((times, range(500)))
    assert (dataset.options.timezone, dataset.panel.values.tolist()) == ("America/Santiago", [*range(500)])
