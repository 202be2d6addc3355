from collections.abc import Sequence
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from tsflow.core.options import reject
from tsflow.models.base import Case, Fitted
from tsflow.models.boosting.lag_features import LagTable, Predictor
from tsflow.models.boosting.recursive import RecursiveModel
from tsflow.models.boosting.trees import train, train_direct
from tsflow.models.learner.examples import Examples
from tsflow.models.learner.model import Centre, DirectModel


class LightGbm(RecursiveModel, DirectModel):
    """Gradient-boosted trees on lag, rolling and calendar features: one model over all series."""

    name = "lightgbm"
    title = "Direct LightGBM"
    fit_seconds = 0.002
    rows_that_resist_overfitting = 30_000  # about ten for each leaf of the default trees

    strategy: Literal["recursive", "direct"] = Field(
        "recursive",
        description="recursive feeds its forecasts back. direct learns every lead at once, on the features "
        "of `network`, which also gives the spread around the trees' forecast.",
    )
    trees: int = Field(100, ge=1, le=100_000, description="Boosting rounds.")
    learning_rate: float = Field(0.1, gt=0, le=1, description="How much each tree counts.")
    leaves: int = Field(31, ge=2, le=131_072, description="The most leaves in a tree.")
    objective: Literal["auto", "l2", "l1", "huber"] = Field(
        "auto",
        description="l2 aims at the mean, l1 at the median, huber between. auto: huber, but l2 where spikes "
        "are the signal: with regressors, or many zeros. With strategy: direct, l1.",
    )

    @model_validator(mode="after")
    def _direct_makes_its_features(self) -> Self:
        for option in ("lags", "rolling", "expanding", "calendar") if self.is_direct else ():
            if getattr(self, option) != type(self).model_fields[option].default:
                reject("the direct strategy makes its own features.", f"Remove {option}.", at=option)
        return self

    @property
    def is_direct(self) -> bool:
        return self.strategy == "direct"

    @property
    def takes_past(self) -> bool:  # type: ignore[override]
        return self.is_direct

    def libraries(self) -> tuple[str, ...]:
        return ("lightgbm",)

    def fit_batch(self, cases: Sequence[Case]) -> Any:
        return (DirectModel if self.is_direct else RecursiveModel).fit_batch(self, cases)

    def apply_batch(self, fits: Sequence[Fitted], cases: Sequence[Case]) -> Any:
        return (DirectModel if self.is_direct else RecursiveModel).apply_batch(self, fits, cases)

    def train(self, table: LagTable, seed: int, speedup: int = 1) -> Predictor:
        return train(table, self._settings("l2" if table.features.spiky else "huber", seed, speedup))

    def train_centre(self, examples: Examples, seed: int) -> Centre:
        return train_direct(examples, self._settings("l1", seed, 1))

    def _settings(self, objective: str, seed: int, speedup: int) -> dict[str, Any]:
        """With `speedup`, that many times fewer and bolder trees."""
        return {
            "objective": objective if self.objective == "auto" else self.objective,
            "learning_rate": min(self.learning_rate * speedup, 1.0),
            "num_leaves": self.leaves,
            "num_iterations": -(-self.trees // speedup),
            "seed": seed,
        }
