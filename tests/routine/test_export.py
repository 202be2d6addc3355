"""Workbooks are read back with openpyxl, which shares no code with their writer."""

from datetime import datetime
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from runner_support import seasonal, series

import tsflow
from tsflow.routine import export

FORMAT_1 = Path(__file__).parents[1] / "rundir/format-1"
SHOPS = [("007", "N/E"), ("=1+1", "S"), ("'=x", "S")]


@pytest.fixture
def shops(run):
    data = pd.concat(series(seasonal(40, i), shop=shop, area=area) for i, (shop, area) in enumerate(SHOPS))
    config = {"dataset": {"id": ["shop", "area"]}, "models": ["naive", "drift"], "forecast": {"horizon": 4}}
    return lambda **more: run(data, **config | more)


def rows(sheet):
    return list(sheet.iter_rows(values_only=True))


@pytest.mark.parametrize("is_format_1", [False, True])
def test_a_workbook_has_ids_as_text_real_dates_and_the_runs_numbers(shops, cli, is_format_1):
    run = shops()
    if is_format_1:
        (run.path / "series.parquet").unlink(missing_ok=True)
    assert cli("export", run.path, "-o", "plan.xlsx").status == 0
    book = openpyxl.load_workbook("plan.xlsx")
    header, *body = rows(sheet := book.worksheets[0])
    assert book.sheetnames == ["Forecast", "Leaderboard", "Notes"]
    assert header == ("shop", "area", "time", "forecast", "lo_80", "hi_80", "lo_95", "hi_95")
    assert {row[:2] for row in body} == set(SHOPS)
    assert {cell.data_type for cell in sheet["A"]} == {"s"}
    assert (body[0][2], sheet["C2"].number_format, sheet.freeze_panes) == (
        datetime(2003, 5, 1),
        "yyyy-mm-dd",
        "D2",
    )
    np.testing.assert_allclose([row[3] for row in body], run.table("forecast.csv")["forecast"], rtol=1e-14)
    assert str(run.path.parent) not in str(rows(book["Notes"]))


def test_wide_has_a_row_a_series_and_a_column_a_period(shops, cli):
    run = shops()
    expected = run.forecast.query("model == @run.info['forecast_model'] and series == '007/N/E'")
    for name in ("plan.xlsx", "plan.csv"):
        assert cli("export", run.path, "-o", name, "--wide").status == 0
    header, *body = rows(openpyxl.load_workbook("plan.xlsx").worksheets[0])
    assert header == ("shop", "area", *expected["time"])
    assert next(row[2:] for row in body if row[0] == "007") == pytest.approx(expected["forecast"].tolist())
    table = pd.read_csv("plan.csv", dtype={"shop": str}).set_index(["shop", "area"])
    assert table.columns.tolist() == ["2003-05-01", "2003-06-01", "2003-07-01", "2003-08-01"]
    assert set(table.index) == {("007", "N/E"), ("'=1+1", "S"), ("''=x", "S")}


def test_aggregates_are_named_total(shops, tmp_path):
    path = tsflow.export(shops(hierarchy={"levels": [["area"]]}), tmp_path / "plan.csv", wide=True)
    table = pd.read_csv(path, dtype={"shop": str})
    assert table.query("shop == 'Total'")["area"].tolist() == ["Total", "N/E", "S"]


def test_a_repeated_hour_keeps_both_columns(run, tmp_path):
    times = pd.date_range("2024-10-20", periods=168, freq="h", tz="Europe/Berlin")
    hours = pd.DataFrame({"time": times, "y": np.arange(168.0)})
    past = run(hours, dataset={"periods": []}, models=["drift"], forecast={"horizon": 5})
    header, values = rows(openpyxl.load_workbook(tsflow.export(past, tmp_path / "a.xlsx", wide=True)).active)
    assert [time.hour for time in header[1:]] == [0, 1, 2, 2, 3]
    assert sorted(values[1:]) == pytest.approx([168, 169, 170, 171, 172])


def test_a_released_run_and_dates_that_excel_lacks(run, cli):
    assert cli("export", FORMAT_1, "-o", "air.xlsx").status == 0
    assert rows(openpyxl.load_workbook("air.xlsx").active)[1][0] == datetime(1961, 1, 1)
    old = run(dataset={"example": "sunspots", "end": "1850"}, models=["naive"])
    assert rows(openpyxl.load_workbook(tsflow.export(old, "old.xlsx")).active)[1][0] == "1851-01-01"


def test_nothing_is_overwritten_unasked_and_data_and_runs_never_are(run, cli):
    series(seasonal(40)).to_csv("sales.csv", index=False)
    past = run(dataset={"path": "sales.csv"}, models=["naive"])
    Path("plan.csv").write_text("mine")
    assert "--force" in cli("export", past.path, "-o", "plan.csv").err
    assert Path("plan.csv").read_text() == "mine"
    assert cli("export", past.path, "-o", "plan.csv", "--force").status == 0
    for kept in (Path("sales.csv"), past.path / "forecast.csv"):
        before = kept.read_bytes()
        assert cli("export", past.path, "-o", kept, "--force").status == 2
        assert kept.read_bytes() == before
    assert cli("export", past.path, "-o", "plan.xls").status == 2


def test_too_many_rows_are_refused_with_the_ways_out(shops, cli, monkeypatch):
    monkeypatch.setattr(export, "MOST_ROWS", 11)
    path = shops().path
    refused = cli("export", path, "-o", "plan.xlsx")
    assert (refused.status, Path("plan.xlsx").exists()) == (2, False)
    assert "12 rows" in refused.err and "--wide" in refused.err
    assert cli("export", path, "-o", "plan.xlsx", "--wide").status == 0


def test_totals_and_scenarios_follow_the_forecast_and_a_scenarios_file_is_found_from_anywhere(cli):
    x = np.random.default_rng(0).normal(size=66)
    Path("project").mkdir()
    data = series(np.where(np.arange(66) < 60, 50 + 10 * x + np.sin(np.arange(66) ** 2) / 10, np.nan), x=x)
    data.to_csv("project/sales.csv", index=False)
    data[["date"]][60:].assign(x=2.0).to_csv("project/b.csv", index=False)
    Path("project/a.yaml").write_text(
        "dataset: {path: sales.csv, target: y, regressors: x}\nmodels: [regression]\n"
        "forecast: {totals: quarter}\nscenarios: {b: {future: b.csv}}"
    )
    assert cli("run", "project/a.yaml", "--no-report").status == 0
    assert tsflow.load_run("latest").config["scenarios"]["b"]["future"] == "../../project/b.csv"
    assert cli("update", "latest", "--no-report").status == 0
    book = openpyxl.load_workbook(tsflow.export("latest", "plan.xlsx", wide=True))
    assert book.sheetnames == ["Forecast", "Totals", "Scenarios", "Scenario totals", "Notes"]
    assert rows(book["Totals"])[1][:3] == ("quarter", datetime(2005, 1, 1), datetime(2005, 3, 31))
    assert rows(book["Scenarios"])[1] == ("b", "y", *[pytest.approx(70, abs=0.2)] * 6)
