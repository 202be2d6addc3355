"""Creates a run directory and keeps its run.json true."""

import json
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any

from tsflow.core.errors import InputError, TsflowError
from tsflow.core.notices import Notice
from tsflow.engine.files import write_text

FORMAT = 2
RUNS = Path("runs")
CACHE = RUNS / ".cache"


def check_unused(out: Path | None) -> None:
    if out is not None and out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(
            f"{out} is not a new or empty directory.",
            "Name another; a run is never overwritten.",
            key="--out",
        )


def slug(text: str) -> str:
    """Text as a safe file name."""
    return re.sub(r"[^\w.=-]+", "_", text).strip("._").encode()[:80].decode(errors="ignore") or "run"


class RunFolder:
    """A run directory that is being written."""

    def __init__(self, out: Path | None, name: str, kind: str) -> None:
        """Claims `out` or, without one, a new directory under runs/."""
        from tsflow.rundir.facts import RunFacts

        now = datetime.now(UTC)
        self.notices: list[Notice] = []
        self.facts = RunFacts(
            format=FORMAT,
            kind=kind,
            status="running",
            name=name,
            created=now.isoformat(),
            warnings=[],
            steps=[],
        )
        try:
            self.path = _claim(out, f"{now:%Y%m%dT%H%M%SZ}-{slug(name)}")
        except OSError as error:
            raise InputError(
                f"cannot create {out or RUNS}: {error.strerror}.", "Name another place.", key="--out"
            ) from None

    @property
    def info(self) -> dict[str, Any]:
        return self.facts.model_dump(exclude_unset=True)

    def save(self, **fields: Any) -> None:
        """`warnings` are notices, which are stored as records and as their sentences."""
        if "warnings" in fields:
            self.notices = notices = list(fields["warnings"])
            fields |= {"warnings": list(map(str, notices)), "notices": [one.record() for one in notices]}
        if "verdict_sentences" in fields:
            fields["verdict"] = " ".join(fields["verdict_sentences"])
        for name, value in fields.items():
            setattr(self.facts, name, value)
        write_text(self.path / "run.json", to_json(self.info) + "\n")

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Marks the run if the block is left before it has ended."""
        try:
            self.save()
            yield
        except BaseException as error:
            if self.facts.status == "running" or isinstance(error, OSError):
                with suppress(OSError):
                    self.save(status="interrupted" if isinstance(error, KeyboardInterrupt) else "failed")
            if isinstance(error, OSError):
                raise TsflowError(
                    f"Cannot write the run {self.path}: {error.strerror or error}. Make room, and run again."
                ) from error
            raise


def _claim(out: Path | None, name: str) -> Path:
    check_unused(out)
    for attempt in count(1):
        path = out or RUNS / (name if attempt == 1 else f"{name}-{attempt}")
        path.mkdir(parents=True, exist_ok=True)
        try:
            (path / "run.json").touch(exist_ok=False)  # of two runs that race, one wins
            break
        except FileExistsError:
            check_unused(out)
    return path


def to_json(value: Any) -> str:
    return json.dumps(_finite(value), indent=1, ensure_ascii=False, allow_nan=False, default=str)


def _finite(value: Any) -> Any:
    """JSON has no NaN."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
