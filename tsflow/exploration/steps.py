"""The work on each series as one step that workers share: its transforms, anomalies and diagnosis."""

import json
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from tsflow.backtest.cases import Cutter, TrainingData
from tsflow.config.explore import ExploreOptions
from tsflow.config.plugins import Plugin, plugin_of, using
from tsflow.core.arrays import Bools, Floats, Ints
from tsflow.core.errors import FitError, InputError
from tsflow.core.panel import Panel
from tsflow.engine.environment import code_digest
from tsflow.engine.step import Divisible, Result, Step, Tables, Task, digest
from tsflow.exploration.anomalies import find_anomalies
from tsflow.exploration.clock import SKIPPED, at_rows, clock_rows
from tsflow.exploration.diagnosis import Diagnosis, diagnose
from tsflow.exploration.seasonality import expected_periods
from tsflow.pipeline.fingerprints import class_fingerprint
from tsflow.pipeline.publishing import nullable
from tsflow.transforms.base import Transform
from tsflow.transforms.registry import describe_transform, parse_transform

# Measured, to cut the work into even tasks.
SERIES_SECONDS, POINT_SECONDS, DIAGNOSIS_COST = 1.5e-4, 1e-6, 50
KERNELS = ("kpss", "neighbours", "seasons", "spread", "stl")
PARTS = ("trend", "season", "remainder", "adjusted")


class Transforms(NamedTuple):
    """Transforms as plain data, so that a worker can build them with their plugins."""

    described: list[Any]
    plugins: tuple[Plugin, ...]

    def applied(self, panel: Panel) -> Floats:
        """Fitted on each whole series: nothing here is scored."""
        with using(self.plugins):
            transforms = [parse_transform(one) for one in self.described]
        seeds, detailed = np.zeros(len(panel), np.int64), np.ones(len(panel), bool)
        cutter, results = Cutter(TrainingData(panel, {}, seeds, detailed), 0), []
        for series, length in enumerate(panel.lengths.tolist()):
            y, context = cutter.case(series, 0, length, 0)
            for transform in transforms:
                if np.isnan(y).all():
                    break
                try:
                    fitted = transform.fit(y, context)
                    y, context = fitted.apply(y, context), fitted.apply_to_context(context)
                except FitError as error:
                    problem = f"on series {panel.names[series]!r}, {error}"
                    raise InputError(problem, key="transforms") from None
            results.append(y)
        return np.concatenate(results)


def exploration_step(
    panel: Panel, transforms: Sequence[Transform], diagnosed: Bools, options: ExploreOptions
) -> Step:
    """Its tables: `anomalies`, `decomposition`, `transformed`, and `records` with each diagnosis as JSON."""
    foreign = [type(one) for one in transforms if not type(one).__module__.startswith("tsflow.")]
    sent = Transforms(list(map(describe_transform, transforms)), tuple(filter(None, map(plugin_of, foreign))))
    work = 1 + len(transforms) + DIAGNOSIS_COST * diagnosed
    costs = np.cumsum((SERIES_SECONDS + POINT_SECONDS * panel.lengths) * work)

    def cut(pieces: int) -> Iterator[Task]:
        edges = np.unique(costs.searchsorted(np.linspace(0, costs[-1], pieces, endpoint=False)))
        for series in np.split(np.arange(len(panel)), edges[1:]):
            yield partial(_explore, panel.take(series), sent, diagnosed[series], options)

    calendar, static = panel.calendar, {name: values.tolist() for name, values in panel.static.items()}
    arrays = panel.values, panel.offsets, panel.starts, panel.regressors, panel.past, calendar.times
    labels = panel.names, panel.regressor_names, panel.past_names, panel.categories, panel.ids, static
    parts = {
        "the data": digest(
            *arrays, *labels, calendar.step, calendar.periods, calendar.timezone, calendar.skips
        ),
        "its options": digest(options.model_dump_json(), sent.described),
        "code or versions": digest(code_digest(), *map(class_fingerprint, foreign)),
    }
    kernels = (*KERNELS, *(name for one in transforms for name in one.kernels))
    return Step("explore", "explore", None, parts, Divisible(cut, _merge), costs[-1], len(panel), kernels)


def _merge(shares: Sequence[Tables]) -> Tables:
    return {name: pa.concat_tables(share[name] for share in shares) for name in shares[0]}


def _explore(
    panel: Panel, transforms: Transforms, diagnosed: Bools, options: ExploreOptions, careful: bool
) -> Result:
    transformed = transforms.applied(panel) if transforms.described else np.empty(0)
    expected, records = expected_periods(panel.calendar), {}
    anomalies = []
    components: list[Sequence[np.ndarray]] = [(np.empty(0, np.int64), *np.empty((len(PARTS), 0)))]
    for series, name in enumerate(panel.names):
        rows, periods = _on_the_clock(panel, panel.values, series), expected
        if diagnosed[series]:
            before = _diagnosis(panel, panel.values, series, options)
            after = _diagnosis(panel, transformed, series, options) if transformed.size else before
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
        "transformed": pa.table({"value": transformed}),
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
