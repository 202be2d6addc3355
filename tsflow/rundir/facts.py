"""run.json, typed. A key that a run has no value for is left out."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict


class _Facts(BaseModel):
    """Checked when set. Keys from a later release are kept."""

    model_config = ConfigDict(defer_build=True, validate_assignment=True, extra="allow")


class NoticeFacts(_Facts):
    """A warning: its kind, its values, and the sentence that was printed."""

    kind: str
    values: dict[str, Any]
    text: str


class FoldFacts(_Facts):
    """A fold's last training time, and the first and last time that it scores."""

    fold: int
    cutoff: str
    first: str
    last: str
    test: bool


class EventFacts(_Facts):
    """An event, as placed on the data's calendar."""

    name: str
    start: str
    end: str
    treat: str


class StepFacts(_Facts):
    """A step of the run, and the time that it took."""

    name: str
    kind: str
    model: str | None
    cached: bool
    seconds: float


class BaselineFacts(_Facts):
    """The naive model that the winner is set against."""

    model: str
    score: float | None


class ChoiceFacts(_Facts):
    """The run whose backtest chose an update's model, with its data's last time and mean length."""

    run: str
    created: str
    last: str
    length: float


class ChangeFacts(_Facts):
    """How a forecast differs from an earlier one, in all and for the series that moved most."""

    points: int
    percent: float | None
    moved_percent: float | None
    largest: list[dict[str, Any]]


class ArrivalFacts(_Facts):
    """How a forecast did on the actuals that have arrived."""

    rank_by: str
    points: int
    pending: int
    scores: dict[str, Any]
    drifted: list[str]
    choose_again: list[str]


class UpdateFacts(_Facts):
    """What an update found of the run before it."""

    of: str
    changes: ChangeFacts
    last_forecast: ArrivalFacts | None


class RunFacts(_Facts):
    """All of run.json; docs/run-directory.md explains each key."""

    format: int
    kind: str
    status: Literal["running", "done", "failed", "interrupted"]
    name: str
    created: str
    warnings: list[str] = []
    notices: list[NoticeFacts] = []
    steps: list[StepFacts] = []

    versions: dict[str, str] = {}
    code: dict[str, str] = {}
    git_commit: str | None = None
    data_digest: str = ""
    target: str = ""
    series: int = 0
    states: dict[str, int] = {}
    values: int = 0
    first: str = ""
    last: str = ""
    frequency: str = ""
    unit: str = ""
    periods: list[float] = []
    reading: list[str] = []

    models: dict[str, str] = {}
    grids: dict[str, dict[str, Any]] = {}
    folds: list[FoldFacts] = []
    events: list[EventFacts] = []
    swept: dict[str, Any] = {}
    points_digest: str = ""
    scales_digest: str = ""

    rank_by: str = ""
    winner: str | None = None
    score: float | None = None
    baseline: BaselineFacts | None = None
    verdict: str = ""
    verdict_sentences: list[str] = []
    forecast_model: str | None = None

    chosen_by: ChoiceFacts | None = None
    update: UpdateFacts | None = None

    findings: str = ""
    runs: list[str] = []
    swept_keys: list[str] = []
