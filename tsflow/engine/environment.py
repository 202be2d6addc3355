"""The code and the library versions that results depend on."""

import platform
import re
from functools import cache
from importlib import metadata
from pathlib import Path

from tsflow import __version__
from tsflow.engine.step import digest


def source_digest(folder: Path) -> str:
    files = sorted(folder.rglob("*.py"))
    return digest(
        *(part for path in files for part in (path.relative_to(folder).as_posix(), path.read_bytes()))
    )


@cache
def own_source() -> str:
    return source_digest(Path(__file__).parent.parent)


@cache
def versions() -> dict[str, str]:
    """Python, tsflow, and what every install of tsflow has."""
    required = [line for line in metadata.requires("tsflow") or () if ";" not in line]
    names = sorted(["llvmlite", *(re.split(r"[^\w.-]", line)[0].lower() for line in required)])
    return {"python": platform.python_version(), "tsflow": __version__} | {
        name: _version(name) for name in names
    }


@cache
def library_versions(module: str) -> dict[str, str]:
    """The versions of the distributions that provide an importable package. Empty if none does."""
    try:
        return {module: _version(module)}
    except metadata.PackageNotFoundError:
        return {name: _version(name) for name in _distributions().get(module, ())}


@cache
def code_digest() -> str:
    return digest(own_source(), versions())


def _version(distribution: str) -> str:
    # metadata.version() parses the whole description, which takes milliseconds a package.
    text = metadata.distribution(distribution).read_text("METADATA") or ""
    found = re.search(r"^Version: (\S+)", text, re.MULTILINE)
    return found[1] if found else metadata.version(distribution)


_distributions = cache(metadata.packages_distributions)
