"""Streams the last steps' outputs into a run directory, shard by shard, and adds their scores up."""

import math
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tsflow.backtest.actuals import Actuals
from tsflow.backtest.events import hidden_values
from tsflow.backtest.folds import Schedule
from tsflow.backtest.origins import Layout
from tsflow.backtest.predictions import Predictions
from tsflow.backtest.shards import Scope
from tsflow.combine.learned import Learned
from tsflow.core.arrays import Ints
from tsflow.core.frequency import season_length
from tsflow.core.notices import Notice
from tsflow.engine.executor import Executor
from tsflow.engine.step import Step, Tables
from tsflow.pipeline.failures import Failures
from tsflow.pipeline.planner import Planner
from tsflow.pipeline.publishing import (
    Outlook,
    aic_table,
    data_table,
    forecast_shard,
    labelled,
    named,
    score_shard,
    series_table,
)
from tsflow.pipeline.taught import Taught
from tsflow.rundir.tables import TableFiles
from tsflow.scoring.leaderboard import Standing
from tsflow.scoring.metrics import Tally
from tsflow.scoring.scorer import Tallies

NO_SERIES = np.empty(0, np.int64)
# For the empty tables of a run without a backtest.
NO_FOLDS = Schedule(None, np.ones(1, np.int64), np.zeros(1, np.int64), np.ones(1, bool), 1)


class TableStream:
    """Writes the tables that have rows for each series."""

    def __init__(self, planner: Planner, executor: Executor, folder: Path) -> None:
        self.planner, self.study, self.executor, self.folder = planner, planner.study, executor, folder
        self.failures, self.warnings = Failures(), list[Notice]()
        self.standings = {
            label: Standing(statuses=self.failures.statuses[label]) for label in self.study.candidates.listed
        }
        self.unlisted_baseline: Tally | None = None  # the naive forecast's, in a run that lists none
        self._metrics = self.study.scorer.metrics

    def write(self, scope: Scope) -> None:
        with TableFiles(self.folder) as files:
            for index, shard in enumerate(scope.shards):
                self._write_shard(index, shard.series, files)
            for tables in map(self.executor.output, self.planner.impacts):
                files.append("impact.csv", tables["sums"])
                files.append("impact.parquet", tables["periods"])

    def add_scores(self, standing: Standing, scored: Tables) -> None:
        tallies = Tallies.from_table(scored["tallies"], self._metrics)
        standing.add(tallies, scored["losses"][self.study.rank_by].to_numpy())

    def write_plan(self, label: str, shard_size: int) -> None:
        """Totals, scenarios and drivers, and what a later update needs."""
        study, executor, known = self.study, self.executor, len(self.planner.steps)
        study.check_scenarios([label])
        planned, persistence = self.planner.plan_for(label)
        executor.run(step for step in self.planner.steps[known:] if executor.cache.why_stale(step, {}))
        gappy, unanswered = [], []
        with TableFiles(self.folder) as files:
            for shard, step in planned:
                names = pa.array([study.observed.names[series] for series in shard.series.tolist()])
                for file, table in executor.output(step).items():
                    table = named(table, names)
                    if "has_gaps" in table.column_names:
                        gappy += table.filter(table["has_gaps"])["series"].to_pylist()
                        table = table.drop_columns("has_gaps")
                    if step.kind == "scenarios":
                        unanswered += table.filter(pc.is_nan(table["forecast"]))["series"].to_pylist()
                    files.append(file, table)
        if gappy:
            template = "A period under way has gaps, which its total leaves out. Series: {series}."
            self.warnings.append(Notice("totals_with_gaps", template, series=list(dict.fromkeys(gappy))))
        if unanswered:
            template = "The model cannot take a scenario's values, so it is blank for these series: {series}."
            self.warnings.append(Notice("scenario_failed", template, series=list(dict.fromkeys(unanswered))))
        learned, persistence = executor.resolve((self.planner.learned[label], persistence))
        Taught(model=label, learned=learned, persistence=persistence, shard_size=shard_size).save(self.folder)

    def _write_shard(self, index: int, series: Ints, files: TableFiles) -> None:
        study, panel = self.study, self.study.observed.take(series)
        names, criteria = pa.array(panel.names), []
        for label in study.candidates.listed:
            standing = self.standings[label]
            scored = self._output(self.planner.scores, label, index) or self._no_scores
            ahead = self._output(self.planner.forecasts, label, index) or self._no_forecast
            self.add_scores(standing, scored)
            fits = pa.concat_tables([scored["fits"], ahead["fits"]])
            tables = {name: (scored | ahead)[name] for name in ("backtest", "forecast", "scores", "fitted")}
            tables["fits"] = fits.take(np.argsort(fits["series"].to_numpy(), kind="stable"))
            if study.hierarchy:
                levels = study.levels[series[tables["scores"]["series"].to_numpy()]]
                tables["scores"] = tables["scores"].append_column(
                    "level", pa.array(study.hierarchy.levels).take(levels)
                )
            tables = {name: labelled(table, label, names) for name, table in tables.items()}
            for name, table in tables.items():
                files.append(f"{name}.parquet", table)
            (before,), (after,) = scored["effort"].to_pylist(), ahead["effort"].to_pylist()
            standing.seconds += before["seconds"] + after["seconds"]
            self.failures.add(label, tables["fits"], before["uncalibrated"] + after["uncalibrated"])
            criteria.append(
                ahead["criteria"].append_column("model", pa.repeat(label, ahead["criteria"].num_rows))
            )
            if len(study.observed) == 1:
                standing.aic = next(iter(ahead["criteria"]["aic"].drop_null().to_pylist()), math.nan)
        files.append(
            "data.parquet", data_table(panel, hidden_values(panel, study.events) if study.has_mask else None)
        )
        files.append(
            "series.parquet",
            series_table(panel, study.states[series], study.levels[series] < study.scorer.level_count - 1),
        )
        files.append("leaderboard_aic.csv", aic_table(criteria, panel.names))
        if study.backtest and not study.candidates.baselines():
            tally = study.scorer.score_baseline(
                study.backtest.shards[index].loaded.actuals, season_length(panel.calendar.periods)
            )
            self.unlisted_baseline = self.unlisted_baseline + tally if self.unlisted_baseline else tally

    def _output(self, steps: dict[str, list[Step]], label: str, shard: int) -> Tables | None:
        return self.executor.output(steps[label][shard]) if label in steps else None

    @cached_property
    def _no_scores(self) -> Tables:
        """The backtest's tables, without rows."""
        layout = Layout(self.study.observed.take(NO_SERIES), NO_FOLDS)
        return score_shard(
            Predictions.empty().to_tables(), Actuals(layout), None, self.study.scorer, NO_SERIES
        )

    @cached_property
    def _no_forecast(self) -> Tables:
        study, none = self.study, np.empty(0, bool)
        outlook = Outlook(
            Layout(study.observed.take(NO_SERIES), Schedule.look_ahead(0)),
            Learned(),
            study.asked.forecast,
            none,
            None,
        )
        return forecast_shard(Predictions.empty().to_tables(), outlook, study.scorer.has_sigma, none)
