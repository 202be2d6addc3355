"""Trains LightGBM on a table of lag features, or on the direct learner's rows."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from tsflow.core.arrays import Floats
from tsflow.core.errors import FitError
from tsflow.models.boosting.lag_features import LagFeatures, LagTable, Predictor
from tsflow.models.learner.examples import Examples
from tsflow.models.learner.features import Matrix

_RIDGE = 20.0  # for each column, in squared recent steps
_HUBER = 0.6  # in recent steps
_MANY_ROWS = 100_000  # past it each tree sees a sample, which LightGBM makes cheap only below one half
_SETTINGS = {
    "bagging_freq": 10,
    "extra_trees": True,  # random thresholds forecast better, and train faster
    "max_bin": 63,
    "bin_construct_sample_cnt": 20_000,
    "feature_pre_filter": False,
    "force_col_wise": True,
    "deterministic": True,
    "num_threads": 1,
    "verbosity": -1,
}
# Its rows and features repeat each other, so each tree does as well on a sample of both.
_DIRECT_SETTINGS = {"extra_trees": False, "feature_fraction": 0.4, "bagging_fraction": 0.3, "bagging_freq": 1}


def train(table: LagTable, settings: dict[str, Any]) -> Predictor:
    """A linear autoregression, which trees imitate badly, and trees for what it leaves."""
    lightgbm = _library()
    matrix, targets = table.training_rows()
    if not targets.size:
        return Predictor(table.features, lambda rows: np.zeros(len(rows)), 0, "LightGBM(0 features, 0 rows)")
    columns = _linear_columns(matrix, table.features)
    size, rows = columns.shape[1], targets.size
    weights = np.linalg.inv(columns.T @ columns + _RIDGE * size * np.eye(size)) @ (columns.T @ targets)
    rest = targets - columns @ weights
    leaf_size = int(np.clip(rows // 20, 2, 20))  # LightGBM's 20 cannot split a short series
    sizes = {
        "min_data_in_leaf": leaf_size,
        "min_data_in_bin": min(leaf_size - 1, 3),
        "bagging_fraction": 0.4 if rows > _MANY_ROWS else 1.0,
        "alpha": max(_HUBER, float(np.median(np.abs(rest)))),
    }
    dataset = lightgbm.Dataset(matrix, rest)
    booster = lightgbm.train(_SETTINGS | sizes | settings, dataset, keep_training_booster=True)
    booster, features = booster.free_dataset(), table.features

    def predict(matrix: Floats) -> Floats:
        return _linear_columns(matrix, features) @ weights + booster.predict(matrix, num_threads=1)

    return Predictor(features, predict, rows, f"LightGBM({matrix.shape[1]} features, {rows} rows)")


def train_direct(examples: Examples, settings: dict[str, Any]) -> Callable[[Matrix], Floats]:
    """Trees on the direct learner's rows."""
    lightgbm, (matrix, targets, weights, *_) = _library(), examples
    leaf_size = int(np.clip(targets.size // 400, 5, 100))  # a target is in several rows, one for each origin
    booster = lightgbm.train(
        _SETTINGS | _DIRECT_SETTINGS | {"min_data_in_leaf": leaf_size} | settings,
        lightgbm.Dataset(matrix, targets, weight=weights),
    )
    return partial(booster.predict, num_threads=1)


def _library() -> Any:
    try:
        import lightgbm
    except OSError as error:
        raise FitError(
            f"LightGBM needs OpenMP: apt install libgomp1, or brew install libomp. ({error})"
        ) from None
    return lightgbm


def _linear_columns(matrix: Floats, features: LagFeatures) -> Floats:
    """A value that is missing counts as the recent mean."""
    columns = matrix[:, : features.relative_columns]
    return np.where(np.isnan(columns), 0.0, columns)
