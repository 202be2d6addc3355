"""Outlined reports, exports that overlap, and footers under large files."""

import numpy as np
import pandas as pd
import pytest

from tsflow.data.sources.text import TextSource

MONTHLY = {"every": "month", "how": "sum"}


def sales():
    months = pd.date_range("2020-01", periods=6, freq="MS").strftime("%Y-%m-%d")
    index = pd.MultiIndex.from_product([["N", "S"], ["a", "b"], months], names=["region", "shop", "date"])
    return pd.DataFrame({"sold": np.arange(24.0)}, index).reset_index()


@pytest.mark.parametrize("order", [["region", "shop", "date"], ["date", "region", "shop"]])
@pytest.mark.parametrize("kind", ["csv", "xlsx"])
def test_keys_written_once_a_group_are_filled_down(read, tmp_path, order, kind):
    table = sales().sort_values(order)
    table.loc[table.duplicated(order[:2]), order[1]] = None
    table.loc[table.duplicated(order[0]), order[0]] = None
    path = tmp_path / f"report.{kind}"
    (table.to_csv if kind == "csv" else table.to_excel)(path, index=False)
    dataset = read(path, time="date", id=["region", "shop"])
    assert list(dataset.panel.names) == ["N/a", "N/b", "S/a", "S/b"]
    assert dataset.panel.values.tolist() == list(range(24))
    assert any("as the one above it" in line for line in dataset.reading)
    assert read(path, time="date", id="shop", where={"region": ["S"]}).panel.values.min() == 12


def test_an_empty_id_that_is_a_name_stays_one(read):
    table = sales().query("shop == 'a'").sort_values(["date", "region"]).replace({"region": {"S": ""}})
    assert list(read(table.to_csv(index=False), id="region").panel.names) == ["", "N"]
    table.loc[table.region == "", "shop"] = "b"
    assert list(read(table.to_csv(index=False), id=["region", "shop"]).panel.names) == ["/b", "N/a"]


def orders(seed):
    random = np.random.default_rng(seed)
    days = np.repeat(pd.date_range("2024-01-01", "2024-03-31"), 4)
    return pd.DataFrame({"day": days, "amount": random.integers(1, 9, days.size)})


@pytest.mark.parametrize(
    "spans",
    [[(0, 200), (120, 364)], [(0, 202), (200, 364)], [(0, 364), (0, 364)], [(0, 250), (90, 300), (150, 364)]],
)
def test_overlapping_exports_count_once(read, tmp_path, spans):
    table = orders(0)
    for number, (start, stop) in enumerate(spans):
        table[start:stop].to_csv(tmp_path / f"{number}.csv", index=False)
    dataset = read(tmp_path / "*.csv", MONTHLY)
    assert dataset.panel.values.tolist() == table.groupby(table.day.dt.month).amount.sum().tolist()
    assert not dataset.warnings


def test_equal_rows_of_two_shops_all_count(read, tmp_path):
    for shop in range(2):
        orders(shop).to_csv(tmp_path / f"{shop}.csv", index=False)
    dataset = read(tmp_path / "*.csv", MONTHLY)
    assert dataset.panel.values.sum() == orders(0).amount.sum() + orders(1).amount.sum()
    assert not dataset.warnings


def test_an_overlap_with_a_corrected_row_is_refused(refusal, tmp_path):
    table = orders(0)
    table[:200].to_csv(tmp_path / "0.csv", index=False)
    table.loc[150, "amount"] = 99
    table[120:].to_csv(tmp_path / "1.csv", index=False)
    assert "1.csv:2: dataset.path: two exports overlap from 2024-01-31" in refusal(
        tmp_path / "*.csv", MONTHLY
    )


def test_a_footer_does_not_send_a_large_file_through_python(read, refusal, monkeypatch):
    times = pd.date_range("2000", periods=90_000, freq="h")
    text = pd.DataFrame({"time": times, "load": np.arange(times.size) + 0.5}).to_csv(index=False)
    assert "data.csv:90002" in refusal(text + "2010-04-08 00:00:00,1,5\n")
    monkeypatch.delattr(TextSource, "_text")
    dataset = read(text + "\n(90000 rows affected)\n")
    np.testing.assert_array_equal(dataset.panel.values, np.arange(times.size) + 0.5)
    assert any("rows affected" in line for line in dataset.reading)


def test_a_ledger_writes_each_date_once(read):
    days = pd.date_range("2024-01-01", "2024-02-29")
    rows = "".join(f"{day:%Y-%m-%d},tea,1\n,tea,2\n,cake,4\n" for day in days)
    assert read(f"date,item,paid\n{rows},Total,420\n", MONTHLY).panel.values.tolist() == [7 * 31, 7 * 29]


@pytest.mark.parametrize(
    "form",
    [
        "%d%b%Y:%H:%M:%S",
        "%d%b%y:%H:%M",
        "%d/%b/%Y:%H:%M:%S +0100",
        "%Y-%m-%d:%H:%M",
        "%d/%m/%Y:%H:%M",
        "%Y%m%d:%H%M",
        "%Y%m%d %H%M%S",
        "%Y-%m-%dT%H",
        "%Y-%m-%d %Hh%M",
        "%Y-%m-%d_%H-%M-%S",
        "%Y:%m:%d %H:%M:%S",
        "%d-%b-%y %I.%M.%S.000000 %p",
        "%a %b %d %H:%M:%S %Y",
        "%a %b %d %Y %H:%M:%S GMT+0100 (Central European Standard Time)",
    ],
)
def test_times_as_programs_write_them(read, form):
    times = pd.date_range("2023-01-30", periods=90, freq="h")
    np.testing.assert_array_equal(read((times.strftime(form), range(90))).panel.calendar.times, times)


def test_a_year_and_a_day_of_it(read, refusal):
    days = pd.date_range("2023-12-25", "2024-03-05")
    text = "YEAR,DOY,T2M\n" + "".join(f"{day.year},{day.day_of_year},1.5\n" for day in days)
    np.testing.assert_array_equal(read(text).panel.calendar.times, days)
    assert "day 366" in refusal(text.replace("2023,365", "2023,366"))


def test_a_thirteenth_month_is_the_whole_year(read):
    rows = "".join(f"{year},M{month:02},{month}\n" for year in (2020, 2021) for month in range(1, 14))
    assert (
        read("Year,Period,Value\n" + rows, time=["Year", "Period"]).panel.values.tolist()
        == [*range(1, 13)] * 2
    )


@pytest.mark.parametrize("unit", ["s", "us", "ns"])
def test_elapsed_time_keeps_its_unit(read, unit):
    frame = pd.DataFrame(
        {"time": pd.to_timedelta(range(40), "h").as_unit(unit), "value": np.arange(40.0) ** 2}
    )
    assert read(frame).panel.calendar.frequency == "hour"


@pytest.mark.parametrize("options", [{}, {"date_format": "day first"}])
def test_dates_half_converted_by_a_spreadsheet_are_refused(read, refusal, options):
    days = pd.date_range("2023-01-01", "2023-12-31")

    def written(early):
        return [day.strftime(early if day.day <= 12 else "%d/%m/%Y") for day in days], range(365)

    assert "swapped the day and the month" in refusal(written("%Y-%d-%m"), **options)
    assert read(written("%Y-%m-%d"), **options).panel.values.tolist() == list(range(365))


def test_a_target_may_name_a_row(read):
    dataset = read("Metric,2019,2020,2021\nRevenue,5,6,7\nCost,1,2,3\n", target="revenue")
    assert (list(dataset.panel.names), dataset.panel.values.tolist()) == (["Revenue"], [5, 6, 7])


@pytest.mark.parametrize(
    ("form", "frequency", "count"),
    [
        ("%y/%m/%d", "D", 40),
        ("%y-%m-%d", "D", 365),
        ("%d/%m/%y", "D", 365),
        ("%Y%j", "D", 400),
        ("%y%m", "MS", 36),
        ("%Y0%m", "MS", 36),
        ("%Y:%m", "MS", 36),
        ("%Y{quarter}", "QS", 20),
        ("%Y:{quarter}", "QS", 20),
    ],
)
def test_dates_that_resemble_other_dates(read, form, frequency, count):
    times = pd.date_range("2019", periods=count, freq=frequency)
    written = [time.strftime(form.format(quarter=time.quarter)) for time in times]
    np.testing.assert_array_equal(read((written, range(count))).panel.calendar.times, times)


@pytest.mark.parametrize("form", ["%H%M", "%H%M%S"])
def test_clock_times_that_lost_their_zeros(read, form):
    times = pd.date_range("2023-01-10", periods=200, freq="15min")
    text = "Date,Time,v\n" + "".join(f"{time:%Y-%m-%d},{int(time.strftime(form))},1\n" for time in times)
    np.testing.assert_array_equal(read(text, time=["Date", "Time"]).panel.calendar.times, times)


@pytest.mark.parametrize("layout", ["long", "newest first", "months across", "years across"])
def test_fiscal_years_keep_their_months_in_order(read, refusal, layout):
    months = pd.date_range("2018-04", periods=36, freq="MS")

    def written(name):
        years = [name(2018 + index // 12) for index in range(36)]
        table = pd.DataFrame({"Year": years, "Month": months.strftime("%b"), "v": range(36)})
        if "across" not in layout:
            return table[:: -1 if layout == "newest first" else 1].to_csv(index=False)
        grid = table.pivot_table("v", "Year", "Month", sort=False)
        return (grid if layout == "months across" else grid.T).to_csv()

    assert "fiscal" in refusal(written(str))
    if layout != "years across":
        panel = read(written(lambda year: f"{year}/{year - 1999}")).panel
        np.testing.assert_array_equal(panel.calendar.times, months)
        assert panel.values.tolist() == list(range(36))


def test_a_series_that_starts_in_april_makes_no_fiscal_year(read):
    months = pd.date_range("2018", periods=36, freq="MS")
    rows = [f"{name},{month:%Y,%m},1" for name, first in (("a", 3), ("b", 0)) for month in months[first:]]
    assert read("\n".join(["series,Year,Month,v", *rows])).panel.starts.tolist() == [3, 0]


@pytest.mark.parametrize("options", [{}, {"id": ["region", "shop"]}])
def test_a_pivot_table_with_dates_across_writes_each_region_once(read, options):
    table = sales().pivot_table("sold", ["region", "shop"], "date").reset_index()
    table.loc[table.duplicated("region"), "region"] = None
    panel = read(table.to_csv(index=False), **options).panel
    assert (panel.names, panel.values.tolist()) == (["N/a", "N/b", "S/a", "S/b"], list(range(24)))


@pytest.mark.parametrize(("form", "frequency"), [("%Y", "YS"), ("%Y%m%d", "ME"), ("%Y%m%d%H%M", "15min")])
def test_shuffled_digits_under_any_name_are_the_time(read, form, frequency):
    times = pd.date_range("2000", periods=20, freq=frequency).strftime(form)
    rows = "".join(f"{times[row]},{row}.5\n" for row in np.random.default_rng(0).permutation(20))
    assert read("When,Sales\n" + rows).panel.values.tolist() == [row + 0.5 for row in range(20)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("form", ["a;{day};€{cents},50", "b, c;{day};(€1.{cents},50)", "é;{day};£{cents},50"])
def test_text_that_is_mostly_money(read, encoding, form):
    rows = [form.format(day=f"202301{day:02}", cents=100 + day) for day in range(1, 29)]
    panel = read("\n".join(["Shop;When;Sales", *rows]).encode(encoding), id="shop").panel
    assert (panel.names, abs(panel.values[0]) % 1000) == ([form.partition(";")[0]], 101.5)


@pytest.mark.parametrize("day", ["2004-05-02", "2011-04-16", "2023-11-28"])
@pytest.mark.parametrize("footer", ["", "Source: us\n", "Printed at 12:30\n"])
def test_one_day_of_digits_under_any_footer(read, day, footer):
    times = pd.date_range(day, periods=40, freq="15min")
    text = "When,Sales\n" + "".join(f"{time:%Y%m%d%H%M},1.5\n" for time in times) + footer
    np.testing.assert_array_equal(read(text).panel.calendar.times, times)


def test_cells_may_hold_every_other_separator(read):
    rows = [f"{name}|2024-06-{day}|75044,40" for name in ("b, c", "a; x") for day in range(10, 30)]
    assert read("\n".join(["Shop|When|Sales", *rows]), id="shop").panel.names == ["a; x", "b, c"]
