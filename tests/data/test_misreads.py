"""Files that could be read without an error, but wrongly."""

import numpy as np
import openpyxl
import pandas as pd
import pytest

equal = np.testing.assert_array_equal
DAYS = pd.date_range("2024-01-01", periods=84)
WEEKLY = {"every": "week"}


def noise(size, low=400, high=900):
    return np.random.default_rng(0).integers(low, high, size)


@pytest.mark.parametrize("start", ["2024-03-09", "2024-11-02", "2024-06-01"])
@pytest.mark.parametrize("step", ["1h", "15min"])
@pytest.mark.parametrize("form", ["start's clock", "own clock", "offset"])
def test_intervals_named_by_their_end(read, start, step, form):
    starts = pd.date_range(start, periods=200, freq=step, tz="America/Chicago")
    ends = starts + pd.Timedelta(step)
    written = {
        "start's clock": starts.tz_localize(None) + pd.Timedelta(step),
        "own clock": ends.tz_localize(None),
        "offset": ends,
    }[form]
    panel = read(pd.DataFrame({"IntervalEnd": written, "MW": noise(200)}).to_csv(index=False)).panel
    equal(panel.calendar.times, starts.tz_localize(None))
    equal(panel.values, noise(200))


@pytest.mark.parametrize(
    ("head", "hours", "first"),
    [("Hour", range(1, 25), "00:00"), ("HE", range(1, 20), "00:00"), ("Hour", range(1, 20), "01:00")],
)
def test_only_a_header_or_24_marks_the_end(read, head, hours, first):
    text = f"Date,{head},Load\n" + "".join(f"2024-05-20,{hour},5.5\n" for hour in hours)
    assert read(text).panel.calendar.label(0) == f"2024-05-20 {first}"


@pytest.mark.parametrize("start", ["2024-03-29", "2024-10-25"])
def test_hours_that_are_counted_to_23_or_25(read, start):
    hours = pd.date_range(start, periods=120, freq="h", tz="Europe/Rome")
    counts = pd.Series(1, hours).groupby(hours.date).cumsum().to_numpy()
    panel = read(pd.DataFrame({"Date": hours.strftime("%F"), "Hour": counts, "y": noise(120)}).to_csv()).panel
    equal(panel.calendar.times, hours.tz_localize(None))
    equal(panel.values, noise(120))


def test_a_25th_hour_needs_a_clock_change(refusal):
    assert "data.csv:26" in refusal("Date,Hour,y\n" + "".join(f"2024-05-19,{h},1.5\n" for h in range(1, 26)))


def test_numbered_hours_as_headers(read, points):
    head, row = (",".join(form.format(hour) for hour in range(1, 25)) for form in ("HE{}", "{}"))
    assert points(read(f"Date,{head}\n2024-05-19,{row}\n2024-05-20,{row}\n"))["2024-05-20 00:00"] == 1


def test_any_count_that_falls_silent_when_low_is_zero_there(read):
    hours = pd.date_range("2024-01-01 06:00", periods=481, freq="h")
    counts = np.random.default_rng(0).poisson(6 * (1 + np.sin(hours.hour / 24 * 2 * np.pi)) ** 2)
    equal(read((hours[counts > 0], counts[counts > 0])).panel.values, counts)


@pytest.mark.parametrize("mark", [" DST", "*", ""])
def test_a_marked_hour_that_comes_twice(read, mark):
    hours = ["00:00", "01:00", "02:00", f"02:00{mark}", "03:00", "04:00"]
    assert read(([f"2024-10-27 {hour}" for hour in hours], range(6))).panel.values.tolist() == [*range(6)]


@pytest.mark.parametrize("step", ["1h", "15min"])
def test_an_empty_row_for_the_hour_that_never_happened(read, step):
    times = pd.date_range("2024-03-30", "2024-04-01", freq=step)
    values = np.where((times.day == 31) & (times.hour == 2), "N/A", "1.5")
    assert read((times, values)).panel.values.tolist() == [1.5] * (values == "1.5").sum()


@pytest.mark.parametrize(
    "zone", ["Europe/Paris", "Europe/London", "Australia/Sydney", "Pacific/Auckland", "America/Denver"]
)
@pytest.mark.parametrize("form", ["%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M"])
def test_local_midnights_in_utc(read, zone, form):
    days = pd.date_range("2023-01-01", "2023-12-31", tz=zone)
    equal(
        read((days.tz_convert("UTC").strftime(form), noise(365))).panel.calendar.times, days.tz_localize(None)
    )


def test_midnights_of_a_zone_without_clock_changes_need_its_name(read, refusal):
    content = (DAYS.tz_localize("Asia/Tokyo").tz_convert("UTC"), noise(84))
    assert "dataset.timezone" in refusal(content)
    equal(read(content, timezone="Asia/Tokyo").panel.calendar.times, DAYS)
    assert read(content, timezone="UTC").panel.calendar.label(0) == "2023-12-31 15:00"


def test_a_market_close_in_utc_stays_on_its_day(read):
    closes = pd.date_range("2024-02-01 16:00", periods=84, tz="America/New_York").tz_convert("UTC")
    assert read((closes, noise(84))).panel.calendar.label(0).startswith("2024-02-01")


@pytest.mark.parametrize("marker", [-999, -99.9, -9999])
def test_a_marker_is_no_value(read, marker):
    values = np.where(np.arange(84) % 7 == 3, marker, noise(84, -5, 30))
    equal(read((DAYS, values)).panel.values, np.where(values == marker, np.nan, values))
    equal(read((DAYS, values), missing=[]).panel.values, values)


@pytest.mark.parametrize(
    "values", [[5, 999, 6, 7], [-700, -999, 400, 20], [999, -999, 20, 30], [5, -200, 6, 7]]
)
def test_an_extreme_that_may_be_real_is_a_value(read, values):
    assert read((DAYS, values)).panel.values.tolist() == values


@pytest.mark.parametrize("number", [9999, -200])
def test_another_extreme_that_recurs_is_asked_about(refusal, number):
    assert f"data.csv:3: dataset.missing: {number} recurs" in refusal((DAYS, [5, number, 6] * 5))


@pytest.mark.parametrize(
    "rows",
    ["a,1,$5,\na,2,$6,\na,3,7 €,", "a,1,USD 5,\na,2,$6,\na,3,GBP 7,", "a,1,5,USD\na,2,6,usd\na,3,7,EUR"],
)
def test_one_series_has_one_currency(read, refusal, rows):
    text = f"series,t,Amount,Currency\n{rows}\n"
    assert "data.csv:4: dataset.target: series 'a' mixes currencies" in refusal(text, target="Amount")
    assert read(text.replace("a,3", "b,3"), target="Amount").panel.values.tolist() == [5, 6, 7]


@pytest.mark.parametrize(
    ("head", "row"), [("note", "{}"), ("note", "{},"), ("guests,note", "{},55"), ("guests,note", "{},55,")]
)
@pytest.mark.parametrize("high", [1020, 3000])
def test_an_unquoted_thousands_comma(read, refusal, head, row, high):
    def text(form):
        sales = [*noise(83, 600, high), 1005]
        return f"date,sales,{head}\n" + "".join(
            f"{day:%F},{row.format(f'{y:{form}}')}\n" for day, y in zip(DAYS, sales, strict=True)
        )

    assert "quotation marks" in refusal(text(","), target="sales")
    assert read(text(""), target="sales").panel.values[-1] == 1005


@pytest.mark.parametrize(("low", "high"), [(2300, 2700), (1000, 40_000)])
@pytest.mark.parametrize("row", ["{:,}", "{:,},", "${:,}.50"])
def test_an_unquoted_thousands_comma_in_every_row(read, refusal, low, high, row):
    sales = np.random.default_rng(0).integers(low, high, len(DAYS))
    text = "date,sales,note\n" + "".join(
        f"{day:%F},{row.format(y)}\n" for day, y in zip(DAYS, sales, strict=True)
    )
    for resample in (None, {"every": "week"}):
        assert f"data.csv:2: dataset.path: {sales[0]:,}" in refusal(text, resample, target="sales")
    equal(read(text, target="sales", decimal=".").panel.values, sales // 1000)


@pytest.mark.parametrize(("name", "low", "resample"), [("revenue", 100, None), ("item", 0, {"every": "day"})])
def test_small_counts_beside_three_digits_are_two_numbers(read, name, low, resample):
    rng = np.random.default_rng(0)
    counts, others = rng.integers(1, 9, len(DAYS)), rng.integers(low, 1000, len(DAYS))
    rows = "".join(f"{day:%F},{y},{other:03}\n" for day, y, other in zip(DAYS, counts, others, strict=True))
    equal(read(f"date,qty,{name}\n{rows}", resample, target="qty").panel.values, counts)


def test_one_thousand_among_small_values(refusal):
    rows = [f"{day:%F},{'1,020' if row == 70 else 20 + row % 9}" for row, day in enumerate(DAYS)]
    assert "data.csv:72: dataset.path: 1,020" in refusal(
        "\n".join(["date,sales,note", *rows]), target="sales"
    )


def test_statistics_under_a_table_are_no_data(read):
    rows = "".join(f"{day:%F},{y}\n" for day, y in zip(DAYS, noise(84), strict=True))
    equal(read(f"date,sales\n{rows}\nMin,3\nMax,700\nCount,84\nStd Dev,40\n").panel.values, noise(84))


def test_a_short_row_of_totals_is_named_and_left_out(read):
    rows = "".join(f"a,{day:%F},{y}\n" for day, y in zip(DAYS, noise(84), strict=True))
    dataset = read(f"series,date,sales\n{rows}Total,8400\n")
    equal(dataset.panel.values, noise(84))
    assert "Total,8400" in dataset.reading[0]


def test_a_full_stop_makes_no_new_category(read):
    panel = read("t,y,promo\n1,5,flyer\n2,6,none\n3,7,Flyer.\n", target="y", regressors="promo").panel
    assert panel.regressors[:, 0].tolist() == [0, 1, 0]


def test_an_optional_column_of_hundreds_is_not_a_thousand(read):
    rows = "".join(
        f"{day:%F},{y}{',120' * int(y % 3 == 0)}\n" for day, y in zip(DAYS, noise(84), strict=True)
    )
    equal(read("date,sales,guests\n" + rows, target="sales").panel.values, noise(84))


@pytest.mark.parametrize("column", ["Revenue", "Units"])
def test_formulas_that_were_never_calculated(read, refusal, tmp_path, column):
    book = openpyxl.Workbook()
    for row in [
        ["Day", "Units", "Revenue"],
        *([day, 5, "=B2*2"] for day in DAYS[:9]),
        ["Total", "=SUM(B2:B10)"],
    ]:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    if column == "Units":
        assert read(tmp_path / "a.xlsx", target=column).panel.values.tolist() == [5] * 9
    else:
        assert "a.xlsx[Sheet]:2: dataset.path: column 'Revenue' has formulas" in refusal(
            tmp_path / "a.xlsx", target=column
        )


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1251", ["Екатеринбург", "Нижний Новгород", "Ростов"]),
        ("cp1253", ["Αθήνα", "Πάτρα"]),
        ("gbk", ["中山市", "天津", "大连"]),
        ("shift_jis", ["大阪", "東京", "名古屋"]),
        ("cp1252", ["Größe", "São Paulo", "Århus"]),
        ("cp1252", ["°C", "m³", "ÖL"]),
    ],
)
def test_names_in_other_encodings(read, encoding, names):
    rows = "".join(f"{day:%F},{name},Online store,Home and garden,7\n" for day in DAYS for name in names)
    assert read(f"date,series,channel,range,y\n{rows}".encode(encoding)).panel.names == sorted(names)


def test_an_encoding_that_would_be_a_guess(refusal):
    rows = "".join(f"{day:%F},{name},7\n" for day in DAYS for name in ("서울", "부산"))
    assert "dataset.encoding" in refusal(f"date,series,y\n{rows}".encode("cp949"))


def ledger():
    return pd.DataFrame({"shop": [*"abc"] * 84, "date": DAYS.repeat(3), "amount": noise(252)})


@pytest.mark.parametrize(
    "paste",
    [
        lambda table: [table, table],
        lambda table: [table[::-1]] * 3,
        lambda table: [table.sample(frac=1, random_state=0)] * 2,
        lambda table: [table.sort_values(["shop", "date"])] * 2,
        lambda table: [table[:160], table[100:]],
        lambda table: [pd.concat([table] * 2).sort_index()],
    ],
)
@pytest.mark.parametrize("ids", [[], ["shop"]])
def test_rows_pasted_again_count_once(read, paste, ids):
    dataset = read(pd.concat(paste(ledger())).to_csv(index=False), WEEKLY, id=ids)
    assert dataset.panel.values.sum() == noise(252).sum()


@pytest.mark.parametrize("resample", [None, WEEKLY])
@pytest.mark.parametrize("names", ["ab", "ba"])
def test_the_export_that_runs_later_wins(read, tmp_path, resample, names):
    table = ledger()
    table[120:].to_csv(tmp_path / f"{names[1]}.csv", index=False)
    table.loc[[130, 147, 148, 149], "amount"] = 1
    table[:150].to_csv(tmp_path / f"{names[0]}.csv", index=False)
    assert read(tmp_path / "*.csv", resample, id="shop").panel.values.sum() == noise(252).sum()


def test_exports_that_share_only_an_unfinished_day(refusal, tmp_path):
    table = pd.DataFrame({"date": DAYS, "y": noise(84)})
    table[40:].to_csv(tmp_path / "b.csv", index=False)
    table[:41].replace(table.y[40], 1).to_csv(tmp_path / "a.csv", index=False)
    assert "overlap from 2024-02-10" in refusal(tmp_path / "*.csv", WEEKLY)


@pytest.mark.parametrize(("head", "first_day"), [("Week", 0), ("Week ending", -6), ("W/E", -6)])
def test_a_week_is_shared_between_two_months(read, head, first_day):
    weeks = pd.date_range("2023-12-24", periods=20, freq="7D")
    dataset = read(pd.DataFrame({head: weeks, "y": noise(20)}), {"every": "month"})
    daily = pd.Series(
        noise(20).repeat(7) / 7, pd.date_range(weeks[0] + pd.Timedelta(days=first_day), periods=140)
    )
    np.testing.assert_allclose(dataset.panel.values, daily["2024-01":"2024-04"].resample("MS").sum())
    assert [notice.kind for notice in dataset.warnings] == ["shared_weeks"]


@pytest.mark.parametrize("rate", [0.3, 2])
@pytest.mark.parametrize("step", ["h", "D"])
def test_counts_of_events_have_no_row_for_zero(read, rate, step):
    counts = np.r_[1, np.random.default_rng(0).poisson(rate, 300), 1]
    table = pd.DataFrame({"time": pd.date_range("2024", periods=302, freq=step), "orders": counts})
    equal(read(table.query("orders > 0")).panel.values, counts)


@pytest.mark.parametrize(("name", "absent"), [("kWh", range(5, 200, 9)), ("count", range(50, 90))])
def test_an_outage_stays_a_gap(read, name, absent):
    table = pd.DataFrame({"time": pd.date_range("2024", periods=300, freq="h"), name: noise(300, 1, 6)})
    assert np.flatnonzero(np.isnan(read(table.drop(absent)).panel.values)).tolist() == [*absent]


def test_a_last_row_that_lost_its_date_is_no_total(refusal):
    assert "data.csv:5: dataset.time: this row has no time" in refusal(([*DAYS[:3], ""], [5, 9, 8, 6]))


@pytest.mark.parametrize(
    ("name", "form"),
    [("Hr_End", "{end:02}"), ("Time", "{end:02}00"), ("Hours", "{start:02} - {end:02}")],
)
def test_hours_in_a_column_of_their_own(read, name, form):
    times = pd.date_range("2024-05-01", periods=72, freq="h")
    rows = "".join(f"{time:%F},{form.format(start=time.hour, end=time.hour + 1)},5.5\n" for time in times)
    equal(read(f"Date,{name},Load\n{rows}", target="Load").panel.calendar.times, times)


def test_an_hour_without_events_is_no_clock_change(read):
    times = pd.date_range("2024-03-04", periods=24 * 14, freq="h")
    counts = np.where(
        times.hour == 2, times.day % 5, noise(times.size, 1, 6) * (times.day + times.hour != 19)
    )
    panel = read(pd.DataFrame({"hour": times, "events": counts}).query("events > 0")).panel
    equal(panel.values, counts)


def test_a_column_that_dates_each_export_does_not_hide_their_overlap(read, tmp_path):
    table = pd.DataFrame({"date": DAYS, "sales": noise(84)})
    table[:50].assign(exported="February").to_csv(tmp_path / "a.csv", index=False)
    table[30:].assign(exported="March").to_csv(tmp_path / "b.csv", index=False)
    assert read(tmp_path / "*.csv", WEEKLY).panel.values.sum() == noise(84).sum()


def test_titled_tables_over_the_same_days_are_not_added_up(refusal):
    tables = [pd.DataFrame({"date": DAYS, "sales": noise(84) + more}).to_csv(index=False) for more in (0, 9)]
    assert "several tables" in refusal(f"This year\n{tables[0]}\nBudget\n{tables[1]}", WEEKLY)


def test_a_period_of_unreadable_numbers_is_not_dropped(refusal):
    assert "'7A'" in refusal("Land,2019,2020,2021,2022\nNorth,5,6,7A,8\nSouth,5,6,7A,8\n")


def test_a_marker_is_found_beside_series_that_are_lower_or_hold_nothing_else(read):
    columns = {"a": np.where(DAYS.day == 5, -999, 20.5), "b": -9.0 * noise(84)}
    assert np.isnan(read(pd.DataFrame(columns, DAYS), layout="wide").panel.values).sum() == 3
    assert read(pd.DataFrame({"a": noise(84), "b": -999}, DAYS), layout="wide").panel.names == ["a"]


def test_exports_may_overlap_across_a_clock_change(read, tmp_path):
    hours = pd.date_range("2024-10-30", periods=200, freq="h", tz="America/Chicago").tz_localize(None)
    table = pd.DataFrame({"From": hours, "To": hours + pd.Timedelta("1h"), "Load": noise(200)})
    table[:130].to_csv(tmp_path / "a.csv", index=False)
    table[70:].to_csv(tmp_path / "b.csv", index=False)
    equal(read(tmp_path / "*.csv").panel.values, noise(200))
