"""A series on the local clock, as models see it, so that a clock change shifts no season."""

import numpy as np

from tsflow.core.arrays import Floats, Ints, Times
from tsflow.core.calendar import Calendar
from tsflow.core.context import Context
from tsflow.transforms.wall_clock import FittedWallClock

SKIPPED = -1


def clock_rows(y: Floats, times: Times, calendar: Calendar, offset: int = 0) -> Ints:
    """The row of each time on the clock, from the first value to the last. A repeated time has its first.

    Rows count from `offset`.
    """
    (observed,) = (~np.isnan(y)).nonzero()
    rows = np.arange(observed[0], observed[-1] + 1) if observed.size else observed
    if not (rows.size and calendar.timezone and calendar.step.within_day) or calendar.skips:
        return offset + rows
    context = Context.plain(rows.size, 0)._replace(times=times[rows], unit=calendar.unit)
    rows = FittedWallClock().apply(rows.astype(np.float64), context).astype(np.int64)
    # The transform fills a skipped time with the next row.
    return np.where(np.append(rows[:-1] == rows[1:], False), SKIPPED, offset + rows)


def at_rows(values: Floats, rows: Ints) -> Floats:
    return np.where(rows == SKIPPED, np.nan, values[rows])
