from typing import Annotated, Literal

from pydantic import Field

from tsflow.core.arrays import Floats
from tsflow.core.context import Context
from tsflow.core.errors import FitError
from tsflow.core.options import OneOrMore
from tsflow.models.base import Model
from tsflow.models.harmonics import Wave, distinct_harmonics
from tsflow.models.linear.least_squares import FittedTerms, Terms, fit_terms
from tsflow.transforms.detrend import TrendKind

_MOST_DUMMIES = 60  # the minutes of an hour; each dummy costs a parameter
_DEFAULT_HARMONICS = 10  # draws a yearly shape to about half a month


class Regression(Model):
    """Least squares on a trend, seasonal terms and regressors."""

    name = "regression"
    takes_regressors = True
    fit_seconds = 3e-4

    trend: TrendKind | Literal["none"] = Field(
        "linear", description="The trend's shape. exponential fits the whole regression to logarithms."
    )
    seasonal: bool = Field(True, description="Whether to add seasonal terms.")
    harmonics: OneOrMore[Annotated[int, Field(ge=0, le=500)]] | None = Field(
        None,
        description="Sine and cosine pairs, for all periods or one number each. Default: dummies for the "
        f"shortest period if it is whole and at most {_MOST_DUMMIES}, else {_DEFAULT_HARMONICS} pairs.",
    )

    def fit(self, y: Floats, context: Context) -> FittedTerms:
        seasons, waves, parts = 1, [], [] if self.trend == "none" else [f"{self.trend} trend"]
        for period, pairs in self._pairs_by_period(y.size, context).items():
            if self.harmonics is None and period == context.periods[0] <= _MOST_DUMMIES and period % 1 == 0:
                seasons = int(period)
                parts.append(f"{seasons} seasons")
            elif harmonics := distinct_harmonics(period, pairs, ()):
                waves.append(Wave(period, harmonics))
                parts.append(f"{len(harmonics)} harmonics of {period:g}")
        terms = Terms(self.trend, seasons, tuple(waves))
        spec = f"Regression({', '.join([*parts, *context.regressor_names]) or 'mean'})"
        return fit_terms(y, context, terms, spec)

    def _pairs_by_period(self, length: int, context: Context) -> dict[float, int]:
        """A period counts from two cycles on, or from one where the user chose its harmonics."""
        if not self.seasonal or not context.periods:
            return {}
        pairs = self.harmonics or (_DEFAULT_HARMONICS,)
        if len(pairs) == 1:
            pairs *= len(context.periods)
        if len(pairs) != len(context.periods):
            raise FitError(f"harmonics has {len(pairs)} numbers for {len(context.periods)} periods.")
        seen = context.seen_periods(length, 1 if self.harmonics else 2)
        return dict(zip(seen, pairs, strict=False))
