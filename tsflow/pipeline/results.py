"""Turns the outputs of a run's steps into its leaderboards and its verdict."""

import math
import operator
from collections.abc import Sequence
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from tsflow.core.frequency import season_length
from tsflow.core.notices import Notice
from tsflow.engine.executor import Executor
from tsflow.engine.step import Step
from tsflow.pipeline.chosen_model import ChosenModel
from tsflow.pipeline.failures import Failures
from tsflow.pipeline.planner import Planner
from tsflow.pipeline.planning_tables import NOTED
from tsflow.pipeline.writing import NO_FOLDS, SeriesTables, by_series, named
from tsflow.rundir.tables import write_table
from tsflow.scoring.leaderboard import Row, Standing, rank_models, unless_beaten
from tsflow.scoring.scorer import Tallies
from tsflow.scoring.verdict import UNTESTED, verdict

PLANNING_WARNINGS = {  # by kind of step, about the series that it notes
    "totals": (
        "totals_with_gaps",
        "A period under way has gaps, which its total fills with naive forecasts. Series: {series}.",
    ),
    "scenarios": (
        "scenario_failed",
        "The model cannot take a scenario's values, so it is blank for these series: {series}.",
    ),
}


class Results:
    """Ranks the models, chooses whose forecast is signed, and writes every table."""

    def __init__(self, planner: Planner, executor: Executor, folder: Path) -> None:
        self.planner, self.study, self.executor, self.folder = planner, planner.study, executor, folder
        self.schedule = self.study.backtest.schedule if self.study.backtest else NO_FOLDS
        self.tables, self.failures = SeriesTables(planner), Failures()
        self.standings = {
            label: self._standing(label, planner.scores.get(label))
            for label in self.study.candidates.listed
            if label not in planner.given_scores
        }
        for shard in range(len(self.tables.shards)):
            for label in self.study.candidates.listed:
                self._count_fits(label, shard)
        self.warnings = list(self.failures.warnings())

    def write(self) -> dict[str, Any]:
        """Gives what run.json says of the results."""
        study = self.study
        rows = self._ranked(self.standings)
        write_table(self.folder / "leaderboard.csv", pa.Table.from_pylist(rows))
        if study.backtest:
            self._write_breakdowns()
            self._write_given()
        winner, baseline = rows[0]["model"] if rows[0]["rank"] else None, self._baseline(rows)
        sentences = verdict(rows, study.rank_by, baseline) if study.backtest else [UNTESTED]
        chosen = self._chosen(rows) if study.horizon else None
        self.tables.write(self.executor, self.folder, chosen, self._run_planning(chosen) if chosen else {})
        if winner and chosen not in (None, winner):
            why = (
                "forecast.model names it"
                if study.asked.forecast.model
                else f"{winner} {self._why_not(winner)}"
            )
            sentences.append(f"forecast.csv holds {chosen}, since {why}.")
        return {
            "winner": winner,
            "score": rows[0][study.rank_by] if winner else None,
            "baseline": baseline and {"model": baseline["model"], "score": baseline[study.rank_by]},
            "verdict_sentences": sentences,
            "forecast_model": chosen,
        }

    def _standing(self, label: str, steps: Sequence[Step] | None) -> Standing:
        """From its scores on each shard."""
        outputs = [self.executor.output(step, ["tallies", "losses"]) for step in steps or ()]
        outputs, metrics = outputs or [self.tables.no_scores], self.study.scorer.metrics
        return Standing(
            reduce(Tallies.plus, (Tallies.from_table(one["tallies"], metrics) for one in outputs)),
            np.concatenate([one["losses"][self.study.rank_by] for one in outputs]),
            self.failures.statuses[label],
        )

    def _count_fits(self, label: str, shard: int) -> None:
        steps = [own[label][shard] for own in (self.planner.scores, self.planner.forecasts) if label in own]
        outputs = [self.executor.output(step, ["faults", "effort"]) for step in steps]
        if not outputs:
            return
        efforts = [one["effort"].to_pylist()[0] for one in outputs]
        effort = {name: sum(one[name] for one in efforts) for name in efforts[0]}
        faults = named(by_series(*(one["faults"] for one in outputs)), self.tables.names[shard])
        self.failures.add(label, faults, effort["fits"], effort["uncalibrated"])
        if standing := self.standings.get(label):
            standing.seconds += effort["seconds"]
            if len(self.study.observed) == 1:
                criteria = self.executor.resolve(self.tables.ahead(label, shard, "criteria"))
                standing.aic = next(iter(criteria["aic"].drop_null().to_pylist()), math.nan)

    def _run_planning(self, label: str) -> dict[str, list[Step]]:
        """Runs the steps of totals, scenarios and drivers, and saves what a later update needs."""
        executor, known = self.executor, len(self.planner.steps)
        for scenario in self.study.scenarios:
            scenario.check(self.study.candidates, [label])
        planned, persistence = self.planner.plan_for(label)
        executor.run(step for step in self.planner.steps[known:] if executor.cache.why_stale(step, {}))
        for kind, wording in PLANNING_WARNINGS.items():
            steps, noted = planned.get(kind, []), []
            for step, names in zip(steps, self.tables.names_by_step(steps), strict=False):
                noted += names.take(executor.output(step, [NOTED])[NOTED]["series"]).to_pylist()
            if noted:
                self.warnings.append(Notice(*wording, series=list(dict.fromkeys(noted))))
        learned, persistence = executor.resolve((self.planner.learned[label], persistence))
        size = self.study.scope.shard_size
        ChosenModel(model=label, learned=learned, persistence=persistence, shard_size=size).save(self.folder)
        return planned

    def _ranked(self, standings: dict[str, Standing]) -> list[Row]:
        study = self.study
        return rank_models(standings, study.scorer, study.rank_by, self.schedule, study.asked.seed)

    def _chosen(self, rows: list[Row]) -> str | None:
        """The model of forecast.csv."""
        study, able = self.study, self.planner.forecasts
        if named := self.planner.chosen.model if self.planner.chosen else study.asked.forecast.model:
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
            standings = {label: self._standing(label, steps) for label, steps in by_model.items()}
            about = {"given": name, "points": self.study.given[name].covered_points}
            rows += [about | row for row in self._ranked(standings)]
        if rows:
            write_table(
                self.folder / "leaderboard_given.csv", pa.Table.from_pylist(rows).drop_columns("seconds")
            )

    def _baseline(self, rows: list[Row]) -> Row | None:
        """The better of the naive models that ran or, without one, the naive forecast scored here."""
        study = self.study
        if not study.backtest:
            return None
        if listed := study.candidates.baselines():
            return next(row for row in rows if row["model"] in listed)
        lag = season_length(study.observed.calendar.periods)
        tallies = (study.scorer.score_baseline(shard.loaded.actuals, lag) for shard in study.backtest.shards)
        scores = reduce(operator.add, tallies).totals()
        label = "seasonal_naive" if lag > 1 else "naive"
        return {"model": label, **scores} if study.rank_by in scores else None

    def _write_breakdowns(self) -> None:
        schedule, hierarchy = self.schedule, self.study.hierarchy
        keys: dict[str, Sequence[Any]] = {
            "fold": range(1, schedule.fold_count + 1),
            "lead": range(schedule.gap + 1, schedule.gap + schedule.horizon + 1),
            **({"level": hierarchy.levels} if hierarchy else {}),
        }
        for column, values in keys.items():
            scores = [getattr(one.tallies, f"by_{column}").values() for one in self.standings.values()]
            models = [label for label in self.standings for _ in values]
            table = {"model": models, column: [*values] * len(scores)}
            table |= {metric: pa.chunked_array([own[metric] for own in scores]) for metric in scores[0]}
            write_table(self.folder / f"scores_by_{column}.csv", pa.table(table))
