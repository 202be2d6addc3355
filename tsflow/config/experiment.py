"""A validated experiment."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PlainSerializer, PlainValidator, WithJsonSchema

from tsflow.backtest.options import (
    EventOptions,
    ForecastOptions,
    HierarchyOptions,
    ScenarioOptions,
    ValidationOptions,
)
from tsflow.config.explore import ExploreOptions
from tsflow.core.options import OneOrMore, Options
from tsflow.data.holidays import HolidayOptions
from tsflow.data.options import DatasetOptions, ResampleOptions, Text
from tsflow.models.base import Candidate
from tsflow.models.registry import parse_model
from tsflow.scoring.metrics import OPTIONAL, STANDARD
from tsflow.transforms.registry import AnyTransform

DEFAULT_MODELS = ("naive", "seasonal_naive", "ets", "arima", "theta", "ensemble")

_ANY_CASE = BeforeValidator(lambda name: name.lower() if isinstance(name, str) else name)
RankName = Annotated[Literal[*STANDARD, *OPTIONAL], _ANY_CASE]  # type: ignore[valid-type]
MetricName = Annotated[Literal[*STANDARD, *OPTIONAL, "mcs"], _ANY_CASE]  # type: ignore[valid-type]
AnyCandidate = Annotated[
    Candidate,
    PlainValidator(lambda value: parse_model(value)),
    PlainSerializer(Candidate.describe),
    WithJsonSchema({"x-registry": "candidate"}),
]


class Experiment(Options):
    """One forecasting experiment. Only `dataset.path`, or `dataset.example`, is required."""

    name: Text = Field("experiment", min_length=1, description="Default: the file's stem.")
    seed: int = Field(0, ge=0, lt=2**63, description="Seeds every random choice.")
    plugins: OneOrMore[str] = Field((), description="Python files with models and transforms of your own.")
    dataset: DatasetOptions = Field(default_factory=DatasetOptions, description="The data.")
    resample: ResampleOptions | None = Field(None, description="A change of frequency.")
    transforms: OneOrMore[AnyTransform] = Field(
        (), description="In order; fitted on each fold's training part, and undone before scoring."
    )
    models: dict[str, AnyCandidate] | None = Field(
        None,
        description="Labels with options, where `type` defaults to the label, or a list of types. "
        f"Default: {', '.join(DEFAULT_MODELS)}.",
    )
    validation: ValidationOptions = Field(default_factory=ValidationOptions, description="The folds.")
    metrics: OneOrMore[MetricName] = Field((), description=f"Scores on top of {', '.join(STANDARD)}.")
    rank_by: RankName | None = Field(
        None,
        description="Default: mape; rmsse if an actual is zero, negative or under 1% of its series' median, "
        "or if one series would dominate a panel's mape.",
    )
    forecast: ForecastOptions = Field(default_factory=ForecastOptions, description="The look ahead.")
    holidays: HolidayOptions | None = Field(
        None,
        description="A country, subdivision or market (US, DE-BY, NYSE), a list of them, or {by: column} "
        "for each series' own. Their holidays become regressors.",
    )
    events: dict[Text, EventOptions] = Field(default_factory=dict, description="Events by name.")
    scenarios: dict[Text, ScenarioOptions] = Field(default_factory=dict, description="What-ifs by name.")
    hierarchy: HierarchyOptions | None = Field(None, description="Aggregates to add and reconcile.")
    explore: ExploreOptions = Field(default_factory=ExploreOptions, description="For `tsflow explore`.")
    details: Literal["sample", "all"] = Field(
        "sample", description="Fitted values and standard errors for at most 1,000 series, or for all."
    )

    def describe(self) -> dict[str, Any]:
        """As a config file would say it."""
        described = self.model_dump(mode="json", by_alias=True)
        if self.forecast.enabled:
            del described["forecast"]["enabled"]
        return described
