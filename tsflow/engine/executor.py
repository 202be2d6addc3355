"""Carries out steps in tiers, each after its inputs: in this process if that is quicker, else on a pool."""

import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Generator, Iterable, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import partial
from itertools import chain, groupby
from pathlib import Path
from typing import Any

from tsflow.core.errors import TsflowError
from tsflow.core.notices import Notice
from tsflow.engine.cache import Cache, CachedTask, CacheEntry, Writer
from tsflow.engine.isolation import stop_helper
from tsflow.engine.observer import Observer
from tsflow.engine.pools import Finished, Job, LocalPool, WorkerDied, run_job
from tsflow.engine.step import Call, Deferred, Kept, Output, Result, Step, Tables, Task, map_nested
from tsflow.engine.tier import Tier
from tsflow.kernels.compiling import compile_missing

SMALL_JOB_SECONDS = 6.0  # a worker takes over a second to start, so two would save little of a shorter job
SMALL_TASK_SECONDS = 0.01  # a shorter one takes as long to send as to run
TASKS_PER_WORKER = 12  # in a tier: enough to balance the loads. More would pass more outputs through here
MOST_FRUITLESS_DEATHS = 3  # in a row with no task finished; more tries would end the same way


class Executor:
    """Runs stale steps, and gives any step's output."""

    def __init__(self, cache: Cache, pool: LocalPool, observer: Observer) -> None:
        self.cache, self.pool, self.observer = cache, pool, observer
        self.seconds: dict[str, float] = defaultdict(float)  # by key, for the steps that ran
        self.warnings: list[Notice] = []
        self._scratch: Cache | None = None  # for what the cache may not keep
        self._cleanup = ExitStack()
        self._unrepeatable: set[str] = set()
        self._stored: set[str] = set()
        self._held: dict[str, Tables] = {}  # outputs of which several tasks of one tier each take a part
        self._kept: dict[Kept, Any] = {}
        self._has_workers = False

    def close(self) -> None:
        stop_helper()
        self.pool.close()
        self._cleanup.close()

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
                for _, tier in groupby(sorted(steps, key=lambda step: step.depth), lambda step: step.depth):
                    self._run_tier(list(tier))
        finally:
            self.observer.finish()

    def output(self, step: Step, names: Sequence[str] | None = None) -> Tables:
        """At least the named tables. Computed here if need be: an entry can be pruned at any time."""
        for cache in filter(None, (self._scratch, self.cache)):
            if (tables := cache.read(step.key, names)) is not None:
                return tables
        jobs = (Job(0, task, step.is_foreign) for task in self._tasks(step, 1))
        return self._keep(step, [run_job(job).result for job in jobs])

    def resolve(self, argument: Any) -> Any:
        """The argument with each step, output and deferred value in it worked out."""
        return map_nested(self._value, argument)

    def write(self, writers: Sequence[Writer]) -> None:
        """Side by side on local workers, if they are running. What they cannot finish is written here."""
        left = dict(enumerate(writers))
        if self._has_workers and self._shares_cache:
            sent = [writer._replace(parts=self._by_entry(writer.parts)) for writer in writers]
            with suppress(WorkerDied):
                for finished in self.pool.run([Job(i, task, False)] for i, task in enumerate(sent)):
                    if not finished.result.failed:
                        del left[finished.number]
        for writer in left.values():
            writer.write(map(self.resolve, writer.parts))

    def _tasks(self, step: Step, pieces: int, may_use_cache: bool = False) -> list[Task]:
        """A lone task that may, and can, reads its inputs from the cache and writes its output there."""
        work, uses_cache = step.work, may_use_cache and self._shares_cache
        if isinstance(work, Call):
            arguments = map_nested(self._as_entry, work.arguments) if uses_cache else work.arguments
            tasks: list[Task] = [replace(work, arguments=self.resolve(arguments))]
        else:
            tasks = list(work.cut(pieces))
        return [CachedTask(tasks[0], self.cache, step.key)] if uses_cache and len(tasks) == 1 else tasks

    @property
    def _shares_cache(self) -> bool:
        """Whether workers find every output in the cache."""
        return not (self.pool.is_remote or self._scratch)

    def _value(self, item: Any) -> Any:
        if isinstance(item, Step):
            tables = self._held.get(item.key) or self.output(item)
            if item.key in self._held:
                self._held[item.key] = tables
            return tables
        if isinstance(item, Output):
            return self.output(item.step, [item.name])[item.name]
        if not isinstance(item, Deferred):
            return item
        value = self._kept[item] if item in self._kept else item.function(*self.resolve(item.arguments))
        if isinstance(item, Kept):
            self._kept[item] = value
        return value

    def _as_entry(self, item: Any) -> Any:
        if isinstance(item, Output):
            return CacheEntry(self.cache, item.step.key, item.name)
        return CacheEntry(self.cache, item.key) if isinstance(item, Step) else item

    def _by_entry(self, parts: list[Deferred]) -> list[Deferred]:
        return [Deferred(part.function, *map_nested(self._as_entry, part.arguments)) for part in parts]

    def _run_tier(self, steps: Sequence[Step]) -> None:
        uses = Counter(source.key for step in steps for source in step.inputs)
        self._held = {key: {} for key, count in uses.items() if count > 1}
        tier = Tier(steps, partial(self._tasks, may_use_cache=True))
        with closing(self._results(tier)) as results:
            for finished in results:
                self.observer.advance(finished.result.done, finished.result.failed)
                step, shares = tier.record(finished)
                self.seconds[step.key] += finished.seconds
                if shares and shares[0].tables:
                    self._keep(step, shares)
                elif shares:  # the task has dealt with the cache itself
                    self._stored.add(step.key)
                for source in step.inputs:
                    uses[source.key] -= 1
                    if not uses[source.key]:
                        self._held.pop(source.key, None)

    def _results(self, tier: Tier) -> Generator[Finished, None, None]:
        is_quicker_here = not tier.is_foreign and self._is_quicker_here(tier)
        # Work that is quicker here is cut only so that workers can take over, should it prove slow.
        is_tiny = is_quicker_here and tier.seconds < SMALL_JOB_SECONDS / 20
        jobs = tier.jobs(1 if is_tiny else TASKS_PER_WORKER * (1 if is_quicker_here else self.pool.workers))
        if is_quicker_here:
            start = time.monotonic()
            for job in jobs:
                yield run_job(job)
                # The estimate may be wrong, so the clock has the last word.
                passed = time.monotonic() - start
                if min(2 * passed, passed * (1 / tier.share_done - 1)) > SMALL_JOB_SECONDS:
                    break
            else:
                return
        if not self.pool.is_remote and self.pool.workers == 1:
            for job in jobs:
                yield run_job(job._replace(careful=tier.step_of(job).is_foreign))
            return
        self._has_workers, deaths = True, 0
        while deaths < MOST_FRUITLESS_DEATHS:
            lost = [[job._replace(careful=True)] for job in tier.under_way()]
            try:
                for finished in self.pool.run(
                    chain(lost, tier.batches(jobs, TASKS_PER_WORKER * self.pool.workers))
                ):
                    deaths = 0
                    yield finished
                return
            except WorkerDied:
                deaths += 1
                self.observer.note("A worker died. Its tasks run again.")
        raise TsflowError(
            "Workers keep dying, perhaps for lack of memory. Try fewer --jobs; finished steps are cached."
        )

    def _is_quicker_here(self, tier: Tier) -> bool:
        if not tier.units and (len(tier.steps) == 1 or tier.seconds < SMALL_TASK_SECONDS * len(tier.steps)):
            return True
        return tier.seconds < SMALL_JOB_SECONDS and not (self.pool.is_remote or self._has_workers)

    def _keep(self, step: Step, shares: Sequence[Result]) -> Tables:
        parts = [share.tables for share in shares]
        tables = parts[0] if isinstance(step.work, Call) or len(parts) == 1 else step.work.merge(parts)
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
        if not self._scratch:
            folder = self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="tsflow-"))
            self._scratch = Cache(Path(folder))
        self._scratch.write(step.key, tables)
        return tables
