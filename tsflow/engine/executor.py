"""Carries out steps in waves, each after its inputs: in this process if that is quicker, else on a pool."""

import math
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import chain, count, groupby
from pathlib import Path
from typing import Any

from tsflow.core.errors import TsflowError
from tsflow.core.notices import Notice
from tsflow.engine.cache import Cache, CachedTask, CacheEntry
from tsflow.engine.isolation import stop_helper
from tsflow.engine.observer import Observer
from tsflow.engine.pools import Finished, Job, LocalPool, WorkerDied, run_job
from tsflow.engine.step import Call, Deferred, Result, Step, Tables, Task, map_nested
from tsflow.kernels.compiling import compile_missing

SMALL_JOB_SECONDS = 3.0  # workers take about this long to pay for their start
SMALL_TASK_SECONDS = 0.01  # a shorter one takes as long to send as to run
TASK_SECONDS = 1.0  # short enough to balance the workers' loads, and to lose little on Ctrl-C
MOST_FRUITLESS_DEATHS = 3


class Executor:
    """Runs stale steps, and gives any step's output."""

    def __init__(self, cache: Cache, pool: LocalPool, observer: Observer) -> None:
        self.cache, self.pool, self.observer = cache, pool, observer
        self.seconds: dict[str, float] = defaultdict(float)  # by key, for the steps that ran
        self.warnings: list[Notice] = []
        self._scratch: tempfile.TemporaryDirectory[str] | None = None  # for what the cache may not keep
        self._unrepeatable: set[str] = set()
        self._stored: set[str] = set()
        self._held: dict[str, Tables] = {}  # outputs of which many tasks of one wave each take a part
        self._has_workers = False

    def close(self) -> None:
        stop_helper()
        self.pool.close()
        if self._scratch:
            self._scratch.cleanup()

    def run(self, stale: Iterable[Step]) -> None:
        """Steps with one key run once."""
        from threadpoolctl import threadpool_limits

        steps = {step.key: step for step in stale if step.key not in self._stored}.values()
        if not steps:
            return
        if not self.pool.is_remote:
            compile_missing([module for step in steps for module in step.kernels], self.observer.note)
        self.observer.start(sum(step.units for step in steps))
        try:
            with threadpool_limits(1):  # as in a worker: a sum split over threads would round differently
                for _, wave in groupby(sorted(steps, key=lambda step: step.depth), lambda step: step.depth):
                    self._run_wave(list(wave))
        finally:
            self.observer.finish()

    def output(self, step: Step) -> Tables:
        """Read it, or compute it here: a cache entry can be pruned or damaged at any time."""
        if (tables := self._read(step)) is not None:
            return tables
        jobs = (Job(0, task, step.is_foreign) for task in self.tasks(step, 1))
        return self._keep(step, [run_job(job).result for job in jobs])

    def resolve(self, argument: Any, holds: bool = False) -> Any:
        """The argument with each step and each deferred value in it worked out."""
        return map_nested(partial(self._value, holds), argument)

    def _value(self, holds: bool, item: Any) -> Any:
        if isinstance(item, Step):
            if holds and item.key not in self._held:
                self._held[item.key] = self.output(item)
            return self._held.get(item.key) or self.output(item)
        return (
            item.function(*self.resolve(item.arguments, holds=True)) if isinstance(item, Deferred) else item
        )

    def tasks(self, step: Step, pieces: int, shares_cache: bool = False) -> list[Task]:
        """`shares_cache` says that they run on this machine."""
        work = step.work
        shares_cache = shares_cache and not self._scratch  # scratch has outputs that the cache lacks
        if isinstance(work, Call):
            arguments = map_nested(_as_entry, work.arguments) if shares_cache else work.arguments
            tasks: list[Task] = [replace(work, arguments=self.resolve(arguments))]
        else:
            tasks = list(work.cut(pieces))
            shares_cache = shares_cache and work.only_stacks and len(tasks) == 1
        return [CachedTask(tasks[0], self.cache, step.key)] if shares_cache else tasks

    def _run_wave(self, steps: Sequence[Step]) -> None:
        wave = _Wave(steps, self)
        with closing(self._results(wave)) as results:
            for finished in results:
                self.observer.advance(finished.result.done, finished.result.failed)
                step, shares = wave.record(finished)
                self.seconds[step.key] += finished.seconds
                if shares and shares[0].tables:
                    self._keep(step, shares)
                elif shares:  # the task has dealt with the cache itself
                    self._stored.add(step.key)
        self._held.clear()

    def _results(self, wave: "_Wave") -> Generator[Finished, None, None]:
        jobs = wave.jobs()
        if not wave.is_foreign and self._is_quicker_here(wave):
            # The estimate may be wrong, so the clock has the last word.
            deadline = time.monotonic() + SMALL_JOB_SECONDS
            for job in jobs:
                yield run_job(job)
                if time.monotonic() > deadline and wave.share_done < 0.6:
                    break
            else:
                return
        if not self.pool.is_remote and self.pool.workers == 1:
            for job in jobs:
                yield run_job(job._replace(careful=wave.is_risky(job)))
            return
        self._has_workers, deaths = True, 0
        while deaths < MOST_FRUITLESS_DEATHS:
            lost = [job._replace(careful=True) for job in wave.under_way()]
            try:
                for finished in self.pool.run(chain(lost, jobs)):
                    deaths = 0
                    yield finished
                return
            except WorkerDied:
                deaths += 1
                self.observer.note("A worker died. Its tasks run again.")
        raise TsflowError(
            "Workers keep dying, perhaps for lack of memory. Try fewer --jobs; finished steps are cached."
        )

    def _is_quicker_here(self, wave: "_Wave") -> bool:
        if not wave.units and (len(wave.steps) == 1 or wave.seconds < SMALL_TASK_SECONDS * len(wave.steps)):
            return True
        return wave.seconds < SMALL_JOB_SECONDS and not (self.pool.is_remote or self._has_workers)

    def _read(self, step: Step) -> Tables | None:
        if self._scratch and (tables := Cache(Path(self._scratch.name)).read(step.key)) is not None:
            return tables
        return self.cache.read(step.key)

    def _keep(self, step: Step, shares: Sequence[Result]) -> Tables:
        parts = [share.tables for share in shares]
        tables = parts[0] if isinstance(step.work, Call) else step.work.merge(parts)
        inherits = self._unrepeatable.intersection(source.key for source in step.inputs)
        if inherits or not all(share.repeatable for share in shares):
            self._unrepeatable.add(step.key)
        # An output that was pruned under this run goes to scratch, where no prune can reach it again.
        is_cacheable = step.key not in self._unrepeatable and step.key not in self._stored
        self._stored.add(step.key)
        if is_cacheable:
            try:
                self.cache.write(step.key, tables)
                return tables
            except OSError as error:
                template = "The cache {folder} cannot be written ({reason})."
                notice = Notice("cache", template, folder=str(self.cache.folder), reason=error.strerror)
                self.warnings += [] if notice in self.warnings else [notice]
        self._scratch = self._scratch or tempfile.TemporaryDirectory(prefix="tsflow-")
        Cache(Path(self._scratch.name)).write(step.key, tables)
        return tables


def _as_entry(item: Any) -> Any:
    return CacheEntry(item.key) if isinstance(item, Step) else item


class _Wave:
    """Steps that do not depend on each other. It cuts them into jobs as workers ask, and gathers shares."""

    def __init__(self, steps: Sequence[Step], executor: Executor) -> None:
        self.steps, self._executor = steps, executor
        self.seconds = sum(step.seconds for step in steps)
        self.units = sum(step.units for step in steps)
        self.is_foreign = any(step.is_foreign for step in steps)
        self._under_way: dict[int, tuple[Step, Job]] = {}
        self._expected: Counter[str] = Counter()
        self._shares: dict[str, list[Finished]] = defaultdict(list)
        self._seconds_done = 0.0  # as estimated

    @property
    def share_done(self) -> float:
        return self._seconds_done / self.seconds if self.seconds else 1.0

    def jobs(self) -> Iterator[Job]:
        numbers, pool = count(), self._executor.pool
        is_small = self.seconds < SMALL_JOB_SECONDS / 10 and not pool.is_remote
        least = 1 if is_small or not self.units else math.ceil(8 * pool.workers / len(self.steps))
        for step in self.steps:
            pieces = max(least, math.ceil(step.seconds / TASK_SECONDS))
            tasks = self._executor.tasks(step, pieces, not pool.is_remote)
            self._expected[step.key] = len(tasks)
            for task in tasks:
                job = Job(next(numbers), task, careful=False)
                self._under_way[job.number] = step, job
                yield job

    def under_way(self) -> list[Job]:
        return [job for _, job in self._under_way.values()]

    def is_risky(self, job: Job) -> bool:
        return self._under_way[job.number][0].is_foreign

    def record(self, finished: Finished) -> tuple[Step, list[Result]]:
        """The job's step, with all its shares in order if this was the last."""
        step, _ = self._under_way.pop(finished.number)
        self._seconds_done += step.seconds / self._expected[step.key]
        self._shares[step.key].append(finished)
        if len(self._shares[step.key]) < self._expected[step.key]:
            return step, []
        shares = sorted(self._shares.pop(step.key), key=lambda share: share.number)
        return step, [share.result for share in shares]
