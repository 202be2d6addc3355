"""Estimating the direct learner on a panel, and forecasting any series with the estimate."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self, cast

import numpy as np
from pydantic import PrivateAttr

from tsflow.core.arrays import Floats, Ints
from tsflow.core.forecast import Forecast
from tsflow.models.base import Case, Fitted, Model, Summary
from tsflow.models.learner.committee import Committee
from tsflow.models.learner.examples import Examples, draw_examples
from tsflow.models.learner.features import FeatureSet, Matrix, Request
from tsflow.models.learner.network import MEDIAN, SCORES
from tsflow.models.learner.series import Warped
from tsflow.models.learner.shared_closures import shut_ahead, shut_times
from tsflow.models.learner.tabulated import Tabulated
from tsflow.transforms.gaps import trailing_gap

KERNELS = ("learner_drivers", "learner_features")
MOST_FITTED = 100  # the latest one-step predictions, each of which costs a forecast
NEAR_ZERO = 0.1  # of the mean
LARGEST_SALE = 4.0  # times the largest so far; the far tail is learned from few rows, and weighs on the mean
FARTHEST = 4.0  # past the warped values that a series has had; about fifty times them

Centre = Callable[[Matrix], Floats]  # from features to the median, in each row's frame


@dataclass(frozen=True, eq=False)
class Learner:
    """One estimate, which serves every series."""

    features: FeatureSet
    network: Committee | None  # None without a row to learn from
    centre: Centre | None  # moves the network's quantiles to another median
    spec: str
    shut: Ints  # the times of the week at which the panel has no values: it is closed then

    def quantiles(self, series: Warped, origins: Ints, targets: Ints) -> Floats:
        """(targets.size, SCORES). Series go one by one, since rounding depends on a batch's shape."""
        matrix, guesses, scales = self.features.rows([Request(series, origins, targets)])
        framed = self.network.predict(matrix) if self.network else SCORES[None]
        if self.centre:
            framed = framed + (self.centre(matrix) - framed[:, MEDIAN])[:, None]
        limit = np.nanmax(np.abs(series.values)) + FARTHEST
        return series.restore(np.clip(guesses[:, None] + scales[:, None] * framed, -limit, limit))


class DirectModel(Model):
    """A type that can forecast every lead at once, by one model learned across series."""

    takes_regressors = True
    takes_past = True
    batched = True
    learns_across = True
    title: ClassVar[str]

    _kept: Learner | None = PrivateAttr(None)

    @property
    def is_direct(self) -> bool:
        return True

    @property
    def is_automatic(self) -> bool:
        return self.is_direct

    def kernels(self) -> tuple[str, ...]:
        return KERNELS if self.is_direct else ()

    def train_centre(self, examples: Examples, seed: int) -> Centre | None:
        return None

    def keeping(self, fit: Fitted) -> Self:
        """A copy that forecasts with the estimate behind `fit`, even series that it has not seen."""
        copy = self.model_copy()
        copy._kept = cast(FittedLearner, fit).learner
        return copy

    def fit_batch(self, cases: Sequence[Case]) -> Sequence[Fitted]:
        learner = self._kept or self._estimate(cases)
        return [FittedLearner(learner, case) for case in cases]

    def apply_batch(self, fits: Sequence[Fitted], cases: Sequence[Case]) -> Sequence[Fitted]:
        pairs = zip(cast(Sequence[FittedLearner], fits), cases, strict=True)
        return [FittedLearner(fit.learner, case) for fit, case in pairs]

    def _estimate(self, cases: Sequence[Case]) -> Learner:
        # The order in which series come depends on the folds, and must not change the estimate.
        cases = sorted(cases, key=lambda case: case[1].seed)
        panel = [Warped.of(case) for case in cases]
        seed = panel[0].context.seed
        rng = np.random.default_rng(seed)
        features = FeatureSet.of(panel, rng)
        shut = shut_times(cases)
        if (examples := draw_examples(features, panel, rng)) is None:
            return Learner(features, None, None, f"{self.title}(no rows)", shut)
        committee = Committee.train(examples, bool(features.indicators.columns), rng)
        rows, width = examples.matrix.shape
        used = ", ".join(features.driver_names(panel[0].context))
        spec = f"{self.title}({width} features, {rows} rows){f' with {used}' if used else ''}"
        return Learner(features, committee, self.train_centre(examples, seed), spec, shut)


class Network(DirectModel):
    """A small neural network that learns every lead's quantiles across series, from drivers and history."""

    name = "network"
    title = "Network"
    fit_seconds = 4e-4


@dataclass(frozen=True)
class FittedLearner(Fitted):
    """One series with the estimate that forecasts it."""

    learner: Learner
    case: Case

    def forecast(self, horizon: int) -> Forecast:
        y, series = self.case[0], Warped.of(self.case)
        origin = np.array([y.size - trailing_gap(y)])
        grid = self.learner.quantiles(series, origin, y.size + np.arange(horizon)[None])
        grid[shut_ahead(self.case, self.learner.shut)[:horizon]] = 0.0
        if not 0 <= np.nanmin(y) <= NEAR_ZERO * series.unit:
            return Tabulated(SCORES, grid)
        # Demand that comes near zero is skewed, and its medians do not add up.
        return Tabulated(
            SCORES, np.clip(grid, 0.0, LARGEST_SALE * max(np.nanmax(y), 1.0)), points_at_mean=True
        )

    def summary(self) -> Summary:
        return Summary(self.learner.spec, {})

    def fitted_values(self) -> Floats:
        return self._fitted

    @cached_property
    def _fitted(self) -> Floats:
        y = self.case[0]
        fitted, origins = np.full(y.size, np.nan), np.flatnonzero(~np.isnan(y[:-1]))[-MOST_FITTED:] + 1
        if origins.size:
            quantiles = self.learner.quantiles(Warped.of(self.case), origins, origins[:, None])
            fitted[origins] = quantiles[:, MEDIAN]
        return fitted
