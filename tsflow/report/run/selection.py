"""The part of a run that its report holds: which series and models, and their rows."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from tsflow.core.arrays import Ints
from tsflow.core.calendar import moment_bounds
from tsflow.report import text
from tsflow.report.blocks import MUTED, PALETTE, Span
from tsflow.report.holding import Holding
from tsflow.report.reading import Columns, SeriesRows, read_rows
from tsflow.report.run import attention
from tsflow.report.run.overview import Overview
from tsflow.rundir.run import Row, Run

ALL_IN_FULL_UP_TO = 12  # series; the checks of each model's fit on one cost about 50 kB and 30 ms
OF_EACH_KIND = 3  # past that, the largest and the worst are in full
MOST_MODELS = len(PALETTE)
MOST_COMPARED_ROWS = 120_000  # up to here every series has every model's forecasts: a sixth of the page


class Fit(NamedTuple):
    """One model on one of the series in full. A table without rows for them is an empty dict."""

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
        self.board: list[Row] = run.rows("leaderboard.csv")
        self.is_tested = bool(run.info["folds"])  # not if the data was too short, or the run is an update
        self.baseline: str | None = (run.info.get("baseline") or {}).get("model")
        self.model: str = run.info.get("forecast_model") or self.board[0]["model"]
        self.models = self._choose_models()
        self.overview = Overview(run, self.model)
        self.flagged = attention.flagged(self.overview)
        names, urgent = self.overview.names, [index for one in self.flagged for index in one.series]
        worst = [index for one in self.flagged[:2] for index in one.series[: OF_EACH_KIND - 1]]
        usual = range(len(names)) if len(names) <= ALL_IN_FULL_UP_TO else [*range(OF_EACH_KIND), *worst]
        self.holding = Holding(names, asked, usual, urgent, alone)
        self.names, self.opening = self.holding.names, self.holding.opening
        self.every = np.arange(len(self.names))
        self.points = self.holding.points_in_full(len(self.models), share)

    def _choose_models(self) -> list[str]:
        labels = list(dict.fromkeys([*(row["model"] for row in self.board), self.model]))
        needed = [label for label in (self.model, self.baseline) if label in labels]
        chosen = list(dict.fromkeys([*needed, *labels]))[:MOST_MODELS]
        return [label for label in labels if label in chosen]

    def colour(self, model: str) -> str:
        return PALETTE[self.models.index(model)] if model in self.models else MUTED

    def rows(self, file: str, by_model: dict[str, Ints] | None = None, *columns: str) -> SeriesRows:
        return read_rows(self.run, file, self.names, by_model, columns)

    def by_model(self, file: str, of_model: Ints, of_others: Ints, *columns: str) -> dict[str, SeriesRows]:
        """Each model's rows: those of some series for `model`, and of some for the other models."""
        rows = self.rows(file, dict.fromkeys(self.models, of_others) | {self.model: of_model}, *columns)
        return {label: rows.where("model", index) for index, label in enumerate(self.models)}

    @cached_property
    def data(self) -> SeriesRows:
        return self.rows("data.parquet")

    @cached_property
    def compared(self) -> Ints:
        """The series that have every model's forecasts. The others have those of `model` alone."""
        points = (len(self.info["folds"]) + 1) * (self.run.config["validation"]["horizon"] or 1)
        rows = len(self.names) * len(self.models) * points
        return self.every if rows <= MOST_COMPARED_ROWS * self.share else self.holding.in_full

    @cached_property
    def forecasts(self) -> dict[str, SeriesRows]:
        return self.by_model("forecast.parquet", self.every, self.compared)

    @cached_property
    def horizon(self) -> int:
        """Periods ahead. A late series has more rows, for the periods that it lacks."""
        lengths = self.forecasts[self.model].lengths
        return int(lengths[lengths > 0].min()) if lengths.any() else 0

    @cached_property
    def backtests(self) -> dict[str, SeriesRows]:
        return self.by_model("backtest.parquet", self.every, self.compared)

    @cached_property
    def fits(self) -> list[Fit]:
        in_full, found = self.holding.in_full, []
        fitted, fits = (self.by_model(file, in_full, in_full) for file in ("fitted.parquet", "fits.parquet"))
        for index, model in enumerate(self.models):
            tables = (self.data, self.forecasts[model], self.backtests[model], fitted[model], fits[model])
            for series in in_full.tolist():
                own = (table.of(series) for table in tables)
                found.append(Fit(model, self.colour(model), {"series": series, "model": index}, *own))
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
