"""Runs a generator in a helper process, which may die or be stopped without harm to the caller."""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
RARE_COLLECTIONS = 200_000  # at the usual 700, scanning imported modules for garbage takes a tenth of a run

_state = threading.local()  # a Dask worker's threads each need their own helper
_END = "end"


class Crashed(Exception):
    """The helper process died."""


def start_worker(parent: int) -> None:
    """Leave Ctrl-C to the parent, and never outlive it, even if it is killed outright."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def isolated(
    generator: Callable[..., Iterator[Any]], arguments: tuple[Any, ...], timeout: float | None
) -> Iterator[Any]:
    """The items of `generator(*arguments)`. Raises TimeoutError if one takes too long, or Crashed.

    The call itself is not timed, so a function may warm up before it returns its iterator.
    """
    from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

    if getattr(_state, "helper", None) is None:
        multiprocessing.current_process().daemon = False  # a Dask worker is a daemon, which may start nothing
        _state.helper = ProcessPoolExecutor(
            1, initializer=start_worker, initargs=(os.getpid(),), env=dict.fromkeys(THREAD_LIMITS, "1")
        )
    try:
        _state.helper.submit(_begin, generator, arguments).result()
        while (item := _state.helper.submit(_advance).result(timeout)) != _END:
            yield item[0]
    except (BrokenProcessPool, TimeoutError, KeyboardInterrupt) as error:
        stop_helper()
        if isinstance(error, BrokenProcessPool):
            raise Crashed from None
        raise


def stop_helper() -> None:
    if (helper := getattr(_state, "helper", None)) is not None:
        _state.helper = None
        helper.shutdown(kill_workers=True)


def _begin(generator: Callable[..., Iterator[Any]], arguments: tuple[Any, ...]) -> None:
    _state.items = generator(*arguments)


def _advance() -> Any:
    return next(([item] for item in _state.items), _END)
