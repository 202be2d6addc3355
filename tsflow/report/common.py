"""Blocks that more than one kind of report has."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tsflow.core.arrays import Floats, Ints, Times
from tsflow.core.calendar import TIME, moment_bounds
from tsflow.report import text
from tsflow.report.blocks import INK, MUTED, Block, Bullets, Chart, Code, Mark, Section
from tsflow.report.thinning import recent_in_full
from tsflow.rundir.run import Run

MOST_WARNINGS = 100  # a large sweep may have thousands
MOST_CONFIG_CHARACTERS = 100_000  # a large grid's config runs to megabytes


def line(times: Times, values: Floats, most: int, name: str = "", colour: str = INK, **style: Any) -> Mark:
    rows = recent_in_full(values, most)
    style.setdefault("width", 1.6)
    return Mark("line", times[rows], values[rows], name, colour, **style)


def thinning_note(points: Ints | int, most: Ints | int) -> str:
    note = "Of a long series the latest points are all drawn, and before them only highs and lows."
    return note if np.any(points > most) else ""


def correlation_chart(
    title: str, y_name: str, values: Sequence[float] | Floats, band: Any, colour: str, **block: Any
) -> Chart:
    """`values` and `band`, unless it is one number, run from lag 0. That lag is always 1, and is left out."""
    lags, reach = np.arange(1, len(values)), np.broadcast_to(band, len(values))[1:]
    edges, reach = np.concatenate(([0.5], lags, [lags[-1] + 0.5])), np.pad(reach, 1, "edge").round(3)
    if np.ndim(band) == 0:
        edges, reach = edges[[0, -1]], reach[:2]
    marks = [
        Mark("band", edges, -reach, "", MUTED, upper=reach, opacity=0.16),
        Mark("stems", lags, np.round(values[1:], 3), "", colour),
    ]
    return Chart(
        title=title, x_name="Lag", y_name=y_name, marks=marks, levels=[0], size="short", wide=False, **block
    )


def periods_named(labels: Sequence[str], unit: str) -> list[str]:
    """Times that run.json gives as ISO text, named as the page's tables name them."""
    ticks = np.array([moment_bounds(label, unit == "step")[0] for label in labels], np.int64)
    return list(text.time_labels(ticks if unit == "step" else ticks.view(TIME), unit))


def run_facts(run: Run) -> list[str]:
    info = run.info
    return [
        f"{info['target']}, by {info['frequency']}",
        *([text.count(info["series"], "series")] if info["series"] > 1 else []),
        " to ".join(periods_named([info["first"], info["last"]], info["unit"])),
    ]


def warnings_section(warnings: Sequence[str]) -> Section:
    items = list(warnings[:MOST_WARNINGS])
    if len(warnings) > MOST_WARNINGS:
        items.append(f"{len(warnings) - MOST_WARNINGS:,} more are in run.json.")
    return Section("Warnings", [Bullets(items=items, warning=True)] if items else [])


def setup_section(run: Run) -> Section:
    info, config = run.info, (run.path / "config.yaml").read_text(encoding="utf-8")
    if len(config) > MOST_CONFIG_CHARACTERS:
        config = f"{config[:MOST_CONFIG_CHARACTERS]}\n# The rest is in config.yaml."
    made = [
        f"Run on {info['created'][:16].replace('T', ' ')} UTC.",
        f"Data digest {info['data_digest'][:12]}.",
        *([f"Git commit {info['git_commit'][:12]}."] if info.get("git_commit") else []),
    ]
    versions = "\n".join(f"{name} {version}" for name, version in info["versions"].items())
    blocks: list[Block] = [
        Bullets(title="How the data was read", items=info["reading"], note=" ".join(made)),
        Code(title="The config, with every default filled in", text=config, folded=True),
        Code(title="Versions", text=versions, folded=True),
    ]
    return Section("Setup", blocks)
