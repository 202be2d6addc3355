from typing import Annotated, Literal

from pydantic import Field

from tsflow.core.options import OneOrMore
from tsflow.models.registry import Candidate


class Ensemble(Candidate):
    """Combines other models' forecasts, quantile by quantile."""

    name = "ensemble"

    members: Annotated[OneOrMore[str], Field(min_length=1)] | None = Field(
        None,
        description="Labels under `models`, or types, which then run unlisted. "
        "Default: chosen for the calendar and each training part.",
    )
    combine: Literal["median", "mean", "trimmed", "weighted", "best"] | None = Field(
        None,
        description="trimmed is the mean without the highest and the lowest. "
        "weighted and best go by each series' errors before the cutoff. "
        "Default: the median of named members, and trimmed for the default ones.",
    )
