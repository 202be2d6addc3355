"""A class from a script or a notebook as it is now, with the functions and variables that it uses."""

import dis
import functools
import hashlib
import io
import pickle
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import cloudpickle

from tsflow.core.errors import InputError
from tsflow.engine.environment import is_installed

# What Python and pydantic put in a class. It follows from the rest, and holds addresses and line numbers.
_DERIVED = re.compile("__pydantic_|_abc_|__(signature|firstlineno|dict|weakref|slotnames)__")
_UNPICKLABLE = (pickle.PicklingError, TypeError, AttributeError, ValueError)
_CachedFunction: Any = type(functools.cache(len))


class Snapshot(NamedTuple):
    """A class on its way to workers, and what its cache key is made of."""

    pickled: bytes
    digest: str  # of all that `pickled` holds, but the same for the same cell in another session
    imports: frozenset[str]  # the packages that it only refers to


def take_snapshot(cls: type) -> Snapshot:
    """The user's own modules go by value too: a worker may lack them, or find other values in their files."""
    homes = {base.__module__ for base in cls.__mro__}
    own = [module for module in list(sys.modules.values()) if _is_users_own(module)]
    homes_only = [module for module in own if module.__name__ in homes]
    single_files = [module for module in own if not module.__package__]
    with suppress(*_UNPICKLABLE):  # another module may hold a connection, say, and then a worker imports it
        return _snapshot(cls, [*homes_only, *single_files])
    try:
        return _snapshot(cls, homes_only)
    except _UNPICKLABLE as error:
        raise InputError(
            f"{cls.__name__} uses something that cannot be sent to a worker: {error}.",
            "Open files, connections and locks inside `fit`.",
            key="plugins",
        ) from None


def _snapshot(cls: type, modules: list[ModuleType]) -> Snapshot:
    with _by_value(modules):
        _Pickler(pickled := io.BytesIO()).dump(cls)
        (hasher := _Hasher(hashed := io.BytesIO())).dump(cls)
    digest = hashlib.sha256(hashed.getbuffer()).hexdigest()
    return Snapshot(pickled.getvalue(), digest, frozenset(hasher.imports))


def _is_users_own(module: Any) -> bool:
    file = vars(module).get("__file__") if type(module) is ModuleType else None
    if not (isinstance(file, str) and file.endswith(".py")) or is_installed(file):
        return False
    package = module.__name__.partition(".")[0]
    return package != "tsflow" and package not in sys.stdlib_module_names and module.__name__ in sys.modules


def _by_value_names() -> set[str]:
    return {"__main__", *cloudpickle.list_registry_pickle_by_value()}


@contextmanager
def _by_value(modules: list[ModuleType]) -> Iterator[None]:
    before = cloudpickle.list_registry_pickle_by_value()
    added = {module.__name__: module for module in modules if module.__name__ not in before}.values()
    for module in added:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in added:
            cloudpickle.unregister_pickle_by_value(module)


class _Pickler(cloudpickle.Pickler):
    """Also takes a cell's function under `functools.cache`, which would otherwise go by its name."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, _CachedFunction) and value.__module__ in _by_value_names():
            return functools.cache, (value.__wrapped__,)
        return super().reducer_override(value)


class _Hasher(_Pickler):
    """Pickles what cloudpickle does, without file names, line numbers and class ids. It is never loaded."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self._by_value = _by_value_names()
        self.imports: set[str] = set()

    def persistent_id(self, value: Any) -> Any:
        """Equal text need not be one object, and a set's order differs between processes."""
        if type(value) is str:
            return value.encode(errors="surrogatepass")
        is_set_of_texts = type(value) in (set, frozenset) and all(type(one) is str for one in value)
        return sorted(value) if is_set_of_texts else None

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            named = (one.argval for one in dis.get_instructions(value) if one.opname == "IMPORT_NAME")
            self.imports.update(name.partition(".")[0] for name in named)
            parts = ("code", "consts", "names", "varnames", "freevars", "argcount", "kwonlyargcount", "flags")
            return tuple, ([getattr(value, f"co_{part}") for part in (*parts, "exceptiontable")],)
        if isinstance(value, type | FunctionType | ModuleType):
            home = value.__name__ if isinstance(value, ModuleType) else value.__module__ or ""
            is_by_value = home in self._by_value or home not in sys.modules
            if not is_by_value:
                self.imports.add(home.partition(".")[0])
            if isinstance(value, type) and (is_by_value or "<locals>" in value.__qualname__):
                return tuple, ([value.__qualname__, value.__bases__],), _class_state(value)
        return super().reducer_override(value)


def _class_state(cls: type) -> dict[str, Any]:
    state = {name: value for name, value in vars(cls).items() if not _DERIVED.match(name)}
    inherited = {name for base in cls.__bases__ for name in getattr(base, "model_fields", ())}
    for name, field in getattr(cls, "model_fields", {}).items():
        if name not in inherited or name in getattr(cls, "__annotations__", ()):
            state[name] = field.default, field.default_factory, field.metadata
    return state
