"""Carries out steps: heavy ones up front on a pool, light ones when their output is asked for."""

import math
import tempfile
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain, count
from pathlib import Path
from typing import Any

from tsflow.core.errors import TsflowError
from tsflow.engine.cache import Cache
from tsflow.engine.isolation import stop_helper
from tsflow.engine.observer import Observer
from tsflow.engine.pools import Finished, Job, LocalPool, WorkerDied, run_job
from tsflow.engine.step import Step, Tables, Work
from tsflow.kernels.compiling import compile_missing

SMALL_JOB_SECONDS = 3.0  # workers take about this long to pay for their start
TASK_SECONDS = 1.0
MOST_FRUITLESS_DEATHS = 3


class Executor:
    def __init__(self, cache: Cache, pool: LocalPool, observer: Observer) -> None:
        self.cache, self.pool, self.observer = cache, pool, observer
        self.seconds: dict[str, float] = defaultdict(float)  # by key, for the steps that ran
        self.warnings: list[str] = []
        self._scratch: tempfile.TemporaryDirectory[str] | None = None  # for what the cache may not keep
        self._unrepeatable: set[str] = set()
        self._stored: set[str] = set()
        self._lock = threading.RLock()
        self._nested = threading.local()

    def close(self) -> None:
        stop_helper()
        self.pool.close()
        if self._scratch:
            self._scratch.cleanup()

    def output(self, step: Step) -> Any:
        """Read it, or compute it: a cache entry can be pruned or damaged at any time."""
        if step.keep and (tables := self._read(step)) is not None:
            return tables
        if isinstance(step.work, Work):
            with self._lock:
                self._run_heavy([step], Observer())
                return self.output(step)
        outer, self._nested.seconds = getattr(self._nested, "seconds", 0.0), 0.0
        start = time.perf_counter()
        tables = step.work()
        elapsed = time.perf_counter() - start
        self.seconds[step.key] += elapsed - self._nested.seconds
        self._nested.seconds = outer + elapsed
        self._store(step, tables, not self._unrepeatable.intersection(source.key for source in step.inputs))
        return tables

    def run_ahead(self, stale: Iterable[Step]) -> None:
        """Run the heavy ones among these steps. Steps with one key run once."""
        steps = list({step.key: step for step in stale if isinstance(step.work, Work)}.values())
        if not steps:
            return
        if not self.pool.is_remote:
            kernels = [module for step in steps for module in _work(step).kernels]
            compile_missing(kernels, self.observer.note)
        self.observer.start(sum(_work(step).units for step in steps))
        try:
            self._run_heavy(steps, self.observer)
        finally:
            self.observer.finish()

    def _run_heavy(self, steps: Sequence[Step], observer: Observer) -> None:
        from threadpoolctl import threadpool_limits

        ledger = _Ledger(steps, self.pool)
        # One thread here as in a worker: a sum split over threads would round differently.
        with threadpool_limits(1), closing(self._results(ledger)) as results:
            for finished in results:
                observer.advance(finished.result.done, finished.result.failed)
                step, shares = ledger.record(finished)
                self.seconds[step.key] += finished.seconds
                if shares:
                    tables = _work(step).merge([share.result.tables for share in shares])
                    self._store(step, tables, all(share.result.repeatable for share in shares))

    def _results(self, ledger: "_Ledger") -> Generator[Finished, None, None]:
        jobs = ledger.jobs()
        if not self.pool.is_remote and ledger.seconds < SMALL_JOB_SECONDS and not ledger.is_foreign:
            # The estimate may be wrong, so the clock has the last word.
            deadline = time.monotonic() + SMALL_JOB_SECONDS
            for job in jobs:
                yield run_job(job)
                if time.monotonic() > deadline and ledger.share_done < 0.6:
                    break
            else:
                return
        if not self.pool.is_remote and self.pool.workers == 1:
            for job in jobs:
                yield run_job(job._replace(careful=ledger.is_risky(job)))
            return
        deaths = 0
        while deaths < MOST_FRUITLESS_DEATHS:
            lost = [job._replace(careful=True) for job in ledger.under_way()]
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

    def _read(self, step: Step) -> Tables | None:
        if self._scratch and (tables := Cache(Path(self._scratch.name)).read(step.key)) is not None:
            return tables
        return self.cache.read(step.key)

    def _store(self, step: Step, tables: Tables, repeatable: bool) -> None:
        if not repeatable:
            self._unrepeatable.add(step.key)
        if not step.keep:
            return
        # An output that was pruned under this run goes to scratch, where no prune can reach it again.
        if repeatable and not self._was_stored(step):
            try:
                self.cache.write(step.key, tables)
                return
            except OSError as error:
                message = f"The cache {self.cache.folder} cannot be written ({error.strerror})."
                self.warnings += [] if message in self.warnings else [message]
        self._scratch = self._scratch or tempfile.TemporaryDirectory(prefix="tsflow-")
        Cache(Path(self._scratch.name)).write(step.key, tables)

    def _was_stored(self, step: Step) -> bool:
        seen = step.key in self._stored
        self._stored.add(step.key)
        return seen


class _Ledger:
    """Cuts steps into jobs as workers ask for them, and collects the shares of each step."""

    def __init__(self, steps: Sequence[Step], pool: LocalPool) -> None:
        self._steps, self._pool = steps, pool
        self.seconds = sum(_work(step).seconds for step in steps)
        self.is_foreign = any(_work(step).is_foreign for step in steps)
        self._under_way: dict[int, tuple[Step, Job]] = {}
        self._expected: Counter[str] = Counter()
        self._shares: dict[str, list[Finished]] = defaultdict(list)
        self._units, self._units_done = sum(_work(step).units for step in steps), 0

    @property
    def share_done(self) -> float:
        return self._units_done / max(self._units, 1)

    def jobs(self) -> Iterator[Job]:
        numbers = count()
        is_small = self.seconds < SMALL_JOB_SECONDS / 10 and not self._pool.is_remote
        least = 1 if is_small else math.ceil(8 * self._pool.workers / len(self._steps))
        for step in self._steps:
            pieces = max(least, math.ceil(_work(step).seconds / TASK_SECONDS))
            tasks = list(_work(step).cut(pieces))
            self._expected[step.key] = len(tasks)
            for task in tasks:
                job = Job(next(numbers), task, careful=False)
                self._under_way[job.number] = step, job
                yield job

    def under_way(self) -> list[Job]:
        return [job for _, job in self._under_way.values()]

    def is_risky(self, job: Job) -> bool:
        return _work(self._under_way[job.number][0]).is_foreign

    def record(self, finished: Finished) -> tuple[Step, list[Finished]]:
        """The job's step, with all its shares in order if this was the last."""
        step, _ = self._under_way.pop(finished.number)
        self._units_done += finished.result.done
        self._shares[step.key].append(finished)
        if len(self._shares[step.key]) < self._expected[step.key]:
            return step, []
        return step, sorted(self._shares.pop(step.key), key=lambda share: share.number)


def _work(step: Step) -> Work:
    assert isinstance(step.work, Work)
    return step.work
