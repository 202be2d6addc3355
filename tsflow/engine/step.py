"""A step: a pure function of keyed parts and of other steps, whose output is Arrow tables."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa

Tables = dict[str, pa.Table]


class Result(NamedTuple):
    tables: Tables
    done: int = 0  # units of work, for the progress display
    failed: int = 0
    repeatable: bool = True  # false after a timeout or a crash: such a result is never cached


class Task(Protocol):
    """A share of a step. It is sent to a worker, so it carries all that it needs."""

    def __call__(self, careful: bool) -> Result:
        """`careful` asks it to run each unit in a process that may die."""


@dataclass(frozen=True)
class Work:
    """Heavy work that can be cut into tasks. However it is cut, the merged output must be the same."""

    cut: Callable[[int], Iterator[Task]]  # into at most this many
    merge: Callable[[Sequence[Tables]], Tables]
    units: int
    seconds: float  # a rough estimate
    kernels: tuple[str, ...] = ()
    is_foreign: bool = False  # it runs a user's code, so it stays out of the calling process


@dataclass(frozen=True, eq=False)
class Step:
    name: str
    kind: str
    model: str | None
    parts: Mapping[
        str, str
    ]  # a digest of each thing that decides the output, under the name to explain it by
    work: Work | Callable[[], Any]  # a function is light, and runs where its output is asked for
    inputs: tuple["Step", ...] = ()
    keep: bool = (
        True  # false where computing it again is cheaper than storing it; it need not give tables then
    )

    @cached_property
    def ingredients(self) -> dict[str, str]:
        inputs = {"its inputs": digest(*(step.key for step in self.inputs))} if self.inputs else {}
        return {**self.parts, **inputs}

    @cached_property
    def key(self) -> str:
        return digest(*(f"{name}={value}" for name, value in sorted(self.ingredients.items())))


def digest(*items: Any) -> str:
    """A hash of text, bytes and whole arrays."""
    state = hashlib.sha256()
    for item in items:
        if isinstance(item, np.ndarray):
            state.update(f"{item.dtype}{item.shape}".encode())
            data: Any = np.ascontiguousarray(item).ravel().view(np.uint8)
        else:
            data = item if isinstance(item, bytes) else str(item).encode(errors="surrogatepass")
        state.update(len(data).to_bytes(8))
        state.update(data)
    return state.hexdigest()[:32]
