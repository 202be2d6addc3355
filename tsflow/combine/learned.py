"""What a backtest taught about one model: all that the look ahead takes from it."""

from pydantic import BaseModel, ConfigDict


class _Stored(BaseModel):
    """Plain data, kept as JSON."""

    model_config = ConfigDict(frozen=True, defer_build=True)


class LearnedCalibration(_Stored):
    """How to rescale a model's distributions."""

    scores: list[list[float]]  # (lead groups, anchors), as in `Calibration`
    is_learned: bool
    gap: int
    horizon: int


class LearnedLosses(_Stored):
    """An ensemble's evidence for its weights: `by_series` has a loss for each part in `mix`, or else each
    member.
    """

    members: list[str]
    mix: dict[str, float] = {}  # the default ensemble's weight for each part
    by_series: dict[str, list[float]] = {}


class Learned(_Stored):
    """A model's calibration and, for an ensemble, its members' losses."""

    calibration: LearnedCalibration | None = None  # None leaves the model's own intervals
    losses: LearnedLosses | None = None
