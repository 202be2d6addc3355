"""What each report says, from its blocks: no browser is needed."""

import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from runner_support import AIR, MANY, OWN_INTERVALS, faulty, panel, seasonal, series
from statsmodels.stats.diagnostic import acorr_ljungbox

import tsflow
from tsflow.report import text
from tsflow.report.blocks import Bullets, Chart, values_of
from tsflow.report.comparison import comparison_page
from tsflow.report.explore import explore_page
from tsflow.report.page import render
from tsflow.report.plot import forecast_figure
from tsflow.report.reading import read_rows
from tsflow.report.run import run_page
from tsflow.report.thinning import recent_in_full
from tsflow.report.writing import write_report

QUICK = ["naive", "seasonal_naive", "drift"]


@pytest.fixture
def explore(tmp_path):
    return lambda data, **config: tsflow.explore(
        config, data, tmp_path / "explored", cache=tmp_path, report=False
    )


def written(page):
    assert len(render(page)) < 10e6
    return page


def blocks(page, title):
    found = [block for section in page.sections for block in section.blocks]
    return [block for block in found if title in block.title]


def cells(table):
    rows = [[getattr(cell, "text", cell) for cell in row] for row in table.rows]
    return pd.DataFrame(rows, columns=table.columns)


def mark(chart, name, series=0):
    found = next(mark for mark in chart.marks if mark.name == name)
    return replace(found, **{key: values_of(getattr(found, key), series) for key in ("x", "y", "upper")})


def remarks(page, series):
    found = [block for block in blocks(page, "") if isinstance(block, Bullets)]
    return " ".join(
        item for block in found for item in values_of(block.items, page.pickers[0].choices.index(series))
    )


def test_a_run_opens_with_the_answer_and_shows_the_runs_own_numbers(run):
    airline = {"type": "arima", "order": [0, 1, 1], "seasonal_order": [0, 1, 1], "transforms": ["log"]}
    done = run(
        dataset=AIR,
        models={"seasonal_naive": None, "airline": airline},
        validation={"scheme": "holdout"},
        forecast=OWN_INTERVALS,
    )

    page = written(run_page(done))

    assert page.answer.startswith("airline wins")
    assert [figure.value for figure in page.headlines[:3]] == ["airline", "71% better than", "Cannot tell"]
    fan = blocks(page, "Forecast of")[0]
    assert mark(fan, "airline").y[0] == pytest.approx(450.42, rel=1e-3)
    assert mark(fan, "95% interval").upper[-1] == pytest.approx(560.7, rel=5e-3)
    assert cells(blocks(page, "By accuracy")[0])["MAPE (%)"].tolist() == ["2.90", "9.99"]
    assert cells(blocks(page, "Coefficients")[0]).iloc[0].tolist()[:2] == ["ma1", "-0.4018"]
    charts = [block for block in blocks(page, "") if isinstance(block, Chart)]
    assert len({one.colour for chart in charts for one in chart.marks if one.name == "airline"}) == 1


def test_a_report_needs_only_the_run_directory_and_no_heavy_library(run, tmp_path):
    moved = shutil.move(run(dataset=AIR, models=QUICK).path, tmp_path / "moved")
    shutil.rmtree(tmp_path / "cache")
    code = (
        "import sys, tsflow; tsflow.write_report(sys.argv[1], sys.argv[1] + '/report.html');"
        "print(*{'plotly', 'scipy.stats', 'statsmodels', 'numba'} & set(sys.modules))"
    )

    result = subprocess.run([sys.executable, "-c", code, moved], capture_output=True, text=True, check=True)

    assert result.stdout.strip() == ""
    assert "seasonal_naive wins" in (moved / "report.html").read_text(encoding="utf-8")


def test_past_its_limit_a_page_holds_the_largest_the_worst_and_those_asked_for(run, monkeypatch):
    data = panel(60)
    data["y"] *= np.repeat(np.geomspace(1000, 1, 60), 48)
    data.loc[data.index[-48 * 2 - 3], "y"] /= 50
    done = run(data, dataset=MANY, models=QUICK, rank_by="mape", forecast=OWN_INTERVALS)
    monkeypatch.setattr("tsflow.report.holding.MOST_SERIES", 10)
    monkeypatch.setattr("tsflow.report.run.attention.MOST_FLAGGED", 2)

    page = written(run_page(done, ["s41"]))

    picker, scores = page.pickers[0], done.scores.query("model == @done.winner").set_index("series")
    assert len(picker.choices) == 10 and picker.choices[picker.chosen] == "s41"
    assert {"s0", scores["mape"].idxmax()} <= set(picker.choices)
    assert "holds 10 of the 60 series" in page.sections[1].blocks[0].note
    own = done.forecast.query("model == @done.winner and series == 's41'")["forecast"]
    chart = blocks(page, f"Forecast of {done.winner}")[0]
    np.testing.assert_array_equal(mark(chart, done.winner, picker.chosen).y, own)
    with pytest.raises(tsflow.InputError, match="Did you mean 's41'"):
        run_page(done, ["S41"])


def test_only_the_wanted_rows_are_read_from_a_file_of_many_row_groups(run):
    done = run(panel(5), dataset=MANY, models=QUICK, forecast=OWN_INTERVALS)
    table = done.backtest
    table.to_parquet(done.path / "backtest.parquet", row_group_size=25)

    rows = read_rows(
        done, "backtest.parquet", ["s4", "s1", "s2"], {"drift": np.arange(2), "naive": np.array([2])}
    )

    wanted = [("s4", "drift"), ("s1", "drift"), ("s2", "naive")]
    for place, (name, model) in enumerate(wanted):
        own = table[(table["series"] == name) & (table["model"] == model)]
        np.testing.assert_array_equal(rows.of(place)["forecast"], own["forecast"])
        assert set(rows.of(place)["model"]) == {["drift", "naive"].index(model)}


def test_a_report_that_is_too_large_draws_fewer_points(run, monkeypatch):
    done = run(series(seasonal(4000), freq="D"), models=["naive"], forecast=OWN_INTERVALS)
    monkeypatch.setattr("tsflow.report.holding.MOST_VALUES", 5000)
    write_report(done, done.path / "report.html")
    whole = (done.path / "report.html").stat().st_size
    monkeypatch.setattr("tsflow.report.page.MOST_BYTES", whole)

    write_report(done, done.path / "report.html")

    assert (done.path / "report.html").stat().st_size < whole
    assert "only highs and lows" in (done.path / "report.html").read_text(encoding="utf-8")


def test_a_report_replaces_only_a_report(run, tmp_path):
    done = run(dataset=AIR, models=["naive"])
    for name, content in {"sales.csv": "date,y", "index.html": "<!doctype html><p>Mine"}.items():
        (tmp_path / name).write_text(content)
        with pytest.raises(tsflow.InputError, match="not a tsflow report"):
            tsflow.compare(done, done, html=tmp_path / name)
        assert (tmp_path / name).read_text() == content

    write_report(done, tmp_path / "mine.html")
    tsflow.compare(done, done, html=tmp_path / "mine.html")

    assert "identical" in (tmp_path / "mine.html").read_text(encoding="utf-8")


def test_a_run_of_the_first_format_gets_a_report():
    page = written(run_page(tsflow.load_run(Path(__file__).parents[1] / "rundir/format-1")))

    assert page.answer.startswith("airline wins")
    assert cells(blocks(page, "Summed effects")[0])["Measured over"].tolist() == ["1960-01 to 1960-12"]


def test_the_figure_for_notebooks_draws_one_series_forecast(run):
    done = run(panel(3), dataset=MANY, models=QUICK)

    figure = forecast_figure(done, "s1")

    traces = {trace.name: trace for trace in figure.data}
    own = done.forecast.query("model == @done.info['forecast_model'] and series == 's1'")
    np.testing.assert_array_equal(traces[done.info["forecast_model"]].y, own["forecast"])
    np.testing.assert_array_equal(traces["95% interval"].y, own["hi_95"])
    np.testing.assert_array_equal(traces["Actual"].y, done.data.query("series == 's1'")["value"])


@given(st.lists(st.text("ab", max_size=8).map(lambda core: "x" * 40 + core + "y" * 40), unique=True))
def test_different_names_never_look_the_same(names):
    short = text.short_names(names)

    assert len(set(short)) == len(names) and all(len(name) < 40 for name in short)


def test_a_large_grid_keeps_the_baseline_and_plots_score_against_its_parameter(run):
    models = {"average": {"type": "moving_average", "grid": {"window": list(range(1, 61))}}, "naive": None}
    done = run(series(seasonal(100)), models=models, forecast=OWN_INTERVALS)

    page = written(run_page(done))

    assert len(page.pickers[1].choices) == 8 and "naive" in page.pickers[1].choices
    assert len(blocks(page, "By accuracy")[0].rows) == 61
    (line,) = blocks(page, "score against window")[0].marks
    scores = done.leaderboard.set_index("model")["mape"]
    assert line.y == pytest.approx([scores[f"average(window={window:g})"] for window in line.x])


def test_without_a_forecast_on_plain_steps_with_test_folds(run):
    data = pd.DataFrame({"t": np.arange(1, 81), "y": seasonal(80)})
    validation = {"horizon": 4, "step": 2, "folds": 6, "test_folds": 2}
    done = run(data, dataset={"time": "t"}, models=["naive", "drift"], validation=validation, forecast=False)

    page = written(run_page(done))

    assert "Forecast" not in [section.title for section in page.sections]
    assert "On the test folds" in [figure.label for figure in page.headlines]
    backtests = blocks(page, "Backtests of")[0]
    assert (backtests.x_name, "overlap" in backtests.note) == ("Step", True)
    assert blocks(page, "Error by fold")[0].spans[0].label == "test"


def test_failed_fits_are_shown_as_failed(run):
    page = written(run_page(run(**faulty("raise") | {"forecast": OWN_INTERVALS})))

    board = cells(blocks(page, "By accuracy")[0]).set_index("Model")
    assert board.loc["faulty", "#"] == text.BLANK and int(board.loc["faulty", "Failed fits"]) > 0
    assert "This fit failed" in remarks(page, "s3")
    assert "This fit failed" not in remarks(page, "s4")
    assert page.warnings


def test_volatility_and_quantiles(run):
    done = run(
        dataset={"example": "sp500", "derive": "log_return", "start": "2016"},
        models=["garch"],
        validation={"horizon": 1, "folds": 100, "refit": False},
        forecast={"quantiles": [0.05]},
    )

    page = written(run_page(done))

    sigma = mark(blocks(page, "Volatility of")[0], "Predicted standard deviation")
    np.testing.assert_array_equal(sigma.y, done.backtest["sigma"])
    breached = (done.backtest["actual"] < done.backtest["q_0.05"]).mean()
    assert cells(blocks(page, "The 5% quantile")[0])["Breached"][0] == f"{breached:.2%}"


def test_a_hierarchy_has_scores_by_level_and_opens_on_its_total(run):
    done = run(dataset={"example": "tourism"}, hierarchy={"levels": [["state"]]}, models=QUICK)

    page = written(run_page(done))

    assert len(blocks(page, "by level")[0].columns) == 4
    assert page.pickers[0].choices[0].lower().startswith("total")


def test_an_event_is_measured_in_the_head_and_marked_on_the_charts(run):
    y = seasonal(120)
    y[96:102] *= 0.5
    done = run(
        series(y), models=QUICK, events={"strike": {"start": "2008-01", "end": "2008-06", "treat": "mask"}}
    )

    page = written(run_page(done))

    assert page.headlines[-1].value == f"{done.impact['percent'][0]:+.1f}%"
    (span,) = blocks(page, "Forecast of")[0].spans
    assert (span.label, str(span.start)[:7], str(span.end)[:7]) == ("strike (masked)", "2008-01", "2008-06")
    band = mark(blocks(page, "actual and expected")[0], "95% interval")
    assert (band.y > y[96:102]).all()


@pytest.mark.parametrize(
    "y", [[3.0] * 30, [0.0] * 30, [1, 5, 2, 8, 3, 9, 4], [1, 2, np.nan, 4] * 9, seasonal(40) * 1e-20]
)
def test_awkward_series_get_both_reports(y, run, explore):
    assert written(run_page(run(series(y), models=QUICK))).answer
    explored = explore(series(y), transforms=["difference"])
    assert blocks(written(explore_page(explored)), "y")


def test_the_seasonal_plot_starts_each_line_with_january(explore):
    y = np.tile(np.roll(np.arange(12.0), -4), 6) + np.random.default_rng(0).normal(0, 0.01, 72)
    explored = explore(series(y, "2001-05-01"))

    first, second, *_ = blocks(written(explore_page(explored)), "Seasonal plot")[0].marks

    assert second.x[0] == "Jan" and second.y.round().tolist() == list(range(12))
    assert np.isnan(first.y[:4]).all()


def test_a_sweep_names_its_best_run_only_if_the_scores_compare(run):
    alike = run(dataset=AIR, models=["drift"], sweep={"transforms": [[], ["deseasonalize"]]})
    unlike = run(dataset=AIR, models=QUICK, sweep={"validation.horizon": [6, 12]})

    ranked, unranked = (written(comparison_page(tsflow.compare(sweep))) for sweep in (alike, unlike))

    assert ranked.answer.startswith("drift in run #2 (transforms = [deseasonalize]) is best")
    assert unranked.answer.startswith("No run is best")
    chart = blocks(unranked, "Score against validation.horizon")[0]
    assert mark(chart, "naive").y == unlike.leaderboard.query("model == 'naive'")["mape"].tolist()
    assert "easier test" in chart.note


def test_a_sweep_shows_a_tie_an_unranked_run_and_bias_for_what_they_are(run):
    failing = faulty("raise")
    sweep = {"models.faulty.on": [failing["models"]["faulty"]["on"], -1.0, -2.0]}
    failing["models"].pop("naive")
    with pytest.raises(tsflow.TsflowError):
        run(**failing, sweep=sweep, cache="faulty")
    biased = run(
        dataset=AIR, models=["drift"], rank_by="bias", sweep={"seed": [1, 2], "transforms": [[], ["log"]]}
    )

    tied = written(comparison_page(tsflow.compare(biased.path.with_name("run0"))))
    chart = blocks(comparison_page(tsflow.compare(biased)), "Score against seed")[0]

    assert tied.answer.startswith("No run is best: #2, #3 tie")
    ranks = cells(blocks(tied, "Each run's best")[0])["Rank"].tolist()
    assert ranks == ["1, tied", "1, tied", "not ranked: too many fits failed"]
    assert mark(chart, "drift").y == [min(biased.leaderboard["bias"], key=abs)] * 2


def test_totals_scenarios_drivers_and_a_partial_plan_show_the_runs_own_numbers(run):
    data = panel(3, 54).assign(promo=np.random.default_rng(0).integers(0, 2, 162))
    data["y"] += 30 * data["promo"]
    data["plan"] = data["y"].where(data["date"] > "2003-08")
    data.loc[data["date"] >= "2004", "y"] = np.nan
    done = run(
        data,
        dataset=MANY | {"regressors": ["promo"]},
        models={"regression": None, "plan": {"type": "given", "column": "plan"}},
        forecast={"horizon": 6, "totals": "quarter", "model": "regression"},
        scenarios={"none": {"set": {"promo": 0}}},
    )

    page = written(run_page(done, ["s1"]))

    def shown(title, column):
        return cells(blocks(page, title)[0])[column].astype(float).tolist()

    totals, scenarios, drivers = (
        one.query("series == 's1'") for one in (done.totals, done.scenarios, done.drivers)
    )
    assert shown("Totals of", "Forecast") == pytest.approx(totals["forecast"].tolist(), abs=0.05)
    assert shown("Summed over", "Change") == pytest.approx([scenarios["change"].sum()], abs=0.05)
    bars = mark(blocks(page, "Effects")[0], "promo", page.pickers[0].chosen)
    np.testing.assert_allclose(bars.y, drivers.query("driver == 'promo'")["effect"])
    assert cells(blocks(page, "On the 12 points that plan covers")[0])["Model"][0] == "plan"


def test_the_drivers_chart_keeps_the_two_turns_of_a_repeated_hour_apart(run):
    times = pd.date_range("2024-10-20", periods=180, freq="h", tz="Europe/Berlin")
    data = pd.DataFrame({"time": times, "x": np.random.default_rng(0).normal(size=180)})
    data["y"] = (100 + 5 * data["x"])[:168]
    done = run(data, dataset={"target": "y", "regressors": ["x"]}, models=["regression"])

    chart = blocks(run_page(done), "Forecast and baseline")[0]

    assert done.forecast["time"].duplicated().sum() == 1
    np.testing.assert_allclose(mark(chart, "Forecast").y, done.forecast["forecast"])


def test_the_head_gives_one_reason_for_a_forecast_that_is_not_the_winners(run):
    data = series(seasonal(48), plan=seasonal(48))
    models = {"naive": None, "plan": {"type": "given", "column": "plan"}}

    named = run_page(run(dataset=AIR, models=QUICK, forecast={"model": "naive"})).detail
    unnamed = run_page(run(data, dataset={"target": "y"}, models=models)).detail

    assert named.count("forecast.model names it") == 1
    assert "plan lacks values" in unnamed and "forecast.model" not in unnamed


def test_the_largest_of_many_events_leads_and_spans_lie_on_month_ends(run):
    y = seasonal(120)
    y[108] *= 2
    events = {f"e{month}": {"start": f"2008-{month:02}", "end": f"2008-{month:02}"} for month in range(1, 7)}
    events["zenith"] = {"start": "2009-01", "end": "2009-01"}

    page = written(run_page(run(series(y, freq="ME"), models=["seasonal_naive"], events=events)))

    assert "Effect of zenith" in [one.label for one in page.headlines] and blocks(page, "zenith: actual")
    assert str(blocks(page, "Forecast of")[0].spans[-1].start)[:10] == "2009-01-31"


def test_hourly_anomalies_keep_their_time_even_at_midnight(explore):
    y = np.random.default_rng(0).normal(100, 1, 240)
    y[120] += 50

    page = written(explore_page(explore(series(y, freq="h"), explore={"anomaly_score": 6})))

    (section,) = (one for one in page.sections if one.title == "Anomalies")
    assert cells(section.blocks[-1])["Time"].tolist() == ["2000-01-06 00:00"]


def test_an_event_without_any_effect_leaves_only_the_baseline(run):
    page = written(
        run_page(
            run(
                dataset=AIR,
                models=["regression"],
                events={"old": {"start": "1950", "end": "1950", "treat": "pulse"}},
            )
        )
    )

    assert blocks(page, "Forecast and baseline") and not blocks(page, "Effects")


def test_residuals_of_a_log_model_are_tested_on_its_own_scale(run):
    airline = {"type": "arima", "order": [0, 1, 1], "seasonal_order": [0, 1, 1], "transforms": ["log"]}
    done = run(dataset=AIR, models={"airline": airline}, validation={"scheme": "holdout"})

    fitted = done.fitted.dropna()
    logs = np.log1p(fitted["residual"] / fitted["fitted"])
    p = acorr_ljungbox(logs, [24], model_df=2)["lb_pvalue"].iloc[0]
    assert p > 0.2 and f"{p:.2g})" in " ".join(blocks(run_page(done), "airline, fitted up to")[0].items)


def test_an_update_shows_what_moved_and_how_the_last_forecast_did(run, tmp_path):
    data = panel(4)
    before = run(data[data["date"] < "2003-10"], dataset=MANY, models=QUICK)
    data.loc[data.index[-3:], "y"] += 80
    updated = tsflow.update(before, data, tmp_path / "updated", tmp_path / "cache", jobs=1, report=False)

    page = written(run_page(updated, ["s3"]))

    own, series = updated.changes.query("series == 's3'"), page.pickers[0].chosen
    assert "Leaderboard" not in [section.title for section in page.sections]
    assert cells(blocks(page, "errors of the last forecast")[0])["Series"][0] == "s3"
    np.testing.assert_array_equal(mark(blocks(page, "What moved")[0], "Before", series).y, own["before"])
    np.testing.assert_array_equal(mark(blocks(page, "How the last")[0], "Actual", series).y, data["y"][-3:])
    assert blocks(written(comparison_page(tsflow.compare(before, updated))), "against #1")


def test_new_and_ended_series_are_flagged_and_a_lone_short_one_is_untested(run):
    data = panel(6).drop(index=[*range(20, 48), *range(48, 93)])

    page = written(run_page(run(data, dataset=MANY, models=QUICK)))
    untested = written(run_page(run(series([3, 5, 4]), models=["naive", "mean"])))

    assert cells(blocks(page, "1 ended series")[0]).iloc[0].tolist() == ["s0", "2000-01", "2001-08"]
    assert "gets no forecast" in remarks(page, "s0") and "is untested" in remarks(page, "s1")
    assert "untested" in untested.answer and blocks(untested, "Forecast of") and not untested.headlines


def test_a_sweep_over_data_sets_opens_with_its_summary(run):
    sweep = run(dataset=AIR, models=QUICK, sweep={"dataset.end": [1956, 1958, 1960]}, forecast=False)

    page = written(comparison_page(tsflow.compare(sweep)))

    table = cells(page.sections[0].blocks[0])
    assert page.answer.startswith(f"{sweep.summary['model'][0]} has the best mean rank over 3 data sets")
    assert table["Skill"].tolist() == [f"{skill:z.1%}" for skill in sweep.summary["skill"]]


@given(st.integers(1, 50_000), st.integers(0, 100))
def test_thinning_keeps_the_extremes_the_end_and_long_gaps(size, seed):
    values = np.random.default_rng(seed).standard_cauchy(size)
    values[size // 4 : size // 3] = np.nan

    rows = recent_in_full(values, 400)

    assert rows.size <= 404 and (np.diff(rows) > 0).all()
    assert {0, np.nanargmin(values), np.nanargmax(values), *range(max(size - 200, 0), size)} <= set(rows)
    assert np.isnan(values[rows]).any() == np.isnan(values).any()
