"""What adapters share in calling another library."""

import inspect
import logging
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from io import StringIO
from typing import Any

import numpy as np

from tsflow.core.errors import suggest
from tsflow.core.options import reject


@contextmanager
def quiet() -> Iterator[None]:
    """Keep a library's logs and progress bars off the terminal. Its errors still raise."""
    before = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with redirect_stderr(StringIO()):
            yield
    finally:
        logging.disable(before)


@contextmanager
def global_seed(seed: int) -> Iterator[None]:
    """For a library that draws from NumPy's global generator, whose state is the user's."""
    before = np.random.get_state()
    np.random.seed(seed)
    try:
        yield
    finally:
        np.random.set_state(before)


def check_call(
    library: str,
    classes: dict[str, type],
    key: str,
    name: str,
    params: dict[str, Any],
    given: tuple[str, ...] = (),
) -> None:
    """A config names one of a library's own classes, never an import path, and only arguments that it takes.

    The adapter supplies the arguments in `given`.
    """
    if name not in classes:
        reject(f"{library} has no such {key}: {name!r}.", suggest(name.rpartition(".")[2], classes), at=key)
    known = inspect.signature(classes[name]).parameters
    for param in params.keys() - known.keys():
        reject(f"{name} takes no {param!r}.", suggest(param, known), at="params")
    for param, declared in known.items():
        if declared.default is declared.empty and param not in (*params, *given):
            reject(f"{name} needs {param!r}.", "Add it to params, or choose another.", at=key)
