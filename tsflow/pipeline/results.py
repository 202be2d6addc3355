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

from tsflow.backtest.folds import Schedule
from tsflow.backtest.origins import Layout
from tsflow.backtest.predictions import Predictions
from tsflow.combine.learned import Learned
from tsflow.core.frequency import season_length
from tsflow.engine.executor import Executor
from tsflow.engine.step import Tables
from tsflow.pipeline.failures import Failures
from tsflow.pipeline.planner import Planner
from tsflow.pipeline.publishing import aic_table, data_table, forecast_shard, labelled
from tsflow.rundir.tables import TableFile, TableFiles, write_table
from tsflow.scoring.leaderboard import Row, Standing, rank_models
from tsflow.scoring.metrics import Tally
from tsflow.scoring.scorer import Tallies
from tsflow.scoring.verdict import verdict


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
        with TableFiles(self.folder) as files:
            for index in range(len(study.backtest.shards)):
                self._write_shard(index, files)
            for tables in map(self.executor.output, self.planner.impacts):
                files.append("impact.csv", tables["sums"])
                files.append("impact.parquet", tables["periods"])
        rows = rank_models(self.standings, study.scorer, study.rank_by, study.schedule, study.asked.seed)
        write_table(self.folder / "leaderboard.csv", pa.Table.from_pylist(rows))
        self._write_breakdowns()
        winner, baseline = rows[0]["model"] if rows[0]["rank"] else None, self._baseline(rows)
        chosen = (study.asked.forecast.model or winner) if study.horizon else None
        if chosen:
            self._write_forecast(chosen)
        return {
            "winner": winner,
            "score": rows[0][study.rank_by] if winner else None,
            "baseline": baseline and {"model": baseline["model"], "score": baseline[study.rank_by]},
            "verdict_sentences": verdict(rows, study.rank_by, baseline),
            "forecast_model": chosen,
        }

    def _write_shard(self, index: int, files: TableFiles) -> None:
        study, shard = self.study, self.study.backtest.shards[index]
        panel = study.observed.take(shard.series)
        names, criteria = pa.array(panel.names), []
        for label, standing in self.standings.items():
            scored = self.executor.output(self.planner.scores[label][shard])
            ahead = (
                self.executor.output(self.planner.forecasts[label][study.look_ahead.shards[index]])
                if study.look_ahead
                else self._no_forecast
            )
            standing.add(
                Tallies.from_table(scored["tallies"], self._metrics),
                scored["losses"][study.rank_by].to_numpy(),
            )
            fits = pa.concat_tables([scored["fits"], ahead["fits"]])
            tables = {name: (scored | ahead)[name] for name in ("backtest", "forecast", "scores", "fitted")}
            tables["fits"] = fits.take(np.argsort(fits["series"].to_numpy(), kind="stable"))
            if study.hierarchy:
                levels = study.levels[shard.series[tables["scores"]["series"].to_numpy()]]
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
        files.append("data.parquet", data_table(panel))
        files.append("leaderboard_aic.csv", aic_table(criteria, panel.names))
        if not self._baselines:
            tally = study.scorer.score_baseline(shard.loaded.actuals, self._season)
            self._unlisted_baseline = self._unlisted_baseline + tally if self._unlisted_baseline else tally

    @cached_property
    def _no_forecast(self) -> Tables:
        """The look ahead's tables, without rows."""
        layout = Layout(self.study.observed.take(np.empty(0, np.int64)), Schedule.look_ahead(0))
        return forecast_shard(
            Predictions.empty().to_tables(), layout, Learned(), self.study.scorer, np.empty(0, bool)
        )

    def _baseline(self, rows: list[Row]) -> Row | None:
        """The better of the naive models that ran or, without one, the naive forecast scored here."""
        if self._unlisted_baseline is None:
            return next(row for row in rows if row["model"] in self._baselines)
        scores = self._unlisted_baseline.totals()
        label = "seasonal_naive" if self._season > 1 else "naive"
        return {"model": label, **scores} if self.study.rank_by in scores else None

    def _write_breakdowns(self) -> None:
        schedule, hierarchy = self.study.schedule, self.study.hierarchy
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
