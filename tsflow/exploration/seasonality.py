"""The seasons that a series really has, and the scale on which they are steady."""

from typing import NamedTuple

import numpy as np

from tsflow.core.arrays import Floats, fill_linear
from tsflow.core.calendar import Calendar
from tsflow.core.frequency import YEAR, season_length
from tsflow.exploration.correlation import varies
from tsflow.exploration.hypotheses import LEAST_POINTS
from tsflow.exploration.spectrum import find_seasons
from tsflow.exploration.spread import Steadier, steadied, steadying_transform
from tsflow.stats.intermittency import is_intermittent

MOST_POINTS = 100_000  # seasons are looked for in this many of the last points


class Seasonality(NamedTuple):
    """A series' seasonal periods, and the transform under which they were found."""

    periods: tuple[float, ...] = ()
    steadier: Steadier | None = None
    intermittent: bool = False


def longest_season(calendar: Calendar) -> float:
    """In points. Whatever takes more than a year to recur is a cycle, however regular."""
    return np.inf if calendar.unit == "step" else 1.03 * YEAR / calendar.step.length


def expected_periods(calendar: Calendar) -> tuple[float, ...]:
    """The data set's periods, and those usual for its frequency, the year among them."""
    usual = () if calendar.skips else calendar.step.usual_periods()
    if calendar.step.within_day and not calendar.skips:
        usual += (round(YEAR / calendar.step.length, 2),)
    others = [one for one in usual if not any(abs(one / given - 1) < 0.01 for given in calendar.periods)]
    return tuple(sorted([*calendar.periods, *others]))


def find_seasonality(y: Floats, expected: tuple[float, ...], longest: float = np.inf) -> Seasonality:
    observed = y[~np.isnan(y)]
    if observed.size < LEAST_POINTS or not varies(y[-MOST_POINTS:]):
        return Seasonality()
    intermittent = is_intermittent(y, season_length(expected))
    steadier = None if intermittent else steadying_transform(y, expected)
    periods = find_seasons(fill_linear(steadied(y, steadier)[-MOST_POINTS:]), expected, longest)
    if periods != expected and not intermittent:
        steadier = steadying_transform(y, periods)
    return Seasonality(periods, steadier, intermittent)
