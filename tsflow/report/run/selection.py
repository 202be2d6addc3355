"""The part of a run that its report holds: which series and models, and their rows."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc

from tsflow.core.arrays import Ints
from tsflow.core.calendar import moment_bounds
from tsflow.report import text
from tsflow.report.blocks import MUTED, PALETTE, Span
from tsflow.report.holding import Holding
from tsflow.report.reading import Columns, Row, SeriesRows, optional_rows, read_rows
from tsflow.report.run import attention
from tsflow.report.run.overview import Overview
from tsflow.rundir.run import Run

ALL_IN_FULL_UP_TO = 12  # series; the checks of each model's fit on one cost about 50 kB and 30 ms
OF_EACH_KIND = 3  # past that, the largest and the worst are in full
MOST_MODELS = len(PALETTE)
MOST_COMPARED_ROWS = 120_000  # up to here every series has every model's forecasts: a sixth of the page


class Fit(NamedTuple):
    """One model on one of the series in full. A table without rows for them is an empty dict."""

    series: int
    model: str
    colour: str
    when: dict[str, int]
    data: Columns
    forecast: Columns
    backtest: Columns
    fitted: Columns
    fits: Columns


class Selection:
    """The series and models that a run's report draws. Series are numbered as in `holding.names`."""

    def __init__(self, run: Run, asked: Sequence[str] = (), share: float = 1.0, alone: bool = False) -> None:
        """With `alone` it holds only the series that it opens on."""
        self.run, self.info, self.share = run, run.info, share
        self.metric: str = run.info["rank_by"]
        self.unit: str = run.info["unit"]
        self.target: str = text.shortened(run.info["target"], 32)
        frequency = run.info["frequency"]
        self.period: str = frequency if frequency == self.unit else "period"  # what one step ahead is called
        self.board: list[Row] = optional_rows(run, "leaderboard.csv")
        self.is_tested = bool(run.info.get("folds"))  # not if the data was too short, or the run is an update
        self.baseline: str | None = (run.info.get("baseline") or {}).get("model")
        self.model: str = run.info.get("forecast_model") or self.board[0]["model"]
        self.models = self._choose_models()
        self.overview = Overview(run, self.model)
        self.flagged = attention.flagged(self.overview)
        names, flagged = self.overview.names, [one.series.tolist() for one in self.flagged]
        usual = range(len(names)) if len(names) <= ALL_IN_FULL_UP_TO else self._usual_in_full(flagged)
        urgent = [index for series in flagged for index in series]
        self.holding = Holding(names, asked, usual, urgent, alone)
        self.names, self.opening = self.holding.names, self.holding.opening
        self.points = self.holding.points_in_full(len(self.models), share)

    def _choose_models(self) -> list[str]:
        labels = list(dict.fromkeys([*(row["model"] for row in self.board), self.model]))
        needed = [label for label in (self.model, self.baseline) if label in labels]
        chosen = list(dict.fromkeys([*needed, *labels]))[:MOST_MODELS]
        return [label for label in labels if label in chosen]

    def _usual_in_full(self, flagged: list[list[int]]) -> list[int]:
        worst = [index for series in flagged[:2] for index in series[: OF_EACH_KIND - 1]]
        return [*range(OF_EACH_KIND), *worst]

    def colour(self, model: str) -> str:
        return PALETTE[self.models.index(model)] if model in self.models else MUTED

    def rows(self, file: str, only: Any = None, **options: Any) -> SeriesRows:
        return read_rows(self.run, file, self.names, only, **options)

    @cached_property
    def data(self) -> SeriesRows:
        return self.rows("data.parquet")

    @cached_property
    def compared(self) -> Ints:
        """The series that have every model's forecasts. The others have those of `model` alone."""
        validation, count = self.run.config["validation"], len(self.names)
        rows = count * len(self.models) * (len(self.info.get("folds", ())) + 1) * (validation["horizon"] or 1)
        return np.arange(count) if rows <= MOST_COMPARED_ROWS * self.share else self.holding.in_full

    def _by_model(self, file: str) -> dict[str, SeriesRows]:
        model, series = pc.field("model"), pc.field("series")
        is_compared = model.isin(self.models) & series.isin([self.names[i] for i in self.compared])
        rows = self.rows(file, (model == self.model) | is_compared)
        return {label: rows.where("model", label) for label in self.models}

    @cached_property
    def forecasts(self) -> dict[str, SeriesRows]:
        return self._by_model("forecast.parquet")

    @cached_property
    def horizon(self) -> int:
        """Periods ahead. A late series has more rows, for the periods that it lacks."""
        lengths = self.forecasts[self.model].lengths
        return int(lengths[lengths > 0].min()) if lengths.any() else 0

    @cached_property
    def backtests(self) -> dict[str, SeriesRows]:
        return self._by_model("backtest.parquet")

    def in_full(self, file: str) -> SeriesRows:
        """The rows of the series in full, and of a CSV file those of the others too."""
        return self.rows(file, pc.field("series").isin([self.names[i] for i in self.holding.in_full]))

    @cached_property
    def fits(self) -> list[Fit]:
        fitted, fits = self.in_full("fitted.parquet"), self.in_full("fits.parquet")
        found = []
        for index, model in enumerate(self.models):
            own = fitted.where("model", model), fits.where("model", model)
            tables = (self.data, self.forecasts[model], self.backtests[model], *own)
            for series in self.holding.in_full.tolist():
                when = {"series": series, "model": index}
                found.append(
                    Fit(series, model, self.colour(model), when, *(one.of(series) for one in tables))
                )
        return found

    @cached_property
    def event_spans(self) -> list[Span]:
        """From each event's first time on the charts to its last."""
        if not (events := self.info.get("events")):
            return []
        ahead = self.forecasts[self.model]
        times = np.union1d(pc.unique(self.data["time"]), ahead["time"].astype(self.data["time"].dtype))
        spans, ticks = [], times.view(np.int64)
        for event, name in zip(events, text.short_names([one["name"] for one in events], 24), strict=True):
            (start, _), (_, stop) = (
                moment_bounds(event[key], self.unit == "step") for key in ("start", "end")
            )
            if (inside := times[(ticks >= start) & (ticks < stop)]).size:
                spans.append(Span(inside[0], inside[-1], name + " (masked)" * (event["treat"] == "mask")))
        return spans
