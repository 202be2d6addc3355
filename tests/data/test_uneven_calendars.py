"""Fiscal periods, half months, opening hours and holidays, and the dates that do not belong."""

import numpy as np
import pandas as pd
import pytest

equal = np.testing.assert_array_equal


def noise(size, seed=0):
    return np.random.default_rng(seed).normal(100, 3, size).round(2)


def fiscal_ends(weeks, month=1, weekday=5):
    """Years end on the weekday nearest to a month's end, and the last period takes the 53rd week."""
    years = pd.date_range("2015", "2028", freq=pd.offsets.FY5253(weekday=weekday, startingMonth=month))
    inner = np.cumsum(np.resize(weeks, 52 // sum(weeks) * len(weeks)))[:-1]
    return pd.DatetimeIndex(
        sorted([*years[1:], *(end + pd.Timedelta(weeks=w) for end in years[:-1] for w in inner)])
    )


@pytest.mark.parametrize(
    ("weeks", "period"), [((4, 4, 5), 12), ((4, 5, 4), 12), ((5, 4, 4), 12), ((4,), 13), ((13,), 4)]
)
@pytest.mark.parametrize(("month", "weekday", "skipped"), [(1, 5, 0), (9, 6, 2)])
def test_fiscal_periods_continue_with_their_53rd_week(read, weeks, period, month, weekday, skipped):
    ends = fiscal_ends(weeks, month, weekday)[skipped:]
    known = ends[: -2 * period].delete(7)
    panel = read(pd.DataFrame({"Period End": known, "y": noise(known.size)})).panel
    assert (panel.calendar.periods, np.isnan(panel.values).sum()) == ((period,), 1)
    calendar = panel.calendar.extended(ends.size)
    equal(calendar.times, ends)
    equal(calendar.bounds()[0][1:], ends[:-1] + pd.Timedelta(days=1))


@pytest.mark.parametrize("known", [47, 58])  # just before a year of 52 weeks ends, and then one of 53
@pytest.mark.parametrize("days_later", [0, 1])
def test_a_53rd_week_that_was_never_seen(read, known, days_later):
    dates = fiscal_ends((4, 5, 4))[47 + 1 - days_later :] + pd.Timedelta(days=days_later)
    equal(read((dates[:known], noise(known))).panel.calendar.extended(64).times, dates[:64])


def test_fiscal_years_that_never_take_a_53rd_week(read):
    ends = pd.Timestamp("2011-12-31") + pd.to_timedelta(7 * np.cumsum([4, 4, 5] * 40), "D")
    equal(read((ends[:100], noise(100))).panel.calendar.extended(120).times, ends)


def test_a_half_month_counts_in_the_month_of_its_date(read):
    days = [f"2023-{month:02}-{day}" for month in range(1, 13) for day in (10, 25)]
    equal(read((days, range(24)), {"every": "month"}).panel.values, np.arange(24).reshape(12, 2).sum(axis=1))


@pytest.mark.parametrize("alias", ["WOM-1MON", pd.offsets.LastWeekOfMonth(weekday=4)])
def test_a_weekday_of_each_month_stays_monthly(read, alias):
    assert read((pd.date_range("2020", periods=30, freq=alias), noise(30))).panel.calendar.unit == "month"


@pytest.mark.parametrize("days", [(1, 15), (1, 16), (15, 31), (15, 30), (10, 25), (5, 20)])
@pytest.mark.parametrize("off_weekends", [False, True])
def test_twice_a_month(read, days, off_weekends):
    months = pd.date_range("2021", periods=30, freq="MS")
    times = pd.DatetimeIndex(
        [month.replace(day=min(day, month.days_in_month)) for month in months for day in days]
    )
    written = times.map(pd.offsets.BDay().rollback) if off_weekends else times
    panel = read((written[:51], noise(51))).panel
    equal(panel.calendar.extended(60).times, times)
    assert (panel.calendar.periods, panel.values.tolist()) == ((24,), noise(51).tolist())


@pytest.mark.parametrize(("anchor", "moves"), [("W-FRI", [-1, -4, -3]), ("W-MON", [1, 4, 3])])
def test_weeks_dated_by_a_trading_day(read, anchor, moves):
    weeks = pd.date_range("2023", periods=40, freq=anchor)
    shifts = np.zeros(40, int)
    shifts[[0, 20, 39]] = moves
    panel = read((weeks + pd.to_timedelta(shifts, "D"), noise(40))).panel
    equal(panel.calendar.times, weeks)
    equal(panel.values, noise(40))


@pytest.mark.parametrize(("step", "periods"), [("h", (44,)), ("30min", (88,))])
def test_opening_hours_that_differ_by_weekday(read, step, periods):
    times = pd.date_range("2024-01-01", "2024-02-26", freq=step)
    times = times[(times.hour >= 9) & (times.hour < np.array([17] * 5 + [13, 0])[times.day_of_week])]
    rows = times[(times < "2024-02-16") & (times.normalize() != "2024-01-17")]
    calendar = read((rows, noise(rows.size))).panel.calendar
    equal(calendar.extended(times.size).times, times)
    assert calendar.periods == periods


def two_shops(target, saturday):
    """One opens from 9 to 17, and on Saturdays until `saturday`; the other on weekdays from 10 to 15."""
    times = pd.date_range("2024-01-01", "2024-02-11", freq="h")
    times = times[(times.hour >= 9) & (times.hour < np.array([17] * 5 + [saturday, 0])[times.day_of_week])]
    is_short = (times.hour >= 10) & (times.hour < 15) & (times.day_of_week < 5)
    shops = [
        pd.DataFrame({"series": "long", "time": times}),
        pd.DataFrame({"series": "short", "time": times[is_short]}),
    ]
    return pd.concat(shops).assign(**{target: 7.5}), is_short


@pytest.mark.parametrize("saturday", [0, 13])
def test_a_shop_with_shorter_hours_sells_nothing_in_the_others(read, saturday):
    frame, is_short = two_shops("sales", saturday)
    expected = np.where(is_short, 7.5, 0)[1:]
    expected[1] = np.nan  # an hour at which it is usually open stays a gap
    equal(read(frame[np.arange(len(frame)) != is_short.size + 1]).panel[1], expected)
    days = read(frame, {"every": "day"}).panel[1]
    assert set(days) == ({37.5, 0} if saturday else {37.5})


def test_weeks_without_any_row_stay_gaps(read):
    times = pd.bdate_range("2024-01-01", periods=100).repeat(8) + pd.to_timedelta([*range(9, 17)] * 100, "h")
    shops = {"steady": times, "rebuilt": times[:40].append(times[-40:])}
    frame = pd.concat(pd.DataFrame({"series": name, "time": own, "sales": 5}) for name, own in shops.items())
    equal(read(frame, absent="closed").panel[0], [5] * 40 + [np.nan] * 720 + [5] * 40)


def test_a_price_is_unknown_while_its_market_is_shut(read):
    frame, is_short = two_shops("price", 13)
    values = read(frame).panel[1]
    equal(np.isnan(values), ~is_short[1 : 1 + values.size])


def test_an_hour_that_was_open_once_is_shut_in_other_weeks(read, points):
    frame = two_shops("sales", 13)[0].query("series == 'long'")
    late = frame.head(1).assign(time=pd.Timestamp("2024-01-13 13:00"))
    values = points(read(pd.concat([frame, late])))
    assert [values[f"2024-01-{day:02} 13:00"] for day in (6, 13, 20, 27)] == [0, 7.5, 0, 0]


@pytest.mark.parametrize(
    ("hours", "days"), [(range(24), 10), (range(24), 40), (range(10, 16), 5), (range(10, 16), 40)]
)
def test_weekday_prices_get_no_saturday(read, hours, days):
    times = pd.DatetimeIndex(
        [day + pd.Timedelta(hours=h) for day in pd.bdate_range("2024-01-08", periods=days + 1) for h in hours]
    )
    known = times[: -len(hours)].delete([70, 71] if days > 10 else [])
    calendar = read((known, noise(known.size).cumsum())).panel.calendar
    equal(calendar.extended(times.size).times, times)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("pattern", "periods"), [([20, 0, -5, 0, 10], (5,)), ([0] * 5, ())])
def test_weekdays_without_holidays_keep_a_cycle_that_they_have(read, pattern, periods, seed):
    days = pd.bdate_range("2023-09-01", "2024-02-29").drop(["2023-11-23", "2023-12-25", "2024-01-01"])
    panel = read((days, noise(days.size, seed) + np.array(pattern)[days.day_of_week])).panel
    assert (panel.calendar.periods, np.isnan(panel.values).sum()) == (periods, 3 * len(periods))


def sales(per_day=3):
    days = pd.date_range("2022-01-01", "2023-06-30").repeat(per_day)
    return pd.DataFrame({"series": np.resize([*"abc"], days.size), "date": days, "y": noise(days.size)})


def monthly():
    months = pd.date_range("2019", periods=36, freq="MS")
    return pd.DataFrame({"series": np.repeat([*"abcd"], 36), "date": np.tile(months, 4), "y": noise(144)})


@pytest.mark.parametrize(
    ("table", "row", "typo"),
    [
        (sales(6), 900, "2023-09-14"),
        (sales(6), 900, "2021-11-03"),
        (sales(6).query("series != 'b' or date >= '2023'"), 3001, "2022-05-16"),
        (sales(1).assign(series="a"), 500, "2023-08-16"),
        (monthly()[:36], 35, "2022-03-01"),
        (monthly()[:36], 30, "2022-07-01"),
        (monthly()[:36], 3, "2018-04-01"),
        (monthly()[:36], 33, "2022-01-01"),
        (monthly()[:36], 0, "2018-01-01"),
        (monthly(), 71, "2022-02-01"),
        (monthly(), 60, "2022-01-01"),
        (monthly(), 40, "2018-05-01"),
        (monthly().drop(range(36, 54)), 64, "2019-05-01"),
        (monthly().drop(range(54, 72)), 44, "2021-09-01"),
    ],
)
def test_a_mistyped_date_is_refused(read, refusal, table, row, typo):
    resample = {"every": "week"} if len(table) > 1000 else None
    read(table, resample)
    wrong = table.assign(date=table.date.mask(table.index == row, pd.Timestamp(typo)))
    assert f"row {table.index.get_loc(row) + 1}: dataset.time: {typo} lies far" in refusal(wrong, resample)
    assert read(wrong, resample, start="2018", end="2024")


@pytest.mark.parametrize(
    "kept",
    [
        "series != 'a' or date.dt.month == 12",
        "series != 'a' or date.dt.month in (10, 11, 12, 1)",
        "series != 'a' or date < '2020-06' or date == '2021-12'",
        "series != 'a' or date < '2020-06' or date > '2021-10'",
        "series == 'a' or date < '2021-12'",
        "date < '2021-03' or date == '2021-12'",
        "series == 'a' and (date < '2021-03' or date > '2021-10')",
        "series == 'a' and date.dt.month in (1, 2, 3, 12)",
        "series == 'a' and (date == '2019-01' or date > '2019-07')",
    ],
)
def test_seasons_and_returns_are_not_typos(read, kept):
    table = monthly().query(kept)
    assert np.nansum(read(table).panel.values) == pytest.approx(table.y.sum())


def test_two_mistyped_years_do_not_hide_each_other(refusal):
    days = [*pd.date_range("2023", periods=400).strftime("%F")]
    days[380], days[390] = "2025-01-16", "2025-01-26"
    assert "data.csv:382" in refusal((days, noise(400)), {"every": "month"})


def test_empty_rows_show_that_a_gap_is_real(read):
    table = monthly()[:36]
    assert (
        np.isnan(read(table.assign(y=table.y.mask(table.index.isin(range(1, 15))))).panel.values).sum() == 14
    )


def test_in_transactions_a_dead_item_is_zero_and_a_late_one_unknown(read, points):
    table = sales(6).query("series == 'a' or date < '2023-01' or (series == 'c' and date < '2023-06-12')")
    dataset = read(table, {"every": "month"})
    assert [[*points(dataset, name)][-1] for name in "abc"] == ["2023-06", "2023-06", "2023-05"]
    assert dataset.panel[1][-6:].tolist() == [0] * 6
    assert dataset.warnings[0].values == {"series": ["c"]}
