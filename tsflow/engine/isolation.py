"""Runs a generator in a helper process, which may die or be stopped without harm to the caller."""

import gc
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

THREAD_LIMITS = {
    f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA", "NUMEXPR")
}
THREAD_LIMITS["VECLIB_MAXIMUM_THREADS"] = "1"
RARE_COLLECTIONS = 200_000  # at the usual 700, scanning imported modules for garbage takes a tenth of a run

_state = threading.local()  # a Dask worker's threads each need their own helper


class Crashed(Exception):
    """The helper process died."""


@cache
def _reuse_freed_memory() -> None:
    """glibc maps each large array anew, and faults its pages in, until it has seen a larger one freed."""
    bytes(31 << 20)  # it adapts up to 32 MB


@contextmanager
def cheap_allocation() -> Iterator[None]:
    """Spends less time on garbage and page faults."""
    _reuse_freed_memory()
    usual = gc.get_threshold()
    gc.set_threshold(RARE_COLLECTIONS)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


@cache
def _lifeline_ends() -> tuple["Connection", "Connection"]:
    return multiprocessing.Pipe(duplex=False)


def lifeline() -> "Connection":
    """A pipe that only this process can write to. On every system, it ends when this process does."""
    return _lifeline_ends()[0]


def start_worker(parent: "Connection") -> None:
    """Leave Ctrl-C to the parent, and never outlive it, even if it is killed outright."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.set_threshold(RARE_COLLECTIONS)

    def watch() -> None:
        with suppress(EOFError, OSError):
            parent.recv_bytes()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def isolated(
    generator: Callable[..., Iterator[Any]], arguments: tuple[Any, ...], timeout: float | None
) -> Iterator[Any]:
    """The items of `generator(*arguments)`. Raises TimeoutError if one takes too long, or Crashed.

    The call itself is not timed, so a function may warm up before it returns its iterator.
    """
    if getattr(_state, "helper", None) is None:
        _state.helper = _Helper()
    try:
        _state.helper.call(None, _begin, generator, arguments)
        while items := _state.helper.call(timeout, _advance):
            yield from items
    except (Crashed, TimeoutError, KeyboardInterrupt):
        stop_helper()
        raise


def stop_helper() -> None:
    if (helper := getattr(_state, "helper", None)) is not None:
        _state.helper = None
        helper.stop()


class _Helper:
    """One process that keeps its state between calls. A pool would replace it when its memory grows."""

    def __init__(self) -> None:
        from joblib.externals.loky.backend import get_context

        multiprocessing.current_process().daemon = False  # a Dask worker is a daemon, which may start nothing
        self._pipe, theirs = multiprocessing.Pipe()
        self._process = get_context("loky").Process(
            target=_serve, args=(theirs, lifeline()), daemon=True, env=THREAD_LIMITS
        )
        self._process.start()
        theirs.close()

    def call(self, timeout: float | None, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            self._pipe.send((function, arguments))
            answer = self._pipe.recv() if self._pipe.poll(timeout) else TimeoutError()
        except (EOFError, OSError):
            raise Crashed from None
        if isinstance(answer, Exception):
            raise answer
        return answer

    def stop(self) -> None:
        from joblib.externals.loky.backend.utils import kill_process_tree

        kill_process_tree(self._process)
        self._pipe.close()


def _serve(pipe: "Connection", parent: "Connection") -> None:
    start_worker(parent)
    multiprocessing.current_process().daemon = False  # a model may start processes of its own
    with suppress(EOFError):
        while True:
            function, arguments = pipe.recv()
            try:
                pipe.send(function(*arguments))
            except Exception as error:
                pipe.send(error)


def _begin(generator: Callable[..., Iterator[Any]], arguments: tuple[Any, ...]) -> None:
    _state.items = generator(*arguments)


def _advance() -> list[Any]:
    """The next item, or none at the end."""
    return next(([item] for item in _state.items), [])
