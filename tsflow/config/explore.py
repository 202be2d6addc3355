"""The config's `explore` section."""

from typing import Literal

from pydantic import Field

from tsflow.core.options import Options


class ExploreOptions(Options):
    """What `tsflow explore` works out and draws."""

    lags: int | None = Field(
        None,
        ge=1,
        le=2000,
        description="Lags of the ACF and PACF. Default: three seasonal cycles, from 24 to 400.",
    )
    decompose: Literal["stl", "additive", "multiplicative"] = Field(
        "stl", description="The decomposition that the report opens with and that diagnostics.json describes."
    )
    smooth: int | None = Field(
        None,
        ge=2,
        description="Points in the moving averages. Default: the shortest seasonal period, else 7.",
    )
    anomaly_score: float = Field(
        3.3, ge=2, description="Robust deviations from the expected value that make a point an anomaly."
    )
    max_series: int = Field(
        200, ge=1, description="Series that get tests and a verdict: the largest, and a spread of the rest."
    )
