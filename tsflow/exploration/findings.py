"""What an exploration found, for diagnostics.json and for the terminal."""

import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from tsflow.config.explore import ExploreOptions
from tsflow.core.notices import Notice
from tsflow.core.panel import Panel
from tsflow.exploration import wording
from tsflow.exploration.suggestion import Record, suggest_config
from tsflow.transforms.base import Transform

LEAST_RUN = 4  # anomalies in a row that look like an event: the `outliers` transform takes up to three
MOST_PRINTED = 5  # anomalies


def summary(
    panel: Panel,
    records: dict[str, dict[str, Record]],
    anomalies: pa.Table,
    transforms: Sequence[Transform],
    cleaning: Sequence[Transform],
    options: ExploreOptions,
) -> dict[str, Any]:
    """All of diagnostics.json. The suggested config keeps the `cleaning` transforms."""
    before, calendar = [stages["before"] for stages in records.values()], panel.calendar
    kinds, lowest = [record["kinds"] for record in before], float(np.nanmin(panel.values))
    return {
        "verdict": wording.headline(kinds[0]) if len(panel) == 1 else wording.panel_headline(kinds),
        "suggestion": suggest_config(before, calendar.periods, lowest, list(map(_briefly, cleaning))),
        "transforms": [transform.name for transform in transforms],
        "options": options.model_dump(),
        "frequency": calendar.frequency,
        "series_count": len(panel),
        "clock": {"timezone": calendar.timezone, "skips": calendar.skips},
        "anomaly_count": anomalies.num_rows,
        "anomaly_run": _longest_run(panel, anomalies) if len(panel) == 1 else None,
        "series": records,
    }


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


def notices(summary: dict[str, Any]) -> Iterator[Notice]:
    diagnoses, total = [stages["before"] for stages in summary["series"].values()], summary["series_count"]
    if len(diagnoses) < total:
        template = (
            "Tests and verdicts cover {count:,} of {total:,} series: the largest, and a spread of the rest. "
            "Raise explore.max_series for more. Anomalies cover every series."
        )
        yield Notice("explored_sample", template, count=len(diagnoses), total=total)
    methods = [record["decomposition"] for record in diagnoses if "decomposition" in record]
    if count := len(methods) - methods.count(summary["options"]["decompose"]):
        template = "A multiplicative decomposition needs positive values, so {count:,} series got STL."
        yield Notice("not_multiplicative", template, count=count)


def text(summary: dict[str, Any], panel: Panel, anomalies: pa.Table) -> str:
    lines = textwrap.wrap(summary["verdict"], 80)
    if summary["series_count"] == 1:
        (stages,) = summary["series"].values()
        for finding in stages["before"]["findings"]:
            lines += textwrap.wrap(finding, 80, initial_indent="  - ", subsequent_indent="    ")
        lines += _figures(stages["before"])
        if summary["transforms"]:
            heading = f"After {', '.join(summary['transforms'])}: {stages['after']['verdict']}"
            lines += ["", *textwrap.wrap(heading, 80), *_figures(stages["after"])]
    lines += [
        "",
        f"Anomalies: {summary['anomaly_count']:,}, in anomalies.csv.",
        *_strongest(panel, anomalies),
    ]
    lines += textwrap.wrap(summary["anomaly_run"] or "", 80)
    return "\n".join([*lines, "", "To try, paste into the config:", "", summary["suggestion"]])


def _figures(record: Record) -> list[str]:
    if "acf" not in record:
        return []
    periods = ", ".join(f"{peak['name']} ({peak['kind']})" for peak in record["periods"][:3])
    return [
        "",
        f"  Periods    {periods or 'none stands out'}",
        f"  Strength   trend {record['trend_strength']:.2f}, season {record['seasonal_strength']:.2f}",
        *(
            f"  {test.name:<10} {test.statistic:,.3f} ({test.p_value}, {test.lags} lags): {test.reading}"
            for test in wording.tests_of(record)
        ),
    ]
