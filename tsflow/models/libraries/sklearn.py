import inspect
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from pydantic import Field, JsonValue, model_validator

from tsflow.core.arrays import Floats
from tsflow.core.errors import suggest
from tsflow.core.options import reject
from tsflow.models.boosting.lag_features import LagFeatures, LagTable
from tsflow.models.boosting.recursive import RecursiveModel
from tsflow.models.libraries.quiet import quiet


class Sklearn(RecursiveModel):
    """A scikit-learn regressor on the features of lightgbm: one model over all series."""

    name = "sklearn"
    fit_seconds = 0.02

    estimator: str = Field(description="The bare name of one of scikit-learn's regressors, such as Ridge.")
    params: dict[str, JsonValue] = Field(
        default_factory=dict, description="Its arguments. `random_state` defaults to the run's seed."
    )

    @model_validator(mode="after")
    def _known_estimator(self) -> "Sklearn":
        check_call("scikit-learn", _regressors(), "estimator", self.estimator, self.params)
        return self

    def libraries(self) -> tuple[str, ...]:
        return ("sklearn",)

    def train(self, table: LagTable, seed: int, speedup: int = 1) -> "Regressor":
        from sklearn.dummy import DummyRegressor
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler

        matrix, targets = table.training_rows()
        estimator = _regressors()[self.estimator](**self.params)
        if estimator.get_params().get("random_state", 0) is None:
            estimator.set_params(random_state=seed % 2**32)
        rows = targets.size
        if not rows:  # every series is flat, or one point long
            estimator, matrix, targets = DummyRegressor(), np.zeros((1, matrix.shape[1])), np.zeros(1)
        with quiet():
            pipeline = make_pipeline(StandardScaler(), estimator).fit(np.nan_to_num(matrix), targets)
        return Regressor(
            table.features, rows, f"{self.estimator}({matrix.shape[1]} features, {rows} rows)", pipeline
        )


@dataclass(frozen=True)
class Regressor:
    """A fitted estimator. Its features are standardised, and a missing one counts as the recent mean."""

    features: LagFeatures
    rows: int
    spec: str
    pipeline: Any

    def predict(self, matrix: Floats) -> Floats:
        return np.ravel(self.pipeline.predict(np.nan_to_num(matrix))) if len(matrix) else np.empty(0)


@cache
def _regressors() -> dict[str, type]:
    from sklearn.utils import all_estimators

    return dict(all_estimators(type_filter="regressor"))


def check_call(
    library: str,
    classes: dict[str, type],
    key: str,
    name: str,
    params: dict[str, Any],
    given: tuple[str, ...] = (),
) -> None:
    """A config names one of a library's own classes, never an import path, and only arguments that it takes.

    The adapter supplies the arguments in `given`.
    """
    if name not in classes:
        reject(f"{library} has no such {key}: {name!r}.", suggest(name.rpartition(".")[2], classes), at=key)
    known = inspect.signature(classes[name]).parameters
    for param in params.keys() - known.keys():
        reject(f"{name} takes no {param!r}.", suggest(param, known), at="params")
    for param, declared in known.items():
        if declared.default is declared.empty and param not in (*params, *given):
            reject(f"{name} needs {param!r}.", "Add it to params, or choose another.", at=key)
