"""Exponential smoothing: its options, and reading a fitted form."""

import math
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from tsflow.core.arrays import Floats
from tsflow.core.context import Context
from tsflow.core.errors import FitError
from tsflow.core.options import Auto, reject
from tsflow.kernels.loading import load_kernel
from tsflow.models.base import Fitted
from tsflow.models.ets.forms import (
    MARGIN,
    MOST_SEEDS,
    PHI_BOUNDS,
    EtsChoices,
    EtsForm,
    allowed_forms,
    form_table,
    lean_forms,
)
from tsflow.models.ets.statsmodels_engine import fit_statsmodels
from tsflow.models.harmonics import phase_counts
from tsflow.models.smoothing.smoother import (
    KINDS,
    WINDOW,
    FittedSmoother,
    Kind,
    Smoother,
    require_positive,
    spelled_out,
)

FIXED_FORM_WINDOW = 10_000  # one form can afford a longer look back than a search
# With this many points and cycles, an average has fewer forms and takes the seasons' initial states from the
# decomposition. On daily sales and hourly prices and loads that was as accurate, and several times as fast.
LEAN_POINTS, LEAN_CYCLES, LEAN_WINDOW = 300, 12, 1000
SLOW_PERIODS = (1, 4, 12)  # over decades a season changes its shape: monthly tourism lost 10% that way
Rate = Annotated[float, Field(ge=0, le=1)] | Auto


class Ets(Smoother):
    """Exponential smoothing with error, trend and season. Forms left on auto are averaged."""

    name = "ets"
    fit_seconds = 3e-4

    error: Annotated[Literal["auto", "additive", "multiplicative"], BeforeValidator(spelled_out)] = Field(
        "auto", description="Multiplicative errors grow with the level. Also add, mul, A, M."
    )
    trend: Kind = Field("auto", description="auto tries none and additive. Also add, mul, N, A, M, Ad, Md.")
    season: Kind = Field("auto", description="The kind of season. Also add, mul, N, A, M.")
    damped: bool | Auto = Field("auto", description="Whether the trend levels off.")
    alpha: Rate = Field("auto", description="The level's smoothing.")
    beta: Rate = Field("auto", description="The trend's smoothing, at most alpha.")
    gamma: Rate = Field("auto", description="The season's smoothing, at most 1 - alpha.")
    phi: Annotated[float, Field(gt=0, le=1)] | Auto = Field("auto", description="The trend's damping.")
    average: bool | Auto = Field(
        "auto",
        description="Average the forms by AIC, with their trends shrunk. false: plain maximum likelihood, "
        "and the best form by AICc. auto: true unless trend is given.",
    )
    engine: Literal["native", "statsmodels"] = Field(
        "native", description="statsmodels fits the given form, or the best of the native search."
    )

    @model_validator(mode="before")
    @classmethod
    def _split_damped_letters(cls, options: Any) -> Any:
        if isinstance(options, dict) and str(options.get("trend")).lower() in ("ad", "md"):
            if options.get("damped") is False:
                reject(f"trend {options['trend']} is damped.", "Remove damped: false.", at="damped")
            return {**options, "trend": options["trend"][0], "damped": True}
        return options

    @model_validator(mode="after")
    def _agree(self) -> Self:
        alpha, beta, gamma, phi = self._given()
        for key, used, component, absent in (
            ("damped", self.damped is True, "a trend", self.trend == "none"),
            ("beta", beta is not None, "a trend", self.trend == "none"),
            ("phi", phi is not None, "a damped trend", self.trend == "none" or self.damped is False),
            ("gamma", gamma is not None, "a season", self.season == "none"),
        ):
            if used and absent:
                reject(f"{key} needs {component}.", f"Remove {key}, or allow {component}.", at=key)
        lowest, highest = beta or 0.0, 1.0 - (gamma or 0.0) + 1e-12
        if alpha is not None and alpha < lowest:
            reject(
                f"beta {beta} is above alpha {alpha}.", "Holt's beta times alpha gives this beta.", at="beta"
            )
        if (lowest if alpha is None else alpha) > highest:
            reject(f"gamma {gamma} is above 1 - alpha.", "Lower gamma, alpha or beta.", at="gamma")
        return self

    def _given(self) -> tuple[float | None, ...]:
        return tuple(
            None if rate == "auto" else rate for rate in (self.alpha, self.beta, self.gamma, self.phi)
        )

    @cached_property
    def choices(self) -> EtsChoices:
        _, beta, gamma, phi = given = self._given()
        dampings = (True,) if phi is not None else (True, False) if self.damped == "auto" else (self.damped,)
        trends = [("additive" if self.trend == "auto" else self.trend, damped) for damped in dampings]
        if self.trend == "none":
            trends = [("none", False)]
        elif self.trend == "auto" and beta is None and False in dampings:
            trends.insert(0, ("none", False))
        errors = KINDS[1:] if self.error == "auto" else (self.error,)
        seasons = KINDS[gamma is not None :] if self.season == "auto" else (self.season,)
        return EtsChoices(errors, tuple(trends), seasons, given)

    @property
    def is_automatic(self) -> bool:
        return "auto" in (self.error, self.trend, self.season) and self.engine == "native"

    def libraries(self) -> tuple[str, ...]:
        return ("statsmodels",) if self.engine == "statsmodels" else ()

    def season_kind(self) -> str:
        return "some" if self.season == "auto" and self.gamma != "auto" else self.season

    def fit_period(self, y: Floats, period: int, context: Context) -> Fitted:
        if self.error == "multiplicative":
            require_positive(y, "error")
        if self.trend == "multiplicative":
            require_positive(y, "trend")
        wanted = self.trend == "auto" if self.average == "auto" else self.average
        forms = allowed_forms(self.choices, period, context.has_true_zero)
        average = wanted and len(forms) > 1 and self.engine == "native"
        is_lean = average and period not in SLOW_PERIODS and y.size >= max(LEAN_POINTS, LEAN_CYCLES * period)
        window = LEAN_WINDOW if is_lean else WINDOW if len(forms) > 1 else FIXED_FORM_WINDOW
        holds_seeds = is_lean or period > MOST_SEEDS
        if average and not holds_seeds and math.isnan(y.dot(y)):
            holds_seeds = bool(phase_counts(y, period).min() < 2)  # nothing would hold its state in check
        table = form_table(lean_forms(forms) if is_lean else forms, self.choices.given, average, holds_seeds)
        fit = FittedEts.estimate(y, table, self.choices.given, context.horizon, average, window)
        if not fit.forms[fit.best, load_kernel("smoothing").WEIGHT] > 0:
            raise FitError("this form's predictions do not stay above 0: use additive errors")
        if self.engine == "statsmodels":
            return fit_statsmodels(
                y, EtsForm.of(fit.forms[fit.best].tolist()), self.choices.given, context.seed
            )
        return fit


class FittedEts(FittedSmoother):
    """The chosen or averaged ETS forms, filtered over a series."""

    kernel = "ets"

    def apply(self, y: Floats, context: Context) -> Fitted:
        e, k = load_kernel("ets"), load_kernel("smoothing")
        used = self.forms[self.forms[:, k.WEIGHT] > 0]
        multiplies = used[:, k.RELATIVE].any() or (used[:, [e.TREND, k.SEASON]] == k.MULTIPLICATIVE).any()
        if multiplies and np.fmin.reduce(y) <= 0:
            raise FitError("A multiplicative form cannot take the later values.")
        return super().apply(y, context)

    def describe(self, form: list[float]) -> tuple[str, dict[str, float]]:
        e, named = load_kernel("ets"), EtsForm.of(form)
        alpha, beta_share, gamma_share, phi, level, slope = form[e.VALUES : e.VALUES + e.SEEDS]
        params = {"alpha": alpha}
        if named.trend != "none":
            params["beta"] = form[e.GIVEN_BETA] + beta_share * alpha
        if named.season != "none":
            params["gamma"] = form[e.GIVEN_GAMMA] + gamma_share * (1 - alpha)
        if named.damped:
            params["phi"] = phi
        params["initial_level"] = level
        if named.trend != "none":
            params["initial_trend"] = slope
        return named.spec, params

    def std_errors(self) -> dict[str, float]:
        """Of one form's maximum likelihood estimates.

        A parameter that was given, or ended on its bound, has none and counts as known.
        """
        e, k = load_kernel("ets"), load_kernel("smoothing")
        form = self.forms[self.best].copy()
        if form[k.WEIGHT] < 1 or form[k.N_OBS] <= form[k.N_PARAMS] or form[k.PERIOD] > MOST_SEEDS:
            return {}
        params, values = self.describe(form.tolist())[1], form[k.VALUES :]
        bounds = [(10 * MARGIN, 1 - 10 * MARGIN)] * e.PHI + [PHI_BOUNDS]
        columns = (k.VALUES + e.ALPHA, e.GIVEN_BETA, e.GIVEN_GAMMA, k.VALUES + e.PHI)
        free = {
            name: columns[i]
            for i, name in enumerate(("alpha", "beta", "gamma", "phi"))
            if self.given[i] is None and bounds[i][0] < values[i] < bounds[i][1]
        }
        free["initial_level"] = k.VALUES + e.LEVEL
        if form[e.TREND]:
            free["initial_trend"] = k.VALUES + e.SLOPE
        # The errors are of beta and gamma themselves, not of their shares.
        form[e.GIVEN_BETA], form[e.GIVEN_GAMMA] = params.get("beta", 0.0), params.get("gamma", 0.0)
        values[e.BETA_SHARE] = values[e.GAMMA_SHARE] = 0.0
        seeds = range(k.VALUES + e.SEEDS, k.VALUES + e.SEEDS + int(form[k.PERIOD]) - 1)
        errors = self.gauss_newton_errors(form, [*free.values(), *seeds])
        return dict(zip(free, errors, strict=False))
