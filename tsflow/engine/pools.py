"""Where tasks run: the calling process, local workers, or (in cluster.py) Dask."""

import gc
import time
import warnings
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tsflow.engine.isolation import RARE_COLLECTIONS, lifeline, start_worker
from tsflow.engine.step import Result, Task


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
        self._workers, self._has_started = workers, False

    @property
    def workers(self) -> int:
        if self._workers is None:
            from joblib import cpu_count

            self._workers = cpu_count()
        return self._workers

    def run(self, jobs: Iterable[Job]) -> Iterator[Finished]:
        """Results in the order that they finish. Jobs are taken only as workers need them."""
        from joblib import Parallel, delayed
        from joblib.externals.loky import BrokenProcessPool
        from joblib.parallel import LokyBackend

        # loky replaces a worker whose memory has grown. No job is lost, so its warning would only alarm.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs were given")
        self._has_started = True
        results = Parallel(
            self.workers,
            LokyBackend(inner_max_num_threads=1),
            "generator_unordered",
            batch_size=1,
            max_nbytes=None,  # memory maps are read-only, which kernels do not accept
            initializer=start_worker,
            initargs=(lifeline(),),
        )(delayed(run_job)(job) for job in jobs)
        try:
            for finished in results:  # noqa: UP028 - `yield from` would close it outside the filter below
                yield finished
        except BrokenProcessPool:
            raise WorkerDied from None
        finally:
            with warnings.catch_warnings(action="ignore"):  # joblib remarks on the tasks that it cancels
                results.close()

    def close(self) -> None:
        """joblib would keep its workers, with their memory, and with a user's modules as first imported."""
        if self._has_started:
            from joblib.externals.loky import get_reusable_executor

            get_reusable_executor(reuse=True).shutdown(kill_workers=True)
