"""Users' own models and transforms: files and classes, in a form that can travel to any worker."""

import hashlib
import pickle
import re
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, cached_property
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


class PluginFile(NamedTuple):
    """A Python file under `plugins`."""

    path: str
    source: bytes

    @property
    def classes(self) -> list[type]:
        module = _module(self)
        classes = (value for value in vars(module).values() if isinstance(value, type))
        return [cls for cls in classes if cls.__module__ == module.__name__]


class PluginClass:
    """A class passed in `plugins=[...]`, as it was when the run began. Workers get its snapshot."""

    def __init__(self, cls: Any) -> None:
        from tsflow.config.snapshots import take_snapshot

        if not (isinstance(cls, type) and issubclass(cls, Model | Transform)):
            repair = "Pass the class itself, a subclass of tsflow.Model or tsflow.Transform."
            raise InputError(f"{cls!r} is not a model's or a transform's class.", repair, key="plugins")
        _config_name(cls)
        cls.model_rebuild()  # a worker could not look up the names in its annotations
        self.path, self.snapshot, self.classes = cls.__name__, take_snapshot(cls), [cls]
        _PASSED[cls] = self

    @cached_property
    def classes(self) -> list[type]:
        try:
            return [pickle.loads(self.snapshot.pickled)]
        except Exception as error:
            problem = f"a worker cannot load {self.path}: {type(error).__name__}: {error}"
            raise InputError(problem, "Install what it imports there.", key="plugins") from None

    def __getstate__(self) -> dict[str, Any]:
        return {"path": self.path, "snapshot": self.snapshot}


Plugin = PluginFile | PluginClass
_PASSED: dict[type, PluginClass] = {}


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
        for value in (cls for cls in plugin.classes if issubclass(cls, base)):
            name = _config_name(value)
            if registry.is_built_in(name) or found.setdefault(name, value) is not value:
                problem = f"{value.__name__} is called {name!r}, and so is another {registry.noun}."
                raise InputError(problem, "Give the class another `name`.", where=plugin.path)
    return found


def _config_name(cls: Any) -> str:
    if "name" not in vars(cls):
        cls.name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", cls.__name__).lower()
    return cls.name


@cache
def _module(plugin: PluginFile) -> ModuleType:
    name = f"tsflow_plugin_{hashlib.sha256(plugin.path.encode() + plugin.source).hexdigest()[:16]}"
    module = module_from_spec(ModuleSpec(name, SourceFileLoader(name, plugin.path)))
    module.__file__ = plugin.path
    module.__dict__["__plugin__"] = plugin
    sys.modules[module.__name__] = module  # pydantic and dataclasses look annotations up here
    try:
        exec(compile(plugin.source, plugin.path, "exec"), module.__dict__)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == plugin.path]
        line = lines[-1] if lines else getattr(error, "lineno", 1)
        problem = f"the plugin raised {type(error).__name__}: {error}"
        repair = "Fix the file, or remove it from `plugins`."
        raise InputError(problem, repair, where=f"{plugin.path}:{line}") from None
    return module


def plugin_of(cls: type) -> Plugin | None:
    """None for a class that is built in, or comes from an entry point."""
    return _PASSED.get(cls) or getattr(sys.modules[cls.__module__], "__plugin__", None)
