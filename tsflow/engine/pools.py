"""Where tasks run: the calling process, local workers, or (in cluster.py) Dask."""

import gc
import os
import secrets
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


def _start(parent: int, generation: str) -> None:
    start_worker(parent)


class LocalPool:
    """joblib's process pool on this machine."""

    is_remote = False

    def __init__(self, workers: int | None) -> None:
        self._workers = workers
        self._generation = ""  # joblib replaces its workers when their settings change

    @property
    def workers(self) -> int:
        if self._workers is None:
            from joblib import cpu_count

            self._workers = cpu_count()
        return self._workers

    def run(self, jobs: Iterable[Job]) -> Iterator[Finished]:
        from joblib.externals.loky import BrokenProcessPool

        try:
            # No memory maps: they are read-only, which kernels do not accept.
            yield from self._run(
                run_job, jobs, max_nbytes=None, initializer=_start, initargs=(os.getpid(), self._generation)
            )
        except BrokenProcessPool:
            raise WorkerDied from None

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

    def renew(self) -> None:
        """Workers outlive a run, and would keep a user's modules as they were when first imported."""
        self._generation = secrets.token_hex(8)

    def close(self) -> None:
        pass
