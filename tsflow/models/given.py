from pydantic import Field, model_validator

from tsflow.core.options import reject
from tsflow.models.registry import Candidate


class Given(Candidate):
    """Someone else's forecast, such as the planner's, ranked on the same points."""

    name = "given"

    column: str | int | None = Field(None, description="The column of the data that holds it.")
    path: str | None = Field(
        None,
        description="Or a file with the id and time columns and `forecast`. With a `cutoff` column, each "
        "fold takes the latest that was issued by its own cutoff.",
    )

    @model_validator(mode="after")
    def _has_one_source(self) -> "Given":
        if (self.column is None) == (self.path is None):
            reject("a given forecast comes from a column or from a file.", "Set one of column and path.")
        return self
