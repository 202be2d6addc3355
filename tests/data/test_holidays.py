import numpy as np
import pytest

from tsflow import InputError
from tsflow.core.calendar import Calendar
from tsflow.core.context import FAR
from tsflow.data.holidays import place_holidays


def placed(codes, start, unit, length):
    calendar = Calendar.regular(start, unit, length)
    columns, holidays = place_holidays([tuple(codes.split())], calendar)
    return {name: column[0] for name, column in columns.items()}, holidays, calendar


def dates(codes, start, length, name):
    """The days that a shared flag, or a holiday by its name, marks."""
    columns, holidays, calendar = placed(codes, start, "day", length)
    marked = columns[name] > 0 if name in columns else holidays.distances[name][0] == 0
    return calendar.times[marked].astype("datetime64[D]").astype(str).tolist()


def test_holidays_by_hour_week_and_month():
    hours = placed("US", "2024-07-01", "hour", 24 * 7)[0]
    assert np.flatnonzero(hours["holiday_before"])[[0, -1]].tolist() == [48, 71]
    assert np.flatnonzero(hours["holiday"])[[0, -1]].tolist() == [72, 95]
    assert placed("de-by", "2024-12-16", "week", 4)[0]["holiday"].tolist() == [0, 2, 1, 1]
    months = placed("NYSE", "2024-01-01", "month", 4)[0]
    assert months["working_days"].tolist() == [21, 20, 20, 22]
    assert months["holiday_easter"].tolist() == [0, 0, 0.75, 0.25]


def test_a_holiday_past_the_calendars_end_has_its_distance():
    distances = placed("US", "2024-12-21", "day", 3)[1].distances
    assert distances["Christmas Day"].tolist() == [[-4, -3, -2]]
    assert distances["Independence Day"].tolist() == [[FAR] * 3]


def test_a_feast_of_several_days_counts_from_its_first_and_has_make_up_days():
    assert dates("CN", "2023-01-01", 400, "Chinese New Year (Spring Festival)") == ["2023-01-22"]
    assert dates("CN", "2023-01-01", 60, "holiday_makeup") == ["2023-01-28", "2023-01-29"]
    assert placed("CN", "2023-01-01", "month", 2)[0]["working_days"].tolist() == [18, 20]
    assert not any("substituted" in name for name in placed("CN", "2023-01-01", "day", 365)[1].distances)


def test_the_weekend_is_that_of_the_country_at_the_time():
    """The Emirates moved theirs from Friday to Sunday in 2022. 3 December 2021 was a Friday."""
    assert "2021-12-03" in dates("AE", "2021-11-01", 500, "holiday_weekend")
    assert "2022-12-02" in dates("AE", "2021-11-01", 500, "holiday")


@pytest.mark.parametrize(
    ("code", "shares"), [("GR", [0, 0, 1]), ("DE", [0.75, 0.25, 0]), ("US", [0.75, 0.25, 0])]
)
def test_easter_follows_the_countrys_church(code, shares):
    assert placed(code, "2024-03-01", "month", 3)[0]["holiday_easter"].tolist() == shares


def test_gb_has_the_bank_holidays_of_england():
    assert dates("GB", "2024-01-01", 366, "holiday") == dates("GB-ENG", "2024-01-01", 366, "holiday")
    assert "2024-08-26" not in dates("GB-SCT", "2024-01-01", 366, "holiday")


def test_countries_that_share_a_name_but_not_its_date_are_told_apart():
    assert dates("US CN", "2024-01-01", 366, "Labor Day (US)") == ["2024-09-02"]
    assert dates("US CN", "2024-01-01", 366, "Labor Day (CN)") == ["2024-05-01"]
    assert dates("US CN", "2024-01-01", 366, "New Year's Day") == ["2024-01-01"]


def test_years_that_the_library_does_not_cover_are_named():
    (notice,) = placed("RO", "1995-01-01", "month", 60)[1].notices
    assert (notice.kind, notice.values["first"]) == ("holiday_years", 1997)
    with pytest.raises(InputError, match="known from 1997"):
        placed("RO", "1980-01-01", "month", 60)


@pytest.mark.parametrize(
    ("code", "expected"), [("Germany", "'DE'"), ("DE-BX", "BE, BW, BY"), ("utils", "code")]
)
def test_an_unknown_holiday_calendar(code, expected):
    with pytest.raises(InputError, match=expected):
        placed(code, "2024-01-01", "day", 9)
