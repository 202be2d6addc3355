"""Compared runs in order of merit."""

import math
from collections.abc import Sequence
from itertools import groupby

from tsflow.core.errors import listing
from tsflow.report import text
from tsflow.report.blocks import MUTED, PALETTE, Cell
from tsflow.rundir.compare import Comparison
from tsflow.rundir.run import Row

UNLIKE = "The runs did not all score the same points, so a lower score may only mean an easier test."


class RunRanking:
    """The rows in order of merit, and what each run and model is called and coloured."""

    def __init__(self, comparison: Comparison) -> None:
        self.comparison, self.metric, self.numbers = comparison, comparison.metric, comparison.numbers
        self.rows = sorted(comparison.rows, key=self._merit)
        firsts = {row["run"]: row for row in reversed(self.rows)}
        self.winners = [row for row in self.rows if row is firsts[row["run"]]]  # each run's best row
        by_rank = sorted(self.rows, key=lambda row: row["rank"] or math.inf)
        models = dict.fromkeys(row["model"] for row in by_rank)
        self.colours = dict(zip(models, PALETTE, strict=False))
        self.caveat = "" if comparison.same_points else UNLIKE
        some = f"The best {len(PALETTE)} of {len(models):,} models." if len(models) > len(PALETTE) else ""
        self.chart_note = f"{some} {self.caveat}".strip()

    @staticmethod
    def _merit(row: Row) -> tuple[int, float]:
        return row["group"], row["overall_rank"] or row["rank"] or math.inf

    def places(self, group: int) -> list[list[Row]]:
        """The best row of each ranked run that scored one set of points. Runs that tie share a place."""
        ranked = (row for row in self.winners if row["group"] == group and row["overall_rank"])
        return [list(tied) for _, tied in groupby(ranked, self._merit)]

    def standings(self) -> list[str]:
        """Of each of the `winners`."""
        known: dict[str, str] = {}
        for group in set(self.comparison.groups):
            place = 1
            for tied in self.places(group):
                known |= {row["run"]: str(place) + ", tied" * (len(tied) > 1) for row in tied}
                place += len(tied)
        reasons = ("too many fits failed", "no other run scored its points")
        return [known.get(row["run"]) or f"not ranked: {reasons[bool(row['rank'])]}" for row in self.winners]

    def named(self, rows: Sequence[Row]) -> str:
        return listing([self.numbers[row["run"]] for row in rows])

    def settings(self, row: Row) -> str:
        """What tells a row's run from the others."""
        swept = self.comparison.swept_values[row["run"]]
        return ", ".join(f"{key} = {value}" for key, value in swept.items()) or row["run"]

    def score(self, row: Row) -> str:
        return text.named_score(self.metric, row[self.metric])

    def model_cell(self, model: str) -> Cell:
        return Cell(model, self.colours.get(model, MUTED))

    def swept_columns(self, rows: Sequence[Row]) -> dict[str, list[str]]:
        values = self.comparison.swept_values
        return {key: [values[row["run"]][key] for row in rows] for key in self.comparison.swept}
