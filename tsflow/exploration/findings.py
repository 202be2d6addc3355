"""`tsflow explore`: diagnoses the series before and after the shared transforms, and writes what it found."""

import json
import textwrap
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from tsflow.backtest.cases import Cutter, TrainingData
from tsflow.config.explore import ExploreOptions
from tsflow.core.arrays import Floats
from tsflow.core.errors import FitError, InputError
from tsflow.core.notices import Notice
from tsflow.core.panel import Panel
from tsflow.data.dataset import Dataset
from tsflow.engine.executor import Executor
from tsflow.engine.files import write_text
from tsflow.exploration import wording
from tsflow.exploration.steps import exploration_step, rows_table
from tsflow.exploration.suggestion import suggest_config
from tsflow.rundir.folder import to_json
from tsflow.rundir.tables import write_table
from tsflow.transforms.base import Transform

LEAST_RUN = 4  # anomalies in a row that look like an event: the `outliers` transform takes up to three
MOST_PRINTED = 5  # anomalies


class Explored(NamedTuple):
    """The summary to print, and the warnings."""

    text: str
    notices: list[Notice]


def explore(
    dataset: Dataset,
    transforms: Sequence[Transform],
    options: ExploreOptions,
    folder: Path,
    executor: Executor,
    inputs: str,
) -> Explored:
    """`transforms` start with the interpolation that upward resampling needs, if it does.

    `inputs` is a digest of the data and the code.
    """
    panel = dataset.panel
    if panel.mask is not None:  # no model will see these values
        panel = replace(panel, values=np.where(panel.mask, np.nan, panel.values))
    transformed = _transformed(panel, transforms)
    chosen = _chosen_series(panel, options.max_series)
    diagnosed = np.isin(np.arange(len(panel)), chosen)
    step = exploration_step(panel, transformed if transforms else None, diagnosed, options, inputs)
    executor.run([step])
    tables = executor.output(step)
    anomalies, found = tables["anomalies"], dict(zip(*tables["records"].to_pydict().values(), strict=True))
    records = {panel.names[series]: json.loads(found[panel.names[series]]) for series in chosen}
    before = [stages["before"] for stages in records.values()]
    kinds = [record["kinds"] for record in before]
    summary = {
        "verdict": wording.headline(kinds[0]) if len(panel) == 1 else wording.panel_headline(kinds),
        "suggestion": suggest_config(
            before,
            panel.calendar.periods,
            float(np.nanmin(panel.values)),
            [
                _briefly(transform)
                for transform in transforms[bool(dataset.interpolation) :]
                if transform.keeps_values
            ],
        ),
        "transforms": [transform.name for transform in transforms],
        "options": options.model_dump(),
        "frequency": panel.calendar.frequency,
        "series_count": len(panel),
        "clock": {"timezone": panel.calendar.timezone, "skips": panel.calendar.skips},
        "anomaly_count": anomalies.num_rows,
        "anomaly_run": _longest_run(panel, anomalies) if len(panel) == 1 else None,
        "series": records,
    }
    write_text(folder / "diagnostics.json", to_json(summary) + "\n")
    every_row = np.arange(panel.values.size)
    write_table(
        folder / "transformed.parquet", rows_table(panel, every_row, value=transformed, original=panel.values)
    )
    write_table(folder / "decomposition.parquet", tables["decomposition"])
    write_table(folder / "anomalies.csv", anomalies)
    return Explored(_text(summary, _strongest(panel, anomalies)), _notices(before, len(panel), options))


def _chosen_series(panel: Panel, most: int) -> list[int]:
    """Largest first: half are the largest of all, and half are spread evenly over the rest by size."""
    sizes = np.add.reduceat(np.abs(np.nan_to_num(panel.values)), panel.offsets[:-1])
    order = np.argsort(-sizes, kind="stable")
    if order.size > most:
        rest = np.linspace(most // 2, order.size - 1, most - most // 2).astype(np.int64)
        order = order[np.append(np.arange(most // 2), rest)]
    return order.tolist()


def _transformed(panel: Panel, transforms: Sequence[Transform]) -> Floats:
    """Fitted on each whole series: nothing here is scored."""
    if not transforms:
        return panel.values
    cutter = Cutter(TrainingData(panel, {}, np.zeros(len(panel), np.int64), np.ones(len(panel), bool)), 0)
    results = []
    for series, length in enumerate(panel.lengths.tolist()):
        y, context = cutter.case(series, 0, length, 0)
        for transform in transforms:
            if np.isnan(y).all():
                break
            try:
                fitted = transform.fit(y, context)
                y, context = fitted.apply(y, context), fitted.apply_to_context(context)
            except FitError as error:
                raise InputError(f"on series {panel.names[series]!r}, {error}", key="transforms") from None
        results.append(y)
    return np.concatenate(results)


def _briefly(transform: Transform) -> Any:
    options = transform.model_dump(mode="json", by_alias=True, exclude_defaults=True)
    return {transform.name: options} if options else transform.name


def _longest_run(panel: Panel, anomalies: pa.Table) -> str | None:
    """Advice, where enough anomalies follow each other to look like an event."""
    positions = panel.calendar.times.searchsorted(anomalies["time"].to_numpy())
    run = max(np.split(positions, np.flatnonzero(np.diff(positions) > 1) + 1), key=len)
    if run.size < LEAST_RUN:
        return None
    return (
        f"{run.size} anomalies follow each other from {panel.calendar.label(run[0])} to "
        f"{panel.calendar.label(run[-1])}. If that was a one-off, name it under `events` with `treat: mask`, "
        "so that it bends no forecast."
    )


def _strongest(panel: Panel, anomalies: pa.Table) -> list[str]:
    found = anomalies.take(np.argsort(-np.abs(anomalies["score"].to_numpy()), kind="stable")[:MOST_PRINTED])
    positions = panel.calendar.times.searchsorted(found["time"].to_numpy())
    return [
        f"  {panel.calendar.label(position)}  {row['value']:,.12g}, where about "
        + f"{float(format(row['expected'], '.3g')):,.12g} was expected"
        + f", in {row['series']}" * (len(panel) > 1)
        for position, row in zip(positions.tolist(), found.to_pylist(), strict=True)
    ]


def _notices(diagnoses: Sequence[dict[str, Any]], total: int, options: ExploreOptions) -> list[Notice]:
    notices = []
    if len(diagnoses) < total:
        template = (
            "Tests and verdicts cover {count:,} of {total:,} series: the largest, and a spread of the rest. "
            "Raise explore.max_series for more. Anomalies cover every series."
        )
        notices.append(Notice("explored_sample", template, count=len(diagnoses), total=total))
    methods = [record["decomposition"] for record in diagnoses if "decomposition" in record]
    if count := len(methods) - methods.count(options.decompose):
        template = "A multiplicative decomposition needs positive values, so {count:,} series got STL."
        notices.append(Notice("not_multiplicative", template, count=count))
    return notices


def _text(summary: dict[str, Any], strongest: list[str]) -> str:
    lines = textwrap.wrap(summary["verdict"], 80)
    if summary["series_count"] == 1:
        (stages,) = summary["series"].values()
        for finding in stages["before"]["findings"]:
            lines += textwrap.wrap(finding, 80, initial_indent="  - ", subsequent_indent="    ")
        lines += _figures(stages["before"])
        if summary["transforms"]:
            heading = f"After {', '.join(summary['transforms'])}: {stages['after']['verdict']}"
            lines += ["", *textwrap.wrap(heading, 80), *_figures(stages["after"])]
    lines += ["", f"Anomalies: {summary['anomaly_count']:,}, in anomalies.csv.", *strongest]
    lines += textwrap.wrap(summary["anomaly_run"] or "", 80)
    return "\n".join([*lines, "", "To try, paste into the config:", "", summary["suggestion"]])


def _figures(record: dict[str, Any]) -> list[str]:
    if "acf" not in record:
        return []
    periods = (
        ", ".join(f"{peak['name']} ({peak['kind']})" for peak in record["periods"][:3]) or "none stands out"
    )
    return [
        "",
        f"  Periods    {periods}",
        f"  Strength   trend {record['trend_strength']:.2f}, season {record['seasonal_strength']:.2f}",
        *(
            f"  {test.name:<10} {test.statistic:,.3f} ({test.p_value}, {test.lags} lags): {test.reading}"
            for test in wording.tests_of(record)
        ),
    ]
