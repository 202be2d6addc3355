"""What a model is: options that fit, and a fitted object that forecasts."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, ClassVar, NamedTuple

from pydantic import Field, PlainSerializer, PlainValidator, WithJsonSchema

from tsflow.core.arrays import Floats
from tsflow.core.context import Context
from tsflow.core.errors import FitError
from tsflow.core.forecast import Forecast
from tsflow.core.options import OneOrMore, reject
from tsflow.models.registry import Candidate, parse_model
from tsflow.transforms.registry import AnyTransform


class Summary(NamedTuple):
    """What a fit reports of itself."""

    spec: str  # the chosen form, such as "ARIMA(0,1,1)(0,1,1)[12]"
    params: dict[str, float]
    loglik: float = math.nan  # the full Gaussian (or other) log-likelihood, constants included
    n_params: int = 0  # estimated parameters, the variance included
    n_obs: int = 0  # the likelihood covers the last `n_obs` observed points
    comparable: str = ""  # likelihoods compare only where this is equal: family, engine, differencing
    converged: bool = True
    log_jacobian: float = 0.0  # of the transforms, over those points; `assemble` fills it in


class Fitted(ABC):
    """A model with its parameters, filtered to the end of one series. It never changes."""

    @abstractmethod
    def forecast(self, horizon: int) -> Forecast:
        """The next `horizon` steps: at least 1, and at most `context.horizon`."""

    def summary(self) -> Summary:
        return Summary(type(self).__name__.removeprefix("Fitted"), {})

    def fitted_values(self) -> Floats | None:
        """One-step predictions as long as the series, with NaN where there is none."""
        return None

    def residuals(self, y: Floats) -> Floats | None:
        """The one-step errors of `y`, the series of the fit, on the scale that the model saw."""
        fitted = self.fitted_values()
        return None if fitted is None else y - fitted

    def std_errors(self) -> dict[str, float]:
        """By parameter name. Asked for rarely, so work them out here rather than in `fit`."""
        return {}

    def apply(self, y: Floats, context: Context) -> "Fitted":
        """The same parameters, filtered over `y`: the series of the fit with later points added.

        Raise FitError where they do not suit the new points: the model is then estimated again.
        """
        raise FitError("This model cannot reuse its estimates.")


Case = tuple[Floats, Context]


def _nested(default_type: str | None) -> PlainValidator:
    def parse(value: Any) -> "Model":
        model = parse_model(value, default_type)
        if not isinstance(model, Model) or model.batched:
            reject(f"{model.name} cannot run inside another model.", "Choose a model that fits one series.")
        if default_type == "garch" and not model.models_volatility:
            reject(
                f"{model.name} is not a volatility model.", "Use garch, or its options such as {kind: gjr}."
            )
        return model

    return PlainValidator(parse)


_AS_MODEL = (PlainSerializer(Candidate.describe), WithJsonSchema({"x-registry": "model"}))
NestedModel = Annotated[Any, _nested(None), *_AS_MODEL]
NestedVolatility = Annotated[Any, _nested("garch"), *_AS_MODEL]


class Model(Candidate):
    """A forecasting method. `fit` is the bare method: `assemble` adds what the shared options ask for."""

    takes_regressors: ClassVar[bool] = False  # otherwise the context has none
    takes_past: ClassVar[bool] = False  # likewise for past regressors
    batched: ClassVar[bool] = False  # it overrides `fit_batch` and `apply_batch` instead of `fit`
    learns_across: ClassVar[bool] = False  # a batch must be every series, cut at one date
    models_volatility: ClassVar[bool] = False  # its own intervals are the default, and it reports `sigma`
    extra: ClassVar[str] = ""  # the optional extra that installs its libraries
    fit_seconds: ClassVar[float] = 0.05  # rough cost for 100 points; decides whether workers are worth it

    transforms: OneOrMore[AnyTransform] = Field((), description="Applied after the shared transforms.")
    regressors: OneOrMore[str] | None = Field(None, description="The regressors to use. Default: all.")
    periods: OneOrMore[Annotated[float, Field(ge=1)]] | None = Field(
        None, description="Seasonal periods for this model. Default: the data set's."
    )
    clean: bool | None = Field(
        None,
        description="Set closures and shocks aside, take out a yearly season seen less than twice, and "
        "fail an absurd forecast. Default: true for models that choose their own form.",
    )
    timeout: float | None = Field(None, gt=0, description="Seconds after which a fit counts as failed.")
    residuals: NestedModel | None = Field(None, description="A second model for this one's errors.")
    volatility: NestedVolatility | None = Field(
        None, description="A GARCH-family model for the variance of this one's errors."
    )

    def fit(self, y: Floats, context: Context) -> Fitted:
        """`y` starts with an observed value, and may be one point long or have NaN later, even at its end.

        Do not write to `y`. Raise FitError, in a user's words, for a series that the method cannot take.
        """
        raise NotImplementedError

    def fit_batch(self, cases: Sequence[Case]) -> Sequence[Fitted | FitError]:
        return [self.fit(y, context) for y, context in cases]

    def apply_batch(self, fits: Sequence[Fitted], cases: Sequence[Case]) -> Sequence[Fitted | FitError]:
        return [fit.apply(y, context) for fit, (y, context) in zip(fits, cases, strict=True)]

    def kernels(self) -> tuple[str, ...]:
        """Modules of tsflow.kernels that `fit` imports, to compile before workers start."""
        return ()

    def libraries(self) -> tuple[str, ...]:
        """Packages that `fit` imports besides NumPy, SciPy and numba. The planner checks that they exist."""
        return ()

    def fingerprint(self) -> str:
        """What else decides its results, such as the revision of pretrained weights, for the cache key."""
        return ""

    def selects(self, column: str) -> bool:
        """Whether the `regressors` option lets this column of the data through."""
        return self.regressors is None or column.casefold() in (
            name.strip().casefold() for name in self.regressors
        )

    @property
    def is_automatic(self) -> bool:
        """Whether it chooses its own form, so that users expect it to cope with any series."""
        return False

    @property
    def reads_regressors(self) -> bool:
        """Whether it, a model nested in it or one of their transforms needs the regressors' future values."""
        return any(
            part.takes_regressors or any(one.takes_regressors for one in part.transforms)
            for part in self.parts()
        )

    def parts(self) -> Iterator["Model"]:
        """This model and every model nested in it."""
        yield self
        for value in self.__dict__.values():
            if isinstance(value, Model):
                yield from value.parts()
