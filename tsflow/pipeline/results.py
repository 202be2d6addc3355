"""Turns the outputs of a run's steps into its leaderboards and its verdict."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tsflow.core.frequency import season_length
from tsflow.core.notices import Notice
from tsflow.engine.executor import Executor
from tsflow.pipeline.planner import Planner
from tsflow.pipeline.streaming import NO_FOLDS, TableStream
from tsflow.rundir.tables import TableFile, write_table
from tsflow.scoring.leaderboard import Row, Standing, rank_models, unless_beaten
from tsflow.scoring.verdict import UNTESTED, verdict


class Results:
    """Ranks the models, chooses whose forecast is signed, and writes every table."""

    def __init__(self, planner: Planner, executor: Executor, folder: Path) -> None:
        self.planner, self.study, self.executor, self.folder = planner, planner.study, executor, folder
        self.stream = TableStream(planner, executor, folder)
        self.schedule = self.study.backtest.schedule if self.study.backtest else NO_FOLDS
        self.standings = {
            label: standing
            for label, standing in self.stream.standings.items()
            if label not in planner.given_scores
        }

    def write(self) -> dict[str, Any]:
        """Gives what run.json says of the results."""
        study, scope = self.study, self.study.backtest or self.study.look_ahead
        assert scope
        self.stream.write(scope)
        rows = self._ranked(self.standings)
        write_table(self.folder / "leaderboard.csv", pa.Table.from_pylist(rows))
        if study.backtest:
            self._write_breakdowns()
            self._write_given()
        winner, baseline = rows[0]["model"] if rows[0]["rank"] else None, self._baseline(rows)
        sentences = verdict(rows, study.rank_by, baseline) if study.backtest else [UNTESTED]
        if chosen := self._chosen(rows) if study.horizon else None:
            self._write_forecast(chosen)
            self.stream.write_plan(chosen, scope.shard_size)
        if winner and chosen not in (None, winner, study.asked.forecast.model):
            sentences.append(f"forecast.csv holds {chosen}, since {winner} {self._why_not(winner)}.")
        return {
            "winner": winner,
            "score": rows[0][study.rank_by] if winner else None,
            "baseline": baseline and {"model": baseline["model"], "score": baseline[study.rank_by]},
            "verdict_sentences": sentences,
            "forecast_model": chosen,
        }

    def warnings(self) -> list[Notice]:
        return [*self.stream.failures.warnings(), *self.stream.warnings]

    def _ranked(self, standings: dict[str, Standing]) -> list[Row]:
        study = self.study
        return rank_models(standings, study.scorer, study.rank_by, self.schedule, study.asked.seed)

    def _chosen(self, rows: list[Row]) -> str | None:
        """The model of forecast.csv."""
        study, able = self.study, self.planner.forecasts
        if named := self.planner.taught.model if self.planner.taught else study.asked.forecast.model:
            return named
        if not study.backtest:
            return next(iter(study.candidates.members or able))
        if rows[0]["rank"] and study.asked.models is None:
            rivals = study.candidates.using_every_driver(study.training)
            return unless_beaten("ensemble", rivals, rows, self.standings, study.rank_by, self.schedule)
        return next((row["model"] for row in rows if row["rank"] and row["model"] in able), None)

    def _why_not(self, winner: str) -> str:
        if winner not in self.planner.forecasts:
            return "lacks values for the periods ahead"
        if winner not in self.study.candidates.using_every_driver(self.study.training):
            return "does not use every driver"
        return "is not significantly better"

    def _write_given(self) -> None:
        """Every model on the points that a partial forecast covers."""
        rows = []
        for name, by_model in self.planner.given_scores.items():
            standings = {
                label: Standing(statuses=self.stream.standings[label].statuses) for label in by_model
            }
            for label, steps in by_model.items():
                for scored in map(self.executor.output, steps):
                    self.stream.add_scores(standings[label], scored)
            points = self.study.given[name].covered_points
            rows += (
                [{"given": name, "points": points} | row for row in self._ranked(standings)]
                if standings
                else []
            )
        if rows:
            write_table(
                self.folder / "leaderboard_given.csv", pa.Table.from_pylist(rows).drop_columns("seconds")
            )

    def _baseline(self, rows: list[Row]) -> Row | None:
        """The better of the naive models that ran or, without one, the naive forecast scored here."""
        if (tally := self.stream.unlisted_baseline) is None:
            listed = self.study.candidates.baselines() if self.study.backtest else []
            return next((row for row in rows if row["model"] in listed), None)
        label = "seasonal_naive" if season_length(self.study.observed.calendar.periods) > 1 else "naive"
        return {"model": label, **tally.totals()} if self.study.rank_by in tally.metrics else None

    def _write_breakdowns(self) -> None:
        schedule, hierarchy = self.schedule, self.study.hierarchy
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
