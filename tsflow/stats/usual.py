"""What a regressor usually is, for the cells where it is not given."""

from collections.abc import Sequence

import numpy as np

from tsflow.core.arrays import Floats
from tsflow.core.frequency import season_length
from tsflow.stats.means import fill_seasonal, seasonal_mean

_RULE_SHARE = 0.9  # a flag with one value this often at a phase follows the calendar: closed on Sundays
_RECENT_SHARE = 4  # a list price is the commonest value of the last quarter of what is given


def commonest(values: Floats) -> float:
    """The most frequent of values without gaps; the least of them on a tie."""
    distinct, counts = np.unique(values, return_counts=True)
    return float(distinct[counts.argmax()])


def fill_regressor(column: Floats, periods: Sequence[float], is_category: bool = False) -> Floats:
    """Flags, categories and columns that are mostly zero take their usual value. Others are bridged."""
    missing = np.isnan(column)
    given = column[~missing]
    if given.size in (0, column.size):
        return np.nan_to_num(column)
    usual = commonest(given)
    if is_category or np.isin(given, (0, 1)).all() or 2 * np.count_nonzero(given) < given.size:
        unusual = np.where(missing, np.nan, column != usual)
        season = season_length(periods)
        by_rule = seasonal_mean(unusual, season) >= (_RULE_SHARE if given.size >= 3 * season else np.inf)
        other = commonest(given[given != usual]) if by_rule.any() else usual
        return np.where(missing, np.where(by_rule, other, usual), column)
    moves_in_steps = 2 * np.count_nonzero(np.diff(given)) < given.size
    filled = fill_seasonal(column, () if moves_in_steps else periods)
    if moves_in_steps:  # the last value of a price may be an offer, which is no plan for the future
        filled[np.flatnonzero(~missing)[-1] + 1 :] = commonest(given[-given.size // _RECENT_SHARE :])
    return np.clip(filled, given.min(), given.max())
