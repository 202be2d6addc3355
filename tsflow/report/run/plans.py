"""The run report's blocks for planners: totals, scenarios and drivers."""

from collections.abc import Iterator

import numpy as np

from tsflow.report import text
from tsflow.report.blocks import MUTED, PALETTE, Block, Mark, Section, SeriesColumns, TableBlock
from tsflow.report.reading import SeriesRows
from tsflow.report.run.forecasts import forecast_columns
from tsflow.report.run.lines import SeriesLines, fan, line_of
from tsflow.rundir.changes import point_keys

MOST_TOTALS = 80  # rows of one series: a year of weeks, months and quarters
MOST_LINES = len(PALETTE) - 1  # scenarios or drivers with a colour of their own


def plan_sections(lines: SeriesLines) -> list[Section]:
    model = lines.selection.model
    return [
        Section("Totals", list(_totals(lines, "totals.csv"))),
        Section(
            "Scenarios",
            list(_scenarios(lines)),
            f"Each forecasts again from the same fit of {model}, with other future values of the regressors.",
        ),
        Section(
            "Drivers",
            list(_drivers(lines)),
            f"These effects are what {model} learned from the past. They are not proof of cause.",
        ),
    ]


def _totals(lines: SeriesLines, file: str) -> Iterator[Block]:
    selection = lines.selection
    if not len(every := selection.rows(file)):
        return
    # Where they do not all fit, the long periods matter most.
    length = (every["end"] - every["start"]).astype(np.int64)
    longest = every.with_column("row", np.arange(len(every))).sorted_by(-length)
    rows = every.take(np.sort(longest.first(np.minimum(MOST_TOTALS, lines.most_ahead // 3))["row"]))
    like, is_plain = rows.typical("forecast"), "scenario" not in rows.columns
    columns: SeriesColumns = {} if is_plain else {"Scenario": rows.per_series("scenario")}
    columns |= {
        "Period": rows.per_series(np.where(rows["period"] == "all", "whole horizon", rows["period"])),
        "From": rows.labels("start", selection.unit),
        "To": rows.labels("end", selection.unit),
    }
    if under_way := bool(np.nan_to_num(rows["actual"]).any()):
        columns["Actual so far"] = rows.numbers("actual", like)
    columns |= forecast_columns(rows, like)
    if "change" in rows.columns:
        columns["Change"] = rows.numbers("change", like, signed=True)
    note = text.sentences(
        "A period under way includes its actuals." * under_way,
        "The ranges are those of the sums, which adding up the periods' own ranges would not give.",
        f"Some of the shortest periods may be left out; {file} has them all." * (len(rows) < len(every)),
    )
    title = f"Totals of {selection.model}" if is_plain else "Totals under each scenario"
    yield TableBlock.by_series(columns, selection.opening, title=title, names_series=True, note=note)


def _scenarios(lines: SeriesLines) -> Iterator[Block]:
    selection = lines.selection
    if not len(rows := selection.rows("scenarios.parquet")):
        return
    names, own = list(dict.fromkeys(rows["scenario"])), selection.colour(selection.model)
    plain = lines.thinned(selection.forecasts[selection.model])
    marks = fan(plain, "Plain forecast", own) + [
        line_of(lines.thinned(rows.where("scenario", name)), "forecast", name, colour, dashed=True, width=2.4)
        for name, colour in zip(names, (colour for colour in PALETTE if colour != own), strict=False)
    ]
    note = text.cut_note(min(len(names), MOST_LINES), len(names), "scenarios", "the table")
    yield lines.alone("Scenarios", plain, marks, note=note)
    sums, groups = rows.grouped(rows["scenario"])
    forecast, change = (np.bincount(groups, rows[column]) for column in ("forecast", "change"))
    like, base = sums.with_column("sum", forecast).typical("sum"), np.abs(forecast - change)
    columns: SeriesColumns = {
        "Scenario": sums.per_series("scenario"),
        "Forecast": sums.numbers(forecast, like),
        "Change": sums.numbers(change, like, signed=True),
        "In %": sums.numbers(100 * change / np.where(base, base, np.nan), 100.0, signed=True, unit="%"),
    }
    yield TableBlock.by_series(columns, selection.opening, title="Summed over the horizon")
    yield from _totals(lines, "scenario_totals.csv")


def _drivers(lines: SeriesLines) -> Iterator[Block]:
    selection = lines.selection
    if not len(rows := selection.rows("drivers.parquet")):
        return
    drivers = _summed_effects(rows)
    shares = drivers["size"] / drivers.sums(drivers["size"])[drivers.series]
    yield from _driver_charts(lines, rows, list(dict.fromkeys(drivers["driver"][np.argsort(-shares)])))
    if not len(drivers):
        return
    drivers = drivers.sorted_by(-drivers["size"])
    like = drivers.typical("effect")
    columns: SeriesColumns = {
        "Driver": drivers.per_series("driver"),
        "Summed over the horizon": drivers.numbers("sum", like, signed=True),
        "Largest effect": drivers.numbers("effect", like, signed=True),
        "When": drivers.labels("time", selection.unit),
    }
    yield TableBlock.by_series(columns, selection.opening, first_rows=6)


def _summed_effects(rows: SeriesRows) -> SeriesRows:
    """For each series and driver, its row of largest effect, with the `sum` of all and of their `size`."""
    rows = rows.take((rows["driver"] != "baseline") & (rows["effect"] != 0))
    rows = rows.sorted_by(-np.abs(rows["effect"]))
    largest, groups = rows.grouped(rows["driver"])
    largest = largest.with_column("sum", np.bincount(groups, rows["effect"]))
    return largest.with_column("size", np.bincount(groups, np.abs(rows["effect"])))


def _driver_charts(lines: SeriesLines, rows: SeriesRows, names: list[str]) -> Iterator[Block]:
    """`names` are the drivers with an effect, the strongest first."""
    selection, drivers = lines.selection, rows.grouped(rows["driver"])[1]
    # By point and not by time, or both turns of a repeated hour would be added up.
    rows = rows.sorted_by(drivers)
    periods, period = rows.grouped(point_keys(rows["time"], selection.unit, np.sort(drivers)))
    is_baseline = rows["driver"] == "baseline"
    parts = {name: rows["driver"] == name for name in names[:MOST_LINES]}
    if len(names) > MOST_LINES:
        parts["All others"] = ~is_baseline & ~np.any(list(parts.values()), axis=0)
    counted = {f"effect of {name}": is_own for name, is_own in parts.items()}
    for column, is_counted in ({"forecast": True, "baseline": is_baseline} | counted).items():
        periods = periods.with_column(column, np.bincount(period, rows["effect"] * is_counted))
    periods = selection.holding.coarse(lines.thinned(periods))
    marks = [
        line_of(periods, "forecast", "Forecast", selection.colour(selection.model)),
        line_of(periods, "baseline", "With every driver at its usual value", MUTED, dashed=True),
    ]
    yield lines.alone("Forecast and baseline", periods, marks, wide=False)
    bars = [
        Mark("bars", periods.per_series("time"), periods.per_series(f"effect of {name}"), name, colour)
        for name, colour in zip(parts, (*PALETTE[1:], MUTED), strict=False)
    ]
    if bars:
        yield lines.alone("Effects", periods, bars, y_name="Effect", stacked=True, levels=[0], wide=False)
