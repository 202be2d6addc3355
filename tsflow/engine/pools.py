"""Where tasks run: the calling process, local workers, or (in cluster.py) Dask."""

import time
import warnings
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from tsflow.engine.isolation import THREAD_LIMITS, cheap_allocation, lifeline, start_worker
from tsflow.engine.step import Result, Task

BATCHES_PER_WORKER = 2  # under way at once, so that a worker never waits for its next one


class Job(NamedTuple):
    """A task on its way to a worker."""

    number: int
    task: Task
    careful: bool


class Finished(NamedTuple):
    """A job's result, and the time that it took."""

    number: int
    result: Result
    seconds: float


class WorkerDied(Exception):
    """Every job that was under way is lost."""


def run_job(job: Job) -> Finished:
    start = time.perf_counter()
    with cheap_allocation():
        result = job.task(job.careful)
    return Finished(job.number, result, time.perf_counter() - start)


def run_batch(jobs: list[Job]) -> list[Finished]:
    return list(map(run_job, jobs))


class LocalPool:
    """Worker processes on this machine. Unlike the standard library's, loky's never import `__main__`."""

    is_remote = False

    def __init__(self, workers: int | None) -> None:
        self._workers = workers
        self._processes: Any = None

    @property
    def workers(self) -> int:
        if self._workers is None:
            from joblib import cpu_count

            self._workers = cpu_count()
        return self._workers

    def run(self, batches: Iterable[list[Job]]) -> Iterator[Finished]:
        """Results in the order that they finish. Batches are taken only as workers need them."""
        from joblib.externals.loky import BrokenProcessPool

        try:
            yield from self._as_finished(iter(batches))
        except BaseException as error:
            self.close()
            if isinstance(error, BrokenProcessPool):
                raise WorkerDied from None
            raise

    def close(self) -> None:
        if self._processes:
            self._processes.shutdown(kill_workers=True)
            self._processes = None

    def _as_finished(self, waiting: Iterator[list[Job]]) -> Iterator[Finished]:
        running: set[Any] = set()
        while True:
            room = BATCHES_PER_WORKER * self.workers - len(running)
            running.update(map(self._submit, islice(waiting, room)))
            if not running:
                return
            for future in self._next_done(running):
                running.remove(future)
                yield from future.result()

    def _submit(self, batch: list[Job]) -> Any:
        if not self._processes:
            from joblib.externals.loky import ProcessPoolExecutor

            # loky replaces a worker whose memory has grown. No job is lost, so its warning would only alarm.
            warnings.filterwarnings("ignore", "A worker stopped while some jobs were given")
            self._processes = ProcessPoolExecutor(
                self.workers, initializer=start_worker, initargs=(lifeline(),), env=THREAD_LIMITS
            )
        return self._processes.submit(run_batch, batch)

    def _next_done(self, running: set[Any]) -> set[Any]:
        from concurrent.futures import FIRST_COMPLETED, wait

        return wait(running, return_when=FIRST_COMPLETED).done
