"""The search for anomalies in every series, as a step that workers share."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from tsflow.core.panel import Panel
from tsflow.engine.step import Divisible, Result, Step, Tables, Task, digest
from tsflow.exploration.anomalies import find_anomalies
from tsflow.exploration.clock import at_rows, clock_rows
from tsflow.exploration.seasonality import expected_periods

SERIES_SECONDS, POINT_SECONDS = 2e-4, 2e-6  # measured, to cut the work into tasks of about a second
Seasons = Mapping[str, tuple[float, ...]]  # found in the series that were diagnosed, by name


def anomaly_step(panel: Panel, seasons: Seasons, threshold: float, inputs: str) -> Step:
    """Its one table has `series, time, value, expected, score`. `inputs` is a digest of the data and code."""

    def cut(pieces: int) -> Iterator[Task]:
        for series in np.array_split(np.arange(len(panel)), min(pieces, len(panel))):
            yield partial(_search, panel.take(series), seasons, threshold)

    parts = {
        "the data or the code": inputs,
        "its options": digest(seasons, threshold, panel.calendar.periods, panel.calendar.timezone),
    }
    seconds = SERIES_SECONDS * len(panel) + POINT_SECONDS * panel.values.size
    return Step(
        "anomalies", "explore", None, parts, Divisible(cut, _merge), seconds, len(panel), ("neighbours",)
    )


def _search(panel: Panel, seasons: Seasons, threshold: float, careful: bool) -> Result:
    expected, times, found = expected_periods(panel.calendar), panel.calendar.times[panel.positions], []
    for series, name in enumerate(panel.names):
        start, stop = panel.offsets[series : series + 2]
        rows = clock_rows(panel[series], times[start:stop], panel.calendar)
        periods = tuple(sorted({*expected, *seasons.get(name, ())}))
        odd = find_anomalies(at_rows(panel[series], rows), periods, threshold)
        found.append((np.full(odd.rows.size, series), start + rows[odd.rows], odd.expected, odd.score))
    numbers, rows, usual, score = map(np.concatenate, zip(*found, strict=True))
    columns = {"time": times[rows], "value": panel.values[rows], "expected": usual, "score": score}
    names = pa.array(panel.names, pa.string()).take(numbers)
    return Result({"anomalies": pa.table({"series": names, **columns})}, done=len(panel))


def _merge(shares: Sequence[Tables]) -> Tables:
    return {"anomalies": pa.concat_tables(share["anomalies"] for share in shares)}
