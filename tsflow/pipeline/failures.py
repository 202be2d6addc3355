"""Boils failed and doubtful fits down to a few lines, however many series they touch."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

import pyarrow.compute as pc

from tsflow.combine.calibrate import LEAST_ERRORS
from tsflow.core.errors import listing
from tsflow.pipeline.publishing import Published

MOST_LINES = 10
Kind = tuple[str, str]  # a model, and its message without the numbers


class Failures:
    def __init__(self) -> None:
        self._statuses: dict[str, Counter[str]] = defaultdict(Counter)
        self._failures: Counter[Kind] = Counter()
        self._examples: dict[Kind, str] = {}
        self._uncalibrated: Counter[str] = Counter()

    def add(self, share: Published) -> None:
        self._statuses[share.label] += share.statuses
        self._uncalibrated += {share.label: share.uncalibrated}
        if not share.statuses["failed"]:
            return
        failed = share.tables["fits"].filter(pc.equal(share.tables["fits"]["status"], "failed"))
        for series, message in zip(failed["series"].to_pylist(), failed["message"].to_pylist(), strict=True):
            kind = share.label, re.sub(r"\d+", "", message)[:60]
            self._failures[kind] += 1
            self._examples.setdefault(kind, f"series {series!r}: {message.rstrip('.')[:300]}")

    def warnings(self) -> Iterator[str]:
        for (label, message), count in self._failures.most_common(MOST_LINES):
            yield (
                f"{label}: {count:,} of {self._statuses[label].total():,} fits failed, and a naive forecast "
                f"stands in. For example, {self._examples[label, message]}."
            )
        if len(self._failures) > MOST_LINES:
            yield f"{len(self._failures) - MOST_LINES:,} more kinds of failure are in fits.parquet."
        stuck = {label: statuses["not_converged"] for label, statuses in self._statuses.items()}
        if counts := [f"{label} ({count:,})" for label, count in stuck.items() if count]:
            yield f"Some fits did not converge, and were used as they stood: {listing(counts)}."
        if self._uncalibrated:
            counts = [f"{label} ({count:,})" for label, count in self._uncalibrated.items()]
            yield f"Fits with under {LEAST_ERRORS} past errors keep their own intervals: {listing(counts)}."
