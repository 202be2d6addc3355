"""learned.json: what a run's backtest taught, so that a later run can look ahead without one."""

from pathlib import Path

from pydantic import BaseModel, ConfigDict

from tsflow.combine.learned import Learned
from tsflow.engine.files import write_text

FILE = "learned.json"


class ChosenModel(BaseModel):
    """The model of forecast.csv, and what was learned of it."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    model: str
    learned: Learned
    persistence: list[list[float]] = []  # for totals, as in `combine.sums`
    shard_size: int  # so that rows come in the same order

    def save(self, folder: Path) -> None:
        write_text(folder / FILE, self.model_dump_json() + "\n")

    @classmethod
    def read(cls, folder: Path) -> "ChosenModel | None":
        """None for a run that made no forecast, or of format 1."""
        return cls.model_validate_json((folder / FILE).read_bytes()) if (folder / FILE).is_file() else None
