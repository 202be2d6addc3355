"""A step: a plain function of its arguments and of other steps' outputs, which gives Arrow tables."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa

Tables = dict[str, pa.Table]
_dtype_name = cache(str)  # NumPy takes longer to name a type than to hash a small array


class Result(NamedTuple):
    """What a task gives back."""

    tables: Tables
    done: int = 0  # fits, for the progress display
    failed: int = 0
    repeatable: bool = True  # false after a timeout or a crash: such a result is never cached


class Task(Protocol):
    """A share of a step. It is sent to a worker, so it carries all that it needs."""

    def __call__(self, careful: bool) -> Result:
        """`careful` asks it to run each unit in a process that may die."""


class Deferred:
    """An argument that is worked out only when it is needed, such as one shard of the data."""

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self.function, self.arguments = function, arguments


class Kept(Deferred):
    """A small deferred value that many tasks take, so it is worked out only once."""


@dataclass(frozen=True)
class Call:
    """Work as one task. Among the arguments, also in lists and dicts, a step stands for its output."""

    function: Callable[..., Tables]
    arguments: tuple[Any, ...]

    def __call__(self, careful: bool) -> Result:
        return Result(self.function(*self.arguments))


@dataclass(frozen=True)
class Divisible:
    """A step's work that can be cut into tasks. However it is cut, the merged output must be the same."""

    cut: Callable[[int], Iterable[Task]]  # into at most this many
    merge: Callable[[Sequence[Tables]], Tables]  # for several tasks; a lone one gives the output as it is


@dataclass(frozen=True, eq=False)
class Step:
    """A node of the DAG. Its output is cached under its key."""

    name: str
    kind: str
    model: str | None
    parts: Mapping[str, str]  # a digest of each thing that decides the output, by a name to explain it with
    work: Call | Divisible
    seconds: float  # a rough estimate
    units: int = 0  # fits, for the progress display
    kernels: tuple[str, ...] = ()
    is_foreign: bool = False  # it runs a user's code, so it stays out of the calling process
    shard: str | None = None  # steps on one shard run in a row, after those without one, and share its data

    @cached_property
    def inputs(self) -> tuple["Step", ...]:
        return tuple(_steps_in(self.work.arguments)) if isinstance(self.work, Call) else ()

    @cached_property
    def depth(self) -> int:
        """The longest chain of steps that must run before it."""
        return 1 + max((step.depth for step in self.inputs), default=-1)

    @cached_property
    def ingredients(self) -> dict[str, str]:
        inputs = {"its inputs": digest(*(step.key for step in self.inputs))} if self.inputs else {}
        return {**self.parts, **inputs}

    @cached_property
    def key(self) -> str:
        return digest(sorted(self.ingredients.items()))


class Output(NamedTuple):
    """Stands for one table of a step's output."""

    step: Step
    name: str


def map_nested(function: Callable[[Any], Any], argument: Any) -> Any:
    """The argument with `function` applied to each item of its plain lists, tuples and dicts."""
    if type(argument) is dict:
        return {name: map_nested(function, item) for name, item in argument.items()}
    if type(argument) in (list, tuple):
        return type(argument)(map_nested(function, item) for item in argument)
    return function(argument)


def _steps_in(argument: Any) -> Iterator[Step]:
    if isinstance(argument, Step):
        yield argument
    elif isinstance(argument, Deferred):
        yield from _steps_in(argument.arguments)
    elif type(argument) in (list, tuple, dict):
        for item in argument.values() if isinstance(argument, dict) else argument:
            yield from _steps_in(item)


def digest(*items: Any) -> str:
    """A hash of text, bytes and whole arrays."""
    state = hashlib.sha256()
    for item in items:
        if isinstance(item, np.ndarray):
            state.update(f"{_dtype_name(item.dtype)}{item.shape}".encode())
            data: Any = np.ascontiguousarray(item).ravel().view(np.uint8)
        else:
            data = item if isinstance(item, bytes) else str(item).encode(errors="surrogatepass")
        state.update(len(data).to_bytes(8))
        state.update(data)
    return state.hexdigest()[:32]
