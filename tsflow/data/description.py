"""The lines that tell the user what a reading found."""

import numpy as np

from tsflow.core.errors import listing
from tsflow.core.panel import Panel
from tsflow.data.options import DatasetOptions
from tsflow.data.reading_log import ReadingLog, counted
from tsflow.data.sources.source import TableSource
from tsflow.data.tables.columns import Columns

_ABSENT = {
    "zero": "; a period with no row is 0",
    "skip": "; times with no row are skipped",
    "closed": "; hours that never have a row are skipped",
}


def describe(
    source: TableSource,
    columns: Columns,
    options: DatasetOptions,
    panel: Panel,
    log: ReadingLog,
    interpolation: str | None,
) -> list[str]:
    def titles(positions: list[int]) -> str:
        return " + ".join(map(source.title, positions))

    time = titles(columns.time)
    if columns.headers == "times":
        time = f"{time} + the header" if time else "the header"
    target = counted(len(columns.values), "column") if columns.headers else titles(columns.values)
    parts = [
        f"time {time or 'the row number'}"
        + ("" if options.date_format in (None, "year first") else f" ({options.date_format})"),
        (f"target {options.derive} of {target}" if options.derive else f"target {target}")
        + (" (decimal comma)" if options.decimal == "," else ""),
        f"{len(panel):,} series" + (f" by {titles(columns.ids)}" if columns.ids else ""),
    ]
    kinds = {name: f"{name} ({len(labels)} kinds)" for name, labels in panel.categories.items()}
    drivers = {
        "regressors": panel.regressor_names,
        "past regressors": panel.past_names,
        "static": panel.static,
    }
    for part, names in drivers.items():
        if names:
            parts.append(f"{part} {listing([kinds.get(name, name) for name in names])}")
    if panel.mask is not None:
        parts.append(f"{int(panel.mask.sum()):,} masked by {titles(columns.mask)}")
    return [
        f"{source.label}: {', '.join([log.facts[0], *source.facts, *log.facts[1:]])}",
        "; ".join(parts),
        _span(panel, interpolation) + _ABSENT.get(str(options.absent), ""),
        *log.notes,
    ]


def _span(panel: Panel, interpolation: str | None) -> str:
    calendar, gaps = panel.calendar, int(np.isnan(panel.values).sum())
    periods = ", ".join(f"{period:g}" for period in calendar.periods)
    facts = [
        f"{calendar.label(0)} to {calendar.label(-1)} by {calendar.frequency}",
        counted(panel.values.size - gaps, "value"),
        f"{gaps:,} to interpolate" if interpolation else counted(gaps, "gap") if gaps else "no gaps",
        f"seasonal period{'s' * (len(calendar.periods) > 1)} {periods}" if periods else "no seasonal period",
    ]
    return "; ".join(facts)
