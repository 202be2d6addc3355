"""The report of `tsflow explore`."""

import json
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tsflow.explore import wording
from tsflow.explore.decomposition import methods_for
from tsflow.report import diagnostics, text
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
)
from tsflow.report.common import run_facts, setup_section, warnings_section
from tsflow.report.diagnostics import METHODS, ExploredSeries
from tsflow.report.page import write_sampled_page
from tsflow.report.reading import Columns, as_numpy, select
from tsflow.rundir.run import Run

MOST_SERIES = 12
POINT_BUDGET = 12_000  # of one kind of line, shared by every series before and after the transforms
MOST_ANOMALIES = 50
MOST_LISTED_SERIES = 500


def write_explore_report(folder: Path) -> None:
    write_sampled_page(partial(explore_page, Run(folder)), folder / "report.html")


def explore_page(run: Run, share: float = 1.0) -> Page:
    summary = json.loads((run.path / "diagnostics.json").read_bytes())
    table = run.table("anomalies.csv")
    anomalies = {name: as_numpy(table[name]) for name in table.column_names}
    names = _choose_series(list(summary["series"]), anomalies, round(MOST_SERIES * share))
    subjects = list(_subjects(run, summary, names, anomalies, share))
    testable = [subject for subject in subjects if "acf" in subject.record]
    methods = Picker(
        "method", "Method", list(METHODS.values()), list(METHODS).index(summary["options"]["decompose"])
    )
    stages = ["As read", *([f"After {', '.join(summary['transforms'])}"] if summary["transforms"] else [])]
    is_one = summary["series_count"] == 1
    sections = [
        Section("Over time", [block for one in subjects for block in _overview(one, summary)]),
        Section("What to try", _suggestion(summary, subjects)),
        Section("Every series", [] if is_one else [_series_table(summary)]),
        Section("Seasons", [block for one in testable for block in diagnostics.season_blocks(one)]),
        Section(
            "Decomposition", [block for one in testable for block in _decompositions(one)], picker=methods
        ),
        Section("Correlation", [block for one in testable for block in diagnostics.correlation_blocks(one)]),
        Section(
            "Anomalies",
            [_anomaly_block(one, summary) for one in subjects if not one.when["stage"]],
            (summary["anomaly_run"] or "").replace("`", ""),
        ),
        warnings_section(run.warnings),
        setup_section(run),
    ]
    sampled = (
        f"The picker holds a sample of {len(names)} of the {summary['series_count']:,} series: the largest, "
        "and those with the strongest anomalies."
    )
    return Page(
        kind="Exploration",
        title=run.config["name"],
        facts=run_facts(run),
        answer=summary["verdict"],
        detail=" ".join(subjects[0].record["findings"]) if is_one else "",
        figures=_figures(summary),
        sections=sections,
        pickers=[Picker("series", "Series", names), Picker("stage", "Values", stages)],
        picker_note=sampled if len(names) < summary["series_count"] else "",
        warnings=len(run.warnings),
    )


def _choose_series(largest_first: list[str], anomalies: Columns, most: int) -> list[str]:
    diagnosed = set(largest_first)
    oddest = [
        name for name in anomalies["series"][np.argsort(-np.abs(anomalies["score"]))] if name in diagnosed
    ]
    chosen = list(dict.fromkeys([*largest_first[: most // 2], *oddest, *largest_first]))[:most]
    return sorted(chosen, key=largest_first.index)


def _subjects(
    run: Run, summary: dict[str, Any], names: list[str], anomalies: Columns, share: float
) -> Iterator[ExploredSeries]:
    rows = select(run.path / "transformed.parquet", series=names)
    stages = [("before", "original"), ("after", "value")][: 1 + bool(summary["transforms"])]
    points = int(share * min(POINT_BUDGET / (len(names) * len(stages)), 5000))
    for series_index, name in enumerate(names):
        own = {column: values[anomalies["series"] == name] for column, values in anomalies.items()}
        for stage_index, (stage, column) in enumerate(stages):
            times, y = rows[name,]["time"], rows[name,][column]
            observed = np.flatnonzero(~np.isnan(y))
            kept = np.s_[observed[0] : observed[-1] + 1] if observed.size else np.s_[:0]
            label = text.shortened(name) + (
                f" after {', '.join(summary['transforms'])}" if stage_index else ""
            )
            yield ExploredSeries(
                label,
                "Transformed value" if stage_index else text.shortened(run.info["target"], 32),
                times[kept],
                y[kept].copy(),
                summary["series"][name][stage],
                {} if stage_index else own,
                {"series": series_index, "stage": stage_index},
                points,
                run.info["frequency"],
            )


def _overview(subject: ExploredSeries, summary: dict[str, Any]) -> Iterator[Block]:
    record = subject.record
    if subject.y.size:
        window = summary["options"]["smooth"] or round((record.get("seasons") or [7])[0])
        yield diagnostics.time_chart(subject, window)
    if summary["series_count"] > 1 or subject.when["stage"]:
        yield Bullets(
            title=f"{subject.label}: {record['verdict']}", items=record["findings"], when=subject.when
        )


def _suggestion(summary: dict[str, Any], subjects: list[ExploredSeries]) -> list[Block]:
    basis = "the series as read" if summary["series_count"] == 1 else "what most of the series show"
    note = f"From {basis}. “suggested” has the orders that the plots point to, and a run will test them."
    blocks: list[Block] = [
        Code(title="Paste into the config", text=summary["suggestion"], note=note, wide=False)
    ]
    for subject in subjects:
        rows = [
            [test.name, text.number(test.statistic), test.p_value, test.reading]
            for test in wording.readings_of(subject.record)
        ]
        if rows:
            columns = ["Test", "Statistic", "p-value", "Reading"]
            title = f"Tests of {subject.label}"
            blocks.append(
                TableBlock(
                    title=title,
                    columns=columns,
                    rows=rows,
                    text_columns=(0, 3),
                    wide=False,
                    when=subject.when,
                )
            )
    return blocks


def _decompositions(subject: ExploredSeries) -> Iterator[Block]:
    for index, method in enumerate(METHODS):
        when = subject.when | {"method": index}
        if method in methods_for(subject.y):
            yield from diagnostics.decomposition_charts(subject, method, when)
        else:
            yield Bullets(items=["A multiplicative decomposition needs positive values."], when=when)


def _anomaly_block(subject: ExploredSeries, summary: dict[str, Any]) -> Block:
    found, when = subject.anomalies, {"series": subject.when["series"]}
    threshold = summary["options"]["anomaly_score"]
    rule = f"more than {threshold:g} robust standard deviations from what trend and season predict"
    if not found["score"].size:
        return Bullets(items=[f"No point of {subject.label} lies {rule}."], when=when)
    rows = np.argsort(-np.abs(found["score"]), kind="stable")[:MOST_ANOMALIES]
    like = float(np.nanmedian(np.abs(subject.y))) or None
    columns = {
        text.time_axis(subject.times): text.time_labels(found["time"][rows]),
        **{
            key.capitalize(): [text.number(value, like=like) for value in found[key][rows].tolist()]
            for key in ("value", "expected")
        },
        "Score": [f"{score:+,.1f}" for score in found["score"][rows]],
    }
    rest = (
        f" These are the strongest {rows.size}; anomalies.csv has all."
        if rows.size < found["score"].size
        else ""
    )
    note = f"{text.count(found['score'].size, 'point')} of {subject.label}, {rule}.{rest}"
    return TableBlock.of(columns, first_rows=8, note=note, when=when)


def _series_table(summary: dict[str, Any]) -> TableBlock:
    rows = []
    for name, stages in list(summary["series"].items())[:MOST_LISTED_SERIES]:
        record = stages["before"]
        strengths = [
            Cell(f"{record[key]:.2f}", PALETTE[0], record[key]) if key in record else text.BLANK
            for key in ("trend_strength", "seasonal_strength")
        ]
        rows.append([name, record["verdict"], f"{record['points']:,}", *strengths])
    columns = ["Series, largest first", "Verdict", "Points", "Trend strength", "Seasonal strength"]
    return TableBlock(columns=columns, rows=rows, text_columns=(0, 1), first_rows=8)


def _figures(summary: dict[str, Any]) -> list[Headline]:
    records = [stages["before"] for stages in summary["series"].values() if "acf" in stages["before"]]
    anomalies = Headline("Anomalies", f"{summary['anomaly_count']:,}", "far from trend and season")
    if not records:
        return []
    mains = ([peak for peak in record["periods"] if peak["kind"] != "harmonic"] for record in records)
    peaks = Counter((found[0]["name"], found[0]["kind"]) for found in mains if found)
    name, kind = peaks.most_common(1)[0][0] if peaks else ("None", "")
    scale = "from 0 to 1" if len(records) == 1 else "median over series, from 0 to 1"
    return [
        Headline("Main period", name, f"a {kind}" if kind else "no peak stands out"),
        *(
            Headline(label, f"{np.median([record[key] for record in records]):.2f}", scale)
            for label, key in (
                ("Trend strength", "trend_strength"),
                ("Seasonal strength", "seasonal_strength"),
            )
        ),
        anomalies,
    ]
