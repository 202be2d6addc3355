"""Times and numbers as people write them."""

import contextlib
from itertools import count

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tsflow.core.errors import InputError
from tsflow.data.cells.numerals import NumberStyle, read_numbers
from tsflow.data.cells.times import read_times

TIMES = [
    ("1990|1991", "year", "1991"),
    ("1990.0|1995.0|2000.0", "5 years", "2000"),
    ("20240105|20240106", "day", "2024-01-06"),
    ("30012024|31012024|1022024", "day", "2024-02-01"),
    ("202411|202412|202501", "month", "2025-01"),
    ("2024010522|2024010523|2024010600", "hour", "2024-01-06 00:00"),
    ("202401052330|202401060000", "30 minutes", "2024-01-06 00:00"),
    ("1704067200|1704153600", "day", "2024-01-02"),
    ("1704067200000|1704070800000", "hour", "2024-01-01 01:00"),
    ("1704067200000000000|1704067260000000000", "minute", "2024-01-01 00:01"),
    ("45292|45293|45294", "day", "2024-01-03"),
    ("45292|45292.04167|45292.08333|45292.125", "hour", "2024-01-01 03:00"),
    ("1|2|3", "step", "3"),
    ("0|10|20", "10 steps", "20"),
    ("Week 9|Week 10", "step", "10"),
    ("1949|1949.083|1949.167|1949.25|1949.333|1949.417|1949.5", "month", "1949-07"),
    ("1949|1949.25|1949.5|1949.75", "quarter", "1949-10"),
    ("1871.09|1871.1|1871.11", "month", "1871-11"),
    ("1960M01|1960M02", "month", "1960-02"),
    ("11/1960|12/1960", "month", "1960-12"),
    ("2019 Q4|2020 Q1", "quarter", "2020-01"),
    ("Q4-2019|Q1-2020", "quarter", "2020-01"),
    ("4Q19|1Q20", "quarter", "2020-01"),
    ("2019-1|2019-2|2019-3|2019-4|2020-1|2020-2", "quarter", "2020-04"),
    ("2019-S2|2020-S1", "2 quarters", "2020-01"),
    ("2020-W52|2020-W53|2021-W01", "week", "2021-01-04"),
    ("2019-51|2019-52|2020-01", "week", "2019-12-30"),
    ("2001/02|2002/03|2003/04", "year", "2003"),
    ("FY2019|FY2020", "year", "2020"),
    ("Dec-68|Jan-69", "month", "1969-01"),
    ("Dec-99|Jan-00", "month", "2000-01"),
    ("1-11|1-12|2-01", "month", "2002-01"),
    ("janv. 2024|févr. 2024", "month", "2024-02"),
    ("Monday, January 1st, 2024|Tuesday, January 2nd, 2024", "day", "2024-01-02"),
    ("30-Jan-24|31-Jan-24|01-Feb-24", "day", "2024-02-01"),
    ("05JAN2024|06JAN2024", "day", "2024-01-06"),
    ("2024年1月5日|2024年1月6日", "day", "2024-01-06"),
    ("1/12/20|1/13/20", "day", "2020-01-13"),
    ("12/01/2020|2020-01-13|14/01/2020", "day", "2020-01-14"),
    ("2020-01-05 - 2020-01-11|2020-01-12 - 2020-01-18", "week", "2020-01-12"),
    ("13.01.2024 00:00 - 13.01.2024 01:00|13.01.2024 01:00 - 13.01.2024 02:00", "hour", "2024-01-13 01:00"),
    ("1/13/2024 11:00 PM|1/14/2024 12:00 AM|1/14/2024 1:00 AM", "hour", "2024-01-14 01:00"),
    ("13/01/2024 23.00.00|14/01/2024 00.00.00", "hour", "2024-01-14 00:00"),
    ("2024-01-01 23:00|2024-01-01 24:00", "hour", "2024-01-01 23:00"),
    ("2024-01-01 23:00|2024-01-02", "hour", "2024-01-02 00:00"),
    ("2024-01-01T00:00:00.000Z|2024-01-01T00:00:10.000Z", "10 seconds", "2024-01-01 00:00:10"),
    ("2024-06-01 00:00+0530|2024-06-01 01:00+0530", "hour", "2024-06-01 01:00"),
    ("2024-03-10 00:00:00-05:00|2024-03-11 00:00:00-04:00", "day", "2024-03-11"),
    (
        "2024-01-01 10:00:02|2024-01-01 10:05:00|2024-01-01 10:09:59|2024-01-01 10:15:01",
        "5 minutes",
        "2024-01-01 10:15",
    ),
]


@pytest.mark.parametrize(("cells", "frequency", "last"), TIMES)
def test_times(read, cells, frequency, last):
    calendar = read((cells.split("|"), count())).panel.calendar
    assert (calendar.frequency, calendar.label(-1), calendar.times.size) == (
        frequency,
        last,
        cells.count("|") + 1,
    )


@pytest.mark.parametrize(
    ("header", "rows", "last"),
    [
        ("Year,Quarter", "2019,4|2020,1", "2020-01"),
        ("Year,Week", "2020,53|2021,1", "2021-01-04"),
        ("day,month,year", "31,12,2020|1,1,2021", "2021-01-01"),
        ("year,month,day,hour", "2020,12,31,23|2021,1,1,0", "2021-01-01 00:00"),
        ("YY,MM,DD,hh,minute", "2020,1,2,3,0|2020,1,2,3,5", "2020-01-02 03:05"),
        ("Date,Hour", "2020-01-01,23|2020-01-01,24", "2020-01-01 23:00"),
        ("Date,Time", "13/01/2020,00:00-00:30|13/01/2020,00:30-01:00", "2020-01-13 00:30"),
    ],
)
def test_times_in_several_columns(read, header, rows, last):
    content = f"{header},y\n" + "".join(f"{row},7\n" for row in rows.split("|"))
    assert read(content, time=header.split(",")).panel.calendar.label(-1) == last


def monthly(layout, periods):
    return list(pd.date_range("2015-02-01", periods=periods, freq="MS").strftime(layout))


@pytest.mark.parametrize("layout", ["%d.%m.%Y", "%m/%d/%Y", "%d/%m/%y"])
def test_the_regular_reading_wins(read, layout):
    calendar = read((monthly(layout, 13), count())).panel.calendar
    assert (calendar.frequency, calendar.label(-1)) == ("month", "2016-02")


def test_two_regular_readings_need_a_format(read, refusal):
    content = (monthly("%d/%m/%Y", 6), range(6))
    assert "dataset.date_format" in refusal(content)
    assert read(content, date_format="%d/%m/%Y").panel.calendar.frequency == "month"
    assert read(content, date_format="month first").panel.calendar.frequency == "day"


def test_one_mistyped_date_does_not_turn_the_column_round(refusal):
    cells = monthly("%m/%d/%Y", 40)
    cells[20] = "13/01/2016"
    assert "data.csv:22" in refusal((cells, count()))


@pytest.mark.parametrize("cells", [["Jan 05", "Jan 06", "Jan 07"], ["30-Jan", "31-Jan", "1-Feb", "2-Feb"]])
def test_days_without_a_year_are_refused(refusal, cells):
    assert "no year" in refusal((cells, count()))


@pytest.mark.parametrize(
    ("cells", "date_format", "last"),
    [
        (["1-01", "1-02"], "%y-%m", "2001-02"),
        (["240105", "240106"], "%y%m%d", "2024-01-06"),
        (["01/02/2024 10:00", "01/02/2024 11:00"], "%d/%m/%Y %H:%M", "2024-02-01 11:00"),
        (
            ["Fri Jan 05 10:00:00 2024", "Fri Jan 05 11:00:00 2024"],
            "%a %b %d %H:%M:%S %Y",
            "2024-01-05 11:00",
        ),
        (["2024-365", "2024-366"], "%Y-%j", "2024-12-31"),
        (["1990", "1991"], "step", "1991"),
    ],
)
def test_a_given_format(read, cells, date_format, last):
    assert read((cells, count()), date_format=date_format).panel.calendar.label(-1) == last


def test_six_digits_that_may_be_dates_are_not_taken_for_steps(refusal):
    assert "'%y%m%d'" in refusal(([240130, 240131, 240201], count()))


def test_stacked_blocks_are_chosen_by_frequency(read, points):
    content = (["2019", "2020", "2020 Q1", "2020 Q2", "2020 JAN", "2020 FEB", "2020 MAR"], range(7))
    assert points(read(content, frequency="quarter")) == {"2020-01": 2, "2020-04": 3}
    assert "2 quarterly and 2 yearly" in read(content).warnings[0].text


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("1.234,5|12|-0,5", [1234.5, 12, -0.5]),
        ("1,234|987|12,345,678", [1234, 987, 12345678]),
        ("1,234|987", [1234, 987]),
        ("1.234|5.678", [1.234, 5.678]),
        ("1 234,5|1\u202f000|1’000", [1234.5, 1000, 1000]),
        ("12,34,567.5|1", [1234567.5, 1]),
        ("$1,200.50|($3.00)|-$4|$ -|US$ 5", [1200.5, -3, -4, 0, 5]),
        ("12,5 %|3 €|4,5-|EUR 6", [12.5, 3, -4.5, 6]),
        ("−1.5|+2|.5|1e3|1.5E+2|１２|1.5K", [-1.5, 2, 0.5, 1000, 150, 12, 1500]),
        ("1|NA|n/a|.|-|#N/A|***||null|2", [1, *[np.nan] * 8, 2]),
    ],
)
def test_numbers(read, cells, expected):
    np.testing.assert_array_equal(read((count(1), cells.split("|"))).panel.values, expected)


@pytest.mark.parametrize(
    "cell", ["<1", "?0.2", "inf", "1,23.4", "1.2.3", "12 kg", "1 2", "5²", "(3", "1-2", "1,5"]
)
def test_anything_else_is_named_with_its_line(refusal, cell):
    message = refusal((count(1), ["1.5", "2.5", cell]))
    assert "data.csv:4" in message
    assert repr(cell) in message


def test_missing_markers_match_by_text_or_value(read):
    dataset = read("t;y\n1;1,5\n2;-200\n3;-200,0\n4;<1\n5;2\n", missing=[-200, "<1"])
    np.testing.assert_array_equal(dataset.panel.values, [1.5, np.nan, np.nan, np.nan, 2])


def test_a_sentinel_draws_a_warning(read):
    assert "-999" in read(([1, 2, 3], [5, -999, 6])).warnings[0].text


def test_a_mark_that_reads_two_ways_is_not_guessed(read, refusal):
    content = "t;y\n1;1.234\n2;987\n"
    assert "dataset.decimal" in refusal(content)
    assert "dataset.decimal" in refusal(content.replace(";", ","))
    assert read(content, decimal=",").panel.values.tolist() == [1234, 987]
    assert read("t;y;x\n1;1.234;0,5\n2;987;1\n", target="y").panel.values.tolist() == [1234, 987]


PIECES = st.sampled_from(
    [*"0123456789-/.,: TQWMZ+e%$()", "2024", "00", "12", "31", "Jan", "PM", "9999", "\n"]
)
CELLS = st.lists(
    st.one_of(st.text(max_size=12), st.lists(PIECES, max_size=14).map("".join)), min_size=1, max_size=5
)


@settings(max_examples=400)
@given(CELLS, st.sampled_from([None, None, "unix", "excel", "step", "year week", "%d/%m/%y"]))
def test_any_text_is_a_time_or_not_one(cells, date_format):
    with contextlib.suppress(InputError):
        assert read_times(pa.chunked_array([cells]), "time", date_format).ticks.size == len(cells)


@settings(max_examples=400)
@given(CELLS)
def test_any_text_is_a_number_or_refused(cells):
    with contextlib.suppress(InputError):
        values, _ = read_numbers(pa.chunked_array([cells]), NumberStyle(), "y", str)
        assert values.size == len(cells)
        assert not np.isinf(values).any()
