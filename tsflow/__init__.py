"""Forecasting experiments from one YAML file."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

if TYPE_CHECKING:
    from tsflow.api import Plan, compare, explore, export, plan, run, score, update, write_report
    from tsflow.core.context import Context
    from tsflow.core.errors import FitError, InputError, TsflowError
    from tsflow.core.forecast import Forecast, Mapped, Normal, Sampled
    from tsflow.models.base import Fitted, Model, Summary
    from tsflow.rundir.run import Run, load_run
    from tsflow.transforms.base import FittedTransform, Transform

__all__ = [
    "Context", "FitError", "Fitted", "FittedTransform", "Forecast", "InputError", "Mapped", "Model", "Normal",
    "Plan", "Run", "Sampled", "Summary", "Transform", "TsflowError",
    "compare", "explore", "export", "load_run", "plan", "run", "score", "update", "write_report",
]  # fmt: skip

_HOMES = ("core.errors", "core.context", "core.forecast", "transforms.base", "models.base", "api")


def __getattr__(name: str) -> Any:
    """Imported on first use, so that `tsflow --help` loads nothing."""
    for home in _HOMES if name in __all__ else ():
        if hasattr(module := import_module(f"tsflow.{home}"), name):
            return getattr(module, name)
    raise AttributeError(f"module 'tsflow' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
