"""joblib's Dask backend, mended where it would wait for ever or run a task in the driver."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from joblib._dask import DaskDistributedBackend


class WatchedBackend(DaskDistributedBackend):
    def __init__(self, client: Any, patience: float) -> None:
        """`patience` is the seconds to wait for a worker when none is left."""
        super().__init__(client=client)
        self._patience = patience

    def effective_n_jobs(self, n_jobs: int) -> int:
        return max(2, n_jobs)  # with 1, joblib runs the tasks itself

    def submit(self, func: Any, callback: Callable[[Any], None]) -> Future[Any]:
        def report_failure(done: Future[Any]) -> None:  # joblib only hears of tasks that return
            if error := done.exception():
                callback(error)

        future = super().submit(func, callback)
        future.add_done_callback(report_failure)
        return future

    def start_call(self) -> None:
        super().start_call()
        threading.Thread(target=self._watch, daemon=True).start()

    def _watch(self) -> None:
        last_seen = time.monotonic()
        while self._continue:
            time.sleep(1)
            if self._has_workers():
                last_seen = time.monotonic()
            elif time.monotonic() - last_seen > self._patience and (
                waiting := list(self._callbacks.values())
            ):
                waiting[0](ConnectionError(f"no worker for {self._patience:g} s"))
                return

    def _has_workers(self) -> bool:
        try:
            return bool(self.client.nthreads())
        except Exception:  # the scheduler itself is gone, which Dask reports in several ways
            return False
