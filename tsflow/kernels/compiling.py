"""Where compiled kernels live, and compiling them once. Importing this does not import numba."""

import gc
import hashlib
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

_SIBLING = re.compile(rb"^ *from tsflow\.kernels\.(\w+) import", re.MULTILINE)


def kernel(
    signature: str | None = None, fastmath: set[str] | bool = False, cold: bool = False, inline: bool = False
) -> Callable[[Function], Function]:
    """Compile a function with numba.

    An entry point names its `signature`: it is compiled or loaded on import, and kept on disk.
    A helper names none, and is compiled into the entry points that call it.

    A `cold` helper, whose loops are short or seldom run, is neither vectorised nor unrolled, which makes it
    far quicker to compile. An `inline` one is called in inner loops. It must neither make nor return an
    array, nor write an element that it also reaches through another argument. In return it counts no
    references, and its loops vectorise however short they are.
    """

    def decorate(function: Function) -> Function:
        from tsflow.kernels.linking import entry_point, helper

        if signature is None:
            return helper(function, fastmath, cold, inline)
        return entry_point(function, signature, fastmath, _folder(function.__module__.rpartition(".")[2]))

    return decorate


@cache
def _text(module: str) -> bytes:
    return Path(__file__).with_name(f"{module}.py").read_bytes()


@cache
def _needs(module: str) -> frozenset[str]:
    """The module and all that it imports: numba's own check misses an edit to a callee in another file."""
    return frozenset({module}).union(*(_needs(name.decode()) for name in _SIBLING.findall(_text(module))))


def _source(modules: Iterable[str]) -> bytes:
    return b"".join(map(_text, sorted(modules)))


@cache
def _root() -> Path:
    from platformdirs import user_cache_path

    root = Path(os.environ.get("TSFLOW_KERNELS") or user_cache_path("tsflow") / "kernels")
    try:
        root.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=root).close()
    except OSError as error:
        print(
            f"Cannot keep compiled kernels in {root} ({error.strerror}): set TSFLOW_KERNELS.", file=sys.stderr
        )
        root = Path(tempfile.mkdtemp(prefix="tsflow-kernels-"))
        os.environ["TSFLOW_KERNELS"] = str(root)  # workers share it
    return root


@cache
def _folder(module: str) -> Path:
    from importlib.metadata import version

    tools = f"{sys.implementation.cache_tag} {version('numba')}".encode()
    folder = _root() / f"{module}-{hashlib.sha256(_source(_needs(module)) + tools).hexdigest()[:16]}"
    folder.mkdir(exist_ok=True)
    return folder


def compile_missing(modules: Iterable[str], announce: Callable[[str], None]) -> None:
    """Compile, on all cores, those of these kernel modules that this user has not compiled yet."""
    missing = [module for module in dict.fromkeys(modules) if not (_folder(module) / "ready").exists()]
    if not missing:
        return
    announce(f"Compiling kernels ({', '.join(missing)}). This happens once.")
    # A child gets this search path alone, so that it finds this tsflow and not one in the working folder.
    script = f"import {__name__} as compiling; compiling.compile_unclaimed({missing})"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    children = [
        subprocess.Popen([sys.executable, "-P", "-c", script], env=environment, stderr=subprocess.DEVNULL)
        for _ in range(min(os.cpu_count() or 1, len(missing)) - 1)
    ]
    try:
        compile_unclaimed(missing)
        compile_unclaimed(missing, patience=-1)  # also raises here whatever stopped a child
    finally:
        for child in children:
            child.kill()
            child.wait()


def compile_unclaimed(modules: list[str], patience: float = 0) -> None:
    """Start with the longest job. Then take what adds least to the helpers that this process has compiled."""
    from filelock import FileLock, Timeout

    usual = gc.get_threshold()
    gc.set_threshold(0)  # the compiler makes millions of objects, and little garbage
    try:
        pending, compiled = set(modules), set[str]()
        while sizes := {module: len(_source(_needs(module) - compiled)) for module in pending}:
            pending.remove(module := (min if compiled else max)(sizes, key=sizes.__getitem__))
            with suppress(Timeout), FileLock(_folder(module) / "claim", timeout=patience):
                if not (ready := _folder(module) / "ready").exists():
                    import_module(f"tsflow.kernels.{module}")
                    ready.touch()
                    compiled |= _needs(module)
    finally:
        gc.set_threshold(*usual)
