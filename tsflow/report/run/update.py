"""An updated run's report: what moved since the run before it, and how that run's forecast did."""

from collections.abc import Iterator

from tsflow.report import text
from tsflow.report.blocks import INK, MUTED, Block, Headline, Section, SeriesColumns, TableBlock
from tsflow.report.run.lines import SeriesLines, fan, line_of
from tsflow.report.run.selection import Selection

MOST_CHANGES = 5  # listed for one series; the chart has the rest


def update_headlines(selection: Selection) -> Iterator[Headline]:
    update = selection.info.get("update") or {}
    if (changes := update.get("changes")) and changes["percent"] is not None:
        moved = f"in sum; its points by {text.percent(changes['moved_percent'])} up or down"
        yield Headline("The forecast moved", text.percent(changes["percent"], signed=True), moved)
    if not (last := update.get("last_forecast")):
        return
    scores, metric = last["scores"], last["rank_by"]
    if scores.get(metric) is not None:
        promised = f"the backtest promised {text.metric_value(metric, scores.get(f'backtest_{metric}'))}"
        yield Headline(
            f"Last forecast's {text.metric_name(metric)}", text.metric_value(metric, scores[metric]), promised
        )
    for name in [name for name in scores if name.startswith("coverage_")][:1]:
        arrived = f"of the {text.count(last['points'], 'actual')} that arrived"
        label = f"Its {name.removeprefix('coverage_')}% interval held"
        yield Headline(label, text.percent(scores[name], digits=0), arrived)


def changes_section(lines: SeriesLines) -> Section:
    selection, blocks = lines.selection, list[Block]()
    colour = selection.colour(selection.model)
    if len(last := lines.thinned(selection.rows("last_forecast.parquet"))):
        marks = [*fan(last, "Last forecast", colour), line_of(last, "actual", "Actual", INK)]
        blocks.append(lines.alone("How the last forecast did", last, marks, wide=False))
    if len(every := selection.rows("changes.csv")):
        rows = lines.thinned(every)
        marks = [
            line_of(rows, "before", "Before", MUTED, dashed=True),
            line_of(rows, "forecast", "Now", colour),
        ]
        blocks.append(lines.alone("What moved", rows, marks, wide=False))
        largest = every.sorted_by(-abs(every["change"]))
        largest, like = largest.first(MOST_CHANGES), every.typical("forecast")
        columns: SeriesColumns = {
            text.time_axis(selection.unit): largest.labels("time", selection.unit),
            "Before": largest.numbers("before", like),
            "Now": largest.numbers("forecast", like),
            "Change": largest.numbers("change", like, signed=True),
        }
        note = "changes.csv has every period." * (len(largest) < len(every))
        blocks.append(
            TableBlock.by_series(columns, selection.opening, title="The largest changes", note=note)
        )
    return Section("Changes", blocks, f"Since the run {selection.info['update']['of']}." if blocks else "")
