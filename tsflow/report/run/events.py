"""The run report's account of what each event did."""

from collections.abc import Iterator

import numpy as np

from tsflow.report import text
from tsflow.report.blocks import Block, Chart, Headline, Mark, Numbers, Section, SeriesColumns, TableBlock
from tsflow.report.common import line
from tsflow.report.reading import Columns, SeriesRows
from tsflow.report.run.selection import Selection
from tsflow.report.thinning import extremes

MOST_CHARTED_EVENTS = 4  # of one series: those with the largest effects
TREATMENTS = {"measure": "left as it is", "mask": "masked", "pulse": "a pulse", "step": "a step"}


def _largest_first(selection: Selection) -> SeriesRows:
    rows = selection.rows("impact.csv")
    return rows.sorted_by(-np.abs(rows["effect"]))


def event_headlines(selection: Selection) -> Iterator[Headline]:
    """The two largest, where one series leaves no doubt what they describe."""
    rows = _largest_first(selection)
    for row in range(min(len(rows), 2) if selection.holding.total == 1 else 0):
        values = [rows[key][row] for key in ("effect", "effect_lo", "effect_hi")]
        detail = "{} (95%: {} to {})".format(*(text.number(one, 3, np.abs(values).max()) for one in values))
        yield Headline(f"Effect of {rows['event'][row]}", text.percent(rows["percent"][row], True), detail)


def events_section(selection: Selection) -> Section:
    if not len(sums := _largest_first(selection)):
        return Section("Events", [])
    periods = selection.rows("impact.parquet")
    blocks: list[Block] = [_effects(selection, sums, periods)]
    for series in selection.holding.in_full.tolist():
        own = periods.of(series)
        for event in sums.of(series).get("event", [])[:MOST_CHARTED_EVENTS]:
            rows = {name: values[own["event"] == event] for name, values in own.items()}
            blocks += _charts(selection, series, event, rows)
    note = text.sentences(
        "“Expected” is the forecast of a model that was chosen and fitted only on data before the event.",
        text.cut_note(MOST_CHARTED_EVENTS, sums.lengths.max(), "events by effect have charts"),
    )
    return Section("Events", [*blocks, selection.holding.brief_note("the events' charts")], note)


def _effects(selection: Selection, sums: SeriesRows, periods: SeriesRows) -> TableBlock:
    """With the periods that each sum covers, which stop with the data even if the event goes on."""
    by_name = sums.grouped(sums["event"])[1]
    backwards = periods.sorted_by(-np.arange(len(periods)))
    first, last = (
        text.time_labels(rows.grouped(rows["event"])[0]["time"][by_name], selection.unit)
        for rows in (periods, backwards)
    )
    treated = {event["name"]: TREATMENTS[event["treat"]] for event in selection.info["events"]}
    of, like = sums.per_series, sums.typical("effect", 10)
    columns: SeriesColumns = {
        "Event": of("event"),
        "Change": Numbers(of("percent"), 100.0, signed=True, unit="%"),
        "Effect": Numbers(of("effect"), like, signed=True),
        "95% interval": Numbers(of("effect_lo"), like, of("effect_hi")),
        "Beyond chance": of(np.where((sums["effect_lo"] > 0) | (sums["effect_hi"] < 0), "yes", "no")),
        "Actual": Numbers(of("actual"), like),
        "Expected": Numbers(of("expected"), like),
        "Measured over": of(np.where(first == last, first, first + " to " + last)),
        "In the models": of(np.array([treated[event] for event in sums["event"]], object)),
    }
    return TableBlock.by_series(columns, selection.opening, title="Summed effects", names_series=True)


def _charts(selection: Selection, series: int, event: str, rows: Columns) -> Iterator[Chart]:
    data, model = selection.data.of(series), rows["model"][0]
    first, stop = np.searchsorted(data["time"], rows["time"][[0, -1]]) + np.array([0, 1])
    around = np.s_[max(first - max(2 * (stop - first), 24), 0) : stop + max((stop - first) // 2, 6)]
    shown = extremes(rows["effect"], selection.points // 2)
    rows, colour = {name: values[shown] for name, values in rows.items()}, selection.colour(model)
    times, dotted = rows["time"], shown.size < 40
    low, high = rows["actual"] - rows["effect_hi"], rows["actual"] - rows["effect_lo"]
    common: dict = {"x_name": text.time_axis(selection.unit), "wide": False, "when": {"series": series}}
    marks = [
        Mark("band", times, low, "95% interval", colour, high, opacity=0.18),
        line(data["time"][around], data["value"][around], selection.points, "Actual"),
        Mark("line", times, rows["expected"], f"Expected, by {model}", colour, width=2.2),
    ]
    yield Chart(title=f"{event}: actual and expected", y_name=selection.target, marks=marks, **common)
    marks = [
        Mark("band", times, rows["effect_lo"], "95% interval", colour, rows["effect_hi"], opacity=0.18),
        Mark("line", times, rows["effect"], "Effect", colour, dotted=dotted),
    ]
    yield Chart(
        title=f"{event}: effect by period", y_name="Actual less expected", marks=marks, levels=[0], **common
    )
