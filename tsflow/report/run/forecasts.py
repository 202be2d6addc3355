"""The run report's forecasts and backtests. Each block serves every series of the page."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from tsflow.core.arrays import Bools
from tsflow.report import text
from tsflow.report.blocks import Block, Bullets, Chart, Mark, Numbers, PerSeries, SeriesColumns, TableBlock
from tsflow.report.holding import COMMAND
from tsflow.report.reading import SeriesRows
from tsflow.report.run.lines import SeriesLines, fan, levels, line_of, quantiles
from tsflow.report.run.selection import Selection

MOST_TABLE_ROWS = 62  # two months of days; nobody reads more on a page
MOST_SEPARATE_FOLDS = 30  # more cutoff lines would hide the data


def forecast_blocks(lines: SeriesLines) -> Iterator[Block]:
    selection, data = lines.selection, lines.data
    if not selection.horizon:
        return
    fits = selection.by_model("fits.parquet", selection.every, selection.every, "cutoff", "status")
    ends = data["time"][data.offsets[1:] - 1]
    is_live = selection.forecasts[selection.model].lengths > 0
    for index, (model, rows) in enumerate(selection.forecasts.items()):
        when, failed = {"model": index}, fits[model].where("status", "failed")
        on_all_data = failed.take(failed["cutoff"] >= ends[failed.series])
        yield _remark(on_all_data.lengths > 0, "This fit failed, so a naive forecast stands in.", when)
        lacking = is_live & (rows.lengths == 0)
        yield from _why_absent(selection, model, lacking, f"{model} has no forecast of it.", when)
        yield forecast_chart(lines, model, when=when)
        if len(rows):
            yield _forecast_table(lines, rows, when)


def forecast_chart(lines: SeriesLines, model: str, **block: Any) -> Chart:
    selection, data, ahead = lines.selection, lines.data, lines.ahead[model]
    colour, horizon = selection.colour(model), selection.horizon
    marks = fan(ahead, model, colour)
    if len(ahead):
        last, first = data.offsets[1:] - 1, np.minimum(ahead.offsets[:-1], len(ahead) - 1)
        x = PerSeries.where(ahead.lengths > 0, data["time"][last], ahead["time"][first])
        y = PerSeries.where(ahead.lengths > 0, data["value"][last], ahead["forecast"][first])
        marks.append(Mark("link", x, y, colour=colour, width=1.2, dashed=True))
    for other, rows in lines.ahead.items():
        if other != model and len(rows):
            marks.append(line_of(rows, "forecast", other, selection.colour(other), hidden=True))
    points = np.maximum(np.minimum(6 * horizon, lines.most_actuals // 2), max(60, 2 * horizon))
    note = "A long forecast is drawn by its highs and lows." * (len(ahead) < len(selection.forecasts[model]))
    return lines.over_actuals(marks, points, note, title=f"Forecast of {model}", size="tall", **block)


def forecast_columns(rows: SeriesRows, like: PerSeries) -> SeriesColumns:
    """The forecast, with every interval and quantile that the rows have."""
    of = rows.per_series
    return {
        "Forecast": Numbers(of("forecast"), like),
        **{f"{one}% interval": Numbers(of(f"lo_{one}"), like, of(f"hi_{one}")) for one in levels(rows)},
        **{name: Numbers(of(column), like) for column, name in quantiles(rows).items()},
    }


def _forecast_table(lines: SeriesLines, every: SeriesRows, when: dict[str, int]) -> TableBlock:
    selection = lines.selection
    rows = every.first(np.minimum(MOST_TABLE_ROWS, lines.most_ahead))
    columns: SeriesColumns = {text.time_axis(selection.unit): rows.labels("time", selection.unit)}
    columns |= forecast_columns(rows, rows.typical("forecast"))
    if "p_above" in rows.columns:
        heading = f"Chance above {selection.run.config['forecast']['threshold']:,.10g}"
        columns[heading] = rows.numbers(100 * rows["p_above"], 100.0, unit="%")
    note = "Only the first periods; forecast.parquet has them all." * (len(rows) < len(every))
    return TableBlock.by_series(columns, selection.opening, first_rows=4, note=note, when=when)


def backtest_blocks(lines: SeriesLines) -> Iterator[Block]:
    selection = lines.selection
    for index, (model, rows) in enumerate(lines.tested.items() if selection.is_tested else ()):
        when = {"model": index}
        yield from _why_absent(selection, model, rows.lengths == 0, "No fold has tested this series.", when)
        yield backtest_chart(lines, model, when=when)


def backtest_chart(lines: SeriesLines, model: str, **block: Any) -> Chart:
    selection, rows = lines.selection, lines.tested[model]
    folds, validation = rows.grouped(rows["cutoff"])[0], selection.run.config["validation"]
    separate = folds.lengths.max() <= MOST_SEPARATE_FOLDS and len(folds) < len(rows)
    step, horizon = validation["step"], validation["horizon"]
    where = ", the dotted line before it" if separate else ""
    note = text.sentences(
        f"Each forecast was made with nothing after its cutoff{where}.",
        "Where folds overlap, the latest is drawn." * (step < horizon and len(selection.info["folds"]) > 1),
    )
    tested = selection.backtests[model].lengths // horizon * step  # about the periods that the folds span
    return lines.over_actuals(
        fan(_with_breaks(rows) if separate else rows, model, selection.colour(model), lines.backtest_levels),
        np.maximum(tested * 3 // 2 + horizon, 48),
        note,
        title=f"Backtests of {model}",
        cutoffs=folds.per_series("cutoff") if separate else (),
        **block,
    )


def _why_absent(
    selection: Selection, model: str, absent: Bools, why: str, when: dict[str, int]
) -> Iterator[Block]:
    is_held = np.isin(selection.every, selection.compared) | (model == selection.model)
    yield _remark(is_held & absent, why, when)
    yield _remark(~is_held, f"Of this series the page has only {selection.model}. “{COMMAND}” has all.", when)


def _remark(applies: Bools, sentence: str, when: dict[str, int]) -> Bullets:
    return Bullets.where(applies, sentence, warning=True, when=when)


def _with_breaks(rows: SeriesRows) -> SeriesRows:
    """With an empty row between two folds, so that no line joins them."""
    at = np.flatnonzero((rows["cutoff"][1:] != rows["cutoff"][:-1]) & (np.diff(rows.series) == 0)) + 1
    columns = {
        name: np.insert(values, at, np.nan if values.dtype.kind == "f" else values[at])
        for name, values in rows.columns.items()
    }
    return replace(rows, series=np.insert(rows.series, at, rows.series[at]), columns=columns)
