"""What a model's results depend on outside tsflow: libraries, plugin source, and what plugins import."""

import ast
import sys
from collections.abc import Set
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from tsflow.config.plugins import Plugin, PluginFile, plugin_of
from tsflow.engine.environment import is_installed, library_versions, source_digest
from tsflow.engine.step import digest
from tsflow.models.base import Model


def model_versions(model: Model) -> dict[str, str]:
    libraries = sorted({library for part in model.parts() for library in part.libraries()})
    return {name: version for library in libraries for name, version in library_versions(library).items()}


def class_fingerprint(cls: type) -> str:
    """For a class from a plugin or an entry point."""
    if plugin := plugin_of(cls):
        return plugin_fingerprint(plugin)
    package = cls.__module__.partition(".")[0]
    source = Path(sys.modules[cls.__module__].__file__ or "").read_bytes()
    return digest(_own_code(package), *_identities(_imports(source), {package}))


def plugin_fingerprint(plugin: Plugin) -> str:
    if isinstance(plugin, PluginFile):
        return digest(plugin.source, *_identities(_imports(plugin.source), set()))
    return digest(plugin.snapshot.digest, *_identities(plugin.snapshot.imports, set()))


def _imports(source: bytes) -> set[str]:
    names: set[str] = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names.update(alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names.add(node.module.partition(".")[0])
    return names


def _identities(names: Set[str], seen: set[str]) -> list[object]:
    """The versions of the installed packages among these, and the code of any others."""
    found: list[object] = []
    for name in sorted(names - seen - sys.stdlib_module_names - {"tsflow"}):
        seen.add(name)
        if (origin := _origin(name)) is None:
            continue
        if is_installed(origin):
            found.append(library_versions(name))
        else:
            own = _imports(origin.read_bytes()) if origin.suffix == ".py" else set()
            found += [_own_code(name), *_identities(own, seen)]
    return found


def _origin(name: str) -> Path | None:
    with suppress(ImportError, ValueError):
        if (spec := find_spec(name)) and (
            place := spec.origin or next(iter(spec.submodule_search_locations or ()), None)
        ):
            return Path(place)
    return None


def _own_code(name: str) -> str:
    if (origin := _origin(name)) is None:
        return ""
    if origin.is_dir() or origin.stem == "__init__":
        return source_digest(origin if origin.is_dir() else origin.parent)
    return digest(origin.read_bytes())
