"""The report of `tsflow explore`."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tsflow.config.explore import ExploreOptions
from tsflow.core.calendar import Calendar
from tsflow.core.frequency import Frequency, season_length
from tsflow.exploration import wording
from tsflow.exploration.clock import at_rows, clock_rows
from tsflow.exploration.decomposition import methods_for
from tsflow.exploration.diagnosis import diagnose
from tsflow.report import text
from tsflow.report.blocks import (
    PALETTE,
    Block,
    Bullets,
    Cell,
    Code,
    Headline,
    Page,
    Picker,
    Section,
    TableBlock,
    TextColumns,
)
from tsflow.report.common import run_facts, setup_section, warnings_section
from tsflow.report.explore import diagnostics
from tsflow.report.explore.anomalies import AnomalyBlocks
from tsflow.report.explore.diagnostics import METHODS, ExploredSeries
from tsflow.report.holding import Holding
from tsflow.report.reading import largest_first, read_rows
from tsflow.rundir.run import Run

MOST_IN_FULL = 12  # half the largest, and half those with the strongest anomalies
DEFAULT_WINDOW = 7  # of the moving averages of a series without a season


def explore_page(run: Run, series: Sequence[str] = (), share: float = 1.0) -> Page:
    summary = json.loads((run.path / "diagnostics.json").read_bytes())
    every = largest_first(run)
    anomalies = AnomalyBlocks(run, every, summary["options"]["anomaly_score"])
    place, oddest = {name: index for index, name in enumerate(every)}, anomalies.oddest_series()
    largest = range(min(len(every), MOST_IN_FULL))
    usual = list(dict.fromkeys([*largest[: MOST_IN_FULL // 2], *oddest, *largest]))[:MOST_IN_FULL]
    holding = Holding(every, series, usual, [*oddest, *(place[name] for name in summary["series"])])
    explored = list(_explored(run, summary, holding, anomalies, share))
    testable = [one for one in explored if "acf" in one.record]
    method = list(METHODS).index(summary["options"]["decompose"])
    stages = ["As read", *([f"After {', '.join(summary['transforms'])}"] if summary["transforms"] else [])]
    is_one = len(every) == 1
    over_time = [
        *(block for one in explored for block in _over_time(one, summary)),
        anomalies.brief_chart(holding, share),
        holding.brief_note("tests and plots"),
    ]
    sections = [
        Section("Strongest anomalies", [] if is_one else anomalies.strongest()),
        Section("Series", [] if is_one else [_series_table(summary, holding, anomalies)]),
        Section("Over time", over_time),
        Section("Anomalies", anomalies.of_series(holding), (summary["anomaly_run"] or "").replace("`", "")),
        Section("What to try", list(_suggestion(summary, explored))),
        Section("Seasons", [block for one in testable for block in diagnostics.season_blocks(one)]),
        Section(
            "Decomposition",
            [block for one in testable for block in _decompositions(one)],
            picker=Picker("method", "Method", list(METHODS.values()), method),
        ),
        Section("Correlation", [block for one in testable for block in diagnostics.correlation_blocks(one)]),
        warnings_section(run.warnings),
        setup_section(run),
    ]
    return Page(
        kind="Exploration",
        title=run.config["name"],
        facts=run_facts(run),
        answer=summary["verdict"],
        detail=" ".join(explored[0].record["findings"]) if is_one else "",
        headlines=_headlines(summary),
        sections=sections,
        pickers=[holding.picker, Picker("stage", "Values", stages)],
        warnings=len(run.warnings),
        unit=run.info["unit"],
    )


def _explored(
    run: Run, summary: dict[str, Any], holding: Holding, anomalies: AnomalyBlocks, share: float
) -> Iterator[ExploredSeries]:
    """Each series in full, before and after the transforms. One that the run did not diagnose is, here."""
    names = [holding.names[index] for index in holding.in_full]
    table = read_rows(run, "transformed.parquet", names)
    stages = [("before", "original"), ("after", "value")][: 1 + bool(summary["transforms"])]
    step = Frequency.parse(run.info["frequency"]) or Frequency("step")
    clock, options = summary.get("clock", {}), ExploreOptions(**summary["options"])
    calendar = Calendar(table["time"][:0], *step, tuple(run.info["periods"]), **clock)
    for number, (series, name) in enumerate(zip(holding.in_full.tolist(), names, strict=True)):
        own = table.of(number)
        for index, (stage, column) in enumerate(stages):
            rows = clock_rows(own[column], own["time"], calendar)
            y, known = at_rows(own[column], rows), summary["series"].get(name)
            yield ExploredSeries(
                name + f" after {', '.join(summary['transforms'])}" * index,
                "Transformed value" if index else text.shortened(run.info["target"], 32),
                own["time"][np.maximum.accumulate(rows)],
                y,
                known[stage] if known else diagnose(y, calendar, {}, options).record,
                {} if index else anomalies.rows.of(holding.held[series]),
                {"series": series, "stage": index},
                holding.points_in_full(5 * len(stages) // 2, share),
                step,
            )


def _over_time(one: ExploredSeries, summary: dict[str, Any]) -> Iterator[Block]:
    if one.y.size:
        seasons = one.record.get("seasons")
        window = summary["options"]["smooth"] or (season_length(seasons) if seasons else DEFAULT_WINDOW)
        yield diagnostics.time_chart(one, window)
    if summary["series_count"] > 1 or one.when["stage"]:
        yield Bullets(title=one.record["verdict"], items=one.record["findings"], when=one.when)


def _suggestion(summary: dict[str, Any], explored: list[ExploredSeries]) -> Iterator[Block]:
    basis = "the series as read" if summary["series_count"] == 1 else "what most of the series show"
    note = f"From {basis}. “suggested” has the orders that the plots point to, and a run will test them."
    yield Code(title="Paste into the config", text=summary["suggestion"], note=note, wide=False)
    for one in explored:
        if tests := wording.tests_of(one.record):
            yield TableBlock(
                title=f"Tests of {one.label}",
                columns=["Test", "Lags", "Statistic", "p-value", "Reading"],
                rows=[[t.name, str(t.lags), text.number(t.statistic), t.p_value, t.reading] for t in tests],
                text_columns=(0, 4),
                note=wording.test_settings(one.y.size),
                wide=False,
                when=one.when,
            )


def _decompositions(one: ExploredSeries) -> Iterator[Block]:
    for index, method in enumerate(METHODS):
        when = one.when | {"method": index}
        if method in methods_for(one.y):
            yield from diagnostics.decomposition_charts(one, method, when)
        else:
            yield Bullets(items=["A multiplicative decomposition needs positive values."], when=when)


def _series_table(summary: dict[str, Any], holding: Holding, anomalies: AnomalyBlocks) -> TableBlock:
    records = [summary["series"].get(name, {}).get("before", {}) for name in holding.names]
    columns: TextColumns = {
        "Series": [Cell(name, is_series=True) for name in holding.names],
        "Verdict": [record.get("verdict", text.BLANK) for record in records],
    }
    for key in ("trend_strength", "seasonal_strength"):
        columns[key.replace("_", " ").capitalize()] = [
            Cell(f"{one[key]:.2f}", PALETTE[0], one[key]) if key in one else text.BLANK for one in records
        ]
    columns |= anomalies.columns(holding)
    return TableBlock.of(columns, text_columns=(0, 1), first_rows=8, is_index=True, note=holding.note)


def _headlines(summary: dict[str, Any]) -> list[Headline]:
    records = [stages["before"] for stages in summary["series"].values() if "acf" in stages["before"]]
    if not records:
        return []
    mains = ([peak for peak in record["periods"] if peak["kind"] != "harmonic"] for record in records)
    peaks = Counter((found[0]["name"], found[0]["kind"]) for found in mains if found)
    (name, kind), count = peaks.most_common(1)[0] if peaks else (("None", ""), 0)
    among = f", in {count:,} of {len(records):,} series" * (len(records) > 1)
    scale = "from 0 to 1" if len(records) == 1 else "median over series, from 0 to 1"
    strengths = {
        part: np.median([one[f"{part}_strength"] for one in records]) for part in ("trend", "seasonal")
    }
    return [
        Headline("Main period", name, f"a {kind}{among}" if kind else "no peak stands out"),
        *(Headline(f"{part.title()} strength", f"{value:.2f}", scale) for part, value in strengths.items()),
        Headline("Anomalies", f"{summary['anomaly_count']:,}", "far from trend and season"),
    ]
