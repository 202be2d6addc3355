"""TBATS and BATS as the `tbats` package estimates them."""

import math
import warnings
from functools import partial
from typing import Any

import numpy as np

from tsflow.core.arrays import Floats
from tsflow.core.context import Context
from tsflow.core.errors import FitError
from tsflow.core.forecast import Forecast, Mapped
from tsflow.models.base import Fitted, Summary
from tsflow.models.tbats.native import after_gap, describe_form
from tsflow.models.tbats.search import TbatsChoices
from tsflow.stats.boxcox import inverse_boxcox
from tsflow.stats.means import fill_seasonal
from tsflow.transforms.gaps import trailing_gap

_FEWEST_POINTS = 5


def fit_with_package(family: str, y: Floats, periods: list[float], allowed: TbatsChoices) -> "FittedPackage":
    """`family` is the package's class: TBATS or BATS."""
    import tbats

    if (observed := np.count_nonzero(~np.isnan(y))) < _FEWEST_POINTS:
        raise FitError(
            f"the tbats package needs {_FEWEST_POINTS} observed points, and the series has {observed}"
        )
    trends = set(allowed.trends) - {"none"}
    estimator = getattr(tbats, family)(
        use_box_cox=_only(allowed.box_cox),
        use_trend=_only(tuple({trend != "none" for trend in allowed.trends})),
        use_damped_trend=_only(tuple(trend == "damped" for trend in trends) or (False,)),
        use_arma_errors=True in allowed.arma,
        seasonal_periods=periods or None,
        show_warnings=False,
        n_jobs=1,
    )
    # It takes values within 1e-8 of each other for a constant, and overflows on huge ones.
    size = float(np.nanmax(np.abs(y)))
    unit = 1.0 if 1e-3 < size < 1e9 or not size else size
    with warnings.catch_warnings(action="ignore"):
        model = estimator.fit(_filled(y, periods) / unit)
    return FittedPackage(family, model, unit, y)


def _only(values: tuple[bool, ...]) -> bool | None:
    return values[0] if len(values) == 1 else None


def _filled(y: Floats, periods: list[float]) -> Floats:
    """The package takes no gap. One at the end is left off, to be forecast."""
    y = y[: y.size - trailing_gap(y)]
    return np.maximum(fill_seasonal(y, periods), np.nanmin(y))


class FittedPackage(Fitted):
    """The package's model, read in the series' own units."""

    def __init__(self, family: str, model: Any, unit: float, y: Floats) -> None:
        if not model.is_fitted:
            raise FitError("the tbats package found no usable model")
        self.family, self.model, self.unit, self.y = family, model, unit, y
        self.unseen = y.size - model.y.size
        # Like the package, take a power within rounding of zero for the logarithm.
        self.power = round(model.params.box_cox_lambda, 8) if model.params.components.use_box_cox else None

    def forecast(self, horizon: int) -> Forecast:
        matrix, state = self.model.matrix, self.model.x_last
        transition, reading, shock = matrix.make_F_matrix(), matrix.make_w_vector(), matrix.make_g_vector()
        mean, weights = np.empty(self.unseen + horizon), np.ones(self.unseen + horizon + 1)
        for step in range(mean.size):
            mean[step], weights[step + 1] = reading @ state, reading @ shock
            state, shock = transition @ state, transition @ shock
        sd = math.sqrt(np.mean(self.model.resid_boxcox**2))
        forecast = after_gap(mean, weights[:-1] * sd, self.unseen)
        if self.power is None:
            return forecast.affine(self.unit, 0.0)
        return Mapped(forecast, partial(inverse_boxcox, power=self.power)).affine(self.unit, 0.0)

    def fitted_values(self) -> Floats:
        return np.concatenate((self.model.y_hat * self.unit, np.full(self.unseen, np.nan)))

    def apply(self, y: Floats, context: Context) -> "FittedPackage":
        values = _filled(y, list(self.model.params.components.seasonal_periods)) / self.unit
        if self.power is not None and values.min() <= 0:
            raise FitError("Box-Cox cannot take the later values.")
        model = self.model.context.create_model(self.model.params).fit(values)
        return FittedPackage(self.family, model, self.unit, y)

    def summary(self) -> Summary:
        fitted, parts, n = self.model.params, self.model.params.components, self.model.y.size
        named = {"lambda": self.power, "alpha": fitted.alpha, "beta": fitted.beta}
        named["phi"] = fitted.phi if parts.use_damped_trend else None
        seasons = [f"{period:g}" for period in parts.seasonal_periods]
        kinds = ("gamma1", "gamma2") if self.family == "TBATS" else ("gamma",)
        named |= zip(
            (f"{kind}_{season}" for season in seasons for kind in kinds), fitted.gamma_params, strict=False
        )
        for name, values in (("ar", fitted.ar_coefs), ("ma", fitted.ma_coefs)):
            named |= {f"{name}{lag + 1}": value for lag, value in enumerate(values)}
        params = {name: float(value) for name, value in named.items() if value is not None}
        if self.family == "TBATS" and seasons:
            seasons = [
                f"<{season},{count}>" for season, count in zip(seasons, parts.seasonal_harmonics, strict=True)
            ]
        spec = describe_form(self.family, params, (parts.p, parts.q), seasons)
        if not math.isfinite(self.model.aic) or np.isnan(self.y[:n]).any():
            return Summary(spec, params)  # a constant has no likelihood, and filled gaps would flatter it
        # The package's "likelihood" is the deviance without its constants.
        loglik = -(self.model.likelihood() + n * (math.log(2 * math.pi / n) + 1)) / 2 - n * math.log(
            self.unit
        )
        return Summary(spec, params, loglik, fitted.amount() + 1, n, "tbats package")
