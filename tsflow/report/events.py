"""The run report's account of what each event did."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from tsflow.report import text
from tsflow.report.blocks import Block, Cell, Chart, Figure, Mark, Section, Table
from tsflow.report.common import line
from tsflow.report.reading import Columns, as_numpy, select
from tsflow.report.sample import Row, Sample
from tsflow.report.thinning import extremes

MOST_CHARTED_EVENTS = 4
MOST_ROWS = 200
TREATMENTS = {
    "mask": "masked in training and scoring",
    "pulse": "a pulse regressor",
    "step": "a step regressor",
}


def event_figures(sample: Sample) -> list[Figure]:
    """For the head of the report, where one series leaves no doubt what they describe."""
    figures = []
    for row in sample.optional_rows("impact.csv")[:2] if len(sample.sizes) == 1 else ():
        like = max(abs(row["effect_lo"]), abs(row["effect_hi"]))
        effect, low, high = (text.number(row[key], 3, like) for key in ("effect", "effect_lo", "effect_hi"))
        change = text.percent(row["percent"], signed=True)
        figures.append(Figure(f"Effect of {row['event']}", change, f"{effect} (95%: {low} to {high})"))
    return figures


def events_section(sample: Sample) -> Section:
    if not (sample.run.path / "impact.csv").is_file():
        return Section("Events", [])
    events = {event["name"]: event for event in sample.info["events"]}
    blocks: list[Block] = [_effects(sample, sample.run.table("impact.csv"), events)]
    charted = list(events)[:MOST_CHARTED_EVENTS]
    periods = select(sample.run.path / "impact.parquet", series=sample.series, event=charted)
    for (series, event), rows in periods.items():
        blocks += _charts(sample, series, event, rows)
    note = "“Expected” is the forecast of a model that was chosen and fitted only on data before the event."
    return Section("Events", blocks, note)


def _effects(sample: Sample, table: pa.Table, events: dict[str, Row]) -> Table:
    many, names = len(sample.sizes) > 1, as_numpy(table["series"])
    sampled = np.flatnonzero([name in sample.reasons for name in names])[:MOST_ROWS]
    rows = []
    for index in sampled.tolist():
        (row,) = table.slice(index, 1).to_pylist()
        event, like = events[row["event"]], max(abs(row["effect_lo"]), abs(row["effect_hi"]))
        low, high = (text.number(row[key], 3, like) for key in ("effect_lo", "effect_hi"))
        is_clear = row["effect_lo"] > 0 or row["effect_hi"] < 0
        treated = f", {TREATMENTS[event['treat']]}" if event["treat"] in TREATMENTS else ""
        cells: list[str | Cell] = [
            f"{row['event']} ({event['start']} to {event['end']}{treated})",
            *([row["series"]] if many else []),
            Cell(text.percent(row["percent"], signed=True), strong=is_clear),
            Cell(text.number(row["effect"], 3, like), strong=is_clear),
            f"{low} to {high}",
            *(text.number(row[key], 3, like) for key in ("actual", "expected")),
        ]
        rows.append(cells)
    rest = " The other series are in impact.csv." if sampled.size < names.size else ""
    return Table(
        title="Effect, summed over the event",
        columns=[
            "Event",
            *(["Series"] if many else []),
            "Change",
            "Effect",
            "95% interval",
            "Actual",
            "Expected",
        ],
        rows=rows,
        text_columns=range(1 + many),
        note=f"An effect in bold has an interval that excludes zero.{rest}",
    )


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
