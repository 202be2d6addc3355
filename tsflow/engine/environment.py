"""The code and the library versions that results depend on."""

import platform
from functools import cache
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

from tsflow import __version__
from tsflow.engine.step import digest


def source_digest(folder: Path) -> str:
    files = sorted(folder.rglob("*.py"))
    return digest(
        *(part for path in files for part in (path.relative_to(folder).as_posix(), path.read_bytes()))
    )


def is_installed(file: str | Path) -> bool:
    """Whether a module's file belongs to an installed package, whose version then stands for its code."""
    return bool({"site-packages", "dist-packages"} & set(Path(file).parts))


@cache
def own_source() -> str:
    return source_digest(Path(__file__).parent.parent)


@cache
def versions() -> dict[str, str]:
    """Python, tsflow, and what every install of tsflow has."""
    required = map(Requirement, metadata.requires("tsflow") or ())
    names = sorted(["llvmlite", *(one.name.lower() for one in required if one.marker is None)])
    return {"python": platform.python_version(), "tsflow": __version__} | {
        name: metadata.version(name) for name in names
    }


@cache
def library_versions(module: str) -> dict[str, str]:
    """The versions of the distributions that provide an importable package. Empty if none does."""
    try:
        return {module: metadata.version(module)}
    except metadata.PackageNotFoundError:
        return {name: metadata.version(name) for name in _distributions().get(module, ())}


@cache
def code_digest() -> str:
    return digest(own_source(), versions())


_distributions = cache(metadata.packages_distributions)
