"""The run report's account of what each event did."""

from collections.abc import Iterator

import numpy as np

from tsflow.report import text
from tsflow.report.blocks import Block, Cell, Chart, Headline, Mark, Section, TableBlock
from tsflow.report.common import line
from tsflow.report.reading import Columns, select
from tsflow.report.sample import Row, Sample
from tsflow.report.thinning import extremes

MOST_CHARTED_EVENTS = 4
MOST_ROWS = 200
TREATMENTS = {"measure": "left as it is", "mask": "masked", "pulse": "a pulse", "step": "a step"}


def event_figures(sample: Sample) -> list[Headline]:
    """For the head of the report, where one series leaves no doubt what they describe."""
    figures = []
    for row in sample.optional_rows("impact.csv")[:2] if len(sample.sizes) == 1 else ():
        detail = "{effect} (95%: {effect_lo} to {effect_hi})".format_map(_numbers(row))
        figures.append(
            Headline(f"Effect of {row['event']}", text.percent(row["percent"], signed=True), detail)
        )
    return figures


def events_section(sample: Sample) -> Section:
    if not (sample.run.path / "impact.csv").is_file():
        return Section("Events", [])
    events = {event["name"]: event for event in sample.info["events"]}
    blocks: list[Block] = list(_effects(sample, events))
    charted = list(events)[:MOST_CHARTED_EVENTS]
    periods = select(sample.run.path / "impact.parquet", series=sample.series, event=charted)
    for (series, event), rows in periods.items():
        blocks += _charts(sample, series, event, rows)
    note = "“Expected” is the forecast of a model that was chosen and fitted only on data before the event."
    return Section("Events", blocks, note)


def _effects(sample: Sample, events: dict[str, Row]) -> Iterator[TableBlock]:
    for index, (series, found) in enumerate(sample.rows_by_series("impact.csv").items()):
        rows = []
        for row in found[:MOST_ROWS]:
            event, numbers = events[row["event"]], _numbers(row)
            is_clear = row["effect_lo"] > 0 or row["effect_hi"] < 0
            cells: list[str | Cell] = [
                row["event"],
                Cell(text.percent(row["percent"], signed=True), strong=is_clear),
                Cell(numbers["effect"], strong=is_clear),
                f"{numbers['effect_lo']} to {numbers['effect_hi']}",
                numbers["actual"],
                numbers["expected"],
                " to ".join(dict.fromkeys((event["start"], event["end"]))),
                TREATMENTS[event["treat"]],
            ]
            rows.append(cells)
        yield TableBlock(
            title=f"Effect{sample.of_series(series)}, summed over the event",
            columns=[
                "Event",
                "Change",
                "Effect",
                "95% interval",
                "Actual",
                "Expected",
                "When",
                "In the models",
            ],
            rows=rows,
            text_columns=(0, 6, 7),
            note="An effect in bold has an interval that excludes zero."
            if rows
            else "This series has too little data before or during the event.",
            when={"series": index},
        )


def _numbers(row: Row) -> dict[str, str]:
    like = max(abs(row["effect_lo"]), abs(row["effect_hi"]))
    return {
        key: text.number(row[key], 3, like)
        for key in ("effect", "effect_lo", "effect_hi", "actual", "expected")
    }


def _charts(sample: Sample, series: str, event: str, rows: Columns) -> Iterator[Chart]:
    data, model = sample.data[series], rows["model"][0]
    first, stop = np.searchsorted(data["time"], rows["time"][[0, -1]]) + np.array([0, 1])
    around = np.s_[max(first - max(2 * (stop - first), 24), 0) : stop + max((stop - first) // 2, 6)]
    shown = extremes(rows["effect"], sample.points // 2)
    rows, colour = {name: values[shown] for name, values in rows.items()}, sample.colour(model)
    times, when = rows["time"], {"series": sample.series.index(series)}
    low, high = rows["actual"] - rows["effect_hi"], rows["actual"] - rows["effect_lo"]
    yield Chart(
        title=f"{event}{sample.of_series(series)}: actual and expected",
        x_name=text.time_axis(times),
        y_name=sample.target,
        marks=[
            Mark("band", times, low, "95% interval", colour, upper=high, opacity=0.18),
            line(data["time"][around], data["value"][around], sample.points, "Actual"),
            Mark("line", times, rows["expected"], f"Expected, by {model}", colour, width=2.2),
        ],
        wide=False,
        when=when,
    )
    yield Chart(
        title=f"{event}{sample.of_series(series)}: effect by period",
        x_name=text.time_axis(times),
        y_name="Actual less expected",
        marks=[
            Mark(
                "band",
                times,
                rows["effect_lo"],
                "95% interval",
                colour,
                upper=rows["effect_hi"],
                opacity=0.18,
            ),
            Mark("line", times, rows["effect"], "Effect", colour, dotted=times.size < 40),
        ],
        levels=[0],
        wide=False,
        when=when,
    )
