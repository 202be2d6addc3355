"""The lines that tell the user what a reading found."""

import numpy as np

from tsflow.core.errors import listing
from tsflow.core.panel import Panel
from tsflow.data.options import DatasetOptions
from tsflow.data.reading_log import ReadingLog, counted
from tsflow.data.sources.source import TableSource
from tsflow.data.tables.columns import Columns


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

    time = (
        " + ".join(filter(None, (titles(columns.time), "the header" * (columns.headers == "times"))))
        or "the row number"
    )
    target = counted(len(columns.values), "column") if columns.headers else titles(columns.values)
    parts = [
        f"time {time}" + f" ({options.date_format})" * (options.date_format not in (None, "year first")),
        f"target {f'{options.derive} of ' * bool(options.derive)}{target}"
        + " (decimal comma)" * (options.decimal == ","),
        f"{len(panel):,} series" + f" by {titles(columns.ids or [])}" * bool(columns.ids),
    ]
    for part, names in (
        ("regressors", panel.regressor_names),
        ("past regressors", panel.past_names),
        ("static", panel.static),
    ):
        sized = [
            f"{name} ({len(panel.categories[name])} kinds)" if name in panel.categories else name
            for name in names
        ]
        parts += [f"{part} {listing(sized)}"] * bool(names)
    if panel.mask is not None:
        parts.append(f"{int(panel.mask.sum()):,} masked by {titles(columns.mask)}")
    calendar, gaps = panel.calendar, int(np.isnan(panel.values).sum())
    periods = ", ".join(f"{period:g}" for period in calendar.periods)
    absent = {
        "zero": "; a period with no row is 0",
        "skip": "; times with no row are skipped",
        "closed": "; hours that never have a row are skipped",
    }
    span = [
        f"{calendar.label(0)} to {calendar.label(-1)} by {calendar.frequency}",
        counted(panel.values.size - gaps, "value"),
        f"{gaps:,} to interpolate" if interpolation else counted(gaps, "gap") if gaps else "no gaps",
        f"seasonal period{'s' * (len(calendar.periods) > 1)} {periods}" if periods else "no seasonal period",
    ]
    return [
        f"{source.label}: {', '.join([log.facts[0], *source.facts, *log.facts[1:]])}",
        "; ".join(parts),
        "; ".join(span) + absent.get(str(options.absent), ""),
        *log.notes,
    ]
