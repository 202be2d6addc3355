"""Errors that a user can act on. The command line prints them without a traceback."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any, TypeVar

T = TypeVar("T")


class TsflowError(Exception):
    """The run broke, or could rank no model."""

    exit_status = 1


class InputError(TsflowError):
    """A mistake in the config, the data or the command: where, what, and the repair.

    Code that does not know the config file passes the dotted `key` at fault, and the API fills in `where`.
    """

    exit_status = 2

    def __init__(self, problem: str, repair: str = "", *, key: str = "", where: str = "") -> None:
        super().__init__(problem)
        self.problem, self.repair, self.key, self.where = problem, repair, key, where

    def __str__(self) -> str:
        head = ": ".join(part for part in (self.where, self.key, self.problem) if part)
        return f"{head}\n  {self.repair}" if self.repair else head


class InputErrors(InputError):
    """Several mistakes, reported together."""

    def __init__(self, errors: Sequence[InputError]) -> None:
        super().__init__(errors[0].problem, errors[0].repair)
        self.errors = list(errors)

    def __str__(self) -> str:
        return "\n".join(dict.fromkeys(map(str, self.errors)))


class FitError(Exception):
    """A model cannot fit this series. The run records the message and goes on."""


@contextmanager
def at_key(key: str) -> Iterator[None]:
    """A mistake found in this block is one at this key of the config."""
    try:
        yield
    except InputError as error:
        raise InputError(error.problem, error.repair, key=key) from None


def attempt(function: Callable[..., T], *arguments: Any) -> T | Exception:
    """The result, or the error that stopped it: one failing fit never ends a run."""
    try:
        return function(*arguments)
    except SystemExit as error:
        return FitError(f"it called sys.exit({error.code!r})")
    except Exception as error:
        # Ctrl-C can come out of compiled code wrapped in another error.
        if any(isinstance(cause, KeyboardInterrupt) for cause in causes(error)):
            raise KeyboardInterrupt from None
        return error


def causes(error: BaseException | None) -> Iterator[BaseException]:
    """An error and those that led to it."""
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def find_name(written: str, names: Sequence[str], problem: str, key: str) -> int:
    """Where a name from the config is among `names`, whatever its case and outer spaces."""
    folded = [name.strip().casefold() for name in names]
    if written.strip().casefold() not in folded:
        raise InputError(problem, suggest(written, names), key=key)
    return folded.index(written.strip().casefold())


def suggest(name: str, valid: Iterable[str], most: int = 25) -> str:
    """A repair for a name that is not among `valid`: the nearest one, or the list."""
    by_folded = {option.casefold(): option for option in valid}
    if nearest := get_close_matches(name.casefold(), by_folded, n=1):
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    return f"Choose from: {listing(list(by_folded.values()), most)}."


def listing(names: Sequence[object], most: int = 5) -> str:
    """The first few names, and a count of the rest."""
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(str, names[:most])) + rest
