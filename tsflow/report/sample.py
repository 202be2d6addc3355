"""The part of a run that its report draws: a bounded sample of series and models, and their rows."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tsflow.core.calendar import moment_bounds
from tsflow.report import text
from tsflow.report.blocks import MUTED, PALETTE, Picker, Span
from tsflow.report.reading import Columns, select, totals_by_series
from tsflow.rundir.run import Run

ALL_SERIES_UP_TO = 16
OF_EACH_KIND = 4  # largest, best and worst, past that
MOST_MODELS, MOST_MODELS_OF_MANY_SERIES = len(PALETTE), 6
POINT_BUDGET = 30_000  # of one kind of line, shared by every pair of a series and a model
Row = dict[str, Any]


class View(NamedTuple):
    """One model on one series. A table without rows for them is an empty dict."""

    series: str
    model: str
    colour: str
    when: dict[str, int]
    subject: str  # for titles
    data: Columns
    forecast: Columns
    backtest: Columns
    fitted: Columns
    fits: Columns


class Sample:
    """The series and models that a run's report draws."""

    def __init__(self, run: Run, share: float) -> None:
        self.run, self.info = run, run.info
        self.metric: str = run.info["rank_by"]
        self.target: str = text.shortened(run.info["target"], 32)
        frequency = run.info["frequency"]
        self.period: str = "period" if frequency[0].isdigit() else frequency  # what one step ahead is called
        self.board: list[Row] = run.table("leaderboard.csv").to_pylist()
        self.baseline: str | None = (run.info.get("baseline") or {}).get("model")
        self.sizes = totals_by_series(run.path / "data.parquet", "value")  # aggregates too
        self.models = self._choose_models()
        self.reasons = self._choose_series(share)
        self.series = list(self.reasons)
        self.points = max(int(share * min(POINT_BUDGET / (len(self.series) * len(self.models)), 5000)), 250)

    def _choose_models(self) -> list[str]:
        labels = [row["model"] for row in self.board]
        needed = [label for label in (self.info.get("forecast_model"), self.baseline) if label in labels]
        most = MOST_MODELS if len(self.sizes) <= OF_EACH_KIND else MOST_MODELS_OF_MANY_SERIES
        chosen = list(dict.fromkeys([*needed, *labels]))[:most]
        return [label for label in labels if label in chosen]

    def _choose_series(self, share: float) -> dict[str, str]:
        """Each chosen series, with why it was chosen."""
        largest = sorted(self.sizes, key=lambda name: -self.sizes[name])
        if len(largest) <= ALL_SERIES_UP_TO * share:
            return dict.fromkeys(largest, "")
        scores = totals_by_series(
            self.run.path / "scores.parquet", self.metric, self.models[0], signed=self.metric != "bias"
        )
        best = sorted(scores, key=lambda name: scores[name])
        detailed = totals_by_series(self.run.path / "fitted.parquet", "fitted", self.models[0])
        # Past 1,000 series the run keeps residuals for only some, so make sure that one of those is here.
        typical = [name for name in best if name in detailed] if len(detailed) < len(largest) else []
        reasons: dict[str, str] = {}
        for reason, names in (("largest", largest), ("best", best), ("worst", best[::-1])):
            reasons |= dict.fromkeys(
                [name for name in names[:20] if name not in reasons][: round(OF_EACH_KIND * share)], reason
            )
        return reasons | {name: "typical" for name in typical[len(typical) // 2 :][:1] if name not in reasons}

    def colour(self, model: str) -> str:
        return PALETTE[self.models.index(model)] if model in self.models else MUTED

    def of_series(self, series: str) -> str:
        return f" for {text.shortened(series)}" if len(self.sizes) > 1 else ""

    @cached_property
    def data(self) -> dict[str, Columns]:
        return {
            key[0]: rows for key, rows in select(self.run.path / "data.parquet", series=self.series).items()
        }

    @cached_property
    def views(self) -> list[View]:
        tables = [
            select(self.run.path / f"{name}.parquet", series=self.series, model=self.models)
            for name in ("forecast", "backtest", "fitted", "fits")
        ]
        return [
            View(
                series,
                model,
                self.colour(model),
                {"series": series_index, "model": model_index},
                text.shortened(model) + self.of_series(series),
                self.data[series],
                *(table.get((series, model), {}) for table in tables),
            )
            for series_index, series in enumerate(self.series)
            for model_index, model in enumerate(self.models)
        ]

    def optional_rows(self, name: str) -> list[Row]:
        return self.run.table(name).to_pylist() if (self.run.path / name).is_file() else []

    def rows_by_series(self, name: str) -> dict[str, list[Row]]:
        table = self.run.table(name)
        found: dict[str, list[Row]] = {series: [] for series in self.series}
        for row in table.filter(pc.is_in(table["series"], pa.array(self.series))).to_pylist():
            found[row["series"]].append(row)
        return found

    def event_spans(self, data: Columns) -> Iterator[Span]:
        times = data["time"]
        for event in self.info.get("events", ()):
            first, last = (moment_bounds(event[key], times.dtype.kind != "M") for key in ("start", "end"))
            ticks = times.view(np.int64)
            if (inside := times[(ticks >= first[0]) & (ticks < last[1])]).size:
                masked = " (masked)" if event["treat"] == "mask" else ""
                yield Span(inside[0], inside[-1], text.shortened(event["name"], 24) + masked)

    @property
    def pickers(self) -> list[Picker]:
        series = [f"{name} ({reason})" if reason else name for name, reason in self.reasons.items()]
        shown = self.info.get("forecast_model") or self.models[0]
        return [
            Picker("series", "Series", series),
            Picker("model", "Model", self.models, self.models.index(shown)),
        ]

    @property
    def note(self) -> str:
        notes = []
        if len(self.series) < len(self.sizes):
            notes.append(
                f"The picker holds a sample of {len(self.series)} of the {len(self.sizes):,} series: the "
                f"largest, and the best and worst by the winner's {text.metric_name(self.metric)}. "
                "Scores cover every series."
            )
        if len(self.models) < len(self.board):
            notes.append(f"Charts show {len(self.models)} of the {len(self.board):,} models: the best few.")
        return " ".join(notes)
