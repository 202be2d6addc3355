"""`tsflow explore`: diagnoses the series before and after the shared transforms, and writes what it found."""

import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from tsflow.backtest.cases import Cutter, TrainingData
from tsflow.config.explore import ExploreOptions
from tsflow.core.arrays import Floats, Ints, ranges
from tsflow.core.errors import FitError, InputError
from tsflow.core.notices import Notice
from tsflow.core.panel import Panel
from tsflow.data.dataset import Dataset
from tsflow.engine.files import write_text
from tsflow.explore import wording
from tsflow.explore.anomalies import Anomalies, find_anomalies
from tsflow.explore.diagnosis import Diagnosis, diagnose
from tsflow.explore.seasonality import expected_periods
from tsflow.explore.suggestion import suggest_config
from tsflow.pipeline.publishing import nullable
from tsflow.rundir.folder import to_json
from tsflow.rundir.tables import write_table
from tsflow.transforms.base import Transform

LEAST_RUN = 4  # anomalies in a row that look like an event: the `outliers` transform takes up to three


class Explored(NamedTuple):
    """The summary to print, and the warnings."""

    text: str
    notices: list[Notice]


def explore(
    dataset: Dataset, transforms: Sequence[Transform], options: ExploreOptions, folder: Path
) -> Explored:
    """`transforms` start with the interpolation that upward resampling needs, if it does."""
    panel = dataset.panel
    transformed = _transformed(panel, transforms)
    chosen = _chosen_series(panel, options.max_series)
    before = {series: _diagnosis(panel, panel.values, series, options) for series in chosen}
    after = {s: _diagnosis(panel, transformed, s, options) for s in chosen} if transforms else before

    expected = expected_periods(panel.calendar)
    anomalies = []
    for series in range(len(panel)):
        seasons = before[series].seasonality.periods if series in before else ()
        anomalies.append(
            find_anomalies(panel[series], tuple(sorted({*expected, *seasons})), options.anomaly_score)
        )

    kinds = [found.verdict.kinds for found in before.values()]
    summary = {
        "verdict": wording.headline(kinds[0]) if len(panel) == 1 else wording.panel_headline(kinds),
        "suggestion": suggest_config(
            [(found.verdict, found.seasonality) for found in before.values()],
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
        "anomaly_count": sum(found.rows.size for found in anomalies),
        "anomaly_run": _longest_run(panel, anomalies[0]) if len(panel) == 1 else None,
        "series": {
            panel.names[series]: {"before": before[series].record, "after": after[series].record}
            for series in chosen
        },
    }
    write_text(folder / "diagnostics.json", to_json(summary) + "\n")
    every_row = np.arange(panel.values.size)
    write_table(
        folder / "transformed.parquet", _table(panel, every_row, value=transformed, original=panel.values)
    )
    write_table(folder / "decomposition.parquet", _decomposition_table(panel, before))
    write_table(folder / "anomalies.csv", _anomaly_table(panel, anomalies))
    return Explored(_text(summary), _notices(before, len(panel), options))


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


def _diagnosis(panel: Panel, values: Floats, series: int, options: ExploreOptions) -> Diagnosis:
    start, stop = panel.offsets[series : series + 2]
    observed = start + np.flatnonzero(~np.isnan(values[start:stop]))
    rows = np.s_[observed[0] : observed[-1] + 1] if observed.size else np.s_[:0]
    names, columns = (
        panel.regressor_names + panel.past_names,
        (*panel.regressors[rows].T, *panel.past[rows].T),
    )
    return diagnose(values[rows].copy(), panel.calendar, dict(zip(names, columns, strict=True)), options)


def _briefly(transform: Transform) -> Any:
    options = transform.model_dump(mode="json", by_alias=True, exclude_defaults=True)
    return {transform.name: options} if options else transform.name


def _table(panel: Panel, rows: Ints, **columns: Floats) -> pa.Table:
    series = np.searchsorted(panel.offsets, rows, "right") - 1
    times = panel.calendar.times[panel.starts[series] + rows - panel.offsets[series]]
    values = {name: nullable(column) for name, column in columns.items()}
    return pa.table({"series": pa.array(panel.names, pa.string()).take(series), "time": times, **values})


def _decomposition_table(panel: Panel, diagnoses: dict[int, Diagnosis]) -> pa.Table:
    parts = {series: found.parts for series, found in sorted(diagnoses.items()) if found.parts}
    series = np.array(list(parts), np.int64)
    rows = ranges(panel.offsets[series], panel.lengths[series])
    columns = {
        name: np.concatenate([np.empty(0), *(getattr(one, name) for one in parts.values())])
        for name in ("trend", "season", "remainder", "adjusted")
    }
    return _table(panel, rows, value=panel.values[rows], **columns)


def _anomaly_table(panel: Panel, anomalies: list[Anomalies]) -> pa.Table:
    rows, expected, score = (np.concatenate(column) for column in zip(*anomalies, strict=True))
    rows += np.repeat(panel.offsets[:-1], [found.rows.size for found in anomalies])
    return _table(panel, rows, value=panel.values[rows], expected=expected, score=score)


def _longest_run(panel: Panel, found: Anomalies) -> str | None:
    """Advice, where enough anomalies follow each other to look like an event."""
    run = max(np.split(found.rows, np.flatnonzero(np.diff(found.rows) > 1) + 1), key=len)
    if run.size < LEAST_RUN:
        return None
    start, end = (panel.calendar.label(panel.starts[0] + row) for row in run[[0, -1]])
    return (
        f"{run.size} anomalies follow each other from {start} to {end}. If that was a one-off, name it "
        "under `events` with `treat: mask`, so that it bends no forecast."
    )


def _notices(diagnoses: dict[int, Diagnosis], total: int, options: ExploreOptions) -> list[Notice]:
    notices = []
    if len(diagnoses) < total:
        template = (
            "Tests and verdicts cover {count:,} of {total:,} series: the largest, and a spread of the rest. "
            "Raise explore.max_series for more. Anomalies cover every series."
        )
        notices.append(Notice("explored_sample", template, count=len(diagnoses), total=total))
    methods = [found.parts.method for found in diagnoses.values() if found.parts]
    if count := len(methods) - methods.count(options.decompose):
        template = "A multiplicative decomposition needs positive values, so {count:,} series got STL."
        notices.append(Notice("not_multiplicative", template, count=count))
    return notices


def _text(summary: dict[str, Any]) -> str:
    lines = textwrap.wrap(summary["verdict"], 80)
    if summary["series_count"] == 1:
        (stages,) = summary["series"].values()
        for finding in stages["before"]["findings"]:
            lines += textwrap.wrap(finding, 80, initial_indent="  - ", subsequent_indent="    ")
        lines += _figures(stages["before"])
        if summary["transforms"]:
            heading = f"After {', '.join(summary['transforms'])}: {stages['after']['verdict']}"
            lines += ["", *textwrap.wrap(heading, 80), *_figures(stages["after"])]
    lines += ["", f"Anomalies: {summary['anomaly_count']:,}, in anomalies.csv."]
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
            f"  {test.name:<10} {test.statistic:,.3f} ({test.p_value}): {test.reading}"
            for test in wording.readings_of(record)
        ),
    ]
