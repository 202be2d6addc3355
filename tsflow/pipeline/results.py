"""Streams the last steps' outputs into a run directory, shard by shard, then ranks the models."""

import math
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tsflow.backtest.actuals import Actuals
from tsflow.backtest.events import hidden_values
from tsflow.backtest.folds import Schedule
from tsflow.backtest.origins import Layout
from tsflow.backtest.predictions import Predictions
from tsflow.combine.learned import Learned
from tsflow.core.arrays import Ints
from tsflow.core.frequency import season_length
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
    score_shard,
    series_table,
)
from tsflow.pipeline.taught import Taught
from tsflow.rundir.tables import TableFile, TableFiles, write_table
from tsflow.scoring.leaderboard import Row, Standing, rank_models, unless_beaten
from tsflow.scoring.metrics import Tally
from tsflow.scoring.scorer import Tallies
from tsflow.scoring.verdict import UNTESTED, choice, verdict

NO_SERIES = np.empty(0, np.int64)
NO_FOLDS = Schedule(
    None, np.ones(1, np.int64), np.zeros(1, np.int64), np.ones(1, bool), 1
)  # for empty tables


class Results:
    """Writes a run's tables."""

    def __init__(self, planner: Planner, executor: Executor, folder: Path) -> None:
        self.planner, self.study, self.executor, self.folder = planner, planner.study, executor, folder
        self.failures = Failures()
        self.standings = {
            label: Standing(statuses=self.failures.statuses[label]) for label in self.study.candidates.listed
        }
        self._metrics = self.study.scorer.metrics
        self._baselines = self.study.candidates.baselines()
        self._unlisted_baseline: Tally | None = None
        self._season = season_length(self.study.observed.calendar.periods)

    def write(self) -> dict[str, Any]:
        """Write every table. Gives what run.json says of the results."""
        study = self.study
        scope = study.backtest or study.look_ahead
        assert scope
        with TableFiles(self.folder) as files:
            for index, shard in enumerate(scope.shards):
                self._write_shard(index, shard.series, files)
            for tables in map(self.executor.output, self.planner.impacts):
                files.append("impact.csv", tables["sums"])
                files.append("impact.parquet", tables["periods"])
        schedule = study.backtest.schedule if study.backtest else NO_FOLDS
        rows = rank_models(self.standings, study.scorer, study.rank_by, schedule, study.asked.seed)
        write_table(self.folder / "leaderboard.csv", pa.Table.from_pylist(rows))
        if study.backtest:
            self._write_breakdowns(schedule)
        winner, baseline = rows[0]["model"] if rows[0]["rank"] else None, self._baseline(rows)
        sentences = verdict(rows, study.rank_by, baseline) if study.backtest else [UNTESTED]
        if chosen := self._chosen(rows, schedule) if study.horizon else None:
            self._write_forecast(chosen)
            learned = self.executor.resolve(self.planner.learned[chosen])
            Taught(model=chosen, learned=learned, shard_size=scope.shard_size).save(self.folder)
        if winner and chosen not in (None, winner, study.asked.forecast.model):
            sentences.append(
                choice(str(chosen), winner, winner in study.candidates.using_every_driver(study.training))
            )
        return {
            "winner": winner,
            "score": rows[0][study.rank_by] if winner else None,
            "baseline": baseline and {"model": baseline["model"], "score": baseline[study.rank_by]},
            "verdict_sentences": sentences,
            "forecast_model": chosen,
        }

    def _chosen(self, rows: list[Row], schedule: Schedule) -> str | None:
        """The model of forecast.csv."""
        study, is_default = self.study, self.study.asked.models is None
        if self.planner.taught:
            return self.planner.taught.model
        if study.asked.forecast.model:
            return study.asked.forecast.model
        if not study.backtest:
            return next(iter(study.candidates.members or study.candidates.listed))
        if not (rows[0]["rank"] and is_default):
            return rows[0]["model"] if rows[0]["rank"] else None
        rivals = study.candidates.using_every_driver(study.training)
        return unless_beaten("ensemble", rivals, rows, self.standings, study.rank_by, schedule)

    def _write_shard(self, index: int, series: Ints, files: TableFiles) -> None:
        study, panel = self.study, self.study.observed.take(series)
        names, criteria = pa.array(panel.names), []
        for label, standing in self.standings.items():
            scored = self._output(self.planner.scores, label, index) or self._no_scores
            ahead = self._output(self.planner.forecasts, label, index) or self._no_forecast
            standing.add(
                Tallies.from_table(scored["tallies"], self._metrics),
                scored["losses"][study.rank_by].to_numpy(),
            )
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
        has_mask = panel.mask is not None or any(event.treat == "mask" for event in study.events)
        files.append(
            "data.parquet", data_table(panel, hidden_values(panel, study.events) if has_mask else None)
        )
        files.append(
            "series.parquet",
            series_table(panel, study.states[series], study.levels[series] < study.scorer.level_count - 1),
        )
        files.append("leaderboard_aic.csv", aic_table(criteria, panel.names))
        if study.backtest and not self._baselines:
            tally = study.scorer.score_baseline(study.backtest.shards[index].loaded.actuals, self._season)
            self._unlisted_baseline = self._unlisted_baseline + tally if self._unlisted_baseline else tally

    def _output(self, steps: dict[str, list[Step]], label: str, shard: int) -> Tables | None:
        return self.executor.output(steps[label][shard]) if steps else None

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

    def _baseline(self, rows: list[Row]) -> Row | None:
        """The better of the naive models that ran or, without one, the naive forecast scored here."""
        if self._unlisted_baseline is None:
            return next(
                (row for row in rows if row["model"] in self._baselines and self.study.backtest), None
            )
        scores = self._unlisted_baseline.totals()
        label = "seasonal_naive" if self._season > 1 else "naive"
        return {"model": label, **scores} if self.study.rank_by in scores else None

    def _write_breakdowns(self, schedule: Schedule) -> None:
        hierarchy = self.study.hierarchy
        keys: dict[str, Sequence[Any]] = {
            "fold": range(1, schedule.fold_count + 1),
            "lead": range(schedule.gap + 1, schedule.gap + schedule.horizon + 1),
            **({"level": hierarchy.levels} if hierarchy else {}),
        }
        for column, values in keys.items():
            scores = [
                getattr(standing.totals, f"by_{column}").values() for standing in self.standings.values()
            ]
            table = {
                "model": [label for label in self.standings for _ in values],
                column: [*values] * len(scores),
            }
            table |= {metric: pa.chunked_array([own[metric] for own in scores]) for metric in scores[0]}
            write_table(self.folder / f"scores_by_{column}.csv", pa.table(table))

    def _write_forecast(self, label: str) -> None:
        with (
            TableFile(self.folder / "forecast.csv") as file,
            pq.ParquetFile(self.folder / "forecast.parquet") as source,
        ):
            for group in range(source.num_row_groups):
                table = source.read_row_group(group)
                file.append(table.filter(pc.equal(table["model"], label)))
