"""Kernel modules for hot paths. Importing this does not import numba."""

from functools import cache
from importlib import import_module
from typing import Any


@cache
def load_kernel(module: str) -> Any:
    """An import statement inside `fit` would cost a tenth of a short fit."""
    return import_module(f"tsflow.kernels.{module}")
