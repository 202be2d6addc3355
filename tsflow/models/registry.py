"""Model types by name. A new one is a file in this package and a line here."""

from typing import TYPE_CHECKING, Any

from tsflow.core.options import Registry, reject

if TYPE_CHECKING:
    from tsflow.models.base import Candidate

MODELS: "Registry[Candidate]" = Registry(
    "model type",
    "tsflow.models",
    {
        "naive": "naive:Naive",
        "seasonal_naive": "seasonal_naive:SeasonalNaive",
        "drift": "drift:Drift",
        "mean": "mean:Mean",
        "moving_average": "moving_average:MovingAverage",
        "arima": "arima:Arima",
        "ets": "ets:Ets",
        "theta": "theta:Theta",
        "ces": "ces:Ces",
        "dshw": "dshw:Dshw",
        "direct": "direct:Direct",
        "tbats": "tbats:Tbats",
        "bats": "bats:Bats",
        "mstl": "mstl:Mstl",
        "regression": "regression:Regression",
        "fft": "fft:Fft",
        "garch": "garch:Garch",
        "var": "var:Var",
        "croston": "croston:Croston",
        "lightgbm": "lightgbm:LightGbm",
        "prophet": "prophet:Prophet",
        "chronos": "chronos:Chronos",
        "ensemble": "ensemble:Ensemble",
    },
)


def parse_model(value: Any, default_type: str | None = None) -> "Candidate":
    """From `ets` or `{type: arima, order: [1, 0, 0]}`."""
    if hasattr(value, "describe"):
        return value
    if isinstance(value, str):
        value = {"type": value}
    if not isinstance(value, dict | None):
        reject(
            f"{value!r} is not a model.", "Write a type such as ets, or options such as {type: arima, d: 1}."
        )
    options = dict(value or {})
    if (name := options.pop("type", default_type)) is None:
        reject("the model has no type.", "Add one, such as type: arima.")
    return MODELS[str(name)].model_validate(options)
