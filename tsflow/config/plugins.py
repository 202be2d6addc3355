"""Users' own models and transforms, loaded from source text so that they can travel to any worker."""

import hashlib
import re
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import module_from_spec
from types import ModuleType
from typing import Any, NamedTuple

from tsflow.core.errors import InputError
from tsflow.core.options import Registry
from tsflow.models.base import Model
from tsflow.models.registry import MODELS
from tsflow.transforms.base import Transform
from tsflow.transforms.registry import TRANSFORMS


class Plugin(NamedTuple):
    """A Python file under `plugins`."""

    path: str
    source: bytes


@contextmanager
def using(plugins: Sequence[Plugin]) -> Iterator[None]:
    """Inside this block, configs may name these plugins' classes."""
    with (
        MODELS.extended(_classes(plugins, Model, MODELS)),
        TRANSFORMS.extended(_classes(plugins, Transform, TRANSFORMS)),
    ):
        yield


def _classes(plugins: Sequence[Plugin], base: type, registry: Registry[Any]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for plugin in plugins:
        module = _module(plugin)
        for value in list(vars(module).values()):
            if not (
                isinstance(value, type) and issubclass(value, base) and value.__module__ == module.__name__
            ):
                continue
            if "name" not in vars(value):
                value.name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", value.__name__).lower()  # type: ignore[attr-defined]
            name = vars(value)["name"]
            if registry.is_built_in(name) or found.setdefault(name, value) is not value:
                problem = f"{value.__name__} is called {name!r}, and so is another {registry.noun}."
                raise InputError(problem, "Give the class another `name`.", where=plugin.path)
    return found


@cache
def _module(plugin: Plugin) -> ModuleType:
    name = f"tsflow_plugin_{hashlib.sha256(plugin.path.encode() + plugin.source).hexdigest()[:16]}"
    module = module_from_spec(ModuleSpec(name, SourceFileLoader(name, plugin.path)))
    module.__file__ = plugin.path
    module.__dict__["__plugin__"] = plugin
    sys.modules[module.__name__] = module  # pydantic and dataclasses look annotations up here
    try:
        exec(compile(plugin.source, plugin.path, "exec"), module.__dict__)
    except Exception as error:
        lines = [
            frame.lineno
            for frame in traceback.extract_tb(error.__traceback__)
            if frame.filename == plugin.path
        ]
        line = lines[-1] if lines else getattr(error, "lineno", 1)
        problem = f"the plugin raised {type(error).__name__}: {error}"
        raise InputError(
            problem, "Fix the file, or remove it from `plugins`.", where=f"{plugin.path}:{line}"
        ) from None
    return module


def plugin_of(cls: type) -> Plugin | None:
    """The file that defines a class, if it came from `plugins`."""
    return getattr(sys.modules[cls.__module__], "__plugin__", None)
