"""Streams the score steps into a run directory, shard by shard, then ranks the models."""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import groupby
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tsflow.backtest.shards import Shard
from tsflow.engine.executor import Executor
from tsflow.engine.step import Step
from tsflow.pipeline.failures import Failures
from tsflow.pipeline.planner import Planner
from tsflow.pipeline.publishing import Published, aic_table, data_table
from tsflow.rundir.tables import TableFile, TableFiles, write_table
from tsflow.scoring.leaderboard import Row, Standing, rank_models
from tsflow.scoring.metrics import Tally
from tsflow.scoring.verdict import verdict

MOST_THREADS = 4


class Results:
    def __init__(self, planner: Planner, executor: Executor, folder: Path) -> None:
        self.planner, self.study, self.executor, self.folder = planner, planner.study, executor, folder
        self.standings = {label: Standing() for label in self.study.candidates.listed}
        self.failures = Failures()
        self._baselines = self.study.candidates.baselines()
        self._unlisted_baseline: Tally | None = None
        periods = self.study.observed.calendar.periods
        self._season = round(periods[0]) if periods else 1

    def write(self) -> dict[str, Any]:
        """Write every table. Gives what run.json says of the results."""
        with TableFiles(self.folder) as files:
            for shard, shares in groupby(self._outputs(self.planner.scores), lambda share: share.shard):
                self._write_shard(shard, shares, files)
            for tables in self._outputs(self.planner.impacts):
                files.append("impact.csv", tables["sums"])
                files.append("impact.parquet", tables["periods"])
        study = self.study
        rows = rank_models(
            self.standings, self.planner.scorer, study.rank_by, study.schedule, study.asked.seed
        )
        write_table(self.folder / "leaderboard.csv", pa.Table.from_pylist(rows))
        self._write_breakdowns()
        winner, baseline = rows[0]["model"] if rows[0]["rank"] else None, self._baseline(rows)
        chosen = (study.asked.forecast.model or winner) if study.schedule.final_horizon else None
        if chosen:
            self._write_forecast(chosen)
        return {
            "winner": winner,
            "score": rows[0][study.rank_by] if winner else None,
            "baseline": baseline and {"model": baseline["model"], "score": baseline[study.rank_by]},
            "verdict": verdict(rows, study.rank_by, baseline),
            "forecast_model": chosen,
        }

    def _outputs(self, steps: Sequence[Step]) -> Iterator[Any]:
        """In order. NumPy and Arrow release the interpreter's lock, so threads help with many shards."""
        threads = min(self.executor.pool.workers, MOST_THREADS) if len(self.study.scope.shards) > 1 else 1
        if threads == 1:
            yield from map(self.executor.output, steps)
            return
        with ThreadPoolExecutor(threads) as pool:
            ahead: deque[Future[Any]] = deque()
            for step in steps:
                ahead.append(pool.submit(self.executor.output, step))
                if len(ahead) > threads:
                    yield ahead.popleft().result()
            yield from (future.result() for future in ahead)

    def _write_shard(self, shard: Shard, shares: Iterable[Published], files: TableFiles) -> None:
        criteria = []
        for share in shares:
            for name, table in share.tables.items():
                files.append(f"{name}.parquet", table)
            criteria.append(share.criteria)
            standing = self.standings[share.label]
            standing.add(share.scored, self.study.rank_by, share.statuses, share.seconds)
            if len(self.study.observed) == 1:
                standing.aic = next(iter(share.criteria["aic"].drop_null().to_pylist()), math.nan)
            self.failures.add(share)
        panel = self.study.observed.take(shard.series)
        files.append("data.parquet", data_table(panel))
        files.append("leaderboard_aic.csv", aic_table(criteria, panel.names))
        if not self._baselines:
            tally = self.planner.scorer.score_baseline(shard.loaded.actuals, self._season)
            self._unlisted_baseline = self._unlisted_baseline + tally if self._unlisted_baseline else tally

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
