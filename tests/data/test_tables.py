"""Files as their sources export them. The figures are made up."""

import gzip
import zipfile
from datetime import datetime, time

import numpy as np
import openpyxl
import pandas as pd
import pyarrow.parquet as pq
import pytest

from tsflow.data.sources import text
from tsflow.data.sources.typed import frame_table

MONTHS = {"2020-01": 1.5, "2020-02": 2.0, "2020-03": 1200.25}
BODY = "2020-01,1.5\n2020-02,2\n2020-03,1200.25\n"
CLEAN = "month,sales\n" + BODY

FORMS = {
    "bare carriage returns": CLEAN.replace("\n", "\r"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows-1252": CLEAN.replace("sales", "Umsätze €").encode("cp1252"),
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bars": CLEAN.replace(",", "|"),
    "aligned spaces": "# a note, with a comma\n# month   sales\n" + BODY.replace(",", "    "),
    "spaces before quotes": 'month, sales\n2020-01, "1.5"\n2020-02, "2"\n2020-03, "1,200.25"\n',
    "no header": BODY,
    "no header under a title": "Sales report\n\n" + BODY,
    "title with a date": "Report,Sales\nExported,2024-04-13\n2024-04-13,\n\n" + CLEAN,
    "comments": "# Exported: 2024-04-13\n# Rows: 3\n" + CLEAN + "# end\n",
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "units": "month,sales\nyyyy-mm,kEUR\n" + BODY,
    "two header rows": "Details,Values\n" + CLEAN,
    "total": CLEAN + "Grand Total,1203.75\n",
    "total on top": "month,sales\nTotal,1203.75\n" + BODY,
    "total without a label": CLEAN + ",1203.75\n",
    "subtotal": CLEAN.replace("2020-03", "Subtotal 2020,3.5\n2020-03"),
    "footer": CLEAN + "\nSource: us, them, and others, 2024\n(3 rows affected)\n",
    "blank rows": CLEAN.replace("\n2020-02", "\n,\n  \n\n2020-02") + ",\n,\n",
    "header repeated": CLEAN.replace("2020-03", "month,sales\n2020-03"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "short rows": "month,sales,note\n2020-01,1.5,x y\n2020-02,2\n2020-03,1200.25\n",
    "note over two lines": 'month,sales,note\n2020-01,1.5,"one,\ntwo"\n2020-02,2,\n2020-03,1200.25,\n',
    "row numbers": ",month,sales\n0,2020-01,1.5\n1,2020-02,2\n2,2020-03,1200.25\n",
    "r table": '"month" "sales"\n"1" 2020-01 1.5\n"2" 2020-02 2\n"3" 2020-03 1200.25\n',
    "german": "Datum;Umsatz\n01.01.2020;1,5\n02.2020;2\n03.2020;1.200,25 €\n".replace("01.01.", "01."),
    "year and month": "Year,Month,Sales\n2020,1,1.5\n2020,2,2\n2020,3,1200.25\n",
    "year written once": "Month,Jahr,Sales\nJanuar,2020,1.5\nFebruar,,2\nMärz,,1200.25\n",
    "dates as headers": "Title\nItem,Jan-20,Feb-20,Mar-20,Total\nTea,1.5,2,1200.25,1203.75\n",
    "years by months": "Year,Jan,Feb,Mar,Apr,May,Jun,Jul,Aug,Sep,Oct,Nov,Dec,Annual\n"
    "2020,1.5,2,1200.25,,,,,,,,,,9\n",
    "months by years": "Month,2018,2019,2020\nJan,,,1.5\nFeb,,,2\nMar,,,1200.25\nTotal,0,0,1203.75\n",
    "statistical office": '"Title","Index"\n"CDID","AB12"\n"Release date","16-02-2022"\n"Notes",\n'
    '"2020","9"\n"2020 Q1","9"\n"2020 JAN","1.5"\n"2020 FEB","2"\n"2020 MAR","1200.25"\n',
    "eurostat tsv": "freq,unit,geo\\TIME_PERIOD\t2019-12 \t2020-01 \t2020-02 \t2020-03 \n"
    "M,I15,AT\t: \t1.5 \t2 e\t1200.25 p\nM,I15,BE\t: c\t3 \t4 \t5 \n",
    "sdmx": "DATAFLOW,LAST UPDATE,geo,TIME_PERIOD,OBS_VALUE,UNIT_MULT\n"
    + "".join(f"X(1.0),17/01/24 11:00:00,AT,{line},0\n" for line in BODY.split()),
    "databank": "Country Name,Code,2020M01 [2020M01],2020M02 [2020M02],2020M03 [2020M03]\n"
    "Chad,TCD,1.5,2,1200.25\nPeru,PER,..,1,2\n,,,,\nData from database: X,,,,\n"
    "Last Updated: 01/28/2025,,,,\n",
    "analytics": "# ------\n# All users\n# 20200101-20200331\n# ------\n\nMonth of Year,Users\n"
    '202001,1.5\n202002,2\n202003,"1,200.25"\n,"1,203.75"\n',
    "unnamed year and month": "Table 61111\n;;Index\n2020;Januar;1,5\n2020;Februar;2\n"
    "2020;März;1200,25\n____\n",
    "years above months": ",2019,2020,,\nShop,Dec,Jan,Feb,Mar\nA,,1.5,2,1200.25\nB,1,2,3,4\n",
    "numbers as row labels": "SKU,2020-01,2020-02,2020-03\n1001,1.5,2,1200.25\n1002,4,5,6\n",
    "number among metadata": "Title,GDP\nBase,2015\nUnit,m\n" + BODY,
    "commented header": "#  year month decimal average\n 2020  1  x  1.5\n 2020  2  x  2\n"
    " 2020  3  x  1200.25\n",
    "revision marks": CLEAN.replace(".25", ".25(P)").replace("2020-02", '"=""2020-02"""'),
    "index out of order": ",month,sales\n7,2020-01,1.5\n0,2020-02,2\n7,2020-03,1200.25\n",
    "two tables": "latitude,longitude,elevation\n52.5,13.4,38\n\n" + CLEAN,
}


@pytest.mark.parametrize("form", FORMS)
def test_a_form_reads_like_the_clean_file(read, points, form):
    assert points(read(FORMS[form])) == MONTHS


def test_names_match_regardless_of_case_and_spaces(read):
    dataset = read(" Month ,Net  SALES ,x\n2020-01,1,5\n2020-02,2,6\n", time="month", target="net sales")
    assert (dataset.panel.names, dataset.panel.values.tolist()) == (["Net SALES"], [1, 2])


def test_stacked_headers_of_a_price_download(read):
    head = "Price,Close,Close,Volume\nTicker,AAA,BBB,AAA\nDate,,,\n"
    content = head + "2024-01-02,1.5,7,100\n2024-01-03,2.5,8,200\n2024-01-04,3.5,9,300\n"
    assert read(content, time="Date", target="Close BBB").panel.values.tolist() == [7, 8, 9]
    assert read(content, target="Volume").options.time == ("Date",)


def test_clock_times_as_headers(read, points):
    content = "Meter,Date,00:00,06:00,12:00,18:00\nM1,13/01/2024,1,2,3,4\nM1,14/01/2024,5,6,7,8\n"
    found = points(read(content, id="Meter"))
    assert list(found.values()) == list(range(1, 9))
    assert found["2024-01-14 06:00"] == 6


def test_wide_layout_drops_a_total_and_names_an_empty_series(read):
    dataset = read("day,b,a,none,Total\n2024-01-01,1,,,1\n2024-01-02,2,3.5,,5.5\n", layout="wide")
    assert (dataset.panel.names, dataset.panel.starts.tolist()) == (["a", "b"], [1, 0])
    assert "'none'" in dataset.warnings[0].text


def test_a_total_under_dated_columns_is_no_series(read):
    assert read("Shop,2019,2020,2021\nA,1,2,3\nB,1,1,1\nTotal,2,3,4\n").panel.names == ["A", "B"]


def test_a_grid_of_quarters_for_each_shop(read):
    rows = "".join(f"{shop},{year},1,2,3,4\n" for shop in "AB" for year in (2019, 2020))
    panel = read("Shop,Year,Q1,Q2,Q3,Q4\n" + rows).panel
    assert (panel.names, panel.lengths.tolist()) == (["A", "B"], [8, 8])


def test_series_named_like_years(read):
    content = "date,2001,2002,2003\n2020-01-01,1,2,3\n2020-01-02,4,5,6\n"
    assert read(content, layout="wide").panel.names == ["2001", "2002", "2003"]


def test_ids_are_verbatim(read):
    rows = "".join(f"{name},{step},1\n" for name in ("NA", "007", "7", "=1+1") for step in (1, 2))
    assert read("id,t,y\n" + rows, id="id").panel.names == ["007", "7", "=1+1", "NA"]


def test_invisible_differences_do_not_split_a_series(read):
    assert read("id,t,y\né b,1,1\né\xa0b,2,1\ne\u0301 b ,3,1\n", id="id").panel.names == ["é b"]


def test_where_keeps_matching_rows(read, refusal):
    content = "Year,Period,Value,Kind\n2020,M01,1,a\n2020,M02,2,a\n2020,M13,oops,b\n"
    assert read(content, time=["Year", "Period"], where={"kind": "a"}).panel.values.tolist() == [1, 2]
    assert "no row has 'c'" in refusal(content, time=["Year", "Period"], where={"Kind": "c"})


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("", {}, "no rows of data"),
        ("month,sales\n", {}, "no rows of data"),
        (CLEAN, {"target": "sale"}, "Did you mean 'sales'?"),
        (CLEAN, {"target": "month", "time": "month"}, "given as time and again as target"),
        ("month,a,b\n2020-01,1,5\n2020-02,2,6\n", {}, "could be the target: 'a', 'b'"),
        ("from,to,y\n2020-01,2020-02,5\n2020-02,2020-03,6\n", {}, "could be the time"),
        ("y\n5\n3\n9\n", {}, "set it to []"),
        (CLEAN + "\nmonth,costs\n2020-04,1\n", {}, "data.csv:6: dataset.path: a second table"),
        ("month,sales\n2020-01,\n2020-02,\n", {}, "has no values"),
        (CLEAN.replace("1200", "1,200"), {}, "data.csv:4: dataset.path: this row has 3 cells"),
        (CLEAN.replace("1200", "1,200").replace("\n", ",\n"), {}, "data.csv:4"),
        (
            'month,y,note\n2020-01,1,"oops\n2020-02,2,a\n2020-03,3,b\n',
            {},
            "data.csv:2: dataset.path: a quotation",
        ),
        ("title\n\n" + CLEAN.replace("2020-02,2", "\n2020-02,two"), {}, "data.csv:6: dataset.missing: 'two'"),
        (CLEAN.replace("2020-02", ""), {}, "data.csv:3: dataset.time: this row has no time"),
        (CLEAN.replace("2020-01", "2020-O1"), {}, "data.csv:2: dataset.time: '2020-O1'"),
        (BODY.replace("2020-01", "2020-41") + "2020-04,1\n", {}, "data.csv:1: dataset.time"),
        ("a,b,t,y\nA/B,C,1,1\nA,B/C,1,1\n", {"id": ["a", "b"]}, "would both be named 'A/B/C'"),
        (CLEAN.encode("utf-16-le"), {}, "dataset.encoding"),
        (b"PAR1 and no more", {}, "cannot be read as Parquet"),
        (b"PK\x03\x04 and no more", {}, "cannot be read as a workbook"),
        (gzip.compress(CLEAN.encode())[:-12], {}, "cannot read"),
    ],
)
def test_refusals_name_the_cause(refusal, content, options, expected):
    assert expected in refusal(content, **options)


def test_rows_can_be_numbered(read, points):
    assert points(read("y\n5\n3\n9\n", time=[])) == {"1": 5, "2": 3, "3": 9}


def test_another_encoding_by_name(read):
    assert read(CLEAN.replace("sales", "売上").encode("shift_jis"), encoding="shift_jis").panel.names == [
        "売上"
    ]


@pytest.fixture(scope="module")
def long_lines():
    lines = [f"{step},{step % 7},plain" for step in range(1, 160_001)]
    assert sum(map(len, lines)) > text.HEAD_BYTES
    return lines


@pytest.mark.parametrize("last", ["160001,2.5,café", '160001,"2.5",x', "160001,$2.5,x\nThe end"])
def test_a_surprise_at_the_end_of_a_large_file(read, long_lines, last):
    dataset = read("\n".join(["t,y,id", *long_lines, last]).encode("cp1252"), id="id")
    assert ("cp1252 (inferred" in dataset.reading[0]) == (not last.isascii())
    assert dataset.panel.values.sum() == sum(step % 7 for step in range(1, 160_001)) + 2.5


def test_a_stray_quote_deep_in_a_file_hides_no_rows(refusal, long_lines):
    lines = [*long_lines[:5000], '5001,1,"open', *long_lines[5001:5010]]
    assert "data.csv:5002" in refusal("\n".join(["t,y,note", *lines]))


def test_a_glob_stacks_files_by_column_name(tmp_path, read, refusal, points):
    folder = tmp_path / "exports [new]"
    folder.mkdir()
    (folder / "a.csv").write_text("month,sales\n2020-01,1.5\n2020-02,2\n")
    (folder / "b.csv").write_text('Sales,Month\n2,2020-02\n"1,200.25",2020-03\n')
    assert points(read(folder / "*.csv")) == MONTHS
    (folder / "c.csv").write_text("month,sales\n2020-04,1\n2020-05,oops\n")
    assert "c.csv:3" in refusal(folder / "*.csv")
    assert "Did you mean 'a.csv'?" in refusal(folder / "aa.csv")


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_workbook_report(tmp_path, read, refusal, points):
    days = [datetime(2024, 1, 1), datetime(2024, 1, 1, 23, 59, 59, 997000), datetime(2024, 1, 3)]
    data = [
        ["Report"],
        [],
        [None, "Day", "Sales"],
        *([None, *row] for row in zip(days, (987, 1.234, 5.678), strict=True)),
    ]
    path = workbook(tmp_path / "book.xlsx", Cover=[["Made on", days[0]]], Data=[*data, [None, "Total", 9]])
    dataset = read(path)
    assert points(dataset) == {"2024-01-01": 987, "2024-01-02": 1.234, "2024-01-03": 5.678}
    assert dataset.options.sheet == "Data"
    path = workbook(tmp_path / "two.xlsx", A=data, B=[*data, [None, datetime(2024, 1, 4), "oops"]])
    assert "dataset.sheet" in refusal(path)
    assert "two.xlsx[B]:7" in refusal(path, sheet="b")


def test_a_workbook_with_a_date_and_a_clock_column(tmp_path, read, points):
    rows = [["Date", "Time", "kWh"], *([datetime(2024, 1, 1), time(hour), hour] for hour in range(3))]
    assert points(read(workbook(tmp_path / "book.xlsx", Data=rows)))["2024-01-01 02:00"] == 2


def test_limits(tmp_path, refusal):
    packed = gzip.compress(b"1,1\n" * 2_000_000) * 14
    assert "over 200 times its size" in refusal(packed)
    with zipfile.ZipFile(tmp_path / "far.xlsx", "w") as archive:
        archive.writestr("xl/worksheets/sheet1.xml", '<c r="XFD1048576" t="n"><v>1</v></c>')
    assert "XFD1048576" in refusal(tmp_path / "far.xlsx")
    years = (range(1990, 2020), range(30))
    assert "the limit is 100 periods a time" in refusal(years, frequency="second")


MONTH_STARTS = pd.date_range("2020-01", periods=3, freq="MS")
VALUES = list(MONTHS.values())
FRAMES = {
    "datetime index": pd.DataFrame({"y": VALUES}, MONTH_STARTS),
    "period index": pd.DataFrame({"y": VALUES}, MONTH_STARTS.to_period()),
    "period column": pd.DataFrame({"month": MONTH_STARTS.to_period(), "y": VALUES}),
    "series": pd.Series(VALUES, MONTH_STARTS),
    "zone": pd.DataFrame({"at": MONTH_STARTS.tz_localize("Asia/Tokyo"), "y": VALUES}),
    "date objects": pd.DataFrame({"at": MONTH_STARTS.date, "y": VALUES}, index=[7, 3, 9]),
    "mixed objects": pd.DataFrame({"at": list(MONTHS), "y": [1.5, "2", "1,200.25"]}),
    "unnamed": pd.DataFrame(zip(MONTH_STARTS, VALUES, strict=True)),
    "statsforecast": pd.DataFrame(
        {"unique_id": pd.Categorical([4] * 3, [9, 4]), "ds": MONTH_STARTS, "y": VALUES, "price": [3, 1, 2]}
    ),
    "two levels": pd.DataFrame({"unique_id": "a", "ds": MONTH_STARTS, "y": VALUES}).set_index(
        ["unique_id", "ds"]
    ),
    **{unit: pd.DataFrame({"at": MONTH_STARTS.as_unit(unit), "y": VALUES}) for unit in ("s", "ms", "ns")},
}


@pytest.mark.parametrize("kind", FRAMES)
def test_a_frame_and_its_parquet_copy_agree(tmp_path, read, points, kind):
    dataset = read(FRAMES[kind])
    pq.write_table(frame_table(FRAMES[kind]), tmp_path / "copy.parquet")
    copy = read(tmp_path / "copy.parquet", **dataset.options.model_dump(exclude={"path"}))
    assert points(dataset) == points(copy) == MONTHS
    assert dataset.panel.names == copy.panel.names


def test_a_named_range_of_years_is_a_time(read, points):
    frame = pd.DataFrame({"y": np.float32([1, 2])}, pd.RangeIndex(1990, 1992, name="year"))
    assert points(read(frame)) == {"1990": 1, "1991": 2}


def table_of(head, times, start=0):
    return [head, *([time, start + row] for row, time in enumerate(times))]


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
def test_tables_under_each_other(tmp_path, read, refusal, kind):
    months = [f"2020-{month:02}" for month in range(1, 13)]
    rows = [
        *([["Sales report"], []]),
        *table_of(["Month", "Sales"], months),
        *([[], ["Costs, all shops"], []]),
        *table_of(["Month", "Costs"], months[3:], 100),
        *([[], ["By shop"]]),
        *table_of(["Shop", "Sales"], "ABCDEF"),
        *([[]]),
        *table_of(["Year", "Sales"], [2019, 2020]),
    ]
    path = tmp_path / f"report.{kind}"
    if kind == "csv":
        path.write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    else:
        workbook(path, Report=rows)
    assert read(path, target="Sales").panel.values.tolist() == [*range(12)]
    assert read(path, target="Costs").panel.values.tolist() == [*range(100, 109)]
    assert "several tables" in refusal(path)


def test_a_second_header_with_no_blank_line(read):
    rows = "".join(f"2020-0{month},{{0}}\n" for month in range(1, 7))
    assert read(f"Month,A\n{rows.format(1)}Month,B\n{rows.format(2)}", target="B").panel.values.sum() == 12


def test_tables_side_by_side(read):
    text = "Month,Sales,,Day,Visits\n2020-01,1,,2021-01-01,7\n2020-02,2,,2021-01-02,8\n,,,2021-01-03,9\n"
    assert [read(text, target=name).panel.values.tolist() for name in ("Sales", "Visits")] == [
        [1, 2],
        [7, 8, 9],
    ]


def test_days_counted_from_a_start_date(read, points):
    text = "# Start date: 20240228\n# End date: 20240301\nNth day,Users\n0000,5\n0001,6\n0002,7\n"
    assert points(read(text)) == {"2024-02-28": 5, "2024-02-29": 6, "2024-03-01": 7}


@pytest.mark.parametrize("flag", ["", "Flags"])
@pytest.mark.parametrize("gap", ["", "\n"])
def test_flags_between_periods_and_a_legend(read, flag, gap):
    text = f"Geo,2019,{flag},2020,{flag},2021,{flag}\nAT,1,,2,e,3,p\nBE,4,b,:,,6,\n{gap}"
    panel = read(text + "Special value\n:,not available\ne,estimated\np,provisional\nb,break\n").panel
    assert (panel.names, np.nan_to_num(panel.values).tolist()) == (["AT", "BE"], [1, 2, 3, 4, 0, 6])


@pytest.mark.parametrize("pattern", ["", "**/*.parquet"])
def test_a_partitioned_folder(tmp_path, read, pattern):
    times = pd.date_range("2019-11", periods=4, freq="MS")
    table = pd.DataFrame(
        {"shop": np.repeat(["007", "a/b c"], 4), "date": np.tile(times, 2), "sold": range(8)}
    )
    table.assign(year=table.date.dt.year).to_parquet(tmp_path, partition_cols=["shop", "year"], index=False)
    (tmp_path / "_SUCCESS").touch()
    panel = read(tmp_path / pattern, id="shop").panel
    assert (panel.names, panel.values.tolist()) == (["007", "a/b c"], [*range(8)])
