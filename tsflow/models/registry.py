"""Model types by name. A new one is a file in this package and a line here."""

from typing import Any, ClassVar

from tsflow.core.options import Options, Registry, reject


class Candidate(Options):
    """Anything under `models`. Its docstring's first line and its fields are its documentation."""

    name: ClassVar[str]  # the `type` that configs spell

    def describe(self) -> dict[str, Any]:
        """The reverse of `parse_model`, with every default filled in."""
        return {"type": self.name, **self.model_dump(mode="json", by_alias=True)}


MODELS: Registry[Candidate] = Registry(
    "model type",
    "tsflow.models",
    {
        "naive": "baselines.naive:Naive",
        "seasonal_naive": "baselines.seasonal_naive:SeasonalNaive",
        "drift": "baselines.drift:Drift",
        "mean": "baselines.mean:Mean",
        "moving_average": "baselines.moving_average:MovingAverage",
        "arima": "arima.model:Arima",
        "ets": "ets.model:Ets",
        "theta": "smoothing.theta:Theta",
        "ces": "smoothing.ces:Ces",
        "dshw": "smoothing.dshw:Dshw",
        "direct": "linear.direct:Direct",
        "tbats": "tbats.model:Tbats",
        "bats": "tbats.bats:Bats",
        "mstl": "smoothing.mstl:Mstl",
        "regression": "linear.regression:Regression",
        "fft": "linear.fft:Fft",
        "garch": "libraries.garch:Garch",
        "var": "linear.var:Var",
        "croston": "smoothing.croston:Croston",
        "lightgbm": "boosting.lightgbm:LightGbm",
        "network": "learner.model:Network",
        "lear": "linear.lear:Lear",
        "prophet": "libraries.prophet:Prophet",
        "chronos": "libraries.chronos:Chronos",
        "sklearn": "libraries.sklearn:Sklearn",
        "statsforecast": "libraries.statsforecast:Statsforecast",
        "given": "given:Given",
        "ensemble": "ensemble:Ensemble",
    },
)


def parse_model(value: Any, default_type: str | None = None) -> Candidate:
    """From `ets` or `{type: arima, order: [1, 0, 0]}`."""
    if isinstance(value, Candidate):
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
