"""A class from a script or a notebook as it is now, with the functions and variables that it uses."""

import dis
import hashlib
import io
import pickle
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import cloudpickle

from tsflow.core.errors import InputError
from tsflow.engine.environment import is_installed

# What Python and pydantic put in a class. It follows from the rest, and holds addresses and line numbers.
_DERIVED = (
    "__pydantic_",
    "__signature__",
    "__firstlineno__",
    "__dict__",
    "__weakref__",
    "__slotnames__",
    "_abc_",
)


class Snapshot(NamedTuple):
    """A class on its way to workers, and what its cache key is made of."""

    pickled: bytes
    digest: str  # of all that `pickled` holds, but the same for the same cell in another session
    imports: frozenset[str]  # the packages that it only refers to


def take_snapshot(cls: type) -> Snapshot:
    modules = {sys.modules[base.__module__] for base in cls.__mro__ if base.__module__ in sys.modules}
    try:
        with _by_value([module for module in modules if _is_users_own(module)]) as names:
            hasher = _Hasher(file := io.BytesIO(), names)
            hasher.dump(cls)
            pickled = cloudpickle.dumps(cls)
    except (pickle.PicklingError, TypeError, AttributeError, ValueError) as error:
        raise InputError(
            f"{cls.__name__} uses something that cannot be sent to a worker: {error}.",
            "Open files, connections and locks inside `fit`.",
            key="plugins",
        ) from None
    return Snapshot(pickled, hashlib.sha256(file.getbuffer()).hexdigest(), frozenset(hasher.imports))


def _is_users_own(module: ModuleType) -> bool:
    package, file = module.__name__.partition(".")[0], getattr(module, "__file__", None)
    return package not in ("tsflow", "builtins", *sys.stdlib_module_names) and not (
        file and is_installed(file)
    )


@contextmanager
def _by_value(modules: list[ModuleType]) -> Iterator[set[str]]:
    """A worker may be unable to import these, or would find a newer file than the one that was loaded."""
    before = cloudpickle.list_registry_pickle_by_value()
    added = [module for module in modules if module.__name__ not in before]
    for module in added:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield {"__main__", *cloudpickle.list_registry_pickle_by_value()}
    finally:
        for module in added:
            cloudpickle.unregister_pickle_by_value(module)


class _Hasher(cloudpickle.Pickler):
    """Pickles what cloudpickle does, without file names, line numbers and class ids. It is never loaded."""

    def __init__(self, file: io.BytesIO, by_value: set[str]) -> None:
        super().__init__(file)
        self._by_value = by_value
        self.imports: set[str] = set()

    def persistent_id(self, value: Any) -> Any:
        """Equal text need not be one object, and a set's order differs between processes."""
        if type(value) is str:
            return value.encode(errors="surrogatepass")
        return (
            sorted(value)
            if type(value) in (set, frozenset) and all(type(one) is str for one in value)
            else None
        )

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
    state = {name: value for name, value in vars(cls).items() if not name.startswith(_DERIVED)}
    inherited = {name for base in cls.__bases__ for name in getattr(base, "model_fields", ())}
    for name, field in getattr(cls, "model_fields", {}).items():
        if name not in inherited or name in getattr(cls, "__annotations__", ()):
            state[name] = field.default, field.default_factory, field.metadata
    return state
