"""Streams the score steps into a run directory, shard by shard, then ranks the models."""

import math
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from itertools import groupby
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tsflow.core.errors import listing
from tsflow.engine.executor import Executor
from tsflow.engine.step import Step
from tsflow.evaluation.calibrate import LEAST_ERRORS
from tsflow.evaluation.leaderboard import Row, Standing, rank_models, verdict
from tsflow.evaluation.metrics import Tally
from tsflow.pipeline.planner import Planner
from tsflow.pipeline.publishing import Published, aic_table, data_table
from tsflow.pipeline.shards import Block
from tsflow.rundir.tables import TableFile, write_table

BASELINES = ("naive", "seasonal_naive")
MOST_THREADS = 4
MOST_FAILURE_LINES = 10


class Results:
    def __init__(self, planner: Planner, executor: Executor, folder: Path) -> None:
        self.planner, self.study, self.executor, self.folder = planner, planner.study, executor, folder
        self.standings = {label: Standing() for label in self.study.lineup.listed}
        self.baselines = [
            label
            for label, model in self.study.lineup.fitted.items()
            if model.name in BASELINES and label in self.standings and not any(vars(model).values())
        ]
        self._failures: Counter[tuple[str, str]] = Counter()  # by model and message, numbers aside
        self._examples: dict[tuple[str, str], str] = {}
        self._uncalibrated: Counter[str] = Counter()
        self._unlisted_baseline: Tally | None = None

    def write(self) -> dict[str, Any]:
        """Write every table. Gives what run.json says of the results."""
        with ExitStack() as stack:
            files: dict[str, TableFile] = {}

            def append(name: str, table: pa.Table) -> None:
                if name not in files:
                    files[name] = stack.enter_context(TableFile(self.folder / name))
                files[name].append(table)

            for shard, shares in groupby(self._outputs(self.planner.scores), lambda share: share.shard):
                self._write_shard(shard, shares, append)
            for tables in self._outputs(self.planner.impacts):
                append("impact.csv", tables["sums"])
                append("impact.parquet", tables["periods"])
        return self._rank()

    def _outputs(self, steps: Sequence[Step]) -> Iterator[Any]:
        """In order. NumPy and Arrow release the interpreter's lock, so threads help with many shards."""
        if (
            len(self.study.scope.shards) == 1
            or (threads := min(self.executor.pool.workers, MOST_THREADS)) == 1
        ):
            yield from map(self.executor.output, steps)
            return
        with ThreadPoolExecutor(threads) as pool:
            ahead: deque[Future[Any]] = deque()
            for step in steps:
                ahead.append(pool.submit(self.executor.output, step))
                if len(ahead) > threads:
                    yield ahead.popleft().result()
            yield from (future.result() for future in ahead)

    def _write_shard(
        self, shard: Block, shares: Iterable[Published], append: Callable[[str, pa.Table], None]
    ) -> None:
        criteria = []
        for share in shares:
            for name, table in share.tables.items():
                append(f"{name}.parquet", table)
            criteria.append(share.criteria)
            standing = self.standings[share.label]
            standing.add(share.scored, self.study.rank_by)
            standing.statuses += share.statuses
            standing.seconds += share.seconds
            self._uncalibrated[share.label] += share.uncalibrated
            if len(self.study.observed) == 1:
                standing.aic = next(
                    (aic for aic in share.criteria["aic"].to_pylist() if aic is not None), math.nan
                )
            if share.statuses["failed"]:
                self._note_failures(share.label, share.tables["fits"])
        panel = self.study.observed.take(shard.series)
        append("data.parquet", data_table(panel))
        append("leaderboard_aic.csv", aic_table(criteria, panel.names))
        if not self.baselines:
            tally = self.planner.scorer.score_baseline(shard.loaded.truth, self._season)
            self._unlisted_baseline = self._unlisted_baseline + tally if self._unlisted_baseline else tally

    @property
    def _season(self) -> int:
        periods = self.study.observed.calendar.periods
        return round(periods[0]) if periods else 1

    def _note_failures(self, label: str, fits: pa.Table) -> None:
        failed = fits.filter(pc.equal(fits["status"], "failed"))
        for series, message in zip(failed["series"].to_pylist(), failed["message"].to_pylist(), strict=True):
            kind = label, re.sub(r"\d+", "", message)[:60]
            self._failures[kind] += 1
            self._examples.setdefault(kind, f"series {series!r}: {message.rstrip('.')[:300]}")

    def _rank(self) -> dict[str, Any]:
        study, schedule, validation = self.study, self.study.scope.schedule, self.study.experiment.validation
        rows = rank_models(
            self.standings, self.planner.scorer, study.rank_by, schedule.overlap, study.experiment.seed
        )
        write_table(self.folder / "leaderboard.csv", pa.Table.from_pylist(rows))
        self._write_breakdown("fold", "by_fold", list(range(1, schedule.fold_count + 1)))
        self._write_breakdown(
            "lead", "by_lead", list(range(validation.gap + 1, validation.gap + schedule.horizon + 1))
        )
        if study.hierarchy:
            self._write_breakdown("level", "by_level", study.hierarchy.levels)
        winner = rows[0]["model"] if rows[0]["rank"] else None
        chosen, baseline = study.experiment.forecast.model or winner, self._baseline(rows)
        if chosen and schedule.final_horizon:
            self._write_forecast(chosen)
        return {
            "winner": winner,
            "score": rows[0][study.rank_by] if winner else None,
            "baseline": baseline and {"model": baseline["model"], "score": baseline[study.rank_by]},
            "verdict": verdict(rows, study.rank_by, baseline),
            "forecast_model": chosen if schedule.final_horizon else None,
            "warnings": list(self._warnings()),
        }

    def _baseline(self, rows: list[Row]) -> Row | None:
        if self._unlisted_baseline is None:
            return next(row for row in rows if row["model"] in self.baselines)
        scores = self._unlisted_baseline.totals()
        return {"model": BASELINES[self._season > 1], **scores} if self.study.rank_by in scores else None

    def _write_breakdown(self, column: str, tally: str, keys: Sequence[Any]) -> None:
        values = [getattr(standing.totals, tally).values() for standing in self.standings.values()]
        table = {"model": [label for label in self.standings for _ in keys], column: list(keys) * len(values)}
        table |= {name: pa.chunked_array([scores[name] for scores in values]) for name in values[0]}
        write_table(self.folder / f"scores_by_{column}.csv", pa.table(table))

    def _write_forecast(self, label: str) -> None:
        with (
            TableFile(self.folder / "forecast.csv") as file,
            pq.ParquetFile(self.folder / "forecast.parquet") as source,
        ):
            for group in range(source.num_row_groups):
                table = source.read_row_group(group)
                file.append(table.filter(pc.equal(table["model"], label)))

    def _warnings(self) -> Iterator[str]:
        for (label, kind), count in self._failures.most_common(MOST_FAILURE_LINES):
            total = self.standings[label].statuses.total()
            yield f"{label}: {count:,} of {total:,} fits failed, and a naive forecast stands in. For example, {self._examples[label, kind]}."
        if len(self._failures) > MOST_FAILURE_LINES:
            yield f"{len(self._failures) - MOST_FAILURE_LINES:,} more kinds of failure are in fits.parquet."
        if stuck := [
            f"{label} ({count:,})"
            for label, standing in self.standings.items()
            if (count := standing.statuses["not_converged"])
        ]:
            yield f"Some fits did not converge, and were used as they stood: {listing(stuck)}."
        if short := +self._uncalibrated:
            yield f"With under {LEAST_ERRORS} earlier errors to calibrate on, up to {max(short.values()):,} fits each of {listing(list(short))} keep the model's own intervals."
