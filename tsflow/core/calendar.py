"""The calendar that all series of a panel share: whole positions on one side, times on the other."""

from dataclasses import dataclass

from tsflow.core.arrays import Times


@dataclass(frozen=True)
class Calendar:
    times: Times  # the time at each position, ascending; local clock, so a clock change may repeat one
    unit: str  # second, minute, hour, day, business day, week, month, quarter, year or step
    count: int  # units from one position to the next
    periods: tuple[float, ...]  # seasonal periods in positions, ascending; empty without a season

    @classmethod
    def regular(cls, start: str, unit: str, length: int, count: int = 1) -> "Calendar":
        """`length` positions from an ISO time (or a step number), with the frequency's usual periods."""
        raise NotImplementedError

    @property
    def frequency(self) -> str:
        """The frequency in words that `dataset.frequency` accepts: "month", "30 minutes"."""
        raise NotImplementedError

    def extended(self, length: int) -> "Calendar":
        """This calendar, continued into the future until it has at least `length` positions."""
        raise NotImplementedError

    def span(self, moment: object) -> tuple[int, int]:
        """The positions `[first, stop)` whose periods overlap what a user wrote: 2020, 2020-03, 2020-03-15.

        `stop - 1` is the last position to begin before that moment ends. Both lie in `[0, len(times)]`.
        Raises InputError for text that is no time.
        """
        raise NotImplementedError

    def label(self, position: int) -> str:
        """The time at a position, in ISO form and no longer than the frequency needs."""
        raise NotImplementedError
