import numpy as np
import pandas as pd
import pytest
from runner_support import AIR, MANY, panel

import tsflow

SCRIPT = "</script>"
MARKUP = '<b>x</b><img src=x onerror="alert(1)"> %{y} &amp; <!--'
TARGET = "<i>y</i>"
TOWN = "St. Gallen, the shops to the north of the station, district "
TABLES = ("forecast", "backtest", "scores")


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    """One of each kind, with markup wherever a user's text goes."""
    root = tmp_path_factory.mktemp("reports")
    data = panel(3, 72).replace({"id": {"s1": SCRIPT, "s2": MARKUP}}).rename(columns={"y": TARGET})
    data[TARGET] *= np.repeat([3, 2, 1], 72)
    data.loc[30, TARGET] += 200
    data[MARKUP] = np.random.default_rng(0).normal(size=len(data))
    dataset = MANY | {"target": TARGET}
    config = {
        "name": MARKUP,
        "dataset": dataset,
        "models": {MARKUP: {"type": "seasonal_naive"}, "drift": None},
        "events": {"<b>fair</b>": {"start": "2004-03", "end": "2004-06"}},
        "forecast": {"model": MARKUP},
    }
    sweep = {"dataset": AIR, "models": config["models"], "sweep": {"transforms": [[], ["log"]]}}
    explored = {"dataset": dataset | {"past_regressors": [MARKUP]}, "transforms": ["log"]}
    tsflow.run(config, data, root / "run", root / "cache", jobs=1)
    tsflow.explore(explored, data, root / "explore", cache=root / "cache")
    runs = tsflow.run(sweep, None, root / "sweep", root / "cache", jobs=1).runs
    tsflow.compare(root / "run", runs[0], html=root / "compare.html")
    return {kind: root / kind / "report.html" for kind in ("run", "explore", "sweep")} | {
        "compare": root / "compare.html"
    }


def shown(page, section):
    return page.locator(f"#{section} .chart-block:visible").first


def trace_names(block):
    block.locator(".main-svg").first.wait_for()
    return block.locator(".chart").evaluate("chart => chart.data.map(trace => trace.name)")


@pytest.mark.parametrize("kind", ["run", "explore", "sweep", "compare"])
def test_each_report_draws_every_chart_on_a_phone_in_the_dark(kind, reports, visit):
    page = visit(reports[kind], 375, color_scheme="dark")

    for chart in page.locator(".chart:visible").all():
        chart.locator(".trace").first.wait_for(state="attached")
        assert chart.locator(".xtitle").text_content() and chart.locator(".ytitle").text_content()
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(20, 24, 30)"
    assert page.locator("img, b").count() == 0


def test_the_pickers_change_the_charts(reports, visit):
    page = visit(reports["run"])
    forecast = tsflow.load_run(reports["run"].parent).forecast.set_index(["model", "series"]).sort_index()

    page.select_option("[data-picker=series]", label=SCRIPT)
    page.select_option("[data-picker=model]", label="drift")

    block = shown(page, "forecast")
    assert block.locator("h3").inner_text() == f"Forecast of drift for {SCRIPT}"
    assert "drift" in trace_names(block)
    drawn = block.locator(".chart").evaluate("chart => chart.data.find(trace => trace.name === 'drift').y")
    assert drawn == pytest.approx(forecast.loc["drift", SCRIPT]["forecast"].tolist(), rel=1e-5)
    assert page.locator("#forecast .chart:visible").count() == 1


def test_users_text_stays_text_in_charts(reports, visit):
    page = visit(reports["run"])
    chart = shown(page, "forecast").locator(".chart")
    chart.scroll_into_view_if_needed()
    box = chart.locator(".nsewdrag").bounding_box()

    page.mouse.move(box["x"] + 0.93 * box["width"], box["y"] + box["height"] / 2)

    assert MARKUP[:20] in chart.locator(".hoverlayer .legend").text_content()
    assert chart.locator(".ytitle").text_content() == TARGET
    assert chart.locator(".annotation-text").text_content() == "<b>fair</b>"
    assert page.locator("h1").inner_text() == MARKUP
    assert page.locator(".index a").all_text_contents() == ["s0", SCRIPT, MARKUP]


def test_exploring_by_stage_method_legend_and_zoom(reports, visit):
    page = visit(reports["explore"])
    assert "Anomaly" in trace_names(shown(page, "over-time"))

    page.select_option("[data-picker=stage]", label="After log")
    page.select_option("[data-picker=method]", label="Multiplicative")
    block = shown(page, "over-time")
    block.get_by_role("button", name="Cubic trend").click()
    chart = block.locator(".chart")
    chart.evaluate("chart => chart.scrollIntoView({block: 'center'})")
    whole = chart.evaluate("chart => chart.layout.xaxis.range")
    box = chart.locator(".nsewdrag").bounding_box()
    page.mouse.move(box["x"] + 200, box["y"] + 100)
    page.mouse.down()
    page.mouse.move(box["x"] + 500, box["y"] + 100, steps=4)
    page.mouse.up()

    assert block.locator("h3").inner_text() == "s0 after log"
    assert "Cubic trend" in trace_names(block)
    page.wait_for_function(
        "([chart, whole]) => chart.layout.xaxis.range[0] > whole[0]", arg=[chart.element_handle(), whole]
    )
    remainder = page.locator("#decomposition .chart:visible").last
    assert remainder.locator(".ytitle").text_content() == "Factor"


def test_printing_draws_every_chart_on_white_at_the_width_of_a_page(reports, visit):
    page = visit(reports["run"], color_scheme="dark")

    page.evaluate("dispatchEvent(new Event('beforeprint'))")

    layouts = page.locator(".chart:visible").evaluate_all("charts => charts.map(chart => chart.layout)")
    assert {layout["paper_bgcolor"] for layout in layouts} == {"#ffffff"}
    assert max(layout["width"] for layout in layouts) <= 680


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    """Quarters of 40 series with long names that differ at the end, and a leaderboard of many columns."""
    root, data = tmp_path_factory.mktemp("stores"), panel(40, 24)
    number = data.pop("id").str[1:].astype(int)
    data["date"] = np.tile(pd.date_range("2018-01-01", periods=24, freq="QS"), 40)
    data["town"], data["shop"] = TOWN + (number % 2).astype(str), (number // 2).astype(str)
    data["y"] *= 1e4 * (100 - number)
    config = {
        "dataset": {"id": ["town", "shop"], "time": "date", "target": "y"},
        "models": {"St. Mean": {"type": "mean"}, "drift": None},
        "metrics": ["wape", "bias", "pinball", "crps", "msis"],
        "forecast": {"model": "drift", "quantiles": [0.9], "levels": [50, 80, 95]},
    }
    return tsflow.run(config, data, root / "run", root / "cache", jobs=1)


def table(block):
    rows = block.locator("tr").evaluate_all("rows => rows.map(row => [...row.cells].map(c => c.textContent))")
    return pd.DataFrame(rows[1:], columns=rows[0])


def numbers(column):
    return column.str.replace(",", "").astype(float).tolist()


def test_any_series_is_found_by_its_ids_and_shows_its_own_numbers(stores, visit):
    page, name = visit(stores.path / "report.html"), f"{TOWN}1/17"

    page.get_by_role("searchbox").fill("gallen 1 17")
    assert page.locator(".index tbody tr:visible").count() == 2
    page.get_by_role("searchbox").fill(name.upper())
    page.keyboard.press("Enter")
    page.reload()
    page.locator(f"#forecast h3:visible:has-text('{name}')").wait_for()

    own = {key: getattr(stores, key).query(f"series == {name!r} and model == 'drift'") for key in TABLES}
    ahead = table(page.locator("#forecast .table-block:visible"))
    assert ahead["Time"].tolist() == ["2024 Q1", "2024 Q2", "2024 Q3", "2024 Q4"]
    assert numbers(ahead["Forecast"]) == own["forecast"]["forecast"].round().tolist()
    assert numbers(ahead["90% quantile"]) == own["forecast"]["q_0.9"].round().tolist()
    errors = table(page.locator("#backtests .table-block:visible")).set_index("Model")
    assert numbers(errors["MAPE (%)"][["drift"]]) == pytest.approx(own["scores"]["mape"].tolist(), rel=0.01)
    backtests = shown(page, "backtests")
    assert "drift" in trace_names(backtests)
    drawn = backtests.locator(".chart").evaluate("c => Object.fromEntries(c.data.map(t => [t.name, t.y]))")
    assert drawn["Actual"] == pytest.approx(stores.data.query("series == @name")["value"].tolist(), rel=1e-4)
    assert [y for y in drawn["drift"] if y] == pytest.approx(own["backtest"]["forecast"].tolist(), rel=1e-4)
    options = page.locator("[data-picker=series] option").all_text_contents()
    assert len(set(options)) == 40 and max(map(len, options)) <= 36


def test_the_worst_series_leads_the_page_and_the_sorted_table(stores, visit):
    page = visit(stores.path / "report.html")
    worst = stores.scores.query("model == 'drift'").set_index("series")["mae"].idxmax()

    page.locator(".index").get_by_role("button", name="MAE").click()

    assert page.locator("#needs-attention a").first.inner_text() == worst
    assert page.locator(".index a").first.inner_text() == worst
    errors = numbers(table(page.locator(".index"))["MAE"])
    assert errors == sorted(errors, reverse=True) and len(errors) == 40
    assert page.locator(".answer").inner_text() == stores.info["verdict_sentences"][0]
    assert "forecast.model" in page.locator(".detail").inner_text()


def test_the_strongest_anomaly_opens_even_in_a_series_that_was_not_diagnosed(tmp_path, visit):
    data = panel(30)
    data["y"] *= np.repeat(np.geomspace(100, 1, 30), 48)
    data.loc[22 * 48 + 30, "y"] *= 3
    config = {"dataset": MANY, "explore": {"max_series": 2}}
    page = visit(tsflow.explore(config, data, tmp_path / "run", cache=tmp_path, jobs=1).path / "report.html")

    page.locator("#strongest-anomalies a").first.click()

    assert shown(page, "over-time").locator("h3").inner_text() == "s22"
    assert table(page.locator("#anomalies .table-block:visible"))["Time"][0] == "2002-07"
    assert "Bartlett" in page.locator("#what-to-try .table-block:visible").inner_text()


def test_no_table_is_cut_off_in_print(stores, visit):
    page = visit(stores.path / "report.html", 688)  # A4 less its margins

    page.emulate_media(media="print")

    assert len(table(page.locator("#leaderboard .table-block").first).columns) > 17
    edges = page.locator("table:visible").evaluate_all("all => all.map(t => t.getBoundingClientRect().right)")
    assert max(edges) <= 688
