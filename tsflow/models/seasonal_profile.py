"""Fixed seasonal shapes around a model, for the periods that it does not hold as states."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tsflow.core.arrays import Floats
from tsflow.core.context import Context
from tsflow.core.forecast import Forecast
from tsflow.kernels.loading import load_kernel
from tsflow.models.base import Fitted, Summary


class Profiles(NamedTuple):
    periods: Floats
    rows: Floats  # for each period: its effective number of parameters, then its shape
    multiplicative: bool  # then the shapes are logarithms
    n: int  # the points that they were fitted on

    def effects(self, length: int) -> Floats:
        """The factor or the term that the seasons bring to each position."""
        total = np.zeros(length)
        load_kernel("profiles").add_profiles(self.periods, self.rows, self.n, total)
        return np.exp(total) if self.multiplicative else total


def fit_with_profiles(
    fit: Callable[[Floats], Fitted],
    y: Floats,
    horizon: int,
    periods: tuple[float, ...],
    kind: str,
    held: int = 0,
) -> Fitted:
    """Fit on `y` less its profiles. The first `held` periods stay in it, for the model's own states."""
    lengths, rows = np.array(periods, np.float64), np.zeros((2, len(periods), int(periods[-1]) + 2))
    allowed = kind != "multiplicative", kind != "additive"
    multiplicative = load_kernel("profiles").fit_profiles(y, lengths, *allowed, rows)
    profiles = Profiles(lengths[held:], rows[int(multiplicative), held:], multiplicative, y.size)
    if not any(profiles.rows[:, 0].tolist()):
        return fit(y)
    return _around(fit, profiles, y, horizon)


def _around(fit: Callable[[Floats], Fitted], profiles: Profiles, y: Floats, horizon: int) -> Fitted:
    effects = profiles.effects(y.size + horizon)
    past = effects[: y.size]
    return FittedWithProfiles(fit(y / past if profiles.multiplicative else y - past), profiles, effects, y)


@dataclass(slots=True)
class FittedWithProfiles(Fitted):
    inner: Fitted  # of the adjusted series
    profiles: Profiles
    effects: Floats
    y: Floats

    def _restoring(self, start: int, stop: int) -> tuple[Floats | float, Floats | float]:
        effects = self.effects[start:stop]
        return (effects, 0.0) if self.profiles.multiplicative else (1.0, effects)

    def forecast(self, horizon: int) -> Forecast:
        return self.inner.forecast(horizon).affine(*self._restoring(self.y.size, self.y.size + horizon))

    def fitted_values(self) -> Floats | None:
        factor, term = self._restoring(0, self.y.size)
        fitted = self.inner.fitted_values()
        return None if fitted is None else fitted * factor + term

    def std_errors(self) -> dict[str, float]:
        return self.inner.std_errors()

    def apply(self, y: Floats, context: Context) -> Fitted:
        return _around(
            lambda adjusted: self.inner.apply(adjusted, context), self.profiles, y, context.horizon
        )

    def summary(self) -> Summary:
        spec, params, loglik, n_params, n_obs, comparable, *rest = self.inner.summary()
        periods, rows, multiplicative, n = self.profiles
        sizes = rows[:, 0].tolist()
        shown = ", ".join(
            [f"{period:.5g}" for period, size in zip(periods.tolist(), sizes, strict=True) if size]
        )
        if multiplicative and n_obs:  # the likelihood of the series, not of the adjusted one
            factors = self.effects[:n] if n_obs == n else self.effects[:n][~np.isnan(self.y[:n])][-n_obs:]
            loglik -= float(np.add.reduce(np.log(factors)))
        spec += f" with {'multiplicative' if multiplicative else 'additive'} profile[{shown}]"
        return Summary(spec, params, loglik, n_params + round(sum(sizes)), n_obs, comparable, *rest)
