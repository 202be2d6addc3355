"""The `validation`, `forecast`, `scenarios`, `hierarchy` and `events` sections of a config."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator, model_validator

from tsflow.core.options import Auto, OneOrMore, Options, reject
from tsflow.data.options import Moment, Text

MOST_STEPS = 100_000  # of a horizon, a gap or folds: over eleven years of hours
Count = Annotated[int, Field(ge=1, strict=True)]
Steps = Annotated[int, Field(ge=1, le=MOST_STEPS, strict=True)]
Bounds = Auto | tuple[float | None, float | None]
Percent = Annotated[str, Field(pattern=r"^([1-9]\d?(\.\d+)?|0\.\d*[1-9]) ?%$")]


class ValidationOptions(Options):
    """How the past is cut into folds."""

    scheme: Literal["expanding", "sliding", "holdout"] = Field(
        "expanding", description="Train on all points so far, on the last `window`, or in one fold only."
    )
    window: Annotated[int, Field(ge=5, strict=True)] | None = Field(
        None, description="Training points of a sliding fold."
    )
    horizon: Steps | Percent | None = Field(
        None,
        description="Points scored in each fold, or a share such as '20%'. "
        "Default: the look ahead's length, up to a third of the data; without one, a cycle of the shortest "
        "period, else 6, up to a quarter of the data.",
    )
    folds: Steps | None = Field(None, description="How many; the last ends with the data. Default: up to 3.")
    initial: Count | None = Field(None, description="Training points of the first fold, instead of `folds`.")
    cutoffs: Annotated[OneOrMore[Moment], Field(min_length=1)] | None = Field(
        None, description="Each fold's last training time, instead of `folds`."
    )
    step: Count | None = Field(None, description="Points from one cutoff to the next. Default: the horizon.")
    gap: int = Field(0, ge=0, le=MOST_STEPS, strict=True, description="Points skipped after each cutoff.")
    refit: Count | bool = Field(
        1, description="Estimate every Nth fold and only refilter between; false estimates once."
    )
    test_folds: int = Field(0, ge=0, description="The last N folds choose nothing and are reported apart.")
    mase_period: Count | None = Field(
        None, description="The lag that scales MASE and RMSSE. Default: the shortest period, rounded."
    )
    align: Literal["date", "end"] | None = Field(
        None,
        description="date: all series share cutoffs. end: counted back from each series' own end. "
        "Default: date, but end where most series have ended.",
    )

    @model_validator(mode="after")
    def _consistent(self) -> "ValidationOptions":
        given = [key for key in ("folds", "initial", "cutoffs") if getattr(self, key) is not None]
        if len(given) > 1:
            reject(f"both {given[0]} and {given[1]} place the folds.", "Keep one of them.", at=given[1])
        if self.scheme == "sliding" and self.window is None:
            reject("a sliding scheme needs a window.", "Add window: N, in points.", at="scheme")
        if self.scheme != "sliding" and self.window is not None:
            reject(f"the scheme {self.scheme} has no window.", "Add scheme: sliding.", at="window")
        if self.scheme == "holdout" and ((self.folds or 1) > 1 or len(self.cutoffs or ()) > 1):
            reject("a holdout has one fold.", "Use scheme: expanding for several.", at=given[0])
        if self.cutoffs and self.align == "end":
            reject(
                "dates cannot be counted from each series' end.", "Use folds, or align: date.", at="cutoffs"
            )
        return self


class ForecastOptions(Options):
    """The look ahead from all the data (`forecast: false` skips it), and what every forecast reports."""

    enabled: bool = Field(True, description="false is `forecast: false`, with the other keys still in force.")
    horizon: Annotated[int, Field(ge=0, le=MOST_STEPS, strict=True)] | None = Field(
        None, description="Points to forecast; 0 only fits on all the data. Default: validation.horizon."
    )
    until: Moment | None = Field(None, description="The last time to forecast, instead of `horizon`.")
    levels: OneOrMore[Annotated[float, Field(ge=1, lt=100)]] = Field(
        (80, 95), description="Central intervals, in percent."
    )
    quantiles: OneOrMore[Annotated[float, Field(gt=0, lt=1)]] = Field(
        (),
        description="Probabilities. Each adds a column, a breach rate, and Kupiec and Christoffersen tests.",
    )
    bounds: Bounds = Field(
        "auto",
        description="The least and greatest possible value, with null for none. "
        "auto floors a fit at 0 if its training part has no negative value.",
    )
    totals: OneOrMore[Literal["week", "month", "quarter", "year", "all"]] = Field(
        (), description="Periods to sum the forecast over, with ranges; all is the whole horizon."
    )
    explain: bool | None = Field(
        None,
        description="Writes drivers.parquet. Default: true where there are regressors, holidays or events.",
    )
    threshold: float | None = Field(None, description="Adds p_above, the chance of exceeding this value.")
    intervals: Literal["calibrated", "model"] | None = Field(
        None,
        description="Rescaled by each model's earlier errors, or the model's own. "
        "Default: calibrated, but model for volatility models and croston.",
    )
    model: Text | None = Field(
        None,
        description="Whose forecast goes to forecast.csv. Default: the winner's; among the default models, "
        "the ensemble's unless another is significantly better and uses every driver.",
    )

    @model_validator(mode="before")
    @classmethod
    def _from_flag(cls, value: Any) -> Any:
        return {"enabled": value} if isinstance(value, bool) else value

    @field_validator("levels", "quantiles")
    @classmethod
    def _ascending(cls, values: tuple[float, ...]) -> tuple[float, ...]:
        return tuple(sorted(set(values)))

    @model_validator(mode="after")
    def _consistent(self) -> "ForecastOptions":
        least, greatest = (None, None) if self.bounds == "auto" else self.bounds
        if least is not None and greatest is not None and least >= greatest:
            reject(f"{least:g} is not below {greatest:g}.", "Write [least, greatest].", at="bounds")
        if self.until is not None and self.horizon is not None:
            reject("both horizon and until say how far to look.", "Keep one of them.", at="until")
        return self


class ScenarioOptions(Options):
    """Other future values of the regressors. The file comes first, then `set`, then `scale`."""

    future: str | None = Field(None, description="A file of future values, as in `dataset.future`.")
    set: dict[Text, bool | float | str] = Field(default_factory=dict, description="Regressors' new values.")
    scale: dict[Text, float] = Field(default_factory=dict, description="Factors for numeric regressors.")

    @model_validator(mode="after")
    def _changes_something(self) -> "ScenarioOptions":
        if not (self.future or self.set or self.scale):
            reject("the scenario changes nothing.", "Add set, scale or future.")
        return self


class HierarchyOptions(Options):
    """Aggregates of the series, forecast with them and made to add up."""

    levels: tuple[OneOrMore[Text], ...] = Field(
        (), description="The id columns of each level. The total and the series themselves are always there."
    )
    method: Literal["bottom_up", "ols", "wls", "mint"] = Field(
        "mint", description="How forecasts are reconciled."
    )


class EventOptions(Options):
    """A stretch of time, or recurring dates, whose effect is measured."""

    start: Moment | None = Field(None, description="Its first time.")
    end: Moment | None = Field(None, description="Its last time. Default: the end of the data.")
    dates: Annotated[OneOrMore[Moment], Field(min_length=1)] | None = Field(
        None, description="The times of an event that recurs, past and future, instead of `start` and `end`."
    )
    treat: Literal["measure", "mask", "pulse", "step"] = Field(
        "measure",
        description="mask also takes it out of training and scoring; pulse and step make it a regressor.",
    )

    @model_validator(mode="after")
    def _placed_once(self) -> "EventOptions":
        if self.dates is None and self.start is None:
            reject("the event has no time.", "Add start, or dates for one that recurs.")
        if self.dates is not None and (self.start or self.end):
            reject("both dates and a start or end place the event.", "Keep one of them.", at="dates")
        return self
