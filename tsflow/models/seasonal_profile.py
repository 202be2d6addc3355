"""Fixed seasonal shapes around a model, for the periods that it does not hold as states."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tsflow.core.arrays import Floats
from tsflow.core.context import Context
from tsflow.core.forecast import Forecast
from tsflow.models.base import Fitted, Summary
from tsflow.transforms.profile import Profiles, fit_profiles


def fit_with_profiles(
    fit: Callable[[Floats], Fitted],
    y: Floats,
    context: Context,
    periods: tuple[float, ...],
    kind: str,
    held: int = 0,
) -> Fitted:
    """Fit on `y` less its profiles. The first `held` periods stay in it, for the model's own states."""
    profiles = fit_profiles(y, periods, kind, context, held)
    return _around(fit, profiles, y, context.horizon) if profiles else fit(y)


def _around(fit: Callable[[Floats], Fitted], profiles: Profiles, y: Floats, horizon: int) -> Fitted:
    effects = profiles.effects(y.size + horizon)
    past = effects[: y.size]
    return FittedWithProfiles(fit(y / past if profiles.multiplicative else y - past), profiles, effects, y)


@dataclass(slots=True)
class FittedWithProfiles(Fitted):
    """A fit of the seasonally adjusted series, with the profiles put back."""

    inner: Fitted  # of the adjusted series
    profiles: Profiles
    effects: Floats
    y: Floats

    def forecast(self, horizon: int) -> Forecast:
        return self.inner.forecast(horizon).affine(
            *self.profiles.restoring(self.effects[self.y.size :][:horizon])
        )

    def fitted_values(self) -> Floats | None:
        factor, term = self.profiles.restoring(self.effects[: self.y.size])
        fitted = self.inner.fitted_values()
        return None if fitted is None else fitted * factor + term

    def std_errors(self) -> dict[str, float]:
        return self.inner.std_errors()

    def apply(self, y: Floats, context: Context) -> Fitted:
        return _around(
            lambda adjusted: self.inner.apply(adjusted, context), self.profiles, y, context.horizon
        )

    def summary(self) -> Summary:
        inner, profiles, n = self.inner.summary(), self.profiles, self.profiles.n
        loglik, count = inner.loglik, inner.n_obs
        if profiles.multiplicative and count:  # the likelihood of the series, not of the adjusted one
            factors = self.effects[:n] if count == n else self.effects[:n][~np.isnan(self.y[:n])][-count:]
            loglik -= float(np.log(factors).sum())
        spec, n_params = f"{inner.spec} with {profiles.spec}", inner.n_params + round(profiles.n_params)
        return inner._replace(spec=spec, loglik=loglik, n_params=n_params)
