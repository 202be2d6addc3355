"""Where tasks run: the calling process, local workers, or (in cluster.py) Dask."""

import gc
import os
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from tsflow.engine.isolation import RARE_COLLECTIONS, start_worker
from tsflow.engine.step import Result, Task


class Job(NamedTuple):
    number: int
    task: Task
    careful: bool


class Finished(NamedTuple):
    number: int
    result: Result
    seconds: float


class WorkerDied(Exception):
    """Every job that was under way is lost."""


def run_job(job: Job) -> Finished:
    start = time.perf_counter()
    usual = gc.get_threshold()
    gc.set_threshold(RARE_COLLECTIONS)
    try:
        result = job.task(job.careful)
    finally:
        gc.set_threshold(*usual)
    return Finished(job.number, result, time.perf_counter() - start)


class LocalPool:
    """joblib's process pool on this machine."""

    is_remote = False

    def __init__(self, workers: int | None) -> None:
        self._workers = workers

    @property
    def workers(self) -> int:
        if self._workers is None:
            from joblib import cpu_count

            self._workers = cpu_count()
        return self._workers

    def run(self, jobs: Iterable[Job]) -> Iterator[Finished]:
        from joblib.externals.loky import BrokenProcessPool, get_reusable_executor

        # No memory maps: they are read-only, which kernels do not accept.
        settings = {"max_nbytes": None, "initializer": start_worker, "initargs": (os.getpid(),)}
        try:
            yield from self._run(run_job, jobs, **settings)
        except BrokenProcessPool:
            raise WorkerDied from None
        # joblib would keep its workers, with their memory, and with a user's modules as first imported.
        get_reusable_executor(reuse=True).shutdown(kill_workers=True)

    def _backend(self) -> Any:
        from joblib.parallel import LokyBackend

        return LokyBackend(inner_max_num_threads=1)

    def _run(
        self, function: Callable[[Job], Finished], jobs: Iterable[Job], **settings: Any
    ) -> Iterator[Finished]:
        from joblib import Parallel, delayed

        parallel = Parallel(self.workers, self._backend(), "generator_unordered", batch_size=1, **settings)
        results = parallel(delayed(function)(job) for job in jobs)
        try:
            for finished in results:  # noqa: UP028 - `yield from` would close it outside the filter below
                yield finished
        finally:
            with warnings.catch_warnings(action="ignore"):  # joblib remarks on the tasks that it cancels
                results.close()

    def close(self) -> None:
        pass
