"""Boils failed and doubtful fits down to a few lines, however many series they touch."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

import pyarrow as pa

from tsflow.combine.calibrate import LEAST_ERRORS
from tsflow.core.notices import Notice

MOST_LINES = 10  # more would push the leaderboard off a terminal
FailureKind = tuple[str, str]  # a model, and its message without the numbers


class Failures:
    """Counts each model's fits by status, and keeps one example of each kind of failure."""

    def __init__(self) -> None:
        self.statuses: dict[str, Counter[str]] = defaultdict(Counter)
        self._failures: Counter[FailureKind] = Counter()
        self._examples: dict[FailureKind, tuple[str, str]] = {}  # a series, and its message
        self._uncalibrated: Counter[str] = Counter()

    def add(self, model: str, faults: pa.Table, fits: int, uncalibrated: int) -> None:
        """`faults` are those of so many `fits` that failed or did not converge."""
        self.statuses[model]["ok"] += fits - faults.num_rows
        self._uncalibrated += {model: uncalibrated}
        for series, status, message in zip(*faults.to_pydict().values(), strict=True):
            self.statuses[model][status] += 1
            if status != "failed":
                continue
            kind = model, re.sub(r"\d+", "", message)[:60]
            self._failures[kind] += 1
            self._examples.setdefault(kind, (series, message.rstrip(".")[:300]))

    def warnings(self) -> Iterator[Notice]:
        for kind, count in self._failures.most_common(MOST_LINES):
            (model, _), (series, message) = kind, self._examples[kind]
            yield Notice(
                "failed_fits",
                "{model}: {count:,} of {fits:,} fits failed, and a naive forecast stands in. "
                "For example, series {series!r}: {message}.",
                model=model, count=count, fits=self.statuses[model].total(), series=series, message=message,
            )  # fmt: skip
        if (more := len(self._failures) - MOST_LINES) > 0:
            yield Notice("more_failures", "{count:,} more kinds of failure are in fits.parquet.", count=more)
        stuck = {model: own["not_converged"] for model, own in self.statuses.items() if own["not_converged"]}
        if stuck:
            template = "Some fits did not converge, and were used as they stood: {counts}."
            yield Notice("not_converged", template, counts=stuck)
        if self._uncalibrated:
            template = "Fits with under {least} past errors keep their own intervals: {counts}."
            yield Notice("uncalibrated", template, least=LEAST_ERRORS, counts=dict(self._uncalibrated))
