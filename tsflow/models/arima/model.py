from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from tsflow.core.arrays import Floats
from tsflow.core.context import Context
from tsflow.core.options import Auto, reject
from tsflow.models.arima.estimation import estimate_arima
from tsflow.models.arima.fitted import FittedArima
from tsflow.models.arima.structure import Orders
from tsflow.models.base import Fitted, Model

Lags = Annotated[int, Field(ge=0, le=60)]
SeasonalLags = Annotated[int, Field(ge=0, le=5)]
Differences = Annotated[int, Field(ge=0, le=3)]
SeasonalDifferences = Annotated[int, Field(ge=0, le=2)]


class Arima(Model):
    """Seasonal ARIMA with regressors, by exact maximum likelihood. Any order may be fixed or searched."""

    name = "arima"
    takes_regressors = True
    fit_seconds = 0.001

    p: Lags | Auto = Field("auto", description="Autoregressive order. auto: up to 5.")
    d: Differences | Auto = Field("auto", description="Differences. auto: up to 2, by the KPSS test.")
    q: Lags | Auto = Field("auto", description="Moving-average order. auto: up to 5.")
    P: SeasonalLags | Auto = Field("auto", description="Seasonal autoregressive order. auto: up to 2.")
    D: SeasonalDifferences | Auto = Field(
        "auto", description="Seasonal differences. auto: 1 if the season is strong."
    )
    Q: SeasonalLags | Auto = Field("auto", description="Seasonal moving-average order. auto: up to 2.")
    order: tuple[Lags, Differences, Lags] | None = Field(
        None, description="[p, d, q]. On its own it means no seasonal part."
    )
    seasonal_order: tuple[SeasonalLags, SeasonalDifferences, SeasonalLags] | None = Field(
        None, description="[P, D, Q], at the period that `periods` gives."
    )
    constant: bool | Auto = Field(
        "auto",
        description="A mean or, after differencing, a drift. auto: searched with the orders or, "
        "when p, d and q are fixed, present only if nothing is differenced.",
    )
    harmonics: Annotated[int, Field(ge=0, le=100)] | Auto | None = Field(
        None,
        description="Fourier pairs for each long, fractional or extra period. "
        "Default: auto, or none when the seasonal orders are fixed.",
    )
    search: Literal["stepwise", "exhaustive"] = Field(
        "stepwise", description="exhaustive also tries every form whose searched orders sum to 5 or less."
    )
    criterion: Literal["aicc", "aic", "bic"] = Field("aicc", description="What the search minimises.")
    engine: Literal["native", "statsmodels"] = Field(
        "native", description="statsmodels estimates the given form, or the one that the native search chose."
    )

    @field_validator("seasonal_order", mode="before")
    @classmethod
    def _has_no_period(cls, value: Any) -> Any:
        if isinstance(value, list | tuple) and len(value) == 4:
            reject(
                "it takes three numbers.",
                f"Write {list(value[:3])} here, and periods: [{value[3]}] beside it.",
            )
        return value

    @model_validator(mode="after")
    def _orders_given_once(self) -> Self:
        for together, letters in (("order", "pdq"), ("seasonal_order", "PDQ")):
            for letter in letters:
                if getattr(self, together) is not None and getattr(self, letter) != "auto":
                    reject(f"{together} already sets {letter}.", f"Remove {letter} or {together}.", at=letter)
        return self

    @cached_property
    def _orders(self) -> Orders:
        plain = self.order or (self.p, self.d, self.q)
        seasonal = self.seasonal_order or (self.P, self.D, self.Q)
        if self.order and seasonal == ("auto",) * 3:
            seasonal = (0, 0, 0)
        harmonics = self.harmonics
        if harmonics is None:
            harmonics = "auto" if "auto" in seasonal else 0
        settings: list[Any] = [*plain, *seasonal, self.constant, harmonics]
        return Orders(*(None if value == "auto" else value for value in settings))

    def fit(self, y: Floats, context: Context) -> Fitted:
        estimate = estimate_arima(y, context, self._orders, self.criterion, self.search == "exhaustive")
        if self.engine == "native":
            return FittedArima(estimate, y, context)
        from tsflow.models.arima.statsmodels_engine import fit_with_statsmodels

        return fit_with_statsmodels(estimate, y, context)

    @property
    def is_automatic(self) -> bool:
        return self._orders.is_automatic

    def kernels(self) -> tuple[str, ...]:
        return ("arima", "kpss", "stl")

    def libraries(self) -> tuple[str, ...]:
        return ("statsmodels",) if self.engine == "statsmodels" else ()
