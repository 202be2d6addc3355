"""The work on each series as one step that workers share: its anomalies and, for some, its diagnosis."""

import json
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from tsflow.config.explore import ExploreOptions
from tsflow.core.arrays import Bools, Floats, Ints
from tsflow.core.panel import Panel
from tsflow.engine.step import Divisible, Result, Step, Tables, Task, digest
from tsflow.exploration.anomalies import find_anomalies
from tsflow.exploration.clock import SKIPPED, at_rows, clock_rows
from tsflow.exploration.diagnosis import Diagnosis, diagnose
from tsflow.exploration.seasonality import expected_periods
from tsflow.pipeline.publishing import nullable

# Measured, to cut the work into even tasks.
SERIES_SECONDS, POINT_SECONDS, DIAGNOSIS_COST = 1.5e-4, 1e-6, 50
KERNELS = ("kpss", "neighbours", "seasons", "spread", "stl")
PARTS = ("trend", "season", "remainder", "adjusted")


def exploration_step(
    panel: Panel, transformed: Floats | None, diagnosed: Bools, options: ExploreOptions, inputs: str
) -> Step:
    """Its tables: `anomalies`, `decomposition`, and `records` with each diagnosis as JSON.

    `inputs` is a digest of the data and the code.
    """
    costs = np.cumsum((SERIES_SECONDS + POINT_SECONDS * panel.lengths) * (1 + DIAGNOSIS_COST * diagnosed))

    def cut(pieces: int) -> Iterator[Task]:
        edges = np.unique(costs.searchsorted(np.linspace(0, costs[-1], pieces, endpoint=False)))
        for series in np.split(np.arange(len(panel)), edges[1:]):
            rows = np.s_[panel.offsets[series[0]] : panel.offsets[series[-1] + 1]]
            after = None if transformed is None else transformed[rows]
            yield partial(_explore, panel.take(series), after, diagnosed[series], options)

    calendar = panel.calendar
    inputs = digest(inputs, transformed, calendar.periods, calendar.timezone, calendar.skips)
    parts = {"the data or the code": inputs, "its options": digest(options.model_dump_json())}
    return Step("explore", "explore", None, parts, Divisible(cut, _merge), costs[-1], len(panel), KERNELS)


def _merge(shares: Sequence[Tables]) -> Tables:
    return {name: pa.concat_tables(share[name] for share in shares) for name in shares[0]}


def _explore(
    panel: Panel, transformed: Floats | None, diagnosed: Bools, options: ExploreOptions, careful: bool
) -> Result:
    expected, records = expected_periods(panel.calendar), {}
    anomalies = []
    components: list[Sequence[np.ndarray]] = [(np.empty(0, np.int64), *np.empty((len(PARTS), 0)))]
    for series, name in enumerate(panel.names):
        rows, periods = _on_the_clock(panel, panel.values, series), expected
        if diagnosed[series]:
            before = _diagnosis(panel, panel.values, series, options)
            after = before if transformed is None else _diagnosis(panel, transformed, series, options)
            records[name] = json.dumps({"before": before.record, "after": after.record})
            periods = tuple(sorted({*expected, *before.seasonality.periods}))
            if before.parts:
                columns = (rows, *(getattr(before.parts, part) for part in PARTS))
                components.append([column[rows != SKIPPED] for column in columns])
        odd = find_anomalies(at_rows(panel.values, rows), periods, options.anomaly_score)
        anomalies.append((rows[odd.rows], odd.expected, odd.score))

    def table(names: Sequence[str], found: Sequence[Sequence[np.ndarray]]) -> pa.Table:
        rows, *columns = map(np.concatenate, zip(*found, strict=True))
        return rows_table(panel, rows, value=panel.values[rows], **dict(zip(names, columns, strict=True)))

    tables = {
        "anomalies": table(("expected", "score"), anomalies),
        "decomposition": table(PARTS, components),
        "records": pa.table(
            {"series": pa.array(records, pa.string()), "json": pa.array(records.values(), pa.large_string())}
        ),
    }
    return Result(tables, done=len(panel))


def rows_table(panel: Panel, rows: Ints, **columns: Floats) -> pa.Table:
    """The columns, after the series and time of these rows of the panel."""
    series = np.searchsorted(panel.offsets, rows, "right") - 1
    times = panel.calendar.times[panel.starts[series] + rows - panel.offsets[series]]
    values = {name: nullable(column) for name, column in columns.items()}
    return pa.table({"series": pa.array(panel.names, pa.string()).take(series), "time": times, **values})


def _on_the_clock(panel: Panel, values: Floats, series: int) -> Ints:
    """A series' rows among those of the panel."""
    start, stop = panel.offsets[series : series + 2].tolist()
    return clock_rows(values[start:stop], panel.calendar.times[panel.starts[series] :], panel.calendar, start)


def _diagnosis(panel: Panel, values: Floats, series: int, options: ExploreOptions) -> Diagnosis:
    rows = _on_the_clock(panel, values, series)
    columns = zip(panel.regressor_names + panel.past_names, (*panel.regressors.T, *panel.past.T), strict=True)
    # A category's codes are no amounts, so their correlation would mean nothing.
    regressors = {
        name: at_rows(column, rows) for name, column in columns if len(panel.categories.get(name, ())) < 3
    }
    return diagnose(at_rows(values, rows), panel.calendar, regressors, options)
