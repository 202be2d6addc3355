"""Where compiled kernels live, and compiling them once. Importing this does not import numba."""

import hashlib
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

_SIBLING = re.compile(rb"^from tsflow\.kernels\.(\w+) import", re.MULTILINE)


def kernel(signature: str | None = None, **options: Any) -> Callable[[Function], Function]:
    """Compile a function with numba.

    An entry point names its `signature`: it is compiled or loaded on import, and kept on disk.
    A helper names none, and is compiled into the entry points that call it.
    """

    def decorate(function: Function) -> Function:
        import numba

        settings = {"error_model": "numpy", "no_cfunc_wrapper": True, **options}
        if signature is None:
            return numba.njit(no_cpython_wrapper=True, **settings)(function)
        return _load_or_compile(function, signature, settings)

    return decorate


class Locator:
    """Tells numba where to keep a kernel. Its own choice depends on where the source is installed."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.folder = _folder(function.__module__.rpartition(".")[2])

    @classmethod
    def from_function(cls, function: Callable[..., Any], _file: str) -> "Locator":
        return cls(function)

    def get_cache_path(self) -> str:
        return str(self.folder)

    def ensure_cache_path(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)

    def get_source_stamp(self) -> str:
        return self.folder.name

    get_disambiguator = get_source_stamp


def _load_or_compile(function: Function, signature: str, settings: dict[str, Any]) -> Function:
    import numba
    from filelock import FileLock

    folder = Locator(function).folder
    build = numba.njit(signature, cache=True, nogil=True, **settings)
    # numba reads this setting when it decorates, and writes its index without a lock.
    users_locators = numba.config.CACHE_LOCATOR_CLASSES
    numba.config.CACHE_LOCATOR_CLASSES = f"{__name__}.Locator"
    try:
        with FileLock(folder / "lock"):
            try:
                return build(function)
            except Exception:  # a damaged cache file can raise anything; a real fault raises again
                for damaged in folder.glob(f"*.{function.__name__}-*.nb?"):
                    damaged.unlink()
                return build(function)
    finally:
        numba.config.CACHE_LOCATOR_CLASSES = users_locators


@cache
def _source_digest(module: str) -> bytes:
    """Covers the modules it calls too: numba's own check misses an edit to a callee in another file."""
    source = Path(__file__).with_name(f"{module}.py").read_bytes()
    callees = [_source_digest(name.decode()) for name in _SIBLING.findall(source)]
    return hashlib.sha256(b"".join([source, *callees])).digest()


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
    folder = _root() / f"{module}-{hashlib.sha256(_source_digest(module) + tools).hexdigest()[:16]}"
    folder.mkdir(exist_ok=True)
    return folder


def compile_missing(modules: Iterable[str], announce: Callable[[str], None]) -> None:
    """Compile, side by side, those of these kernel modules that this user has not compiled yet."""
    missing = [module for module in dict.fromkeys(modules) if not (_folder(module) / "ready").exists()]
    if not missing:
        return
    announce(f"Compiling kernels ({', '.join(missing)}). This happens once.")

    def compile_one(module: str) -> None:
        # With this process's search path, so that it finds this tsflow and not one in the working folder.
        command = [sys.executable, "-P", "-c", f"import tsflow.kernels.{module}"]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
        if subprocess.run(command, capture_output=True, env=environment).returncode:
            import_module(f"tsflow.kernels.{module}")  # raises the cause here
        (_folder(module) / "ready").touch()

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(compile_one, missing))
