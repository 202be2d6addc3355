from functools import cache

import numpy as np
from pydantic import Field, JsonValue, model_validator

from tsflow.core.arrays import Floats
from tsflow.models.boosting.lag_features import LagTable, Predictor
from tsflow.models.boosting.recursive import RecursiveModel
from tsflow.models.libraries.calling import check_call, quiet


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

    def train(self, table: LagTable, seed: int, speedup: int = 1) -> Predictor:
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
        with quiet():  # a missing feature counts as the recent mean
            pipeline = make_pipeline(StandardScaler(), estimator).fit(np.nan_to_num(matrix), targets)

        def predict(matrix: Floats) -> Floats:
            return np.ravel(pipeline.predict(np.nan_to_num(matrix))) if len(matrix) else np.empty(0)

        spec = f"{self.estimator}({matrix.shape[1]} features, {rows} rows)"
        return Predictor(table.features, predict, rows, spec)


@cache
def _regressors() -> dict[str, type]:
    from sklearn.utils import all_estimators

    return dict(all_estimators(type_filter="regressor"))
