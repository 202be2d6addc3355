from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from tsflow.core.options import OneOrMore, reject
from tsflow.models.registry import Candidate


class Ensemble(Candidate):
    """Combines other models' forecasts, quantile by quantile."""

    name = "ensemble"

    members: Annotated[OneOrMore[str], Field(min_length=1)] | None = Field(
        None,
        description="Labels under `models`, or types, which then run unlisted. "
        "Default: chosen for the calendar and each training part.",
    )
    add: OneOrMore[str] = Field(
        (), description="Labels or types that join the default members, each weighted by earlier errors."
    )
    combine: Literal["median", "mean", "trimmed", "weighted", "best"] | None = Field(
        None,
        description="trimmed is the mean without the highest and the lowest. "
        "weighted and best go by each series' errors before the cutoff. "
        "Default: the median of named members, and for the default ones a mix learned from all series.",
    )

    @model_validator(mode="after")
    def _adds_to_the_default(self) -> Self:
        if self.add and self.members:
            reject("add extends the default members, but members are named.", "Keep one list.", at="add")
        return self
